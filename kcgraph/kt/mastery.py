"""A hidden Markov model of mastery, whose probabilities depend on the KC, the item and some covariates.

Each probability is a *channel*: the logistic function of a level for the KC, plus slopes times covariates,
plus the item's ease in the two channels that give a result. An item with several KCs needs them all.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from kcgraph.arrays import Bools, Floats, GroupedSums, Ints, logit, sigmoid
from kcgraph.data.log import AnyLog, Log
from kcgraph.data.sampling import enough, shards, shuffled, total
from kcgraph.kt.chain import Chains, Dynamics, backward, forward
from kcgraph.kt.tracer import FitOptions, Trace, Tracer, item_totals, kc_totals, mean_over_tags, positions
from kcgraph.workers import threads

GUESS, KNOW, START, LEARN, FORGET = range(5)
"""The chance of being right without mastery, and with it; of starting with it, gaining it and losing it."""


@dataclass(frozen=True, eq=False)
class Parameters:
    """Log odds, in float32."""

    levels: Floats
    """(5 channels, kcs)"""
    ease: Floats
    """(items,)"""
    slopes: Floats
    """(4 channels, covariates) Forgetting has none."""


@dataclass(frozen=True, eq=False)
class Cells:
    """A log's tags in the layout of ``Chains``, with what the model needs to know of each."""

    chains: Chains
    answer: Ints
    kc: Ints
    item: Ints
    correct: Floats
    """0 or 1, by the time that the model reads it."""
    is_last: Bools
    """Whether the cell ends its chain."""
    is_shared: Bools
    """Whether the answer has another KC too."""
    shares_items: bool
    """Whether any has."""
    partners: Floats
    """The chance that the answer's other KCs are all mastered."""
    covariates: Floats
    """(covariates, cells)"""

    @classmethod
    def of(cls, log: Log) -> Cells:
        """The cells of a log, with no covariates, and with every partner taken as mastered."""
        chains = Chains.of(log)
        answer = log.tag_answer[chains.tag]
        return cls(
            chains=chains,
            answer=answer,
            kc=log.tag_kc[chains.tag],
            item=log.item[answer],
            correct=log.correct[answer],
            is_last=chains.step == chains.length[chains.chain] - 1,
            is_shared=(np.diff(log.tag_start) > 1)[answer],
            shares_items=len(answer) > len(log),
            partners=np.ones(len(answer), np.float32),
            covariates=np.empty((0, len(answer)), np.float32),
        )

    def __len__(self) -> int:
        return len(self.answer)

    def with_partners(self, mastery: Floats) -> Cells:
        """The same cells, with ``partners`` taken from each cell's mastery before its answer."""
        if not self.shares_items:
            return self
        own = np.log(np.maximum(mastery, 1e-3))
        others = np.bincount(self.answer, own)[self.answer] - own
        return replace(self, partners=np.exp(others).astype(np.float32))


class Beliefs:
    """What the model makes of some cells. Every array is over cells, but for the start's over chains."""

    def __init__(self, cells: Cells, parameters: Parameters) -> None:
        self.cells = cells
        chains = len(cells.chains)
        log_odds = parameters.levels[:FORGET].take(cells.kc, axis=1)
        log_odds += np.dot(parameters.slopes, cells.covariates)
        log_odds[:START] += parameters.ease.take(cells.item)
        self.guess, self.know = sigmoid(log_odds[:START]).clip(0.003, 0.997)
        self.spread = (self.know - self.guess) * cells.partners
        """What mastery of the cell's own KC adds to the chance of a right answer."""
        self.dynamics = Dynamics(
            start=sigmoid(log_odds[START, :chains]).clip(1e-3, 0.999),
            learn=sigmoid(log_odds[LEARN]).clip(2e-4, 0.85),
            forget=sigmoid(parameters.levels[FORGET]).take(cells.kc),
            odds=1 + self.spread / (self.guess + cells.correct - 1),
        )
        self.before, self.given, self.after = forward(cells.chains, self.dynamics)

    @classmethod
    def settled(cls, cells: Cells, parameters: Parameters) -> Beliefs:
        """Each KC's reading of a shared item depends on the others', so they are read again in turn."""
        beliefs = cls(cells, parameters)
        for _ in range(2 if cells.shares_items else 0):
            beliefs = cls(cells.with_partners(beliefs.before), parameters)
        return beliefs

    @property
    def predicted(self) -> Floats:
        """The chance of a right answer, from earlier answers."""
        return self.guess + self.spread * self.before

    @cached_property
    def hindsight(self) -> tuple[Floats, Floats]:
        """Mastery at each answer given the later ones too, and their pull (see ``chain.backward``)."""
        return backward(self.cells.chains, self.dynamics, self.given, self.after)

    def scores(self) -> tuple[Floats, Floats]:
        """Two (5 channels, cells) arrays: the log-likelihood's derivative by each log odds, and the
        information that there would be about it if mastery could be seen."""
        cells, dynamics, chains = self.cells, self.dynamics, len(self.cells.chains)
        smoothed, pull = self.hindsight
        able = smoothed * (1 - (1 - cells.partners) / dynamics.odds)
        goes_on = ~cells.is_last
        learn_variance = dynamics.learn * (1 - dynamics.learn)
        score, weight = np.zeros((2, 5, len(cells)), np.float32)
        for channel, share, chance in ((GUESS, 1 - able, self.guess), (KNOW, able, self.know)):
            score[channel] = share * (cells.correct - chance)
            weight[channel] = share * chance * (1 - chance)
        score[START, :chains] = smoothed[:chains] - dynamics.start
        weight[START, :chains] = dynamics.start * (1 - dynamics.start)
        score[LEARN] = (1 - self.given) * learn_variance * pull
        weight[LEARN] = (1 - smoothed) * learn_variance * goes_on
        score[FORGET] = -self.given * dynamics.forget * pull
        weight[FORGET] = smoothed * dynamics.forget * goes_on
        return score, weight


