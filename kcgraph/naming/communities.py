"""Communities of items that are practised together or worded alike, whatever the results were."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kcgraph.arrays import Floats, Ints
from kcgraph.data.log import Log
from kcgraph.naming.vectors import (
    membership,
    nearest,
    renumbered,
    scaled_rows,
    tf_idf,
    unit_rows,
    without_diagonal,
)

LEAST_TWO_WAY = 0.1
"""Two steps between the same items go opposite ways half the time in a free order, never in a fixed one."""
LEAST_MODULARITY = 0.2
"""The modularity at which links bear out communities that were found without them."""
TEMPLATE_SHARE = 0.8
"""A word that more of the items have is part of a template."""
SAME_WORDING = 0.5
"""The cosine at which two communities are taken to be about the same thing."""
NEIGHBOURS = 20
SELF_CONTAINED = 0.6
"""A community is complete once this share of its links stay inside it."""
LINK_RATIO = 0.25
"""Complete communities still merge if their links to each other are this share of their links within."""
_SWEEPS = 200


@dataclass(frozen=True, eq=False)
class Communities:
    """Items divided without a look at the results."""

    community: Ints
    """(items,) Each item's community, or -1 if nothing links it to another item."""
    source: str
    """``order``, ``text``, ``order and text``, or empty where there are no communities."""


def find_communities(log: Log, words: sparse.csr_array | None, count: int | None) -> Communities:
    """A log's communities, ``count`` of them if the links allow. ``words`` is (items, terms) counts."""
    wording = None if words is None else _wording(words)
    found = {"order": _order_links(log), "text": None if wording is None else _text_links(wording)}
    kinds = {kind: links for kind, links in found.items() if links is not None and links.nnz}
    if len(kinds) == 2 and _modularity(kinds["text"], _detect(kinds["order"])) < LEAST_MODULARITY:
        del kinds["text"]
    community = np.full(len(log.items), -1)
    if kinds:
        # Each kind of link has the same say about each item.
        shares = [scaled_rows(links, links.sum(axis=1)) for links in kinds.values()]
        links = sparse.csr_array(sum(share + share.T for share in shares))
        linked = np.flatnonzero(links.sum(axis=1))
        vectors = wording[linked] if wording is not None and "text" in kinds else None
        community[linked] = _partition(links[linked][:, linked], vectors, count)
    return Communities(community, " and ".join(kinds))


def _partition(links: sparse.csr_array, wording: sparse.csr_array | None, count: int | None) -> Ints:
    community = _detect(links, count or 1)
    if wording is not None:
        least = 0 if count else SAME_WORDING
        community = _merged(community, lambda community: _alike(wording, community, least), count or 1)
    if count:
        community = _merged(community, lambda community: _closeness(_between(links, community)), count)
        # What is left over has no more links to the largest communities than chance would give.
        rank = np.argsort(np.argsort(-np.bincount(community), kind="stable"))[community]
        community = np.where(rank < count, rank, -1)
    return community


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
    return both if _modularity(second + second.T, _detect(first + first.T)) > LEAST_MODULARITY else None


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


def _alike(wording: sparse.csr_array, community: Ints, least: float) -> sparse.csr_array:
    """(communities, communities) The cosine of their mean wording, where it is above ``least``."""
    cosines = nearest(unit_rows(sparse.csr_array(membership(community).T @ wording)), NEIGHBOURS)
    cosines.data *= cosines.data > least
    return cosines.maximum(cosines.T)


def _detect(links: sparse.csr_array, least: int = 1) -> Ints:
    """(items,) Communities with most of their links inside; ``least`` or more, if the links allow.

    Label propagation starts them small. Maximising modularity would join small KCs once there are many.
    """
    community, resolution = _propagated(links, 1), 1
    while community.max() + 1 < least and resolution < len(community):
        resolution *= 2
        community = _propagated(links, resolution)
    return _merged(community, lambda community: _completing(links, community), least)


