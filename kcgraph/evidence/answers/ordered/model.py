"""A graph's model of the answers, and its reading of a shard.

A KC's *signals* say how far a student has it at any moment. The *readiness* for another KC is the product of
its prerequisites' signals.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kcgraph.arrays import Floats, Ints, Pair, logit, sigmoid
from kcgraph.data.log import Log
from kcgraph.evidence.answers.ordered.fitting import Group, first_guess, fit, level_scores
from kcgraph.evidence.answers.ordered.gate import OPEN, SHUT, Beliefs, Parameters
from kcgraph.evidence.answers.ordered.visits import PARTNERS, Shard
from kcgraph.evidence.answers.support import padded
from kcgraph.graphs.dag import digraph
from kcgraph.kt.mastery import FORGET, GUESS, KNOW, LEARN, START

MASTERY, PRACTICE = range(2)
"""The signals: mastery given all of the KC's own answers, and as its amount of practice implies."""
NEED = 0.98
"""The share of its readiness that a KC loses with one prerequisite."""
TRAIT_VARIANCE = 0.3
"""That of the log odds of a student on one KC, beyond ability."""
ITERATIONS = 5, 4, 2
"""Of the fit: with no edges, with the first ones, and with later ones."""


@dataclass(frozen=True, eq=False)
class Reading:
    """What one model makes of a shard. It holds all that the tests need."""

    shard: Shard
    signals: Floats
    """(2, slots) Less ``usual``, so zero until a student has answered on the KC."""
    usual: Floats
    """(kcs,) Mastery at the start."""
    readiness: Floats
    """(visits,)"""
    weight: Floats
    """(visits,) The derivative of the log-likelihood by the readiness."""
    exactness: Floats
    """(visits,) How far that is the gate's exact pull. Where the gate is all but surely open, the pull rests
    on a few freak chains, so the scores of the levels that it would lower stand in."""
    scores: Floats
    """(4 channels, visits) The derivative by each log odds."""
    levels: Floats
    """(5 channels, chains) That by each level."""
    form: Floats
    """(chains,) How far the student's answers on all other KCs were above their predictions."""
    traits: Floats
    """(2, chains) The same on the chain's own unshared answers, for results and for pace of learning."""
    partners: Floats | None
    """(2, visits) Where any item has several KCs: the others' chance of mastery and readiness, less 1."""

    def factors(self, signals: Floats, kc: Ints, slots: Ints) -> Floats:
        """What the KCs in these slots leave of a dependent's readiness."""
        return 1 - NEED + NEED * (signals.take(slots, axis=-1) + self.usual.take(kc))

    def readiness_from(self, parents: Ints, signals: Floats) -> Floats:
        """(..., visits) That which the (..., slots) signals of these (kcs, width) parents give."""
        visits = self.shard.visits
        readiness = np.ones((*signals.shape[:-1], len(visits.kc)), np.float32)
        for column in parents.T:
            has = np.flatnonzero(column.take(visits.kc) >= 0)
            parent = column.take(visits.kc[has])
            readiness[..., has] *= self.factors(signals, parent, visits.slots_at(parent, visits.answer[has]))
        return readiness


