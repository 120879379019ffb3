"""Local search on a loss table: greedy hill climbing over edges, and moves of nodes within an order."""

import heapq
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from kcgraph.arrays import Floats, Ints, Pair, starts_of
from kcgraph.optimizer.evolution import TOLERANCE
from kcgraph.optimizer.table import LossTable, Scorer

MAX_ROUNDS = 10
"""Later generations go on where these rounds of reordering leave off."""


def hill_climb(table: LossTable) -> list[Pair]:
    """The sorted (parent, node) edges that greedy search reaches from none, without the fixed edges."""
    return Climber(table).climb()


class Climber:
    """One climb, which always makes the move that lowers the loss most.

    Each candidate offers a move: to be removed if present, else added, in place of its opposite.
    """

    def __init__(self, table: LossTable, start: Iterable[Pair] = ()) -> None:
        self._loss = table.loss
        self._bits = [
            {parent: 1 << column for column, parent in enumerate(row) if parent >= 0}
            for row in table.candidates.tolist()
        ]
        self._masks = [0] * len(self._bits)
        self._parents: list[list[int]] = [[] for _ in self._bits]
        for parent, node in table.fixed:
            self._parents[node].append(parent)
        for parent, node in start:
            self._toggle(parent, node)
        self._changes: dict[Pair, float] = {}
        self._moves: list[tuple[float, Pair]] = []
        self._blocked_by: dict[Pair, list[Pair]] = defaultdict(list)
        self.lookups = 0

    def climb(self) -> list[Pair]:
        """Move until no move helps, and return the edges."""
        for node in range(len(self._bits)):
            self._rescore(node)
        for edge in self._changes:
            self._offer(edge)
        while self._moves:
            change, edge = heapq.heappop(self._moves)
            if change == self._change(edge):
                self._try(edge)
        return sorted(edge for edge in self._changes if self._has(*edge))

    def _has(self, parent: int, node: int) -> bool:
        return bool(self._masks[node] & self._bits[node].get(parent, 0))

    def _toggle(self, parent: int, node: int) -> None:
        self._masks[node] ^= self._bits[node][parent]
        if self._has(parent, node):
            self._parents[node].append(parent)
        else:
            self._parents[node].remove(parent)

    def _rescore(self, node: int) -> None:
        mask, losses = self._masks[node], self._loss[node]
        now = losses.item(mask)
        for parent, bit in self._bits[node].items():
            self._changes[parent, node] = losses.item(mask ^ bit) - now
        self.lookups += 1 + len(self._bits[node])

    def _change(self, edge: Pair) -> float:
        parent, node = edge
        return self._changes[edge] + (self._changes[node, parent] if self._has(node, parent) else 0.0)

    def _offer(self, edge: Pair) -> None:
        if edge in self._changes and (change := self._change(edge)) < -TOLERANCE:
            heapq.heappush(self._moves, (change, edge))

    def _try(self, edge: Pair) -> None:
        parent, node = edge
        if not self._has(*edge) and (path := self._path(node, parent)):
            # The move is worth another look only once this path is broken.
            for step in path:
                self._blocked_by[step].append(edge)
            return
        toggled = [(node, parent), edge] if self._has(node, parent) else [edge]
        for tail, head in toggled:
            self._toggle(tail, head)
            self._rescore(head)
        for tail, head in toggled:
            for candidate in self._bits[head]:
                self._offer((candidate, head))
                if self._has(candidate, head) or candidate == tail:
                    self._offer((head, candidate))
            for waiting in self._blocked_by.pop((tail, head), ()):
                self._offer(waiting)

    def _path(self, source: int, target: int) -> list[Pair]:
        """The edges of a path from source to target, other than a direct edge that can be reversed."""
        toward_target = {target: target}
        frontier = [target]
        for node in frontier:
            for parent in self._parents[node]:
                reversible = node == target and parent == source and self._has(parent, node)
                if parent not in toward_target and not reversible:
                    toward_target[parent] = node
                    frontier.append(parent)
            if source in toward_target:
                break
        path = []
        while source in toward_target and source != target:
            path.append((source, toward_target[source]))
            source = toward_target[source]
        return path


class Reorderer:
    """Moves a node to the place among its neighbours where the best parents give the least loss.

    Each node has a ``link`` to every node that it shares a candidate or a fixed edge with, and one to
    itself. The link to a neighbour stands for the place just after it, and that to itself for the first.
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
        edge_in, edge_out, fixed_in, fixed_out, _ = np.split(
            links, np.cumsum([len(part) for part in owners[:-1]])
        )
        self.bit_in[edge_in] = self.bit_out[edge_out] = scorer.bit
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
