"""A row for each student and a column for each item, with or without headers."""

import re
from collections import Counter

import polars as pl

from kcgraph.data import names
from kcgraph.data.answers import Answers, without
from kcgraph.data.options import Settings
from kcgraph.data.qmatrix import matching_names
from kcgraph.data.results import number, result
from kcgraph.data.table import Table, key_of, listed
from kcgraph.data.wide import ItemColumn, wide_answers

NAME = "matrix"
COLUMNS = ()

_STUDENT = (*names.STUDENT, "id", "name", "index", "unnamed 0")
_NOT_ITEMS = {"total", "sum", "score", "percent", "percentage", "average", "mean", "grade", "gender", "sex"}
_NOT_ITEMS |= {"totalscore", "class", "group", "section", "age", "year", "time", "date", "timestamp"}
_NOT_ITEMS |= set(map(key_of, _STUDENT))
_SUMMARY_ROW = r"(?i)^(class |overall )?(total|sum|average|mean)s?:?$"
_MAXIMUM_ROW = r"(?i)^(out of|max(imum)?\.?( (score|points|marks?))?|points possible)$"


def matches(table: Table, settings: Settings) -> bool:
    if table.headerless:
        return True
    if (
        settings.columns.keys() - {"student"}
        or table.find(*names.ITEM, *names.KC, *names.CORRECT[:4]) is not None
    ):
        return False
    cells = table.cells().head(200)
    return len(_result_columns(table, cells, _maxima(table, cells, settings))) >= 2


def read(table: Table, settings: Settings) -> Answers:
    rows, dropped = table.cells(), Counter[str]()
    if table.headerless:
        items = [ItemColumn(at, str(at + 1)) for at in range(_width(rows))]
        return wide_answers(table, rows.with_columns(student=_numbered(table, settings)), items, dropped)
    maxima = _maxima(table, rows, settings)
    label = _student_position(table, rows, settings)
    student = _numbered(table, settings) if label is None else pl.col(f"c{label}")
    rows = rows.with_columns(student=student)
    for pattern in (_SUMMARY_ROW, _MAXIMUM_ROW):
        rows = without(rows, pl.col("student").str.contains(pattern), "not a student", dropped)
    others = [at for at, name in enumerate(table.header) if at != label and name]
    positions = {*_result_columns(table, rows, maxima), *_in_qmatrix(table, others, settings)} - {label}
    items = [ItemColumn(at, _item(table.header[at]), maxima[at]) for at in sorted(positions)]
    answers = wide_answers(table, rows, items, dropped)
    if unread := [table.header[at] for at in others if at not in positions]:
        answers = answers.noting(f"These columns were not read as items: {listed(unread, 5)}.")
    if repeats := len(rows) - rows["student"].n_unique():
        answers = answers.noting(
            f"{repeats:,} rows have the id of an earlier row, and count as the same student."
        )
    return answers


def _width(rows: pl.DataFrame) -> int:
    """The number of columns, without any empty ones that a trailing separator made."""
    return max(at for at, cells in enumerate(rows.drop("row"), 1) if cells.count())


def _numbered(table: Table, settings: Settings) -> pl.Expr:
    return pl.lit(settings.prefix(table)) + pl.int_range(1, pl.len() + 1).cast(pl.String)


def _student_position(table: Table, rows: pl.DataFrame, settings: Settings) -> int | None:
    if name := settings.columns.get("student"):
        return table.position(name)
    if (position := table.find(*_STUDENT)) is not None:
        return position
    first = next(at for at in range(len(table.header)) if table.header[at] or rows[f"c{at}"].count())
    is_id = rows[f"c{first}"].n_unique() > 0.8 * len(rows) and first not in _result_columns(
        table, rows, _maxima(table, rows, settings)
    )
    return first if is_id or not table.header[first] else None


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


def _result_columns(table: Table, rows: pl.DataFrame, maxima: list[float]) -> list[int]:
    """The named columns in which most of the filled cells are results."""
    candidates = [at for at, name in enumerate(table.header) if name and key_of(name) not in _NOT_ITEMS]
    shares = rows.select(
        result(pl.col(f"c{at}"), maxima[at]).is_not_nan().mean().alias(f"c{at}") for at in candidates
    )
    return [at for at in candidates if (share := shares[f"c{at}"][0]) is None or share > 0.5]


def _in_qmatrix(table: Table, positions: list[int], settings: Settings) -> list[int]:
    """The columns that the Q-matrix names, which are items whatever they hold."""
    if settings.qmatrix is None or not settings.qmatrix.named:
        return []
    named = matching_names([table.header[at] for at in positions], settings.qmatrix.tags)
    return [at for at in positions if table.header[at] in named]
