"""The sums from which the gain of any set of a KC's candidates follows, whatever the number of answers.

A *column* is the derivative of every prediction by one coefficient, in units of the result's standard
deviation. It counts the coefficient's effect on mastery, which is carried from answer to answer.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kcgraph.arrays import Bools, Floats, GroupedSums, Ints, starts_of
from kcgraph.evidence.answers.ordered.group import NEED, SUPPORT, Group
from kcgraph.kt.mastery_model import FORGET, GUESS, KNOW, LEARN, START, Beliefs, Cells, Parameters

RIDGE = 0.3
DOWNSTREAM_RIVALS = 8
"""The first columns: ability and mastery on all other KCs, in four channels."""
PRIOR_STUDENTS = 50
"""With few students, the spread of their scores is a poor guide, so it is drawn to the model's."""


class Net(NamedTuple):
    """What the answers say of the listed KCs' coefficients, once the rivals have explained what they can."""

    score: Floats
    """(kcs, listed)"""
    information: Floats
    """(kcs, listed, listed)"""


@dataclass(frozen=True, eq=False)
class Moments:
    """For each KC. The rivals' columns come first, then one for each listed KC."""

    students: Floats
    """(kcs,)"""
    prepared: Floats
    """(kcs, listed) Those who had met the listed KC by their last answer."""
    score: Floats
    """(kcs, columns) The columns times the errors."""
    information: Floats
    """(kcs, columns, columns) The columns times themselves."""
    spread: Floats
    """(kcs, columns, columns) Each student's score times itself."""

    def __add__(self, other: Moments) -> Moments:
        return Moments(*(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))

    def net_of_rivals(self, in_model: Floats, is_below: Bools) -> Net:
        """The score and information of the listed KCs, about coefficients of zero.

        ``in_model`` is (kcs, listed): the coefficients at which the sums were taken. ``is_below`` marks the
        listed KCs that seem to build on their row's. Only they are held against the student's standing on
        such KCs, for without that they would be the best measure of ability that is left.
        """
        kcs, listed = in_model.shape
        rivals = self.score.shape[1] - listed
        own = self.information[:, :rivals, :rivals] + RIDGE * np.eye(rivals)
        crossed, upstream = self.information[:, :rivals, rivals:], slice(DOWNSTREAM_RIVALS, None)
        fitted = np.zeros_like(crossed)
        fitted[:, upstream] = np.linalg.solve(own[:, upstream, upstream], crossed[:, upstream])
        fitted = np.where(is_below[:, None], np.linalg.solve(own, crossed), fitted)
        net = np.concatenate([-fitted, np.broadcast_to(np.eye(listed), (kcs, listed, listed))], axis=1)
        score = np.vecmat(self.score, net)
        information = net.mT @ self.information @ net + RIDGE * fitted.mT @ fitted
        expected = np.diagonal(information, axis1=1, axis2=2) + 1e-6
        seen = np.diagonal(net.mT @ self.spread @ net, axis1=1, axis2=2)
        students = self.students[:, None]
        seen = np.maximum(seen - score**2 / np.maximum(students, 1), 0)
        trust = np.sqrt((students + PRIOR_STUDENTS) / (students * seen / expected + PRIOR_STUDENTS))
        return Net((score + np.matvec(information, in_model)) * trust, information)


