"""The effect at equal ability, and its interval."""

from itertools import permutations

import numpy as np
import pytest

from kcgraph.review.rates import SuccessRates
from kcgraph.simulator.courses import simulate_course
from kcgraph.simulator.spec import CourseSpec


def rates_of(table, threshold=0.6):
    """From (students, kcs) success rates."""
    student, kc = np.indices(table.shape).reshape(2, -1)
    return SuccessRates(student, kc, table.ravel(), table.shape[1], threshold)


def planted(seed, effect, students=300, kcs=8):
    """Ability moves every KC, and doing well on the first adds the effect to the second."""
    rng = np.random.default_rng(seed)
    table = 0.5 + rng.normal(0, 0.15, (students, 1)) + rng.normal(0, 0.2, (students, kcs))
    table[:, 1] += effect * (table[:, 0] >= 0.6)
    return table


@pytest.mark.parametrize("students", [60, 1000])
@pytest.mark.parametrize("effect", [0.0, 0.2])
def test_the_interval_covers_a_planted_effect_that_the_plain_gap_overstates(effect, students):
    found = [rates_of(planted(seed, effect, students)).compare((0, 1)) for seed in range(200)]
    assert 0.92 <= np.mean([each.effect_low <= effect <= each.effect_high for each in found]) <= 0.99
    assert np.mean([each.effect for each in found]) == pytest.approx(effect, abs=0.015)
    assert np.mean([each.gap for each in found]) > effect + 0.1


@pytest.mark.parametrize("order", ["adaptive", "sitting"])
def test_a_course_with_no_prerequisites_has_no_effects(order):
    log = simulate_course(CourseSpec(kcs=12, answers=120, mechanism="none", order=order), seed=4).log
    found = list(map(SuccessRates.of_log(log, 0.6).compare, permutations(range(12), 2)))
    assert np.mean([each.effect_low <= 0 <= each.effect_high for each in found]) > 0.88


def test_students_who_all_did_well_are_split_in_the_middle():
    rates = rates_of(planted(0, 0) / 4 + 0.675).compare((0, 1))
    assert rates.did_well_from == 0.8
    assert rates.rate_with > rates.rate_without


def test_two_kcs_have_plain_rates_but_no_measure_of_ability():
    rates = rates_of(np.array([[1, 0.75]] * 10 + [[0, 0.25]] * 10)).compare((0, 1))
    assert (rates.rate_with, rates.rate_without, rates.effect) == (0.75, 0.25, None)


def test_like_results_are_not_certain():
    rates = rates_of(np.array([[1, 0.75, 0.5]] * 10 + [[0, 0.25, 0.5]] * 10)).compare((0, 1))
    assert rates.effect_low < rates.effect == 0.5 < rates.effect_high
