"""A hidden Markov model of mastery, whose probabilities depend on the KC, the item and some covariates.

Each probability is a *channel*: the logistic function of a level for the KC, plus slopes times covariates,
plus the item's ease in the two channels that give a result. An item with several KCs needs them all.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kcgraph.arrays import Bools, Floats, Ints, sigmoid
from kcgraph.data.log import Log
from kcgraph.kt.chain import Chains, Dynamics, backward, forward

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
