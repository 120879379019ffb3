import os
import subprocess
import sys
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest

import kcgraph
from kcgraph.cli.main import main
from kcgraph.simulator.courses import demo_course

RUN_FILES = {
    "edges.csv",
    "graph.json",
    "mastery.csv",
    "history.csv",
    "transcript.jsonl",
    "report.html",
    "model",
    "pairs.parquet",
    ".kcgraph",
}


def pairs(run, status=None):
    return {(e.prerequisite, e.dependent) for e in run.kc_graph.edges if status in (None, e.status)}


def test_the_planted_graph_is_found_and_written(learned, course):
    assert kcgraph.compare(learned.folder, course / "truth.csv", status="supported").f1 >= 0.9
    assert {path.name for path in learned.folder.iterdir()} == RUN_FILES
    assert (learned.folder / "edges.csv").read_text().startswith("prerequisite,dependent,status,confidence")


def test_each_decision_sets_the_controls_of_the_next_generation(course):
    def game(turn):
        return replace(turn.controls, ap=0.75)

    run = kcgraph.learn(course / "log.csv", agents={"game": game, "negative": None}, ap=0.3, nf=0.1)
    assert run.history["ap"].to_list() == [0.3] + [0.75] * run.overview.generations
    assert set(run.history["nf"]) == {0.1}
    decided = [line["decision"]["value"] for line in run.transcript if "decision" in line]
    assert decided == run.history["pf"].to_list()[1:] != []


def test_a_rough_map_counts_as_evidence_that_the_answers_can_overrule(course, truth):
    few = pl.read_csv(course / "log.csv").filter(pl.col("student") < "s0020")
    alone, helped = (kcgraph.learn(few, prior=prior) for prior in (None, truth))
    assert kcgraph.compare(helped, truth).f1 > max(0.9, kcgraph.compare(alone, truth).f1)
    assert pairs(helped, "supported") <= pairs(alone, "supported")
    assert helped.edges["from_prior"].min() > 1
    overruled = kcgraph.learn(course / "log.csv", prior=[(b, a) for a, b in truth])
    assert kcgraph.compare(overruled, truth).f1 >= 0.9


def test_requiring_an_edge_that_is_found_changes_no_other(learned, course):
    found = sorted(pairs(learned, "supported"))
    run = kcgraph.learn(course / "log.csv", require=found[:2])
    assert pairs(run) == pairs(learned)
    assert run.edges.filter(status="required")["answers_support"].to_list() == [True, True]


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ({"ap": 2}, "--ap"),
        ({"population": 3}, "--population"),
        ({"agents": {"judge": None}}, "judge"),
        ({"prompts": "."}, "no prompt"),
    ],
)
def test_a_bad_setting_of_the_search_is_refused_before_any_work(option, cause):
    with pytest.raises(kcgraph.KcgraphError, match=cause):
        kcgraph.learn("missing.csv", **option)


def test_each_supported_edge_has_its_effect_and_its_students(learned, course):
    met = pl.read_csv(course / "log.csv").group_by("kc").agg(pl.col("student").unique())
    students = {kc: set(ids) for kc, ids in met.iter_rows()}
    for edge in learned.kc_graph.edges:
        assert edge.students == len(students[edge.prerequisite] & students[edge.dependent])
        assert edge.status != "supported" or (edge.rate_with > edge.rate_without and edge.confidence > 0.4)


def test_the_graph_helps_to_predict_held_out_students(learned):
    held_out = learned.overview.held_out
    assert held_out.students == 180
    assert held_out.log_loss_with < held_out.log_loss_without


def test_the_same_seed_gives_the_same_bytes_whatever_the_hash_seed(learned, course, tmp_path):
    for hash_seed in ("1", "2"):
        command = [
            sys.executable,
            "-m",
            "kcgraph",
            "learn",
            course / "log.csv",
            "--out",
            tmp_path / hash_seed,
        ]
        subprocess.run(
            command, check=True, capture_output=True, env=os.environ | {"PYTHONHASHSEED": hash_seed}
        )
        assert (tmp_path / hash_seed / "edges.csv").read_bytes() == (
            learned.folder / "edges.csv"
        ).read_bytes()


def test_a_shuffled_pandas_frame_gives_the_same_graph(learned, course):
    frame = pd.read_csv(course / "log.csv").sample(frac=1, random_state=0)
    assert kcgraph.learn(frame).edges.equals(learned.edges)


def test_a_course_with_no_prerequisites_gives_no_edge_and_says_why():
    run = kcgraph.learn(kcgraph.simulate(mechanism="none", kcs=8, students=400, answers=80).log)
    assert not pairs(run, "supported")
    assert not run.kc_graph.likely.edges
    assert run.overview.empty_reason in run.summary()


