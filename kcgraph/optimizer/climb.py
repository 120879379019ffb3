"""Greedy hill climbing: always the single added, removed or reversed edge that lowers the loss most."""

import heapq
from collections import defaultdict
from collections.abc import Iterable

from kcgraph.arrays import Pair
from kcgraph.optimizer.evolution import TOLERANCE
from kcgraph.optimizer.table import LossTable


def hill_climb(table: LossTable) -> list[Pair]:
    """The sorted (parent, node) edges that greedy search reaches from none, without the fixed edges."""
    return Climber(table).climb()


class Climber:
    """One climb. Each arc offers a move: to be removed if present, else added, in place of its opposite."""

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
        for arc in self._changes:
            self._offer(arc)
        while self._moves:
            change, arc = heapq.heappop(self._moves)
            if change == self._change(arc):
                self._try(arc)
        return sorted(arc for arc in self._changes if self._has(*arc))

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

    def _change(self, arc: Pair) -> float:
        parent, node = arc
        return self._changes[arc] + (self._changes[node, parent] if self._has(node, parent) else 0.0)

    def _offer(self, arc: Pair) -> None:
        if arc in self._changes and (change := self._change(arc)) < -TOLERANCE:
            heapq.heappush(self._moves, (change, arc))

    def _try(self, arc: Pair) -> None:
        parent, node = arc
        if not self._has(*arc) and (path := self._path(node, parent)):
            # The move is worth another look only once this path is broken.
            for step in path:
                self._blocked_by[step].append(arc)
            return
        toggled = [(node, parent), arc] if self._has(node, parent) else [arc]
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
