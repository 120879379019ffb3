"""Predictions and blame as tables, in the order of the file that was read."""

import numpy as np
import polars as pl

from kcgraph.arrays import Bools, Ints
from kcgraph.data.log import Log
from kcgraph.kt.blame import Blame, in_doubt
from kcgraph.kt.tracer import Trace


def _answer_ids(log: Log, answers: Ints) -> pl.DataFrame:
    student, item = (
        pl.Series(log.students).gather(log.student[answers]),
        pl.Series(log.items).gather(log.item[answers]),
    )
    return pl.DataFrame({"student": student, "item": item})


def tag_ids(log: Log, tags: Ints) -> pl.DataFrame:
    """``student, item, kc`` for the tags with these indices."""
    return _answer_ids(log, log.tag_answer[tags]).with_columns(kc=pl.Series(log.kcs).gather(log.tag_kc[tags]))


def prediction_table(log: Log, trace: Trace, scored: Bools) -> pl.DataFrame:
    """``student, item, correct, predicted`` for the scored answers."""
    answers = np.flatnonzero(scored)
    answers = answers[np.argsort(log.row[answers], kind="stable")]
    correct = log.correct[answers]
    return _answer_ids(log, answers).with_columns(
        correct=correct if np.any(correct % 1) else correct.astype(np.int64),
        predicted=trace.predicted[answers].astype(np.float64).round(6).clip(1e-6, 1 - 1e-6),
    )


def blame_table(log: Log, blame: Blame) -> pl.DataFrame:
    """``student, item, step, kc, blame, basis``, with each wrong answer's likeliest culprit first.

    ``step`` counts the student's answers from 1, and so tells attempts at one item apart.
    """
    tags = np.flatnonzero(in_doubt(log))
    tags = tags[np.lexsort((-blame.score[tags], log.tag_answer[tags], log.row[log.tag_answer[tags]]))]
    answers = log.tag_answer[tags]
    return tag_ids(log, tags).select(
        "student",
        "item",
        pl.Series("step", answers - log.student_start[log.student[answers]] + 1),
        "kc",
        blame=blame.score[tags].astype(np.float64).round(4),
        basis=pl.Series(["mastery", blame.pieces]).gather(blame.from_code[tags].astype(int)),
    )
