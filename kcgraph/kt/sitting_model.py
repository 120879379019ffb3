"""A cognitive diagnosis model of answers that have no order: higher-order DINA, fitted by EM.

A student has a general ability, which sets the chance of having mastered each KC. A student who is *ready*
for an item fails it only by a slip, and any other passes it only by a guess. Being ready takes all of its
KCs, or in a fitted share of answers only one of them.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kcgraph.arrays import Floats, Ints, logit, sigmoid, spans, stable_order, starts_of
from kcgraph.data.log import Log
from kcgraph.data.sampling import shuffled

AMPLE_STUDENTS_PER_KC = 4000
ABILITIES = np.linspace(-2.7, 2.7, 9, dtype=np.float32)
"""The levels over which ability, a standard normal variable, is summed."""
SUREST = 15.0
"""Log odds are kept within this, which is certainty for every purpose and still below 1 in float32."""

_ROUNDS = (15, 60)
_CELL_ROUNDS = 3_000_000
"""A large log gets the fewest rounds: it is the short tests that converge slowly."""
_SETTLED = 0.001
_MOMENTUM = 0.6
_SWEEPS = 8
_USUAL_RATES = np.array([[0.25], [0.85]])
_PRIOR_ANSWERS = (20, 300, 12)
"""How many answers it takes to move the rates of the whole log, of a KC and of an item halfway."""
_USUAL_CURVE = np.array([0.0, 1.0])
_CURVE_PRECISION = np.array([0.25, 1.0])
_MAX_WEIGHT = 5.0


@dataclass(frozen=True, eq=False)
class SittingCells:
    """A log without its order. A *cell* is one student on one KC; they are sorted by student, then by KC."""

    log: Log
    student: Ints
    """(cells,)"""
    kc: Ints
    """(cells,)"""
    tags: Ints
    """(tags,) The log's tags, cell by cell, and within a cell in the log's order."""
    start: Ints
    """(cells + 1,) Where each cell's tags start in ``tags``."""

    @classmethod
    def of(cls, log: Log) -> SittingCells:
        """Find the cells of a log."""
        counts = np.diff(log.tag_start[log.student_start])
        cell = np.repeat(np.arange(len(counts)) * len(log.kcs), counts) + log.tag_kc
        tags = np.argsort(cell, kind="stable")
        cell = cell[tags]
        first = np.flatnonzero(np.diff(cell, prepend=-1))
        student, kc = np.divmod(cell[first], max(len(log.kcs), 1))
        return cls(log, student, kc, tags, np.append(first, len(cell)))

    @cached_property
    def of_tag(self) -> Ints:
        """(tags,) The cell of each tag."""
        cell = np.empty_like(self.tags)
        cell[self.tags] = np.repeat(np.arange(len(self.kc)), np.diff(self.start))
        return cell

    def sample(self, seed: int) -> SittingCells:
        """The cells of random students, no more than it takes to give each KC an ample number."""
        log = self.log
        rank = shuffled(log, seed)
        keep = np.zeros(len(log.students), bool)
        for kc in range(len(log.kcs)):
            students = self.student[self.of_kc(kc)]
            keep[students[np.argsort(rank[students])[:AMPLE_STUDENTS_PER_KC]]] = True
        kept = keep[log.student] & (np.diff(log.tag_start) > 0)
        return self if kept.all() else SittingCells.of(log.of_answers(kept))

    def total(self, by_tag: Floats) -> Floats:
        """(cells,) The sum over each cell's tags."""
        return np.bincount(self.of_tag, by_tag, len(self.kc)).astype(float, copy=False)

    @property
    def answers(self) -> Ints:
        """(cells,)"""
        return np.diff(self.start)

    def kc_means(self, values: np.ndarray) -> Floats:
        """(kcs,) The mean over each KC's cells; 0 for a KC that has none."""
        counts = np.diff(self._by_kc[1])
        return np.bincount(self.kc, values, len(counts)) / np.maximum(counts, 1)

    def by_student(self, values: Floats) -> Floats:
        """(rows, students) Each row of values over cells, summed by student."""
        first = np.flatnonzero(np.diff(self.student, prepend=-1))
        totals = np.zeros((len(values), len(self.log.students)), values.dtype)
        totals[:, self.student[first]] = np.add.reduceat(values, first, axis=1)
        return totals

    def of_kc(self, kc: int) -> Ints:
        """The cells of one KC, by student."""
        order, start = self._by_kc
        return order[start[kc] : start[kc + 1]]

    @cached_property
    def _by_kc(self) -> tuple[Ints, Ints]:
        kcs = len(self.log.kcs)
        order = stable_order(self.kc)
        return order, starts_of(np.bincount(self.kc, minlength=kcs))

    @cached_property
    def shared(self) -> SharedTags:
        """The tags of answers that have several."""
        counts = np.diff(self.log.tag_start)
        answers = np.flatnonzero(counts > 1)
        counts = counts[answers]
        tags = spans(self.log.tag_start[answers], counts)
        return SharedTags(answers, counts, tags, np.repeat(np.arange(len(answers)), counts))


