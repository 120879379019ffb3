import json
import subprocess
import sys
from dataclasses import replace

import polars as pl
import pytest

from kcgraph import KcgraphError, diagnose
from kcgraph.cli.main import main
from kcgraph.data.log import log_frame
from kcgraph.graphs.graph import Edge
from kcgraph.kt.proficiency import ProficiencyTracer
from kcgraph.kt.tables import mastery_table
from kcgraph.kt.tracer import FitOptions
from kcgraph.simulator.courses import simulate_course
from kcgraph.simulator.spec import CourseSpec
from tests.runs.handmade import arithmetic, graph_of, mastery_of, run_of, saved_run, supported

ALL = dict.fromkeys(["add", "count", "divide", "money", "multiply", "subtract", "time"], 0.97)
CLASS = {
    "ann": ALL | {"add": 0.03, "multiply": 0.05, "subtract": 0.1, "divide": 0.02, "money": 0.04},
    "bob": ALL | {"multiply": 0.04, "subtract": 0.2, "divide": 0.01},
    "cat": {"count": 0.98, "add": 0.5},
    "dan": {"divide": 0.05},
    "eve": ALL,
    "fay": {"count": 0.98, "add": 0.02},
}


@pytest.fixture
def run(tmp_path):
    return saved_run(run_of(arithmetic(), mastery_of(CLASS)), tmp_path / "run")


def ids(standings):
    return [standing.kc for standing in standings]


def test_each_weak_kc_is_followed_back_to_its_root(run):
    diagnosis = diagnose(run, "ann")
    (root,) = diagnosis.root_causes
    assert (root.kc, root.mastery, root.answers) == ("add", 0.03, 10)
    assert set(root.holds_back) == {"multiply", "subtract", "divide", "money"}
    chains = {kc.kc: kc.chains[0] for kc in diagnosis.weak}
    assert chains["divide"].kcs == ["add", "multiply", "divide"]
    assert ids(diagnosis.ready) == ["add"]
    assert "<- Multiplication <- Addition" in diagnosis.summary()


def test_a_chain_on_a_suggested_edge_says_so(run):
    diagnosis = diagnose(run, "ann", kc="Money")
    assert diagnosis.focus.chains[0].suggested == [("add", "money")]
    assert "only suggested: Addition -> Money" in diagnosis.summary()
    assert "suggested" not in diagnose(run, "ann", kc="divide").summary()


def test_one_kc_can_have_two_roots_and_the_likelier_comes_first(run):
    diagnosis = diagnose(run, "bob", kc="divide")
    assert [chain.kcs for chain in diagnosis.focus.chains] == [["multiply", "divide"], ["subtract", "divide"]]
    assert ids(diagnose(run, "bob", kc="subtract").root_causes) == ["subtract"]


def test_a_kc_never_attempted_is_unknown_and_not_weak(run):
    diagnosis = diagnose(run, "cat")
    assert (diagnosis.weak, diagnosis.root_causes, diagnosis.mastered) == ([], [], ["add", "count"])
    assert set(ids(diagnosis.ready)) == {"multiply", "subtract", "money"}
    assert "divide" in diagnosis.unknown
    asked = diagnose(run, "fay", kc="multiply")
    assert (ids(asked.weak), ids(asked.root_causes), ids(asked.ready)) == (["add"], ["add"], ["add"])
    assert asked.root_causes[0].holds_back == []
    assert "Multiplication (never attempted) is unknown" in asked.summary()


def test_unattempted_prerequisites_are_named_and_keep_a_kc_from_being_ready(run):
    diagnosis = diagnose(run, "dan")
    assert diagnosis.root_causes[0].unknown_prerequisites == ["multiply", "subtract"]
    assert diagnosis.ready == []


def test_a_kc_with_too_few_answers_to_tell_is_no_cause_and_is_to_be_tested_first():
    doubtful = (pl.col("student") == "ann") & (pl.col("kc") == "add")
    table = mastery_of(CLASS).with_columns(state=pl.when(doubtful).then(pl.lit("unknown")).otherwise("state"))
    diagnosis = diagnose(run_of(arithmetic(), table), "ann", kc="multiply")
    assert (ids(diagnosis.root_causes), ids(diagnosis.ready), diagnosis.unknown) == (
        ["multiply"],
        ["add"],
        ["add"],
    )
    assert "Test first what it builds on: Addition." in diagnosis.summary()


def test_a_cause_that_the_graph_links_comes_before_one_that_it_knows_nothing_of():
    run = run_of(arithmetic(), mastery_of(CLASS | {"gus": {"time": 0.02, "subtract": 0.1, "divide": 0.1}}))
    first, second = diagnose(run, "gus").root_causes
    assert (first.kc, second.kc) == ("subtract", "time") and first.probability < second.probability


def test_a_mastered_kc_has_no_cause(run):
    diagnosis = diagnose(run, "bob", kc="add")
    assert diagnosis.root_causes == diagnosis.weak == diagnosis.ready == diagnosis.focus.chains == []
    assert "is mastered." in diagnosis.summary()


