"""The sums from which the gain of every set of a KC's candidate prerequisites follows.

A set's *score* on a chain is what its readiness, in place of the model's own, adds to the log-likelihood to
first order. Both are taken about their means, so that the KC's usual results stay as they are.

Where the score is the gate's exact pull, or a short chain turns on the one event of learning, the likelihood
itself is linear in the readiness: the gain is ``log(1 + score)``. A long chain of small results gains
``score - score² / 2``. Each is ``score - column² / 2`` for a deviance residual, which is the set's column.
That keeps the evidence of the few students who are ready for a KC that most are not.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from operator import iadd
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array

from kcgraph.arrays import Floats, Ints
from kcgraph.evidence.answers.ordered.gate import Parameters
from kcgraph.evidence.answers.ordered.model import PRACTICE, Model, Reading
from kcgraph.evidence.answers.ordered.screen import nuisance_columns
from kcgraph.evidence.answers.ordered.visits import Block
from kcgraph.kt.mastery import GUESS, KNOW, LEARN, START
from kcgraph.optimizer.table import members

RIVALS = MISFIT, RESULTS, PACE, EXPOSURE, CARRY_OVER = range(5)
"""Each candidate has a column for each way in which it can go with a KC that does not need it."""
BENDS, HALF_BENT = (0.05, 0.8), 12
"""From 0 for a long chain's gain to 1 for a short one's; and the length of a chain that is half way."""
LEAST_RATIO = 0.05
"""That of a chain's likelihood to the model's own, where a linear one would fall below zero."""


@dataclass(frozen=True, eq=False)
class Shortlist:
    """Each KC's candidates, under one model."""

    model: Model
    candidates: Ints
    """(kcs, width) Padded with -1."""
    readiness: Floats
    """(kcs, sets) The mean over the KC's visits."""

    @classmethod
    def of(cls, model: Model, candidates: Ints, sample: Sequence[Reading]) -> Shortlist:
        """The means are taken from the model's readings of some shards."""
        total = np.tile(0.5 ** members(candidates.shape[1]).sum(axis=1), (len(candidates), 1))
        for reading in sample:
            visits, factors = reading.shard.visits, _Seen.of(model, candidates, reading).factors
            for block in visits.blocks(total.shape[1]):
                sets = _set_sums(np.ones_like(visits.place), factors, block)
                total[block.kcs] += np.add.reduceat(sets, block.kc_start[:-1])
        return cls(model, candidates, (total / total[:, :1]).astype(np.float32))

    def sums(self, reading: Reading) -> SetSums:
        """What one shard adds."""
        visits, (kcs, sets) = reading.shard.visits, self.readiness.shape
        seen, kc = _Seen.of(self.model, self.candidates, reading), visits.kc.take(visits.chain_start[:-1])
        # A score times its chain's bend is the relative change in the likelihood.
        length = reading.shard.cells.chains.length.take(visits.chain).astype(np.float32)
        counts = np.diff(visits.chain_start)
        bend = np.maximum(BENDS[1] / (1 + (length / HALF_BENT) ** 2), BENDS[0])
        bend += (1 - bend) * visits.by_chain(reading.exactness) / counts
        weight = reading.weight * bend.repeat(counts)
        none = visits.by_chain(weight * (self.model.readiness.take(visits.kc) - reading.readiness))
        own = -_deviance(none.copy()) / bend
        head = [np.ones_like(own), own, reading.levels, nuisance_columns(reading, reading.weight)]
        columns = np.vstack([*head, *_on_shared_items(reading, seen), *_rivals(reading, seen)]).T.copy()
        sums = SetSums(*(np.zeros((kcs, *shape), np.float32) for shape in _shapes(columns.shape[1], sets)))
        for block in visits.blocks(sets):
            chains, change = block.chains, _set_sums(weight, seen.factors, block)
            change -= change[:, :1] * self.readiness.take(kc[chains], axis=0)
            change += none[chains, None]
            unbend = 1 / bend[chains]
            scores = [unbend[run] @ change[run] for _, run in block]
            _deviance(change)
            change *= unbend[:, None]
            change += own[chains, None]
            sums.add(block, columns[chains], change, np.array(scores))
        return sums


def rival_columns(head: int, rival: int, width: int) -> Ints:
    """Where one rival's columns are, among so many."""
    return np.arange(width) + head - (len(RIVALS) - rival) * width


def _shapes(head: int, sets: int) -> list[tuple[int, ...]]:
    return [(head, head), (head, sets), (sets,)]


