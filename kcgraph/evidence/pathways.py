"""Pathways: which KC students come from when they start another, or else who attempts what.

They show what is taught or chosen first, which may not be what is needed first.

With an order, they count how often B is started straight after A or soon after it, beyond chance; returns
from B to A, which mark siblings; and who attempts both. With none, they ask whether attempting B predicts
attempting A, given all other KCs, and whether those who went on had done well. Each pathway is read beside
its rivals for the same KC. Sorted files and exam papers give nothing.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kcgraph.arrays import Floats, Ints, spans
from kcgraph.data.log import AnyLog, Log
from kcgraph.data.sampling import enough, parts, split
from kcgraph.data.sufficiency import answers_per_kc
from kcgraph.evidence.pair_sums import pair_sums
from kcgraph.evidence.source import Features
from kcgraph.graphs.dag import find_cycle
from kcgraph.workers import Workers

RECENCY = (0.5, 0.25, 0.125, 0.0625)
"""The weights of the last KC started, the one before it, and so on."""
MOST_STARTED_AT_ONCE = 12
"""More KCs than this at one time are a whole exam, and no step on a path."""
FEW_STUDENTS = 10
"""Shares are taken as if this many more students had shown nothing."""
RIDGE = 2.0
_ANSWERS_CHECKED = 30_000
_DAY = 86_400


@dataclass(frozen=True, eq=False)
class Pathways:
    """A row for each student and KC that they attempted, by student and then by when they started it."""

    kcs: int
    student: Ints
    kc: Ints
    moment: Ints
    """When it was started. Answers with one time share a moment."""
    success: Floats
    """The student's share of right answers on it."""
    starts: Floats
    """(kcs, kcs) How many students started the column's KC straight after an answer on the row's."""
    returns: Floats
    """(kcs, kcs) How often they went from the row's KC back to the column's, which they had met before."""

    @classmethod
    def of(cls, log: AnyLog, workers: Workers) -> Pathways:
        """Find them a shard at a time."""
        kcs, groups, rows = len(log.kcs), split(log, np.arange(len(log.students))), []
        moves = np.zeros(2 * kcs**2, np.float32)
        found = workers.map(_shard_rows, log.of_groups(groups))
        for students, (student, kc, moment, success, codes) in zip(groups, found, strict=True):
            rows.append((students[student], kc, moment + log.student_start[students[0]], success))
            np.add.at(moves, codes, np.float32(1))
        student, kc, moment, success = map(np.concatenate, zip(*rows, strict=True))
        return cls(kcs, student, kc, moment, success, *moves.reshape(2, kcs, kcs))

    def sums(self, values: Floats | None = None) -> Floats:
        """(kcs, kcs) The sum of the row's values, or a count, over the students who attempted both KCs."""
        ones = np.ones(len(self.kc), np.float32)
        if values is None:
            return pair_sums(self.student, self.kc, ones, self.kcs)
        return pair_sums(self.student, self.kc, values, self.kcs, ones)

    @cached_property
    def both(self) -> Floats:
        """(kcs, kcs) How many students attempted both KCs."""
        return self.sums()

    @cached_property
    def met(self) -> Floats:
        """(kcs,) How many attempted each."""
        return np.diag(self.both).copy()

    @cached_property
    def choice(self) -> float:
        """How far students take different KCs: 0 where all follow one timetable, though some drop out."""
        fewer = np.minimum.outer(self.met, self.met)
        return 1 - float(self.both.sum() / max(fewer.sum(), 1))


