"""Work that adds up over students, done a group of students at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from os import cpu_count
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from kcgraph.arrays import Ints, starts_of
from kcgraph.data.log import Log

SHARD_ANSWERS = 60_000
SAMPLE_ANSWERS = 200_000
SAMPLE_ANSWERS_PER_KC = 2_000
SAMPLE_ANSWERS_PER_ITEM = 30
MAX_THREADS = 8

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
"""Applies a function to each of some values and gives the results in order, as ``map`` does."""


@contextmanager
def threads() -> Iterator[Mapper]:
    """A mapper on this machine's cores. BLAS gets one thread, so its sums do not depend on their number."""
    with threadpool_limits(1), ThreadPoolExecutor(min(cpu_count() or 1, MAX_THREADS)) as pool:
        yield pool.map


@dataclass(frozen=True)
class Workers:
    """Where the sums over students are computed."""

    map: Mapper = map
    keep: Mapper = map
    """Like ``map``, but a result may stay where it was made. ``map`` takes such results as its values."""


def split(log: Log, students: Ints, answers: int = SHARD_ANSWERS) -> list[Ints]:
    """Some students, in order, cut into groups of about this many answers. Cores play no part in it."""
    starts = starts_of(np.diff(log.student_start)[students])
    marks = np.linspace(0, starts[-1], -(-starts[-1] // answers) + 1)
    return [students[start:stop] for start, stop in pairwise(np.unique(np.searchsorted(starts, marks)))]


def shards(log: Log, answers: int = SHARD_ANSWERS) -> list[Log]:
    """The logs of consecutive groups of students."""
    return [log.of_students(students) for students in split(log, np.arange(len(log.students)), answers)]


def shuffled(log: Log, seed: int) -> Ints:
    """All students, in a random order."""
    return np.random.default_rng(seed).permutation(len(log.students))


def enough(log: Log, students: Ints, answers: int | None = None) -> Ints:
    """The first of some students who have this many answers: by default, enough to fit a few numbers a KC."""
    wanted = answers or max(
        SAMPLE_ANSWERS,
        SAMPLE_ANSWERS_PER_KC * len(log.kcs),
        min(SAMPLE_ANSWERS_PER_ITEM * len(log.items), 10**6),
    )
    return students[: np.searchsorted(np.cumsum(np.diff(log.student_start)[students]), wanted) + 1]
