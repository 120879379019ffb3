"""Work that adds up over students, done a group of students at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from os import cpu_count
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from kcgraph.data.log import Log

SHARD_ANSWERS = 60_000
SAMPLE_ANSWERS = 200_000
SAMPLE_ANSWERS_PER_KC = 2_000
MAX_THREADS = 8

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
"""Applies a function to each of some values and gives the results in order, as ``map`` does."""


@contextmanager
def threads() -> Iterator[Mapper]:
    """A mapper on this machine's cores. BLAS gets one thread, so its sums do not depend on their number."""
    with threadpool_limits(1), ThreadPoolExecutor(min(cpu_count() or 1, MAX_THREADS)) as pool:
        yield pool.map


def shards(log: Log, answers: int = SHARD_ANSWERS) -> list[Log]:
    """Consecutive groups of students with about this many answers each. They depend on the log alone."""
    marks = np.linspace(0, len(log), -(-len(log) // answers) + 1)
    bounds = np.unique(np.searchsorted(log.student_start, marks))
    return [log.of_students(np.arange(start, stop)) for start, stop in pairwise(bounds)]


def sample(log: Log, seed: int) -> Log:
    """Enough students, drawn at random, to fit a few parameters for each KC: all of a small log."""
    wanted = max(SAMPLE_ANSWERS, SAMPLE_ANSWERS_PER_KC * len(log.kcs))
    if len(log) <= wanted:
        return log
    students = np.random.default_rng(seed).permutation(len(log.students))
    enough = np.searchsorted(np.cumsum(np.diff(log.student_start)[students]), wanted) + 1
    return log.of_students(students[:enough])
