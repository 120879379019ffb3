"""Tables with a row for each student and a column for each item."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from kcgraph.data import names
from kcgraph.data.answers import Answers, NotALogError, Roles, drop_missing, selected
from kcgraph.data.cells import mapped, trimmed
from kcgraph.data.options import Settings
from kcgraph.data.results import is_blank, number
from kcgraph.data.roles import free_columns, people, quiz_column, time_column
from kcgraph.data.table import Table
from kcgraph.data.times import TimeReader
from kcgraph.errors import KcgraphError
from kcgraph.wording import listed

_TEST_STUDENT = r"(?i)^(test student|student,? test)$"


@dataclass(frozen=True)
class ItemColumn:
    """The column of one item's results."""

    position: int
    item: str
    out_of: float | None = None
    """The full mark, where the table gives it."""
    text: str | None = None
    kc: str | None = None
    key: str | None = None
    """The right response, in a column of responses."""
    time: int | None = None
    """The column of its time, where each item has one."""


def row_roles(table: Table, settings: Settings, taken: Collection[int]) -> dict[str, pl.Expr | None]:
    """The roles of the columns that are about a whole row, among those not ``taken``."""
    among = free_columns(table, settings, taken)
    attempt = table.find(*names.ATTEMPT, among=among)
    return people(table, among, rows_are_students=True) | {
        "quiz": quiz_column(table, among),
        "time": time_column(table, settings, among),
        "attempt": None if attempt is None else number(table.text(attempt)),
    }


def student_rows(
    table: Table, settings: Settings, roles: Roles, drop: Mapping[str, pl.Expr] | None = None
) -> Answers:
    """The rows of a table that are students. ``drop`` gives other rows, by reason."""
    drop = drop or {}
    # Even with --unordered, the time tells which attempt came first.
    rows = selected(table, replace(settings, unordered=False), roles, drop)
    rows.frame = rows.frame.filter(pl.col("row").is_in(table.grid["row"].implode()))
    for reason in drop:
        rows.drop(pl.col(reason), reason)
    if "student" not in rows.frame:
        rows.put(student=pl.int_range(1, pl.len() + 1).cast(pl.String).cast(pl.Categorical))
        rows.parts[0].is_numbered = True
    who = [pl.col(role).cast(pl.String) for role in ("student", "name") if role in rows.frame]
    for role in {"student", "name", "class"} & {*rows.frame.columns}:
        rows.put(mapped(rows.frame[role], _unless_blank))
    rows.drop(pl.any_horizontal(cells.str.contains(names.SUMMARY) for cells in who), "not a student")
    rows.drop(pl.any_horizontal(cells.str.contains(_TEST_STUDENT) for cells in who), "test student")
    rows.drop(pl.all_horizontal(cells.is_null() for cells in who), "no student")
    rows.remove(*drop)
    return rows


def _unless_blank(cells: pl.Expr) -> pl.Expr:
    cells = cells.str.replace(r"^NA | NA$", "")
    return pl.when(~is_blank(cells) & (cells.str.to_lowercase() != "anonymous")).then(cells)


def keep_first_attempts(rows: Answers, settings: Settings) -> None:
    """Keep each student's row with the lowest ``attempt``, or else the earliest, or else the first."""
    student = pl.coalesce(role for role in ("student", "name") if role in rows.frame)
    if not rows.frame.select(student.is_duplicated().any()).item():
        return
    if "attempt" not in rows.frame and "time" in rows.frame:
        # Attempts at one quiz are days apart, so a date that could be two days is read as the nearer.
        orders = [settings.date_order] if settings.date_order else [None, "dmy", "mdy"]
        rows.put(attempt=_shortest_reading(rows, orders))
    first = pl.col("row")
    if "attempt" in rows.frame:
        first = first.sort_by("attempt", "row", nulls_last=True)
    rows.drop(pl.col("row") != first.first().over(student), "not a first attempt")