LEVEL_PRECISION = 3.0
"""How firmly a KC's level is drawn to the mean over KCs, and an item's ease to zero."""
STRIDE = (1.0, 1.0, 1.5, 1.5, 1.5)
"""EM's steps are too short for the hidden channels, so theirs are lengthened."""
USUAL_HIDDEN_LEVELS = (-1.0, -1.7, -4.5)
FORGET_RANGE = (-6.0, -2.0)
LEAST_SPREAD = 1.0
"""Mastery must add this much to the log odds of success, or the two states could swap their meaning."""


@dataclass(frozen=True)
class SlopePrior:
    """Three (4 channels, covariates) arrays: a normal prior on each slope, and its lower bound."""

    mean: Floats
    precision: Floats
    lowest: Floats


def first_guess(log: Log, slopes: Floats) -> Parameters:
    """Parameters that give each KC about its success rate."""
    kcs = len(log.kcs)
    right = np.bincount(log.tag_kc, log.correct[log.tag_answer], kcs)
    rate = logit((right + 1) / (np.bincount(log.tag_kc, minlength=kcs) + 2))
    levels = np.vstack([rate - 1.5, rate + 1.3, np.outer(USUAL_HIDDEN_LEVELS, np.ones(kcs))])
    ease = np.zeros(len(log.items), np.float32)
    return Parameters(levels.astype(np.float32), ease, slopes.astype(np.float32))


def fit(groups: Sequence[Cells], parameters: Parameters, prior: SlopePrior, iterations: int) -> Parameters:
    """Improve the parameters on the cells of some groups of students."""
    with threads() as mapper:
        groupings = list(mapper(GroupedSums, (cells.kc for cells in groups)))
        for _ in range(iterations):
            expected = mapper(partial(_expect, parameters), zip(groups, groupings, strict=True))
            groups, sums = zip(*expected, strict=True)
            parameters = _maximise(
                parameters, prior, *(np.sum(part, axis=0) for part in zip(*sums, strict=True))
            )
    return parameters


def _expect(parameters: Parameters, group: tuple[Cells, GroupedSums]) -> tuple[Cells, tuple[np.ndarray, ...]]:
    """The cells with fresh partners, and the sums of ``_maximise``."""
    cells, kc = group
    beliefs = Beliefs(cells, parameters)
    score, weight = beliefs.scores()
    kcs, items = parameters.levels.shape[1], len(parameters.ease)
    crossed = weight[:FORGET, None] * cells.covariates
    by_kc = kc.sums(score, kcs), kc.sums(weight, kcs)
    cross = kc.sums(crossed.reshape(-1, len(cells)), kcs).reshape(FORGET, -1, kcs)
    pooled = score[:FORGET] @ cells.covariates.T, crossed @ cells.covariates.T
    by_item = [np.bincount(cells.item, v[GUESS] + v[KNOW], items) for v in (score, weight)]
    return cells.with_partners(beliefs.before), (*by_kc, cross, *pooled, *by_item)


def _maximise(old: Parameters, prior: SlopePrior, *sums: Floats) -> Parameters:
    kc_score, kc_weight, crossed, slope_score, slope_weight, item_score, item_weight = sums
    levels, slopes = old.levels.copy(), old.slopes.copy()
    for channel, stride in enumerate(STRIDE):
        score = kc_score[channel] - LEVEL_PRECISION * (levels[channel] - levels[channel].mean())
        weight = kc_weight[channel] + LEVEL_PRECISION
        if channel != FORGET:
            # The levels are eliminated from the slopes' equations, since the two are far from independent.
            cross, precision = crossed[channel], prior.precision[channel]
            curvature = slope_weight[channel] - (cross / weight) @ cross.T + np.diag(precision)
            gradient = slope_score[channel] - cross @ (score / weight)
            gradient -= precision * (slopes[channel] - prior.mean[channel])
            step = stride * np.linalg.solve(curvature, gradient).clip(-0.7, 0.7)
            slopes[channel] = np.maximum(slopes[channel] + step, prior.lowest[channel])
            score -= (slopes[channel] - old.slopes[channel]) @ cross / stride
        levels[channel] += (stride * score / weight).clip(-1.5, 1.5)
    levels[FORGET] = levels[FORGET].clip(*FORGET_RANGE)
    levels[KNOW] = np.maximum(levels[KNOW], levels[GUESS] + LEAST_SPREAD)
    # A part step, because the levels have just moved to explain the same errors.
    ease = old.ease + 0.6 * (item_score - LEVEL_PRECISION * old.ease) / (item_weight + LEVEL_PRECISION)
    return Parameters(levels, ease.astype(np.float32), slopes)


