"""The two filters that Shi et al. (EDM 2024) apply before tracing."""

import numpy as np

from kcgraph.arrays import Bools, Ints
from kcgraph.data.log import Log

_STRUGGLE_ITEMS = 2
_STRUGGLE_WRONG = 2.0
"""Wrong submissions for each item, on average."""
_STREAK_ITEMS = 4


def first_attempts(log: Log) -> Bools:
    """(answers,) Whether each answer is the student's first to its item."""
    first = np.zeros(len(log), bool)
    first[_attempts(log)[0]] = True
    return first


def _attempts(log: Log) -> tuple[Ints, Ints]:
    """For each student and item, its first answer; and for each answer, its student and item."""
    pair = log.student.astype(np.int64) * len(log.items) + log.item
    return np.unique(pair, return_index=True, return_inverse=True)[1:]


def suspected_cheating(log: Log) -> Bools:
    """(students,) Who struggled, and from some point on solved only harder items, each at the first try.

    The paper gives no thresholds, so those above are ours. This is a pattern, and no proof of anything.
    """
    first, pair = _attempts(log)
    wrong = np.bincount(pair, 1 - log.correct)[np.argsort(first)]
    opened = log.of_answers(first_attempts(log))
    success = np.bincount(opened.item, opened.correct) / np.bincount(opened.item).clip(min=1)

    step = np.arange(len(opened)) - opened.student_start[opened.student]
    early_items = np.maximum.reduceat((step + 1) * (opened.correct < 1), opened.student_start[:-1])
    late_items = np.diff(opened.student_start) - early_items
    early = step < early_items[opened.student]

    def mean(values: np.ndarray, among: Bools) -> np.ndarray:
        return np.bincount(opened.student, values * among) / np.bincount(opened.student, among).clip(min=1)

    struggled = (early_items >= _STRUGGLE_ITEMS) & (mean(wrong, early) >= _STRUGGLE_WRONG)
    harder = mean(success[opened.item], ~early) < mean(success[opened.item], early)
    return struggled & (late_items >= _STREAK_ITEMS) & harder
