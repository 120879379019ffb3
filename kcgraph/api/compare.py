"""Score one graph against another."""

from collections import Counter
from collections.abc import Collection

from kcgraph.errors import KcgraphError
from kcgraph.graphs.comparison import Comparison, IdPair, compare_edges
from kcgraph.graphs.edge_list import EdgeList, EdgeSource, read_edges
from kcgraph.graphs.graph import chosen_statuses


def compare(found: EdgeSource, reference: EdgeSource, *, status: str | Collection[str] = ()) -> Comparison:
    """Precision, recall and F1 of the edges of ``found`` against those of ``reference``.

    Each is a file or frame with the columns ``prerequisite`` and ``dependent``, a run or its folder, a
    networkx graph, or a list of pairs. With ``status``, only edges of these statuses are scored: in
    ``found``, and in ``reference`` too if it has statuses.
    """
    statuses = chosen_statuses(status)
    ours, theirs = read_edges(found), read_edges(reference)
    if statuses and (bare := [edge for edge in ours.edges if edge.status is None]):
        raise KcgraphError(f"{bare[0].where}: the edge has no status, so edges cannot be chosen by status.")
    return compare_edges(_pairs(ours, statuses, theirs), _pairs(theirs, statuses, ours))


def _pairs(edges: EdgeList, statuses: Collection[str], other: EdgeList) -> list[IdPair]:
    """The chosen edges. A KC that is written here by its name in ``other`` gets the id that it has there."""
    uses = Counter(other.names.values())
    ids = {
        name: kc
        for kc, name in other.names.items()
        if uses[name] == 1 and name not in other.names and name not in edges.names
    }
    return [
        (ids.get(edge.prerequisite, edge.prerequisite), ids.get(edge.dependent, edge.dependent))
        for edge in edges.edges
        if not statuses or edge.status is None or edge.status in statuses
    ]
