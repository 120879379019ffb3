import json
from itertools import permutations

import polars as pl
import pytest

import kcgraph
from kcgraph.cli.main import main


def verdicts(audit):
    return {(f.prerequisite, f.dependent): f.verdict for f in audit.findings}


def test_each_kind_of_fault_in_a_map_is_found(course, learned):
    turned, left_out, *kept = (
        learned.edges.filter(status="supported").select("prerequisite", "dependent").rows()
    )
    found = verdicts(kcgraph.audit(course / "log.csv", [*kept, turned[::-1], ("k0", "Calculus")]))
    assert {found[edge] for edge in kept} == {"supported"}
    assert found[turned[::-1]] == "reversed"
    assert turned not in found
    assert found[left_out] == "missing"
    assert found["k0", "Calculus"] == "cannot tell"


def test_a_map_of_a_course_with_no_prerequisites_gets_no_support():
    log = kcgraph.simulate(mechanism="none", kcs=8, students=400, answers=80).log
    cycle = [(f"k{k}", f"k{(k + 1) % 8}") for k in range(8)]
    assert verdicts(kcgraph.audit(log, cycle)) == dict.fromkeys(cycle, "cannot tell")


def test_a_map_of_other_kcs_is_refused(course):
    with pytest.raises(kcgraph.KcgraphError, match="No edge of the map"):
        kcgraph.audit(course / "log.csv", [("Algebra", "Calculus")])


def test_the_command_keeps_formula_names_as_text(course, truth, tmp_path, capsys):
    name = "=1+1"
    pl.read_csv(course / "log.csv").with_columns(pl.col("kc").replace(truth[0][0], name)).write_csv(
        tmp_path / "log.csv"
    )
    (tmp_path / "map.csv").write_text(f"prerequisite,dependent\n'{name},{truth[0][1]}\n")
    files = [str(tmp_path / file) for file in ("log.csv", "map.csv", "audit.csv")]
    assert main(["audit", *files[:2], "--out", files[2], "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["edges"][0]["prerequisite"] == name
    assert f"\n'{name},{truth[0][1]},supported" in (tmp_path / "audit.csv").read_text()


def test_the_findings_never_replace_a_file_of_a_log_folder(course, truth, tmp_path):
    answers = (course / "log.csv").read_bytes()
    (tmp_path / "term1.csv").write_bytes(answers)
    with pytest.raises(kcgraph.KcgraphError, match="would be lost"):
        kcgraph.audit(tmp_path, truth, tmp_path / "term1.csv")
    assert (tmp_path / "term1.csv").read_bytes() == answers


def test_the_findings_replace_only_earlier_findings(course, truth, tmp_path):
    out = tmp_path / "audit.csv"
    for _ in range(2):
        kcgraph.audit(course / "log.csv", truth, out)
    assert out.read_text().startswith(
        "prerequisite,dependent,verdict,reason,rate_with,rate_without,students,"
    )
    out.write_text("my notes")
    with pytest.raises(kcgraph.KcgraphError):
        kcgraph.audit(course / "log.csv", truth, out)
    assert out.read_text() == "my notes"


def test_audit_and_explain_give_the_same_findings(course, learned):
    every_pair = list(permutations(learned.kcs["id"], 2))
    saved = kcgraph.load_run(learned.folder)
    findings = kcgraph.audit(course / "log.csv", every_pair).findings
    assert {finding.verdict for finding in findings} == {"supported", "reversed", "cannot tell"}
    assert list(findings) == [kcgraph.explain(saved, *pair).forward.finding for pair in every_pair]
