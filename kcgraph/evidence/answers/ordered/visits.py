"""A shard's answers, laid out for the model.

A *visit* is a student's unbroken run of answers on one KC, or one answer on several. Other KCs stand still
during it, so all tests work on visits. Visits are sorted by KC, then by student and time.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, starmap

import numpy as np
from scipy.sparse import csc_array, csr_array

from kcgraph.arrays import Floats, Ints, stable_order, starts_of
from kcgraph.data.log import AnyLog, Log
from kcgraph.data.sampling import total
from kcgraph.kt.chain import Chains
from kcgraph.kt.mastery import ABILITY_SCALE, PRIOR_ANSWERS, Cells, item_rates, marked_cells

PARTNERS, ABILITY, MOMENTARY = 0, 1, slice(2, 5)
"""The covariates: the readiness for the item's other KCs, less 1, and then those of ``Norms``."""
RECENT_ANSWERS = 8
"""The answers that show a student's state on the day. It fades over as many."""
LONGEST_CHAIN = 100
"""A student's later answers on a KC are left out. They say little of how it is learned, and cost the most."""
BIN_ANSWERS, BIN_STEPS = 6, 32
"""The screen reads all KCs' signals once in so many answers."""
BLOCK_VALUES = 150_000
"""Chains are tested a block at a time, so that its values stay in the cache."""


@dataclass(frozen=True, eq=False)
class Norms:
    """What is usual in the whole log, against which each shard is read."""

    item_rate: Floats
    shares_items: bool
    classes: Mapping[str, int]
    """The row of ``class_surplus`` for each class."""
    class_surplus: Floats
    """(2, classes, kcs) How far a class's answers add up to more than the usual rate, and their number."""

    @classmethod
    def of(cls, log: AnyLog) -> Norms:
        names = sorted(set(log.student_classes.values()))
        rows = {name: row for row, name in enumerate(names)}
        course = cls(item_rates(log), total(log, lambda part: len(part.tag_kc)) > len(log), rows, np.empty(0))
        if len(names) < 2:
            return replace(course, classes={})
        return replace(course, class_surplus=total(log, course._class_surplus))

    def _class_surplus(self, log: Log) -> Floats:
        key = self._class_of(log)[log.student[log.tag_answer]] * len(log.kcs) + log.tag_kc
        surplus = (log.correct - self.item_rate[log.item])[log.tag_answer]
        sums = [
            np.bincount(key, weights, (len(self.classes) + 1) * len(log.kcs)) for weights in (surplus, None)
        ]
        return np.reshape(sums, (2, -1, len(log.kcs)))

    def shard(self, log: Log) -> Shard:
        """Lay out some students' answers."""
        cells = self._cells(log := shortened(log))
        return Shard(cells, Visits.of(log, cells))

    def _cells(self, log: Log) -> Cells:
        """A covariate uses none of the student's later answers.

        The nuisance covariates are ability, the novelty of the KC, the student's state on the day, whether
        the answer is a second try, and classmates' results on the KC where the log has classes.
        """
        cells, surplus = marked_cells(log, self.item_rate), log.correct - self.item_rate[log.item]
        novelty = 1 / (1 + cells.chains.step / np.float32(3)) - 0.5
        is_retry = np.append(False, (log.item[1:] == log.item[:-1]) & (log.correct[:-1] < 0.5))
        nuisance = [cells.covariates[0], novelty, _state_on_the_day(log, surplus)[cells.answer]]
        nuisance.append((is_retry & (log.place > 0) & (len(log.items) > len(log.kcs)))[cells.answer])
        if self.classes:
            nuisance.append(self._classmates(log, cells, surplus))
        covariates = np.vstack([np.zeros(len(cells), np.float32), *nuisance], dtype=np.float32)
        return replace(cells, covariates=covariates, shares_items=self.shares_items)

    def _class_of(self, log: Log) -> Ints:
        """(students,) Those with no class share the last row."""
        classes = (log.student_classes.get(student, "") for student in log.students)
        return np.array([self.classes.get(name, len(self.classes)) for name in classes])

    def _classmates(self, log: Log, cells: Cells, surplus: Floats) -> Floats:
        chains = cells.chains
        total, answers = self.class_surplus[:, self._class_of(log)[chains.student], chains.kc]
        others = total - np.bincount(chains.chain, surplus[cells.answer])
        return (ABILITY_SCALE * others / (answers - chains.length + PRIOR_ANSWERS))[chains.chain]


