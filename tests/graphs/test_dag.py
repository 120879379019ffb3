import networkx as nx
import pytest

from kcgraph.graphs.dag import depths, digraph, find_cycle, reachability, transitive_reduction
from tests.runs.handmade import random_dag


@pytest.mark.parametrize("seed", range(10))
def test_reduction_and_reach_agree_with_networkx(seed):
    edges = random_dag(25, 0.2, seed)
    graph = nx.DiGraph(edges)
    assert set(transitive_reduction(25, edges)) == set(nx.transitive_reduction(graph).edges)
    reach = reachability(digraph(25, edges))
    for node in graph:
        assert set(reach[node].nonzero()[0]) == nx.descendants(graph, node)


def test_a_long_chain_needs_no_recursion():
    chain = list(nx.utils.pairwise(range(3000)))
    assert depths(digraph(3001, [*chain, (0, 2999)])) == [*range(3000), 0]
    assert transitive_reduction(3000, [(0, 2999), *chain]) == chain


def test_reduction_keeps_a_required_edge_that_a_path_implies():
    edges = [(0, 1), (0, 2), (0, 3), (1, 2), (2, 3)]
    assert transitive_reduction(4, edges, keep=[(0, 3)]) == [(0, 1), (0, 3), (1, 2), (2, 3)]


def test_a_cycle_is_given_along_its_edges():
    edges = [("x", "a"), ("a", "b"), ("b", "c"), ("c", "a")]
    cycle = find_cycle(edges)
    assert len(cycle) == 4
    assert set(nx.utils.pairwise(cycle)) == set(edges[1:])
    assert find_cycle(edges[:-1]) == []