def _shortest_reading(rows: Answers, orders: Sequence[str | None]) -> pl.Series:
    readings, errors = [], []
    for order in orders:
        try:
            readings.append(TimeReader(rows.place, order).read(rows.frame["time"])[0])
        except KcgraphError as error:
            errors.append(error)
    if not readings:
        raise errors[0]
    return min(readings, key=lambda times: np.ptp(times.drop_nulls().to_numpy()) if times.count() else 0)


def wide_answers(table: Table, settings: Settings, rows: Answers, items: Sequence[ItemColumn]) -> Answers:
    """The answers of the ``student_rows`` to these items, row by row."""
    items = [column for column in items if column.out_of != 0]
    if not items:
        raise NotALogError(f"{table.name} has no column of marks.")
    order = tuple(column.item for column in items)
    if repeated := [name for name, count in Counter(order).items() if count > 1]:
        raise KcgraphError(f"{table.name} has two columns for the item {repeated[0]!r}. Rename one of them.")
    students = rows.frame.drop("attempt", strict=False)
    grid = table.grid.filter(pl.col("row").is_in(students["row"].implode()))
    student, item = np.divmod(np.arange(len(students) * len(items), dtype=np.uint32), len(items))

    def cells(positions: list[int]) -> pl.Series:
        stacked = pl.concat([grid[f"c{position}"] for position in positions]).cast(pl.Categorical)
        return stacked.gather(item * len(students) + student)

    rows.frame = students[student]
    for role in ("item", "text", "kc", "key", "out_of"):
        values = pl.Series(role, [getattr(column, role) for column in items], strict=False)
        if values.count():
            rows.put(values.cast(pl.Float64 if role == "out_of" else pl.Categorical).gather(item))
    rows.put(correct=cells([column.position for column in items]))
    if times := [column.time for column in items if column.time is not None]:
        rows.put(time=cells(times).cast(pl.String))
    drop_missing(rows, settings)
    mark_against_key(rows)
    if settings.unordered:
        rows.remove("time")
    part = rows.parts[0]
    part.item_order = order
    part.columns.pop("attempt", None)
    part.columns["item"] = order[0] if len(order) == 1 else f"{order[0][:40]} ... {order[-1][:40]}"
    return rows


def mark_against_key(answers: Answers) -> None:
    """Where there is a ``key``, take ``correct`` for a response, and mark it."""
    if "key" not in answers.frame:
        return
    response, key = (trimmed(pl.col(role).cast(pl.String)).str.to_lowercase() for role in ("correct", "key"))
    same = pl.coalesce(number(response) == number(key), response == key)
    answers.put(correct=pl.coalesce(same.cast(pl.String), response).cast(pl.Categorical))
    answers.remove("key")
    answers.notes.append("Responses were marked against the key.")


def settle_marks(answers: Answers, settings: Settings) -> None:
    """Read a platform's marks: a bonus is full marks, a penalty is none, and other words are no mark."""
    cells = pl.col("correct").cast(pl.String)
    capped = (number(cells).fill_nan(None) / pl.col("out_of")).clip(0, 1)
    mark = pl.coalesce(settings.marking.result(cells, pl.col("out_of")).fill_nan(None), capped)
    in_letters = answers.frame.filter(cells.str.contains(r"^[A-F][+-]?$").mean().over("item") > 0.5)["item"]
    if len(in_letters):
        answers.drop(pl.col("item").is_in(in_letters.implode()), "letter grade")
        skipped = listed(in_letters.unique(maintain_order=True), 5)
        answers.notes.append(f"These have letter grades and no marks, and were left out: {skipped}.")
    answers.put(mark=mark)
    answers.drop(pl.col("mark").is_null(), "no result")
    unmarked = answers.frame.filter(pl.col("mark").max().over("item") == 0, pl.len().over("item") >= 5)[
        "item"
    ]
    # As a fraction, which no code or full mark of the user's can change.
    answers.put(correct=pl.format("{}/1", "mark").cast(pl.Categorical))
    answers.remove("mark", "out_of")
    if len(unmarked):
        answers.notes.append(
            f"Everyone has 0 for {listed(unmarked.unique(maintain_order=True), 5)}. If that only awaits "
            "marking, mark it and export again, or leave it out of the Q-matrix."
        )
