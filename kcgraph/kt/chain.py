"""Two-state hidden Markov chains (not mastered, mastered), run side by side.

A chain is the tags of one student on one KC, in time order. Arrays over *cells* hold the first tag of
every chain, then every second tag, and so on, with the longest chains first. One step of all chains is
then one slice.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from kcgraph.arrays import Floats, Ints, stable_order, starts_of
from kcgraph.data.log import Log


@dataclass(frozen=True, eq=False)
class Chains:
    """The layout of a log's tags as cells. Chain ``c`` has its first tag in cell ``c``."""

    tag: Ints
    """(cells,) The log's tag that each cell holds."""
    chain: Ints
    """(cells,)"""
    step_start: Ints
    """(longest + 1,) The cells of step ``n`` are ``step_start[n]:step_start[n + 1]``."""
    student: Ints
    """(chains,)"""
    kc: Ints
    """(chains,)"""
    length: Ints
    """(chains,)"""

    @classmethod
    def of(cls, log: Log) -> Chains:
        """Lay out all tags of a log."""
        # A stable sort leaves each KC's tags by student and time.
        by_kc = stable_order(log.tag_kc)
        kc, student = log.tag_kc[by_kc], log.student[log.tag_answer[by_kc]]
        first = np.flatnonzero(np.diff(kc, prepend=-1) | np.diff(student, prepend=-1))
        length = np.diff(first, append=len(by_kc))
        longest_first = np.argsort(-length, kind="stable")
        first, length = first[longest_first], length[longest_first]
        running = np.cumsum(np.bincount(length)[::-1])[::-1][1:]
        step_start = starts_of(running)
        step = np.repeat(np.arange(len(running)), running)
        chain = np.arange(len(by_kc)) - step_start[step]
        return cls(by_kc[first[chain] + step], chain, step_start, student[first], kc[first], length)

    def __len__(self) -> int:
        return len(self.length)

    @property
    def step(self) -> Ints:
        """(cells,) How many tags of its chain come before each cell."""
        return np.repeat(np.arange(len(self.step_start) - 1, dtype=np.int32), np.diff(self.step_start))

    @property
    def by_kc(self) -> Ints:
        """(cells,) The cells, sorted by KC and then by student and time."""
        order = np.lexsort((self.student, self.kc))
        first = np.empty(len(self), np.intp)
        first[order] = starts_of(self.length[order])[:-1]
        cells = np.empty(len(self.tag), np.int32)
        cells[first[self.chain] + self.step] = np.arange(len(cells))
        return cells

    def steps(self) -> Iterator[tuple[slice, slice]]:
        """For each step, its cells and the same chains' cells one step earlier (themselves at first)."""
        earlier = 0
        for start, stop in pairwise(self.step_start.tolist()):
            yield slice(start, stop), slice(earlier, earlier + stop - start)
            earlier = start

    def sums(self, values: Floats) -> Floats:
        """(..., chains) The sums of (..., cells) values over each chain."""
        sums = np.zeros((*values.shape[:-1], len(self)), values.dtype)
        for now, _ in self.steps():
            sums[..., : now.stop - now.start] += values[..., now]
        return sums

    def by_tag(self, values: Floats) -> Floats:
        """Values over cells, put back in the order of the log's tags."""
        ordered = np.empty_like(values)
        ordered[self.tag] = values
        return ordered


@dataclass(frozen=True, eq=False)
class Dynamics:
    """The probabilities of a chain, each over cells."""

    start: Floats
    """(chains,) Mastered before the first answer."""
    learn: Floats
    """Becoming mastered just after this cell's answer."""
    forget: Floats
    """Ceasing to be mastered just after this cell's answer."""
    odds: Floats
    """How many times likelier this cell's result is when mastered than when not."""


def forward(chains: Chains, dynamics: Dynamics) -> tuple[Floats, Floats, Floats]:
    """Mastery at each cell: before its result, given its result, and after learning from it."""
    before, given, after = np.empty((3, len(chains.tag)), dynamics.odds.dtype)
    kept = 1 - dynamics.learn - dynamics.forget
    for now, earlier in chains.steps():
        before[now] = after[earlier] if now.start else dynamics.start
        mastered = before[now] * dynamics.odds[now]
        np.divide(mastered, mastered + (1 - before[now]), out=given[now])
        after[now] = dynamics.learn[now] + kept[now] * given[now]
    return before, given, after


def backward(chains: Chains, dynamics: Dynamics, given: Floats, after: Floats) -> tuple[Floats, Floats]:
    """Mastery at each cell given its whole chain, and the *pull* of the chain's later results.

    The pull is the derivative of their log-likelihood by ``after``. It is zero at a chain's last cell.
    """
    smoothed, pull = given.copy(), np.zeros_like(given)
    spread = after * (1 - after)
    reach = given * (1 - given) * (1 - dynamics.learn - dynamics.forget)
    for now, earlier in reversed(list(chains.steps())[1:]):
        np.divide(smoothed[now] - after[earlier], spread[earlier], out=pull[earlier])
        smoothed[earlier] += reach[earlier] * pull[earlier]
    return smoothed, pull