ITERATIONS = 12
PRIOR_ANSWERS = 10
"""A rate is shrunk as if this many average answers had been seen too."""
ABILITY_SCALE = 10
"""Brings a difference in success rate to about one standard deviation of ability."""
PASS_MARK_RANGE = (0.4, 0.74)
"""Partial credit counts as right if it is above the item's usual score, held within this range. A model of
right and wrong that is given fractions misjudges how much they tell, and so misjudges the evidence."""
FIRST_MASTERY = 0.6
"""That of an item's other KCs, until the model has read them."""
ABILITY_PRIOR = SlopePrior(np.full((4, 1), 0.3), np.full((4, 1), 4.0), np.zeros((4, 1)))


@dataclass(frozen=True, eq=False)
class MasteryTracer(Tracer):
    """Each array has one more column or entry than there are KCs or items, for those not seen before."""

    items: tuple[str, ...]
    kcs: tuple[str, ...]
    parameters: Parameters
    item_rate: Floats
    """The usual success rate, against which a student's ability is measured."""

    @classmethod
    def fit(cls, log: Log, options: FitOptions) -> Self:
        log = log.of_students(enough(log, shuffled(log, options.seed)))
        item_rate = item_rates(log)
        groups = [marked_cells(shard, item_rate) for shard in shards(log)]
        fitted = fit(groups, first_guess(log, ABILITY_PRIOR.mean), ABILITY_PRIOR, ITERATIONS)
        levels = np.column_stack([fitted.levels, fitted.levels.mean(axis=1)])
        padded = Parameters(levels, np.append(fitted.ease, np.float32(0)), fitted.slopes)
        return cls(log.items, log.kcs, padded, np.append(item_rate, log.correct.mean()))

    def parameters_for(self, log: Log) -> Parameters:
        """The parameters, in the order of a log's own KCs and items."""
        levels = self.parameters.levels[:, positions(log.kcs, self.kcs)]
        return Parameters(
            levels, self.parameters.ease[positions(log.items, self.items)], self.parameters.slopes
        )

    def beliefs(self, log: Log) -> Beliefs:
        """The model's whole reading of a log."""
        cells = marked_cells(log, self.item_rate[positions(log.items, self.items)])
        return Beliefs.settled(cells, self.parameters_for(log))

    def trace(self, log: Log) -> Trace:
        beliefs = self.beliefs(log)
        by_tag = beliefs.cells.chains.by_tag
        predicted = mean_over_tags(log, by_tag(beliefs.predicted))
        return Trace(predicted, by_tag(beliefs.before), by_tag(beliefs.after))

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {"items": self.items, "kcs": self.kcs}, {**vars(self.parameters), "item_rate": self.item_rate}

    @classmethod
    def from_state(cls, settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        parameters = Parameters(arrays["levels"], arrays["ease"], arrays["slopes"])
        return cls(tuple(settings["items"]), tuple(settings["kcs"]), parameters, arrays["item_rate"])


def item_rates(log: AnyLog) -> Floats:
    """(items,) Each item's success rate, shrunk toward that of its KCs."""
    overall = np.float32(total(log, lambda part: part.correct.sum(dtype=float)) / len(log))
    answers, right = kc_totals(log)
    answers, right, usual = item_totals(log, (right + PRIOR_ANSWERS * overall) / (answers + PRIOR_ANSWERS))
    usual = np.divide(usual, answers, out=np.full(len(answers), overall, float), where=answers > 0)
    return ((right + PRIOR_ANSWERS * usual) / (answers + PRIOR_ANSWERS)).astype(np.float32)


def marked_cells(log: Log, item_rate: Floats) -> Cells:
    """The covariate is how far the student's earlier answers on other KCs were above the usual rate."""
    cells = Cells.of(log)
    cells = cells.with_partners(np.full(len(cells), FIRST_MASTERY))
    surplus = log.correct - item_rate[log.item]
    first = log.student_start[log.student]
    earlier = np.cumsum(surplus, dtype=float) - surplus
    own, own_surplus = np.zeros(len(cells), np.float32), surplus[cells.answer]
    for now, previous in list(cells.chains.steps())[1:]:
        own[now] = own[previous] + own_surplus[previous]
    answers = log.place[cells.answer] - cells.chains.step
    ability = ((earlier - earlier[first])[cells.answer] - own) / (answers + 2 * PRIOR_ANSWERS)
    passed = cells.correct > item_rate.clip(*PASS_MARK_RANGE).take(cells.item)
    return replace(
        cells, correct=passed.astype(np.float32), covariates=ABILITY_SCALE * ability[None].astype(np.float32)
    )
