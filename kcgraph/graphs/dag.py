"""Order and reachability in an acyclic graph of numbered nodes.

``learn`` and ``diagnose`` need only this much, and importing networkx would take longer than their whole use
of it. A set of nodes is an integer with a bit for each, which keeps thousands of KCs cheap.
"""

from collections.abc import Collection, Hashable, Iterable, Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


class Dag:
    """Nodes ``0 .. size - 1`` and acyclic (prerequisite, dependent) edges."""

    def __init__(self, size: int, edges: Iterable[tuple[int, int]]) -> None:
        self.size = size
        self.edges = list(edges)
        self.parents: list[list[int]] = [[] for _ in range(size)]
        self.children: list[list[int]] = [[] for _ in range(size)]
        for parent, child in self.edges:
            self.parents[child].append(parent)
            self.children[parent].append(child)
        self.order = list(TopologicalSorter(dict(enumerate(self.parents))).static_order())
        """Every node, after all of its parents."""

    @cached_property
    def depth(self) -> list[int]:
        """The number of edges on the longest path that ends at each node."""
        depth = [0] * self.size
        for node in self.order:
            depth[node] = max((depth[parent] + 1 for parent in self.parents[node]), default=0)
        return depth

    @cached_property
    def ancestors(self) -> list[int]:
        """For each node, the bits of all nodes with a path to it."""
        return _reach(self.order, self.parents)

    @cached_property
    def descendants(self) -> list[int]:
        """For each node, the bits of all nodes that it has a path to."""
        return _reach(self.order[::-1], self.children)


def _reach(order: Sequence[int], neighbours: Sequence[Sequence[int]]) -> list[int]:
    reach = [0] * len(order)
    for node in order:
        for neighbour in neighbours[node]:
            reach[node] |= reach[neighbour] | 1 << neighbour
    return reach


def transitive_reduction(
    size: int, edges: Iterable[tuple[int, int]], keep: Collection[tuple[int, int]] = ()
) -> list[tuple[int, int]]:
    """The acyclic ``edges``, in their order, less those that a longer path implies and ``keep`` lacks."""
    dag = Dag(size, edges)
    implied = [0] * size
    for parent, child in dag.edges:
        implied[parent] |= dag.descendants[child]
    kept = set(keep)
    return [(a, b) for a, b in dag.edges if (a, b) in kept or not implied[a] >> b & 1]


def find_cycle(edges: Iterable[tuple[Node, Node]]) -> list[Node]:
    """The nodes along one cycle, with the first repeated at the end. Empty where there is none."""
    sorter: TopologicalSorter[Node] = TopologicalSorter()
    for parent, child in edges:
        sorter.add(child, parent)
    try:
        sorter.prepare()
    except CycleError as error:
        return error.args[1]
    return []
