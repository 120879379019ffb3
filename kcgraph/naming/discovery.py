"""KCs for untagged items. The answers decide where they can, and otherwise practice order and text."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kcgraph.arrays import Bools, Floats, Ints
from kcgraph.data.log import Log
from kcgraph.naming.affinity import (
    affinity_of,
    answer_residuals,
    clearly_placed,
    closest_clusters,
    cluster_items,
)
from kcgraph.naming.communities import find_communities
from kcgraph.naming.vectors import membership
from kcgraph.progress import Progress, silent

CORE_ITEMS = 1200
"""The most answered items are compared pair by pair. The others then join the clusters that these form."""
LEAST_AGREEMENT = 4.0
"""The z-score at which two halves of the students are taken to show the same structure."""


@dataclass(frozen=True, eq=False)
class Placement:
    """A KC for each item of a log."""

    kc: Ints
    """(items,) Numbered from 0, the largest first."""
    basis: list[str]
    """(items,) What placed the item: ``answers``, ``order``, ``text``, ``order and text`` or ``guess``."""


def discover_kcs(
    log: Log, words: sparse.csr_array | None = None, count: int | None = None, progress: Progress = silent
) -> Placement:
    """Cluster a log's items, into ``count`` KCs if it is given. ``words`` is (items, terms) counts."""
    progress("Looking for items that are practised together or worded alike")
    communities = find_communities(log, words, count)
    progress("Comparing the answers to each pair of items")
    residual = answer_residuals(log)
    # Where the course chooses what comes next, having met an item shows progress as much as practice.
    kc, is_clear = _by_answers(
        log, residual, communities.community, count, transfer="order" not in communities.source
    )
    kc = _follow_communities(kc, communities.community, may_add=count is None or kc.max() < 0)
    if kc.max() < 0:
        kc[:] = 0
    elif kc.min() < 0:
        kc = np.where(kc < 0, closest_clusters(log, residual, kc), kc)
    basis = np.where(is_clear, "answers", np.where(communities.community < 0, "guess", communities.source))
    return Placement(_largest_first(kc), basis.tolist())


def _by_answers(
    log: Log, residual: Floats, community: Ints, count: int | None, transfer: bool
) -> tuple[Ints, Bools]:
    """Each item's cluster (-1 where the answers give none), and whether they clearly put it there."""
    popularity = np.bincount(log.item, minlength=len(community))
    core = np.sort(np.argsort(-popularity, kind="stable")[: max(CORE_ITEMS, count or 0)])
    kc, is_clear = np.full(len(community), -1), np.zeros(len(community), bool)
    affinity = affinity_of(log, residual, core, transfer)
    has_communities = community.max() >= 0 and count in (None, community.max() + 1)
    must_cluster = count is not None and not has_communities
    if affinity.agreement < LEAST_AGREEMENT / 2 and not must_cluster:
        return kc, is_clear
    cluster = cluster_items(affinity, community[core], count)
    clear = clearly_placed(affinity, cluster)
    tells = clear.mean() > 0.5 or (affinity.agreement > LEAST_AGREEMENT and not has_communities)
    if tells or must_cluster:
        kc[core], is_clear[core] = cluster, clear & tells
    if count is None:
        # The answers do not show that a lone item needs a KC of its own, only that it fits nowhere well.
        kc[core[np.bincount(cluster)[cluster] == 1]] = -1
    return kc, is_clear


def _follow_communities(kc: Ints, community: Ints, may_add: bool) -> Ints:
    """An item with no KC (-1) takes its community's commonest. A community with none may become a KC."""
    if community.max() < 0:
        return kc
    votes = sparse.csr_array(membership(community).T @ membership(kc, max(kc.max() + 1, 1)))
    own = kc.max() + 1 + np.arange(community.max() + 1) if may_add else -1
    choice = np.where(votes.sum(axis=1) > 0, votes.argmax(axis=1), own)
    return np.where((kc < 0) & (community >= 0), choice[community], kc)


def _largest_first(kc: Ints) -> Ints:
    _, first, kc, size = np.unique(kc, return_index=True, return_inverse=True, return_counts=True)
    return np.argsort(np.lexsort((first, -size)))[kc]
