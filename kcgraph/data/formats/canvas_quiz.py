"""Canvas's "Student Analysis" of a classic quiz: a row for each attempt, two columns for each question."""

import re
from collections import Counter
from itertools import pairwise

import polars as pl

from kcgraph.data.answers import Answers, without
from kcgraph.data.formats.canvas_gradebook import TEST_STUDENT
from kcgraph.data.options import Settings
from kcgraph.data.results import number
from kcgraph.data.table import Table
from kcgraph.data.wide import ItemColumn, first_attempts, student_cells, wide_answers

NAME = "canvas-quiz"
COLUMNS = ("name", "id", "section", "submitted", "attempt")

_QUESTION = re.compile(r"\d+:(\s.*)?", re.DOTALL)
# pandas and Polars add a suffix to a header that repeats.
_POINTS = re.compile(r"(\d+(?:[.,]\d+)?)(?:\.\d+|_duplicated_\d+)?")


def matches(table: Table, settings: Settings) -> bool:
    return table.find("name", "id") is not None and bool(_questions(table))


def read(table: Table, settings: Settings) -> Answers:
    dropped = Counter[str]()
    rows = table.cells().with_columns(student=pl.coalesce(student_cells(table, settings, "id", "name")))
    if (name := table.find("name")) is not None:
        rows = without(rows, pl.col(f"c{name}").str.contains(TEST_STUDENT), "test student", dropped)
    attempt = table.find("attempt")
    # The newest attempts come first.
    rows = rows.with_columns(
        attempt=-pl.col("row").cast(int) if attempt is None else number(pl.col(f"c{attempt}"))
    )
    return wide_answers(table, first_attempts(rows, dropped), _questions(table), dropped, capped=True)


def _questions(table: Table) -> list[ItemColumn]:
    """The column after each question holds its marks, and is headed by the points possible."""
    return [
        ItemColumn(position, " ".join(question.split()), float(points[1].replace(",", ".")))
        for position, (question, header) in enumerate(pairwise(table.header), 1)
        if _QUESTION.fullmatch(question) and (points := _POINTS.fullmatch(header))
    ]
