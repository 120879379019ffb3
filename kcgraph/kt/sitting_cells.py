"""A log without its order. A *cell* is one student on one KC."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kcgraph.arrays import Floats, Ints, spans, stable_order, starts_of
from kcgraph.data.log import Log
from kcgraph.data.sampling import shuffled

AMPLE_STUDENTS_PER_KC = 4000


@dataclass(frozen=True, eq=False)
class SittingCells:
    """The cells of a log that have an answer, sorted by student and then by KC."""

    log: Log
    student: Ints
    """(cells,)"""
    kc: Ints
    """(cells,)"""
    tags: Ints
    """(tags,) The log's tags, cell by cell, and within a cell in the log's order."""
    start: Ints
    """(cells + 1,) Where each cell's tags start in ``tags``."""

    @classmethod
    def of(cls, log: Log) -> SittingCells:
        """Find the cells of a log."""
        counts = np.diff(log.tag_start[log.student_start])
        cell = np.repeat(np.arange(len(counts)) * len(log.kcs), counts) + log.tag_kc
        tags = np.argsort(cell, kind="stable")
        cell = cell[tags]
        first = np.flatnonzero(np.diff(cell, prepend=-1))
        student, kc = np.divmod(cell[first], max(len(log.kcs), 1))
        return cls(log, student, kc, tags, np.append(first, len(cell)))

    @cached_property
    def of_tag(self) -> Ints:
        """(tags,) The cell of each tag."""
        cell = np.empty_like(self.tags)
        cell[self.tags] = np.repeat(np.arange(len(self.kc)), np.diff(self.start))
        return cell

    def sample(self, seed: int) -> SittingCells:
        """The cells of random students, no more than it takes to give each KC an ample number."""
        log = self.log
        rank = shuffled(log, seed)
        keep = np.zeros(len(log.students), bool)
        for kc in range(len(log.kcs)):
            students = self.student[self.of_kc(kc)]
            keep[students[np.argsort(rank[students])[:AMPLE_STUDENTS_PER_KC]]] = True
        kept = keep[log.student] & (np.diff(log.tag_start) > 0)
        return self if kept.all() else SittingCells.of(log.of_answers(kept))

    def total(self, by_tag: Floats) -> Floats:
        """(cells,) The sum over each cell's tags."""
        return np.bincount(self.of_tag, by_tag, len(self.kc)).astype(float, copy=False)

    @property
    def answers(self) -> Ints:
        """(cells,)"""
        return np.diff(self.start)

    def kc_means(self, values: np.ndarray) -> Floats:
        """(kcs,) The mean over each KC's cells; 0 for a KC that has none."""
        counts = np.diff(self._by_kc[1])
        return np.bincount(self.kc, values, len(counts)) / np.maximum(counts, 1)

    def by_student(self, values: Floats) -> Floats:
        """(rows, students) Each row of values over cells, summed by student."""
        first = np.flatnonzero(np.diff(self.student, prepend=-1))
        totals = np.zeros((len(values), len(self.log.students)), values.dtype)
        totals[:, self.student[first]] = np.add.reduceat(values, first, axis=1)
        return totals

    def of_kc(self, kc: int) -> Ints:
        """The cells of one KC, by student."""
        order, start = self._by_kc
        return order[start[kc] : start[kc + 1]]

    @cached_property
    def _by_kc(self) -> tuple[Ints, Ints]:
        kcs = len(self.log.kcs)
        order = stable_order(self.kc)
        return order, starts_of(np.bincount(self.kc, minlength=kcs))

    @cached_property
    def shared(self) -> SharedTags:
        """The tags of answers that have several."""
        counts = np.diff(self.log.tag_start)
        answers = np.flatnonzero(counts > 1)
        counts = counts[answers]
        tags = spans(self.log.tag_start[answers], counts)
        return SharedTags(answers, counts, tags, np.repeat(np.arange(len(answers)), counts))


@dataclass(frozen=True, eq=False)
class SharedTags:
    """The answers that have several KCs, and their tags."""

    answers: Ints
    """(n,)"""
    counts: Ints
    """(n,)"""
    tags: Ints
    """(m,)"""
    owner: Ints
    """(m,) The place in ``answers`` of each tag's answer."""

    def all_and_any(self, mastery: Floats) -> tuple[Floats, Floats]:
        """(n,) twice: the chances that all KCs of an answer are mastered, and that a random one is."""
        log_all = np.bincount(self.owner, np.log(mastery))
        return np.exp(log_all), np.bincount(self.owner, mastery) / self.counts
