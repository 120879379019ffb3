"""The parts of the evidence of ordered logs, each against a slow and plain computation."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from kcgraph.evidence.answers.gains import members
from kcgraph.evidence.answers.ordered import tables
from kcgraph.evidence.answers.ordered.moments import Sensitivity
from kcgraph.evidence.answers.timeline import Timeline
from kcgraph.kt.chain import Chains, Dynamics, backward, forward
from kcgraph.kt.mastery_fit import first_guess
from kcgraph.kt.mastery_model import Beliefs, Cells
from kcgraph.simulator.courses import simulate_course
from kcgraph.simulator.spec import CourseSpec


@pytest.fixture
def log():
    return simulate_course(CourseSpec(kcs=9, students=12, answers=21, multi_kc=0.4)).log


def test_hindsight_is_the_sum_over_all_paths(log):
    rng, chains = np.random.default_rng(0), Chains.of(log)
    learn, forget = rng.uniform(0.05, 0.4, (2, len(chains.tag)))
    dynamics = Dynamics(rng.uniform(0.1, 0.9, len(chains)), learn, forget, rng.lognormal(size=len(learn)))
    smoothed, _ = backward(chains, dynamics, *forward(chains, dynamics)[1:])
    for chain in np.flatnonzero(chains.length <= 6):
        cells = np.flatnonzero(chains.chain == chain)
        paths = np.array(list(product([0, 1], repeat=len(cells))))
        chance = np.where(paths[:, :-1], 1 - forget[cells[:-1]], learn[cells[:-1]])
        chance = np.column_stack([np.full(len(paths), dynamics.start[chain]), chance])
        weight = np.where(paths, chance * dynamics.odds[cells], 1 - chance).prod(axis=1)
        assert smoothed[cells] == pytest.approx(weight @ paths / weight.sum())


def test_a_timeline_gives_the_last_value_before_each_answer(log):
    rng, cells = np.random.default_rng(0), Cells.of(log)
    first, after = rng.random((1, len(cells.chains))), rng.random((1, len(cells)))
    timeline = Timeline.of(log, cells, first, after)
    expected = np.zeros((len(log.kcs), len(log)))
    for chain, (student, kc) in enumerate(zip(cells.chains.student, cells.chains.kc, strict=True)):
        start, stop = log.student_start[student : student + 2]
        expected[kc, start:stop] = first[0, chain]
        for cell in np.flatnonzero(cells.chains.chain == chain):
            expected[kc, cells.answer[cell] + 1 : stop] = after[0, cell]
    everything = np.array([[*range(len(log.kcs)), -1]])
    found = timeline.at(everything, np.zeros(len(log), int), np.arange(len(log)))[0]
    assert found[:-1] == pytest.approx(expected)
    assert not found[-1].any()


@pytest.mark.parametrize("channel", range(4))
def test_a_column_is_the_derivative_of_the_predictions(log, channel):
    rng, cells = np.random.default_rng(0), Cells.of(log)
    cells = replace(cells.with_partners(rng.random(len(cells))), covariates=rng.normal(size=(1, len(cells))))
    slopes = np.eye(4)[channel][:, None]
    low, beliefs, high = (Beliefs(cells, first_guess(log, step * slopes)) for step in (-0.01, 0, 0.01))
    term = np.eye(5, dtype=np.float32)[channel][None], cells.covariates[None].astype(np.float32)
    (column,), _ = Sensitivity(beliefs).columns([term])
    deviation = np.sqrt(beliefs.predicted * (1 - beliefs.predicted))
    assert column * deviation == pytest.approx((high.predicted - low.predicted) / 0.02, abs=2e-4)


def test_each_gain_is_a_log_bayes_factor_unless_an_effect_is_harmful(monkeypatch):
    monkeypatch.setattr(tables, "MISFIT_SD", 0)
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(5, 30))
    information = columns @ columns.T
    score = information @ [1, 0.8, 1.3, 0.6, -2]
    precision = tables.EFFECT_SD**-2

    def log_factor(chosen):
        curvature = information[np.ix_(chosen, chosen)] + precision * np.eye(len(chosen))
        pull = score[chosen] + precision
        fit = pull @ np.linalg.solve(curvature, pull)
        return (fit - precision * len(chosen) - np.linalg.slogdet(curvature / precision)[1]) / 2

    (gain,) = tables.subset_gains(score[None], information[None], given=1)
    for subset, member in enumerate(members(3)):
        assert gain[subset] == pytest.approx(log_factor([0, *np.flatnonzero(member) + 1]) - log_factor([0]))
        assert gain[subset + 8] < gain[:8].max()
