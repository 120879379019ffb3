"""Eedi's check-ins, lessons and check-outs."""

import polars as pl

from kcgraph.data.answers import Answers, long_answers
from kcgraph.data.options import Settings
from kcgraph.data.table import Table

NAME = "eedi"
COLUMNS = ("UserId", "QuestionId", "IsCorrect", "ConstructId", "Type")


def matches(table: Table, settings: Settings) -> bool:
    return table.has(*COLUMNS)


def read(table: Table, settings: Settings) -> Answers:
    kind = table.required("Type").str.strip_chars().str.to_lowercase()
    drop: dict[str, pl.Expr] = {
        "lesson": kind == "lesson",
        "not a first attempt": kind.str.ends_with("retry"),
    }
    return long_answers(
        table,
        settings,
        drop,
        student=table.required("UserId"),
        item=table.required("QuestionId"),
        kc=table.required("ConstructId"),
        correct=table.required("IsCorrect"),
        time=table.column("Timestamp"),
        order=table.column("AnswerId"),
    )
