"""ASSISTments' public data sets of 2009, 2012, 2015 and 2017."""

from dataclasses import replace

import polars as pl

from kcgraph.data import names
from kcgraph.data.answers import Answers, long_answers
from kcgraph.data.log import KC_SEPARATOR
from kcgraph.data.options import Settings
from kcgraph.data.results import is_missing, number
from kcgraph.data.table import Table

NAME = "assistments"
COLUMNS = ("order_id", "problem_log_id", "log_id", "sequence_id")

_SKILL = ("skill_id", "list_skill_ids", "skill_name", "skill")


def matches(table: Table, settings: Settings) -> bool:
    of_2009_or_2012 = table.has("user_id") and table.find("order_id", "problem_log_id") is not None
    of_2017 = table.has("studentId", "problemId", "startTime")
    is_tagged = (of_2009_or_2012 or of_2017) and table.find(*_SKILL) is not None
    return table.has("correct") and (is_tagged or table.has("user_id", "log_id", "sequence_id"))


def read(table: Table, settings: Settings) -> Answers:
    # 2015 has no skills: each of its problem sets practises one.
    skill = table.required(*_SKILL, "sequence_id")
    skill = pl.when(~is_missing(skill) & (skill != "noskill")).then(joined_ids(skill))
    original = table.column("original")
    answers = long_answers(
        table,
        settings,
        drop={} if original is None else {"scaffolding step": number(original) == 0},
        student=table.required("user_id", "studentId"),
        item=table.column("problem_id", *names.ITEM),
        kc=skill,
        kc_name=table.column("skill_name", "skill") if table.has("skill_id") else None,
        correct=table.required("correct"),
        time=table.column("start_time", "timestamp"),
        order=table.column("order_id", "problem_log_id", "log_id", "action_num"),
    )
    return replace(answers, kc_names={kc: name for kc, name in answers.kc_names.items() if name != "NA"})


def joined_ids(cells: pl.Expr) -> pl.Expr:
    """Several numeric ids in one cell, such as ``1_13``, with the usual separator between them."""
    several = cells.str.contains(r"^\s*\d+([_;]\d+)+\s*$")
    return pl.when(several).then(cells.str.replace_all("[_;]", KC_SEPARATOR)).otherwise(cells)
