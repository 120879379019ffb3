from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from kcgraph.data.build import build_log
from kcgraph.kt.bkt import BKT
from kcgraph.kt.history import HistoryTracer
from kcgraph.kt.metrics import auc, log_loss
from kcgraph.kt.tables import mastery_table
from kcgraph.kt.tracer import FitOptions
from kcgraph.simulator.courses import simulate_course
from kcgraph.simulator.spec import CourseSpec


def log_of(results, **columns):
    """One KC, from a (students, answers) array."""
    student = np.repeat(np.arange(len(results)), results.shape[1]).astype(str)
    frame = {"student": student, "kc": ["a"] * results.size, "correct": results.ravel().astype(float)}
    return build_log(pl.DataFrame(frame | columns))


def test_bkt_recovers_planted_parameters():
    rng = np.random.default_rng(0)
    mastered = np.logical_or.accumulate(rng.random((3000, 12)) < [0.3, *[0.2] * 11], axis=1)
    results = rng.random(mastered.shape) < np.where(mastered, 0.92, 0.2)
    fitted = BKT.fit(log_of(results), FitOptions()).parameters[:, 0]
    np.testing.assert_allclose(fitted, [0.3, 0.2, 0, 0.2, 0.08], atol=0.03)


@pytest.mark.parametrize("rates", [np.ones(12), np.zeros(12), np.linspace(1, 0, 12), np.full(12, 0.5)])
def test_bkt_is_not_degenerate_and_a_right_answer_never_lowers_mastery(rates):
    rng = np.random.default_rng(1)
    model = BKT.fit(log_of(rng.random((200, 12)) < rates), FitOptions())
    assert model.parameters[3:].max() < 0.5
    probe = log_of(rng.random((20, 200)) < np.linspace(0, 1, 20)[:, None])
    trace = model.trace(probe)
    assert np.all((trace.after - trace.before)[probe.correct == 1] > -1e-6)


def test_history_predicts_better_than_bkt_and_its_mastery_rises_with_right_answers():
    log = simulate_course(CourseSpec(kcs=8, students=300, answers=60, multi_kc=0.3, growth="gradual"), 2).log
    train, test = log.of_students(np.arange(200)), log.of_students(np.arange(200, 300))
    history, bkt = (model.fit(train, FitOptions()).trace(test) for model in (HistoryTracer, BKT))
    assert auc(test.correct, history.predicted) > auc(test.correct, bkt.predicted) + 0.01
    assert np.all((history.after - history.before)[test.correct[test.tag_answer] == 1] > -0.05)


def test_items_answered_once_do_not_make_history_overconfident():
    results, again = np.random.default_rng(2).random((2, 100, 20)) < 0.5
    log = log_of(results, item=np.arange(results.size).astype(str))
    fresh = replace(log, correct=again.ravel().astype("f4"))
    assert log_loss(fresh.correct, HistoryTracer.fit(log, FitOptions()).trace(fresh).predicted) < 0.71


def test_the_mastery_table_has_the_last_mastery_of_each_student_and_kc():
    log = simulate_course(CourseSpec(kcs=5, students=300, answers=6, multi_kc=0.5), 0).log
    tracer = BKT.fit(log, FitOptions())
    after = tracer.trace(log).after
    tags = pl.DataFrame(
        {
            "student": np.array(log.students)[log.student[log.tag_answer]],
            "kc": np.array(log.kcs)[log.tag_kc],
            "after": after,
            "correct": log.correct[log.tag_answer],
        }
    )
    expected = (
        tags.group_by("student", "kc")
        .agg(pl.last("after"), pl.len(), pl.mean("correct"))
        .sort("student", "kc")
    )
    table = mastery_table(tracer, log)
    assert table["student", "kc"].equals(expected["student", "kc"])
    np.testing.assert_allclose(table[:, 2:5].to_numpy(), expected[:, 2:].to_numpy(), atol=1e-4)


def test_auc_counts_ties_as_half_and_weights_as_copies():
    correct, predicted = np.array([1.0, 0, 1, 0]), np.array([0.9, 0.5, 0.5, 0.1])
    assert auc(correct, predicted) == 0.875
    copies = np.array([1, 3, 2, 1])
    assert auc(correct, predicted, copies) == auc(correct.repeat(copies), predicted.repeat(copies))
    assert auc(np.ones(4), predicted) is None


def test_log_loss_is_in_nats_and_finite():
    assert log_loss(np.array([1.0, 0]), np.full(2, 0.5)) == pytest.approx(np.log(2))
    assert np.isfinite(log_loss(np.ones(1), np.zeros(1, np.float32)))
