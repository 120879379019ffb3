"""Scores of many graphs at once, looked up in a loss table."""

from dataclasses import dataclass

import numpy as np

from kcgraph.arrays import Bools, Floats, Ints, starts_of
from kcgraph.optimizer.space import EdgeSpace
from kcgraph.optimizer.table import LossTable


def best_subsets(loss: Floats) -> Ints:
    """(nodes, sets) For each set of candidates, its subset with the least loss. A tie keeps the subset."""
    sets = loss.shape[1]
    # Sets come first, so that each pass works on long runs of memory.
    least = loss.T.copy()
    choice = np.repeat(np.arange(sets, dtype=np.int16)[:, None], len(loss), axis=1)
    for bit in 1 << np.arange(sets.bit_length() - 1):
        shape = (sets // (2 * bit), 2, bit * len(loss))
        losses, choices = least.reshape(shape), choice.reshape(shape)
        np.copyto(choices[:, 1], choices[:, 0], where=losses[:, 0] <= losses[:, 1])
        np.minimum(losses[:, 0], losses[:, 1], out=losses[:, 1])
    return choice.T


@dataclass(eq=False)
class Scored:
    """Some graphs, and each node's loss in them. Index it by a list of graphs."""

    present: Bools
    """(graphs, arcs)"""
    losses: Floats
    """(graphs, nodes)"""

    @property
    def totals(self) -> Floats:
        """(graphs,)"""
        return self.losses.sum(axis=1)

    def __getitem__(self, graphs: list[int] | Ints) -> "Scored":
        return Scored(self.present[graphs], self.losses[graphs])

    def __setitem__(self, graphs: list[int] | Ints, other: "Scored") -> None:
        self.present[graphs], self.losses[graphs] = other.present, other.losses


class Scorer:
    """A loss table, seen through the arcs of its edge space. It counts its look-ups.

    A node's set of parents is a ``mask`` with a bit for each of its candidates.
    """

    def __init__(self, table: LossTable, prune: bool) -> None:
        self.table = table
        self._best = best_subsets(table.loss)
        nodes, width = table.candidates.shape
        usable = table.candidates >= 0
        if prune:
            usable &= (np.bitwise_or.reduce(self._best, axis=1)[:, None] >> np.arange(width) & 1).astype(bool)
        child, column = np.nonzero(usable)
        self.space = EdgeSpace(nodes, table.candidates[child, column], child, table.fixed)
        self.bit = 1 << column
        """(arcs,) The bit of each arc in its child's mask."""
        self._bounds = starts_of(usable.sum(axis=1))
        self.lookups = 0

    def masks(self, present: Bools) -> Ints:
        """(graphs, nodes) Each node's parents."""
        totals = np.zeros((len(present), len(self.bit) + 1), dtype=np.intp)
        np.cumsum(present * self.bit, axis=1, out=totals[:, 1:])
        return np.diff(totals[:, self._bounds], axis=1)

    def look_up(self, nodes: Ints, masks: Ints) -> Floats:
        """The loss of these nodes with these parents."""
        self.lookups += masks.size
        return self.table.loss[nodes, masks].astype(np.float64, copy=False)

    def least(self, nodes: Ints, masks: Ints) -> Floats:
        """The loss of these nodes with the best parents from among these."""
        return self.look_up(nodes, self._best[nodes, masks])

    def score(self, present: Bools) -> Scored:
        """One evaluation of each graph."""
        return Scored(present, self.look_up(np.arange(self.space.nodes), self.masks(present)))

    def best_parents(self, allowed: Bools) -> Bools:
        """The best graph within each set of allowed arcs."""
        masks = self._best[np.arange(self.space.nodes), self.masks(allowed)]
        return masks[:, self.space.child] & self.bit > 0

    def credit(self, present: Bools) -> Floats:
        """(arcs,) The fall in loss that each arc brings to one graph, with the rest of it unchanged."""
        child = self.space.child
        masks = self.masks(present[None])[0, child]
        return self.look_up(child, masks & ~self.bit) - self.look_up(child, masks | self.bit)
