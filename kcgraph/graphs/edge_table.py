"""The edges in a table: a row for each edge, a row for each KC, or a square matrix."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import repeat
from typing import Literal, TypeVar, get_args

import polars as pl

from kcgraph.data.cells import trimmed
from kcgraph.data.limits import MAX_KCS
from kcgraph.data.log import KC_SEPARATOR
from kcgraph.data.names import key_of, words
from kcgraph.data.table import Table
from kcgraph.errors import KcgraphError
from kcgraph.graphs.graph import STATUSES, Status
from kcgraph.wording import listed

MAX_EDGES = 1_000_000

Verdict = Literal["accept", "reject", "reverse"]
_EdgeRow = tuple[str, str, str, Status | None, float | None, Verdict | None]
"""The prerequisite, the dependent, the file and row, and any status, confidence and verdict."""
TableEdges = tuple[list[_EdgeRow], dict[str, str]]
"""The edges, and the names of KCs by id."""
Word = TypeVar("Word", bound=str)

ENDS = ("prerequisite", "dependent")
_DETAILS = ("status", "confidence", "verdict", "reason")
_NEEDS = words("""prerequisite, prerequisites, prereq, prereqs, needs, requires, dependson, buildson,
    priorknowledge, priorlearning, voraussetzung, voraussetzungen, prerequis, prerrequisitos""")
_DEPENDENT = ("dependent", "dependant")
_LEADS_TO = ("dependents", "leadsto", "unlocks", "enables", "prerequisitefor", "prerequisiteof")
_ROW_KC = ("skill", "kc", "knowledgecomponent", "concept", "standard", "exercise", "id", "name", "topic")
_ARROWS = {
    "from": "to",
    "source": "target",
    "src": "dst",
    "parent": "child",
    "before": "after",
    "predecessor": "successor",
    "von": "nach",
}
KNOWN_HEADERS = (*_NEEDS, *_DEPENDENT, *_LEADS_TO, *_ROW_KC, *_ARROWS, *_ARROWS.values())

_RELATION = ("relation", "relationship", "relation type", "association type", "edge type", "type", "label")
_FLAG = ("is prerequisite", "is prereq", "prerequisite", "is edge", "label", "weight", "value")
_BACKWARD = ("needs", "requires", "dependson", "buildson", "hasprerequisite", "follows")
_OTHER_RELATION = re.compile(r"(is|has|un)?(related|similar\w*|part|child|peer|sibling|same)(to|of|as)?|none")
_NO_EDGE = re.compile(r"(?i)0([.,]0*)?|no|false")

_JOIN = re.compile(rf"[;|\n]|{KC_SEPARATOR}")
_ANY_JOIN = re.compile(f"{_JOIN.pattern}|,")
_MAX_COMMAS = 20
_NO_KC = ("none", "na", "n/a", "-", "\N{EN DASH}", "\N{EM DASH}")
_MARKS = dict.fromkeys(("x", "yes", "true"), "1") | dict.fromkeys(("no", "false", *_NO_KC), "0")
_VERDICTS: dict[str, Verdict] = {
    word: verdict for verdict in get_args(Verdict) for word in (verdict, verdict.removesuffix("e") + "ed")
}
_AUDIT_FINDINGS = {"supported", "reversed", "cannot tell", "missing"}


def edges_in(table: Table, known: Collection[str]) -> TableEdges:
    """The ``known`` KCs help to tell a list in a cell from a name with a comma."""
    return _from_matrix(table) or _from_rows(table, known)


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
    is_arrow: bool = False
    """As in ``source,target``, where the header does not say what the arrow means."""

    @classmethod
    def of(cls, table: Table) -> _Layout:
        keys = [_header_key(header) for header in table.header]

        def columns(*wanted: str) -> list[int]:
            return [at for word in wanted for at, key in enumerate(keys) if key == word]

        layouts = [
            cls(columns(*_DEPENDENT), columns(*_NEEDS)),
            cls(columns(*_ROW_KC), columns(*_NEEDS), row_per_kc=True),
            cls(columns(*_ROW_KC), columns(*_LEADS_TO), others_first=False, row_per_kc=True),
            *(cls(columns(head), columns(tail), is_arrow=True) for tail, head in _ARROWS.items()),
            cls(columns(*_LEADS_TO, "target"), columns(*_NEEDS)),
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


def _from_rows(table: Table, known: Collection[str]) -> TableEdges:
    layout = _Layout.of(table)
    detail = {name: at for name in _DETAILS if (at := _column_about(table, name)) is not None}
    columns = {str(at): at for at in layout.own + layout.others} | detail
    rest = set(range(len(table.header))) - set(columns.values())
    about = {"relation": table.find(*_RELATION, among=rest), "flag": table.find(*_FLAG, among=rest)}
    rows = _with_where(table.labels(columns | about, MAX_EDGES + 1), table)
    _refuse_too_many(len(rows), table)
    rows = rows.filter(pl.any_horizontal(pl.col(key).is_not_null() for key in columns))
    pairs, names = _pairs_by_row(table, layout, rows, known)
    pairs = list(map(_as_related, pairs, rows["relation"], rows["flag"], repeat(layout.is_arrow)))
    in_percent = "confidence" in detail and "%" in table.header[detail["confidence"]]
    details = zip(
        rows["where"], _statuses(rows), _confidences(rows, in_percent), _verdicts(rows), strict=True
    )
    return [(*pair, *row) for in_row, row in zip(pairs, details, strict=True) for pair in in_row], names


def _as_related(
    pairs: list[tuple[str, str]], relation: str | None, flag: str | None, is_arrow: bool
) -> list[tuple[str, str]]:
    """A row may say that its pair is no edge, or that its source requires its target."""
    relation = key_of(relation or "")
    if _OTHER_RELATION.fullmatch(relation) or _NO_EDGE.fullmatch(flag or ""):
        return []
    return [pair[::-1] for pair in pairs] if is_arrow and relation in _BACKWARD else pairs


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
    cells = _words(rows, column)
    for word, where in zip(cells, rows["where"], strict=True):
        if word is not None and word not in meanings:
            expected = ", ".join(dict.fromkeys(meanings.values()))
            raise KcgraphError(f"{where}: {word!r} is not a {column}. Expected: {expected}.")
    return [meanings.get(word or "") for word in cells]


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


def _from_matrix(table: Table) -> TableEdges | None:
    """None unless the table is a square matrix. A row's KC is a prerequisite of the columns it marks."""
    header = pl.select(table.unguarded(trimmed(pl.lit(pl.Series(table.header, dtype=pl.String))))).to_series()
    labels = table.labels({"kc": 0}, 2 * MAX_KCS)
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
    weighted, transposed = not set(shares) <= {None, 0, 1}, _has_dependents_in_rows(table.header[0])
    edges: list[_EdgeRow] = []
    for row, at, where, share in zip(cells["row"], cells["variable"], cells["where"], shares, strict=True):
        if share and row not in row_kcs:
            raise KcgraphError(f"{where}: the first cell of the matrix's row is blank.")
        if share and (pair := (row_kcs[row], column_kcs[int(at)]))[0] != pair[1]:
            first, second = reversed(pair) if transposed else pair
            edges.append((first, second, where, None, share if weighted else None, None))
    return edges, {kc: kc for kc in row_kcs.values()}


