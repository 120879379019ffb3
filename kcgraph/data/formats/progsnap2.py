"""ProgSnap2: a main table of programming events, with the code in a table beside it."""

from dataclasses import replace

import polars as pl

from kcgraph.data import names
from kcgraph.data.answers import Answers, long_answers
from kcgraph.data.options import Settings
from kcgraph.data.results import is_missing
from kcgraph.data.table import Table, read_table

NAME = "progsnap2"
COLUMNS = ("SubjectID", "EventType")

_CODE_TABLES = ("codestates/codestates.csv", "codestates.csv", "codestates/codestate.csv", "codestate.csv")


def matches(table: Table, settings: Settings) -> bool:
    return table.has(*COLUMNS)


def read(table: Table, settings: Settings) -> Answers:
    event = table.required("EventType").str.strip_chars().str.to_lowercase()
    score = table.required(settings.columns.get("correct") or "Score", "Correct")
    # One submission makes several events, and may have its score on two of them.
    submits_are_scored = ((event == "submit") & ~is_missing(score)).any()
    is_submission = event == pl.when(submits_are_scored).then(pl.lit("submit")).otherwise(
        pl.lit("run.program")
    )
    code_states = _code_states(table) if table.has("CodeStateID") and "code" not in settings.columns else None
    answers = long_answers(
        table,
        settings,
        drop={"not a submission": ~is_submission},
        student=table.required("SubjectID"),
        item=table.required(settings.columns.get("item") or "ProblemID", "AssignmentID"),
        kc=table.column(*names.KC),
        correct=score,
        time=table.column("ServerTimestamp", "ClientTimestamp"),
        order=table.column("Order"),
        code=table.column("Code" if code_states is None else "CodeStateID"),
    )
    frame = answers.frame.with_columns(correct=(pl.col("correct") == 1).cast(pl.Float32))
    if code_states is not None:
        frame = frame.with_columns(pl.col("code").replace_strict(*code_states, default=None))
    elif "code" not in frame:
        answers = answers.noting(
            "There is no CodeStates/CodeStates.csv beside the main table, so no code was read."
        )
    return replace(answers, frame=frame, items_are_kcs=True)


def _code_states(table: Table) -> tuple[pl.Series, pl.Series] | None:
    """The ids of the code states, and their code."""
    if table.path is None:
        return None
    folder = table.path.parent
    nearby = [*folder.glob("[Cc]ode[Ss]tate*"), *folder.glob("[Cc]ode[Ss]tates/*.*")]
    by_name = {path.relative_to(folder).as_posix().lower().removesuffix(".gz"): path for path in nearby}
    path = next((by_name[name] for name in _CODE_TABLES if name in by_name), None)
    if path is None:
        return None
    states = read_table(path, known=("CodeStateID", "Code"))
    frame = states.select(id=states.required("CodeStateID"), code=states.required("Code"))
    frame = frame.drop_nulls("id").unique("id", keep="first")
    return frame["id"], frame["code"]
