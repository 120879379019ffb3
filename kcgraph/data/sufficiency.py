"""Whether a log has enough data to learn a graph from."""

import numpy as np

from kcgraph.arrays import Bools, Ints
from kcgraph.data.log import Log
from kcgraph.errors import KcgraphError

MIN_STUDENTS = 10
THIN_STUDENTS = 20


def students_per_kc(log: Log) -> Ints:
    """(kcs,) How many students answered each KC."""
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


def shortfall(log: Log) -> str | None:
    """Why no graph can be learned from the log, or None if one can."""
    if not log.kcs:
        return "The log has no KCs. Give each item's KCs with --qmatrix."
    if len(log.kcs) == 1:
        return f"The log has a single KC, {log.kcs[0][:60]!r}, and a graph needs at least two."
    if len(log.students) < MIN_STUDENTS:
        return (
            f"Too few students: the log has {len(log.students)}, and a graph needs at least {MIN_STUDENTS}."
        )
    return None


def require_enough(log: Log) -> None:
    """Stop if no graph can be learned from the log."""
    if reason := shortfall(log):
        raise KcgraphError(reason)
