"""What an ordered log says of every pair: does a KC go better while another is mastered?

The model and the graph are improved in turns, on the training students or a sample of them. All other
students join in the last sums. docs/support.md has the equations.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain
from operator import iadd

import numpy as np

from kcgraph.arrays import Bools, Floats, Ints, Pair, sigmoid
from kcgraph.data.log import AnyLog, Log
from kcgraph.data.sampling import enough, shards
from kcgraph.evidence.answers.findings import Effects, Findings, Twinship
from kcgraph.evidence.answers.ordered.attainment import with_attainment
from kcgraph.evidence.answers.ordered.causes import Directions, EmpiricalNull, Odds, is_one_skill, weigh_sets
from kcgraph.evidence.answers.ordered.habits import Habits
from kcgraph.evidence.answers.ordered.model import MASTERY, PRACTICE, Model, Reading
from kcgraph.evidence.answers.ordered.screen import Screen
from kcgraph.evidence.answers.ordered.sets import SetSums, Shortlist
from kcgraph.evidence.answers.ordered.visits import Norms
from kcgraph.evidence.answers.support import SetGains, best_graph, find_support, fit_prior
from kcgraph.graphs.dag import digraph, reachability
from kcgraph.progress import Progress
from kcgraph.wording import counted
from kcgraph.workers import Workers

FIRST_CANDIDATES, CANDIDATES = 4, 7
"""The first turn needs only the clearest prerequisites."""
STRICTNESS = 0.5
"""The share of the prior log odds that counts between turns: only in the model is a parent fairly tested."""
SETTLED = 0.01
"""The turns end once the likely edges change by no more than this for each KC."""
FITTED_PARAMETERS = 15
"""About so many are fitted to each KC's own students, and among few students they flatter its parents."""
LIKELY_TWINS = 0.8
TWIN_Z = 3.0
"""Twins are reported from this chance on, if their link has this z score."""

FITTED_ANSWERS, FITTED_ANSWERS_PER_KC = 120_000, 1_000
KEPT_ANSWERS, KEPT_ANSWERS_PER_KC = 900_000, 2_500
"""So many answers stay in memory through the turns."""
SHARD_ANSWERS = 100_000
TURN_ANSWERS, FEWEST_TURNS, MOST_TURNS = 2_700_000, 3, 4
"""There are as many turns as read about this many answers in all."""


def ordered_findings(
    log: AnyLog,
    students: tuple[Ints, Ints],
    forbidden: Collection[Pair],
    workers: Workers,
    progress: Progress,
) -> tuple[Findings, Callable[[], Findings]]:
    """The findings of all students, and a function for those of the training students alone.

    ``students`` are the training ones, in a random order, and the held-out ones.
    """
    progress(f"Testing {len(log.kcs) * (len(log.kcs) - 1):,} pairs of KCs")
    kept = enough(log, students[0], max(KEPT_ANSWERS, KEPT_ANSWERS_PER_KC * len(log.kcs)))
    turn, sums = _Cohort(log, kept, forbidden, workers).settle(progress)

    def joined_by(others: Ints, sums: _Sums) -> _Sums:
        """The sums are added to in place."""
        return reduce(iadd, workers.map(turn.sums_of, shards(log, SHARD_ANSWERS, others)), sums)

    trained = joined_by(students[0][len(kept) :], sums)
    return turn.findings(log, joined_by(students[1], deepcopy(trained))), partial(turn.findings, log, trained)


@dataclass(frozen=True, eq=False)
class _Sums:
    """All that some students add to a turn."""

    alone: Screen
    """Of each KC as the only prerequisite."""
    sets: SetSums

    def __iadd__(self, other: _Sums) -> _Sums:
        return _Sums(iadd(self.alone, other.alone), iadd(self.sets, other.sets))


@dataclass(frozen=True, eq=False)
class _Course:
    """What is known before any edge. Square arrays are [prerequisite, dependent]."""

    norms: Norms
    null: Model
    habits: Habits
    allowed: Bools
    """All pairs but the forbidden ones."""
    by_practice: Floats
    """The z score of each pair, from the prerequisite's amount of practice alone."""
    mastery: Floats
    """(kcs,) The mean over each KC's visits."""
    unit: Floats
    """(kcs,) A typical prerequisite's effect on the log odds of a right answer, half way through the KC."""