def _propagated(links: sparse.csr_array, resolution: int) -> Ints:
    """(items,) Each item joins the community that it has most links to, less ``resolution`` times chance."""
    rng = np.random.default_rng(0)
    degree = links.sum(axis=1)
    community, is_unsettled = np.arange(len(degree)), np.ones(len(degree), bool)
    for _ in range(_SWEEPS):
        if not is_unsettled.any():
            break
        # If all moved at once, two neighbours would swap communities for ever.
        items = np.flatnonzero(is_unsettled & (rng.random(len(degree)) < 0.5))
        pull = sparse.coo_array(links[items] @ membership(community))
        item = items[pull.row]
        others = np.bincount(community, degree)[pull.col] - degree[item] * (pull.col == community[item])
        pull.data -= resolution * degree[item] * others / degree.sum()
        best, gain = _best_in_rows(pull)
        moves = (gain > 0) & (best != community[items])
        community[items[moves]] = best[moves]
        is_unsettled[items] = False
        is_unsettled[links[items[moves]].indices] = True
    return renumbered(community)


def _modularity(links: sparse.csr_array, community: Ints) -> float:
    """The share of the links that stay within a community, less the share expected by chance."""
    between = _between(links, community) / links.sum()
    return float(between.diagonal().sum() - np.sum(between.sum(axis=1) ** 2))


def _closeness(between: sparse.csr_array) -> sparse.coo_array:
    """The links ``between`` two communities as a share of all that they have, where they exceed chance."""
    degree = between.sum(axis=1)
    scores = sparse.coo_array(without_diagonal(between))
    product = degree[scores.row] * degree[scores.col]
    scores.data *= (scores.data * degree.sum() > product) / np.sqrt(product)
    return scores


def _merged(community: Ints, scores: Callable[[Ints], sparse.sparray], least: int) -> Ints:
    """Merge communities, the highest ``scores`` first, until no pair scores above 0 or ``least`` are left."""
    while (surplus := community.max() + 1 - least) > 0:
        closest, score = _best_in_rows(sparse.coo_array(scores(community)))
        # Each joins a larger one that stays put. Only the better half do so: the rest may yet find better.
        rank = np.argsort(np.argsort(np.bincount(community), kind="stable"))
        is_smaller = rank < rank[closest]
        movers = np.flatnonzero(is_smaller & ~is_smaller[closest])
        if not len(movers):
            break
        movers = movers[np.argsort(-score[movers], kind="stable")][: (min(len(movers), surplus) + 1) // 2]
        target = np.arange(len(closest))
        target[movers] = closest[movers]
        community = renumbered(target)[community]
    return community


def _between(links: sparse.csr_array, community: Ints) -> sparse.csr_array:
    member = membership(community)
    return sparse.csr_array(member.T @ links @ member)


def _completing(links: sparse.csr_array, community: Ints) -> sparse.coo_array:
    """The closeness of the pairs of communities that are not yet complete."""
    between = _between(links, community)
    within, degree = between.diagonal(), between.sum(axis=1)
    scores = sparse.coo_array(without_diagonal(between))
    row, col, link = scores.row, scores.col, scores.data
    is_open = within < SELF_CONTAINED * degree
    allowed = (is_open[row] | is_open[col]) & (link * degree.sum() > degree[row] * degree[col])
    allowed |= link > LINK_RATIO * np.sqrt(within[row] * within[col])
    scores.data = allowed * link / np.sqrt(degree[row] * degree[col])
    return scores


def _best_in_rows(scores: sparse.coo_array) -> tuple[Ints, Floats]:
    """The column and value of each row's largest entry, where it is positive; else the row itself and 0."""
    best, value = np.arange(scores.shape[0]), np.zeros(scores.shape[0])
    np.maximum.at(value, scores.row, scores.data)
    wins = np.flatnonzero((scores.data == value[scores.row]) & (scores.data > 0))
    rows, first = np.unique(scores.row[wins], return_index=True)
    best[rows] = scores.col[wins[first]]
    return best, value
