"""The hidden Markov model in which KCs have prerequisites, and its reading of some students' answers.

A *visit* is a student's unbroken run of answers on one KC, or one answer on several. Other KCs stand still
during it, so all tests work on visits. Visits are sorted by KC, then by student and time.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from kcgraph.arrays import Floats, Ints, Pair, logit, sigmoid
from kcgraph.data.log import AnyLog, Log
from kcgraph.data.sampling import total
from kcgraph.evidence.answers.support import padded
from kcgraph.graphs.dag import digraph
from kcgraph.kt.chain import Chains, backward, forward
from kcgraph.kt.mastery import (
    ABILITY_SCALE,
    FORGET,
    GUESS,
    KNOW,
    LEARN,
    PRIOR_ANSWERS,
    START,
    Beliefs,
    Cells,
    Parameters,
    SlopePrior,
    first_guess,
    fit,
    item_rates,
    marked_cells,
)

MASTERY, PRACTICE, PARTNERS, ABILITY = range(4)
"""The covariates: readiness by each of a prerequisite's two signals, less 1; the same for the item's other
KCs; and from ``ABILITY`` on, those of ``Norms.cells``."""
NEED = 0.9
"""The share of its readiness that a KC loses with one prerequisite."""
USUAL_SLOPES = np.array([(0.1, 0.1), (0.6, 0.4), (0.4, 0.1), (1.2, 0.3)])
"""(4 channels, 2 signals) How readiness is taken to act until the course shows how it does."""
LEAST_EFFECT, EFFECT_OF_SLOPE = 2.0, (1, 1, 0.25, 0.6)
"""A prerequisite matters: its slopes, weighted by what each does to the log odds of a right answer, sum to
at least this. Weaker links are left to the null."""
MOST_START_SLOPE = 0.35
"""As a share of the slope on learning. To start ahead and learn no faster is carry-over, not a need."""
TRAIT_VARIANCE = 0.3
"""That of the log odds of a student on one KC, beyond ability."""
FIRST_ITERATIONS, ITERATIONS = 10, 4
RECENT_ANSWERS = 8
"""The answers that show a student's state on the day. It fades over as many."""
LONGEST_CHAIN = 100
"""A student's later answers on a KC are left out. They say little of how it is learned, and cost the most."""
BIN_ANSWERS = 6
"""The screen reads all KCs' signals once in so many answers."""


@dataclass(frozen=True, eq=False)
class Norms:
    """What is usual in the whole log, against which each shard is read."""

    item_rate: Floats
    shares_items: bool
    classes: Mapping[str, int]
    """The row of ``class_surplus`` for each class."""
    class_surplus: Floats
    """(2, classes, kcs) How far a class's answers add up to more than the usual rate, and their number."""

    @classmethod
    def of(cls, log: AnyLog) -> Norms:
        names = sorted(set(log.student_classes.values()))
        rows = {name: row for row, name in enumerate(names)}
        course = cls(item_rates(log), total(log, lambda part: len(part.tag_kc)) > len(log), rows, np.empty(0))
        if len(names) < 2:
            return replace(course, classes={})
        return replace(course, class_surplus=total(log, course._class_surplus))

    def _class_surplus(self, log: Log) -> Floats:
        key = self._class_of(log)[log.student[log.tag_answer]] * len(log.kcs) + log.tag_kc
        surplus = (log.correct - self.item_rate[log.item])[log.tag_answer]
        sums = [
            np.bincount(key, weights, (len(self.classes) + 1) * len(log.kcs)) for weights in (surplus, None)
        ]
        return np.reshape(sums, (2, -1, len(log.kcs)))

    def cells(self, log: Log) -> Cells:
        """The cells of a shard, with no prerequisites. A covariate uses none of the student's later answers.

        The nuisance covariates are ability, the novelty of the KC, the student's state on the day, whether
        the answer is a second try, and classmates' results on the KC where the log has classes.
        """
        cells, surplus = marked_cells(log, self.item_rate), log.correct - self.item_rate[log.item]
        novelty = 1 / (1 + cells.chains.step / np.float32(3)) - 0.5
        is_retry = np.append(False, (log.item[1:] == log.item[:-1]) & (log.correct[:-1] < 0.5))
        nuisance = [cells.covariates[0], novelty, _state_on_the_day(log, surplus)[cells.answer]]
        nuisance.append((is_retry & (log.place > 0) & (len(log.items) > len(log.kcs)))[cells.answer])
        if self.classes:
            nuisance.append(self._classmates(log, cells, surplus))
        covariates = np.vstack([np.zeros((ABILITY, len(cells))), *nuisance], dtype=np.float32)
        return replace(cells, covariates=covariates, shares_items=self.shares_items)

    def _class_of(self, log: Log) -> Ints:
        """(students,) Those with no class share the last row."""
        classes = (log.student_classes.get(student, "") for student in log.students)
        return np.array([self.classes.get(name, len(self.classes)) for name in classes])

    def _classmates(self, log: Log, cells: Cells, surplus: Floats) -> Floats:
        chains = cells.chains
        total, answers = self.class_surplus[:, self._class_of(log)[chains.student], chains.kc]
        others = total - np.bincount(chains.chain, surplus[cells.answer])
        return (ABILITY_SCALE * others / (answers - chains.length + PRIOR_ANSWERS))[chains.chain]


