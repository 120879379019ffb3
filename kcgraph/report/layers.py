"""Sugiyama's method for one connected graph: layers, an order with few crossings, and straight edges.

An edge that skips layers gets a *bend* in each, which takes up a little room there like a thin node.
"""

from bisect import bisect_right, insort
from collections.abc import Sequence
from itertools import pairwise
from statistics import median_low

from kcgraph.graphs.dag import Dag

_BEND_BREADTH = 14.0
_BENDS_PER_NODE = 8
_SWEEPS = 6
_EFFORT = 800
_LARGEST_SLIDE = 24


class Layers:
    """Nodes keep their numbers in ``dag``, and bends are numbered after them."""

    def __init__(self, dag: Dag) -> None:
        self.nodes = dag.size
        self.layer = _tight_layers(dag)
        self.chains = self._bend(dag.edges)
        """For each edge, its prerequisite, its bends and its dependent."""
        self._above: list[list[int]] = [[] for _ in self.layer]
        self._below: list[list[int]] = [[] for _ in self.layer]
        for chain in self.chains:
            for upper, lower in pairwise(chain):
                self._below[upper].append(lower)
                self._above[lower].append(upper)
        # A small graph can afford several starts, and its crossings show the most.
        starts = range(0, dag.size, max(1, dag.size * len(self.layer) // _EFFORT))
        self.rows = min(map(self._untangled, starts))[1]
        """The nodes and bends of each layer, in order."""

    def offsets(self, breadth: float) -> list[float]:
        """Each centre's place along its layer, where a node takes up ``breadth``. The first starts at 0."""
        room = [breadth if node < self.nodes else _BEND_BREADTH for node in range(len(self.layer))]
        offset = [0.0] * len(self.layer)
        both = [above + below for above, below in zip(self._above, self._below, strict=True)]
        sweeps = [(self.rows, self._above), (self.rows[::-1], self._below)] * 2
        for rows, neighbours in sweeps + [(self.rows, both), (self.rows[::-1], both)] * 2:
            for row in rows:
                wanted = [_mean(offset, neighbours[node] or both[node] or [node]) for node in row]
                weights = [len(both[node]) + (2 if node >= self.nodes else 0.1) for node in row]
                _spread(row, wanted, weights, room, offset)
        self._straighten(offset, room)
        least = min(place - taken / 2 for place, taken in zip(offset, room, strict=True))
        return [place - least for place in offset]

    def _straighten(self, offset: list[float], room: Sequence[float]) -> None:
        """Pull the bends of each edge into one line, and push nodes out of its way."""
        for _ in range(4):
            wanted = offset[:]
            for chain in self.chains:
                bends = chain[1:-1]
                middle = median_low([offset[bend] for bend in bends] or [0])
                for bend in bends:
                    wanted[bend] = middle
            for row in self.rows:
                weights = [30 if node >= self.nodes else 1 for node in row]
                _spread(row, [wanted[node] for node in row], weights, room, offset)

    def _bend(self, edges: Sequence[tuple[int, int]]) -> list[list[int]]:
        """Shorter edges first. The longest of a tangled graph get no bends, so time stays linear."""
        chains = [list(edge) for edge in edges]
        for chain in sorted(chains, key=lambda ends: self.layer[ends[1]] - self.layer[ends[0]]):
            skipped = range(self.layer[chain[0]] + 1, self.layer[chain[1]])
            if len(self.layer) + len(skipped) > self.nodes * (1 + _BENDS_PER_NODE):
                break
            chain[1:1] = range(len(self.layer), len(self.layer) + len(skipped))
            self.layer += skipped
        return chains

    def _untangled(self, first: int) -> tuple[int, list[list[int]]]:
        """Few crossings and their order: each layer is sorted by its neighbours, down and up in turn."""
        rows = self._depth_first(first)
        rank = [0.0] * len(self.layer)
        for row in rows:
            _rank(row, rank)
        best = self._crossings(rows, rank), [row[:] for row in rows]
        for sweep in range(_SWEEPS):
            if not best[0]:
                break
            sweeping, neighbours = (rows[::-1], self._below) if sweep % 2 else (rows, self._above)
            for row in sweeping:
                row.sort(key={node: _mean(rank, neighbours[node] or [node]) for node in row}.__getitem__)
                _rank(row, rank)
            if (crossings := self._crossings(rows, rank)) < best[0]:
                best = crossings, [row[:] for row in rows]
        return best

    def _depth_first(self, first: int) -> list[list[int]]:
        """A first order, which keeps branches together."""
        rows: list[list[int]] = [[] for _ in range(max(self.layer) + 1)]
        seen, stack = set(), [first]
        while stack:
            if (node := stack.pop()) not in seen:
                seen.add(node)
                rows[self.layer[node]].append(node)
                stack += self._above[node] + self._below[node]
        return rows

    def _crossings(self, rows: list[list[int]], rank: Sequence[float]) -> int:
        total = 0
        for row in rows:
            ends: list[float] = []
            for node in row:
                for end in sorted(rank[lower] for lower in self._below[node]):
                    total += len(ends) - bisect_right(ends, end)
                    insort(ends, end)
        return total


def _tight_layers(dag: Dag) -> list[int]:
    """Each node's depth, and then small groups of nodes slid down or up to make the edges shorter in all."""
    layer = dag.depth[:]
    down, up = (dag.order[::-1], dag.children, dag.parents, 1), (dag.order, dag.parents, dag.children, -1)
    # Ending upward puts a KC as early as it can go, where the length is the same either way.
    for order, ahead, behind, step in (down, up, down, up, up):
        for node in order:
            _slide(node, layer, ahead, behind, step)
    rank = {used: place for place, used in enumerate(sorted(set(layer)))}
    return [rank[used] for used in layer]


def _slide(node: int, layer: list[int], ahead: list[list[int]], behind: list[list[int]], step: int) -> None:
    """Move a node, and all that it would push, unless that stretches more edges than it shortens."""
    group = [node]
    for member in group:
        group += [n for n in ahead[member] if layer[n] == layer[member] + step and n not in group]
        if len(group) > _LARGEST_SLIDE:
            return
    slack = [abs(layer[n] - layer[member]) - 1 for member in group for n in ahead[member] if n not in group]
    if slack and len(slack) >= sum(n not in group for member in group for n in behind[member]):
        for member in group:
            layer[member] += step * min(slack)


def _mean(values: Sequence[float], nodes: Sequence[int]) -> float:
    return values[nodes[0]] if len(nodes) == 1 else sum([values[node] for node in nodes]) / len(nodes)


def _rank(row: Sequence[int], rank: list[float]) -> None:
    for place, node in enumerate(row):
        rank[node] = (place + 0.5) / len(row)


def _spread(
    row: Sequence[int],
    wanted: Sequence[float],
    weights: Sequence[float],
    room: Sequence[float],
    offset: list[float],
) -> None:
    """Set a row's offsets nearest to those wanted, keeping its order and room: pool adjacent violators."""
    packed, used = [], 0.0
    pools: list[tuple[float, float, int]] = []
    for node, place, weight in zip(row, wanted, weights, strict=True):
        packed.append(used + room[node] / 2)
        used += room[node]
        shift, size = place - packed[-1], 1
        while pools and pools[-1][0] > shift:
            other_shift, other_weight, other_size = pools.pop()
            shift = (shift * weight + other_shift * other_weight) / (weight + other_weight)
            weight, size = weight + other_weight, size + other_size
        pools.append((shift, weight, size))
    shifts = [shift for shift, _, size in pools for _ in range(size)]
    for node, place, shift in zip(row, packed, shifts, strict=True):
        offset[node] = place + shift
