"""Fit the gated model, by Newton steps whose curvature is the covariance of the chains' scores (BHHH).

Each KC's levels are drawn from the course's distribution, which is estimated too (MacKay's update). So a KC
that few students master borrows from the others what mastery looks like.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from kcgraph.arrays import Bools, Floats, GroupedSums, logit
from kcgraph.data.log import Log
from kcgraph.evidence.answers.ordered.gate import MOST_OPEN, SHUT, Beliefs, Parameters
from kcgraph.evidence.answers.ordered.visits import ABILITY, MOMENTARY, PARTNERS
from kcgraph.kt.mastery import FORGET, GUESS, KNOW, LEARN, START, Cells
from kcgraph.kt.tracer import kc_totals
from kcgraph.workers import threads

USUAL_LEVELS = np.array([-1.2, 2.6, -1.0, -1.2, -4.5])
LOWEST_LEVELS, HIGHEST_LEVELS = np.array([(-9, 1, -9, -9, -6), (9, 9, 9, 1.5, -2)])
"""Mastery must add to the log odds of success, or the two states could swap their meaning."""
USUAL_SPREAD, PRIOR_KCS = 0.45, 3
"""The spread of each level is drawn toward this one, as if by so many more KCs."""
USUAL_GATE, USUAL_BLEND = np.array([0.2, 1.0, 0.5, 1.5]), 0.7
"""How a prerequisite is taken to act until the course shows how it does."""
GATE_PRECISION, BLEND_PRECISION = 3, 10
"""How firmly, and more so in a sparse graph: a few edges picked for their noise must not bend the gate."""
USUAL_ABILITY_SLOPE = 0.3
LEAST_EFFECT, EFFECT_OF_GATE = 2.0, (1, 1, 0.25, 0.6)
"""A prerequisite matters: the gate's slopes, weighted by what each does to the log odds of a right answer,
sum to at least this. Weaker links are left to the null."""
MOST_START_SLOPE = 0.35
"""As a share of the slope on learning. To start ahead and learn no faster is carry-over, not a need."""
EASE_PRECISION = 3.0
"""How firmly an item's ease is drawn to its KC's."""
LONGEST_STEP = 1.0
"""In log odds. Far from the optimum, the curvature is a poor guide."""

_LEVELS, _GATE, _BLEND, _SLOPES = slice(5), slice(5, 9), 9, slice(10, None)
"""The course's parameters as one vector. Each has a column of scores, and the first are each KC's too."""


class Group(NamedTuple):
    """Some students' cells."""

    cells: Cells
    readiness: Floats
    """(2, cells) By the prerequisites' mastery, and by their amount of practice."""


def first_guess(log: Log, cells: Cells) -> Parameters:
    """Parameters that put a KC's success rate down to its items, its start and its learning alike."""
    answers, right = kc_totals(log)
    overall = (right.sum() + 1) / (answers.sum() + 2)
    mean, slopes = logit(np.array(overall)), np.zeros((4, len(cells.covariates)), np.float32)
    means, slopes[:, ABILITY] = USUAL_LEVELS + np.array([0.5, 0, 0, 0, 0]) * mean, USUAL_ABILITY_SLOPE
    means[LEARN] = logit(np.array(min(1.2 * len(cells.chains) / len(cells), 0.3)))
    ease = logit((right + 4 * overall) / (answers + 4)) - mean
    levels = means[:, None] + np.outer([0.4, 0, 0.5, 0.5, 0], ease)
    return Parameters(
        levels.astype(np.float32),
        means,
        np.full(5, USUAL_SPREAD),
        np.zeros(len(log.items), np.float32),
        slopes,
        USUAL_GATE.astype(np.float32),
        USUAL_BLEND,
    )


def fit(groups: Sequence[Group], parameters: Parameters, iterations: int, density: float) -> Parameters:
    """Improve the parameters, for a graph with this many edges a KC."""
    by_kc = GroupedSums(np.concatenate([group.cells.chains.kc for group in groups]))
    acts, item_kc = _acts(groups[0].cells), np.zeros(len(parameters.ease), int)
    for cells, _ in groups:
        item_kc[cells.item] = cells.kc
    with threads() as mapper:
        for _ in range(iterations):
            groups, columns, by_item = zip(*mapper(partial(_columns, parameters, acts), groups), strict=True)
            gram = by_kc.products(np.hstack(columns), parameters.levels.shape[1])
            score, weight = np.sum(by_item, axis=0)
            ease = parameters.ease + (score - EASE_PRECISION * parameters.ease) / (weight + EASE_PRECISION)
            # What a KC's items share is left to its level.
            ease -= (np.bincount(item_kc, ease * weight) / (np.bincount(item_kc, weight) + 1e-3))[item_kc]
            parameters = _stepped(parameters, gram, acts, density)
            parameters = replace(parameters, ease=(ease * (weight > 0)).astype(np.float32))
    return parameters


def level_scores(scores: Floats) -> Floats:
    """Turn (5 channels, ...) scores into those of the levels, in place: that of guessing lifts all."""
    scores[GUESS] += scores[KNOW]
    return scores


def _acts(cells: Cells) -> Bools:
    """(4 channels, covariates) The slopes that are fitted. What holds for a moment acts on results only."""
    acts = np.ones((4, len(cells.covariates)), bool)
    acts[START, PARTNERS] = acts[START:, MOMENTARY] = False
    acts[:, PARTNERS] &= cells.shares_items
    return acts


