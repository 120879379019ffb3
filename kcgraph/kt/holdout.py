"""Splitting a log by student, so that no student is on both sides."""

from dataclasses import replace
from itertools import compress

import numpy as np

from kcgraph.arrays import Bools, Ints
from kcgraph.data.log import Log
from kcgraph.errors import KcgraphError
from kcgraph.kt.ids import UNSEEN, positions
from kcgraph.kt.tracer import FitOptions, Trace, Tracer
from kcgraph.progress import silent


def student_folds(log: Log, folds: int, seed: int) -> Ints:
    """(students,) A random fold for each student. The folds' sizes differ by one at most."""
    return np.random.default_rng(seed).permutation(len(log.students)) % folds


def validation_students(log: Log, seed: int) -> Bools:
    """(students,) The tenth of the students whose answers decide when training stops."""
    if len(log.students) < 2:
        raise KcgraphError("This tracer needs at least 2 students: it learns from some and checks on others.")
    return student_folds(log, 10, seed) == 0


def without_students(log: Log, left_out: Bools) -> Log:
    """The other students' answers. Items and KCs that none of them met are dropped, so they count as unseen."""
    rest = log.of_students(np.flatnonzero(~left_out))
    items, item = _in_use(rest.items, rest.item)
    kcs, tag_kc = _in_use(rest.kcs, rest.tag_kc)
    return replace(rest, items=items, item=item, kcs=kcs, tag_kc=tag_kc)


def _in_use(ids: tuple[str, ...], indices: Ints) -> tuple[tuple[str, ...], Ints]:
    used = np.bincount(indices, minlength=len(ids)) > 0
    return tuple(compress(ids, used)), (np.cumsum(used, dtype=np.int32) - 1)[indices]


def repeats_answers(train: Log, test: Log) -> bool:
    """Whether some student's history starts in both logs with the same item.

    An id alone proves nothing: two classes may each be numbered from 1.
    """
    return not _openings(train).isdisjoint(_openings(test))


def _openings(log: Log) -> set[tuple[str, str]]:
    first_items = (log.items[item] for item in log.item[log.student_start[:-1]])
    return set(zip(log.students, first_items, strict=True))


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
