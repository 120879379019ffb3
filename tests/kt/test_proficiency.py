"""What "mastered" means, with every default tracer."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kcgraph
from kcgraph.data.read import read_log
from kcgraph.evidence.effects import effects_and_mastery
from kcgraph.evidence.held_out import held_out_test
from kcgraph.graphs.tables import bottlenecks, mastered_shares, state_counts
from kcgraph.kt.practice import running_sums
from kcgraph.kt.proficiency import RATES, ProficiencyTracer
from kcgraph.kt.registry import DEFAULT_PREDICTOR, DEFAULT_TRACER, tracer_class
from kcgraph.kt.tables import mastery_table
from kcgraph.kt.tracer import FitOptions
from kcgraph.simulator.courses import simulate_course
from kcgraph.simulator.spec import CourseSpec
from kcgraph.workers import Workers
from tests.runs.handmade import graph_of, mastery_of, supported

QUIZ = CourseSpec(kcs=12, students=30, order="sitting", items_per_kc=3)


def log_of(rows, **options):
    return read_log(pl.DataFrame(rows, ["student", "kc", "correct"], orient="row"), **options)


def table_of(log, edges=(), **options):
    return mastery_table(
        ProficiencyTracer.fit(log, FitOptions(edges=dict.fromkeys(edges, 1.0))), log, **options
    )


def assert_answers_that_agree_decide(table):
    five = table.filter(pl.col("answers") >= 5)
    wrong, right = five.filter(success_rate=0), five.filter(success_rate=1)
    assert set(wrong["state"]) == {"weak"} and wrong["mastery"].max() < 0.5
    assert set(right["state"]) == {"mastered"}


@st.composite
def contrary_courses(draw):
    """A class that finds everything easy, or hard, with two students who go against it on one KC."""
    seed, rate = draw(st.integers(0, 10**6)), draw(st.sampled_from([0.02, 0.3, 0.7, 0.98]))
    order, multi_kc = draw(st.sampled_from(["random", "sitting"])), draw(st.sampled_from([0, 0.5]))
    spec = CourseSpec(kcs=3, students=draw(st.integers(5, 40)), answers=60, order=order, items_per_kc=5)
    course = simulate_course(replace(spec, multi_kc=multi_kc), seed)
    log, rng = course.log, np.random.default_rng(seed)
    correct = np.where(log.student < 2, log.student, rng.random(len(log)) < rate)
    kc = np.bincount(log.tag_kc).argmax()
    on_kc = np.bincount(log.tag_answer, log.tag_kc == kc) > 0
    correct = np.where(on_kc & (log.student < 2), 1 - correct, correct)
    time = None if log.time is None else log.time * draw(st.sampled_from([1, 10**7]))
    return replace(log, correct=correct.astype("f4"), time=time, dated=time is not None), course.truth


@pytest.mark.parametrize("name", [DEFAULT_TRACER, DEFAULT_PREDICTOR])
@settings(derandomize=True, deadline=None, max_examples=15)
@given(contrary_courses())
def test_five_answers_that_agree_outweigh_the_class_the_form_and_the_graph(name, course):
    log, edges = course
    tracer = tracer_class(name).fit(log, FitOptions(edges=dict.fromkeys(edges, 1.0)))
    assert_answers_that_agree_decide(mastery_table(tracer, log))


@pytest.mark.parametrize("unordered", [False, True])
@pytest.mark.parametrize("believed", range(len(RATES)))
def test_they_do_so_whatever_was_fitted(believed, unordered):
    log = log_of([(str(mark), "a", mark) for mark in (0, 1) for _ in range(5)], unordered=unordered)
    tracer = ProficiencyTracer.fit(log, FitOptions())
    certain = replace(tracer, weights=40.0 * np.eye(len(tracer.weights))[believed])
    assert_answers_that_agree_decide(mastery_table(certain, log))


def test_twelve_wrong_answers_are_weak_and_the_root_cause():
    log = Path(__file__).with_name("all_wrong.csv")
    diagnosis = kcgraph.diagnose(kcgraph.learn(log), "zed", kc="A")
    assert (diagnosis.focus.state, diagnosis.root_causes[0].kc) == ("weak", "A")
    assert kcgraph.trace(log).mastery.filter(student="zed", kc="A")["mastery"].item() < 0.3


def test_one_question_that_everyone_gets_right_is_mastered_and_one_mixed_answer_is_unknown():
    rng = np.random.default_rng(0)
    rows = [(f"s{s}", kc, int(kc == "a" or rng.random() < 0.6)) for s in range(30) for kc in "abcde"]
    table = table_of(log_of(rows, unordered=True))
    assert set(table.filter(kc="a")["state"]) == {"mastered"}
    assert (table.filter(pl.col("kc") != "a")["state"] == "unknown").mean() > 0.5
    assert mastered_shares(state_counts(graph_of([], "ab"), table)) == [1, None]


def test_the_threshold_moves_the_states_and_not_the_figure():
    log = simulate_course(QUIZ).log
    usual, strict = table_of(log), table_of(log, threshold=0.9)
    assert usual["mastery"].equals(strict["mastery"])
    assert (strict["state"] == "mastered").equals(strict["mastery"] >= 0.9)
    assert 0 < (strict["state"] == "mastered").sum() < (usual["state"] == "mastered").sum()
    assert set(strict.filter(success_rate=1)["state"]) == {"mastered", "unknown"}
    with pytest.raises(kcgraph.KcgraphError, match="between 0 and 1"):
        kcgraph.trace("log.csv", threshold=80)


def test_the_order_of_an_exams_rows_changes_nothing():
    course = simulate_course(replace(QUIZ, multi_kc=0.3))
    shuffled = course.log.take(np.lexsort((course.log.item, course.log.student)))
    one, other = (table_of(log, course.truth)["mastery"] for log in (course.log, shuffled))
    np.testing.assert_allclose(one, other, atol=2e-4)


def test_with_a_true_map_three_answers_give_fewer_wrong_verdicts_than_percent_correct():
    errors = np.zeros(3)
    for course in (simulate_course(QUIZ, seed) for seed in range(10)):
        mapped, alone = table_of(course.log, course.truth), table_of(course.log)
        verdicts = [mapped["state"] == "mastered", alone["state"] == "mastered", alone["success_rate"] > 0.5]
        errors += (np.array(verdicts) != course.mastered.ravel()).sum(axis=1)
    assert errors[0] < 0.8 * errors[2] and errors[0] < errors[1]


def test_kcs_that_nobody_was_asked_about_are_unknown_and_pass_evidence_on():
    log = log_of([(f"s{s}", kc, s % 2) for s in range(12) for kc in "az" * 3])
    table = table_of(log, [("a", "m"), ("m", "n"), ("n", "z")], kcs=["m", "n", "apart"])
    unasked = table.filter(answers=0)
    assert set(unasked["kc"]) == {"m", "n", "apart"} and set(unasked["state"]) == {"unknown"}
    spread = dict(unasked.group_by("kc").agg(pl.col("mastery").std()).iter_rows())
    assert spread["m"] > spread["apart"] + 0.02
    assert table.filter(student="s1", kc="z")["mastery"].item() > table_of(log)["mastery"].max()


def test_recent_answers_and_hard_items_count_for_more():
    rows = [(f"s{s}", "a", mark) for s, marks in enumerate(([0, 0, 1, 1], [1, 1, 0, 0])) for mark in marks]
    improving, slipping = table_of(log_of(rows))["mastery"]
    assert improving > slipping + 0.05
    rows = [(f"s{s}", "a", item, int(item == "easy")) for s in range(20) for item in ("easy", "hard")]
    rows += [("t", "a", "easy", 1), ("u", "a", "hard", 1)]
    log = read_log(pl.DataFrame(rows, ["student", "kc", "item", "correct"], orient="row"))
    on_easy, on_hard = table_of(log)["mastery"][-2:]
    assert on_hard > on_easy + 0.05


def test_success_fades_with_time_where_the_log_shows_forgetting():
    rng = np.random.default_rng(0)
    days = np.where(rng.random((200, 20)) < 0.3, 60, 0.01)
    log = log_of(
        [(f"s{s:03}", "a", int(rng.random() < 0.9 - d / 120)) for s, own in enumerate(days) for d in own]
    )
    log = replace(log, time=86_400 * days.cumsum(axis=1).ravel(), dated=True)
    predicted = ProficiencyTracer.fit(log, FitOptions()).trace(log).predicted
    assert predicted[days.ravel() == 60].mean() < predicted[days.ravel() < 1].mean() - 0.2


def test_running_sums_follow_their_recurrence():
    step, terms = np.concatenate([np.arange(n) for n in (1, 200, 7)]), np.random.default_rng(0).random(208)
    expected = [np.zeros(2)]
    for term, place in zip(terms, step, strict=True):
        expected.append(expected[-1] * [1, 0.8] * (place > 0) + term)
    np.testing.assert_allclose(running_sums([terms] * 2, [1, 0.8], step)[:, :-1].T, expected[1:], rtol=1e-5)


@pytest.mark.parametrize(("unordered", "with_it"), [(False, 1), (True, 2 / 3)])
def test_an_edges_rates_part_answers_by_the_prerequisites_record_and_need_ten_students(unordered, with_it):
    good, poor = [("b", 0), ("a", 1), ("b", 1), ("b", 1)], [("a", 0), *[("b", 0)] * 3, ("b", 1), ("c", 1)]
    rows = [(f"{s}-{len(own)}", kc, mark) for s in range(10) for own in (good, poor) for kc, mark in own]
    log = log_of(rows[:-1], unordered=unordered)
    effects, _ = effects_and_mastery(
        log, ProficiencyTracer.fit(log, FitOptions()), [(0, 1), (0, 2)], Workers()
    )
    assert effects[0, 1].rate_with == pytest.approx(with_it)
    assert (effects[0, 1].rate_without, effects[0, 1].students) == (0.25, 20)
    assert (effects[0, 2].rate_without, effects[0, 2].students) == (None, 9)


def test_the_true_graph_predicts_held_out_students_better_than_none():
    course = simulate_course(CourseSpec(kcs=10, students=300, answers=60))
    edges = [(course.log.kcs.index(a), course.log.kcs.index(b)) for a, b in course.truth]
    result = held_out_test(course.log, (np.arange(200), np.arange(200, 300)), edges)
    assert (result.students, result.answers) == (100, 6000)
    assert result.log_loss_with < result.log_loss_without - 0.002


def test_an_easy_kc_is_no_bottleneck_however_much_builds_on_it():
    kcs = ["easy", "fair", "hard", "last"]
    graph = graph_of([supported(a, b) for a, b in pairwise(["rare", *kcs])], ["rare", *kcs])
    weak = {"easy": 1, "fair": 4, "hard": 10, "last": 20}
    mastery = mastery_of({f"s{s}": {kc: 0.1 if s < weak[kc] else 0.9 for kc in kcs} for s in range(20)})
    rare = mastery_of({"s0": {"rare": 0.1}})
    assert bottlenecks(graph, state_counts(graph, pl.concat([mastery, rare])))["kc", "weak"].rows() == [
        ("hard", 10),
        ("fair", 4),
        ("rare", 1),
    ]