class _Cohort:
    """The students who are read in every turn. The model is fitted here, on the first of them."""

    def __init__(self, log: AnyLog, students: Ints, forbidden: Collection[Pair], workers: Workers) -> None:
        self._workers, kcs = workers, len(log.kcs)
        self._answers = int(np.diff(log.student_start)[students].sum())
        fitted = enough(log, students, max(FITTED_ANSWERS, FITTED_ANSWERS_PER_KC * kcs))
        sample, norms = log.of_students(fitted), Norms.of(log)
        first = list(workers.keep(norms.shard, shards(log, SHARD_ANSWERS * 2 // 3, fitted)))
        others = workers.keep(norms.shard, shards(log, SHARD_ANSWERS, students[len(fitted) :]))
        self._model = null = Model.without_edges(sample, list(workers.map(copy, first)))
        self._readings = list(workers.keep(null.read_first, chain(first, others)))
        self._sample = list(workers.map(copy, self._readings[: len(first)]))
        by_practice = self._screen(np.eye(2, dtype=np.float32)[PRACTICE]).tests().z
        self._alone = self._screen(null.blend)
        allowed, (mastery, answers) = ~_square_of(forbidden, kcs), _means(self._sample, kcs)
        habits, unit = Habits.of(sample), null.usual_effects(answers / 2)
        self._course = _Course(norms, null, habits, allowed, by_practice, mastery, unit)

    def settle(self, progress: Progress) -> tuple[_Turn, _Sums]:
        """The last turn, and these students' sums for it."""
        progress("Weighing every set of the best candidates")
        turn, sums = self._take_turn([])
        for _ in range(np.clip(TURN_ANSWERS // self._answers, FEWEST_TURNS, MOST_TURNS) - 1):
            edges = turn.likely_edges(sums)
            if len(set(edges) ^ set(turn.edges)) <= SETTLED * len(self._course.allowed):
                break
            progress(f"Weighing them again, with {counted(len(edges), 'likely prerequisite')} in the model")
            self._model = self._model.refitted(edges, self._sample)
            self._readings = list(self._workers.keep(self._model.read, self._readings))
            self._sample = list(self._workers.map(copy, self._readings[: len(self._sample)]))
            turn, sums = self._take_turn(edges)
        return turn, sums

    def _take_turn(self, edges: list[Pair]) -> tuple[_Turn, _Sums]:
        """Shortlist each KC's candidates beside the model's own edges, and sum over all their sets."""
        course, model, alone = self._course, self._model, self._alone.tests()
        z, beside = alone.z, self._screen(model.blend).tests() if edges else alone
        linked = _square_of(edges, len(z))
        # A KC's signal draws on its prerequisites' answers, so it cannot be tested as their prerequisite.
        testable = ~reachability(digraph(len(z), edges)).T & (z != 0)
        promise = np.maximum(beside.z, 0.7 * z)
        promise = np.where(linked, np.inf, promise * np.abs(promise) / 2 + course.habits.nearness(edges))
        eligible = course.allowed & testable & (Directions.of(z, course.by_practice, linked).forward > 0.02)
        candidates = _best(promise, eligible, CANDIDATES if edges else FIRST_CANDIDATES)
        shortlist, is_null = Shortlist.of(model, candidates, self._sample), testable & ~linked
        null = EmpiricalNull.of(beside.coefficient[is_null], beside.error[is_null])
        turn = _Turn(course, edges, shortlist, null)
        return turn, _Sums(self._alone, reduce(iadd, self._workers.map(shortlist.sums, self._readings)))

    def _screen(self, blend: Floats) -> Screen:
        return reduce(iadd, self._workers.map(partial(Screen.of, blend), self._readings))


def _means(sample: Sequence[Reading], kcs: int) -> tuple[Floats, Floats]:
    """(kcs,) The mean mastery after a visit, which is NaN where there is none, and the answers in a chain."""
    visits, mastery, chains, answers = np.zeros((4, kcs))
    for reading in sample:
        kc, slot, cells = reading.shard.visits.kc, reading.shard.visits.slot, reading.shard.cells
        visits += np.bincount(kc, None, kcs)
        mastery += np.bincount(kc, reading.signals[MASTERY, slot] + reading.usual[kc], kcs)
        chains += np.bincount(cells.chains.kc, None, kcs)
        answers += np.bincount(cells.kc, None, kcs)
    return mastery / np.where(visits, visits, np.nan), answers / np.maximum(chains, 1)


@dataclass(frozen=True, eq=False)
class _Turn:
    """A model and a shortlist, which turn sums into verdicts."""

    course: _Course
    edges: list[Pair]
    """Those in the model."""
    shortlist: Shortlist
    null: EmpiricalNull

    def sums_of(self, log: Log) -> _Sums:
        """Those of students who are read once and not kept."""
        plain = self.course.null.read_first(self.course.norms.shard(log))
        reading = self.shortlist.model.read(plain) if self.edges else plain
        return _Sums(Screen.of(self.course.null.blend, plain), self.shortlist.sums(reading))

    def likely_edges(self, sums: _Sums) -> list[Pair]:
        # Edges that the model still lacks pass for misfit, so that is not held against them here.
        evidence, _, _ = replace(self, null=self.null._replace(misfit=0))._weigh(sums)
        return best_graph(evidence, STRICTNESS * fit_prior(evidence))

    def findings(self, log: AnyLog, sums: _Sums) -> Findings:
        evidence, directions, carries_over = self._weigh(sums)
        both = directions.both * (self.course.allowed & self.course.allowed.T)
        flattery = 1 + FITTED_PARAMETERS / sums.sets.students.clip(1)[:, None]
        findings = find_support(
            evidence, directions.forward * (1 - both), self.course.habits.strays, flattery
        )
        alone = evidence.gain[:, 1 << np.arange(evidence.candidates.shape[1])] + findings.prior_log_odds
        is_clear = evidence.effects.effect > TWIN_Z * evidence.effects.error
        is_mutual, carries = (
            is_clear & (chance > LIKELY_TWINS)
            for chance in (self._square(sigmoid(alone)) * both, self._square(carries_over))
        )
        # Carry-over shows help one way only, so it makes twins only of two labels for one skill.
        twins: dict[Pair, Twinship] = {}
        for a, b in np.argwhere(np.triu(is_mutual | is_mutual.T | carries | carries.T)).tolist():
            if is_one_skill(log, (a, b)):
                twins[a, b] = "same skill"
            elif is_mutual[a, b] or is_mutual[b, a]:
                twins[a, b] = "mutual"
        return replace(findings, twins=twins)

    @property
    def _sparse_log_odds(self) -> float:
        """Those of an edge where each KC has one prerequisite."""
        return -np.log(len(self.shortlist.candidates))

    def _weigh(self, sums: _Sums) -> tuple[SetGains, Directions, Floats]:
        """The last is each candidate's chance that its mastery merely carries over."""
        course, shortlist, tests = self.course, self.shortlist, sums.alone.tests()
        habits, candidates, overdispersion = course.habits, shortlist.candidates, self.null.overdispersion
        directions = Directions.of(tests.z, course.by_practice, _square_of(self.edges, len(candidates)))
        tilt, forward, shared = (
            np.take_along_axis(square.T, candidates, axis=1)
            for square in (habits.nearness(self.edges), directions.forward, habits.shared)
        )
        prior = np.where(candidates < 0, -100, self._sparse_log_odds + tilt)
        odds = Odds(prior, np.log(forward.clip(1e-9)), self.null.misfit_sd(shared), habits.exposure_log_odds)
        gain, carries_over = weigh_sets(
            sums.sets.with_prior(shortlist.model.parameters), odds, overdispersion
        )
        error = tests.error * overdispersion**0.5
        effects = Effects(tests.coefficient * course.unit, error * course.unit, tests.students)
        evidence = SetGains(candidates, gain, effects, tilt, int((~course.allowed).sum()))
        return with_attainment(evidence, course.mastery, shortlist.readiness), directions, carries_over

    def _square(self, values: Floats) -> Floats:
        """From (kcs, width) values of the candidates. Other pairs get 0."""
        candidates = self.shortlist.candidates
        square, listed = np.zeros(self.course.allowed.shape, np.float32), candidates >= 0
        square[candidates[listed], np.nonzero(listed)[0]] = values[listed]
        return square


def _square_of(pairs: Collection[Pair], kcs: int) -> Bools:
    square = np.zeros((kcs, kcs), bool)
    square[tuple(np.array(list(pairs), int).reshape(-1, 2).T)] = True
    return square


def _best(promise: Floats, eligible: Bools, width: int) -> Ints:
    """(kcs, width) Each KC's most promising prerequisites, padded with -1."""
    ranked = np.argsort(np.where(eligible, -promise, np.inf).T, kind="stable")[:, :width]
    return np.where(np.take_along_axis(eligible.T, ranked, axis=1), ranked, -1)
