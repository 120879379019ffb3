"""What an ordered log says of every pair: does a KC go better while another is mastered?

The model and the graph are improved in turns, on the training students or a sample of them. All other
students join in the last sums. docs/support.md has the equations.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add, attrgetter

import numpy as np

from kcgraph.arrays import Bools, Floats, Ints, Pair, sigmoid
from kcgraph.data.log import Log
from kcgraph.data.sampling import enough, split
from kcgraph.evidence.answers.findings import Effects, Findings, Twinship
from kcgraph.evidence.answers.ordered.causes import Directions, Odds, is_one_skill, weigh_sets
from kcgraph.evidence.answers.ordered.habits import Habits
from kcgraph.evidence.answers.ordered.model import Course, Model, Reading, Shard
from kcgraph.evidence.answers.ordered.sums import Screen, SetSums
from kcgraph.evidence.answers.support import Evidence, best_graph, find_support, fit_prior, overdispersion
from kcgraph.graphs.dag import digraph, reachability
from kcgraph.progress import Progress
from kcgraph.workers import Workers

CANDIDATES = 8
LENIENCE = 1.7
"""Added to the prior log odds between turns. A doubtful parent must be in the model to get a fair test."""
LIKELY_TWINS = 0.8
TWIN_Z = 3.0
"""Twins are reported from this chance on, if their link has this z score."""

FITTED_ANSWERS, FITTED_ANSWERS_PER_KC = 200_000, 2_000
KEPT_ANSWERS, KEPT_ANSWERS_PER_KC = 1_000_000, 4_000
"""So many answers stay in memory through the turns."""
SHARD_ANSWERS = 100_000
TURN_ANSWERS, FEWEST_TURNS, MOST_TURNS = 2_700_000, 2, 4
"""There are as many turns as read about this many answers in all."""


def ordered_findings(
    log: Log, students: tuple[Ints, Ints], forbidden: Collection[Pair], workers: Workers, progress: Progress
) -> tuple[Findings, Callable[[], Findings]]:
    """The findings of all students, and a function for those of the training students alone.

    ``students`` are the training ones, in a random order, and the held-out ones.
    """
    progress(f"Testing {len(log.kcs) * (len(log.kcs) - 1):,} pairs of KCs")
    kept = enough(log, students[0], max(KEPT_ANSWERS, KEPT_ANSWERS_PER_KC * len(log.kcs)))
    cohort = _Cohort(log, kept, forbidden, workers)
    progress("Weighing every set of the best candidates")
    turn, sums = cohort.take_turn([])
    for _ in range(np.clip(TURN_ANSWERS // cohort.answers, FEWEST_TURNS, MOST_TURNS) - 1):
        if (edges := turn.likely_edges(sums)) == turn.edges:
            break
        progress("Weighing them again, with the likely prerequisites in the model")
        turn, sums = cohort.take_turn(edges)
    trained = cohort.joined_by(students[0][len(kept) :], turn, sums)
    return turn.findings(log, cohort.joined_by(students[1], turn, trained)), partial(
        turn.findings, log, trained
    )


@dataclass(frozen=True, eq=False)
class _Sums:
    """All that some students add to a turn."""

    alone: Screen
    """Of each KC as the only prerequisite."""
    sets: SetSums

    def __add__(self, other: _Sums) -> _Sums:
        return _Sums(self.alone + other.alone, self.sets + other.sets)


class _Cohort:
    """The students who are read in every turn. The model is fitted here, on the first of them."""

    def __init__(self, log: Log, students: Ints, forbidden: Collection[Pair], workers: Workers) -> None:
        self._log, self._workers, kcs = log, workers, len(log.kcs)
        self.answers = int(np.diff(log.student_start)[students].sum())
        self._allowed = np.ones((kcs, kcs), bool)
        self._allowed[_indices(forbidden)] = False
        fitted = enough(log, students, max(FITTED_ANSWERS, FITTED_ANSWERS_PER_KC * kcs))
        sample, course = log.of_students(fitted), Course.of(log)
        self._model, self._habits = Model.without_edges(course, sample), Habits.of(sample)
        self._shard_of = partial(Shard.of, course, self._model.parameters)
        first = list(workers.keep(self._shard_of, self._logs(fitted, SHARD_ANSWERS // 2)))
        self._shards = [*first, *workers.keep(self._shard_of, self._logs(students[len(fitted) :]))]
        self._local = list(workers.map(copy, first))
        self._plain = list(workers.keep(attrgetter("plain"), self._shards))
        self._by_practice = self._screen(self._model.by_practice(), self._plain).tests().z

    def take_turn(self, edges: list[Pair]) -> tuple[_Turn, _Sums]:
        """Fit the model with these edges, shortlist each KC's candidates, and sum over all their sets."""
        readings = self._plain
        if edges:
            self._model = self._model.refitted(edges, self._local)
            readings = list(self._workers.keep(self._model.read, self._shards))
        model, alone = self._model, self._screen(self._model, self._plain)
        z = alone.tests().z
        beside = (self._screen(model, readings) if edges else alone).tests()

        linked = np.zeros_like(self._allowed)
        linked[_indices(edges)] = True
        # A KC's signal draws on its prerequisites' answers, so it cannot be tested as their prerequisite.
        testable = ~reachability(digraph(len(z), edges)).T & (z != 0)
        directions, is_null = Directions.of(z, self._by_practice, linked), testable & ~linked
        promise = np.maximum(beside.z, 0.7 * z)
        promise = np.where(linked, np.inf, promise * np.abs(promise) / 2 + self._habits.nearness(edges))
        candidates = _best(promise, self._allowed & testable & (directions.forward > 0.02))
        spread = overdispersion(beside.z[is_null], beside.error[is_null])
        turn = _Turn(model, self._habits, edges, linked, candidates, self._by_practice, spread, self._allowed)
        sets = reduce(add, self._workers.map(partial(SetSums.of, model, candidates), readings))
        return turn, _Sums(alone, sets)

    def joined_by(self, students: Ints, turn: _Turn, sums: _Sums) -> _Sums:
        """The sums with those of other students, who are read once and not kept."""
        of_log = partial(_sums_of, self._shard_of, turn.model, turn.candidates)
        return reduce(add, self._workers.map(of_log, self._logs(students)), sums)

    def _logs(self, students: Ints, answers: int = SHARD_ANSWERS) -> Iterable[Log]:
        return map(self._log.of_students, split(self._log, students, answers) if len(students) else [])

    def _screen(self, model: Model, readings: Sequence[Reading]) -> Screen:
        return reduce(add, self._workers.map(partial(Screen.of, model), readings))