@dataclass(frozen=True, eq=False)
class Model:
    """The parameters that were fitted for one graph."""

    parents: Ints
    """(kcs, width)"""
    parameters: Parameters
    readiness: Floats
    """(kcs,) The mean over the visits."""

    @classmethod
    def without_edges(cls, log: Log, sample: Sequence[Shard]) -> Model:
        """Fit the null model to a log, which has these shards."""
        groups = [Group(shard.cells, np.ones((2, len(shard.cells)), np.float32)) for shard in sample]
        parameters = fit(groups, first_guess(log, sample[0].cells), ITERATIONS[0], density=0)
        return cls(np.empty((len(log.kcs), 0), int), parameters, np.ones(len(log.kcs), np.float32))

    def refitted(self, edges: Sequence[Pair], sample: Sequence[Reading]) -> Model:
        """The model with these edges in place of its own, given its readings of some shards."""
        graph = digraph(len(self.parents), edges)
        parents = padded([list(graph.pred[kc]) for kc in graph])
        by_visit = [reading.readiness_from(parents, reading.signals) for reading in sample]
        kc, prior = np.hstack([each.shard.visits.kc for each in sample]), 0.5 ** (parents >= 0).sum(axis=1)
        total, visits = (
            np.bincount(kc, each, len(prior)) for each in (self.blend @ np.hstack(by_visit), None)
        )
        readiness = ((total + prior) / (visits + 1)).astype(np.float32)
        groups = [_group(each.shard, ready) for each, ready in zip(sample, by_visit, strict=True)]
        iterations, density = ITERATIONS[2 if self.parents.size else 1], len(edges) / len(parents)
        return Model(parents, fit(groups, self._shifted_to(readiness), iterations, density), readiness)

    def _shifted_to(self, readiness: Floats) -> Parameters:
        """The parameters that give each KC about the same rates with another mean readiness."""
        old, leak = self.parameters, np.exp(-self.parameters.gate)[:, None]
        shift = np.zeros_like(old.levels)
        shift[:FORGET] = np.log((leak + (1 - leak) * self.readiness) / (leak + (1 - leak) * readiness))
        shift[KNOW] -= shift[GUESS]
        return replace(old, levels=old.levels + shift, means=old.means + shift.mean(axis=1))

    def read_first(self, shard: Shard) -> Reading:
        """The reading of the model without edges."""
        return self._read(shard, np.ones_like(shard.visits.place), sigmoid(self.parameters.levels[START]))

    def read(self, earlier: Reading) -> Reading:
        """The reading of a shard, with the prerequisites' signals from an earlier one."""
        readiness = earlier.readiness_from(self.parents, self.blend @ earlier.signals)
        return self._read(earlier.shard, readiness, earlier.usual)

    def _read(self, shard: Shard, readiness: Floats, usual: Floats) -> Reading:
        visits, (cells, by_cell) = shard.visits, _group(shard, readiness[None])
        beliefs = Beliefs.settled(cells, self.parameters, by_cell[0])
        cells, scores = beliefs.cells, beliefs.scores().sum(axis=1)
        by_visit = visits.by_visit(scores[:FORGET])
        exactness = 1 - readiness * (1 + self.readiness.take(visits.kc)) / 2
        weight = self.parameters.gate @ by_visit
        weight += exactness * (visits.by_visit(beliefs.pull()) - weight)
        partners = None
        if cells.shares_items:
            partners = np.array([cells.partners - 1, cells.covariates[PARTNERS]]).take(visits.first, axis=1)
        signals = np.zeros((2, len(visits.since)), np.float32)
        for signal, values in zip(signals, (beliefs.hindsight(), self._by_practice(beliefs)), strict=True):
            signal[visits.slot] = values.take(visits.last) - usual.take(visits.kc)
        levels = cells.chains.sums(level_scores(scores)).take(visits.chain, axis=1)
        form, traits = _standing(shard, beliefs, scores)
        return Reading(
            replace(shard, cells=cells),
            signals,
            usual,
            readiness,
            weight,
            exactness,
            by_visit,
            levels,
            form,
            traits,
            partners,
        )

    def _by_practice(self, beliefs: Beliefs) -> Floats:
        """(cells,) The mastery that is expected after each cell, whatever the results."""
        chains, fails = beliefs.cells.chains, 1 - sigmoid(self.parameters.log_odds)

        def failing(channel: int, kc: Ints) -> Floats:
            ready, unready = fails[channel, OPEN].take(kc), fails[channel, SHUT].take(kc)
            return ready + beliefs.shut[: len(kc)] * (unready - ready)

        lacking = failing(LEARN, beliefs.cells.kc)
        for now, earlier in chains.steps():
            lacking[now] *= lacking[earlier] if now.start else failing(START, chains.kc)
        return 1 - lacking

    @property
    def blend(self) -> Floats:
        """(2,) The share that each signal has in a prerequisite's effect."""
        return np.array([self.parameters.blend, 1 - self.parameters.blend], np.float32)

    def usual_effects(self, answers: Floats) -> Floats:
        """(kcs,) What the gate adds to the log odds of a right answer, after so many answers on each KC."""
        guess, know, start, learn = sigmoid(self.parameters.log_odds)
        mastery = 1 - (1 - start) * (1 - learn) ** answers
        lacking, ready = logit(guess + (know - guess) * mastery)
        return np.maximum(ready - lacking, 0.01, dtype=np.float32, casting="same_kind")


def _group(shard: Shard, readiness: Floats) -> Group:
    """The shard's cells with this (signals, visits) readiness, which tells on an item's other KCs too."""
    cells, readiness = shard.cells, readiness.take(shard.visits.visit, axis=1)
    if cells.shares_items:
        own, covariates = readiness.mean(axis=0) - 1, cells.covariates.copy()
        covariates[PARTNERS] = np.bincount(cells.answer, own)[cells.answer] - own
        cells = replace(cells, covariates=covariates)
    return Group(cells, readiness)


def _standing(shard: Shard, beliefs: Beliefs, scores: Floats) -> tuple[Floats, Floats]:
    """The ``form`` and ``traits`` of a reading, from the (5 levels, cells) scores."""
    cells, visits, misses = beliefs.cells, shard.visits, 1 - beliefs.chance
    # Rough, as they only shrink the traits: a result tells of its level, and a lacking answer of the pace.
    information = 0.8 * beliefs.chance * misses, 0.12 * (1 - beliefs.predicted_mastery)
    values = np.array(
        [scores[GUESS], scores[START] + scores[LEARN], *information, *[beliefs.sign * misses] * 2]
    )
    if cells.shares_items:
        values[:4] *= ~cells.is_shared
        values[-1] /= np.bincount(cells.answer)[cells.answer]
    sums = cells.chains.sums(values).take(visits.chain, axis=1)
    others = np.bincount(visits.student, sums[-1])[visits.student] - sums[-2]
    form = others / np.sqrt(np.bincount(visits.student))[visits.student]
    return form.astype(np.float32), sums[:2] / (1 + TRAIT_VARIANCE * sums[2:4])
