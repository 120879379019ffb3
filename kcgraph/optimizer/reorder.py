"""Improve topological orders by moving single nodes, many orders and many nodes at a time."""

import numpy as np

from kcgraph.arrays import Floats, Ints, starts_of
from kcgraph.optimizer.evolution import TOLERANCE
from kcgraph.optimizer.scorer import Scorer

MAX_ROUNDS = 10
"""Later generations go on where these rounds leave off."""


class Reorderer:
    """Moves a node to the place among its neighbours where the best parents give the least loss.

    Each node has a ``link`` to every node that it shares an arc or a fixed edge with, and one to itself.
    The link to a neighbour stands for the place just after it, and the link to itself for the first place.
    """

    def __init__(self, scorer: Scorer) -> None:
        self.scorer = scorer
        space = scorer.space
        everyone = np.arange(space.nodes)
        before, after = space.fixed.T
        owners = [space.child, space.parent, after, before, everyone]
        others = [space.parent, space.child, before, after, everyone]
        codes, links = np.unique(
            np.concatenate(owners) * space.nodes + np.concatenate(others), return_inverse=True
        )
        self.owner, self.other = np.divmod(codes, space.nodes)
        self.starts = starts_of(np.bincount(self.owner))[:-1]
        self.bit_in, self.bit_out, self.breaks = np.zeros((3, len(codes)), dtype=np.intp)
        arc_in, arc_out, fixed_in, fixed_out, _ = np.split(
            links, np.cumsum([len(part) for part in owners[:-1]])
        )
        self.bit_in[arc_in] = self.bit_out[arc_out] = scorer.bit
        self.breaks[fixed_in], self.breaks[fixed_out] = -1, 1
        self.fixed_parents = np.add.reduceat(self.breaks < 0, self.starts, dtype=np.intp)

    def improve(self, ranks: Ints) -> Ints:
        """(graphs, nodes) Orders that are no worse, and that still keep the fixed edges."""
        ranks = ranks.copy()
        active = np.arange(len(ranks))
        for _ in range(MAX_ROUNDS):
            gains, places = self._best_moves(ranks[active])
            moving = self._independent(gains)
            keys = np.where(moving, places + 0.5, ranks[active])
            ranks[active] = np.argsort(np.argsort(keys, axis=1, kind="stable"), axis=1)
            active = active[moving.any(axis=1)]
            if not len(active):
                break
        return ranks

    def _best_moves(self, ranks: Ints) -> tuple[Floats, Ints]:
        """(graphs, nodes) What each node gains by its best move, and the rank that it would follow."""
        scorer, owner = self.scorer, self.owner
        allowed = scorer.masks(scorer.space.in_order(ranks))
        places = np.where(owner == self.other, -1, ranks[:, self.other])
        links = np.argsort(owner * (ranks.shape[1] + 1) + places, axis=1, kind="stable")
        places = np.take_along_axis(places, links, axis=1)
        other, bit_out = self.other[links], self.bit_out[links]
        theirs = np.take_along_axis(allowed, other, axis=1)
        # A neighbour that the node passes can no longer have it as a parent.
        passing = scorer.least(other, theirs & ~bit_out) - scorer.least(other, theirs | bit_out)
        losses = scorer.least(owner, self._running(self.bit_in[links])) + self._running(passing)
        losses[self._running(self.breaks[links]) + self.fixed_parents[owner] > 0] = np.inf
        now = self.starts + np.add.reduceat(places < ranks[:, owner], self.starts, axis=1, dtype=np.intp) - 1
        least = np.minimum.reduceat(losses, self.starts, axis=1)
        best = np.maximum.reduceat(np.where(losses == least[:, owner], places, -1), self.starts, axis=1)
        return np.take_along_axis(losses, now, axis=1) - least, best

    def _running(self, values: np.ndarray) -> np.ndarray:
        """Running sums over each node's links. The first link, to the node itself, adds nothing."""
        totals = np.cumsum(values, axis=1)
        return totals - totals[:, self.starts[self.owner]]

    def _independent(self, gains: Floats) -> np.ndarray:
        """The moves that gain the most within two links, so that no node is touched by two of them."""
        standing = np.argsort(np.argsort(gains, axis=1, kind="stable"), axis=1)
        nearby = standing
        for _ in range(2):
            nearby = np.maximum.reduceat(nearby[:, self.other], self.starts, axis=1)
        return (standing == nearby) & (gains > TOLERANCE)