@dataclass(frozen=True, eq=False)
class SharedTags:
    """The answers that have several KCs, and their tags."""

    answers: Ints
    """(n,)"""
    counts: Ints
    """(n,)"""
    tags: Ints
    """(m,)"""
    owner: Ints
    """(m,) The place in ``answers`` of each tag's answer."""

    def all_and_any(self, mastery: Floats) -> tuple[Floats, Floats]:
        """(n,) twice: the chances that all KCs of an answer are mastered, and that a random one is."""
        log_all = np.bincount(self.owner, np.log(mastery))
        return np.exp(log_all), np.bincount(self.owner, mastery) / self.counts


@dataclass(frozen=True, eq=False)
class SittingBeliefs:
    """What a model makes of all of each student's answers."""

    log_ratio: Floats
    """(tags,) The log likelihood ratio of mastery that each answer gives to each of its KCs."""
    ability: Floats
    """(levels, students) The posterior of ability."""
    given_ability: Floats
    """(levels, cells) The chance of mastery at each level of ability."""
    mastery: Floats
    """(cells,)"""

    def without_own_answer(self, cells: SittingCells) -> Floats:
        """(shared tags,) Mastery of the tag's KC, given the student's other answers."""
        tags = cells.shared.tags
        return sigmoid(np.clip(logit(self.mastery)[cells.of_tag[tags]] - self.log_ratio[tags], -9, 9))


