"""The score tests, as sums over students.

A *column* has, for each chain, the derivative of its log-likelihood by one coefficient. Its sum is the score,
and its products with the other columns estimate the information, whatever the dependence within a chain.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from operator import iadd
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array, csr_array

from kcgraph.arrays import Floats, Ints
from kcgraph.evidence.answers.ordered.model import MASTERY, NEED, PARTNERS, PRACTICE, Model, ShardFit, Visits
from kcgraph.kt.mastery import FORGET, GUESS, KNOW, LEARN, START

RIDGE = 0.3
"""The prior precision of a nuisance coefficient."""
LEAST_INFORMATION = 0.05
"""A pair with less has no data: its standard error is over four times a typical effect."""
BLOCK_VALUES = 400_000
"""Chains are scored a block at a time, so that the block stays in the cache."""
STRIPE = 32
"""So many KCs' signals are transposed at once, for the same reason."""
RIVALS = MISFIT, RESULTS, PACE, EXPOSURE, CARRY_OVER = range(5)
"""Each candidate has a column for each way in which it can go with a KC that does not need it."""


class PairTests(NamedTuple):
    """(prerequisite, dependent) arrays. A coefficient of 1 is the effect of a typical prerequisite."""

    coefficient: Floats
    error: Floats
    """Infinite for a pair with no data."""
    students: Floats

    @property
    def z(self) -> Floats:
        return self.coefficient / self.error


@dataclass(frozen=True, eq=False)
class Screen:
    """The sums of a quick test of each KC as one more prerequisite of every other. Rows are dependents."""

    size: int
    """The number of KCs in the log."""
    kcs: Ints
    """(met,) Those that the rows and columns stand for."""
    products: Floats
    """(met, 3 + nuisance, met) The students who met both KCs. Then the prerequisite's column times itself,
    1, and each nuisance column."""
    nuisance: Floats
    """(met, 1 + nuisance, 1 + nuisance)"""

    @classmethod
    def of(cls, model: Model, reading: ShardFit) -> Screen:
        visits = reading.visits
        ready = model.mechanism @ reading.scores[:FORGET] * (1 + model.blend @ reading.covariates[:PARTNERS])
        nuisance = np.vstack([np.ones(len(visits.student), np.float32), _nuisance(reading, ready)])
        kcs, first = visits.runs
        table = _by_bin(visits, NEED * model.blend @ reading.signals)
        met = np.zeros((len(kcs), visits.student.max() + 1), np.float32)
        met[np.repeat(np.arange(len(kcs)), np.diff(first)), visits.student] = 1
        products = np.empty((len(kcs), 2 + len(nuisance), len(kcs)), np.float32)
        products[:, 0], gram = met @ met.T, np.empty((len(kcs), len(nuisance), len(nuisance)))
        blocks = _by_kc(visits, len(kcs), partial(_pair_columns, visits, ready, table))
        for sums, own_gram, (_, chains, columns) in zip(products, gram, blocks, strict=True):
            own = nuisance[:, chains]
            sums[1] = np.einsum("ck,ck->k", columns, columns)
            sums[2:], own_gram[:] = own @ columns, own @ own.T
        return cls(len(reading.usual), kcs, products, gram)

    def __iadd__(self, other: Screen) -> Screen:
        if len(self.kcs) < self.size:
            products = np.zeros((self.size, self.products.shape[1], self.size), np.float32)
            nuisance = np.zeros((self.size, *self.nuisance.shape[1:]))
            return iadd(iadd(Screen(self.size, np.arange(self.size), products, nuisance), self), other)
        self.nuisance[other.kcs] += other.nuisance
        if len(other.kcs) == self.size:
            self.products[:] += other.products
        else:
            is_met = np.isin(self.kcs, other.kcs)
            column, mask = np.cumsum(is_met) - 1, is_met.astype(np.float32)
            for kc, sums in zip(other.kcs, other.products, strict=True):
                self.products[kc] += sums.take(column, axis=1) * mask
        return self

    def tests(self) -> PairTests:
        """Each pair's coefficient, net of the nuisance columns."""
        score, information, students = np.zeros((3, self.size, self.size), np.float32)
        inverses = np.linalg.inv(self.nuisance[:, 1:, 1:] + RIDGE * np.eye(self.nuisance.shape[1] - 1))
        for kc, sums, gram, inverse in zip(self.kcs, self.products, self.nuisance, inverses, strict=True):
            fitted = inverse @ sums[3:]
            students[kc, self.kcs], score[kc, self.kcs] = sums[0], sums[2] - gram[0, 1:] @ fitted
            information[kc, self.kcs] = sums[1] - (fitted * (sums[3:] + RIDGE * fitted)).sum(axis=0)
        np.fill_diagonal(information, 0)
        information[information < LEAST_INFORMATION] = 0
        with np.errstate(divide="ignore"):
            return PairTests(
                (score / np.where(information, information, np.inf)).T, information.T**-0.5, students.T
            )


