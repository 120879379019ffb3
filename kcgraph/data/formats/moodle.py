"""Moodle's quiz grades: a row for each attempt and a column for each question."""

import re
from collections import Counter

import polars as pl

from kcgraph.data.answers import Answers, without
from kcgraph.data.options import Settings
from kcgraph.data.table import Table
from kcgraph.data.times import read_times
from kcgraph.data.wide import SUMMARY_ROW, ItemColumn, first_attempts, student_cells, wide_answers

NAME = "moodle"
COLUMNS = ("Surname", "Last name", "First name", "Email address", "State", "Status", "Started on")

_QUESTION = re.compile(r"Q\.?\s*(\d+)\s*/\s*(\d+(?:[.,]\d+)?)", re.IGNORECASE)
_NAMES = ("Surname", "Last name", "First name")
_UNFINISHED = r"(?i)^(in progress|never submitted|overdue|not started|abandoned)$"


def matches(table: Table, settings: Settings) -> bool:
    return table.find(*COLUMNS) is not None and any(map(_QUESTION.fullmatch, table.header))


def read(table: Table, settings: Settings) -> Answers:
    dropped = Counter[str]()
    rows = table.cells()
    if (state := table.find("State", "Status")) is not None:
        rows = without(rows, pl.col(f"c{state}").str.contains(_UNFINISHED), "unfinished attempt", dropped)
    ids = student_cells(table, settings, "Email address", "ID number", "Username")
    if names := student_cells(table, settings, *_NAMES):
        ids.append(pl.concat_str(names, separator=", ", ignore_nulls=True).replace("", None))
    rows = rows.with_columns(student=pl.coalesce(ids or table.required("Email address")))
    rows = without(rows, pl.col("student").str.contains(SUMMARY_ROW), "not a student", dropped)
    started = table.find("Started on", "Started")
    if started is not None and rows["student"].is_duplicated().any():
        rows = rows.with_columns(
            attempt=read_times(rows[f"c{started}"], rows["row"], table, settings.date_order)
        )
    items = [
        ItemColumn(position, f"{table.prefix}Q. {match[1]}", float(match[2].replace(",", ".")))
        for position, name in enumerate(table.header)
        if (match := _QUESTION.fullmatch(name))
    ]
    return wide_answers(table, first_attempts(rows, dropped), items, dropped, capped=True)
