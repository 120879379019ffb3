"""Whether a log has enough data to learn a graph from."""

import numpy as np

from kcgraph.arrays import Bools, Ints
from kcgraph.data.build import TAGGING_ADVICE
from kcgraph.data.log import AnyLog, Log
from kcgraph.data.sampling import parts, total
from kcgraph.errors import KcgraphError

MIN_STUDENTS = 10
THIN_STUDENTS = 20
AMPLE_STUDENTS = 300


def answers_per_kc(log: AnyLog) -> Ints:
    """(kcs,) How many answers each KC has."""
    return total(log, lambda part: np.bincount(part.tag_kc, minlength=len(part.kcs)))


def students_per_kc(log: AnyLog) -> Ints:
    """(kcs,) How many students answered each KC."""
    return total(log, _students_per_kc)


def _students_per_kc(log: Log) -> Ints:
    counts = np.zeros(len(log.kcs), np.int64)
    tag_start = log.tag_start[log.student_start]
    # A block of students at a time, so that the table of who met what stays small.
    block = max(1, 2**22 // max(1, len(log.kcs)))
    for first in range(0, len(log.students), block):
        starts = tag_start[first : first + block + 1]
        met = np.zeros((len(starts) - 1, len(log.kcs)), bool)
        met[np.repeat(np.arange(len(met)), np.diff(starts)), log.tag_kc[starts[0] : starts[-1]]] = True
        counts += met.sum(axis=0)
    return counts


def thin_kcs(log: Log) -> Bools:
    """(kcs,) The KCs that too few students answered for their edges to be judged."""
    return students_per_kc(log) < THIN_STUDENTS


def shortfall(log: AnyLog) -> str | None:
    """Why no graph can be learned from the log, or None if one can."""
    if not log.kcs:
        return f"The log has no KCs. {TAGGING_ADVICE}"
    if len(log.kcs) == 1:
        return f"The log has a single KC, {log.kcs[0][:60]!r}, and a graph needs at least two."
    if len(log.students) < MIN_STUDENTS:
        return (
            f"Too few students: the log has {len(log.students)}, and a graph needs at least {MIN_STUDENTS}."
        )
    if len(log) == len(log.students):
        return "Each student has a single answer. Name the students' column with --column student=NAME."
    if not np.ptp(list(parts(log, lambda part: (part.correct.min(), part.correct.max())))):
        return (
            "Every answer has the same result, so the answers show nothing. Check the result column. "
            "If a blank means wrong, say so with --wrong= (with no code)."
        )
    return None


def verdict(log: Log) -> str:
    """Whether there is enough data to learn from, and what to expect."""
    if reason := shortfall(log):
        return reason
    students = students_per_kc(log)
    usual = int(np.median(students))
    if np.count_nonzero(students >= THIN_STUDENTS) < 2:
        return (
            f"Too thin: fewer than two KCs were answered by {THIN_STUDENTS} students. A graph can be drawn, "
            "but do not expect the answers to support its edges."
        )
    if usual < AMPLE_STUDENTS:
        return (
            f"Enough to start: a typical KC was answered by {usual:,} students. Only strong prerequisites "
            f"will show; weaker ones need more students."
        )
    return f"Enough to learn from: a typical KC was answered by {usual:,} students."


def require_enough(log: AnyLog) -> None:
    """Stop if no graph can be learned from the log."""
    if reason := shortfall(log):
        raise KcgraphError(reason)