@dataclass(frozen=True, eq=False)
class SetSums:
    """For each KC, the products of its columns over the chains. A set's column is taken from no parents.

    The *head* columns are 1, that of the model's own parents, the five levels', the nuisance columns, and
    each of ``RIVALS`` for each candidate. A set's product with 1 is its score.
    """

    head: Floats
    """(kcs, head, head)"""
    cross: Floats
    """(kcs, head, sets)"""
    squares: Floats
    """(kcs, sets)"""

    @property
    def students(self) -> Floats:
        """(kcs,) Those who met each."""
        return self.head[:, 0, 0]

    def __iadd__(self, other: SetSums) -> SetSums:
        return SetSums(*map(iadd, vars(self).values(), vars(other).values()))

    def add(self, block: Block, head: Floats, sets: Floats, scores: Floats) -> None:
        """Fill in the KCs of a block, from its (chains, columns) and its (kcs, sets) scores."""
        width = sets.shape[1].bit_length() - 1
        singles, misfit = 1 << np.arange(width), rival_columns(head.shape[1], MISFIT, width)
        head[:, misfit] = sets[:, singles]
        for kc, run in block:
            np.dot(head[run].T, head[run], out=self.head[kc])
            np.dot(head[run].T, sets[run], out=self.cross[kc])
            np.einsum("cs,cs->s", sets[run], sets[run], out=self.squares[kc])
        own, scores, kcs = -scores[:, 0], scores - scores[:, :1], block.kcs
        self.cross[kcs, 0] = scores
        for rows in (self.head, self.head.mT):
            rows[kcs, 0, 1], rows[kcs[:, None], 0, misfit] = own, scores[:, singles]

    def with_prior(self, parameters: Parameters) -> SetSums:
        """With the course's distribution of levels, which holds a KC's own back from explaining all."""
        head, levels, precision = self.head.copy(), 2 + np.arange(5), parameters.spreads**-2
        head[:, levels, levels] += precision
        head[:, 0, levels] -= precision * (parameters.levels.T - parameters.means)
        head[:, levels, 0] = head[:, 0, levels]
        return replace(self, head=head)


class _Seen(NamedTuple):
    """(width, visits) Each visit's candidates, as they stand when it begins."""

    kc: Ints
    slots: Ints
    factors: Floats
    """What each leaves of the readiness."""

    @classmethod
    def of(cls, model: Model, candidates: Ints, reading: Reading) -> _Seen:
        visits = reading.shard.visits
        kc = candidates.T.take(visits.kc, axis=1)
        slots = visits.slots_at(kc, visits.answer)
        return cls(kc, slots, reading.factors(model.blend @ reading.signals, kc, slots))


def _deviance(change: Floats) -> Floats:
    """From relative changes in the likelihood to their deviance residuals, in place."""
    np.maximum(change, LEAST_RATIO - 1, out=change)
    size = np.log(change + 1)
    size -= change
    size *= -2
    return np.copysign(np.sqrt(np.abs(size, out=size), out=size), change, out=change)


def _set_sums(weight: Floats, factors: Floats, block: Block) -> Floats:
    """(chains, sets) The sum over a chain's visits of their weight times the set's readiness.

    Readiness is that of the set's low bits times that of its high ones, so one product of matrices gives all.
    """
    run, count, bits = block.visits, len(block.chain_start) - 1, (len(factors) * 2 + 1) // 3
    low = _products(np.ones_like(weight[run]), factors[:bits, run]).T
    high = _products(weight[run], factors[bits:, run]).T
    rows = np.arange(count * high.shape[1], dtype=np.int32).reshape(count, -1)
    rows = rows.repeat(np.diff(block.chain_start), axis=0)
    starts = np.arange(0, rows.size + 1, rows.shape[1], dtype=np.int32)
    by_high = csc_array((high.ravel(), rows.ravel(), starts), (count * high.shape[1], len(high)))
    return (by_high @ low).reshape(count, -1)


def _products(weight: Floats, factors: Floats) -> Floats:
    """(2 ** width, visits) The weight times the product of each subset of the factors."""
    products = np.empty((2 ** len(factors), len(weight)), np.float32)
    products[0] = weight
    for bit, factor in enumerate(factors):
        np.multiply(products[: 2**bit], factor, out=products[2**bit : 2 ** (bit + 1)])
    return products


def _on_shared_items(reading: Reading, seen: _Seen) -> Iterator[Floats]:
    """More nuisance columns. An item that has the candidate too needs it, whether or not this KC does."""
    if reading.partners is not None:
        visits = reading.shard.visits
        following = visits.since.take(seen.slots + 1, mode="clip")
        is_tagged = following == seen.kc * np.int64(visits.span) + visits.answer + 1
        for channel in (GUESS, KNOW, LEARN):
            on_item = is_tagged * reading.scores[channel]
            yield from (visits.by_chain(on_item), visits.by_chain(on_item * seen.factors))


def _rivals(reading: Reading, seen: _Seen) -> Floats:
    """(rivals, width, chains) Those of ``MISFIT`` are left for the columns of the sets of one."""
    visits, levels, weight = reading.shard.visits, reading.levels, reading.weight
    first, students = visits.chain_start[:-1], visits.student.max() + 1
    traits = np.zeros((2, len(reading.usual) * students), np.float32)
    traits[:, visits.kc.take(first) * students + visits.student] = reading.traits
    rivals = np.empty((len(RIVALS), len(seen.kc), len(first)), np.float32)
    rivals[EXPOSURE] = visits.by_chain(weight * (reading.signals[PRACTICE] != 0).take(seen.slots))
    rivals[RESULTS : PACE + 1] = traits.take(seen.kc.take(first, axis=1) * students + visits.student, axis=1)
    rivals[RESULTS] *= levels[GUESS]
    rivals[PACE] *= levels[START] + levels[LEARN]
    rivals[CARRY_OVER] = levels[START] * (seen.factors.take(first, axis=1) - 1)
    return rivals
