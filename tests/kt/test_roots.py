from itertools import product

import numpy as np
import polars as pl
import pytest

from kcgraph.arrays import sigmoid
from kcgraph.data.log import log_frame
from kcgraph.data.read import read_log
from kcgraph.kt.practice import Practice
from kcgraph.kt.proficiency import ProficiencyTracer
from kcgraph.kt.roots import _ANSWER, _LEVELS, _RATES, _START, Histories, RootModel
from kcgraph.kt.tables import mastery_table
from kcgraph.kt.tracer import FitOptions, positions
from kcgraph.simulator.courses import simulate_course
from kcgraph.simulator.spec import CourseSpec

EDGES = {("a", "c"): 0.9, ("b", "c"): 0.6}


def log_of(answers, **options):
    """Of one student, whose answers are written as in ``"a0 c1 a;b0"``."""
    rows = [("ann", answer[:-1], int(answer[-1])) for answer in answers.split()]
    return read_log(pl.DataFrame(rows, ["student", "kc", "correct"], orient="row"), **options)


def chances(answers, edges=EDGES, forgetting=0.0):
    log = log_of(answers)
    ends = positions([kc for edge in edges for kc in edge], log.kcs).reshape(-1, 2).T
    histories = Histories(Practice(log), np.zeros(len(log.tag_kc)), ends, np.array([*edges.values()]))
    model = RootModel.expected(len(log.kcs))._replace(forgetting=forgetting)
    return dict(zip(log.kcs, model.root_chances(histories), strict=True))


def enumerated(answers):
    """The same by brute force, over which edges count and over the step at which each KC is learned."""
    steps = [(kc, None) for kc in "abc"] + [(answer[0], int(answer[1])) for answer in answers.split()]
    moments = [[at for at, (kc, _) in enumerate(steps) if kc == own] + [np.inf] for own in "abc"]
    roots, total = np.zeros(3), 0
    for learned, counts in product(product(*moments), product((0, 1), repeat=2)):
        learned = dict(zip("abc", learned, strict=True))
        opens = {"a": -1, "b": -1, "c": max([-1, *(learned[kc] for kc in "ab" if counts[kc == "b"])])}
        weight = np.where(counts, [*EDGES.values()], 1 - np.array([*EDGES.values()])).prod()
        for at, (kc, correct) in enumerate(steps):
            gate = int(opens[kc] < at)
            if correct is not None:
                weight *= sigmoid((2 * correct - 1) * _LEVELS[gate, int(learned[kc] < at)])
            rate = _RATES[_START if correct is None else _ANSWER, gate]
            weight *= rate if learned[kc] == at else 1 - rate if learned[kc] > at else 1
        roots += weight * np.array([opens[kc] < learned[kc] == np.inf for kc in "abc"])
        total += weight
    return roots / total


@pytest.mark.parametrize("answers", ["a0 c0 b1 c0 a1 b0 c1 a1", "c1 c1 a0 b0 c0 a0", "b0 a1 c0 b0 c0"])
def test_belief_propagation_is_exact_on_a_graph_with_no_loops(answers):
    assert [*chances(answers).values()] == pytest.approx(enumerated(answers), abs=1e-3)


def test_a_kc_last_tried_before_its_prerequisite_was_learned_is_the_surer_root():
    before, after = (
        chances(answers, {("a", "c"): 0.99})["c"]
        for answers in ("a0 a0 c0 c0 c0 a0 a1 a1 a1", "a0 a0 a0 a1 a1 a1 c0 c0 c0")
    )
    assert before > after + 0.1


def test_a_wrong_answer_is_put_down_to_the_kc_that_is_lacking():
    excused, blamed = (chances(f"{other} a;b0 a;b0 a;b0", {})["a"] for other in ("b0 " * 6, "b1 " * 6))
    assert excused < blamed - 0.2


def test_a_long_record_is_judged_by_its_latest_answers():
    assert (
        chances("a0 " * 400 + "a1 " * 12, {})["a"] < 0.01 < 0.5 < chances("a1 " * 400 + "a0 " * 12, {})["a"]
    )


def test_a_kc_that_was_learned_and_then_lost_is_a_root():
    assert chances("a1 " * 8 + "a0 " * 4, {}, forgetting=0.01)["a"] > 0.5


def fitted(spec, edges=None):
    course = simulate_course(spec, seed=5)
    options = FitOptions(edges=dict.fromkeys(course.truth if edges is None else edges, 1.0), root_causes=True)
    return course, ProficiencyTracer.fit(course.log, options)


def test_the_fit_finds_whether_prerequisites_gate_learning_or_cap_success():
    gated, capped = (
        fitted(CourseSpec(kcs=10, students=300, answers=80, mechanism=mechanism))[1].roots
        for mechanism in ("gated", "weakest")
    )
    assert gated.rates[_ANSWER].mean(axis=1) == pytest.approx([0.024, 0.3], abs=0.05)
    assert gated.levels[1] == pytest.approx([-1.4, 2.2], abs=0.3)
    assert capped.levels[0, 1] < -0.5 < gated.levels[0, 1]


@pytest.mark.parametrize("order", ["random", "curriculum", "sitting"])
def test_root_chances_come_true_as_often_as_they_say(order):
    course, tracer = fitted(CourseSpec(kcs=10, students=300, answers=60, order=order))
    log, is_root = course.log, ~course.mastered
    for prerequisite, dependent in course.truth:
        is_root[:, log.kcs.index(dependent)] &= course.mastered[:, log.kcs.index(prerequisite)]
    table = mastery_table(tracer, log)
    table = table.with_columns(
        true=is_root[positions(table["student"], log.students), positions(table["kc"], log.kcs)]
    )
    assert table.filter(pl.col("state") != "weak")["root_chance"].max() == 0
    for _, part in table.filter(state="weak").group_by(pl.col("root_chance") > 0.5):
        assert part["true"].mean() == pytest.approx(part["root_chance"].mean(), abs=0.07)


def test_a_kc_whose_prerequisites_the_graph_lacks_is_doubted():
    spec = CourseSpec(kcs=8, students=300, answers=40)
    course, whole = fitted(spec)
    last = course.kc_ids[-1]
    _, holed = fitted(spec, [edge for edge in course.truth if edge[1] != last])
    assert holed.roots.complete[holed.kcs.index(last)] < 0.6 < whole.roots.complete[whole.kcs.index(last)]


def test_the_order_of_an_exams_answers_plays_no_part():
    course, tracer = fitted(CourseSpec(kcs=4, students=20, order="sitting", items_per_kc=20, multi_kc=0.3))
    shuffled = read_log(log_frame(course.log).sample(fraction=1, shuffle=True, seed=0), unordered=True)
    one, other = (mastery_table(tracer, log)["root_chance"].to_list() for log in (course.log, shuffled))
    assert max(one) > 0.9 and one == pytest.approx(other, abs=2e-4)


@pytest.mark.parametrize("unordered", [False, True])
@pytest.mark.parametrize(
    "answers", ["a0", "a1 b1 c1", "a0 " * 600 + "b0 c1 " * 600, "a;b;c0 " * 300 + "a1 b1 c1 " * 300], ids=len
)
def test_extreme_records_still_give_chances(answers, unordered):
    log = log_of(answers, unordered=unordered)
    tracer = ProficiencyTracer.fit(log, FitOptions(edges=dict.fromkeys(EDGES, 1.0), root_causes=True))
    assert mastery_table(tracer, log)["root_chance"].is_between(0, 1).all()