@dataclass(frozen=True, eq=False)
class SetSums:
    """For each KC, the sums from which the gain of every set of its candidates follows.

    The *head* columns are 1, that of the model's own parents, the nuisance columns, and each of ``RIVALS``
    for each candidate. There is one more column for each set, whose readiness is the product of its members'.
    """

    head: Floats
    """(kcs, head, head)"""
    cross: Floats
    """(kcs, head, sets)"""
    squares: Floats
    """(kcs, sets)"""
    null: Floats
    """(kcs, 2 + nuisance, 2 + nuisance) Like the start of ``head``, in the model with no prerequisites."""
    totals: Floats
    """(kcs, 2 + width) Over the visits: 1, the KC's own mastery, and the readiness from each candidate."""

    def __iadd__(self, other: SetSums) -> SetSums:
        return SetSums(*map(iadd, vars(self).values(), vars(other).values()))

    @classmethod
    def of(cls, model: Model, candidates: Ints, reading: ShardFit) -> SetSums:
        visits, (kcs, width) = reading.visits, candidates.shape
        weight, own = model.mechanism @ reading.scores[:FORGET], candidates.T.take(visits.kc, axis=1)
        slots = visits.slots_at(own, visits.answer)
        factors = 1 - NEED * (1 - (model.blend @ reading.signals).take(slots) - reading.usual.take(own))
        in_model = (candidates[:, :, None] == model.parents[:, None]).any(axis=2) & (candidates >= 0)
        lack = model.strength * (np.where(in_model.T.take(visits.kc, axis=1), factors, 1).prod(axis=0) - 1)
        head, null = (_basis(model, each, lack) for each in (reading, reading.plain or reading))
        rivals = _rivals(reading, own, slots, factors, weight)
        head = np.vstack([head, *_on_shared_items(reading, own, slots, factors), *rivals])
        sums = cls(
            head=np.zeros((kcs, len(head), len(head)), np.float32),
            cross=np.zeros((kcs, len(head), 2**width), np.float32),
            squares=np.zeros((kcs, 2**width), np.float32),
            null=np.zeros((kcs, len(null), len(null)), np.float32),
            totals=_totals(reading, factors),
        )
        for kc, chains, sets in _by_kc(visits, 2**width, partial(_set_columns, visits, weight, factors)):
            sums.head[kc], sums.cross[kc] = head[:, chains] @ head[:, chains].T, head[:, chains] @ sets
            sums.squares[kc] = np.einsum("cs,cs->s", sets, sets)
            sums.null[kc] = null[:, chains] @ null[:, chains].T
        return sums


