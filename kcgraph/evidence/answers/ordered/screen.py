"""A quick score test of every pair of KCs, as sums over students.

A *column* has, for each chain, the derivative of its log-likelihood by one coefficient. Its sum is the score,
and its products with the other columns estimate the information, whatever the dependence within a chain.
"""

from __future__ import annotations

from dataclasses import dataclass
from operator import iadd
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from kcgraph.arrays import Floats, Ints
from kcgraph.evidence.answers.ordered.model import NEED, Reading
from kcgraph.evidence.answers.ordered.visits import ABILITY, Block, Visits

RIDGE = 0.3
"""The prior precision of a nuisance coefficient."""
LEAST_INFORMATION = 0.05
"""A pair with less has no data: its standard error is over four times a typical effect."""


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
    def of(cls, blend: Floats, reading: Reading) -> Screen:
        """``blend`` (2,) is the share of each signal."""
        visits = reading.shard.visits
        ready = reading.weight * reading.readiness
        nuisance = np.vstack([np.ones(len(visits.student), np.float32), nuisance_columns(reading, ready)])
        kcs, first = visits.runs
        table = visits.bins.table(NEED * blend @ reading.signals)
        met = np.zeros((len(kcs), visits.student.max() + 1), np.float32)
        met[np.repeat(np.arange(len(kcs)), np.diff(first)), visits.student] = 1
        products = np.empty((len(kcs), 2 + len(nuisance), len(kcs)), np.float32)
        products[:, 0], gram = met @ met.T, np.empty((len(kcs), len(nuisance), len(nuisance)))
        rows = zip(products, gram, strict=True)
        for block in visits.blocks(len(kcs)):
            pairs, others = _pair_columns(visits, ready, table, block), nuisance[:, block.chains]
            for (_, run), (sums, own_gram) in zip(block, rows, strict=False):
                columns, own = pairs[run], others[:, run]
                np.einsum("ck,ck->k", columns, columns, out=sums[1])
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


def nuisance_columns(reading: Reading, weight: Floats) -> Floats:
    """(columns, chains) What a prerequisite's column would be if it merely followed each covariate."""
    visits, covariates = reading.shard.visits, reading.shard.cells.covariates[ABILITY:]
    overall = visits.by_chain(weight)
    followed = visits.by_chain(weight * np.vstack([covariates.take(visits.first, axis=1), visits.place]))
    columns = [overall, overall * reading.form, followed]
    if reading.partners is not None:
        columns += [
            visits.by_chain(each * values) for each in (reading.scores, weight) for values in reading.partners
        ]
    return np.vstack(columns)


def _pair_columns(visits: Visits, weight: Floats, table: Floats, block: Block) -> Floats:
    """(chains, kcs) The sum over a chain's visits of their weight times each KC's signal."""
    shape = len(block.chain_start) - 1, len(table)
    return csr_array((weight[block.visits], visits.bins.row[block.visits], block.chain_start), shape) @ table