def shortened(log: Log) -> Log:
    """The log without the answers that come after ``LONGEST_CHAIN`` others on each of their KCs."""
    if np.bincount(log.student[log.tag_answer] * np.int64(len(log.kcs)) + log.tag_kc).max() <= LONGEST_CHAIN:
        return log
    chains, is_kept = Chains.of(log), np.zeros(len(log), bool)
    is_kept[log.tag_answer[chains.tag[: chains.step_start[LONGEST_CHAIN]]]] = True
    return log.of_answers(is_kept)


def _summing(starts: Ints, order: Ints | None = None) -> csr_array:
    """The matrix that sums consecutive groups of rows, taken in this order. It beats ``np.add.reduceat``."""
    order = np.arange(starts[-1], dtype=starts.dtype) if order is None else order
    return csr_array((np.ones(len(order), np.float32), order, starts), (len(starts) - 1, len(order)))


def _state_on_the_day(log: Log, surplus: Floats) -> Floats:
    """(answers,) The surplus of the last few answers before the student turned to this KC."""
    answer, first = np.arange(len(log)), log.student_start[log.student]
    turns = (np.diff(log.tag_kc[log.tag_start[:-1]], prepend=-1) != 0) | (answer == first)
    turned = np.maximum.accumulate(answer * turns)
    total = np.append(0, np.cumsum(surplus, dtype=float))
    recent = total[turned] - total[np.maximum(turned - RECENT_ANSWERS, first)]
    return recent * np.exp((turned - answer) / RECENT_ANSWERS) / np.sqrt(RECENT_ANSWERS)


