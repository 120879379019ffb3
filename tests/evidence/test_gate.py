"""The parts of the ordered evidence, beside plain sums and a known course."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from kcgraph.arrays import sigmoid
from kcgraph.evidence.answers.ordered.fitting import first_guess
from kcgraph.evidence.answers.ordered.gate import MOST_OPEN, OPEN, Beliefs
from kcgraph.evidence.answers.ordered.model import Model
from kcgraph.evidence.answers.ordered.screen import Screen
from kcgraph.evidence.answers.ordered.sets import Shortlist
from kcgraph.evidence.answers.ordered.visits import LONGEST_CHAIN, Norms, Visits, shortened
from kcgraph.evidence.answers.study import study
from kcgraph.kt.chain import Chains, Dynamics, backward, forward
from kcgraph.kt.mastery import FORGET, GUESS, KNOW, LEARN, START, Cells
from kcgraph.kt.tracer import FitOptions
from kcgraph.simulator.courses import simulate_course
from kcgraph.simulator.spec import CourseSpec
from kcgraph.workers import Workers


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
    for visit, last in enumerate(cells.answer[visits.last]):
        expected[visits.kc[visit], last + 1 : log.student_start[log.student[last] + 1]] = visit + 1
    slots = visits.slots_at(np.arange(len(log.kcs))[:, None], np.arange(len(log)))
    assert value[slots].tolist() == expected.tolist()


def readings(log, *parts):
    norms = Norms.of(log)
    model = Model.without_edges(log, [norms.shard(log)])
    return model, [model.read_first(norms.shard(part)) for part in (log, *parts)]


def test_the_sums_of_groups_of_students_add_up(log):
    model, (whole, first, rest) = readings(log, *map(log.of_students, np.split(np.arange(40), [1])))
    shortlist = Shortlist.of(model, (np.arange(9)[:, None] + [1, 2]) % 9, [whole])
    added = shortlist.sums(first)
    added += shortlist.sums(rest)
    assert added.cross == pytest.approx(shortlist.sums(whole).cross, abs=0.01)
    added = Screen.of(model.blend, first)
    added += Screen.of(model.blend, rest)
    assert added.products == pytest.approx(Screen.of(model.blend, whole).products, abs=1e-3)


def test_groups_add_up_though_one_has_no_shared_item(log):
    model, parts = readings(log, log.of_answers(np.diff(log.tag_start) == 1))
    added, other = (Screen.of(model.blend, part) for part in parts)
    before = added.products[:, 0].sum()
    added += other
    assert added.products[:, 0].sum() == before + other.products[:, 0].sum()


def test_only_the_first_answers_of_a_very_long_chain_are_read():
    log = simulate_course(CourseSpec(kcs=2, students=3, answers=3 * LONGEST_CHAIN)).log
    short = shortened(log)
    for student, kc in np.ndindex(3, 2):
        kept, whole = (each.row[(each.student == student) & (each.tag_kc == kc)] for each in (short, log))
        assert kept.tolist() == whole[:LONGEST_CHAIN].tolist()


@pytest.fixture
def gated(log):
    """Cells, parameters and a readiness that rises along each chain."""
    cells = Norms.of(log).shard(log).cells
    cells = replace(cells, covariates=0 * cells.covariates)
    start = np.random.default_rng(0).uniform(0.1, 0.9, len(cells.chains))[cells.chains.chain]
    return cells, first_guess(log, cells), (1 - start * 0.7**cells.chains.step).astype(np.float32)


def log_likelihood(*model):
    return np.log(Beliefs(*model).chance, dtype=float).sum()


def test_the_likelihood_behind_a_gate_is_the_sum_over_its_moments_and_all_paths(gated):
    cells, parameters, readiness = gated
    chances, forget = sigmoid(parameters.log_odds), sigmoid(parameters.levels[FORGET])
    found = Beliefs(*gated).chance
    for chain in np.flatnonzero(cells.chains.length <= 4)[:40]:
        own, kc, total = np.flatnonzero(cells.chains.chain == chain), cells.chains.kc[chain], 0
        paths = np.array(list(product([0, 1], repeat=len(own))))
        for moment, prior in enumerate(np.diff(MOST_OPEN * readiness[own], prepend=0, append=1)):
            guess, know, start, learn = chances[:, (np.arange(len(own)) >= moment).astype(int), kc]
            right = guess + (know - guess) * cells.partners[own] * paths
            gains = np.column_stack([[start[0]] * len(paths), np.where(paths, 1 - forget[kc], learn)[:, :-1]])
            fit = np.where(cells.correct[own], right, 1 - right) * np.where(paths, gains, 1 - gains)
            total += prior * fit.prod(axis=1).sum()
        assert found[own].prod() == pytest.approx(total, rel=0.03)


@pytest.mark.parametrize("channel", [KNOW, START, LEARN, FORGET])
def test_a_score_is_the_slope_of_the_likelihood(gated, channel):
    cells, parameters, readiness = gated
    step = 0.02 * np.eye(5, dtype=np.float32)[:, [channel]]
    up, down = (replace(parameters, levels=parameters.levels + each) for each in (step, -step))
    slope = (log_likelihood(cells, up, readiness) - log_likelihood(cells, down, readiness)) / 0.04
    assert Beliefs(*gated).scores()[channel].sum() == pytest.approx(slope, rel=0.05, abs=0.05)


def test_the_pull_gives_the_exact_likelihood_of_any_other_readiness(gated):
    cells, parameters, readiness = gated
    own, other = Beliefs(*gated), Beliefs(cells, parameters, readiness**3)
    ratio = np.exp(cells.chains.sums(np.log(other.chance / own.chance)))
    assert 1 + cells.chains.sums(own.pull() * (own.shut - other.shut)) == pytest.approx(ratio, abs=1e-3)


def test_the_fit_finds_how_a_simulated_gate_acts():
    course = simulate_course(CourseSpec(kcs=12, students=800, answers=90, order="curriculum"))
    shard = Norms.of(log := course.log).shard(log)
    model = Model.without_edges(log, [shard])
    edges, reading = [tuple(map(log.kcs.index, edge)) for edge in course.truth], model.read_first(shard)
    for _ in range(2):
        model = model.refitted(edges, [reading])
        reading = model.read(reading)
    assert model.parameters.gate[[GUESS, KNOW, LEARN]] == pytest.approx([0, 0, 2.9], abs=0.6)
    assert model.parameters.log_odds[:START, OPEN].mean(axis=1) == pytest.approx([-1.4, 2.2], abs=0.35)


def test_prerequisites_show_deep_in_a_course_where_few_students_are_ready():
    course = simulate_course(CourseSpec(kcs=60, students=2000, answers=260), seed=1)
    kcs, is_rare = course.log.kcs, course.mastered.mean(axis=0) < 0.2
    rare = {(a, b) for a, b in course.truth if is_rare[kcs.index(b)]}
    found = {(kcs[a], kcs[b]) for a, b in study(course.log, (), FitOptions(), Workers()).findings.supported}
    assert len(found & rare) > 0.25 * len(rare) > 10
    assert len(found - set(course.truth)) <= 0.1 * len(found)
