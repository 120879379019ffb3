"""Knowledge tracing behind a *gate*, which opens once a student has all of a KC's prerequisites.

A chain's hidden state is whether the KC is mastered and whether its gate is open. A shut gate lowers the log
odds of each channel. It opens once, at a moment whose distribution comes from the prerequisites, so the
likelihood is linear in the chance that it is open at each answer.

An axis named ``mastered`` is (no, yes), and one named ``gate`` is (shut, open).
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kcgraph.arrays import Floats, sigmoid
from kcgraph.kt.mastery import FORGET, GUESS, KNOW, LEARN, START, Cells

SHUT, OPEN = range(2)
MOST_OPEN, OWN_OPENING = 0.98, 0.003
"""Any gate may be shut, and may open by itself at any answer. So no one chain can be very surprising."""


@dataclass(frozen=True, eq=False)
class Parameters:
    """Log odds, in float32."""

    levels: Floats
    """(5 channels, kcs) Behind an open gate. That of ``KNOW`` is what mastery adds to that of ``GUESS``."""
    means: Floats
    spreads: Floats
    """(5 channels,) The mean and standard deviation of the levels, over the KCs of the course."""
    ease: Floats
    """(items,)"""
    slopes: Floats
    """(4 channels, covariates) Forgetting has none."""
    gate: Floats
    """(4 channels,) What a shut gate takes away."""
    blend: float
    """The share that a prerequisite's mastery has in its signal. The rest is its amount of practice."""

    @property
    def log_odds(self) -> Floats:
        """(4 channels, gate, kcs) For an average student and item."""
        levels = self.levels[:FORGET].copy()
        levels[KNOW] += levels[GUESS]
        return np.stack([levels - self.gate[:, None], levels], axis=1)


