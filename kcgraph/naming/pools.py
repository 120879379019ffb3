"""Pools of items that are practised together or worded alike, whatever the results were."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kcgraph.arrays import Ints
from kcgraph.data.log import Log
from kcgraph.naming.communities import closeness, communities, merged, modularity
from kcgraph.naming.vectors import membership, nearest, scaled_rows, tf_idf, unit_rows

LEAST_TWO_WAY = 0.1
"""Two steps between the same items go opposite ways half the time in a free order, never in a fixed one."""
LEAST_MODULARITY = 0.2
"""Links bear out groups that were found without them if they stay inside this much more often than chance."""
TEMPLATE_SHARE = 0.8
"""A word that more of the items have is part of a template."""
SAME_WORDING = 0.5
"""The cosine at which two pools are taken to be about the same thing."""
NEIGHBOURS = 20


@dataclass(frozen=True, eq=False)
class Pools:
    """Items grouped without a look at the results."""

    pool: Ints
    """(items,) Each item's pool, or -1 if nothing links it to another item."""
    source: str
    """``order``, ``text``, ``order and text``, or empty where there are no pools."""


def find_pools(log: Log, words: sparse.csr_array | None, count: int | None) -> Pools:
    """Pool a log's items, in ``count`` pools if the links allow. ``words`` is (items, terms) counts."""
    wording = None if words is None else _wording(words)
    found = {"order": _order_links(log), "text": None if wording is None else _text_links(wording)}
    kinds = {kind: links for kind, links in found.items() if links is not None and links.nnz}
    if len(kinds) == 2 and modularity(kinds["text"], communities(kinds["order"])) < LEAST_MODULARITY:
        del kinds["text"]
    pool = np.full(len(log.items), -1)
    if kinds:
        # Each kind of link has the same say about each item.
        shares = [scaled_rows(links, links.sum(axis=1)) for links in kinds.values()]
        links = sparse.csr_array(sum(share + share.T for share in shares))
        linked = np.flatnonzero(links.sum(axis=1))
        vectors = wording[linked] if wording is not None and "text" in kinds else None
        pool[linked] = _pooled(links[linked][:, linked], vectors, count)
    return Pools(pool, " and ".join(kinds))


def _pooled(links: sparse.csr_array, wording: sparse.csr_array | None, count: int | None) -> Ints:
    pool = communities(links, count or 1)
    if wording is not None:
        least = 0 if count else SAME_WORDING
        pool = merged(pool, lambda pool: _alike(wording, pool, least), count or 1)
    if count:
        pool = merged(pool, lambda pool: closeness(links, pool), count)
        # What is left over has no link at all to the largest pools.
        rank = np.argsort(np.argsort(-np.bincount(pool), kind="stable"))[pool]
        pool = np.where(rank < count, rank, -1)
    return pool


def _order_links(log: Log) -> sparse.csr_array | None:
    """(items, items) How often one item comes straight after the other, or None if that shows no topics.

    It shows none in a random order, nor in a fixed one such as a file sorted by item.
    """
    if not log.ordered:
        return None
    is_step = (np.diff(log.student) == 0) & (np.diff(log.item) != 0)
    first, second = (_steps(log, np.flatnonzero(is_step & (log.student[1:] % 2 == half))) for half in (0, 1))
    steps = first + second
    both = steps + steps.T
    pairs = np.sum(both.data * (both.data - 1))
    if not (first.nnz and second.nnz) or 2 * (steps * steps.T).sum() <= LEAST_TWO_WAY * pairs:
        return None
    return both if modularity(second + second.T, communities(first + first.T)) > LEAST_MODULARITY else None


def _steps(log: Log, answers: Ints) -> sparse.csr_array:
    size = len(log.items)
    return sparse.csr_array((np.ones(len(answers)), (log.item[answers], log.item[answers + 1])), (size, size))


def _wording(words: sparse.csr_array) -> sparse.csr_array:
    """Unit rows. The rarest words count for little too: they are the names and objects of one story."""
    holders = np.bincount(words.indices, minlength=words.shape[1])
    weight = np.log(np.maximum(holders, 1)) * (
        holders <= TEMPLATE_SHARE * np.count_nonzero(words.sum(axis=1))
    )
    return unit_rows(tf_idf(words) @ sparse.diags_array(weight))


def _text_links(wording: sparse.csr_array) -> sparse.csr_array:
    close = nearest(wording, NEIGHBOURS).power(3)
    return close + close.T


def _alike(wording: sparse.csr_array, pool: Ints, least: float) -> sparse.csr_array:
    """(pools, pools) The cosine of their mean wording, where it is above ``least``."""
    cosines = nearest(unit_rows(sparse.csr_array(membership(pool).T @ wording)), NEIGHBOURS)
    cosines.data *= cosines.data > least
    return cosines.maximum(cosines.T)