class Sensitivity:
    """How a unit of log odds in each channel moves a cell's prediction, and the mastery after it."""

    def __init__(self, beliefs: Beliefs) -> None:
        cells, dynamics = beliefs.cells, beliefs.dynamics
        before, given, guess, know = beliefs.before, beliefs.given, beliefs.guess, beliefs.know
        self.chains = cells.chains
        predicted, mastered = beliefs.predicted, guess + beliefs.spread
        deviation = np.sqrt(predicted * (1 - predicted))
        self.error = (cells.correct - predicted) / deviation
        passed_on = (1 - dynamics.learn - dynamics.forget) * given * (1 - given)
        self.carried = passed_on / np.maximum(before * (1 - before), 1e-7)
        self.shown = beliefs.spread / deviation
        self.start = dynamics.start * (1 - dynamics.start)

        by_guess, by_know = guess * (1 - guess), cells.partners * know * (1 - know)
        surprise = (cells.correct - mastered) / (mastered * (1 - mastered))
        self.prediction, self.mastery = np.zeros((2, 5, len(cells)), np.float32)
        self.prediction[GUESS] = by_guess * (1 - before * cells.partners) / deviation
        self.prediction[KNOW] = by_know * before / deviation
        self.mastery[GUESS] = passed_on * (
            surprise * by_guess * (1 - cells.partners) - (cells.correct - guess)
        )
        self.mastery[KNOW] = passed_on * surprise * by_know
        self.mastery[LEARN] = (1 - given) * dynamics.learn * (1 - dynamics.learn)
        self.mastery[FORGET] = -given * dynamics.forget

    def columns(self, terms: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
        """The (columns, cells) columns of some terms, and their (columns, chains) scores.

        A term is (inputs, 5 channels) slopes, and the (inputs, its columns, cells) values that they act on.
        """
        bounds = starts_of(np.array([values.shape[1] for _, values in terms]))
        columns, pushed = np.empty((2, bounds[-1], len(self.error)), np.float32)
        change, scores = np.zeros((2, bounds[-1], len(self.chains)), np.float32)
        for (slopes, values), (start, stop) in zip(terms, pairwise(bounds), strict=True):
            np.einsum("ic,inc->nc", slopes @ self.prediction, values, out=columns[start:stop])
            np.einsum("ic,inc->nc", slopes @ self.mastery, values, out=pushed[start:stop])
            change[start:stop] = np.einsum("i,inc->nc", slopes[:, START], values[..., : len(self.chains)])
        change *= self.start
        for now, _ in self.chains.steps():
            change = change[:, : now.stop - now.start]
            columns[:, now] += self.shown[now] * change
            scores[:, : change.shape[1]] += columns[:, now] * self.error[now]
            change = self.carried[now] * change + pushed[:, now]
        return columns, scores


def marked(listed: Ints, parents: Ints) -> Floats:
    """(kcs, listed) 1 for each listed KC that is among its row's parents, and 0 for the others."""
    return ((listed[:, :, None] == parents[:, None]).any(axis=2) & (listed >= 0)).astype(np.float32)


def moments(parameters: Parameters, parents: Ints, listed: Ints, group: Group) -> Moments:
    """One group's sums for the (kcs, width) ``listed`` KCs, in a model that has these ``parents``."""
    lack, in_model = group.lack(listed), marked(listed, parents)
    prepared, used = group.prepared(listed, lack), in_model.any(axis=0)
    lack_in_model = lack[:, used] * in_model.T[used].take(group.cells.kc, axis=1)
    beliefs = Beliefs(group.given(parents), parameters)
    if beliefs.cells.shares_items:
        beliefs = Beliefs(beliefs.cells.with_partners(beliefs.before), parameters)
    cells, chains = beliefs.cells, beliefs.cells.chains
    # Support is a product, so a candidate counts only as far as the other parents are mastered.
    signals = np.multiply(lack, -NEED * (1 + cells.covariates[SUPPORT:, None]), out=lack)
    signals[:, used] /= 1 - NEED * lack_in_model
    candidates = np.pad(parameters.slopes[:, SUPPORT:].T, ((0, 0), (0, 1))), signals
    columns, scores = Sensitivity(beliefs).columns([*_rival_terms(group, parents, cells), candidates])
    scores = np.vstack([scores, np.ones((1, len(chains)), np.float32)])
    spread = GroupedSums(chains.kc).products(scores, len(listed))
    information = GroupedSums(cells.kc).products(columns, len(listed))
    return Moments(spread[:, -1, -1], prepared, spread[:, -1, :-1], information, spread[:, :-1, :-1])


def _rival_terms(group: Group, parents: Ints, supported: Cells) -> list[tuple[Floats, Floats]]:
    """The other explanations, each with a free coefficient for every KC."""
    ones = np.ones((1, len(supported)), np.float32)
    rivals = np.vstack([ones, supported.covariates[:SUPPORT], group.place, group.other_mastery(parents)])
    everywhere = np.stack([group.ability(parents[:, :0]), group.other_mastery(parents[:, :0])])
    by_channel = [
        (channel, values) for values in (everywhere, rivals) for channel in (GUESS, KNOW, START, LEARN)
    ]
    by_channel.append((FORGET, ones))
    if group.log_shares_items:
        # An item also fails for want of its other KCs, and of what those build on.
        support = supported.covariates[SUPPORT:].mean(axis=0)
        of_partners = (np.bincount(supported.answer, support)[supported.answer] - support).astype(np.float32)
        by_channel += [(channel, group.cells.partners[None] - 1) for channel in (GUESS, KNOW, START, LEARN)]
        by_channel += [(channel, of_partners[None]) for channel in (GUESS, KNOW)]
    return [(np.eye(5, dtype=np.float32)[[channel]], values[None]) for channel, values in by_channel]
