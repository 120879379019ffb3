"""Research files with a student's whole sequence in a few lines, or in the cells of one row."""

from collections.abc import Iterable
from itertools import chain

import numpy as np
import polars as pl

from kcgraph.data.answers import Answers, Part, drop_missing
from kcgraph.data.cells import trimmed
from kcgraph.data.options import Settings
from kcgraph.data.table import Table
from kcgraph.data.tags import joined_ids
from kcgraph.data.text import Text
from kcgraph.errors import KcgraphError

_PADDING = "-1"
_RESULTS = ("0", "1", "0.0", "1.0", _PADDING)
_ABSENT = ["NA"]
_ROLES = {
    3: ("kc", "correct"),
    4: ("item", "kc", "correct"),
    6: ("item", "kc", "correct", "time", "duration"),
}
"""The lines after a student's first, by their number. pyKT writes six, with NA for those that it lacks."""
_LISTS = {
    "item": "questions",
    "kc": "concepts",
    "correct": "responses",
    "time": "timestamps",
    "again": "is_repeat",
}
_Line = tuple[int, list[str]]
"""A line's number and its cells."""


def read_lines(table: Table, settings: Settings) -> Answers | None:
    """Three, four or six lines for each student. The first has the length, the student's id, or both."""
    if not isinstance(table.body, Text) or not (size := _lines_per_student(_lines(table.body.head()))):
        return None
    lines = _lines(table.body.rows())
    _check_lengths(lines, size, table)
    results = _ROLES[size].index("correct") + 1
    lengths = [len(cells) for _, cells in lines[results::size]]
    columns = {
        role: pl.Series(list(chain.from_iterable(cells for _, cells in lines[at::size])))
        for at, role in enumerate(_ROLES[size], 1)
        if role != "duration" and any(cells != _ABSENT for _, cells in lines[at::size])
    }
    columns = {role: cells for role, cells in columns.items() if len(cells) == sum(lengths)}
    # The items usually come first, but there are always at least as many of them as of KCs.
    if size == 4 and columns["item"].n_unique() < columns["kc"].n_unique():
        columns["item"], columns["kc"] = columns["kc"], columns["item"]
    student = np.repeat(np.arange(len(lengths)), lengths)
    ids = _student_ids([cells for _, cells in lines[::size]], lengths)
    frame = pl.DataFrame(columns).with_columns(
        trimmed(pl.all()),
        row=pl.Series([row for row, _ in lines[results::size]], dtype=pl.UInt32).gather(student),
    )
    part = Part(table.name, {role: f"line {_ROLES[size].index(role) + 2}" for role in columns})
    part.columns["student"] = "line 1" if ids else ""
    part.is_numbered = not ids
    ids = ids or [str(at + 1) for at in range(len(lengths))]
    return _finished(Answers(frame.with_columns(student=pl.Series(ids).gather(student)), [part]), settings)


def read_lists(table: Table, settings: Settings) -> Answers | None:
    """pyKT's tables: a row for each student, or for each stretch of one, with lists in its cells."""
    roles = {role: name for role, name in _LISTS.items() if table.has(name)}
    if not (table.has("uid", "responses") and roles.keys() & {"item", "kc"}):
        return None
    lists = {role: table.required(name).str.split(",") for role, name in roles.items()}
    rows = table.select(student=table.required("uid"), **lists).drop_nulls("correct")
    uneven = rows.filter(pl.any_horizontal(pl.col(roles).list.len().ne_missing(pl.col("correct").list.len())))
    if len(uneven):
        raise KcgraphError(f"{table.name}, row {uneven['row'][0]}: the lists differ in length.")
    frame = rows.explode(*roles).with_columns(trimmed(pl.col(pl.String)))
    if "again" in frame:
        # An answer with several KCs is written once for each, and the repeats are flagged.
        frame = frame.with_columns(order=(pl.col("again") != "1").cum_sum()).drop("again")
        del roles["again"]
    return _finished(Answers(frame, [Part(table.name, {"student": "uid", **roles})]), settings)


def _finished(answers: Answers, settings: Settings) -> Answers:
    answers.frame = answers.frame.filter(pl.col("correct").ne_missing(_PADDING))
    if "kc" in answers.frame:
        answers.put(kc=joined_ids(pl.col("kc")))
    answers.put(pl.col(pl.String).exclude("time").cast(pl.Categorical))
    if settings.unordered or settings.columns.get("time") == "":
        answers.forget("time")
    drop_missing(answers, settings)
    answers.parts[0].is_sequence = True
    return answers


def _student_ids(firsts: list[list[str]], lengths: list[int]) -> list[str]:
    """From the students' first lines: the last cell that is neither the length nor the same for two."""
    for at in (-1, 0):
        cells = [first[at].strip() for first in firsts]
        is_length = all(_length([cell]) == length for cell, length in zip(cells, lengths, strict=True))
        if not is_length and len(set(cells)) > 0.5 * len(cells):
            return cells
    return []


def _lines(rows: Iterable[list[str]]) -> list[_Line]:
    """The lines below any title that are not empty, without the blank cells that trail them."""
    lines: list[_Line] = []
    for number, cells in enumerate(rows, 1):
        while cells and not cells[-1].strip():
            cells.pop()
        if cells and (lines or len(cells) > 2 or _length(cells) is not None):
            lines.append((number, cells))
    return lines


def _length(cells: list[str]) -> int | None:
    """The number on a student's first line, which may have an id before it."""
    last = cells[-1].strip().removesuffix(".0")
    return int(last) if len(cells) <= 2 and last.isdecimal() else None


def _lines_per_student(lines: list[_Line]) -> int:
    """3, 4 or 6, whichever fits more of the first lines, or 0 if the file does not start like this."""

    def fitting(size: int) -> int:
        for start in range(0, min(len(lines), 48), size):
            first, *rest = (cells for _, cells in lines[start : start + size])
            if len(rest) < size - 1 or _length(first) is None or len(_widths(rest)) != 1:
                return start
            results = rest[_ROLES[size].index("correct")]
            if 2 * sum(cell.strip() in _RESULTS for cell in results) <= len(results):
                return start
        return len(lines)

    size = max(_ROLES, key=fitting)
    if not fitting(size):
        return 0
    # A few short rows of a table can fit by chance, and a table of two columns fits throughout.
    is_sure = (
        1 < max(len(cells) for _, cells in lines[1:size]) == _length(lines[0][1]) or fitting(size) >= 3 * size
    )
    return size if is_sure and len({len(cells) for _, cells in lines}) > 1 else 0


def _widths(lines: Iterable[list[str]]) -> set[int]:
    return {len(cells) for cells in lines if cells != _ABSENT}


def _check_lengths(lines: list[_Line], size: int, table: Table) -> None:
    if len(lines) % size:
        raise KcgraphError(f"{table.name}, row {lines[-1][0]}: the last student has fewer than {size} lines.")
    firsts = lines[::size]
    widths = [_widths(cells for _, cells in lines[at + 1 : at + size]) for at in range(0, len(lines), size)]
    stated = [{_length(first)} == width for (_, first), width in zip(firsts, widths, strict=True)]
    # Some files have the student's id, not the length, on the first line.
    states_length = sum(stated) > len(stated) / 2
    for (row, _), width, is_stated in zip(firsts, widths, stated, strict=True):
        if len(width) > 1 or (states_length and not is_stated):
            raise KcgraphError(
                f"{table.name}, row {row}: this student's lines do not agree on the number of answers."
            )
