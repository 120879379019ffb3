"""The rule of support on tables made by hand, and the parts of the ordered evidence beside plain sums."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from kcgraph.evidence.answers.findings import Effects
from kcgraph.evidence.answers.ordered import causes
from kcgraph.evidence.answers.ordered.attainment import with_attainment
from kcgraph.evidence.answers.ordered.habits import Habits
from kcgraph.evidence.answers.ordered.model import LONGEST_CHAIN, Model, Norms, Shard, Visits, shortened
from kcgraph.evidence.answers.ordered.sums import EXPOSURE, MISFIT, RIVALS, Screen, SetSums
from kcgraph.evidence.answers.support import SetGains, find_support, padded
from kcgraph.kt.chain import Chains, Dynamics, backward, forward
from kcgraph.kt.mastery import Cells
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
    totals = 50 * np.column_stack([np.ones(30), 0.1 + 0.6 * readiness, readiness])
    return with_attainment(SetGains(candidates, gain, None), totals).gain[-1, 1]


def test_a_rarely_mastered_kc_suggests_an_unready_parent_only_where_clear_edges_bear_that_out():
    assert gain_from_attainment(30) > 5
    assert abs(gain_from_attainment(-3)) < 0.1


def gain(*, in_model=0.0, score_without=0.0, score=0.0, like=MISFIT, shared=0.0, exposure=-9.0):
    """That of one candidate whose column has 60 as its square, and is also that of the rival ``like``."""
    column = np.zeros(2 + len(RIVALS))
    column[[1, 2 + MISFIT, 2 + like]] = in_model, 1, 1
    head, cross = 60 * np.outer(column, column), np.column_stack([0 * column, 60 * column])
    head[0] = head[:, 0] = score * column
    cross[0, 1], one = score, np.ones((1, 1))
    null = np.array([[0, score_without], [score_without, 60.0]])
    sums = SetSums(head[None], cross[None], np.array([[0, 60.0]]), null[None], np.zeros((1, 3)))
    misfit = causes.misfit_sd(shared * one, 1)
    return causes.weigh_sets(sums, causes.Odds(-5 * one, 0 * one, misfit, exposure), 1)[0][0, 1]


def test_a_parent_in_the_model_gains_no_more_than_its_score_without_it_allows():
    assert gain(in_model=1, score_without=60) > 15
    assert gain(in_model=1, score_without=10) < 1


def test_a_parent_in_the_model_gains_more_where_its_score_without_it_is_larger():
    assert gain(in_model=1, score_without=180) > gain(in_model=1, score_without=60) + 3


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


@pytest.fixture
def log():
    return simulate_course(CourseSpec(kcs=9, students=40, answers=21, multi_kc=0.4, order="curriculum")).log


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


def test_a_slot_is_that_of_the_students_last_finished_visit(log):
    cells = Cells.of(log)
    visits = Visits.of(log, cells)
    value, expected = np.zeros(len(visits.since)), np.zeros((len(log.kcs), len(log)))
    value[visits.slot] = np.arange(1, len(visits.kc) + 1)
    for visit, last in enumerate(cells.answer[visits.order[visits.start[1:] - 1]]):
        expected[visits.kc[visit], last + 1 : log.student_start[log.student[last] + 1]] = visit + 1
    slots = visits.slots_at(np.arange(len(log.kcs))[:, None], np.arange(len(log)))
    assert value[slots].tolist() == expected.tolist()


def test_the_sums_of_groups_of_students_add_up(log):
    log = replace(log, correct=log.correct.round())
    course, candidates = Norms.of(log), (np.arange(9)[:, None] + [1, 2]) % 9
    fitted = Model.without_edges(log, [course.cells(log)])
    whole, first, rest = (
        Shard.of(course, fitted.parameters, log.of_students(students)).plain
        for students in (np.arange(40), np.arange(1), np.arange(1, 40))
    )
    added = SetSums.of(fitted, candidates, first)
    added += SetSums.of(fitted, candidates, rest)
    assert added.cross == pytest.approx(SetSums.of(fitted, candidates, whole).cross, abs=1e-3)
    added = Screen.of(fitted, first)
    added += Screen.of(fitted, rest)
    assert added.products == pytest.approx(Screen.of(fitted, whole).products, abs=1e-3)


def test_groups_add_up_though_one_has_no_shared_item(log):
    course, kcs = Norms.of(log), np.diff(log.tag_start)
    fitted = Model.without_edges(log, [course.cells(log)])
    added, other = (
        Screen.of(fitted, Shard.of(course, fitted.parameters, part).plain)
        for part in (log, log.of_answers(kcs == 1))
    )
    before = added.products[:, 0].sum()
    added += other
    assert added.products[:, 0].sum() == before + other.products[:, 0].sum()


def test_only_the_first_answers_of_a_very_long_chain_are_read():
    log = simulate_course(CourseSpec(kcs=2, students=3, answers=3 * LONGEST_CHAIN)).log
    short = shortened(log)
    for student, kc in np.ndindex(3, 2):
        kept, whole = (each.row[(each.student == student) & (each.tag_kc == kc)] for each in (short, log))
        assert kept.tolist() == whole[:LONGEST_CHAIN].tolist()