def _has_dependents_in_rows(corner: str) -> bool:
    """A matrix's corner may name its rows, or its rows and then its columns, as ``Skill / Needs`` does."""
    rows, *columns = map(_header_key, re.split(r"[\\/|]", corner))
    return rows in _DEPENDENT or any(key in _NEEDS for key in columns)


def _matrix_kcs(
    table: Table, header: list[str], labels: list[str]
) -> tuple[list[str], dict[int, str]] | None:
    """The KC of each row and, by position, of each column. None where the table is no matrix."""
    has_known_header = table.find(*KNOWN_HEADERS) is not None
    if len(labels) == len(header) > 1 and set(labels) <= {"0", "1"} and all(header) and not has_known_header:
        return header, dict(enumerate(header))  # The rows have no labels.
    spellings = {kc.casefold(): kc for kc in labels} | {kc: kc for kc in labels}
    columns = {
        at: spellings.get(kc) or spellings.get(kc.casefold(), kc) for at, kc in enumerate(header) if kc and at
    }
    odd = Counter(labels)
    odd.subtract(columns.values())
    unmatched = [kc for kc, count in odd.items() if count]
    if labels and not unmatched and (len(labels) > 1 or key_of(table.header[0]) in ("", *ENDS)):
        return labels, columns
    if len(odd) - len(unmatched) > max(1, len(odd) / 3):
        raise KcgraphError(
            f"{table.name} looks like a matrix, but these are not both one row and one column: "
            f"{listed(unmatched, 5)}."
        )
    return None
