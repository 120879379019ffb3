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
    bins_held: Ints
    """(slots,) How many bins open while each slot holds."""

    @classmethod
    def of(cls, log: Log, cells: Cells, first: Floats, after: Floats) -> Timeline:
        """``first`` is (signals, chains), before any answer. ``after`` is (signals, cells)."""
        chains = cells.chains
        is_met = np.bincount(chains.kc) > 0
        kcs, row = np.flatnonzero(is_met), (np.cumsum(is_met) - 1)[chains.kc]
        order = np.argsort(row * len(log.students) + chains.student)
        opening = np.empty(len(chains), np.intp)
        # Slot 0 stands for everything before the first chain.
        opening[order] = 1 + starts_of(chains.length[order] + 2)[:-1]
        slot = opening[chains.chain] + chains.step + 1
        values = np.zeros((len(after), 1 + len(cells) + 2 * len(chains)), np.float32)
        values[:, opening], values[:, slot] = first, after
        answer = np.zeros(values.shape[1] + 1, np.intp)
        answer[opening], answer[slot] = log.student_start[chains.student], cells.answer + 1
        answer[opening + chains.length + 1] = log.student_start[chains.student + 1]
        slots_of_row = np.bincount(row, chains.length + 2).astype(np.intp)
        slots_of_row[0] += 1
        slot_row = np.repeat(np.arange(len(kcs) + 1), np.append(slots_of_row, 1))
        since = slot_row * (len(log) + 1) + answer
        opens_bin = log.place % BIN_ANSWERS == 0
        bin_of = np.cumsum(np.append(opens_bin, True), dtype=np.int32) - 1
        first_bin = slot_row * (bin_of[-1] + 1) + np.append(0, bin_of[:-1] + 1)[answer]
        since = since.astype(np.min_scalar_type(-since[-1] - 1))
        return cls(values, since, kcs, bin_of, np.diff(first_bin).astype(np.int32))

    def binned_slots(self) -> Ints:
        """(rows, bins) The slot that holds at the first answer of each bin."""
        slots = np.arange(len(self.bins_held), dtype=np.int32)
        return np.repeat(slots, self.bins_held).reshape(len(self.kcs), -1)

    def at(self, kcs: Ints, of: Ints, answer: Ints) -> Floats:
        """(signals, width, queries) The signals of the KCs ``kcs[of[q]]`` just before ``answer[q]``.

        ``kcs`` is (any, width). A KC of -1 gives zeros.
        """
        result = np.empty((len(self.values), kcs.shape[1], len(answer)), np.float32)
        if not result.size:
            return result
        row = np.searchsorted(self.kcs, kcs).clip(max=len(self.kcs) - 1)
        is_met = self.kcs[row] == kcs
        binned, bin_of = self.binned_slots(), self.bin_of.take(answer)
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