def _by_kc(
    visits: Visits, width: int, columns_of: Callable[[slice], Floats]
) -> Iterator[tuple[int, slice, Floats]]:
    """Each KC that these students met, with its chains and their (chains, width) columns."""
    kcs, first = visits.runs
    opens = np.flatnonzero(np.diff(first[:-1] * width // BLOCK_VALUES, prepend=-1))
    for start, stop in pairwise([*opens.tolist(), len(kcs)]):
        bounds = first[start : stop + 1].tolist()
        block = columns_of(slice(bounds[0], bounds[-1]))
        for kc, (low, high) in zip(kcs[start:stop].tolist(), pairwise(bounds), strict=True):
            yield kc, slice(low, high), block[low - bounds[0] : high - bounds[0]]


def _by_bin(visits: Visits, signal: Floats) -> Floats:
    """(bins, kcs) The signals of the KCs that were met, as each bin opens."""
    by_kc = np.repeat(signal, visits.bins[1]).reshape(len(visits.runs[0]), -1)
    table = np.empty(by_kc.shape[::-1], np.float32)
    for first in range(0, len(by_kc), STRIPE):
        table[:, first : first + STRIPE] = by_kc[first : first + STRIPE].T
    return table


def _pair_columns(visits: Visits, weight: Floats, table: Floats, chains: slice) -> Floats:
    """(chains, kcs) The sum over a chain's visits of their weight times each KC's signal."""
    bounds = visits.chain_start[chains.start : chains.stop + 1]
    run, shape = slice(bounds[0], bounds[-1]), (len(bounds) - 1, len(table))
    return csr_array((weight[run], visits.bins[0][run], (bounds - bounds[0]).astype(np.int32)), shape) @ table


def _set_columns(visits: Visits, weight: Floats, factors: Floats, chains: slice) -> Floats:
    """(chains, sets) The sum over a chain's visits of their weight times the set's readiness less 1.

    Readiness is that of the set's low bits times that of its high ones, so one product of matrices gives all.
    """
    bounds = visits.chain_start[chains.start : chains.stop + 1]
    run, count, bits = slice(bounds[0], bounds[-1]), len(bounds) - 1, len(factors) * 2 // 3
    low = _products(np.ones_like(weight[run]), factors[:bits, run]).T
    high = _products(weight[run], factors[bits:, run]).T
    rows = np.arange(count * high.shape[1], dtype=np.int32).reshape(count, -1).repeat(np.diff(bounds), axis=0)
    starts = np.arange(0, rows.size + 1, rows.shape[1], dtype=np.int32)
    by_high = csc_array((high.ravel(), rows.ravel(), starts), (count * high.shape[1], len(high)))
    sets = (by_high @ low).reshape(count, -1)
    sets -= sets[:, :1].copy()
    return sets


def _totals(reading: ShardFit, factors: Floats) -> Floats:
    visits, plain = reading.visits, reading.plain or reading
    mastery = plain.signals[MASTERY, visits.slot] + plain.usual[visits.kc]
    (kcs, first), totals = visits.runs, np.zeros((len(plain.usual), 2 + len(factors)))
    values = np.vstack([np.ones_like(mastery), mastery, factors])
    totals[kcs] = np.add.reduceat(values, visits.chain_start[first[:-1]], axis=1).T
    return totals


def _basis(model: Model, reading: ShardFit, lack: Floats) -> Floats:
    """(columns, chains) 1, the column of the (visits,) ``lack`` of the model's own parents, and nuisance."""
    visits, weight = reading.visits, model.mechanism @ reading.scores[:FORGET]
    own = visits.by_chain(weight * lack)
    return np.vstack([np.ones_like(own), own, visits.by_chain(reading.scores), _nuisance(reading, weight)])


def _on_shared_items(reading: ShardFit, own: Ints, slots: Ints, factors: Floats) -> Iterator[Floats]:
    """More nuisance columns. An item that has the candidate too needs it, whether or not this KC does."""
    if reading.partners is not None:
        visits = reading.visits
        is_tagged = visits.since.take(slots + 1, mode="clip") == own * visits.span + visits.answer + 1
        for channel in (GUESS, KNOW, LEARN):
            on_item = is_tagged * reading.scores[channel]
            yield from (visits.by_chain(on_item), visits.by_chain(on_item * factors))


def _nuisance(reading: ShardFit, weight: Floats) -> Floats:
    """(columns, chains) What a prerequisite's column would be if it merely followed each covariate."""
    visits = reading.visits
    overall = visits.by_chain(weight)
    followed = visits.by_chain(weight * np.vstack([reading.covariates[PARTNERS:], visits.place]))
    columns = [overall, overall * reading.form, followed]
    if reading.partners is not None:
        partners = reading.partners - 1, reading.covariates[PARTNERS]
        columns += [visits.by_chain(reading.scores[:FORGET] * values) for values in partners]
    return np.vstack(columns)


def _rivals(reading: ShardFit, own: Ints, slots: Ints, factors: Floats, weight: Floats) -> Floats:
    """(rivals, width, chains) From each visit's candidates, their slots and the readiness that they give."""
    visits = reading.visits
    first, levels = visits.chain_start[:-1], visits.by_chain(reading.scores)
    traits = np.zeros((2, len(reading.usual), visits.student.max() + 1), np.float32)
    traits[:, visits.kc[first], visits.student] = reading.traits
    rivals = np.empty((len(RIVALS), len(own), len(first)), np.float32)
    rivals[MISFIT] = visits.by_chain(weight * (factors - 1))
    rivals[EXPOSURE] = visits.by_chain(weight * (reading.signals[PRACTICE] != 0).take(slots))
    rivals[RESULTS : PACE + 1] = traits[:, own[:, first], visits.student]
    rivals[RESULTS] *= levels[GUESS] + levels[KNOW]
    rivals[PACE] *= levels[START] + levels[LEARN]
    rivals[CARRY_OVER] = levels[START] * (factors[:, first] - 1)
    return rivals


def _products(weight: Floats, factors: Floats) -> Floats:
    """(2 ** width, visits) The weight times the product of each subset of the factors."""
    products = np.empty((2 ** len(factors), len(weight)), np.float32)
    products[0] = weight
    for bit, factor in enumerate(factors):
        np.multiply(products[: 2**bit], factor, out=products[2**bit : 2 ** (bit + 1)])
    return products
