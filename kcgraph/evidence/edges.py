"""From the search's optimum to the direct edges of the map, and what stands behind each.

A supported edge keeps at least the answers' own confidence. Where a path implies an edge, the weakest of them
goes, but no guess goes for another guess.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import networkx as nx
import numpy as np

from kcgraph.arrays import Pair
from kcgraph.evidence.answers.support import DIRECTION_LOG_ODDS
from kcgraph.evidence.loss import Loss
from kcgraph.evidence.statements import Verdicts
from kcgraph.graphs.dag import digraph, transitive_reduction
from kcgraph.graphs.graph import LIKELY, Edge, Status


def direct_edges(loss: Loss, found: Sequence[Pair]) -> list[Pair]:
    """The required edges and those found, less shortcuts.

    Where a path implies an edge, the weakest of them goes. A guess never goes on the strength of another.
    """
    required, supported = loss.constraints.required, loss.answers.supported
    edges = [*required, *found]
    strength = {edge: float(loss.chance[edge]) + (edge in supported) for edge in found} | dict.fromkeys(
        required, 3.0
    )
    graph = digraph(loss.kcs, edges)
    shortcuts = set(edges) - set(transitive_reduction(loss.kcs, edges, keep=required))
    for edge in sorted(shortcuts, key=lambda edge: (strength[edge], edge)):
        if graph.has_edge(*edge):
            _settle_shortcut(graph, edge, strength)
    return sorted(graph.edges)


def _settle_shortcut(graph: nx.DiGraph, edge: Pair, strength: dict[Pair, float]) -> None:
    """Remove the edge if a stronger path implies it, or else the weakest link of each path that does."""
    graph.remove_edge(*edge)
    bar = max(strength[edge], LIKELY)
    stronger = nx.subgraph_view(graph, filter_edge=lambda *other: strength[other] >= bar)
    if nx.has_path(stronger, *edge):
        return
    if strength[edge] >= LIKELY:
        while nx.has_path(graph, *edge):
            graph.remove_edge(*min(pairwise(nx.shortest_path(graph, *edge)), key=strength.__getitem__))
    graph.add_edge(*edge)


def described(loss: Loss, verdicts: Verdicts, pairs: Sequence[Pair], ids: Sequence[str]) -> list[Edge]:
    """Each edge with its status, its confidence and what every source added."""
    first, second = np.array(pairs, np.intp).reshape(-1, 2).T
    added = {source: loss.added(source, first, second).tolist() for source in loss.terms}
    required, edges = set(loss.constraints.required), []
    for place, pair in enumerate(pairs):
        own = {source: values[place] for source, values in added.items()}
        support, opinion = loss.answers.supported.get(pair), verdicts.opinion(pair)
        status: Status = "required" if pair in required else "supported" if support else "suggested"
        is_directed = loss.chance[pair] >= np.exp(DIRECTION_LOG_ODDS) * loss.chance[pair[::-1]]
        edge = Edge(
            ids[pair[0]],
            ids[pair[1]],
            status,
            confidence=1.0 if pair in required else float(loss.chance[pair]),
            basis="user" if pair in required else "answers" if support else max(own, key=own.__getitem__),
            direction_known=pair in required or (support.direction_known if support else bool(is_directed)),
            model_opinion=None if opinion is None else 2 * opinion.confidence - 1,
            model_reason=opinion.reason if opinion else "",
            answers_support=support is not None,
            **{f"from_{source}": value for source, value in own.items()},
        )
        edges.append(edge)
    return edges
