"""Edge lists as users give them: for ``compare``, ``audit``, ``export``, ``--require`` and ``--forbid``."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from kcgraph.data.table import read_columns
from kcgraph.errors import KcgraphError
from kcgraph.graphs.dag import find_cycle
from kcgraph.graphs.graph import KC, STATUSES, Edge, KCGraph, Status
from kcgraph.graphs.lookup import KCLookup

EDGES_FILE = "edges.csv"

EdgeSource = Any
"""A file or a data frame with the columns ``prerequisite`` and ``dependent``, a run or its folder, a networkx
graph, or (prerequisite, dependent) pairs."""

_ENDS = ("prerequisite", "dependent")
_OPTIONAL = ("status", "confidence", "prerequisite_name", "dependent_name")


@dataclass(frozen=True)
class ListedEdge:
    """One row of an edge list."""

    prerequisite: str
    dependent: str
    status: Status | None
    confidence: float | None
    where: str
    """The file and row, for messages."""


@dataclass(frozen=True)
class EdgeList:
    """Distinct edges, in the order given. There may be none, and they may form cycles."""

    edges: tuple[ListedEdge, ...]
    names: dict[str, str]
    """Readable names of KCs by id, where the list has them."""

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """(prerequisite, dependent), as written."""
        return [(edge.prerequisite, edge.dependent) for edge in self.edges]

    def indexed(self, lookup: KCLookup) -> list[tuple[int, int]]:
        """The distinct pairs, as positions among known KCs. An unknown KC or a self-edge is refused."""
        pairs = []
        for edge in self.edges:
            pair = lookup.find(edge.prerequisite, edge.where), lookup.find(edge.dependent, edge.where)
            if pair[0] == pair[1]:
                raise KcgraphError(f"{edge.where}: {edge.dependent!r} cannot be its own prerequisite.")
            pairs.append(pair)
        return list(dict.fromkeys(pairs))

    def as_graph(self) -> KCGraph:
        """A graph of the KCs that the list mentions. A list with no statuses stands on the user's word."""
        if cycle := find_cycle(self.pairs):
            raise KcgraphError(
                f"The edges form a cycle: {' -> '.join(map(repr, cycle))}. Remove one of them."
            )
        for field, allowed in (("status", ", ".join(STATUSES)), ("confidence", "a number from 0 to 1")):
            lacking = [edge for edge in self.edges if getattr(edge, field) is None]
            if 0 < len(lacking) < len(self.edges):
                raise KcgraphError(
                    f"{lacking[0].where}: the {field} is blank or unreadable. Expected: {allowed}."
                )
        kcs = sorted({kc for pair in self.pairs for kc in pair})
        edges = (
            Edge(
                edge.prerequisite,
                edge.dependent,
                edge.status or "required",
                1.0 if edge.confidence is None else edge.confidence,
                "user",
            )
            for edge in self.edges
        )
        return KCGraph(tuple(KC(kc, self.names.get(kc, kc)) for kc in kcs), tuple(edges))


def read_edges(source: EdgeSource) -> EdgeList:
    """Read any ``EdgeSource``."""
    is_path = isinstance(source, str | os.PathLike)
    table = _edges_file(Path(source)) if is_path else _as_frame(source)
    rows = read_columns(table, required=_ENDS, optional=_OPTIONAL)
    if "confidence" in rows.columns:
        number = pl.col("confidence").str.replace(",", ".").cast(pl.Float64, strict=False)
        rows = rows.with_columns(pl.when(number.is_between(0, 1)).then(number))
    edges: dict[tuple[str, str], ListedEdge] = {}
    names = {}
    for row in rows.iter_rows(named=True):
        where = f"{table if is_path else 'The edge list'}, row {row['row']}"
        for end in _ENDS:
            if row[end] is None:
                raise KcgraphError(f"{where}: the {end} is blank.")
            if name := row.get(f"{end}_name"):
                names[row[end]] = name
        written = (row.get("status") or "").lower()
        status = next((status for status in STATUSES if status == written), None)
        pair = row["prerequisite"], row["dependent"]
        edges.setdefault(pair, ListedEdge(*pair, status, row.get("confidence"), where))
    return EdgeList(tuple(edges.values()), names)


def _edges_file(path: Path) -> Path:
    if not path.is_dir():
        return path
    if not (path / EDGES_FILE).is_file():
        raise KcgraphError(f"{path} is not a finished run: it has no {EDGES_FILE}.")
    return path / EDGES_FILE


def _as_frame(source: Any) -> Any:
    """A data frame of the edges. Types go by their attributes, to import neither pandas nor networkx."""
    if hasattr(source, "columns"):
        return source
    if hasattr(source, "kc_graph"):
        return source.edges
    if hasattr(source, "is_directed"):
        if not source.is_directed():
            raise KcgraphError("The graph is undirected. Give a DiGraph, from prerequisite to dependent.")
        rows = list(source.edges(data="status"))
    elif isinstance(source, Iterable):
        rows = [(*_checked_pair(pair), None) for pair in source]
    else:
        raise KcgraphError(
            f"Expected a file, frame, run, graph or list of edges, not {type(source).__name__}."
        )
    texts = [[None if cell is None else str(cell) for cell in row] for row in rows]
    return pl.DataFrame(texts, dict.fromkeys((*_ENDS, "status"), pl.String), orient="row")


def _checked_pair(pair: Any) -> Any:
    if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
        raise KcgraphError(f"An edge is a (prerequisite, dependent) pair, and {pair!r} is not one.")
    return pair