def _sums_of(shard_of: Callable[[Log], Shard], model: Model, candidates: Ints, log: Log) -> _Sums:
    shard = shard_of(log)
    return _Sums(Screen.of(model, shard.plain), SetSums.of(model, candidates, model.read(shard)))


@dataclass(frozen=True, eq=False)
class _Turn:
    """A model and a shortlist, which turn sums into verdicts. Square arrays are [prerequisite, dependent]."""

    model: Model
    habits: Habits
    edges: list[Pair]
    """Those in the model."""
    linked: Bools
    """The same, as a square array."""
    candidates: Ints
    by_practice: Floats
    """The z score of each pair, from the prerequisite's amount of practice alone."""
    overdispersion: float
    allowed: Bools
    """All pairs but the forbidden ones."""

    def likely_edges(self, sums: _Sums) -> list[Pair]:
        # Edges that the model still lacks widen the empirical null, so only part of it counts here.
        evidence, _, _ = replace(self, overdispersion=self.overdispersion**0.5)._weigh(sums)
        return best_graph(evidence, (fit_prior(evidence) + self._sparse_log_odds) / 2 + LENIENCE)

    def findings(self, log: Log, sums: _Sums) -> Findings:
        evidence, directions, carries_over = self._weigh(sums)
        both = directions.both * (self.allowed & self.allowed.T)
        findings = find_support(evidence, directions.forward * (1 - both))
        alone = evidence.gain[:, 1 << np.arange(self.candidates.shape[1])] + findings.prior_log_odds
        alike = np.maximum(self._square(sigmoid(alone)) * both, self._square(carries_over))
        is_twin = (alike > LIKELY_TWINS) & (evidence.effects.effect > TWIN_Z * evidence.effects.error)
        twins: dict[Pair, Twinship] = {
            (a, b): "same skill" if is_one_skill(log, (a, b)) else "mutual"
            for a, b in np.argwhere(np.triu(is_twin | is_twin.T)).tolist()
        }
        return replace(findings, twins=twins)

    @property
    def _sparse_log_odds(self) -> float:
        """Those of an edge where each KC has one prerequisite."""
        return -np.log(len(self.candidates))

    def _weigh(self, sums: _Sums) -> tuple[Evidence, Directions, Floats]:
        """The last is each candidate's chance that its mastery merely carries over."""
        tests, habits = sums.alone.tests(), self.habits
        directions = Directions.of(tests.z, self.by_practice, self.linked)
        tilt, forward, shared = (
            np.take_along_axis(square.T, self.candidates, axis=1)
            for square in (habits.nearness(self.edges), directions.forward, habits.shared)
        )
        prior = np.where(self.candidates < 0, -100, self._sparse_log_odds + tilt)
        odds = Odds(prior, np.log(forward.clip(1e-9)), shared, habits.exposure_log_odds)
        gain, carries_over = weigh_sets(sums.sets, odds, self.overdispersion)
        unit = self.model.usual_effects()
        effects = Effects(
            tests.coefficient * unit, tests.error * unit * self.overdispersion**0.5, tests.students
        )
        return (
            Evidence(self.candidates, gain, effects, tilt, int((~self.allowed).sum())),
            directions,
            carries_over,
        )

    def _square(self, values: Floats) -> Floats:
        """From (kcs, width) values of the candidates. Other pairs get 0."""
        square, listed = np.zeros(self.linked.shape, np.float32), self.candidates >= 0
        square[self.candidates[listed], np.nonzero(listed)[0]] = values[listed]
        return square


def _indices(pairs: Collection[Pair]) -> tuple[Ints, ...]:
    return tuple(np.array(list(pairs), int).reshape(-1, 2).T)


def _best(promise: Floats, eligible: Bools) -> Ints:
    """(kcs, width) Each KC's most promising prerequisites, padded with -1."""
    ranked = np.argsort(np.where(eligible, -promise, np.inf).T, kind="stable")[:, :CANDIDATES]
    return np.where(np.take_along_axis(eligible.T, ranked, axis=1), ranked, -1)