@dataclass(frozen=True, eq=False)
class Visits:
    """A shard's visits, and the *slots* that give any KC's signal at the time of any answer.

    A chain has a slot after each visit and one that ends it. Slots are in the order of the visits.
    """

    order: Ints
    """(cells,) The cells, visit by visit."""
    start: Ints
    """(visits + 1,) Where each visit starts in ``order``."""
    kc: Ints
    answer: Ints
    """The first of each visit."""
    place: Floats
    """How far into the student's answers that is, on a log scale."""
    chain_start: Ints
    """(chains + 1,) Each chain's first visit."""
    student: Ints
    """(chains,)"""
    slot: Ints
    """(visits,)"""
    since: Ints
    """(slots,) The answer from which each slot holds, plus ``span`` times its KC, so that it ascends."""
    span: int

    @classmethod
    def of(cls, log: Log, cells: Cells) -> Visits:
        order = cells.chains.by_kc
        answer, opens_chain = cells.answer[order], order < len(cells.chains)
        is_shared = cells.is_shared[order]
        opens = opens_chain | (np.diff(answer, prepend=-2) > 1) | is_shared | np.roll(is_shared, 1)
        start = np.flatnonzero(np.append(opens, True))
        first, span = order[start[:-1]], len(log) + 1
        kc, chain_start = cells.kc[first], np.flatnonzero(np.append(opens_chain[start[:-1]], True))
        student = log.student[cells.answer[first[chain_start[:-1]]]]
        slot = np.arange(len(kc)) + np.cumsum(opens_chain[start[:-1]])
        since, offset = np.zeros(slot[-1] + 2, np.int64), kc.astype(np.int64) * span
        since[slot] = offset + answer[start[1:] - 1] + 1
        last = chain_start[1:] - 1
        since[slot[last] + 1] = offset[last] + log.student_start[student + 1]
        place = np.log1p(log.place[cells.answer[first]] / np.float32(10), dtype=np.float32) - 2
        starts, slots = start.astype(np.int32), slot.astype(np.int32)
        return cls(order, starts, kc, cells.answer[first], place, chain_start, student, slots, since, span)

    def by_visit(self, values: Floats) -> Floats:
        """The sums of (..., cells) values over each visit."""
        return np.ascontiguousarray((_summing(self.start, self.order) @ values.T).T)

    def by_chain(self, values: Floats) -> Floats:
        """The sums of (..., visits) values over each chain."""
        return np.ascontiguousarray((_summing(self.chain_start) @ values.T).T)

    def spread(self, values: Floats) -> Floats:
        """(..., cells) The value of each cell's visit."""
        visit = np.empty_like(self.order)
        visit[self.order] = np.repeat(np.arange(len(self.kc), dtype=np.int32), np.diff(self.start))
        return values.take(visit, axis=-1)

    def slots_at(self, kc: Ints, answer: Ints) -> Ints:
        """The slots of these KCs just before these answers."""
        return np.searchsorted(self.since, kc.astype(np.int64) * self.span + answer, "right") - 1

    @cached_property
    def runs(self) -> tuple[Ints, Ints]:
        """The KCs that were met, and where each one's chains start and the last one's end."""
        kcs, first = np.unique(self.kc[self.chain_start[:-1]], return_index=True)
        return kcs, np.append(first, len(self.student))

    @cached_property
    def bins(self) -> tuple[Ints, Ints]:
        """Each visit's bin of answers, and the number of bins that open during each slot."""
        student, kcs = np.repeat(self.student, np.diff(self.chain_start)), self.runs[0]
        answer = self.answer.astype(np.int64)
        first = np.full(student.max() + 1, self.span)
        np.minimum.at(first, student, answer)
        key = (answer - (first % BIN_ANSWERS)[student]) // BIN_ANSWERS + student
        opens = np.full(key.max() + 1, self.span)
        np.minimum.at(opens, key, answer)
        is_used = opens < self.span
        kc, since = np.divmod(self.since, self.span)
        first_bin = np.searchsorted(kcs, kc) * is_used.sum() + np.searchsorted(opens[is_used], since)
        lengths = np.diff(first_bin, append=len(kcs) * is_used.sum())
        return (np.cumsum(is_used, dtype=np.int32) - 1)[key], lengths.astype(np.int32)


@dataclass(frozen=True, eq=False)
class ShardFit:
    """What one model makes of a shard. It holds all that the score tests need."""

    visits: Visits
    signals: Floats
    """(2, slots) Mastery and practice, less ``usual``: zero until a student has answered on the KC."""
    usual: Floats
    """(kcs,) Mastery at the start."""
    scores: Floats
    """(5 channels, visits) The derivative of the log-likelihood by each log odds."""
    covariates: Floats
    """(covariates, visits) As at each visit's first answer."""
    partners: Floats | None
    """(visits,) The chance that the item's other KCs are mastered, where any item has several."""
    form: Floats
    """(chains,) How far the student's answers on all other KCs were above their predictions."""
    traits: Floats
    """(2, chains) The same on the chain's own unshared answers, for results and for pace of learning."""
    plain: ShardFit | None = None
    """The reading with no prerequisites, if this is another."""


