"""A loss that is a sum over nodes, held as a table, so that an evaluation is a look-up."""

from dataclasses import dataclass

import numpy as np

from kcgraph.arrays import Bools, Floats, Ints, Pair, starts_of
from kcgraph.optimizer.space import EdgeSpace

MOST_CANDIDATES = 10
"""A node's table has a cell for each subset of its candidates, so their number must stay small."""
MOST_SOLVED = 12
"""The lower bound solves groups of up to so many nodes exactly, in a time that doubles with each node."""


@dataclass(frozen=True, eq=False)
class LossTable:
    """The loss of every set of parents that each node may have. An edge runs from parent to node."""

    candidates: Ints
    """(nodes, width) Each node's possible parents, padded at the end with -1."""
    loss: Floats
    """(nodes, 2 ** width) ``loss[j, m]``: node ``j`` has parent ``candidates[j, c]`` for each bit ``c`` of
    ``m``. It is infinite where ``m`` has a bit of the padding, and finite elsewhere."""
    fixed: tuple[Pair, ...] = ()
    """Acyclic (parent, node) edges that every graph has. They are not among the candidates."""


def members(width: int) -> Bools:
    """(2 ** width, width) Whether each candidate is in each subset."""
    return (np.arange(2**width)[:, None] >> np.arange(width) & 1).astype(bool)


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
    """(graphs, candidates)"""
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
    """A loss table, seen through its edge space. It counts its look-ups.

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
        """(candidates,) The bit of each candidate in its child's mask."""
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
        """The best graph within each set of allowed candidates."""
        masks = self._best[np.arange(self.space.nodes), self.masks(allowed)]
        return masks[:, self.space.child] & self.bit > 0

    def lower_bound(self) -> float:
        """A loss that no acyclic graph beats. It is the optimum if the cycles are few and lie apart.

        Each node takes its best parents. Only where those form a cycle among a few nodes must these be
        acyclic among themselves.
        """
        everything = np.ones((1, len(self.bit)), bool)
        groups = self.space.cycle_groups(self.best_parents(everything))[0]
        least = self.table.loss.min(axis=1).astype(np.float64)
        sizes = np.bincount(groups)
        solved = (sizes > 1) & (sizes <= MOST_SOLVED)
        tangles = (np.flatnonzero(groups == group).tolist() for group in np.flatnonzero(solved))
        return float(least[~solved[groups]].sum() + sum(map(self.exact_loss, tangles)))

    def exact_loss(self, nodes: list[int]) -> float:
        """The least loss of these nodes with no cycle among them, and any parents from elsewhere.

        It is dynamic programming over the sets of nodes that come first (Ott, Imoto & Miyano, 2004).
        """
        bits = {node: 1 << place for place, node in enumerate(nodes)}
        sets, member = np.arange(1 << len(nodes)), members(len(nodes))
        cost = np.empty(member.shape)
        for place, node in enumerate(nodes):
            needs = np.array([bits.get(parent, 0) for parent in self.table.candidates[node].tolist()], int)
            masks = (sets[:, None] & needs == needs) @ (1 << np.arange(len(needs)))
            cost[:, place] = self.table.loss[node, self._best[node, masks]]
        for parent, node in self.table.fixed:
            if parent in bits and node in bits:
                cost[sets & bits[parent] == 0, nodes.index(node)] = np.inf
        best, sizes, places = np.zeros(len(sets)), member.sum(axis=1), np.arange(len(nodes))
        for size in places + 1:
            layer = sets[sizes == size]
            before = layer[:, None] ^ 1 << places
            best[layer] = np.where(member[layer], best[before] + cost[before, places], np.inf).min(axis=1)
        return float(best[-1])
