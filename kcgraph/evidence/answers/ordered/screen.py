"""A quick test of every pair of KCs, which decides the pairs that get the full one."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from kcgraph.arrays import Floats, Ints, starts_of
from kcgraph.evidence.answers.ordered.group import ABILITY, SUPPORT, Group
from kcgraph.kt.mastery_model import FORGET, Beliefs, Parameters

BLOCK_VALUES = 500_000
"""Chains are scored against all KCs a block at a time, so that the block stays in the cache."""


@dataclass(frozen=True, eq=False)
class ScreenSums:
    """Sums over the chains of each dependent KC. A chain has a score for each other KC, and each rival."""

    kcs: Ints
    """(met,) The KCs that the rows and columns stand for."""
    products: Floats
    """(met, 1 + rivals, met) The other KCs' scores, summed as they are and times each rival's."""
    squares: Floats
    """(met, met)"""
    rivals: Floats
    """(met, 1 + rivals, 1 + rivals)"""


def screen_sums(parameters: Parameters, parents: Ints, group: Group) -> ScreenSums:
    """One group's sums, for a model in which each KC has these (kcs, width) parents."""
    cells = group.given(parents)
    chains, timeline = cells.chains, group.timeline
    scores = parameters.slopes[:, SUPPORT:].T @ Beliefs(cells, parameters).scores()[0][:FORGET]
    overall = scores.sum(axis=0)
    scores *= 1 + cells.covariates[SUPPORT:]
    score = scores.sum(axis=0)
    by_cell = [score, overall]
    by_cell += [
        score * rival for rival in (cells.covariates[ABILITY], group.place, group.other_mastery(parents))
    ]
    order = np.argsort(chains.kc, kind="stable")
    rivals = np.array([np.ones(len(chains)), *(np.bincount(chains.chain, v) for v in by_cell)], np.float32)
    rivals = rivals[:, order]

    slots = np.ascontiguousarray(timeline.binned_slots().T)
    signals = timeline.values.take(slots, axis=1).reshape(-1, slots.shape[1])
    first_cell = starts_of(chains.length[order])
    place = np.empty_like(order)
    place[order] = first_cell[:-1]
    by_chain = np.empty(len(cells), np.intp)
    by_chain[place[chains.chain] + chains.step] = np.arange(len(cells))
    columns = timeline.bin_of[cells.answer[by_chain]][:, None] + len(slots) * np.arange(len(scores))
    weights = csr_array(
        (scores.T[by_chain].ravel(), columns.ravel(), len(scores) * first_cell), (len(chains), len(signals))
    )

    met = len(timeline.kcs)
    products, squares = np.empty((met, len(rivals), met), np.float32), np.empty((met, met), np.float32)
    rival_products = np.empty((met, len(rivals), len(rivals)), np.float32)
    bounds = np.append(np.searchsorted(chains.kc[order], timeline.kcs), len(chains)).tolist()
    block_start = block_stop = 0
    for row, (start, stop) in enumerate(pairwise(bounds)):
        if stop > block_stop:
            block_start, block_stop = start, min(max(stop, start + BLOCK_VALUES // met), len(chains))
            block = weights[block_start:block_stop] @ signals
        own, rival = block[start - block_start : stop - block_start], rivals[:, start:stop]
        products[row], rival_products[row] = rival @ own, rival @ rival.T
        squares[row] = np.einsum("ck,ck->k", own, own)
    return ScreenSums(timeline.kcs, products, squares, rival_products)


def z_scores(kcs: int, groups: Iterable[ScreenSums]) -> Floats:
    """(dependent, prerequisite) Each pair's score, net of the rivals, in standard errors."""
    squares = np.zeros((kcs, kcs), np.float32)
    for number, part in enumerate(groups):
        if number == 0:
            products = np.zeros((kcs, part.rivals.shape[1], kcs), np.float32)
            rivals = np.zeros((kcs, *part.rivals.shape[1:]))
        rivals[part.kcs] += part.rivals
        if len(part.kcs) == kcs:
            products += part.products
            squares += part.squares
        else:
            products[part.kcs[:, None], :, part.kcs] += part.products.transpose(0, 2, 1)
            squares[np.ix_(part.kcs, part.kcs)] += part.squares
    z = np.empty((kcs, kcs), np.float32)
    for kc, (product, rival) in enumerate(zip(products, rivals, strict=True)):
        fitted = np.linalg.solve(rival[1:, 1:] + 0.1 * np.eye(len(rival) - 1), product[1:])
        variance = np.maximum(squares[kc] - (fitted * product[1:]).sum(axis=0), 0)
        z[kc] = (product[0] - rival[0, 1:] @ fitted) / np.sqrt(variance + 0.1)
    np.fill_diagonal(z, -np.inf)
    return z