def _columns(parameters: Parameters, acts: Bools, group: Group) -> tuple[Group, Floats, list[np.ndarray]]:
    """The group with fresh partners; 1 and each score, for each chain; each item's score and information."""
    cells, (by_mastery, by_practice) = group
    beliefs = Beliefs(cells, parameters, by_practice + parameters.blend * (by_mastery - by_practice))
    by_gate, rows = beliefs.scores(), np.empty((_SLOPES.start + acts.sum(), len(cells)), np.float32)
    scores = by_gate.sum(axis=1, out=rows[_LEVELS])
    np.negative(by_gate[:FORGET, SHUT], out=rows[_GATE])
    rows[_BLEND] = MOST_OPEN * beliefs.pull() * (by_mastery - by_practice)
    for row, (channel, covariate) in zip(rows[_SLOPES], np.argwhere(acts), strict=True):
        np.multiply(scores[channel], cells.covariates[covariate], out=row)
    result = level_scores(scores)[GUESS]
    # Part of a result's variance is the hidden state's, and tells nothing of the item.
    information = 0.7 * beliefs.chance * (1 - beliefs.chance)
    return (
        group._replace(cells=cells.with_partners(beliefs.predicted_mastery)),
        np.vstack([np.ones(len(cells.chains), np.float32), cells.chains.sums(rows)]),
        [np.bincount(cells.item, each, len(parameters.ease)) for each in (result, information)],
    )


def _stepped(old: Parameters, gram: Floats, acts: Bools, density: float) -> Parameters:
    """One step, from each KC's products of columns. Its own levels are eliminated from the equations."""
    chains, score = gram[:, :1, :1], gram[:, 0, 1:]
    information = gram[:, 1:, 1:] - score[:, :, None] * score[:, None] / (chains + 3)
    precision = old.spreads**-2
    inverse = np.linalg.inv(information[:, _LEVELS, _LEVELS] + np.diag(precision))
    own_step = np.einsum("klm,km->kl", inverse, score[:, _LEVELS] - precision * (old.levels.T - old.means))
    follows = inverse @ information[:, _LEVELS]
    gradient = score.sum(axis=0) - np.einsum("kl,klp->p", own_step, information[:, _LEVELS])
    curvature = (information - information[:, :, _LEVELS] @ follows).sum(axis=0)

    course = np.concatenate([old.means, old.gate, [old.blend], old.slopes[acts]])
    step = _course_step(course, gradient, curvature, acts, density)
    moves = own_step - follows @ step + step[_LEVELS]
    moves /= np.maximum(1, np.abs(moves).max(axis=1, keepdims=True) / LONGEST_STEP)
    levels, course = (old.levels.T + moves).clip(LOWEST_LEVELS, HIGHEST_LEVELS), course + step

    known = (1 - precision * inverse.diagonal(axis1=1, axis2=2)).sum(axis=0)
    squares = ((levels - course[_LEVELS]) ** 2).sum(axis=0) + PRIOR_KCS * USUAL_SPREAD**2
    slopes = np.zeros_like(old.slopes)
    slopes[acts] = course[_SLOPES]
    return replace(
        old,
        levels=levels.T.astype(np.float32),
        means=course[_LEVELS],
        spreads=np.sqrt(squares / (known + PRIOR_KCS)),
        slopes=slopes,
        gate=_as_a_need(course[_GATE]),
        blend=float(course[_BLEND]),
    )


def _course_step(course: Floats, gradient: Floats, curvature: Floats, acts: Bools, density: float) -> Floats:
    """The step of the course's parameters, under a normal prior and within their bounds."""
    usual_slopes = USUAL_ABILITY_SLOPE * (np.nonzero(acts)[1] == ABILITY)
    usual = np.concatenate([USUAL_LEVELS, USUAL_GATE, [USUAL_BLEND], usual_slopes])
    precision, lowest, highest = (np.full(len(course), fill) for fill in (1.0, -np.inf, np.inf))
    lowest[_LEVELS], highest[_LEVELS] = LOWEST_LEVELS, HIGHEST_LEVELS
    lowest[_GATE], lowest[_BLEND], highest[_BLEND] = 0, 0, 1
    precision[_GATE], precision[_BLEND] = GATE_PRECISION / np.clip(density, 1e-3, 1) ** 2, BLEND_PRECISION
    gradient, curvature = gradient - precision * (course - usual), curvature + np.diag(precision)
    step, is_free = np.zeros(len(course)), np.ones(len(course), bool)
    while True:
        pull = gradient - curvature @ (step * ~is_free)
        step[is_free] = np.linalg.solve(curvature[np.ix_(is_free, is_free)], pull[is_free])
        bounded = step.clip(lowest - course, highest - course)
        if not np.any(is_free & (bounded != step)):
            return step / max(1, np.abs(step).max() / LONGEST_STEP)
        step, is_free = bounded, is_free & (bounded == step)


def _as_a_need(gate: Floats) -> Floats:
    """The nearest gate that is strong enough, and of the kind, to be called a prerequisite's."""
    gate = gate + 1e-3
    gate[START] = min(gate[START], MOST_START_SLOPE * gate[LEARN])
    return (gate * max(1, LEAST_EFFECT / float(gate @ EFFECT_OF_GATE))).astype(np.float32)
