"""A log arranged for asking what a student had done on a KC at any moment."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from kcgraph.arrays import Floats, Ints, stable_order
from kcgraph.data.log import Log

NEVER = -1
"""The place of a tag that does not exist. As an index it picks the zeros that end ``running_sums``."""
_NEGLIGIBLE = 1e-6


class Practice:
    """A log's tags in order of KC, student and time. A *place* is an index into that order."""

    def __init__(self, log: Log) -> None:
        self.log = log
        self.tag = stable_order(log.tag_kc)
        self.kc, self.answer = log.tag_kc[self.tag], log.tag_answer[self.tag]
        self.student, self.correct = log.student[self.answer], log.correct[self.answer]
        self.first = np.flatnonzero(np.diff(self.kc, prepend=-1) | np.diff(self.student, prepend=-1))
        """The place of each student's first tag on each KC that they attempted."""
        self.counts = np.diff(self.first, append=len(self.tag))
        """How many tags each of those begins."""

    @cached_property
    def step(self) -> Ints:
        """(places,) How many earlier tags the student has on the KC."""
        return (np.arange(len(self.tag)) - np.repeat(self.first, self.counts)).astype(np.int32)

    @cached_property
    def _key(self) -> Ints:
        return self.kc.astype(np.int64) * len(self.log) + self.answer

    def latest(self, student: Ints, kc: Ints, before: Ints) -> Ints:
        """The place of each student's last tag on a KC in the answers ``:before``, or ``NEVER``."""
        place = np.searchsorted(self._key, kc.astype(np.int64) * len(self.log) + before) - 1
        return np.where((self.kc[place] == kc) & (self.student[place] == student), place, NEVER)


def running_sums(terms: Sequence[Floats], decays: Sequence[float], step: Ints) -> Floats:
    """(terms, entries + 1) ``sum = decay * sum + term`` after each entry, afresh wherever ``step`` is 0.

    Each pass doubles the number of entries that a sum covers (Hillis and Steele's scan).
    """
    sums = np.zeros((len(terms), len(step) + 1), np.float32)
    for row, term in zip(sums, terms, strict=True):
        row[:-1] = term
    for shift in (1 << power for power in range(int(step.max()).bit_length())):
        reaches = (step[shift:] >= shift).astype(np.float32)
        for row, decay in zip(sums[:, :-1], decays, strict=True):
            if decay**shift > _NEGLIGIBLE:
                row[shift:] += decay**shift * reaches * row[:-shift]
    return sums
