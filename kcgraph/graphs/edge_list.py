"""Maps as users give them: a table of edges, a matrix, a 1EdTech CASE file, a run, or a Python object."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

import polars as pl

from kcgraph.data.cells import trimmed
from kcgraph.data.limits import MAX_KCS
from kcgraph.data.log import KC_SEPARATOR
from kcgraph.data.names import key_of
from kcgraph.data.table import Table, read_table
from kcgraph.errors import KcgraphError
from kcgraph.files import unescaped
from kcgraph.graphs.dag import find_cycle
from kcgraph.graphs.graph import KC, STATUSES, Edge, KCGraph, Status
from kcgraph.graphs.lookup import KCLookup
from kcgraph.wording import listed

EDGES_FILE = "edges.csv"
MAX_EDGES = 1_000_000

EdgeSource = Any
"""A file or a data frame, a run or its folder, a networkx graph, or (prerequisite, dependent) pairs."""
Verdict = Literal["accept", "reject", "reverse"]
Word = TypeVar("Word", bound=str)

_ENDS = ("prerequisite", "dependent")
_DETAILS = ("status", "confidence", "verdict", "reason")
_NEEDS = ("prerequisite", "prerequisites", "prereq", "prereqs", "needs", "requires", "dependson", "buildson")
_DEPENDENT = ("dependent", "dependant")
_LEADS_TO = ("dependents", "leadsto", "unlocks", "enables", "prerequisitefor", "prerequisiteof")
_ROW_KC = ("skill", "kc", "knowledgecomponent", "concept", "standard", "exercise", "id", "name", "topic")
_ARROWS = {"from": "to", "source": "target", "parent": "child", "before": "after", "predecessor": "successor"}
_KNOWN_HEADERS = (*_NEEDS, *_DEPENDENT, *_LEADS_TO, *_ROW_KC, *_ARROWS, *_ARROWS.values())

_JOIN = re.compile(rf"[;|\n]|{KC_SEPARATOR}")
_ANY_JOIN = re.compile(f"{_JOIN.pattern}|,")
_MAX_COMMAS = 20
_NO_KC = ("none", "na", "n/a", "-", "\N{EN DASH}", "\N{EM DASH}")
_MARKS = dict.fromkeys(("x", "yes", "true"), "1") | dict.fromkeys(("no", "false", *_NO_KC), "0")
_VERDICTS: dict[str, Verdict] = {
    word: verdict for verdict in get_args(Verdict) for word in (verdict, verdict.removesuffix("e") + "ed")
}
_AUDIT_FINDINGS = {"supported", "reversed", "cannot tell", "missing"}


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
        table = read_table(path, _KNOWN_HEADERS)
    else:
        table = replace(read_table(_as_frame(source)), name="The edge list")
    return _from_matrix(table) or _from_rows(table, known)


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
    return pl.DataFrame(texts, dict.fromkeys((*_ENDS, "status", "confidence"), pl.String), orient="row")


def _checked_pair(pair: Any) -> Any:
    if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
        raise KcgraphError(f"An edge is a (prerequisite, dependent) pair, and {pair!r} is not one.")
    return pair


def _cleaned(table: Table, cells: pl.Expr) -> pl.Expr:
    return trimmed(cells) if table.path is None else unescaped(trimmed(cells))


def _with_where(rows: pl.DataFrame, table: Table) -> pl.DataFrame:
    return rows.with_columns(where=pl.lit(f"{table.name}, row ") + pl.col("row").cast(pl.String))


def _refuse_too_many(edges: int, table: Table) -> None:
    if edges > MAX_EDGES:
        raise KcgraphError(f"{table.name} has more than {MAX_EDGES:,} edges, which is the limit for a map.")


@dataclass(frozen=True)
class _Layout:
    """The columns of a table whose rows each join one KC to its prerequisites, or to its dependents."""

    own: list[int]
    """The row's KC, perhaps both by id and by name."""
    others: list[int]
    others_first: bool = True
    """Whether the others are the prerequisites."""
    row_per_kc: bool = False
    """As in ``skill,needs``, where a KC may need nothing. Otherwise each row is an edge."""

    @classmethod
    def of(cls, table: Table) -> _Layout:
        keys = [_header_key(header) for header in table.header]

        def columns(*words: str) -> list[int]:
            return [at for word in words for at, key in enumerate(keys) if key == word]

        layouts = [
            cls(columns(*_DEPENDENT), columns(*_NEEDS)),
            cls(columns(*_ROW_KC), columns(*_NEEDS), row_per_kc=True),
            cls(columns(*_ROW_KC), columns(*_LEADS_TO), others_first=False, row_per_kc=True),
            cls(columns(*_LEADS_TO, "target"), columns(*_NEEDS)),
            *(cls(columns(head), columns(tail)) for tail, head in _ARROWS.items()),
        ]
        for layout in layouts:
            if layout.own and layout.others:
                return layout
        raise KcgraphError(
            f"{table.name} has no column 'prerequisite' with a column 'dependent'. Its columns are "
            f"{listed(table.header)}. A map may also be headed from,to or skill,needs, or be a square matrix."
        )


