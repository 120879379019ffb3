"""Sugiyama's method for one connected graph: layers, an order with few crossings, and straight edges.

An edge that skips layers gets a *bend* in each, which takes up a little room there like a thin node.
"""

from bisect import bisect_right, insort
from collections.abc import Sequence
from itertools import pairwise

from kcgraph.graphs.dag import Dag

_BEND_BREADTH = 14.0
_BENDS_PER_NODE = 8
_SWEEPS = 8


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
        self.rows: list[list[int]] = [[] for _ in range(max(self.layer) + 1)]
        for node in self._depth_first():
            self.rows[self.layer[node]].append(node)
        self._untangle()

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
                for node, place in zip(row, _spread(wanted, weights, [room[n] for n in row]), strict=True):
                    offset[node] = place
        least = min(place - taken / 2 for place, taken in zip(offset, room, strict=True))
        return [place - least for place in offset]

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

    def _depth_first(self) -> list[int]:
        """A first order that draws any tree without crossings."""
        seen: dict[int, None] = {}
        stack = [0]
        while stack:
            if (node := stack.pop()) not in seen:
                seen[node] = None
                stack += self._above[node] + self._below[node]
        return list(seen)

    def _untangle(self) -> None:
        """Sort each layer by where its neighbours are, down and up in turn, and keep the best order seen."""
        rank = [0.0] * len(self.layer)
        for row in self.rows:
            _rank(row, rank)
        fewest, best = self._crossings(rank), [row[:] for row in self.rows]
        for sweep in range(_SWEEPS):
            if not fewest:
                break
            rows, neighbours = (self.rows[::-1], self._below) if sweep % 2 else (self.rows, self._above)
            for row in rows:
                row.sort(key={node: _mean(rank, neighbours[node] or [node]) for node in row}.__getitem__)
                _rank(row, rank)
            if (crossings := self._crossings(rank)) < fewest:
                fewest, best = crossings, [row[:] for row in self.rows]
        self.rows = best

    def _crossings(self, rank: Sequence[float]) -> int:
        total = 0
        for row in self.rows:
            ends: list[float] = []
            for node in row:
                for end in sorted(rank[lower] for lower in self._below[node]):
                    total += len(ends) - bisect_right(ends, end)
                    insort(ends, end)
        return total


def _tight_layers(dag: Dag) -> list[int]:
    """Each node's depth, moved toward its children where that makes its edges shorter in all."""
    layer = dag.depth[:]
    for node in reversed(dag.order):
        if dag.children[node] and len(dag.children[node]) >= len(dag.parents[node]):
            layer[node] = min(layer[child] for child in dag.children[node]) - 1
    for node in dag.order:
        if len(dag.parents[node]) > len(dag.children[node]):
            layer[node] = max(layer[parent] for parent in dag.parents[node]) + 1
    return layer


def _mean(values: Sequence[float], nodes: Sequence[int]) -> float:
    return values[nodes[0]] if len(nodes) == 1 else sum([values[node] for node in nodes]) / len(nodes)


def _rank(row: Sequence[int], rank: list[float]) -> None:
    for place, node in enumerate(row):
        rank[node] = (place + 0.5) / len(row)


def _spread(wanted: Sequence[float], weights: Sequence[float], room: Sequence[float]) -> list[float]:
    """The places nearest to those wanted that keep their order and their room: pool adjacent violators."""
    packed, used = [], 0.0
    pools: list[tuple[float, float, int]] = []
    for place, weight, taken in zip(wanted, weights, room, strict=True):
        packed.append(used + taken / 2)
        used += taken
        shift, size = place - packed[-1], 1
        while pools and pools[-1][0] > shift:
            other_shift, other_weight, other_size = pools.pop()
            shift = (shift * weight + other_shift * other_weight) / (weight + other_weight)
            weight, size = weight + other_weight, size + other_size
        pools.append((shift, weight, size))
    shifts = [shift for shift, _, size in pools for _ in range(size)]
    return [place + shift for place, shift in zip(packed, shifts, strict=True)]
