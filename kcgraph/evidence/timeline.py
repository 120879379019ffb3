"""The mastery of any KC at the time of any answer, without an answers-by-KCs array."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kcgraph.arrays import Floats, Ints, starts_of
from kcgraph.data.log import Log
from kcgraph.kt.mastery_model import Cells

BIN_ANSWERS = 8


@dataclass(frozen=True, eq=False)
class Timeline:
    """Signals that change only when their KC is practised, as *slots* sorted by KC and time.

    A chain has a slot for the time before its first answer, one after each answer, and one that ends it.
    A value is a difference from the KC's usual start, so it is zero for a KC that a student never met.
    """

    values: Floats
    """(signals, slots)"""
    since: Ints
    """(slots + 1,) The answer from which a slot holds, plus ``(answers + 1) * row``, so that it ascends."""
    kcs: Ints
    """(rows,) The KCs that these students met."""
    bin_of: Ints
    """(answers + 1,) Each student's answers in runs of ``BIN_ANSWERS``."""

    @classmethod
    def of(cls, log: Log, cells: Cells, first: Floats, after: Floats) -> Timeline:
        """``first`` is (signals, chains), before any answer. ``after`` is (signals, cells)."""
        chains = cells.chains
        kcs, row = np.unique(chains.kc, return_inverse=True)
        order = np.argsort(row * len(log.students) + chains.student)
        opening = np.empty(len(chains), np.intp)
        # Slot 0 stands for everything before the first chain.
        opening[order] = 1 + starts_of(chains.length[order] + 2)[:-1]
        slot = opening[chains.chain] + chains.step + 1
        values = np.zeros((len(after), 1 + len(cells) + 2 * len(chains)), np.float32)
        values[:, opening], values[:, slot] = first, after
        since = np.zeros(values.shape[1] + 1, np.int64)
        offset = row * (len(log) + 1)
        since[opening] = offset + log.student_start[chains.student]
        since[slot] = offset[chains.chain] + cells.answer + 1
        since[opening + chains.length + 1] = offset + log.student_start[chains.student + 1]
        since[-1] = len(kcs) * (len(log) + 1)
        opens_bin = (np.arange(len(log)) - log.student_start[log.student]) % BIN_ANSWERS == 0
        bin_of = np.cumsum(np.append(opens_bin, True), dtype=np.int32) - 1
        return cls(values, since.astype(np.min_scalar_type(-since[-1] - 1)), kcs, bin_of)

    def binned_slots(self) -> Ints:
        """(rows, bins) The slot that holds at the first answer of each bin."""
        bins = int(self.bin_of[-1]) + 1
        row, answer = np.divmod(self.since, len(self.bin_of))
        next_bin = np.append(0, self.bin_of[:-1] + 1)
        slots = np.arange(self.values.shape[1], dtype=np.int32)
        return np.repeat(slots, np.diff(row * bins + next_bin[answer])).reshape(-1, bins)

    def at(self, kcs: Ints, of: Ints, answer: Ints) -> Floats:
        """(signals, width, queries) The signals of the KCs ``kcs[of[q]]`` just before ``answer[q]``.

        ``kcs`` is (any, width). A KC of -1 gives zeros.
        """
        row = np.searchsorted(self.kcs, kcs).clip(max=len(self.kcs) - 1)
        is_met = self.kcs[row] == kcs
        binned, bin_of = self.binned_slots(), self.bin_of.take(answer)
        result = np.empty((len(self.values), kcs.shape[1], len(answer)), np.float32)
        for column in range(kcs.shape[1]):
            rows = row[:, column].take(of)
            slot = binned.take(rows * binned.shape[1] + bin_of).astype(np.intp)
            now = rows * len(self.bin_of) + answer
            behind = np.flatnonzero(self.since[1:].take(slot) <= now)
            while len(behind):
                slot[behind] += 1
                behind = behind[self.since[1:].take(slot[behind]) <= now[behind]]
            if not is_met[:, column].all():
                slot *= is_met[:, column].take(of)
            result[:, column] = self.values.take(slot, axis=1)
        return result

    def total(self, signal: int) -> Floats:
        """(answers + 1,) The sum of one signal over all KCs, just before each answer."""
        change = np.diff(self.values[signal], prepend=0)
        return np.cumsum(np.bincount(self.since[:-1] % len(self.bin_of), change, len(self.bin_of)))