def _shard_rows(log: Log) -> tuple[Ints, Ints, Ints, Floats, Ints]:
    """A shard's rows, and the place of each of its moves between KCs in ``starts`` or ``returns``."""
    kcs, answer, kc = len(log.kcs), log.tag_answer, log.tag_kc.astype(np.intp)
    cell = log.student[answer].astype(np.intp) * kcs + kc
    first = np.full(len(log.students) * kcs, len(cell))
    np.minimum.at(first, cell, np.arange(len(cell)))
    tags = np.sort(first[first < len(cell)])
    success = np.bincount(cell, log.correct[answer])[cell[tags]] / np.bincount(cell)[cell[tags]]
    is_first = np.diff(log.student, prepend=-1) > 0
    is_later = is_first | (True if log.time is None else np.diff(log.time, prepend=0) != 0)
    # Only an answer that stands alone at its time, and has one KC, says where a student came from.
    is_origin = is_later & np.roll(is_later & ~is_first, -1) & (np.diff(log.tag_start) == 1)
    origin = kc[log.tag_start[answer] - 1]
    moves = np.flatnonzero(is_origin[answer - 1] & (origin != kc))
    codes = ((first[cell[moves]] != moves) * kcs + origin[moves]) * kcs + kc[moves]
    started = answer[tags]
    return log.student[started], kc[tags], np.cumsum(is_later)[started], success.astype(np.float32), codes


def pathway_features(log: AnyLog, pathways: Pathways) -> Features | None:
    """By the order where the log has a real one, or else by attempts. None where there is neither."""
    is_ordered = log.ordered and not _is_listing(log)
    if not is_ordered and pathways.met.min() == len(log.students):
        return None
    both, met = pathways.both, pathways.met
    covariance, z = _beyond_activity(pathways)
    together = np.clip(z / 2 - 1, 0, 1) * (1 - _share_items(log))
    share = together * both / (met + FEW_STUDENTS)
    shares = [-np.log(1.02 - share), np.log(share.T + 0.02)]
    if is_ordered:
        steps = [
            _excess(counts, met) for counts in (pathways.starts, _started_after(pathways), pathways.returns.T)
        ]
        return Features("order", steps + shares, [_earlier(pathways)])
    right = pathways.sums(pathways.success) / np.maximum(both, 1)
    did_well = (right - np.diag(right)[:, None]) * both / (both + 3 * FEW_STUDENTS)
    predicts = np.log(together * np.maximum(_slopes(covariance), 0) + 0.01)
    return Features("attempts", [predicts, together * did_well, *shares], [])


def _started_after(pathways: Pathways) -> Floats:
    """How many started the column's KC soon after they started the row's, weighted by how soon."""
    begin = np.flatnonzero(np.diff(pathways.moment, prepend=-1))
    size, student = np.diff(begin, append=len(pathways.kc)), pathways.student[begin]
    few = size <= MOST_STARTED_AT_ONCE
    counts = np.zeros(pathways.kcs**2, np.float32)
    for lag, weight in enumerate(RECENCY, 1):
        old = np.flatnonzero(few[:-lag] & few[lag:] & (student[:-lag] == student[lag:]))
        new, each = spans(begin[old + lag], size[old + lag]), np.repeat(old, size[old + lag])
        pair = pathways.kc[spans(begin[each], size[each])] * pathways.kcs + np.repeat(
            pathways.kc[new], size[each]
        )
        np.add.at(counts, pair, np.repeat(weight / size[each], size[each]).astype(np.float32))
    return counts.reshape(pathways.kcs, pathways.kcs)


def _excess(counts: Floats, met: Floats) -> Floats:
    """The log share of the column's students who took a step, beyond what random practice would give."""
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / max(float(counts.sum()), 1)
    share = np.maximum(counts - expected - np.sqrt(expected), 0) / (met + FEW_STUDENTS)
    return np.log(share + np.float32(1.5 / len(met)))


def _earlier(pathways: Pathways) -> Floats:
    """From -1 to 1: how much earlier on their paths students start the row's KC than the column's."""
    step = np.cumsum(np.diff(pathways.moment, prepend=-1) != 0)
    opening = np.flatnonzero(np.diff(pathways.student, prepend=-1))
    place = np.log1p(step - np.repeat(step[opening], np.diff(opening, append=len(step))), dtype=np.float32)
    total, squares = pathways.sums(place), pathways.sums(place**2)
    spread = squares + squares.T - 2 * pair_sums(pathways.student, pathways.kc, place, pathways.kcs)
    return (total.T - total) / np.sqrt((np.maximum(spread, 0) + 1) * (pathways.both + FEW_STUDENTS))


