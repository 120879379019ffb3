import json
from pathlib import Path

import polars as pl
import pytest

import kcgraph
from kcgraph.cli import options
from kcgraph.cli.main import main
from kcgraph.data.read import read_log
from kcgraph.data.sufficiency import require_enough, students_per_kc, thin_kcs
from kcgraph.errors import KcgraphError
from kcgraph.graphs import graph

REAL = Path(__file__).parents[3] / "shared" / "data"


def course(students, kcs="ab"):
    rows = [(f"pupil{n}", kc, (n + at) % 2, at) for n in range(students) for at, kc in enumerate(kcs)]
    return pl.DataFrame(rows, ["student", "kc", "correct", "time"], orient="row")


def test_check_counts_what_was_read_and_dropped(write, capsys):
    path = write(course(25).write_csv() + "pupil0,c,1,5\npupil1,a,,6\n")
    assert main(["check", str(path), "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    expected = {"format": "log", "students": 25, "answers": 51, "kcs": 3, "dropped": {"no result": 1}}
    assert facts | expected | {"thin_kcs": ["c"], "enough": True} == facts
    assert main(["check", str(path)]) == 0
    summary = capsys.readouterr().out
    assert "1 (no result)" in summary
    assert "Enough to start" in summary
    assert "pupil" not in summary


def test_bad_input_is_one_line_and_a_failure(write, capsys):
    assert main(["check", str(write("who,kc,correct\na,b,1\n"))]) == 1
    assert capsys.readouterr().err.count("\n") == 1
    assert main(["check", str(write("who,kc,correct\na,b,1\n")), "--column", "student=who"]) == 0


def test_a_template_once_filled_in_is_a_q_matrix(write, tmp_path):
    path, template = write("id,Q2,Q10,=Q1\na,1,0,1\nb,0,0,1\n"), tmp_path / "q.csv"
    result = kcgraph.check(path, template=template)
    assert (result.kcs, result.enough) == (3, False)
    assert "--template" in result.notes[0]
    assert template.read_text(encoding="utf-8") == "item,kc\nQ2,\nQ10,\n'=Q1,\n"
    filled = template.read_text(encoding="utf-8").replace(",\n", ",a~~b\n")
    assert kcgraph.check(path, qmatrix=write(filled, "q.csv")).answers == 6
    with pytest.raises(KcgraphError, match="exists already"):
        kcgraph.check(path, template=template)
    assert template.read_text(encoding="utf-8") == filled


def test_a_template_keeps_the_tags_that_are_known(write, tmp_path):
    kcgraph.check(write("student,item,kc,correct\ns,q,b~~a,1\ns,p,,0\n"), template=tmp_path / "q.csv")
    assert (tmp_path / "q.csv").read_text(encoding="utf-8") == "item,kc\nq,a~~b\np,\n"


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (course(30, "aa"), "a single KC, 'a'"),
        (course(9), "Too few students: the log has 9"),
        (course(30).with_columns(correct=1), "the same result"),
        (course(30).with_row_index("id").drop("student"), "a single answer"),
    ],
)
def test_a_log_that_can_give_no_graph_is_refused(frame, message):
    with pytest.raises(KcgraphError, match=message):
        require_enough(read_log(frame))
    assert message in kcgraph.check(frame).verdict


def test_a_kc_is_thin_by_its_students_and_not_its_answers():
    log = read_log(pl.concat([course(20), course(19, "ccc").with_columns(pl.col("time") + 5)]))
    require_enough(log)
    assert (students_per_kc(log).tolist(), thin_kcs(log).tolist()) == ([20, 20, 19], [False, False, True])


@pytest.mark.skipif(not REAL.is_dir(), reason="needs the benchmark data")
@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("exports/assistments_skill_builder.csv", {}, ("assistments", 15, 1137, 74)),
        ("exports/datashop_student_step.txt", {}, ("datashop", 7, 951, 20)),
        ("exports/datashop_transactions.txt", {"kc_model": "Original"}, ("datashop", 7, 351, 15)),
        ("exports/eedi_checkins.csv", {}, ("eedi", 9, 70, 51)),
        ("exports/itap_progsnap2", {}, ("progsnap2", 87, 2774, 35)),
        ("fractions/data.txt", {"qmatrix": REAL / "fractions/q.txt"}, ("matrix", 536, 10720, 8)),
        ("ecpe/responses.csv", {"qmatrix": REAL / "ecpe/qmatrix.csv"}, ("matrix", 2922, 81816, 3)),
    ],
)
def test_real_exports_are_read(name, given, expected):
    result = kcgraph.check(REAL / name, **given)
    assert (result.format, result.students, result.answers, result.kcs) == expected


def test_the_flags_offer_every_status():
    assert options.STATUSES == graph.STATUSES