def test_the_class_is_grouped_by_each_students_first_root_cause(run):
    everything, division = diagnose(run), diagnose(run, kc="divide")
    groups = {group.kc: group.students for group in everything.groups}
    assert groups == {"add": ["ann", "fay"], "multiply": ["bob"], "divide": ["dan"]}
    assert {group.kc: group.also for group in everything.groups} == {"add": 0, "multiply": 0, "divide": 0}
    assert everything.not_stuck == ["cat", "eve"]
    assert (division.not_stuck, division.unknown) == (["eve"], ["cat", "fay"])
    assert "Weak in Division: 3 of 6 students." in division.summary()


def test_a_kc_that_few_master_is_doubted_as_a_root_only_where_there_is_another():
    # The graph lacks whatever "calculus" builds on.
    students = {f"s{number:02}": ALL | {"calculus": 0.01} for number in range(40)}
    students["s00"] |= {"add": 0.1, "multiply": 0.1, "subtract": 0.1, "divide": 0.1}
    run = run_of(graph_of(arithmetic().edges, students["s00"]), mastery_of(students))
    assert ids(diagnose(run, "s00").root_causes) == ["add", "calculus"]
    assert diagnose(run, "s01").root_causes[0].probability > 0.85


@pytest.mark.parametrize("edges", [[], [Edge("multiply", "divide", "suggested", 0.4, "names")]])
def test_with_no_likely_edge_each_weak_kc_stands_alone_and_the_summary_says_what_would_help(edges):
    diagnosis = diagnose((run_of(graph_of(edges, ALL), mastery_of(CLASS))), "bob")
    assert all(root.holds_back == [] for root in diagnosis.root_causes)
    assert set(ids(diagnosis.root_causes)) == {"multiply", "subtract", "divide"}
    assert "a rough map (--prior)" in diagnosis.summary()


def test_the_command_prints_json_and_loads_no_heavy_library(run):
    script = (
        "import sys; from kcgraph.cli.main import main; main(sys.argv[1:]);"
        "sys.exit(any(name in sys.modules for name in ('scipy', 'langgraph', 'torch')))"
    )
    command = [sys.executable, "-c", script, "diagnose", str(run.folder), "--student", "ann", "--json"]
    printed = subprocess.run(command, capture_output=True, check=True).stdout
    assert json.loads(printed)["root_causes"][0]["name"] == "Addition"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--student", "Anne"], "no student 'Anne'. Did you mean 'ann'"),
        (["--kc", "divison"], "Did you mean 'Division'"),
        (["--unordered"], "give it with --log"),
    ],
)
def test_a_wrong_request_is_refused(run, capsys, flags, message):
    assert main(["diagnose", str(run.folder), *flags]) == 1
    assert message in capsys.readouterr().err


def test_a_new_log_is_diagnosed_as_the_same_answers_were_in_the_run(tmp_path):
    course = simulate_course(CourseSpec(kcs=6, students=60, answers=12), seed=1)
    options = FitOptions(edges=dict.fromkeys(course.truth, 0.9), root_causes=True)
    tracer = ProficiencyTracer.fit(course.log, options)
    graph = graph_of([supported(*edge) for edge in course.truth], course.log.kcs)
    replace(run_of(graph, mastery_table(tracer, course.log, 0.5)), fitted=tracer).save(tmp_path)
    student = diagnose(tmp_path).groups[0].students[0]
    answers = log_frame(course.log).filter(student=student).with_columns(student=pl.lit("newcomer"))
    extra = answers.tail(1).with_columns(kc=pl.lit("poetry"), item=pl.lit("sonnet"), time=pl.col("time") + 1)
    new, old = diagnose(tmp_path, "newcomer", log=answers), diagnose(tmp_path, student)
    assert (new.root_causes, new.weak) == (old.root_causes, old.weak)
    notes = diagnose(tmp_path, log=pl.concat([answers, extra])).notes
    assert "Left out 1 KC that the run does not have: poetry." in notes
    with pytest.raises(KcgraphError, match="none of the run's KCs"):
        diagnose(tmp_path, log=extra)


def test_a_cause_is_followed_across_a_kc_that_nobody_answered():
    students = {name: {kc: value for kc, value in own.items() if kc != "add"} for name, own in CLASS.items()}
    students["ann"] |= {"count": 0.03}
    diagnosis = diagnose(run_of(arithmetic(), mastery_of(students)), "ann", kc="multiply")
    assert [chain.kcs for chain in diagnosis.focus.chains] == [["count", "multiply"]]


def test_the_tables_root_chance_ranks_the_causes_and_never_makes_a_mastered_kc_one(tmp_path):
    chances = pl.col("kc").replace_strict({"multiply": 0.3, "subtract": 0.6, "time": 0.8}, default=0.0)
    run = saved_run(run_of(arithmetic(), mastery_of(CLASS).with_columns(root_chance=chances)), tmp_path)
    causes = diagnose(run.folder, "bob").root_causes
    assert [(cause.kc, cause.probability) for cause in causes] == [("subtract", 0.6), ("multiply", 0.3)]


def test_a_root_with_a_weak_prerequisite_names_it(tmp_path):
    chances = pl.col("kc").replace_strict({"multiply": 0.7, "add": 0.2}, default=0.0)
    run = saved_run(run_of(arithmetic(), mastery_of(CLASS).with_columns(root_chance=chances)), tmp_path)
    diagnosis = diagnose(run, "ann")
    assert ids(diagnosis.root_causes) == ["multiply", "add"]
    assert diagnosis.summary().count("looks weak too") == 1
    assert "looks weak too, but may be learned by now: Addition." in diagnosis.summary()
