"""Depth, reachability and cycles, quick at thousands of KCs and on long chains."""

from collections.abc import Collection, Hashable, Iterable
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

import networkx as nx
import numpy as np

from kcgraph.arrays import Bools, Pair
from kcgraph.data.limits import MAX_KCS
from kcgraph.errors import KcgraphError

MAX_NODES = 2 * MAX_KCS
"""Enough to compare two graphs that have no KC in common."""

Node = TypeVar("Node", bound=Hashable)


def digraph(size: int, pairs: Iterable[Pair]) -> nx.DiGraph:
    """A networkx graph on the nodes ``0 .. size - 1``."""
    graph = nx.empty_graph(size, nx.DiGraph)
    graph.add_edges_from(pairs)
    return graph


def depths(graph: nx.DiGraph) -> list[int]:
    """For each node of an acyclic ``digraph``, the number of edges on the longest path that ends there."""
    depth = {node: step for step, nodes in enumerate(nx.topological_generations(graph)) for node in nodes}
    return [depth[node] for node in range(len(graph))]


def reachability(graph: nx.DiGraph) -> Bools:
    """(nodes, nodes) Whether a path leads from the row's node of a ``digraph`` to the column's, if another.

    networkx's own closure makes an object for each such pair, which is 12 million on a chain of 5,000.
    """
    if len(graph) > MAX_NODES:
        raise KcgraphError(f"There are {len(graph):,} KCs, and paths are traced among at most {MAX_NODES:,}.")
    # The nodes on a cycle all reach the same nodes, so they can stand as one.
    groups = nx.condensation(graph)
    group_of = [groups.graph["mapping"][node] for node in range(len(graph))]
    reach = np.zeros((len(groups), len(graph)), bool)
    reach[group_of, range(len(graph))] = True
    for group in reversed(list(nx.topological_sort(groups))):
        for parent in groups.pred[group]:
            reach[parent] |= reach[group]
    reach = reach[group_of]
    np.fill_diagonal(reach, False)
    return reach


def transitive_reduction(size: int, pairs: Iterable[Pair], keep: Collection[Pair] = ()) -> list[Pair]:
    """The acyclic ``pairs``, in their order, less those that a longer path implies and ``keep`` lacks."""
    pairs, kept = list(pairs), set(keep)
    graph = digraph(size, pairs)
    reach = reachability(graph)
    return [(a, b) for a, b in pairs if (a, b) in kept or not reach[list(graph.succ[a]), b].any()]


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