def _header_key(header: str) -> str:
    """The same for ``Prerequisite 2``, ``kc_prerequisite_id`` and ``Prerequisite skills``."""
    key = re.sub(r"(?<=..)((skill|kc|concept|node)s?)?((id|name|code)s?)?\d*$", "", key_of(header))
    return re.sub(r"^(skill|kc|concept|node)(?=..)", "", key)


def _column_about(table: Table, word: str) -> int | None:
    """The column of this name or, for example, ``Your verdict`` or ``Confidence (0-1)``."""
    return table.find(word, *(header for header in table.header if word in header.casefold().split()))


def _from_rows(table: Table, known: Collection[str]) -> EdgeList:
    layout = _Layout.of(table)
    detail = {name: at for name in _DETAILS if (at := _column_about(table, name)) is not None}
    columns = {str(at): at for at in layout.own + layout.others} | detail
    rows = table.select(
        MAX_EDGES + 1, **{key: _cleaned(table, table.text(at)) for key, at in columns.items()}
    )
    _refuse_too_many(len(rows), table)
    rows = _with_where(rows.filter(pl.any_horizontal(pl.col(key).is_not_null() for key in columns)), table)
    pairs, names = _pairs_by_row(table, layout, rows, known)
    in_percent = "confidence" in detail and "%" in table.header[detail["confidence"]]
    by_row = zip(rows["where"], _statuses(rows), _confidences(rows, in_percent), _verdicts(rows), strict=True)
    judged = (
        (ListedEdge(*pair, where, status, confidence), verdict)
        for in_row, (where, status, confidence, verdict) in zip(pairs, by_row, strict=True)
        for pair in in_row
    )
    return _with_verdicts(judged, names)


def _pairs_by_row(
    table: Table, layout: _Layout, rows: pl.DataFrame, known: Collection[str]
) -> tuple[list[list[tuple[str, str]]], dict[str, str]]:
    """The (prerequisite, dependent) pairs of each row, and the names of KCs."""
    cells = {at: rows[str(at)].to_list() for at in layout.own + layout.others}
    (owns, own_names), (others, other_names) = (
        _ids_and_names(table, at) for at in (layout.own, layout.others)
    )
    own, names = owns[0], {}
    if layout.row_per_kc:
        # Of an id, a name and a topic, the KC is the one that the other cells refer to.
        mentioned = {part for at in others for cell in cells[at] if cell for part in _parts(cell, _ANY_JOIN)}
        own = max(owns + own_names, key=lambda at: len(mentioned.intersection(cells[at])))
        names = {kc: kc for kc in cells[own] if kc}
        if key_of(table.header[own]).endswith(("id", "code")):  # As in id,skill,needs.
            own_names = own_names or [at for at in owns if at != own][:1]
    for ids, labels in ((own, own_names), (others[0], [] if layout.row_per_kc else other_names)):
        for at in labels:
            names |= {kc: name for kc, name in zip(cells[ids], cells[at], strict=True) if kc and name}
    kcs = {*known, *names, *cells[own]}
    if not layout.row_per_kc:
        kcs |= {cell for at in others for cell in cells[at] if cell and not _ANY_JOIN.search(cell)}
    pairs = []
    for row, (kc, where) in enumerate(zip(cells[own], rows["where"], strict=True)):
        found = [other for at in others for other in _kcs_in(cells[at][row], kcs, layout.row_per_kc)]
        if kc is None or not (found or layout.row_per_kc):
            raise KcgraphError(f"{where}: the {table.header[own if kc is None else others[0]]} is blank.")
        pairs.append([(other, kc) if layout.others_first else (kc, other) for other in found])
    return pairs, names


