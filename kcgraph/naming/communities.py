"""Communities in a sparse, symmetric graph of items."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from kcgraph.arrays import Floats, Ints
from kcgraph.naming.vectors import membership, renumbered, without_diagonal

SELF_CONTAINED = 0.6
"""A group is complete once this share of its links stay inside it."""
LINK_RATIO = 0.25
"""Complete groups still merge if their links to each other are this share of their links within."""
_SWEEPS = 25


def communities(links: sparse.csr_array, least: int = 1) -> Ints:
    """(items,) Groups with most of their links inside; ``least`` or more, if the links allow.

    Modularity only starts the groups. Carried further, it would join small KCs once there are many.
    """
    group = _propagated(links, 1.0)
    resolution = 1.0
    while group.max() + 1 < least and resolution < len(group):
        resolution *= 2
        group = _propagated(links, resolution)
    return merged(group, lambda group: _completing(links, group), least)


def modularity(links: sparse.csr_array, group: Ints) -> float:
    """The share of the links that stay within a group, less the share expected by chance."""
    between = _between(links, group) / links.sum()
    return float(between.diagonal().sum() - np.sum(between.sum(axis=1) ** 2))


def closeness(links: sparse.csr_array, group: Ints) -> sparse.csr_array:
    """(groups, groups) The links between two groups, as a share of all the links that they have."""
    between = _between(links, group)
    scale = sparse.diags_array(np.maximum(between.sum(axis=1), 1e-12) ** -0.5)
    return without_diagonal(scale @ between @ scale)


def merged(group: Ints, scores: Callable[[Ints], sparse.sparray], least: int) -> Ints:
    """Merge groups, the highest ``scores`` first, until no pair scores above 0 or ``least`` are left."""
    while (surplus := group.max() + 1 - least) > 0:
        closest, score = _best_in_rows(sparse.coo_array(scores(group)))
        # A group joins a larger one that stays put. Only the better half do so: the rest may yet find better.
        rank = np.argsort(np.argsort(np.bincount(group), kind="stable"))
        is_smaller = rank < rank[closest]
        movers = np.flatnonzero(is_smaller & ~is_smaller[closest])
        if not len(movers):
            break
        movers = movers[np.argsort(-score[movers], kind="stable")][: (min(len(movers), surplus) + 1) // 2]
        target = np.arange(len(closest))
        target[movers] = closest[movers]
        group = renumbered(target)[group]
    return group


def _between(links: sparse.csr_array, group: Ints) -> sparse.csr_array:
    member = membership(group)
    return sparse.csr_array(member.T @ links @ member)


def _completing(links: sparse.csr_array, group: Ints) -> sparse.coo_array:
    """The closeness of the pairs of groups that are not yet communities on their own."""
    between = _between(links, group)
    within, degree = between.diagonal(), between.sum(axis=1)
    scores = sparse.coo_array(without_diagonal(between))
    row, col, link = scores.row, scores.col, scores.data
    is_open = within < SELF_CONTAINED * degree
    allowed = (is_open[row] | is_open[col]) & (link * degree.sum() > degree[row] * degree[col])
    allowed |= link > LINK_RATIO * np.sqrt(within[row] * within[col])
    scores.data = allowed * link / np.sqrt(degree[row] * degree[col])
    return scores


def _propagated(links: sparse.csr_array, resolution: float) -> Ints:
    """Each item joins the group that raises modularity most, a random half of the items at a time."""
    rng = np.random.default_rng(0)
    degree = links.sum(axis=1)
    group = np.arange(len(degree))
    for _ in range(_SWEEPS):
        gain = sparse.coo_array(links @ membership(group, len(group)))
        others = np.bincount(group, degree)[gain.col] - degree[gain.row] * (gain.col == group[gain.row])
        gain.data -= resolution * degree[gain.row] * others / degree.sum()
        best, best_gain = _best_in_rows(gain)
        moves = (best_gain > 0) & (best != group)
        if not moves.any():
            break
        group = np.where(moves & (rng.random(len(group)) < 0.5), best, group)
    return renumbered(group)


def _best_in_rows(scores: sparse.coo_array) -> tuple[Ints, Floats]:
    """The column and value of each row's largest entry, where it is positive; else the row itself and 0."""
    best, value = np.arange(scores.shape[0]), np.zeros(scores.shape[0])
    np.maximum.at(value, scores.row, scores.data)
    wins = np.flatnonzero((scores.data == value[scores.row]) & (scores.data > 0))
    rows, first = np.unique(scores.row[wins], return_index=True)
    best[rows] = scores.col[wins[first]]
    return best, value
