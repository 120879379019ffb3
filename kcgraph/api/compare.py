"""Score one graph against another."""

from collections.abc import Collection, Mapping

from kcgraph.errors import KcgraphError
from kcgraph.graphs.comparison import Comparison, IdPair, compare_edges
from kcgraph.graphs.edge_list import EdgeList, EdgeSource, read_edges
from kcgraph.graphs.graph import chosen_statuses
from kcgraph.graphs.lookup import KCLookup


def compare(found: EdgeSource, reference: EdgeSource, *, status: str | Collection[str] = ()) -> Comparison:
    """Precision, recall and F1 of the edges of ``found`` against those of ``reference``.

    Each is a map in a file or frame, a run or its folder, a networkx graph, or a list of pairs. With
    ``status``, only edges of these statuses are scored: in ``found``, and in ``reference`` if it has any.
    """
    statuses = chosen_statuses(status)
    ours, theirs = read_edges(found), read_edges(reference)
    if statuses and ours.edges and not any(edge.status for edge in ours.edges):
        raise KcgraphError(
            f"{ours.edges[0].where}: the edge has no status, so edges cannot be chosen by status."
        )
    return compare_edges(_pairs(ours, statuses, {}), _pairs(theirs, statuses, _same_kcs(theirs, ours)))


def _same_kcs(reference: EdgeList, found: EdgeList) -> dict[str, str]:
    """The id in ``found`` of each KC that the reference writes by another id, by name or in another case."""
    kcs = found.kcs
    shared = set(kcs).intersection(reference.kcs)
    located = reference.located(KCLookup(kcs, found.names))
    return {kc: kcs[position] for kc, position in located.items() if kcs[position] not in shared}


def _pairs(edges: EdgeList, statuses: Collection[str], ids: Mapping[str, str]) -> list[IdPair]:
    choosing = bool(statuses) and any(edge.status for edge in edges.edges)
    return [
        (ids.get(edge.prerequisite, edge.prerequisite), ids.get(edge.dependent, edge.dependent))
        for edge in edges.edges
        if not choosing or edge.status in statuses
    ]
