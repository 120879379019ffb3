"""What an ordered log says of every pair: does a KC go better while another is mastered?

The model and the graph are improved in turns, on the training students or a sample of them. All other
students join in the last sums. docs/support.md has the equations.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain
from operator import attrgetter, iadd
from typing import TypeVar

import numpy as np

from kcgraph.arrays import Bools, Floats, Ints, Pair, sigmoid
from kcgraph.data.log import AnyLog, Log
from kcgraph.data.sampling import enough, shards
from kcgraph.evidence.answers.findings import Effects, Findings, Twinship
from kcgraph.evidence.answers.ordered.attainment import with_attainment
from kcgraph.evidence.answers.ordered.causes import Directions, Odds, is_one_skill, misfit_sd, weigh_sets
from kcgraph.evidence.answers.ordered.habits import Habits
from kcgraph.evidence.answers.ordered.model import Model, Norms, Shard, ShardFit, shortened
from kcgraph.evidence.answers.ordered.sums import Screen, SetSums
from kcgraph.evidence.answers.support import SetGains, best_graph, find_support, fit_prior, overdispersion
from kcgraph.graphs.dag import digraph, reachability
from kcgraph.progress import Progress
from kcgraph.workers import Workers

FIRST_CANDIDATES, CANDIDATES = 5, 8
"""The first turn needs only the clearest prerequisites."""
LENIENCE = 1.7
"""Added to the prior log odds between turns. A doubtful parent must be in the model to get a fair test."""
LIKELY_TWINS = 0.8
TWIN_Z = 3.0
"""Twins are reported from this chance on, if their link has this z score."""

FITTED_ANSWERS, FITTED_ANSWERS_PER_KC = 120_000, 1_000
KEPT_ANSWERS, KEPT_ANSWERS_PER_KC = 900_000, 2_500
"""So many answers stay in memory through the turns."""
SHARD_ANSWERS = 100_000
TURN_ANSWERS, FEWEST_TURNS, MOST_TURNS = 2_700_000, 2, 4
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
        return _total(chain([sums], workers.map(turn.sums_of, shards(log, SHARD_ANSWERS, others))))

    trained = joined_by(students[0][len(kept) :], sums)
    return turn.findings(log, joined_by(students[1], trained)), partial(turn.findings, log, trained)


@dataclass(frozen=True, eq=False)
class _Sums:
    """All that some students add to a turn."""

    alone: Screen
    """Of each KC as the only prerequisite."""
    sets: SetSums

    def __iadd__(self, other: _Sums) -> _Sums:
        return _Sums(iadd(self.alone, other.alone), iadd(self.sets, other.sets))


_Part = TypeVar("_Part", Screen, SetSums, _Sums)


def _total(parts: Iterable[_Part]) -> _Part:
    """The sum, which is made in place in a copy of the first part."""
    others = iter(parts)
    return reduce(iadd, others, deepcopy(next(others)))


class _Cohort:
    """The students who are read in every turn. The model is fitted here, on the first of them."""

    def __init__(self, log: AnyLog, students: Ints, forbidden: Collection[Pair], workers: Workers) -> None:
        self._workers, kcs = workers, len(log.kcs)
        self._answers = int(np.diff(log.student_start)[students].sum())
        self._allowed = np.ones((kcs, kcs), bool)
        self._allowed[_indices(forbidden)] = False
        fitted = enough(log, students, max(FITTED_ANSWERS, FITTED_ANSWERS_PER_KC * kcs))
        sample, course = log.of_students(fitted), Norms.of(log)
        logs = list(workers.keep(shortened, shards(log, SHARD_ANSWERS * 2 // 3, fitted)))
        self._model = Model.without_edges(sample, list(workers.map(course.cells, logs)))
        self._habits, self._shard_of = Habits.of(sample), partial(Shard.of, course, self._model.parameters)
        first = list(workers.keep(self._shard_of, logs))
        others = workers.keep(shortened, shards(log, SHARD_ANSWERS, students[len(fitted) :]))
        self._shards = [*first, *workers.keep(self._shard_of, others)]
        self._local = list(workers.map(copy, first))
        self._plain = list(workers.keep(attrgetter("plain"), self._shards))
        self._by_practice = self._screen(self._model.by_practice(), self._plain).tests().z

    def settle(self, progress: Progress) -> tuple[_Turn, _Sums]:
        """The last turn, and these students' sums for it."""
        progress("Weighing every set of the best candidates")
        turn, sums = self._take_turn([])
        for _ in range(np.clip(TURN_ANSWERS // self._answers, FEWEST_TURNS, MOST_TURNS) - 1):
            if (edges := turn.likely_edges(sums)) == turn.edges:
                break
            progress("Weighing them again, with the likely prerequisites in the model")
            turn, sums = self._take_turn(edges)
        return turn, sums

    def _take_turn(self, edges: list[Pair]) -> tuple[_Turn, _Sums]:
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
        eligible = self._allowed & testable & (directions.forward > 0.02)
        candidates = _best(promise, eligible, CANDIDATES if edges else FIRST_CANDIDATES)
        spread = overdispersion(beside.z[is_null], beside.error[is_null])
        turn = _Turn(
            self._shard_of,
            model,
            self._habits,
            edges,
            linked,
            candidates,
            self._by_practice,
            spread,
            self._allowed,
        )
        sets = _total(self._workers.map(partial(SetSums.of, model, candidates), readings))
        return turn, _Sums(alone, sets)

    def _screen(self, model: Model, readings: Sequence[ShardFit]) -> Screen:
        return _total(self._workers.map(partial(Screen.of, model), readings))


@dataclass(frozen=True, eq=False)
class _Turn:
    """A model and a shortlist, which turn sums into verdicts. Square arrays are [prerequisite, dependent]."""

    shard_of: Callable[[Log], Shard]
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

    def sums_of(self, log: Log) -> _Sums:
        """Those of students who are read once and not kept."""
        shard = self.shard_of(shortened(log))
        sets = SetSums.of(self.model, self.candidates, self.model.read(shard))
        return _Sums(Screen.of(self.model, shard.plain), sets)

    def likely_edges(self, sums: _Sums) -> list[Pair]:
        # Edges that the model still lacks widen the empirical null, so only part of it counts here.
        evidence, _, _ = replace(self, overdispersion=self.overdispersion**0.5)._weigh(sums)
        return best_graph(evidence, (fit_prior(evidence) + self._sparse_log_odds) / 2 + LENIENCE)

    def findings(self, log: AnyLog, sums: _Sums) -> Findings:
        evidence, directions, carries_over = self._weigh(sums)
        both = directions.both * (self.allowed & self.allowed.T)
        findings = find_support(evidence, directions.forward * (1 - both), self.habits.strays)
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

    def _weigh(self, sums: _Sums) -> tuple[SetGains, Directions, Floats]:
        """The last is each candidate's chance that its mastery merely carries over."""
        tests, habits = sums.alone.tests(), self.habits
        directions = Directions.of(tests.z, self.by_practice, self.linked)
        tilt, forward, shared = (
            np.take_along_axis(square.T, self.candidates, axis=1)
            for square in (habits.nearness(self.edges), directions.forward, habits.shared)
        )
        prior = np.where(self.candidates < 0, -100, self._sparse_log_odds + tilt)
        misfit = misfit_sd(shared, self.overdispersion)
        odds = Odds(prior, np.log(forward.clip(1e-9)), misfit, habits.exposure_log_odds)
        gain, carries_over = weigh_sets(sums.sets, odds, self.overdispersion)
        unit = self.model.usual_effects()
        effects = Effects(
            tests.coefficient * unit, tests.error * unit * self.overdispersion**0.5, tests.students
        )
        evidence = SetGains(self.candidates, gain, effects, tilt, int((~self.allowed).sum()))
        return with_attainment(evidence, sums.sets.totals), directions, carries_over

    def _square(self, values: Floats) -> Floats:
        """From (kcs, width) values of the candidates. Other pairs get 0."""
        square, listed = np.zeros(self.linked.shape, np.float32), self.candidates >= 0
        square[self.candidates[listed], np.nonzero(listed)[0]] = values[listed]
        return square


def _indices(pairs: Collection[Pair]) -> tuple[Ints, ...]:
    return tuple(np.array(list(pairs), int).reshape(-1, 2).T)


def _best(promise: Floats, eligible: Bools, width: int) -> Ints:
    """(kcs, width) Each KC's most promising prerequisites, padded with -1."""
    ranked = np.argsort(np.where(eligible, -promise, np.inf).T, kind="stable")[:, :width]
    return np.where(np.take_along_axis(eligible.T, ranked, axis=1), ranked, -1)
