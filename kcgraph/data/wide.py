"""Tables with a row for each student and a column for each item."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from kcgraph.data.answers import Answers, checked_results, without
from kcgraph.data.options import Settings
from kcgraph.data.results import number
from kcgraph.data.table import Table
from kcgraph.errors import KcgraphError

SUMMARY_ROW = r"(?i)^(class |grand |group |overall )?(total|sum|average|mean)s?:?$"


@dataclass(frozen=True)
class ItemColumn:
    """The column of one item's results."""

    position: int
    item: str
    out_of: float = 1.0
    """The full mark. An item that is worth nothing has no results."""


def student_cells(table: Table, settings: Settings, *names: str) -> list[pl.Expr]:
    """In ``table.cells()``, the student column that the user named, or else those of ``names`` that exist."""
    if chosen := settings.columns.get("student"):
        return [pl.col(f"c{table.position(chosen)}")]
    return [pl.col(f"c{table.find(name)}") for name in names if table.has(name)]


def first_attempts(rows: pl.DataFrame, dropped: Counter[str]) -> pl.DataFrame:
    """Each student's row with the lowest ``attempt``, or the first row if there is no such column."""
    rows = without(rows, pl.col("student").is_null(), "no student", dropped)
    first = pl.col("row").sort_by("attempt", "row", nulls_last=True) if "attempt" in rows else pl.col("row")
    return without(rows, pl.col("row") != first.first().over("student"), "not a first attempt", dropped)


def wide_answers(
    table: Table, rows: pl.DataFrame, items: Sequence[ItemColumn], dropped: Counter[str], capped: bool = False
) -> Answers:
    """The answers in ``rows``, which are ``table.cells()`` with a ``student`` column. They have no order.

    Where marks are ``capped``, a bonus counts as full marks and a penalty as none.
    """
    rows = without(rows, pl.col("student").is_null(), "no student", dropped)
    rows = without(rows, pl.col("student").str.contains(SUMMARY_ROW), "not a student", dropped)
    items = [column for column in items if column.out_of > 0]
    names = [column.item for column in items]
    if not names:
        raise KcgraphError(f"{table.name} has no column of marks.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise KcgraphError(f"{table.name} has two columns for the item {repeated[0]!r}. Rename one of them.")
    rows = rows.with_columns(pl.col("student").cast(pl.Categorical))
    cells = pl.concat(
        rows.select(
            "row",
            "student",
            item=pl.lit(column.item, pl.Categorical),
            correct=f"c{column.position}",
            out_of=pl.lit(float(column.out_of)),
        )
        for column in items
    )
    cells = without(cells, pl.col("correct").is_null(), "no result", dropped).sort("row", maintain_order=True)
    if capped:
        mark = number(pl.col("correct")).fill_nan(None).clip(0, pl.col("out_of")).cast(pl.String)
        cells = cells.with_columns(correct=pl.coalesce(mark, "correct"))
    cells = cells.with_columns(correct=checked_results(cells, table))
    cells = without(cells, pl.col("correct").is_null(), "no result", dropped)
    return Answers(
        cells.select("student", "item", "correct"), dropped, ordered=False, item_order=tuple(names)
    )