@dataclass(frozen=True, eq=False)
class Shard:
    """The cells of some students, and their reading with no prerequisites."""

    cells: Cells
    plain: ShardFit

    @classmethod
    def of(cls, course: Norms, null: Parameters, log: Log) -> Shard:
        beliefs = Beliefs.settled(course.cells(log), null)
        visits, usual = Visits.of(log, beliefs.cells), sigmoid(null.levels[START])
        return cls(beliefs.cells, _reading(visits, beliefs, _signals(visits, beliefs, null, usual), usual))

    def given(self, parents: Ints, signals: Floats) -> Cells:
        """The cells, with the readiness that these (kcs, width) parents give."""
        visits, cells = self.plain.visits, self.cells
        readiness = np.ones((2, len(visits.kc)), np.float32)
        for column in parents.T:
            has = np.flatnonzero(column[visits.kc] >= 0)
            parent = column[visits.kc[has]]
            mastery = signals.take(visits.slots_at(parent, visits.answer[has]), 1) + self.plain.usual[parent]
            readiness[:, has] *= 1 - NEED * (1 - mastery)
        covariates = cells.covariates.copy()
        covariates[:PARTNERS] = visits.spread(readiness - 1)
        if cells.shares_items:
            own = covariates[:PARTNERS].mean(axis=0)
            covariates[PARTNERS] = np.bincount(cells.answer, own)[cells.answer] - own
        return replace(cells, covariates=covariates)

    def informed_signals(self, parents: Ints, parameters: Parameters) -> Floats:
        """(2, slots) Each KC's signals, read in the light of its own parents."""
        beliefs = Beliefs(self.given(parents, self.plain.signals), parameters)
        return _signals(self.plain.visits, beliefs, parameters, self.plain.usual)


@dataclass(frozen=True, eq=False)
class Model:
    """The parameters that were fitted for one graph."""

    parents: Ints
    """(kcs, width)"""
    parameters: Parameters
    answers: Floats
    """(kcs,) How many a student usually gives."""

    @classmethod
    def without_edges(cls, log: Log, cells: Sequence[Cells]) -> Model:
        """Fit the null model to a log, whose shards have these cells."""
        prior = _slope_prior(len(cells[0].covariates))
        parameters = fit(cells, first_guess(log, prior.mean), prior, FIRST_ITERATIONS)
        chains = sum(np.bincount(part.chains.kc, minlength=len(log.kcs)) for part in cells)
        answers = sum(np.bincount(part.kc, minlength=len(log.kcs)) for part in cells) / np.maximum(chains, 1)
        return cls(np.empty((len(log.kcs), 0), int), parameters, answers)

    def refitted(self, edges: Sequence[Pair], sample: Sequence[Shard]) -> Model:
        """The model with these edges in place of its own."""
        parameters, graph = self.parameters, digraph(len(self.parents), edges)
        parents, prior = (
            padded([list(graph.pred[kc]) for kc in graph]),
            _slope_prior(parameters.slopes.shape[1]),
        )
        if not self.parents.size:
            parameters = fit(
                [s.given(parents, s.plain.signals) for s in sample], parameters, prior, ITERATIONS
            )
        cells = [shard.given(parents, shard.informed_signals(parents, parameters)) for shard in sample]
        return replace(self, parents=parents, parameters=fit(cells, parameters, prior, ITERATIONS))

    def read(self, shard: Shard) -> ShardFit:
        if not self.parents.size:
            return shard.plain
        signals = shard.informed_signals(self.parents, self.parameters)
        beliefs = Beliefs.settled(shard.given(self.parents, signals), self.parameters)
        return replace(_reading(shard.plain.visits, beliefs, signals, shard.plain.usual), plain=shard.plain)

    def by_practice(self) -> Model:
        """The model with all of a prerequisite's effect put down to its amount of practice."""
        slopes = self.parameters.slopes.copy()
        slopes[:, MASTERY], slopes[:, PRACTICE] = 0, slopes[:, :PARTNERS].sum(axis=1)
        return replace(self, parameters=replace(self.parameters, slopes=slopes))

    @property
    def blend(self) -> Floats:
        """(2,) The share that each signal has in a prerequisite's effect."""
        sums = self.parameters.slopes[:, :PARTNERS].sum(axis=0) + 1e-6
        return sums / sums.sum()

    @property
    def mechanism(self) -> Floats:
        """(4 channels,) The log odds that readiness adds, for a typical prerequisite in this course."""
        slopes = self.parameters.slopes[:, :PARTNERS].sum(axis=1) + 1e-3
        slopes[START] = min(slopes[START], MOST_START_SLOPE * slopes[LEARN])
        return slopes * max(1, LEAST_EFFECT / float(slopes @ EFFECT_OF_SLOPE))

    @property
    def strength(self) -> float:
        """The fitted effect of readiness as a share of the mechanism's, at most 1."""
        fitted = self.parameters.slopes[:, :PARTNERS].sum(axis=1)
        return min(1.0, float(fitted @ EFFECT_OF_SLOPE / (self.mechanism @ EFFECT_OF_SLOPE)))

    def usual_effects(self) -> Floats:
        """(kcs,) What such a prerequisite adds to the log odds of a right answer, half way through the KC."""
        levels = self.parameters.levels[:FORGET, None]
        guess, know, start, learn = sigmoid(levels - NEED * self.mechanism[:, None, None] * [[0], [1]])
        mastery = 1 - (1 - start) * (1 - learn) ** (self.answers / 2)
        ready, lacking = logit(guess + (know - guess) * mastery)
        return np.maximum(ready - lacking, 0.01, dtype=np.float32, casting="same_kind")


