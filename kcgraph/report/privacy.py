"""What may be shown to anyone. The page and the drawing are made only from what these functions give."""

from dataclasses import replace

import polars as pl

from kcgraph.graphs.graph import SMALLEST_GROUP, Edge, KCGraph
from kcgraph.graphs.tables import mastered_shares


def shareable(graph: KCGraph) -> KCGraph:
    """The graph with 0 for the counts of a small group, and None for its rates."""
    kcs = (kc if kc.students >= SMALLEST_GROUP else replace(kc, students=0, answers=0) for kc in graph.kcs)
    return KCGraph(tuple(kcs), tuple(map(_shareable_edge, graph.edges)))


def shareable_shares(counts: pl.DataFrame) -> list[float | None]:
    """For each KC of the ``state_counts``, the share that has mastered it. None where too few are known."""
    return [
        share if known >= SMALLEST_GROUP else None
        for share, known in zip(mastered_shares(counts), counts["mastered"] + counts["weak"], strict=True)
    ]


def _shareable_edge(edge: Edge) -> Edge:
    if edge.students < SMALLEST_GROUP:
        return replace(edge, students=0, rate_with=None, rate_without=None)
    if edge.rate_with is None or edge.rate_without is None:
        # One rate and the KC's overall share of right answers would give away the other.
        return replace(edge, rate_with=None, rate_without=None)
    return edge