def _slopes(covariance: Floats) -> Floats:
    """Ridge regressions of attempting the row's KC on attempting each other one. They tell a KC's own
    neighbours from those of its neighbours."""
    spread = np.sqrt(np.diag(covariance) + 1)
    ridge = RIDGE * np.eye(len(spread), dtype=np.float32)
    precision = np.linalg.inv(covariance / np.outer(spread, spread) + ridge)
    return -precision / np.diag(precision)[:, None] * spread[:, None] / spread


def _beyond_activity(pathways: Pathways) -> tuple[Floats, Floats]:
    """Students in common beyond those expected, and its z score. Busy students attempt more of everything."""
    band = (8 * np.log1p(np.bincount(pathways.student))).astype(int)
    size = np.bincount(band).astype(np.float32)
    met = np.bincount(pathways.kc * len(size) + band[pathways.student], minlength=pathways.kcs * len(size))
    share = met.reshape(pathways.kcs, -1).astype(np.float32) / np.maximum(size, 1)
    excess, variance = pathways.both - share * size @ share.T, share * (1 - share)
    return excess, excess / np.sqrt(variance * size @ variance.T + 1)


def _share_items(log: AnyLog) -> Floats:
    """The share of either KC's answers that have both. Such KCs are attempted together by design."""
    both = np.zeros((len(log.kcs), len(log.kcs)))
    for counted in parts(log, _tagged_together):
        for pairs, counts in counted:
            both.ravel()[pairs] += counts
    shares = ((both + np.triu(both, 1).T) / np.maximum(answers_per_kc(log), 1)).astype(np.float32)
    return np.minimum(2 * np.maximum(shares, shares.T), 1)


def _tagged_together(log: Log) -> list[tuple[Ints, Ints]]:
    """The pairs of KCs that share answers, and how many, for each distance between their tags."""
    counted: list[tuple[Ints, Ints]] = []
    sizes = np.diff(log.tag_start)
    shared = np.flatnonzero((sizes > 1)[log.tag_answer])
    answer, kc = log.tag_answer[shared], log.tag_kc[shared].astype(int)
    for lag in range(sizes.max()):
        tags = np.flatnonzero(answer[: len(answer) - lag] == answer[lag:])
        pairs = kc[tags] * len(log.kcs) + kc[tags + lag]
        counted.append(np.unique(pairs, return_counts=True))
    return counted


def _is_listing(log: AnyLog) -> bool:
    """Whether the order is that of an exam paper, or of a file sorted by some key of its items or KCs."""
    if log.item_quizzes:
        return False
    first = log.of_students(enough(log, np.arange(len(log.students)), _ANSWERS_CHECKED))
    if first.time is not None and np.median(np.concatenate(list(parts(log, _time_spans)))) >= _DAY:
        return False
    head = np.arange(min(len(log), _ANSWERS_CHECKED))
    student, item = first.student[head], first.item[head]
    # With no item column, each KC stands as one item, and one answer on each is no sign of an exam.
    complete = len(log.items) > len(log.kcs) and len(log) >= 0.9 * len(log.students) * len(log.items)
    if complete and np.bincount(student * len(log.items) + item).max() == 1:
        return True
    single = head[first.tag_start[head + 1] - first.tag_start[head] == 1]
    by_kc = first.time is None and _is_rigid(student[single], first.tag_kc[first.tag_start[single]])
    return by_kc or _is_rigid(student, item)


def _time_spans(log: Log) -> Floats:
    """(students,) From each one's first answer to their last, in a log that has times."""
    time = np.asarray(log.time)
    return time[log.student_start[1:] - 1] - time[log.student_start[:-1]]


def _is_rigid(student: Ints, value: Ints) -> bool:
    """Whether students move from value to value, and one ranking of the values fits all their moves."""
    moves = np.flatnonzero((np.diff(student) == 0) & (np.diff(value) != 0))
    steps = set(zip(value[moves].tolist(), value[moves + 1].tolist(), strict=True))
    return bool(steps) and not any((b, a) in steps for a, b in steps) and not find_cycle(sorted(steps))
