"""A student's standing on the KCs that do not build on a given one.

That standing is what a prerequisite must add to. The KC's own descendants are left out of it: they succeed
when the KC does, so they would explain its mastery away, and a hub would seem to have no prerequisites.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kcgraph.arrays import Bools, Floats, Ints
from kcgraph.data.log import Log
from kcgraph.evidence.answers.timeline import Timeline
from kcgraph.kt.mastery import ABILITY_SCALE, PRIOR_ANSWERS
from kcgraph.kt.mastery_model import Cells


class Forest:
    """Some KCs as rows, each below the first of its (kcs, width) parents. A cycle's links are ignored."""

    def __init__(self, kcs: Ints, parents: Ints) -> None:
        self.row = np.full(len(parents) + 1, -1)
        self.row[kcs] = np.arange(len(kcs))
        above = self.row[parents[kcs, 0]] if parents.size else np.full(len(kcs), -1)
        waiting = np.bincount(above[above >= 0], minlength=len(above))
        ready = np.flatnonzero(waiting == 0).tolist()
        self._leaves_first: list[tuple[int, int]] = []
        for row in ready:
            if (over := int(above[row])) >= 0:
                self._leaves_first.append((row, over))
                waiting[over] -= 1
                ready += [over] * int(waiting[over] == 0)

    def subtree_sums(self, values: np.ndarray) -> np.ndarray:
        """Add, in place, each row of ``values`` to the rows of all its ancestors."""
        for row, over in self._leaves_first:
            values[over] += values[row]
        return values

    def is_below(self) -> Bools:
        """(rows, rows) Whether the column's KC is the row's, or builds on it."""
        return self.subtree_sums(np.eye(self.row.max() + 1, dtype=bool))


@dataclass(frozen=True, eq=False)
class Surplus:
    """How far answers are above what their amount of practice would lead to. Each counts for its first KC."""

    sums: Floats
    """(2, chains) The surplus and the number of the answers whose first KC is the chain's."""
    shared: Ints
    """The cells whose answer has another KC first."""
    shared_kc: Ints
    shared_surplus: Floats

    @classmethod
    def of(cls, log: Log, cells: Cells, expected: Floats) -> Surplus:
        """``expected`` is each cell's chance of a right answer."""
        chains = cells.chains
        surplus = (np.bincount(cells.answer, cells.correct - expected) / np.diff(log.tag_start))[cells.answer]
        first_kc = log.tag_kc[log.tag_start[cells.answer]]
        is_first = first_kc == cells.kc
        sums = np.array([np.bincount(chains.chain, is_first * value) for value in (surplus, 1)], np.float32)
        shared = np.flatnonzero(~is_first)
        return cls(sums, shared, first_kc[shared], surplus[shared].astype(np.float32))

    def ability(self, cells: Cells, forest: Forest) -> Floats:
        """(cells,) The student's mean surplus on answers that need neither the cell's KC nor one below it."""
        chains, rows = cells.chains, forest.row.max() + 1
        row = forest.row[chains.kc]
        table = np.zeros((rows, chains.student.max() + 1, 2), np.float32)
        table[row, chains.student] = self.sums.T
        surplus, answers = (
            table.sum(axis=0)[chains.student] - forest.subtree_sums(table)[row, chains.student]
        ).T
        if len(self.shared):
            chain = chains.chain[self.shared]
            still_in = ~forest.is_below()[row[chain], forest.row[self.shared_kc]]
            surplus = surplus - np.bincount(chain, still_in * self.shared_surplus, len(chains))
            answers = answers - np.bincount(chain, still_in, len(chains))
        return (ABILITY_SCALE * surplus / (answers + PRIOR_ANSWERS)).astype(np.float32)[chains.chain]


def mastery_upstream(cells: Cells, timeline: Timeline, signal: int, forest: Forest) -> Floats:
    """(cells,) The sum of a signal over all KCs but the cell's and those below it, at about that time."""
    values = timeline.values[signal].take(timeline.binned_slots())
    bins = timeline.bin_of.take(cells.answer)
    return values.sum(axis=0).take(bins) - forest.subtree_sums(values)[forest.row.take(cells.kc), bins]