def shortened(log: Log) -> Log:
    """The log without the answers that come after ``LONGEST_CHAIN`` others on each of their KCs."""
    if np.bincount(log.student[log.tag_answer] * np.int64(len(log.kcs)) + log.tag_kc).max() <= LONGEST_CHAIN:
        return log
    chains, is_kept = Chains.of(log), np.zeros(len(log), bool)
    is_kept[log.tag_answer[chains.tag[: chains.step_start[LONGEST_CHAIN]]]] = True
    return log.of_answers(is_kept)


def _state_on_the_day(log: Log, surplus: Floats) -> Floats:
    """(answers,) The surplus of the last few answers before the student turned to this KC."""
    answer, first = np.arange(len(log)), log.student_start[log.student]
    turns = (np.diff(log.tag_kc[log.tag_start[:-1]], prepend=-1) != 0) | (answer == first)
    turned = np.maximum.accumulate(answer * turns)
    total = np.append(0, np.cumsum(surplus, dtype=float))
    recent = total[turned] - total[np.maximum(turned - RECENT_ANSWERS, first)]
    return recent * np.exp((turned - answer) / RECENT_ANSWERS) / np.sqrt(RECENT_ANSWERS)


@dataclass(frozen=True, eq=False)
class Block:
    """The chains of some KCs."""

    kcs: Ints
    chains: slice
    visits: slice
    kc_start: Ints
    """(kcs + 1,) Each KC's first chain, and each chain's first visit, within the block."""
    chain_start: Ints

    def __iter__(self) -> Iterator[tuple[int, slice]]:
        """Each KC, with its chains within the block."""
        return zip(self.kcs.tolist(), starmap(slice, pairwise(self.kc_start.tolist())), strict=True)


