"""The benchmark counts fairly."""

import numpy as np
import pytest

from benchmarks.paper.baselines import run_baseline
from benchmarks.paper.problems import Curve, Problem, one_minus_f1

TRUTH = np.tril(np.random.default_rng(0).random((8, 8)) < 0.5, -1)


@pytest.mark.parametrize("name", ["MSEA", "GEO", "EESHHO"])
def test_a_baseline_spends_exactly_its_budget_and_improves(name):
    problem, scored = one_minus_f1(TRUTH, seed=0), []
    counted = Problem(problem.space, lambda edges: scored.append(len(edges)) or problem.loss(edges))
    curve = run_baseline(name, counted, 620, seed=0)
    assert sum(scored) == curve.evaluations[-1] == 620
    assert curve.final < curve.best[49]


def test_node_numbers_do_not_give_directions_away():
    problem = one_minus_f1(np.tril(np.ones((30, 30)), -1), seed=0)
    one_way = problem.loss(np.repeat([[1], [-1]], problem.space.pairs, axis=1))
    assert one_way == pytest.approx(0.5, abs=0.2)


def test_a_loss_counts_as_reached_only_when_its_batch_is_paid_for():
    curve = Curve(np.array([50.0, 100.0]), np.array([3.0, 1.0]))
    assert [curve.to_reach(loss) for loss in (3, 2, 0)] == [50, 100, np.inf]
    np.testing.assert_array_equal(curve.at(np.array([49, 99, 500])), [np.nan, 3, 1])
