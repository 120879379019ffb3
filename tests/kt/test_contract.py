"""What every tracer in the registry promises."""

from dataclasses import replace

import numpy as np
import pytest

from kcgraph.errors import KcgraphError
from kcgraph.kt.metrics import auc
from kcgraph.kt.registry import TRACERS, tracer_class, tracer_name
from kcgraph.kt.storage import load_tracer, save_tracer
from kcgraph.kt.tables import mastery_steps
from kcgraph.kt.tracer import FitOptions


@pytest.fixture(scope="module", params=TRACERS)
def model(request):
    try:
        return tracer_class(request.param)
    except KcgraphError as missing_extra:
        pytest.skip(str(missing_extra))


@pytest.fixture(scope="module")
def tracer(model, coded_log):
    return model.fit(coded_log.of_students(np.arange(50)), FitOptions())


@pytest.fixture(scope="module")
def new(coded_log):
    return coded_log.of_students(np.arange(50, 80))


def values(trace):
    return np.concatenate([trace.predicted, trace.before, trace.after])


def assert_well_formed(trace, log):
    assert trace.predicted.shape == (len(log),)
    assert trace.before.shape == trace.after.shape == log.tag_kc.shape
    assert np.all((values(trace) >= 0) & (values(trace) <= 1))


def test_it_predicts_new_students_better_than_chance(tracer, new):
    trace = tracer.trace(new)
    assert_well_formed(trace, new)
    assert auc(new.correct, trace.predicted) > 0.62


def test_right_answers_leave_more_mastery_than_wrong_ones(tracer, new):
    right, wrong = (tracer.trace(replace(new, correct=np.full_like(new.correct, mark))) for mark in (1, 0))
    assert right.after.mean() > wrong.after.mean() + 0.1


@pytest.mark.parametrize("step", [0, 7, 15])
def test_an_answer_changes_no_prediction_up_to_and_including_its_own(tracer, new, step):
    position = np.arange(len(new)) - new.student_start[new.student]
    changed = replace(
        new,
        correct=np.where(position == step, 1 - new.correct, new.correct),
        code=np.where(position == step, "while True: pass", new.code),
    )
    one, other, so_far = tracer.trace(new), tracer.trace(changed), position <= step
    assert np.array_equal(one.predicted[so_far], other.predicted[so_far])
    assert np.array_equal(one.before[so_far[new.tag_answer]], other.before[so_far[new.tag_answer]])
    assert not np.array_equal(one.after, other.after)


def test_a_student_is_read_alike_without_later_answers_or_other_students(tracer, new):
    early = np.arange(len(new)) - new.student_start[3]
    kept = (early >= 0) & (early < 9)
    np.testing.assert_allclose(
        tracer.trace(new.of_answers(kept)).predicted, tracer.trace(new).predicted[kept], atol=1e-5
    )


def test_random_results_give_an_auc_near_one_half(model, coded_log):
    noise = replace(coded_log, correct=np.random.default_rng(0).integers(2, size=len(coded_log)).astype("f4"))
    train, test = noise.of_students(np.arange(20)), noise.of_students(np.arange(20, 80))
    assert auc(test.correct, model.fit(train, FitOptions()).trace(test).predicted) == pytest.approx(
        0.5, abs=0.06
    )


def test_two_students_with_partial_credit_give_the_same_model_for_the_same_seed(model, new):
    tiny = new.of_answers(new.student < 2)
    tiny = replace(tiny, correct=0.25 + tiny.correct / 2, kcs=(*tiny.kcs, "~never practised"))
    one, other = (model.fit(tiny, FitOptions(seed=3)).trace(new) for _ in range(2))
    assert_well_formed(one, new)
    assert np.array_equal(values(one), values(other))


def test_a_saved_model_reads_a_log_as_the_fitted_one_does(tracer, new, tmp_path):
    save_tracer(tracer, tmp_path)
    loaded = load_tracer(tmp_path)
    assert (tracer_name(loaded), loaded.items, loaded.kcs) == (tracer_name(tracer), tracer.items, tracer.kcs)
    assert np.array_equal(values(loaded.trace(new)), values(tracer.trace(new)))


def test_items_and_kcs_are_matched_by_id(tracer, new):
    shifted = replace(
        new, items=("!", *new.items), item=new.item + 1, kcs=("!", *new.kcs), tag_kc=new.tag_kc + 1
    )
    np.testing.assert_allclose(values(tracer.trace(shifted)), values(tracer.trace(new)), atol=1e-5)


def test_unseen_items_and_kcs_are_still_traced(tracer, new):
    strange = replace(new, items=tuple(f"{i}?" for i in new.items), kcs=tuple(f"{k}?" for k in new.kcs))
    trace = tracer.trace(strange)
    assert_well_formed(trace, new)
    assert auc(new.correct, trace.predicted) > 0.55


def test_every_kc_has_a_mastery_at_every_step(tracer, new):
    own = new.of_students(np.array([4]))
    steps = (
        mastery_steps(tracer, new, own.students[0])["mastery"].to_numpy().reshape(len(own) + 1, len(new.kcs))
    )
    assert np.all((steps >= 0) & (steps <= 1))
    np.testing.assert_allclose(steps[own.tag_answer + 1, own.tag_kc], tracer.trace(own).after, atol=1e-4)
