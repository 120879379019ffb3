"""KCs for untagged items. The answers decide where they can, and otherwise practice order and text."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kcgraph.arrays import Bools, Floats, Ints
from kcgraph.data.log import Log
from kcgraph.naming.affinity import affinity_of, closest_groups, surprises
from kcgraph.naming.linkage import clearly_placed, group_items
from kcgraph.naming.pools import find_pools
from kcgraph.naming.vectors import membership
from kcgraph.progress import Progress, silent

CORE_ITEMS = 1200
"""The most answered items are compared pair by pair. The others then join the groups that these form."""
LEAST_AGREEMENT = 4.0
"""The z-score at which two halves of the students are taken to show the same structure."""


@dataclass(frozen=True, eq=False)
class Grouping:
    """A KC for each item of a log."""

    kc: Ints
    """(items,) Numbered from 0, the largest first."""
    basis: list[str]
    """(items,) What placed the item: ``answers``, ``order``, ``text``, ``order and text`` or ``guess``."""


def discover_kcs(
    log: Log, words: sparse.csr_array | None = None, count: int | None = None, progress: Progress = silent
) -> Grouping:
    """Group a log's items, into ``count`` KCs if it is given. ``words`` is (items, terms) counts."""
    progress("Looking for items that are practised together or worded alike")
    pools = find_pools(log, words, count)
    progress("Comparing the answers to each pair of items")
    surprise = surprises(log)
    # Where the course chooses what comes next, having met an item shows progress as much as practice.
    kc, is_clear = _by_answers(log, surprise, pools.pool, count, transfer="order" not in pools.source)
    kc = _follow_pools(kc, pools.pool, may_add=count is None or kc.max() < 0)
    if kc.max() < 0:
        kc[:] = 0
    elif kc.min() < 0:
        kc = np.where(kc < 0, closest_groups(log, surprise, kc), kc)
    basis = np.where(is_clear, "answers", np.where(pools.pool < 0, "guess", pools.source))
    return Grouping(_largest_first(kc), basis.tolist())


def _by_answers(
    log: Log, surprise: Floats, pool: Ints, count: int | None, transfer: bool
) -> tuple[Ints, Bools]:
    """Each item's group (-1 where the answers give none), and whether they clearly put it there."""
    popularity = np.bincount(log.item, minlength=len(pool))
    core = np.sort(np.argsort(-popularity, kind="stable")[: max(CORE_ITEMS, count or 0)])
    kc, is_clear = np.full(len(pool), -1), np.zeros(len(pool), bool)
    affinity = affinity_of(log, surprise, core, transfer)
    has_pools = pool.max() >= 0 and count in (None, pool.max() + 1)
    must_group = count is not None and not has_pools
    if affinity.agreement < LEAST_AGREEMENT / 2 and not must_group:
        return kc, is_clear
    group = group_items(affinity, pool[core], count)
    clear = clearly_placed(affinity, group)
    tells = clear.mean() > 0.5 or (affinity.agreement > LEAST_AGREEMENT and not has_pools)
    if tells or must_group:
        kc[core], is_clear[core] = group, clear & tells
    if count is None:
        # The answers do not show that a lone item needs a KC of its own, only that it fits nowhere well.
        kc[core[np.bincount(group)[group] == 1]] = -1
    return kc, is_clear


def _follow_pools(kc: Ints, pool: Ints, may_add: bool) -> Ints:
    """An item with no KC (-1) takes the commonest one in its pool. A pool with none may become a KC."""
    if pool.max() < 0:
        return kc
    votes = sparse.csr_array(membership(pool).T @ membership(kc, max(kc.max() + 1, 1)))
    own = kc.max() + 1 + np.arange(pool.max() + 1) if may_add else -1
    choice = np.where(votes.sum(axis=1) > 0, votes.argmax(axis=1), own)
    return np.where((kc < 0) & (pool >= 0), choice[pool], kc)


def _largest_first(kc: Ints) -> Ints:
    _, first, kc, size = np.unique(kc, return_index=True, return_inverse=True, return_counts=True)
    return np.argsort(np.lexsort((first, -size)))[kc]