@dataclass(frozen=True, eq=False)
class SittingModel:
    """The parameters, indexed as in the log that the model reads."""

    rates: Floats
    """(2, items) The chance of a right answer when not ready, and when ready: guess, and 1 - slip."""
    weights: Floats
    """(items,) How many right-or-wrong answers one answer is worth: more than 1 with partial credit."""
    curves: Floats
    """(kcs, 2) The log odds of mastery at average ability, and their slope in ability."""
    leniency: float
    """The share of answers with several KCs for which one of them is enough."""

    @classmethod
    def usual(cls, items: int, kcs: int) -> SittingModel:
        """What is assumed of items and KCs that have no answers."""
        return cls(np.tile(_USUAL_RATES, items), np.ones(items), np.tile(_USUAL_CURVE, (kcs, 1)), 0.5)

    @classmethod
    def fit(cls, cells: SittingCells) -> SittingModel:
        """The most probable parameters under weak priors."""
        log = cells.log
        model = fitted = cls.usual(len(log.items), len(log.kcs))
        items = _Items(log)
        beliefs = None
        for done in range(np.clip(_CELL_ROUNDS // len(cells.kc), *_ROUNDS) if len(log) else 0):
            last, beliefs = beliefs, model._sweep(cells, beliefs)
            earlier, fitted = fitted, model._refit(cells, beliefs, items)
            if last is not None and np.abs(beliefs.mastery - last.mastery).mean() < _SETTLED:
                break
            model = fitted._beyond(earlier) if done > 1 else fitted
        return fitted

    @cached_property
    def prior(self) -> Floats:
        """(levels, kcs) The chance of mastery before any answer."""
        level = self.curves[:, 0] + self.curves[:, 1] * ABILITIES[:, None]
        return sigmoid(np.clip(level, -9, 9)).astype(np.float32)

    @cached_property
    def prevalence(self) -> Floats:
        """(kcs,) The share of students who have mastered each KC."""
        return ability_posterior(np.zeros((len(ABILITIES), 1), np.float32))[:, 0] @ self.prior

    def odds(self, log: Log) -> Floats:
        """(answers,) How many times likelier each result is when ready than when not."""
        ratios = np.diff(np.log([self.rates, 1 - self.rates]), axis=1)[:, 0] * self.weights
        right, wrong = ratios.astype(np.float32)
        return np.exp(wrong[log.item] + log.correct * (right - wrong)[log.item])

    def log_ratio(self, cells: SittingCells, mastery: Floats) -> Floats:
        """(tags,) Each answer's log likelihood ratio for each of its KCs, given the shared tags' mastery."""
        shared, odds = cells.shared, self.odds(cells.log)
        log_ratio = np.log(odds)[cells.log.tag_answer]
        every, some = (chance[shared.owner] for chance in shared.all_and_any(mastery))
        share, excess = 1 / shared.counts[shared.owner], odds[shared.answers][shared.owner] - 1.0
        ready_without = self.leniency * (some - share * mastery)
        ready_with = ready_without + self.leniency * share + (1 - self.leniency) * every / mastery
        log_ratio[shared.tags] = np.log((1 + ready_with * excess) / (1 + ready_without * excess))
        return log_ratio

    def given_ability(self, kc: Ints, log_ratio: Floats) -> tuple[Floats, Floats]:
        """(levels, n) twice: the chance of mastery given this log ratio, and its log-likelihood."""
        prior = self.prior.take(kc, axis=1)
        mastered = prior * np.exp(np.clip(log_ratio, -SUREST, SUREST).astype(np.float32))
        either = mastered + (1 - prior)
        return mastered / either, np.log(either)

    def beliefs(self, cells: SittingCells) -> SittingBeliefs:
        """Belief propagation between answers and KCs. It is exact where each answer has one KC."""
        beliefs = self._sweep(cells, None)
        for _ in range(_SWEEPS if len(cells.shared.tags) else 0):
            beliefs = self._sweep(cells, beliefs)
        return beliefs

    def reindexed(self, items: Ints, kcs: Ints) -> SittingModel:
        """The model for these items and KCs, with the usual parameters where an index is -1."""
        usual = self.usual(1, 1)
        return replace(
            self,
            rates=np.hstack([self.rates, usual.rates])[:, items],
            weights=np.append(self.weights, usual.weights)[items],
            curves=np.vstack([self.curves, usual.curves])[kcs],
        )

    def flattened(self, steepest: float) -> SittingModel:
        """The model with no slope above this, and with each KC about as prevalent as before."""
        level, slope = self.curves.T
        flatter = np.minimum(slope, steepest)
        # The mean of sigmoid(a + b * ability) is close to sigmoid(a / sqrt(1 + 0.35 * b ** 2)).
        level = level * np.sqrt((1 + 0.35 * flatter**2) / (1 + 0.35 * slope**2))
        return replace(self, curves=np.column_stack([level, flatter]))

    def _sweep(self, cells: SittingCells, last: SittingBeliefs | None) -> SittingBeliefs:
        tags = cells.shared.tags
        if last is None:
            log_ratio = self.log_ratio(cells, self.prevalence[cells.log.tag_kc[tags]])
        else:
            log_ratio = self.log_ratio(cells, last.without_own_answer(cells))
            # Without damping, the KCs of one item take the blame for it in turns.
            log_ratio[tags] += 0.3 * (last.log_ratio[tags] - log_ratio[tags])
        given_ability, fit = self.given_ability(cells.kc, cells.total(log_ratio))
        ability = ability_posterior(cells.by_student(fit))
        mastery = np.einsum("lc,lc->c", given_ability, ability.take(cells.student, axis=1))
        return SittingBeliefs(log_ratio, ability, given_ability, mastery)

    def _refit(self, cells: SittingCells, beliefs: SittingBeliefs, items: _Items) -> SittingModel:
        log, shared = cells.log, cells.shared
        every, some = shared.all_and_any(beliefs.without_own_answer(cells))
        before, odds = every + self.leniency * (some - every), self.odds(log)[shared.answers]
        likelihood = 1 + before * (odds - 1.0)
        ready = beliefs.mastery[cells.of_tag[log.tag_start[:-1]]]
        ready[shared.answers] = before * odds / likelihood
        pull = (some - every) * (odds - 1.0) / likelihood
        leniency = float(np.clip(self.leniency + pull.sum() / (pull @ pull + 10), 0, 1))
        return SittingModel(*items.fit(ready), self._fit_curves(cells, beliefs), leniency)

    def _fit_curves(self, cells: SittingCells, beliefs: SittingBeliefs) -> Floats:
        """One Newton step for every KC's logistic curve."""
        weight, prior = beliefs.ability.take(cells.student, axis=1), self.prior.take(cells.kc, axis=1)
        powers = np.vander(ABILITIES, 3, increasing=True).T.astype(np.float32)
        error, spread = weight * (beliefs.given_ability - prior), weight * prior * (1 - prior)
        slope, bend = (
            row_totals(x, cells.kc, len(self.curves)).T for x in (powers[:2] @ error, powers @ spread)
        )
        slope, bend = slope - (self.curves - _USUAL_CURVE) * _CURVE_PRECISION, bend[:, [[0, 1], [1, 2]]]
        step = np.linalg.solve(bend + np.diag(_CURVE_PRECISION), slope[..., None])[..., 0]
        return self.curves + np.clip(step, -1, 1)

    def _beyond(self, earlier: SittingModel) -> SittingModel:
        """A little further the way the parameters last moved, since plain EM crawls on a short test."""
        rates = sigmoid((1 + _MOMENTUM) * logit(self.rates) - _MOMENTUM * logit(earlier.rates))
        return replace(self, rates=rates, curves=(1 + _MOMENTUM) * self.curves - _MOMENTUM * earlier.curves)


def ability_posterior(fit: Floats) -> Floats:
    """(levels, n) The posterior of ability, from the log-likelihood at each level."""
    fit = fit - ABILITIES[:, None] ** 2 / 2
    weight = np.exp(np.maximum(fit - fit.max(axis=0), -2 * SUREST).astype(np.float32))
    return weight / weight.sum(axis=0)


def row_totals(values: Floats, group: Ints, groups: int) -> Floats:
    """(rows, groups) Each row of ``values``, summed by the group of its columns."""
    return np.array([np.bincount(group, row, groups) for row in values], float)


class _Items:
    """What stays the same about the items from round to round."""

    def __init__(self, log: Log) -> None:
        self.item, self.correct, self.kcs = log.item.astype(np.intp), log.correct, len(log.kcs)
        columns = np.array([np.ones_like(log.correct), log.correct, log.correct * (1 - log.correct)])
        self.answers, self.right, self.partial = row_totals(columns, self.item, len(log.items))
        # An item with no answers has a KC of its own.
        self.kc = np.full(len(log.items), self.kcs, log.tag_kc.dtype)
        np.minimum.at(self.kc, log.item[log.tag_answer], log.tag_kc)

    def fit(self, ready: Floats) -> tuple[Floats, Floats]:
        """The rates, shrunk toward the KC's and those toward the whole log's, and the weights."""
        seen, right = (np.bincount(self.item, x, len(self.kc)) for x in (ready, ready * self.correct))
        totals = np.array([self.answers - seen, seen, self.right - right, right])
        pooled = row_totals(totals, self.kc, self.kcs + 1)[:, self.kc]
        rates = _USUAL_RATES
        levels = (totals.sum(axis=1, keepdims=True), pooled, totals)
        for level, prior_answers in zip(levels, _PRIOR_ANSWERS, strict=True):
            answers, right = np.split(level, 2)
            rates = (right + prior_answers * rates) / (answers + prior_answers)
        rates = np.clip([rates.min(axis=0), rates[1]], 0.005, 0.995)
        # Scores between 0 and 1 vary less than right-or-wrong ones with the same mean, by this share.
        calm = self.partial / ((totals[:2] * rates * (1 - rates)).sum(axis=0) + 1)
        return rates, 1 / np.maximum(1 - calm, 1 / _MAX_WEIGHT)
