import json
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from kcgraph import KcgraphError
from kcgraph.api.student import Student
from kcgraph.data.log import log_frame
from kcgraph.data.read import read_log
from kcgraph.kt.proficiency import ProficiencyTracer
from kcgraph.kt.tables import mastery_table
from kcgraph.kt.tracer import FitOptions
from kcgraph.simulator.courses import simulate_course
from kcgraph.simulator.spec import CourseSpec
from tests.runs.handmade import graph_of, run_of, supported

CHAIN = {"count": [], "add": ["count"], "multiply": ["add"], "divide": ["multiply"], "time": []}
EDGES = [(parent, kc) for kc, parents in CHAIN.items() for parent in parents]
SPEC = CourseSpec(kcs=5, students=80, answers=30, multi_kc=0.3)
FRAME = log_frame(simulate_course(replace(SPEC, partial_credit=True), 0, CHAIN).log)
DATED = FRAME.with_columns(time=datetime(2025, 1, 1) + timedelta(hours=1) * pl.col("time") ** 2)


def run_on(log):
    tracer = ProficiencyTracer.fit(log, FitOptions(edges=dict.fromkeys(EDGES, 0.9)))
    # Some weight on every feature, so that none can go wrong unseen.
    tracer = replace(tracer, weights=tracer.weights + 0.1)
    graph = graph_of([supported(*edge, 0.9) for edge in EDGES], CHAIN)
    return replace(run_of(graph, mastery_table(tracer, log), settings={"threshold": 0.6}), fitted=tracer)


@pytest.fixture(scope="module")
def run():
    return run_on(simulate_course(replace(SPEC, multi_kc=0), 0, CHAIN).log)


def student_with(run, **marks):
    student = Student(run)
    for kc, own in marks.items():
        for mark in own:
            student.update(kc, mark)
    return student


@pytest.mark.parametrize(
    ("frame", "unordered"), [(FRAME, False), (FRAME, True), (DATED, False), (FRAME.drop("item"), False)]
)
def test_it_agrees_with_the_mastery_table_and_the_tracer_across_a_restart(frame, unordered, tmp_path):
    log = read_log(frame, unordered=unordered)
    run = run_on(log)
    run.save(tmp_path)
    student, predicted = Student(tmp_path), []
    for number, row in enumerate(frame.filter(student="s00").to_dicts()):
        predicted.append(student.predict(row["kc"], row.get("item")))
        student.update(row["kc"], row["correct"], row.get("item"), row["time"] if log.dated else None)
        if number == 12:
            student = Student.from_json(run, student.to_json())
    rows = run.mastery.filter(student="s00")
    assert [student.mastery()[kc] for kc in rows["kc"]] == pytest.approx(rows["mastery"], abs=1.1e-4)
    assert [student.states()[kc] for kc in rows["kc"]] == rows["state"].to_list()
    if log.ordered and not log.dated:  # Else the tracer has another order, or knows the next answer's time.
        assert predicted == pytest.approx(run.tracer.trace(log).predicted[:30], abs=1e-4)


def test_a_new_student_has_an_estimate_for_every_kc_and_no_verdict(run):
    student = Student(run)
    assert set(student.mastery()) == set(CHAIN) and set(student.states().values()) == {"unknown"}
    assert student.predict("add", "a new item") == pytest.approx(student.mastery()["add"], abs=1e-4)
    assert student_with(run, add=[0]).mastery()["add"] < student.mastery()["add"]
    assert student_with(run, add=[True]).mastery()["add"] > student.mastery()["add"]


def test_the_state_does_not_grow_with_the_answers(run):
    assert len(student_with(run, add=[0, 1] * 2000).to_json()) < 250


def test_next_starts_at_the_foot_of_the_way_to_the_goal_and_moves_up(run):
    steps = Student(run).next("multiply")
    assert [(step.kc, step.action) for step in steps] == [(kc, "test") for kc in ("count", "add", "multiply")]
    first = student_with(run, count=[1] * 5, add=[0] * 4, multiply=[0] * 6).next("divide")[0]
    assert (first.kc, first.action) == ("add", "practise")
    assert first.reason.endswith("after 4 answers. What it builds on is mastered. divide builds on it.")
    assert student_with(run, multiply=[1] * 5).next("divide")[0].kc == "divide"
    assert student_with(run, divide=[1] * 5).next("divide") == []
    assert student_with(run, time=[0, 1, 0, 0]).next()[0].kc == "time"
    assert {step.kc for step in student_with(run, count=[1] * 5).next()} == set(CHAIN) - {"count"}


def test_a_run_of_format_1_serves_a_student():
    student = Student(Path(__file__).parents[1] / "runs" / "format_1")
    kc = student.next()[0].kc
    for _ in range(5):
        student.update(kc, 0)
    assert student.states()[kc] == "weak"


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (("multiplie", 1), "Did you mean 'multiply'"),
        ((["add", "poetry"], 1), "no KC 'poetry'"),
        (([], 1), "at least one KC"),
        (("add", 2), "from 0 to 1"),
        (("add", np.nan), "from 0 to 1"),
        (("add", "yes"), "from 0 to 1"),
        (("add", 1, None, "Monday"), "must be a datetime"),
    ],
)
def test_a_bad_answer_is_refused_and_changes_nothing(run, answer, message):
    student = Student(run)
    with pytest.raises(KcgraphError, match=message):
        student.update(*answer)
    assert student.to_json() == Student(run).to_json()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "Update kcgraph"),
        ({"kcs": {"poetry": [0] * 7}}, "no KC 'poetry'"),
        ({"kcs": {"add": [1, 2]}}, "not a student's state"),
        ({"kcs": {"add": [1, 5, 0, 0, 0, 1, 0]}}, "impossible"),
        ({"form": [1, None, 0]}, "impossible"),
        ({"kcs": None}, "not a student's state"),
    ],
)
def test_a_newer_or_damaged_state_is_refused(run, change, message):
    with pytest.raises(KcgraphError, match=message):
        Student.from_json(run, json.dumps(json.loads(Student(run).to_json()) | change))