@dataclass(frozen=True, eq=False)
class Visits:
    """A shard's visits, and the *slots* that give any KC's signal at the time of any answer.

    A chain has a slot after each visit and one that ends it. Slots are in the order of the visits.
    """

    visit: Ints
    """(cells,)"""
    first: Ints
    last: Ints
    """(visits,) Cells."""
    kc: Ints
    answer: Ints
    """The first of each visit."""
    place: Floats
    """How far into the student's answers that is, on a log scale."""
    chain_start: Ints
    """(chains + 1,) Each chain's first visit."""
    chain: Ints
    """(chains,) Its number among the cells' chains, which are in another order."""
    student: Ints
    """(chains,)"""
    slot: Ints
    """(visits,)"""
    since: Ints
    """(slots,) The answer from which each slot holds, plus ``span`` times its KC, so that it ascends."""
    span: int

    @classmethod
    def of(cls, log: Log, cells: Cells) -> Visits:
        order = cells.chains.by_kc
        answer, opens_chain = cells.answer.take(order), order < len(cells.chains)
        is_shared = cells.is_shared.take(order)
        opens = opens_chain | (np.diff(answer, prepend=-2) > 1) | is_shared | np.roll(is_shared, 1)
        visit, start = np.empty_like(order), np.flatnonzero(np.append(opens, True))
        visit[order] = np.cumsum(opens, dtype=np.int32) - 1
        first, last, is_first = order[start[:-1]], order[start[1:] - 1], opens_chain[start[:-1]]
        kc, chain_start = cells.kc.take(first), np.flatnonzero(np.append(is_first, True)).astype(np.int32)
        answer, chain, span = answer[start[:-1]], first[is_first], len(log) + 1
        student = cells.chains.student.take(chain)
        slot = np.arange(len(kc), dtype=np.int32) + np.cumsum(is_first, dtype=np.int32)
        since = np.zeros(slot[-1] + 2, np.int32 if len(log.kcs) * span < 2**31 else np.int64)
        offset, ends = kc.astype(since.dtype) * span, chain_start[1:] - 1
        since[slot] = offset + cells.answer.take(last) + 1
        since[slot[ends] + 1] = offset[ends] + log.student_start[student + 1]
        earlier = answer - log.student_start[student].repeat(np.diff(chain_start))
        place = np.log1p(earlier / np.float32(10), dtype=np.float32) - 2
        return cls(visit, first, last, kc, answer, place, chain_start, chain, student, slot, since, span)

    def by_visit(self, values: Floats) -> Floats:
        """The sums of (..., cells) values over each visit."""
        ones, starts = np.ones(len(self.visit), np.float32), np.arange(len(self.visit) + 1, dtype=np.int32)
        return np.ascontiguousarray((csc_array((ones, self.visit, starts)) @ values.T).T)

    def by_chain(self, values: Floats) -> Floats:
        """The sums of (..., visits) values over each chain. A sparse product beats ``np.add.reduceat``."""
        return np.ascontiguousarray((self._chain_sums @ values.T).T)

    @cached_property
    def _chain_sums(self) -> csr_array:
        visits = np.arange(len(self.kc), dtype=np.int32)
        return csr_array((np.ones(len(visits), np.float32), visits, self.chain_start))

    def slots_at(self, kc: Ints, answer: Ints) -> Ints:
        """The slots of these KCs just before these answers."""
        return np.searchsorted(self.since, kc.astype(self.since.dtype) * self.span + answer, "right") - 1

    @cached_property
    def runs(self) -> tuple[Ints, Ints]:
        """The KCs that were met, and where each one's chains start and the last one's end."""
        kcs, first = np.unique(self.kc[self.chain_start[:-1]], return_index=True)
        return kcs, np.append(first, len(self.student))

    def blocks(self, width: int) -> Iterator[Block]:
        """All chains, in blocks that suit this many values for each."""
        kcs, first = self.runs
        opens = np.flatnonzero(np.diff(first[:-1] * width // BLOCK_VALUES, prepend=-1))
        for start, stop in pairwise([*opens.tolist(), len(kcs)]):
            chains = first[start : stop + 1]
            visits = self.chain_start[chains[0] : chains[-1] + 1]
            spans = slice(chains[0], chains[-1]), slice(visits[0], visits[-1])
            yield Block(kcs[start:stop], *spans, chains - chains[0], visits - visits[0])

    @cached_property
    def bins(self) -> Bins:
        """For the screen, which reads all KCs at once."""
        return Bins.of(self)


@dataclass(frozen=True, eq=False)
class Bins:
    """The runs of a few answers in which visits begin, and the way to every KC's signal as each one opens.

    The bins are dealt out to ``BIN_STEPS`` steps in turn, so a step is the one before it with a few changes.
    """

    row: Ints
    """(visits,) That of each visit's bin."""
    first: Ints
    """(bins of a step, KCs that were met) The slots in the first step."""
    changes: list[tuple[Ints, Ints]]
    """For each later step, flat positions in it and their new slots."""

    @classmethod
    def of(cls, visits: Visits) -> Bins:
        student, kcs = np.repeat(visits.student, np.diff(visits.chain_start)), visits.runs[0]
        answer, span = visits.answer.astype(np.int64), visits.span
        earliest = np.full(student.max() + 1, span)
        np.minimum.at(earliest, student, answer)
        key = (answer - (earliest % BIN_ANSWERS)[student]) // BIN_ANSWERS + student
        opens = np.full(key.max() + 1, span)
        np.minimum.at(opens, key, answer)
        is_used = opens < span
        rows = -(-is_used.sum() // BIN_STEPS)
        row, step = np.divmod((np.cumsum(is_used, dtype=np.int32) - 1)[key], BIN_STEPS)

        kc, since = np.divmod(visits.since, span)
        opened = np.cumsum(np.bincount(opens[is_used] + 1, minlength=span))
        position = np.searchsorted(kcs, kc) * rows * BIN_STEPS + opened[since]
        end = len(kcs) * rows * BIN_STEPS
        counts = np.diff(-(-position // BIN_STEPS), append=end // BIN_STEPS)
        first = np.arange(len(position), dtype=np.int32).repeat(counts).reshape(-1, rows).T.copy()
        slots = np.flatnonzero(np.diff(position, append=end)).astype(np.int32)
        place, when = np.divmod(position[slots], BIN_STEPS)
        flat, order = (place % rows * len(kcs) + place // rows).astype(np.int32), stable_order(when)
        by_step = np.split(order, starts_of(np.bincount(when, minlength=BIN_STEPS))[1:-1])
        return cls(step * np.int32(rows) + row, first, [(flat[each], slots[each]) for each in by_step[1:]])

    def table(self, signal: Floats) -> Floats:
        """(rows, KCs that were met) From the signal in each slot."""
        table = np.empty((BIN_STEPS, *self.first.shape), np.float32)
        signal.take(self.first, out=table[0])
        for (before, step), (places, slots) in zip(pairwise(table), self.changes, strict=True):
            step[:] = before
            step.put(places, signal.take(slots))
        return table.reshape(-1, table.shape[-1])


@dataclass(frozen=True, eq=False)
class Shard:
    """Some students' answers."""

    cells: Cells
    visits: Visits