def _ids_and_names(table: Table, columns: list[int]) -> tuple[list[int], list[int]]:
    """Columns such as ``prerequisite_name`` only label the others, unless there are no others."""
    labels = [at for at in columns if key_of(table.header[at]).endswith(("name", "names"))]
    ids = [at for at in columns if at not in labels]
    return (ids, labels) if ids else (labels, [])


def _kcs_in(cell: str | None, kcs: Collection[str], expect_list: bool) -> list[str]:
    """The KCs that a cell names. Where no list is expected, it is one only if all of its parts are KCs."""
    if cell is None or cell in kcs:
        return [cell] if cell else []
    if expect_list and cell.casefold() in _NO_KC:
        return []
    found = []
    for part in _parts(cell, _JOIN):
        pieces = part.split(",")
        while pieces:
            # The longest run of pieces that is a KC keeps its commas.
            runs = (_bare(",".join(pieces[:count])) for count in range(min(len(pieces), _MAX_COMMAS), 0, -1))
            found.append(next((run for run in runs if run in kcs), _bare(pieces[0])))
            del pieces[: found[-1].count(",") + 1]
    found = [kc for kc in found if kc]
    if all(kc in kcs for kc in found):
        return found
    if not expect_list:
        return [cell]
    return _parts(cell, _JOIN) if _JOIN.search(cell) else found


def _parts(cell: str, join: re.Pattern[str]) -> list[str]:
    inside = cell[1:-1] if cell.startswith("[") and cell.endswith("]") else cell
    return [part.strip() for part in join.split(inside) if part.strip()]


def _bare(piece: str) -> str:
    """Without the quotation marks of a list as Python or JSON prints it."""
    return re.sub(r"""^(['"])(.*)\1$""", r"\2", piece.strip())


def _words(rows: pl.DataFrame, column: str) -> list[str | None]:
    return rows[column].str.to_lowercase().to_list() if column in rows.columns else [None] * len(rows)


def _chosen(rows: pl.DataFrame, column: str, meanings: Mapping[str, Word]) -> list[Word | None]:
    """What each cell of a column means. A word with no meaning is refused."""
    words = _words(rows, column)
    for word, where in zip(words, rows["where"], strict=True):
        if word is not None and word not in meanings:
            expected = ", ".join(dict.fromkeys(meanings.values()))
            raise KcgraphError(f"{where}: {word!r} is not a {column}. Expected: {expected}.")
    return [meanings.get(word or "") for word in words]


def _statuses(rows: pl.DataFrame) -> list[Status | None]:
    if set(_words(rows, "status")).isdisjoint(STATUSES):  # Another tool's column, such as draft or final.
        return [None] * len(rows)
    return _chosen(rows, "status", {status: status for status in STATUSES})


def _verdicts(rows: pl.DataFrame) -> list[Verdict | None]:
    # audit's verdicts say what the answers show, and decide nothing.
    if "reason" in rows.columns and set(_words(rows, "verdict")) <= _AUDIT_FINDINGS:
        return [None] * len(rows)
    return _chosen(rows, "verdict", _VERDICTS)


