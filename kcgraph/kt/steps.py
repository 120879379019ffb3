"""Mastery as tables: where every student ended, and how one student got there."""

from itertools import pairwise

import numpy as np
import polars as pl

from kcgraph.arrays import stable_order
from kcgraph.data.log import Log
from kcgraph.kt.tracer import Trace

_BLOCK_STUDENTS = 256


def mastery_table(log: Log, trace: Trace) -> pl.DataFrame:
    """``student, kc, mastery, answers, success_rate``, after each student's last answer on each KC.

    There is a row for each KC that a student attempted, sorted by student and KC.
    """
    bounds = [*log.student_start[:-1:_BLOCK_STUDENTS], len(log)]
    table = pl.concat(_last_mastery(log, trace, *span) for span in pairwise(bounds))
    return table.with_columns(
        student=pl.Series(log.students).gather(table["student"]), kc=pl.Series(log.kcs).gather(table["kc"])
    )


def _last_mastery(log: Log, trace: Trace, start: int, stop: int) -> pl.DataFrame:
    """The rows for the answers ``start:stop``, by index. A few students at a time sort within the cache."""
    tags = slice(log.tag_start[start], log.tag_start[stop])
    tag_counts = np.diff(log.tag_start[start : stop + 1])
    first_student = int(log.student[start])
    pair = np.repeat(log.student[start:stop] - first_student, tag_counts) * len(log.kcs) + log.tag_kc[tags]
    order = stable_order(pair)
    pair = pair[order]
    first = np.flatnonzero(np.diff(pair, prepend=-1))
    answers = np.diff(first, append=len(pair))
    right = np.add.reduceat(np.repeat(log.correct[start:stop], tag_counts)[order], first)
    student, kc = np.divmod(pair[first], len(log.kcs))
    return pl.DataFrame(
        {
            "student": student + first_student,
            "kc": kc,
            "mastery": trace.after[tags][order[first + answers - 1]].astype(np.float64).round(4),
            "answers": answers,
            "success_rate": (right / answers).round(4),
        }
    )
