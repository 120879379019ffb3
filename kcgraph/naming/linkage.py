"""Groups of items from their affinities: merge what the answers cannot tell apart, then move misfits."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kcgraph.arrays import Bools, Floats, Ints
from kcgraph.naming.affinity import Affinity
from kcgraph.naming.vectors import membership, renumbered

PRIOR_WEIGHT = 50.0
"""A mean affinity is shrunk toward 0 as if this many more students had shown none."""
LEAST_RATIO = 0.4
"""Groups merge only if their affinity is at least this share of the affinity within them."""
SAME_RATIO = 0.85
"""Above this share they are one KC, however many students show a difference."""
LEAST_LEAD = 1.5
"""Standard errors by which an item's own group must beat every other, for its place to be clear."""
_ROUNDS = 3
_SWEEPS = 10


@dataclass(frozen=True, eq=False)
class _Blocks:
    """Sums over the pairs of items in each pair of groups. A pair within a group counts twice."""

    total: Floats
    weight: Floats
    bonus: Floats
    """The sum of the pairs' bonuses, which are not weighted."""
    size: Floats

    def merged(self, group: Ints) -> _Blocks:
        member = membership(group).T
        total, weight, bonus = (member @ (member @ sums).T for sums in (self.total, self.weight, self.bonus))
        return _Blocks(total, weight, bonus, member @ self.size)

    def closeness(self) -> Floats:
        pairs = np.outer(self.size, self.size) - np.diag(self.size)
        return self.total / (self.weight + PRIOR_WEIGHT) + self.bonus / np.maximum(pairs, 1)

    def may_merge(self) -> Bools:
        closeness = self.closeness()
        alike = closeness > LEAST_RATIO * _within(closeness, self.size)
        mean = self.total / np.maximum(self.weight, 1)
        within = _within(mean, self.size)
        variance = 1 / np.maximum(self.weight, 1)
        variance += (variance.diagonal()[:, None] + variance.diagonal()) / 2
        # The two groups were picked from all ways to split their n items. Noise alone gives the best of
        # those splits a squared z-score of about n.
        bar = self.size[:, None] + self.size
        differ = (mean < SAME_RATIO * within) & ((within - mean) ** 2 > bar * variance)
        return alike & ~differ


def _within(means: Floats, size: Floats) -> Floats:
    """(groups, groups) What two groups would have between them if they were one KC."""
    own = np.maximum(means.diagonal(), 0)
    single = size == 1
    return np.where(single[:, None] | single, own[:, None] + own, np.sqrt(np.outer(own, own)))


def group_items(affinity: Affinity, pool: Ints, count: int | None) -> Ints:
    """(items,) Each item's group, with ``count`` groups if it is given.

    Items with the same ``pool`` (-1 for none) get a bonus as large as the answers show the pools to deserve.
    """
    items = _Blocks(affinity.total, affinity.weight, _bonus(affinity, pool), np.ones(len(pool), np.float32))
    group: Ints = np.arange(len(pool))
    for _ in range(_ROUNDS):
        group = _moved(items, _merged(items, group, count or 1, tested=True))
    if count is not None:
        group = _moved(items, _merged(items, group, count, tested=False))
    return group


def _bonus(affinity: Affinity, pool: Ints) -> Floats:
    together = (pool[:, None] == pool) & (pool >= 0)
    np.fill_diagonal(together, False)
    mean = affinity.total[together].sum() / (affinity.weight[together].sum() + PRIOR_WEIGHT)
    return together * np.float32(max(mean, 0))


def _merged(items: _Blocks, group: Ints, least: int, tested: bool) -> Ints:
    """Merge groups that are each other's closest, until none may merge or ``least`` are left."""
    blocks = items.merged(group)
    while (groups := len(blocks.size)) > least:
        closeness = np.where(blocks.may_merge() if tested else True, blocks.closeness(), -np.inf)
        np.fill_diagonal(closeness, -np.inf)
        closeness = np.minimum(closeness, closeness.T)
        closest, best = closeness.argmax(axis=1), closeness.max(axis=1)
        target: Ints = np.arange(groups)
        mutual = np.flatnonzero((closest[closest] == target) & (closest < target) & np.isfinite(best))
        if not len(mutual):
            break
        # Near the count that was asked for, the closest pairs go first.
        mutual = mutual[np.argsort(-best[mutual], kind="stable")[: max(1, (groups - least) // 4)]]
        target[mutual] = closest[mutual]
        target = renumbered(target)
        blocks, group = blocks.merged(target), target[group]
    return group


def _moved(items: _Blocks, group: Ints) -> Ints:
    """Move each item to the group whose shared skill it follows best. No group is emptied."""
    group = group.copy()
    everyone = np.arange(len(group))
    for _ in range(_SWEEPS):
        member = membership(group)
        size = member.sum(axis=0)
        closeness = items.total @ member / (items.weight @ member + PRIOR_WEIGHT)
        closeness += items.bonus @ member / np.maximum(size - member.toarray(), 1)
        # A tight group draws its neighbours' items too, so closeness is set against the group's own.
        cohesion = np.maximum(np.bincount(group, closeness[everyone, group]) / size, 0)
        fit = closeness / np.sqrt(cohesion + cohesion.mean() + 1e-6) * (size > 1)
        gain = (fit.max(axis=1) - fit[everyone, group]) * (size[group] > 1)
        touched = np.zeros(len(size), int)
        for item in np.argsort(-gain, kind="stable")[: np.count_nonzero(gain > 0)]:
            ends = [group[item], fit[item].argmax()]
            # Scores go stale as members change, so only a small share of a group moves in one sweep.
            if np.all(touched[ends] < size[ends] / 4):
                touched[ends] += 1
                group[item] = ends[1]
        if not touched.any():
            break
    return group


def clearly_placed(affinity: Affinity, group: Ints) -> Bools:
    """(items,) Whether the answers tie an item to its group beyond chance, and more than to any other."""
    total, weight = affinity.total @ membership(group), affinity.weight @ membership(group)
    own = np.arange(len(group)), group
    variance = 1 / (weight + PRIOR_WEIGHT)
    mean = total * variance
    lead = (mean[own][:, None] - mean) / np.sqrt(variance[own][:, None] + variance)
    lead[own] = np.inf
    lead[weight == 0] = np.inf
    # The members of a group move together, so one student's answers to many of them say less than many
    # students' would. Without this, a handful of students seem to sort hundreds of items.
    cohesion = np.bincount(group, total[own]) / np.maximum(np.bincount(group, weight[own]), 1)
    partners = weight[own] / np.maximum(affinity.weight.max(axis=1), 1)
    overlap = 1 + np.maximum(partners - 1, 0) * np.clip(cohesion, 0, 1)[group]
    # Each item chose its partners from all the others, so chance alone reaches sqrt(2 log n).
    beyond_chance = total[own] > np.sqrt(weight[own] * overlap) * (np.sqrt(2 * np.log(len(group))) + 1)
    return beyond_chance & (lead.min(axis=1) > LEAST_LEAD)
