"""Pathways from the order in which students meet KCs: A is the KC most often started just before B."""

from graphlib import CycleError, TopologicalSorter

import numpy as np

from kcgraph.arrays import Bools, Floats, Ints, spans
from kcgraph.data.log import Log
from kcgraph.data.sufficiency import THIN_STUDENTS
from kcgraph.kt.sitting_cells import SittingCells

_MIN_Z = 3.0
_MIN_FOLLOWERS = 10
_ONE_WAY = 8
_MIN_SIGNS = 0.1
_RECENCY = (1.0, 0.5, 0.25)
"""The weights of the last KC started, the one before it, and so on."""
_MAX_STARTED_AT_ONCE = 5
_ANSWERS_CHECKED = 30_000
_COMPLETE = 0.9
_DAY = 86_400


def order_edges(cells: SittingCells, allowed: Bools) -> dict[tuple[int, int], float]:
    """The confidence of the best ``allowed`` (prerequisite, dependent) pair of each KC that has one."""
    log, kcs = cells.log, len(allowed)
    if not log.ordered or _is_listing(log):
        return {}
    # Answers with the same time have no order, so they share a moment.
    later = np.diff(log.student, prepend=-1) > 0
    later |= True if log.time is None else np.diff(log.time, prepend=0) != 0
    moment = np.cumsum(later, dtype=np.int64)
    by_cell = moment[log.tag_answer[cells.tags]]
    follows = _follows(cells, by_cell[cells.start[:-1]]) * allowed
    met = np.bincount(cells.kc, minlength=kcs).astype(np.float32)
    # A KC that everyone meets comes just before many others by chance, so it is discounted.
    first, second = (follows / (met + 10) ** 0.25).argmax(axis=1), np.arange(kcs)
    forward, backward = follows[second, first], follows[first, second]
    usual = follows.sum(axis=1) / kcs
    clear = (forward >= _MIN_FOLLOWERS) & (forward >= usual + _MIN_Z * np.sqrt(usual))
    clear &= forward > backward
    # In random order too, a common KC is started before a rare one. Two signs of a real order allow for that.
    tags = np.bincount(log.tag_kc, minlength=kcs)
    one_way = clear & (forward > _ONE_WAY * backward) & (tags[first] < 1.5 * tags)
    signs = max(int(one_way.sum()), _placed(cells, moment, by_cell))
    if signs < max(2, _MIN_SIGNS * np.count_nonzero(met >= THIN_STUDENTS)):
        return {}
    confidence = 0.1 + 0.15 * np.minimum((forward - backward) / np.maximum(met, 1), 1)
    return {(int(first[kc]), kc): float(confidence[kc]) for kc in np.flatnonzero(clear).tolist()}


def _follows(cells: SittingCells, started: Ints) -> Floats:
    """(kcs, kcs) How many students started the row's KC just after the column's, weighted by how soon."""
    kcs, order = len(cells.log.kcs), np.argsort(started, kind="stable")
    kc = cells.kc[order]
    begin = np.flatnonzero(np.diff(started[order], prepend=-1))
    size, student = np.diff(begin, append=len(order)), cells.student[begin]
    few = size <= _MAX_STARTED_AT_ONCE
    follows = np.zeros(kcs**2, np.float32)
    for lag, weight in enumerate(_RECENCY, 1):
        old = np.flatnonzero(few[:-lag] & few[lag:] & (student[:-lag] == student[lag:]))
        new, each = spans(begin[old + lag], size[old + lag]), np.repeat(old, size[old + lag])
        pair = np.repeat(kc[new] * kcs, size[each]) + kc[spans(begin[each], size[each])]
        np.add.at(follows, pair, np.float32(weight))
    return follows.reshape(kcs, kcs)


def _placed(cells: SittingCells, moment: Ints, by_cell: Ints) -> int:
    """How many KCs are clearly practised early or late, by the middle of each student's work on them."""
    log = cells.log
    opening, closing = moment[log.student_start[:-1]], moment[log.student_start[1:] - 1]
    middle = np.add.reduceat(by_cell, cells.start[:-1]) / np.diff(cells.start)
    late = (middle - ((opening + closing) / 2)[cells.student]) / (closing - opening + 1)[cells.student]
    total, spread = np.bincount(cells.kc, late), np.sqrt(np.bincount(cells.kc, late**2))
    return int(np.count_nonzero(np.abs(total) > (_MIN_Z + 0.5) * spread))


def _is_listing(log: Log) -> bool:
    """Whether the order is that of an exam paper, or of a file sorted by some key of its items or KCs."""
    if log.time is not None:
        lasted = log.time[log.student_start[1:] - 1] - log.time[log.student_start[:-1]]
        if np.median(lasted) >= _DAY:
            return False
    head = np.arange(min(len(log), _ANSWERS_CHECKED))
    student, item = log.student[head], log.item[head]
    # With no item column, each KC stands as one item, and one answer on each is no sign of an exam.
    complete = len(log.items) > len(log.kcs) and len(log) >= _COMPLETE * len(log.students) * len(log.items)
    if complete and np.bincount(student * len(log.items) + item).max() == 1:
        return True
    single = head[log.tag_start[head + 1] - log.tag_start[head] == 1]
    by_kc = log.time is None and _rigid(student[single], log.tag_kc[log.tag_start[single]])
    return by_kc or _rigid(student, item)


def _rigid(student: Ints, value: Ints) -> bool:
    """Whether students move from value to value, and one ranking of the values fits all their moves."""
    moves = np.flatnonzero((np.diff(student) == 0) & (np.diff(value) != 0))
    width = int(value.max(initial=0)) + 1
    ranking: TopologicalSorter[int] = TopologicalSorter()
    for move in np.unique(value[moves].astype(np.int64) * width + value[moves + 1]).tolist():
        ranking.add(*divmod(move, width))
    try:
        ranking.prepare()
    except CycleError:
        return False
    return len(moves) > 0
