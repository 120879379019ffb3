"""Parts of a log: folds of students for testing, and the two filters of Shi et al. (EDM 2024)."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from operator import eq

import numpy as np

from kcgraph.arrays import Bools, Ints
from kcgraph.data.log import Log
from kcgraph.data.sampling import shuffled
from kcgraph.errors import KcgraphError
from kcgraph.kt.tracer import UNSEEN, FitOptions, Trace, Tracer, positions
from kcgraph.progress import silent

_STRUGGLE_ITEMS = 2
_STRUGGLE_WRONG = 2.0
"""Wrong submissions for each item, on average."""
_STREAK_ITEMS = 4
_OPENING_ANSWERS = 20


def student_folds(log: Log, folds: int, seed: int) -> Ints:
    """(students,) A random fold for each student. The folds' sizes differ by one at most."""
    return shuffled(log, seed) % folds


def require_two_students(log: Log) -> None:
    """Refuse a log that cannot be split."""
    if len(log.students) < 2:
        raise KcgraphError("This tracer needs at least 2 students: it learns from some and checks on others.")


def validation_students(log: Log, seed: int) -> Bools:
    """(students,) The tenth of the students whose answers decide when training stops."""
    require_two_students(log)
    return student_folds(log, 10, seed) == 0


def without_students(log: Log, left_out: Bools) -> Log:
    """The other students' answers. Items and KCs that none of them met go, and so count as unseen."""
    rest = log.of_students(np.flatnonzero(~left_out))
    items, item = _in_use(rest.items, rest.item)
    kcs, tag_kc = _in_use(rest.kcs, rest.tag_kc)
    return replace(rest, items=items, item=item, kcs=kcs, tag_kc=tag_kc)


def _in_use(ids: tuple[str, ...], indices: Ints) -> tuple[tuple[str, ...], Ints]:
    used = np.bincount(indices, minlength=len(ids)) > 0
    return tuple(compress(ids, used)), (np.cumsum(used, dtype=np.int32) - 1)[indices]


def repeats_answers(train: Log, test: Log) -> bool:
    """Whether most of the students named in both logs start with the same answers in each.

    An id alone proves nothing: two classes may each be numbered from 1.
    """
    same = positions(test.students, train.students)
    alike = [
        all(map(eq, _opening(train, same[student]), _opening(test, student)))
        for student in np.flatnonzero(same != UNSEEN).tolist()
    ]
    return sum(alike) > len(alike) / 2


def _opening(log: Log, student: int) -> Iterator[tuple[str, float]]:
    for answer in range(log.student_start[student], log.student_start[student + 1])[:_OPENING_ANSWERS]:
        yield log.items[log.item[answer]], log.correct[answer]


def cross_trace(model: type[Tracer], train: Log, test: Log, folds: int, options: FitOptions) -> Trace:
    """Read each fold of ``test``'s students with a model fitted on ``train`` without them."""
    fold = student_folds(test, folds, options.seed)
    predicted, (before, after) = np.empty(len(test), np.float32), np.empty((2, len(test.tag_kc)), np.float32)
    for number in np.unique(fold):
        options.progress(f"Fold {number + 1} of {fold.max() + 1}")
        own = test.of_students(np.flatnonzero(fold == number))
        rest = without_students(train, positions(train.students, own.students) != UNSEEN)
        part = model.fit(rest, replace(options, progress=silent)).trace(own)
        answers = fold[test.student] == number
        tags = answers[test.tag_answer]
        predicted[answers], before[tags], after[tags] = part.predicted, part.before, part.after
    return Trace(predicted, before, after)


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
