"""A mark sheet: a row for each student and a column for each item, with or without headers."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from kcgraph.data import names
from kcgraph.data.answers import Answers, positions_in, unread_note
from kcgraph.data.options import Settings
from kcgraph.data.qmatrix import matching_names
from kcgraph.data.results import number
from kcgraph.data.roles import free_columns
from kcgraph.data.table import Table
from kcgraph.data.wide import ItemColumn, row_roles, student_rows, wide_answers

_LABELS = {
    names.key_of(name): role
    for role, known in (("out_of", (*names.OUT_OF, "marks", "points")), ("kc", names.KC), ("key", names.KEY))
    for name in known
} | dict.fromkeys(("questiontext", "text"), "text")
"""The rows that are about the items, by their first cell."""
_NOT_ITEMS = names.words("""score, percent, percentage, grade, level, rank, gender, sex, age, year, index, no,
    nr, number, unnamed 0, sen, send, eal, ell, iep, pp, fsm, pupil premium, present, absent, attendance,
    status""")
_NOT_MARKS = re.compile(
    r"^(total|max|rt)(?![a-z])|^(time|duration|attempts?|hints?)\W*_?q?#|count$"
    r"|#.*(?<![a-z])(time|secs?|seconds|duration|confidence|feedback|comment|attempts|hints|max)\W*$"
)
_FULL_MARK = re.compile(
    r"(?i)(.+?)\s*(?:\s/\s*|[(\[]\s*(?:/|out of|max\.?)\s*|[(\[](?=[\d.,]+ ?(?:marks?|pts?|points?)))"
    r"([\d.,]*\d)[a-z ]*[)\]]?"
)
_SUMMARY_ROWS = 5

_Labels = dict[str, Sequence[str | None]]


def read_matrix(table: Table, settings: Settings) -> Answers | None:
    """Rows such as ``Out of``, ``Skill`` and ``Key`` may stand among the students or above the header."""
    if table.headerless:
        return _read_headerless(table, settings)
    if settings.columns.keys() & {"item", "kc", "correct", "out_of", "code"}:
        return None
    if table.find(*names.ITEM, *names.KC, "correct", "is correct") is not None:
        return read_matrix(turned, settings) if (turned := _turned(table, settings)) else None
    labels, label_rows = _label_rows(table)
    items = _item_columns(table, settings, labels)
    roles = row_roles(table, settings, [column.position for column in items])
    first = next((at for at, cells in enumerate(table.sample) if cells), 0)
    if roles["student"] is None and first not in (column.position for column in items):
        is_distinct = len(set(table.sample[first])) > 0.8 * len(table.sample[first])
        roles["student"] = table.text(first) if is_distinct else None
    used = {at for cells in roles.values() if cells is not None for at in positions_in(cells)}
    unread = sorted(free_columns(table, settings, used | {column.position for column in items}))
    if len(items) < 2 or not _is_understood(table, roles, items, unread):
        return None
    drop = {"not a student": pl.col("row").is_in([*label_rows, *_summary_rows(table, items, label_rows)])}
    rows = student_rows(table, settings, roles, drop)
    _note_repeated_students(rows)
    rows.notes += unread_note(table, unread)
    return wide_answers(table, settings, rows, items)


def _read_headerless(table: Table, settings: Settings) -> Answers:
    # A trailing separator makes an empty column that is no item.
    width = max(at for at, cells in enumerate(table.grid.drop("row"), 1) if cells.count())
    firsts = table.grid["c0"]
    is_odd = firsts.to_frame().select(settings.marking.result(pl.col("c0"), settings.max_score or 1).is_nan())
    has_ids = is_odd.to_series().sum() > len(firsts) / 2 and firsts.n_unique() > len(firsts) / 2
    items = [ItemColumn(at, str(at + 1 - has_ids)) for at in range(has_ids, width)]
    rows = student_rows(table, settings, {"student": table.text(0) if has_ids else None})
    return wide_answers(table, settings, rows, items)


def _turned(table: Table, settings: Settings) -> Table | None:
    """A sheet with a row for each question and a column for each student, the other way round."""
    if table.find(*names.ITEM) != 0 or table.find(*names.PERSON, "correct", "is correct") is not None:
        return None
    marks = [at for at in _result_columns(table, settings, {}) if table.keys[at] not in _LABELS and at]
    is_qmatrix = any(re.match(r"(kc|skill|attr\w*|concept|[akl])\d+$", table.keys[at]) for at in marks)
    if len(marks) < 5 or is_qmatrix or len(set(table.sample[0])) < len(table.sample[0]):
        return None
    kept = [at for at, key in enumerate(table.keys) if key in _LABELS] + marks
    grid = table.grid.drop_nulls("c0")
    body = grid.select(f"c{at}" for at in kept).transpose(
        column_names=[f"c{at + 1}" for at in range(len(grid))]
    )
    body = body.insert_column(0, pl.Series("c0", [table.header[at] for at in kept]))
    header = ("student", *grid["c0"])
    return replace(
        table, name=f"{table.name} (turned)", header=header, body=body.lazy(), header_row=0, titles=()
    )


def _label_rows(table: Table) -> tuple[_Labels, list[int]]:
    """The cells of each row that is about the items, by role, and the numbers of those rows."""
    grid = table.grid
    ends = grid if len(grid) < 20 else pl.concat([grid.head(10), grid.tail(10)])
    labels: _Labels = {}
    numbers = []
    for row, *cells in [*((0, *title) for title in table.titles), *ends.rows()]:
        first = next((cell for cell in cells if cell), "")
        if (role := _LABELS.get(names.key_of(first))) and sum(map(bool, cells)) > 1:
            cells[cells.index(first)] = None
            labels[role] = [cell or None for cell in cells] + [None] * len(table.header)
            numbers.append(row)
    return labels, numbers


def _item_columns(table: Table, settings: Settings, labels: _Labels) -> list[ItemColumn]:
    """The columns that are tagged, have a full mark, are numbered as questions, or mostly hold results.

    The first kinds are items whatever their marks are, so that one out of range is an error and not a loss.
    """
    columns = {at: _column(table, at, labels) for at in free_columns(table, settings) if table.header[at]}
    columns = {at: column for at, column in columns.items() if not re.search(names.SUMMARY, column.item)}
    tagged = matching_names([column.item for column in columns.values()], settings.tagged_items)
    certain = {at for at, column in columns.items() if column.item in tagged or column.key or column.kc}
    others = table.find_all(
        *names.PERSON, *names.CLASS, *names.QUIZ, *names.TIME, *names.ATTEMPT, *_NOT_ITEMS
    )
    stems = {
        at: stem
        for at in columns.keys() - others
        if not _NOT_MARKS.search(stem := re.sub(r"\d+(\(?[a-z]\)?(?![a-z]))?", "#", columns[at].item.lower()))
    }
    results = _result_columns(table, settings, {at: columns[at].out_of for at in stems}) & stems.keys()
    sizes = Counter(stems.values())
    numbered = {at for at, stem in stems.items() if "#" in stem and sizes[stem] > 1}
    marked = {stems[at] for at in numbered if at in results or table.share(at, r"^-?[\d.,]+$") > 0.5}
    series = {at for at in numbered if stems[at] in marked}
    if scores := {at for at in series if re.search(r"#.*(score|mark|point|correct|result)", stems[at])}:
        # Beside "Q1 score", "Q1" is the response.
        return [columns[at] for at in sorted(scores)]
    if len(series) > len(results - series):
        # Beside numbered questions, a column of yes and no is about the student.
        results = {at for at in results if min(series) < at < max(series) or "#" in stems[at]}
    stated = {at for at in stems if columns[at].out_of}
    return [columns[at] for at in sorted(certain | stated | series | results)]


def _column(table: Table, at: int, labels: _Labels) -> ItemColumn:
    """Its full mark comes from a header such as ``Q1 /5`` or ``Q1 (5 marks)``, or from a row of them."""
    cells = {role: row[at] for role, row in labels.items()}
    match = _FULL_MARK.fullmatch(table.header[at])
    top = re.search(r"\d+([.,]\d+)?", match[2] if match else cells.get("out_of") or "")
    out_of = float(top[0].replace(",", ".")) if top else None
    item = match[1] if match else table.header[at]
    return ItemColumn(at, item, out_of, cells.get("text"), cells.get("kc"), cells.get("key"))


def _result_columns(table: Table, settings: Settings, tops: dict[int, float | None]) -> set[int]:
    """The columns in which most cells are results."""
    cells = pl.DataFrame(
        [
            (at, cell, tops.get(at) or settings.max_score or 1.0)
            for at, sample in enumerate(table.sample)
            for cell in sample[:50]
        ],
        {"at": pl.Int64, "cell": pl.String, "out_of": pl.Float64},
        orient="row",
    )
    fits = settings.marking.result(pl.col("cell"), pl.col("out_of")).is_not_nan()
    return set(cells.group_by("at").agg(share=fits.mean()).filter(pl.col("share") > 0.5)["at"])


def _is_understood(
    table: Table, roles: dict[str, pl.Expr | None], items: list[ItemColumn], unread: list[int]
) -> bool:
    """A log with a row for each answer, or a survey, may have two columns of yes and no as well."""
    if any(re.search(r"\d", column.item) or column.key for column in items[:2]) and len(items) > 2:
        return True
    if roles["student"] is not None and roles["quiz"] is None:
        ids = table.sample[positions_in(roles["student"])[-1]]
        if len(positions_in(roles["student"])) == 1 and 2 * len(set(ids)) < len(ids):
            return False
    known = table.find_all(*names.PERSON, *_NOT_ITEMS)
    strange = [at for at in unread if table.sample[at] and at not in known]
    return len(strange) <= len(items)


def _summary_rows(table: Table, items: list[ItemColumn], label_rows: list[int]) -> list[int]:
    """Rows at the end that hold each column's sum or mean, whatever they are called."""
    grid = table.grid.filter(~pl.col("row").is_in(label_rows))
    stacked = pl.concat([grid[f"c{column.position}"] for column in items[:30]]).to_frame("cell")
    marks = (
        stacked.select(number(pl.col("cell").str.strip_suffix("%")))
        .to_numpy()
        .reshape(min(len(items), 30), -1)
    )
    for end in range(max(len(grid) - _SUMMARY_ROWS, 3), len(grid)):
        above, row = marks[:, :end], marks[:, end]
        sums, counts = np.nansum(above, axis=1), np.maximum(np.isfinite(above).sum(axis=1), 1)
        is_new = ~(above == row[:, None]).any(axis=1)
        summaries = ((sums, 0.01), (sums / counts, 0.051), (100 * sums / counts, 0.51))
        if is_new.mean() >= 0.5 and any(np.allclose(row, value, 0, margin) for value, margin in summaries):
            return grid["row"][end:].to_list()
    return []


def _note_repeated_students(rows: Answers) -> None:
    """With dates and no quiz, a sheet in which most students come again has a quiz for each date."""
    if "student" not in rows.frame:
        return
    keys = [role for role in ("student", "class", "quiz") if role in rows.frame]
    named = rows.frame.drop_nulls("student")
    repeats = len(named) - named.n_unique(keys)
    if "time" in named and "quiz" not in named and 3 * repeats > len(named):
        rows.put(
            quiz=pl.col("time").cast(pl.String).str.replace(r"[ T]\d\d?:\d\d.*", "").cast(pl.Categorical)
        )
    elif repeats:
        rows.notes.append(
            f"Rows with the same id or name count as one student, which joins {repeats:,} rows. If they are "
            "different students, add a column of ids."
        )
