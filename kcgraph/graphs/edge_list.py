"""Maps as users give them: a table of edges, a matrix, a 1EdTech CASE file, a run, or a Python object."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from kcgraph.data.table import read_table
from kcgraph.errors import KcgraphError
from kcgraph.graphs.dag import find_cycle
from kcgraph.graphs.edge_table import ENDS, KNOWN_HEADERS, Verdict, edges_in
from kcgraph.graphs.graph import KC, Edge, KCGraph, Status
from kcgraph.graphs.lookup import KCLookup

EDGES_FILE = "edges.csv"

EdgeSource = Any
"""A file or a data frame, a run or its folder, a networkx graph, or (prerequisite, dependent) pairs."""


@dataclass(frozen=True)
class ListedEdge:
    """One edge of a map."""

    prerequisite: str
    dependent: str
    where: str
    """The file and row, for messages."""
    status: Status | None = None
    confidence: float | None = None
    """From 0 to 1. A run's edges.csv lists its guesses too, and only this tells them apart."""
    accepted: bool = False
    """Whether a verdict asks for it."""


@dataclass(frozen=True)
class EdgeList:
    """Distinct edges, in the order given. There may be none, and they may form cycles."""

    edges: tuple[ListedEdge, ...]
    """With any verdicts applied: a reversed edge is turned round, and a rejected one is not among them."""
    names: dict[str, str] = field(default_factory=dict)
    """By id, the name of each KC that has one, or that the map lists even without an edge."""
    rejected: tuple[ListedEdge, ...] = ()

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """(prerequisite, dependent), by the map's own ids."""
        return [(edge.prerequisite, edge.dependent) for edge in self.edges]

    @property
    def kcs(self) -> list[str]:
        """The ids of all KCs of the map, sorted."""
        return sorted({*self.names, *(kc for pair in self.pairs for kc in pair)})

    def located(self, lookup: KCLookup) -> dict[str, int]:
        """The positions of those of the map's KCs that ``lookup`` has, under their id or else their name."""
        uses = Counter(self.names.values())
        spellings = [(kc, name) for kc, name in self.names.items() if uses[name] == 1]
        spellings += [(kc, kc) for kc in self.kcs]
        return {kc: position for kc, text in spellings if (position := lookup.get(text)) is not None}

    def as_graph(self) -> KCGraph:
        """The map as a graph. An edge with neither a status nor a confidence stands on the user's word."""
        if cycle := find_cycle(self.pairs):
            raise KcgraphError(
                f"The edges form a cycle: {' -> '.join(map(repr, cycle))}. Remove one of them."
            )
        edges = (
            Edge(
                edge.prerequisite,
                edge.dependent,
                edge.status or ("required" if edge.confidence is None else "suggested"),
                1.0 if edge.confidence is None else edge.confidence,
                "user",
            )
            for edge in self.edges
        )
        return KCGraph(tuple(KC(kc, self.names.get(kc, kc)) for kc in self.kcs), tuple(edges))


def read_edges(source: EdgeSource, known: Collection[str] = ()) -> EdgeList:
    """Read any ``EdgeSource``. The ``known`` KCs help to tell a list in a cell from a name with a comma."""
    if isinstance(source, str | os.PathLike):
        path = _edges_file(Path(source))
        if path.suffix.lower() == ".json":
            return _from_case(path)
        table = read_table(path, KNOWN_HEADERS)
    else:
        table = replace(read_table(_as_frame(source)), name="The edge list")
    rows, names = edges_in(table, known)
    return _with_verdicts(((ListedEdge(*row[:5]), row[5]) for row in rows), names)


def _edges_file(path: Path) -> Path:
    if not path.is_dir():
        return path
    if not (path / EDGES_FILE).is_file():
        raise KcgraphError(f"{path} is not a finished run: it has no {EDGES_FILE}.")
    return path / EDGES_FILE


def _as_frame(source: Any) -> Any:
    if hasattr(source, "columns"):
        return source
    if hasattr(source, "kc_graph"):
        return source.edges
    if hasattr(source, "is_directed"):
        if not source.is_directed():
            raise KcgraphError("The graph is undirected. Give a DiGraph, from prerequisite to dependent.")
        rows = [(a, b, data.get("status"), data.get("confidence")) for a, b, data in source.edges(data=True)]
    elif isinstance(source, Iterable):
        rows = [(*_checked_pair(pair), None, None) for pair in source]
    else:
        raise KcgraphError(
            f"Expected a file, frame, run, graph or list of edges, not {type(source).__name__}."
        )
    texts = [[None if cell is None else str(cell) for cell in row] for row in rows]
    return pl.DataFrame(texts, dict.fromkeys((*ENDS, "status", "confidence"), pl.String), orient="row")


def _checked_pair(pair: Any) -> Any:
    if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
        raise KcgraphError(f"An edge is a (prerequisite, dependent) pair, and {pair!r} is not one.")
    return pair


def _with_verdicts(judged: Iterable[tuple[ListedEdge, Verdict | None]], names: dict[str, str]) -> EdgeList:
    """A verdict overrules a row that has none. Of other rows on one edge, the first counts."""
    edges: dict[tuple[str, str], ListedEdge] = {}
    accepted, rejected, turned = {}, {}, set()
    for edge, verdict in judged:
        pair = edge.prerequisite, edge.dependent
        if verdict is None:
            edges.setdefault(pair, edge)
        elif verdict == "reject":
            rejected[pair] = edge
        else:
            if verdict == "reverse":
                turned.add(pair)
                pair = pair[1], pair[0]
            accepted[pair] = edges[pair] = ListedEdge(*pair, edge.where, "required", accepted=True)
    for pair, edge in accepted.items():
        if pair in rejected or pair in turned:
            raise KcgraphError(
                f"{edge.where}: another row has the opposite verdict on {pair[0]!r} -> {pair[1]!r}."
            )
    kept = (edge for pair, edge in edges.items() if pair not in rejected and pair not in turned)
    return EdgeList(tuple(kept), names, tuple(rejected.values()))


def _from_case(path: Path) -> EdgeList:
    """The ``precedes`` associations of a CASE package. A KC's id is its code, where that is unique."""
    try:
        package = json.loads(path.read_bytes())
        items = {item["identifier"]: item for item in package["CFItems"]}
        links = [link for link in package.get("CFAssociations", []) if link["associationType"] == "precedes"]
        ends = [(link["originNodeURI"], link["destinationNodeURI"]) for link in links]
        codes = Counter(item.get("humanCodingScheme") for item in items.values())
        ids, names = {}, {}
        for node in chain.from_iterable(ends):
            item = items.get(node["identifier"], {})
            code = item.get("humanCodingScheme")
            kc = ids[node["identifier"]] = code if code and codes[code] == 1 else node["identifier"]
            names[kc] = item.get("abbreviatedStatement") or item.get("fullStatement") or node.get("title", kc)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise KcgraphError(
            f"{path} is not a 1EdTech CASE package, with CFItems and CFAssociations ({error!r}). "
            "Give a run as its folder."
        ) from None
    if not ends:
        raise KcgraphError(f"{path} has no association of the type 'precedes', so it gives no order.")
    pairs = dict.fromkeys((ids[first["identifier"]], ids[second["identifier"]]) for first, second in ends)
    return EdgeList(tuple(ListedEdge(*pair, str(path)) for pair in pairs), names)
