"""Research files with three lines for each student (length, KCs, results), or four with items."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain

import numpy as np
import polars as pl

from kcgraph.data.answers import Answers, without
from kcgraph.data.formats.assistments import joined_ids
from kcgraph.data.options import Settings
from kcgraph.data.results import result
from kcgraph.data.table import Table, trimmed
from kcgraph.data.text import head_of, records
from kcgraph.errors import KcgraphError

NAME = "sequences"
COLUMNS = ()

_PADDING = "-1"
_RESULTS = ("0", "1", "0.0", "1.0", _PADDING)
_Line = tuple[int, list[str]]
"""A line's number and its cells."""


def matches(table: Table, settings: Settings) -> bool:
    return (
        isinstance(table.body, bytes) and _lines_per_student(_lines(head_of(table.body, table.separator))) > 0
    )


def read(table: Table, settings: Settings) -> Answers:
    assert isinstance(table.body, bytes)
    lines = _lines(records(table.body, table.separator))
    size = _lines_per_student(lines)
    _check_lengths(lines, size, table)
    lengths = [len(cells) for _, cells in lines[1::size]]
    columns = [
        pl.Series(list(chain.from_iterable(cells for _, cells in lines[at::size]))) for at in range(1, size)
    ]
    # The items usually come first, but there are always at least as many of them as of KCs.
    ids = sorted(columns[-2::-1], key=pl.Series.n_unique)
    frame = pl.DataFrame(dict(zip(("kc", "item"), ids, strict=False))).with_columns(
        trimmed(pl.all()), cell=columns[-1], student=np.repeat(np.arange(len(lengths)), lengths)
    )
    dropped = Counter[str]()
    frame = frame.filter(pl.col("cell") != _PADDING).with_columns(correct=result(pl.col("cell")))
    if len(faulty := frame.filter(pl.col("correct").is_nan())):
        line = lines[size * faulty["student"][0] + size - 1][0]
        raise KcgraphError(f"{table.name}, row {line}: {faulty['cell'][0][:40]!r} is not a result.")
    frame = without(frame.drop("cell"), pl.col("correct").is_null(), "no result", dropped).with_columns(
        student=pl.lit(table.prefix) + (pl.col("student") + 1).cast(pl.String),
        kc=joined_ids(pl.col("kc")),
    )
    return Answers(frame.cast({pl.String: pl.Categorical}), dropped)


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
    """3 or 4, whichever fits more of the first lines, or 0 if the file does not start like this."""

    def fitting(size: int) -> int:
        for start in range(0, min(len(lines), 48), size):
            first, *rest = (cells for _, cells in lines[start : start + size])
            fits = len(rest) == size - 1 and len({len(cells) for cells in rest}) == 1
            fits = fits and _length(first) is not None and len(first) <= len(rest[0])
            if not fits or 2 * sum(cell.strip() in _RESULTS for cell in rest[-1]) <= len(rest[-1]):
                return start
        return len(lines)

    size = max((3, 4), key=fitting)
    if not fitting(size):
        return 0
    # A few short rows of a table can fit by chance, and a table of two columns fits throughout.
    is_sure = 1 < len(lines[1][1]) == _length(lines[0][1]) or fitting(size) >= 3 * size
    return size if is_sure and len({len(cells) for _, cells in lines}) > 1 else 0


def _check_lengths(lines: list[_Line], size: int, table: Table) -> None:
    if len(lines) % size:
        raise KcgraphError(f"{table.name}, row {lines[-1][0]}: the last student has fewer than {size} lines.")
    students = [lines[start : start + size] for start in range(0, len(lines), size)]
    stated = [_length(first[1]) == len(second[1]) for first, second, *_ in students]
    # Some files have the student's number, not the length, on the first line.
    states_length = sum(stated) > len(stated) / 2
    for (first, *rest), is_stated in zip(students, stated, strict=True):
        if len({len(cells) for _, cells in rest}) > 1 or (states_length and not is_stated):
            raise KcgraphError(
                f"{table.name}, row {first[0]}: this student's lines do not agree on the number of answers."
            )
