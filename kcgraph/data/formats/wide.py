"""Tables with a row for each student and a column for each item."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from kcgraph.data import names
from kcgraph.data.answers import Answers, NotALogError, Roles, drop_missing, mark_against_key, selected
from kcgraph.data.cells import is_blank, mapped, number
from kcgraph.data.options import Settings
from kcgraph.data.roles import date_column, free_columns, month_column, people, quiz_column
from kcgraph.data.table import Table
from kcgraph.errors import KcgraphError
from kcgraph.wording import first_few, listed

STATISTIC = (
    rf"{names.SUMMARY}|\b(average|avg|total)$"
    r"|^(highest|lowest|minimum|count|range|mode|sd|st(d|andard)?\.? ?dev\w*|difficulty|discrimination)"
    r"\W*(score|mark|index)?$"
)
_TEST_STUDENT = (
    r"(?i)^(test[ -]?(student|teilnehmer)|(student|étudiant),? test"
    r"|estudiante,? de prueba|aluno,? (de )?teste)$"
)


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
    quiz: str | None = None
    time: str | int | None = None
    """Its date, or the column of its times, where each item has its own."""


def row_roles(table: Table, settings: Settings, taken: Collection[int]) -> dict[str, pl.Expr | None]:
    """The roles of the columns that are about a whole row, among those not ``taken``."""
    among = free_columns(table, settings, taken)
    attempt = table.find(*names.ATTEMPT, among=among)
    quiz, date = quiz_column(table, among), date_column(table, among)
    return people(table, among, rows_are_students=True) | {
        "quiz": quiz,
        "time": month_column(table, among) if date is None and quiz is None else date,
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
    rows.drop(pl.col("row").is_in(_statistics(table, rows.frame.select("row", *who))), "not a student")
    if not table.headerless and (header := rows.parts[0].columns.get("student")):
        rows.drop(pl.col("student") == header.replace(" + ", " "), "repeated header")
    rows.drop(pl.any_horizontal(cells.str.contains(_TEST_STUDENT) for cells in who), "test student")
    rows.drop(pl.all_horizontal(cells.is_null() for cells in who), "no student")
    rows.remove(*drop)
    return rows


def _statistics(table: Table, who: pl.DataFrame) -> list[int]:
    """Of rows with their ids and names, those that sum up the others. Sum and Min may also be people."""
    cells = pl.exclude("row")
    named = who.filter(pl.any_horizontal(cells.str.contains(f"{STATISTIC}|^min$")))
    students = who.filter(pl.any_horizontal(cells.is_not_null()))["row"]
    students = students.filter(~students.is_in(named["row"].implode()))
    return [
        row
        for row, *labels in named.rows()
        if not (name := {"sum", "min"}.intersection(str(label).lower() for label in labels))
        or (len(set(labels) - {None}) == 1 and _is_sum_or_min(table, row, name.pop(), students))
    ]


def _is_sum_or_min(table: Table, row: int, name: str, students: pl.Series) -> bool:
    """A sum may be of one class only. A minimum stands below the students, with other statistics."""
    grid = table.grid.select("row", number(pl.exclude("row")))
    own = grid.filter(pl.col("row") == row).drop("row").to_numpy()[0]
    others = grid.filter(pl.col("row").is_in(students.implode())).drop("row").to_numpy()
    is_marked = np.isfinite(own) & np.isfinite(others).any(axis=0)
    own, others = own[is_marked], others[:, is_marked]
    if not len(own):
        return name == "sum" and not any(table.grid.filter(pl.col("row") == row).row(0)[2:])
    if name == "sum":
        is_total = len(others) > 1 and np.allclose(own, np.nansum(others, axis=0))
        return is_total or (own > 1.5 * np.nanmax(others, axis=0)).mean() > 0.5
    below = grid["row"].filter(grid["row"] > students[-1])
    return row in below and len(below) > 1 and np.allclose(own, np.nanmin(others, axis=0))


def settle_repeated_students(table: Table, settings: Settings, rows: Answers) -> None:
    """With dates and no quiz, a sheet in which most students come again has a quiz for each date."""
    if "name" in rows.frame:
        # With no id beside the name, two rows alike may be namesakes.
        copies = table.grid.filter(~pl.struct(pl.exclude("row")).is_first_distinct())["row"]
        rows.drop(pl.col("row").is_in(copies.implode()) & pl.col("student").is_not_null(), "repeated row")
    named = rows.frame.drop_nulls("student")
    repeats = len(named) - named.n_unique([role for role in ("student", "class", "quiz") if role in named])
    if "time" in named and "quiz" not in named and 3 * repeats > len(named):
        day = pl.col("time").cast(pl.String).str.replace(r"[ T]\d\d?:\d\d.*", "")
        rows.put(quiz=day.cast(pl.Categorical))
    elif (
        repeats
        and 3 * repeats <= len(named)
        and _are_namesakes(named)
        and settings.columns.get("class") != ""
    ):
        _number_namesakes(rows)
    elif repeats:
        rows.notes.append(
            f"Rows that repeat an id or name ({repeats:,} such) count as the same student. If they are "
            "different students, add a column of ids."
        )


def _are_namesakes(rows: pl.DataFrame) -> bool:
    """Whether the students go by name alone, and nothing shows a second row to be a second attempt."""
    has_ids = 2 * rows["student"].cast(pl.String).str.contains(r"[\d@]").sum() > len(rows)
    return not has_ids and not {"name", "time", "attempt"} & {*rows.columns}


def _number_namesakes(rows: Answers) -> None:
    student = pl.col("student").cast(pl.String)
    nth = student.cum_count().over(role for role in ("student", "class", "quiz") if role in rows.frame)
    later = rows.frame.filter(nth > 1)["row"].cast(pl.String).to_list()
    rows.put(student=pl.when(nth > 1).then(pl.format("{} ({})", student, nth)).otherwise(student))
    rows.put(pl.col("student").cast(pl.Categorical))
    rows.notes.append(
        f"A name that a sheet has twice is two students, the second with (2) after it: see row "
        f"{first_few(later, 5)}. If it is one student, add a column of ids."
    )


def _unless_blank(cells: pl.Expr) -> pl.Expr:
    cells = cells.str.replace(r"^NA | NA$", "")
    return pl.when(~is_blank(cells) & (cells.str.to_lowercase() != "anonymous")).then(cells)


def wide_answers(table: Table, settings: Settings, rows: Answers, items: Sequence[ItemColumn]) -> Answers:
    """The answers of the ``student_rows`` to these items, row by row."""
    if worthless := [column.item for column in items if column.out_of == 0]:
        rows.notes.append(f"These are worth no marks, and were left out: {listed(worthless, 5)}.")
    items = [column for column in items if column.out_of != 0]
    if not items:
        raise NotALogError(f"{table.name} has no column of marks.")
    for (_, name), count in Counter((column.quiz, column.item) for column in items).items():
        if count > 1:
            raise KcgraphError(f"{table.name} has two columns for the item {name!r}. Rename one of them.")
    if any(column.time is None and column.quiz is None for column in items):
        items = [replace(column, time=None) for column in items]
    rows.frame = _stacked(table, rows.frame.drop("attempt", strict=False), items)
    drop_missing(rows, settings)
    mark_against_key(rows)
    part = rows.parts[0]
    part.item_order = tuple(column.item for column in items)
    part.columns["item"] = " ... ".join(dict.fromkeys([items[0].item[:40], items[-1].item[:40]]))
    if settings.unordered or settings.columns.get("time") == "":
        rows.forget("time")
    return rows


def _stacked(table: Table, students: pl.DataFrame, items: Sequence[ItemColumn]) -> pl.DataFrame:
    """A row for each student and item."""
    student, item = np.divmod(np.arange(len(students) * len(items), dtype=np.uint32), len(items))
    grid_row = table.grid["row"].search_sorted(students["row"]).to_numpy()[student]

    def cells(positions: list[int]) -> pl.Series:
        stacked = pl.concat([table.grid[f"c{position}"] for position in positions]).cast(pl.Categorical)
        return stacked.gather(item * len(table.grid) + grid_row)

    columns = {"correct": cells([column.position for column in items])}
    types = {"out_of": pl.Float64, "time": pl.String}
    for role in ("item", "text", "kc", "key", "quiz", "out_of", "time"):
        values = [getattr(column, role) for column in items]
        if role == "time" and all(isinstance(value, int) for value in values):
            columns[role] = cells(values).cast(pl.String)
        elif any(value is not None for value in values):
            columns[role] = pl.Series(values, dtype=types.get(role, pl.Categorical)).gather(item)
    return students[student].with_columns(**columns)
