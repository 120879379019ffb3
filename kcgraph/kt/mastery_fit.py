"""Fitting the mastery model: expectation maximisation, with one Newton step for each maximisation."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from kcgraph.arrays import Floats, GroupedSums, logit
from kcgraph.data.log import Log
from kcgraph.kt.mastery_model import FORGET, GUESS, KNOW, Beliefs, Cells, Parameters
from kcgraph.workers import threads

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