def _slope_prior(covariates: int) -> SlopePrior:
    """Readiness does no harm. Of the nuisance covariates, only ability acts on the hidden state."""
    mean, precision, lowest = (np.full((4, covariates), fill) for fill in (0.0, 1.0, -np.inf))
    mean[:, :PARTNERS], precision[:, :PARTNERS], lowest[:, :PARTNERS] = USUAL_SLOPES, 2, 0
    mean[:, ABILITY] = 0.3
    precision[START, PARTNERS] = precision[START:, ABILITY + 1 : ABILITY + 4] = 1e9
    return SlopePrior(mean, precision, lowest)


def _signals(visits: Visits, beliefs: Beliefs, parameters: Parameters, usual: Floats) -> Floats:
    """(2, slots) Mastery given all of the KC's own answers, and as its amount of practice implies.

    A shared item counts only once it is past, since its result may be the dependent KC's.
    """
    cells, dynamics, given, after = beliefs.cells, beliefs.dynamics, beliefs.given, beliefs.after
    if cells.shares_items:
        dynamics = replace(dynamics, odds=np.where(cells.is_shared, np.float32(1), dynamics.odds))
        _, given, after = forward(cells.chains, dynamics)
    _, pull = backward(cells.chains, dynamics, given, after)

    log_odds = parameters.levels[START:FORGET].take(cells.kc, axis=1)
    start, learn = sigmoid(log_odds + parameters.slopes[START:, :PARTNERS] @ cells.covariates[:PARTNERS])
    blind = replace(dynamics, start=start[: len(cells.chains)], learn=learn, odds=np.ones_like(learn))
    mastered, unmastered = beliefs.after * (1 + pull * (1 - after)), (1 - beliefs.after) * (1 - pull * after)
    by_cell = np.stack([mastered / (mastered + unmastered), forward(cells.chains, blind)[2]])
    signals = np.zeros((2, len(visits.since)), np.float32)
    signals[:, visits.slot] = by_cell.take(visits.order[visits.start[1:] - 1], axis=1) - usual[visits.kc]
    return signals


def _reading(visits: Visits, beliefs: Beliefs, signals: Floats, usual: Floats) -> ShardFit:
    cells, (scores, weights) = beliefs.cells, beliefs.scores()
    first = visits.order[visits.start[:-1]]
    chain = first[visits.chain_start[:-1]]
    surplus = cells.correct - beliefs.predicted
    unshared = np.vstack(
        [scores[GUESS:FORGET:2] + scores[KNOW:FORGET:2], weights[GUESS:FORGET:2] + weights[KNOW:FORGET:2]]
    )
    own = cells.chains.sums(np.vstack([unshared * ~cells.is_shared, surplus]))[:, chain]
    once = surplus / np.bincount(cells.answer)[cells.answer] if cells.shares_items else surplus
    total = np.bincount(cells.chains.student, cells.chains.sums(once))[visits.student]
    form = (total - own[-1]) / np.sqrt(np.bincount(visits.student))[visits.student]
    return ShardFit(
        visits,
        signals,
        usual,
        visits.by_visit(scores),
        cells.covariates.take(first, axis=1),
        cells.partners[first] if cells.shares_items else None,
        form.astype(np.float32),
        traits=own[:2] / (1 + TRAIT_VARIANCE * own[2:4]),
    )