def _confidences(rows: pl.DataFrame, in_percent: bool) -> list[float | None]:
    """From 0 to 1. Bare numbers are percentages where the header says so, or where no other scale fits."""
    if "confidence" not in rows.columns:
        return [None] * len(rows)
    text = rows["confidence"]
    marked = text.str.ends_with("%")
    number = text.str.strip_chars_end("% ").str.replace(",", ".").cast(pl.Float64, strict=False)
    bare = number.filter(~marked)
    in_percent |= bare.is_between(10, 100, closed="right").any() and not bare.is_between(0, 1, "none").any()
    share = (number / 100).zip_with(marked.fill_null(False) | in_percent, number)
    bad = text.is_not_null() & ~share.is_between(0, 1).fill_null(False)
    if bad.any():
        where, written = rows.filter(bad).select("where", "confidence").row(0)
        raise KcgraphError(
            f"{where}: the confidence is {written!r}. Give a number from 0 to 1, or a percentage such as 80%."
        )
    return share.to_list()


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


def _from_matrix(table: Table) -> EdgeList | None:
    """None unless the table is a square matrix. A row's KC is a prerequisite of the columns it marks."""
    header = pl.select(_cleaned(table, pl.lit(pl.Series(table.header, dtype=pl.String)))).to_series()
    labels = table.select(2 * MAX_KCS, kc=_cleaned(table, table.text(0))).drop_nulls()
    if (kcs := _matrix_kcs(table, header.to_list(), labels["kc"].to_list())) is None:
        return None
    row_kcs, column_kcs = dict(zip(labels["row"], kcs[0], strict=True)), kcs[1]
    cells = table.select(**{str(at): table.text(at) for at in column_kcs}).unpivot(index="row")
    cells = cells.filter(pl.col("value") != "0")
    _refuse_too_many(len(cells), table)
    cells = _with_where(cells, table).with_columns(
        confidence=trimmed(pl.col("value")).str.to_lowercase().replace(_MARKS)
    )
    shares = _confidences(cells, in_percent=False)
    weighted, transposed = not set(shares) <= {None, 0, 1}, _header_key(table.header[0]) in _DEPENDENT
    edges = []
    for row, at, where, share in zip(cells["row"], cells["variable"], cells["where"], shares, strict=True):
        if share and row not in row_kcs:
            raise KcgraphError(f"{where}: the first cell of the matrix's row is blank.")
        if share and (pair := (row_kcs[row], column_kcs[int(at)]))[0] != pair[1]:
            first, second = reversed(pair) if transposed else pair
            edges.append(ListedEdge(first, second, where, confidence=share if weighted else None))
    return EdgeList(tuple(edges), {kc: kc for kc in row_kcs.values()})


def _matrix_kcs(
    table: Table, header: list[str], labels: list[str]
) -> tuple[list[str], dict[int, str]] | None:
    """The KC of each row and, by position, of each column. None where the table is no matrix."""
    has_known_header = table.find(*_KNOWN_HEADERS) is not None
    if len(labels) == len(header) > 1 and set(labels) <= {"0", "1"} and all(header) and not has_known_header:
        return header, dict(enumerate(header))  # The rows have no labels.
    spellings = {kc.casefold(): kc for kc in labels} | {kc: kc for kc in labels}
    columns = {
        at: spellings.get(kc) or spellings.get(kc.casefold(), kc) for at, kc in enumerate(header) if kc and at
    }
    odd = Counter(labels)
    odd.subtract(columns.values())
    unmatched = [kc for kc, count in odd.items() if count]
    if labels and not unmatched and (len(labels) > 1 or key_of(table.header[0]) in ("", *_ENDS)):
        return labels, columns
    if len(odd) - len(unmatched) > max(1, len(odd) / 3):
        raise KcgraphError(
            f"{table.name} looks like a matrix, but these are not both one row and one column: "
            f"{listed(unmatched, 5)}."
        )
    return None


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