class Beliefs:
    """The forward and backward passes over some cells.

    Values behind a shut gate leave out the chance that it is shut, and all are scaled by the chances of the
    answers so far. So they also give the likelihood of the gate's opening at any other moment.
    """

    def __init__(self, cells: Cells, parameters: Parameters, readiness: Floats) -> None:
        """``readiness`` (cells,) is the chance that the student has all prerequisites."""
        self.cells, self.sign = cells, 2 * cells.correct - 1
        log_odds = np.empty((4, 2, len(cells)), np.float32)
        levels = parameters.log_odds[:, OPEN].take(cells.kc, axis=1)
        np.add(levels, parameters.slopes @ cells.covariates, out=log_odds[:, OPEN])
        log_odds[:START, OPEN] += parameters.ease.take(cells.item)
        np.subtract(log_odds[:, OPEN], parameters.gate[:, None], out=log_odds[:, SHUT])
        log_odds[:START] *= self.sign
        self._own_fit = _to_chances(log_odds[:START], 0.003)
        """(mastered, gate, cells) The chance of the cell's result, if the item's other KCs are mastered."""
        self._start = _to_chances(log_odds[START, :, : len(cells.chains)], 1e-3)
        self._learn = _to_chances(log_odds[LEARN], 2e-4)
        self._forget = sigmoid(parameters.levels[FORGET]).take(cells.kc)
        self._fit = fit = self._own_fit.copy()
        if cells.shares_items:
            fit[1] += (1 - cells.partners) * (fit[0] - fit[1])
        self.shut = 1 - MOST_OPEN * readiness
        """(cells,) The chance that the gate is shut, whatever the chain's results."""
        self._opens, self.chance = np.empty((2, len(cells)), np.float32)
        """(cells,) That the gate opens just then; and of the cell's result, from the earlier ones."""
        self._before, self._given, self._after = np.empty((3, *fit.shape), np.float32)
        """(mastered, gate, cells) Before the result, given it, and after learning from it."""
        self._forward()

    @classmethod
    def settled(cls, cells: Cells, parameters: Parameters, readiness: Floats) -> Beliefs:
        """Each KC's reading of a shared item depends on the others', so they are read again in turn."""
        beliefs = cls(cells, parameters, readiness)
        for _ in range(2 if cells.shares_items else 0):
            beliefs = cls(cells.with_partners(beliefs.predicted_mastery), parameters, readiness)
        return beliefs

    def _forward(self) -> None:
        shut = self.shut
        for now, earlier in self.cells.chains.steps():
            before, given, after = self._before[..., now], self._given[..., now], self._after[..., now]
            if now.start:
                np.minimum(shut[now], (1 - OWN_OPENING) * shut[earlier], out=shut[now])
                opens = np.subtract(shut[earlier], shut[now], out=self._opens[now])
                before[:] = self._after[..., earlier]
                before[:, OPEN] += opens * before[:, SHUT]
            else:
                before[0], before[1] = 1 - self._start, self._start
                before[:, OPEN] *= 1 - shut[now]
            np.multiply(before, self._fit[..., now], out=given)
            by_gate = given[0] + given[1]
            given /= np.add(by_gate[OPEN], shut[now] * by_gate[SHUT], out=self.chance[now])
            gain = given[0] * self._learn[:, now] - given[1] * self._forget[now]
            np.subtract(given[0], gain, out=after[0])
            np.add(given[1], gain, out=after[1])
        self._fit /= self.chance

    def _backward(self, fit: Floats) -> tuple[Floats, Floats]:
        """(mastered, gate, cells) The likelihood of the later results: before learning, and after it."""
        given, after = np.empty((2, *fit.shape), np.float32)
        after[:, SHUT], after[:, OPEN] = self.shut, 1
        for now, earlier in reversed(list(self.cells.chains.steps())):
            lacking, mastered = after[..., now]
            rise = mastered - lacking
            np.add(lacking, self._learn[:, now] * rise, out=given[0, :, now])
            np.subtract(mastered, self._forget[now] * rise, out=given[1, :, now])
            if now.start:
                message = np.multiply(given[..., now], fit[..., now], out=after[..., earlier])
                message[:, SHUT] += self._opens[now] * message[:, OPEN]
        return given, after

    @cached_property
    def _later(self) -> tuple[Floats, Floats]:
        return self._backward(self._fit)

    @property
    def predicted_mastery(self) -> Floats:
        """(cells,) From the earlier results alone."""
        return self._before[1, OPEN] + self.shut * self._before[1, SHUT]

    def hindsight(self) -> Floats:
        """(cells,) Mastery after each cell, given all results of its chain.

        A shared item counts only once it is past, since its result may be the dependent KC's.
        """
        if self.cells.shares_items:
            later = self._backward(np.where(self.cells.is_shared, np.float32(1), self._fit))[1]
        else:
            later = self._later[1]
        lacking, mastered = np.einsum("mgc,mgc->mc", self._after, later)
        return mastered / (lacking + mastered)

    def pull(self) -> Floats:
        """(cells,) The derivative of the log-likelihood by the chance that the gate is open at the cell."""
        (given, after), entering = self._later, self._before[:, SHUT].copy()
        entering[:, : len(self.cells.chains)] = 1 - self._start[OPEN], self._start[OPEN]
        entering *= self._fit[:, OPEN]
        entering *= given[:, OPEN]
        entering -= self._after[:, SHUT] * after[:, OPEN]
        return entering[0] + entering[1]

    def scores(self) -> Floats:
        """(5 channels, gate, cells) The derivative of the log-likelihood by each log odds."""
        (given, after), cells = self._later, self.cells
        scores, first = np.empty((5, 2, len(cells)), np.float32), slice(len(cells.chains))
        share = np.multiply(self._given, given, out=scores[:START])
        scores[START] = 0
        scores[START, :, first] = share[1, :, first] - self._start * share[..., first].sum(axis=0)
        if cells.shares_items:
            held_back = share[1] * (1 - cells.partners * self._own_fit[1] / (self._fit[1] * self.chance))
            share += [held_back, -held_back]
        share *= 1 - self._own_fit
        share *= self.sign
        np.multiply(self._given, after[1] - after[0], out=scores[LEARN:])
        scores[LEARN] *= self._learn * (1 - self._learn)
        scores[FORGET] *= -self._forget
        return scores


def _to_chances(log_odds: Floats, margin: float) -> Floats:
    """The logistic function, in place, drawn in from 0 and 1 by a margin."""
    log_odds *= 0.5
    np.tanh(log_odds, out=log_odds)
    log_odds *= 0.5 - margin
    log_odds += 0.5
    return log_odds