def test_a_kc_with_few_students_is_listed_as_thin(course):
    log = pl.read_csv(course / "log.csv").filter((pl.col("kc") != "k3") | (pl.col("student") < "s0010"))
    run = kcgraph.learn(log)
    assert run.kcs.filter("thin")["id"].to_list() == ["k3"]
    assert "Too little data to judge 1 KC: k3" in run.summary()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("unordered", [False, True])
def test_required_and_forbidden_edges_hold_against_the_data(course, truth, seed, unordered):
    rng = np.random.default_rng(seed)
    order = [f"k{k}" for k in rng.permutation(8)]
    required = [(order[0], order[1]), (order[1], order[2]), (order[0], order[2]), (order[3], order[2])]
    forbidden = [edge for edge in truth if edge not in required and rng.random() < 0.6]
    run = kcgraph.learn(
        course / "log.csv", require=required, forbid=forbidden, seed=seed, unordered=unordered
    )
    assert pairs(run, "required") == set(required)
    assert not pairs(run) & set(forbidden)
    likely = run.kc_graph.likely.to_networkx()
    assert nx.is_directed_acyclic_graph(run.graph)
    assert set(likely.edges) - set(nx.transitive_reduction(likely).edges) <= set(required)


@pytest.mark.parametrize("order", ["random", "curriculum", "sitting"])
def test_forbidding_an_edge_does_not_support_its_reverse(order):
    course = kcgraph.simulate(kcs=10, students=800, answers=100, order=order, seed=4)
    for a, b in course.truth.rows()[:3]:
        run = kcgraph.learn(course.log, forbid=[(a, b)], unordered=order == "sitting")
        assert not pairs(run, "supported") & {(a, b), (b, a)}


def test_every_pair_can_be_forbidden(course):
    kcs = [f"k{k}" for k in range(8)]
    assert not pairs(kcgraph.learn(course / "log.csv", forbid=[(a, b) for a in kcs for b in kcs if a != b]))


def test_repeats_tell_how_often_an_edge_recurs(course, learned):
    run = kcgraph.learn(course / "log.csv", repeats=3)
    assert pairs(run) == pairs(learned)
    assert run.edges.filter(status="supported")["recurrence"].mean() > 0.6
    assert learned.edges["recurrence"].is_null().all()


def test_names_from_a_file_reach_the_outputs(course, truth):
    names = pl.DataFrame({"kc": [f"k{k}" for k in range(8)], "name": [f"Skill {k}" for k in "ABCDEFGH"]})
    assert "Skill" in kcgraph.learn(course / "log.csv", items=names).edges["prerequisite_name"][0]


@pytest.mark.parametrize(("kcs", "students", "answers"), [(2, 10, 2), (2, 12, 30), (40, 10, 3), (3, 10, 400)])
@pytest.mark.parametrize("unordered", [False, True])
def test_tiny_and_lopsided_logs_give_a_graph(kcs, students, answers, unordered):
    log = kcgraph.simulate(kcs=kcs, students=students, answers=answers, mechanism="none").log
    run = kcgraph.learn(log, unordered=unordered)
    assert not pairs(run, "supported")
    assert run.overview.empty_reason


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("student,kc\na,x\n", "correct"),
        ("student,kc,correct\na,x,1\na,y,perhaps\n", "row 3"),
        ("student,kc,correct\n" + "".join(f"s{i % 20},x,{i % 2}\n" for i in range(99)), "single KC"),
        ("student,kc,correct\na,x,1\na,y,0\n", "Too few students"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(text, cause, tmp_path, capsys):
    (tmp_path / "log.csv").write_text(text)
    assert main(["learn", str(tmp_path / "log.csv"), "--out", str(tmp_path / "run")]) == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_a_run_that_fails_late_leaves_the_earlier_one_whole(course, tmp_path):
    kcgraph.learn(course / "log.csv", tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*") if path.is_file()}

    def interrupt(message):
        if message.startswith("Writing"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        kcgraph.learn(course / "log.csv", tmp_path, seed=1, progress=interrupt)
    assert {path: path.read_bytes() for path in before} == before


def test_the_demo_finds_its_course_without_torch(tmp_path):
    script = "import sys; sys.modules['torch'] = None; from kcgraph.cli.main import main; sys.exit(main())"
    done = subprocess.run(
        [sys.executable, "-c", script, "demo", "--out", tmp_path], capture_output=True, text=True
    )
    assert done.returncode == 0
    assert "report.html" in done.stdout
    assert "Reading" in done.stderr
    assert kcgraph.compare(tmp_path, list(demo_course().truth)).f1 >= 0.9
