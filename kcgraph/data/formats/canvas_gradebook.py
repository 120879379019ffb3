"""Canvas's gradebook: a row for each student and a column for each assignment."""

import re
from collections import Counter

import polars as pl

from kcgraph.data.answers import Answers, without
from kcgraph.data.options import Settings
from kcgraph.data.results import number
from kcgraph.data.table import Table
from kcgraph.data.wide import SUMMARY_ROW, ItemColumn, student_cells, wide_answers
from kcgraph.errors import KcgraphError

NAME = "canvas-gradebook"
COLUMNS = ("Student", "ID", "SIS User ID", "SIS Login ID", "Section")
TEST_STUDENT = r"(?i)^(test student|student, test)$"

_ASSIGNMENT = re.compile(r".+[(\uff08]\d+[)\uff09]", re.DOTALL)


def matches(table: Table, settings: Settings) -> bool:
    return table.has("Student", "ID") and any(map(_ASSIGNMENT.fullmatch, table.header))


def read(table: Table, settings: Settings) -> Answers:
    rows, name = table.cells(), pl.col(f"c{table.find('Student')}")
    possible = rows.filter(name.str.to_lowercase() == "points possible").head(1)
    if not len(possible):
        raise KcgraphError(
            f"{table.name} is a Canvas gradebook with no Points Possible row. Export it again."
        )
    points = possible.select(number(pl.exclude("row"))).row(0)
    items = [
        ItemColumn(position, title, points[position] or 0)
        for position, title in enumerate(table.header)
        if _ASSIGNMENT.fullmatch(title)
    ]
    dropped = Counter[str]()
    rows = rows.filter(pl.col("row") != possible["row"][0])
    rows = rows.with_columns(student=pl.coalesce(student_cells(table, settings, "ID", "Student")))
    rows = without(rows, name.str.contains(SUMMARY_ROW).fill_null(True), "not a student", dropped)
    rows = without(rows, name.str.contains(TEST_STUDENT), "test student", dropped)
    return wide_answers(table, rows, items, dropped, capped=True)
