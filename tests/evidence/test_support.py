"""The rule of support and the rivals of a prerequisite, on tables made by hand."""

import numpy as np
import pytest

from kcgraph.evidence.answers.findings import Effects
from kcgraph.evidence.answers.ordered import causes
from kcgraph.evidence.answers.ordered.attainment import with_attainment
from kcgraph.evidence.answers.ordered.habits import Habits
from kcgraph.evidence.answers.ordered.sets import EXPOSURE, MISFIT, RIVALS, SetSums
from kcgraph.evidence.answers.support import SetGains, find_support, padded
from kcgraph.simulator.courses import simulate_course
from kcgraph.simulator.spec import CourseSpec


def rule(tables, kcs=8, strays=0.0):
    """``tables`` has, for some KCs, their candidates and the gain of each set of them."""
    candidates = padded([tables.get(kc, [[]])[0] for kc in range(kcs)])
    gain = np.zeros((kcs, 2 ** candidates.shape[1]))
    for kc, (_, gains) in tables.items():
        gain[kc, : len(gains)] = gains
    nothing = np.zeros((kcs, kcs), np.float32)
    return find_support(
        SetGains(candidates, gain, Effects(nothing, nothing + np.inf, nothing)), strays=strays
    )


def test_a_doubtful_edge_is_supported_only_among_sure_ones():
    doubtful = {1: ([0], [0, 4])}
    assert not rule(doubtful).supported
    sure = {kc: ([kc - 1], [0, 30]) for kc in range(3, 8)}
    assert 0.65 < rule(doubtful | sure).supported[0, 1].chance < 0.9
    assert (0, 1) not in rule({1: ([0], [0, 2.5])} | sure).supported


def test_where_stray_links_are_expected_a_lone_edge_is_not_supported_but_many_are():
    assert not rule({1: ([0], [0, 30])}, strays=0.4).supported
    assert len(rule({kc: ([kc - 1], [0, 30]) for kc in range(1, 8)}, strays=0.4).supported) == 7


def test_an_edge_whose_reverse_fits_as_well_is_not_supported():
    found = rule({0: ([1], [0, 30]), 1: ([0], [0, 30.5])})
    assert not found.supported
    assert found.log_odds[0, 1] > found.log_odds[1, 0] > found.prior_log_odds


def test_two_prerequisites_that_show_only_together_are_found():
    assert set(rule({2: ([0, 1], [0, -1, -1, 30])}).supported) == {(0, 2), (1, 2)}


def test_a_sibling_does_not_stand_in_for_the_prerequisite_that_it_reveals():
    found = rule({1: ([0], [0, 50]), 2: ([0, 1], [0, 40, 20, 50])})
    assert set(found.supported) == {(0, 1), (0, 2)}


def test_a_pair_keeps_the_prior_without_data_and_falls_below_it_on_evidence_against():
    found = rule({1: ([0], [0, -4])}, kcs=400)
    assert found.log_odds[5, 6] == pytest.approx(found.prior_log_odds)
    assert found.log_odds[0, 1] == pytest.approx(found.prior_log_odds - 4, abs=0.1)


def gain_from_attainment(clear_gain):
    """For the last of 30 KCs, which is as rarely mastered as its candidate but shows nothing in the tests."""
    readiness = np.append(np.linspace(0.1, 1, 29), 0.1)
    candidates, gain = (np.arange(30)[:, None] - 1) % 30, np.zeros((30, 2))
    gain[:-1, 1] = clear_gain
    by_set = np.column_stack([np.ones(30), readiness])
    return with_attainment(SetGains(candidates, gain, None), 0.1 + 0.6 * readiness, by_set).gain[-1, 1]


def test_a_rarely_mastered_kc_suggests_an_unready_parent_only_where_clear_edges_bear_that_out():
    assert gain_from_attainment(30) > 5
    assert abs(gain_from_attainment(-3)) < 0.1


def gain(*, score, like=MISFIT, shared=0.0, exposure=-9.0):
    """That of one candidate whose column has 60 as its square, and is also that of the rival ``like``."""
    column = np.zeros(2 + len(RIVALS))
    column[[2 + MISFIT, 2 + like]] = 1
    head, cross = 60 * np.outer(column, column), np.column_stack([0 * column, 60 * column])
    head[0] = head[:, 0] = score * column
    cross[0, 1], one = score, np.ones((1, 1))
    sums = SetSums(head[None], cross[None], np.array([[0, 60.0]]))
    misfit = causes.EmpiricalNull(1, 0).misfit_sd(shared * one)
    return causes.weigh_sets(sums, causes.Odds(-5 * one, 0 * one, misfit, exposure), 1)[0][0, 1]


def test_a_link_that_is_only_exposure_counts_for_little_where_students_choose_their_kcs():
    assert gain(score=60, like=EXPOSURE) > 12
    assert gain(score=60, like=EXPOSURE, exposure=1.5) < 5


def test_a_kc_that_shares_half_of_the_items_can_help_without_being_needed():
    assert gain(score=60) > 15
    assert gain(score=60, shared=0.5) < 1


def test_students_who_meet_different_kcs_make_exposure_likely():
    log = simulate_course(CourseSpec(kcs=12, students=200, answers=60)).log
    by_age = log.of_answers((log.tag_kc < 6) | (log.student % 2 == 0))
    assert Habits.of(log).exposure_log_odds < -3 < 0 < Habits.of(by_age).exposure_log_odds


@pytest.mark.parametrize(("copies", "bias", "spread"), [(4, 0, 0), (1, 0, 0.1), (1, 0.1, 0)])
def test_the_empirical_null_tells_copies_of_students_from_misfit(copies, bias, spread):
    rng = np.random.default_rng(0)
    error = rng.choice([0.03, 0.3, np.inf], 6000)
    coefficient = rng.normal(bias, np.hypot(spread, copies**0.5 * error.clip(0, 1)))
    found = causes.EmpiricalNull.of(coefficient, error)
    assert found == pytest.approx((copies, bias + causes.UPPER_TAIL * spread), rel=0.2, abs=0.04)
