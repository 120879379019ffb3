"""A row for each student and a column for each item, with or without headers."""

import re
from collections import Counter

import polars as pl

from kcgraph.data import names
from kcgraph.data.answers import Answers, without
from kcgraph.data.options import Settings
from kcgraph.data.qmatrix import matching_names
from kcgraph.data.results import number, result
from kcgraph.data.table import Table, key_of
from kcgraph.data.wide import ItemColumn, wide_answers
from kcgraph.wording import listed

NAME = "matrix"
COLUMNS = ()

_SAMPLE_ROWS = 200
_STUDENT = (*names.STUDENT, "id", "name", "index", "unnamed 0")
_NOT_ITEMS = {"total", "sum", "score", "percent", "percentage", "average", "mean", "grade", "gender", "sex"}
_NOT_ITEMS |= {"totalscore", "class", "group", "section", "age", "year", "time", "date", "timestamp"}
_IGNORED = _NOT_ITEMS | set(map(key_of, _STUDENT))
_MAXIMUM_ROW = r"(?i)^(out of|max(imum)?\.?( (score|points|marks?))?|points possible)$"


def matches(table: Table, settings: Settings) -> bool:
    if table.headerless:
        return True
    is_long = table.find(*names.ITEM, *names.KC, "correct", "is correct") is not None
    if is_long or settings.columns.keys() - {"student"}:
        return False
    rows = table.cells(_SAMPLE_ROWS)
    items = _item_positions(table, rows, _maxima(table, rows, settings), settings)
    # A log with a row for each answer may have two columns of 0 and 1 as well, but its students repeat.
    label = _student_position(table, rows, items, settings) or 0
    name, ids = key_of(table.header[label]), rows[f"c{label}"].drop_nulls()
    holds_ids = label not in items and name not in _NOT_ITEMS
    return len(items) >= 2 and not (holds_ids and 2 * ids.n_unique() < len(ids))


def read(table: Table, settings: Settings) -> Answers:
    rows, dropped = table.cells(), Counter[str]()
    if table.headerless:
        return _read_headerless(table, rows, settings)
    maxima = _maxima(table, rows, settings)
    rows = without(rows, pl.col("c0").str.contains(_MAXIMUM_ROW), "not a student", dropped)
    positions = _item_positions(table, rows, maxima, settings)
    label = _student_position(table, rows, positions, settings)
    rows = rows.with_columns(student=_numbered(table) if label is None else pl.col(f"c{label}"))
    items = [ItemColumn(at, _item(table.header[at]), maxima[at]) for at in positions if at != label]
    answers = wide_answers(table, rows, items, dropped)
    if unread := [name for at, name in enumerate(table.header) if name and at not in (label, *positions)]:
        answers = answers.noting(f"These columns were not read as items: {listed(unread, 5)}.")
    if repeats := rows["student"].count() - rows["student"].drop_nulls().n_unique():
        answers = answers.noting(f"Rows with the same id count as one student, which joins {repeats:,} rows.")
    return answers


def _read_headerless(table: Table, rows: pl.DataFrame, settings: Settings) -> Answers:
    has_ids = rows.select(result(pl.col("c0")).is_nan().mean().fill_null(0) > 0.5).item()
    # A trailing separator makes an empty column that is no item.
    width = max(at for at, cells in enumerate(rows.drop("row"), 1) if cells.count())
    items = [ItemColumn(at, str(at + 1 - has_ids), settings.max_score) for at in range(has_ids, width)]
    rows = rows.with_columns(student=pl.col("c0") if has_ids else _numbered(table))
    return wide_answers(table, rows, items, Counter())


def _numbered(table: Table) -> pl.Expr:
    return pl.lit(table.prefix) + pl.int_range(1, pl.len() + 1).cast(pl.String)


def _student_position(table: Table, rows: pl.DataFrame, items: list[int], settings: Settings) -> int | None:
    """A column with a student's name for it, or else a first column that holds ids."""
    if name := settings.columns.get("student"):
        return table.position(name)
    if (position := table.find(*_STUDENT)) is not None:
        return position
    first = next(at for at, name in enumerate(table.header) if name or rows[f"c{at}"].count())
    return first if first not in items and rows[f"c{first}"].n_unique() > 0.8 * len(rows) else None


def _item(header: str) -> str:
    return re.sub(r"\s+/\s*\d+([.,]\d+)?$", "", header)


def _maxima(table: Table, rows: pl.DataFrame, settings: Settings) -> list[float]:
    """Each column's full mark: from a header such as ``Q1 /5``, from a row of maxima, or the user's."""
    stated = rows.filter(pl.col("c0").str.contains(_MAXIMUM_ROW)).head(1)
    maxima = []
    for at, header in enumerate(table.header):
        in_header = header.removeprefix(_item(header)).strip(" /").replace(",", ".")
        in_row = stated.select(number(pl.col(f"c{at}"))).item() if len(stated) else None
        maxima.append(float(in_header or 0) or in_row or settings.max_score)
    return maxima


def _item_positions(table: Table, rows: pl.DataFrame, maxima: list[float], settings: Settings) -> list[int]:
    """The columns that mostly hold results, that the Q-matrix names, or that hold marks in a numbered series.

    The last two are items whatever is in them, so that a mark out of range is an error and not a loss.
    """
    named = {at: name for at, name in enumerate(table.header) if name}
    qmatrix = settings.qmatrix.tags if settings.qmatrix and settings.qmatrix.named else {}
    tagged = matching_names(list(named.values()), qmatrix)
    stems = {at: re.sub(r"\d+[a-z]?", "#", key_of(_item(name))) for at, name in named.items()}
    series = {stem for stem, count in Counter(stems.values()).items() if count > 1 and "#" in stem}
    columns = pl.DataFrame(
        [(f"c{at}", maxima[at], stems[at] in series) for at in named],
        {"variable": pl.String, "out_of": pl.Float64, "in_series": pl.Boolean},
        orient="row",
    )
    cells = rows.head(_SAMPLE_ROWS).drop("row").unpivot().join(columns, "variable")
    is_mark = pl.col("in_series") & number(pl.col("value")).is_not_null()
    fits = result(pl.col("value"), pl.col("out_of")).is_not_nan() | is_mark
    others = set(cells.group_by("variable").agg(share=fits.mean()).filter(pl.col("share") <= 0.5)["variable"])
    return [
        at
        for at, name in named.items()
        if name in tagged or (key_of(name) not in _IGNORED and f"c{at}" not in others)
    ]
