"""Groups of students: shards for sums, seeded samples for fits, and a held-out part for tests."""

from collections.abc import Callable, Iterator
from functools import reduce
from itertools import pairwise
from operator import add

import numpy as np
import polars as pl

from kcgraph.arrays import Ints, starts_of
from kcgraph.data.log import AnyLog, Log, Result, concatenated

SHARD_ANSWERS = 60_000
PART_ANSWERS = 250_000
SAMPLE_ANSWERS = 200_000
SAMPLE_ANSWERS_PER_KC = 2_000
SAMPLE_ANSWERS_PER_ITEM = 30
HELD_OUT_SHARE = 0.15
MIN_HELD_OUT = 8


def split(log: AnyLog, students: Ints, answers: int = SHARD_ANSWERS) -> list[Ints]:
    """Some students, in order, cut into groups of about this many answers. Cores play no part in it."""
    sizes = np.diff(log.student_start)[students]
    return [students[start:stop] for start, stop in pairwise(even_cuts(sizes, -(-sizes.sum() // answers)))]


def even_cuts(sizes: Ints, count: int) -> Ints:
    """The bounds of up to ``count`` runs of things with these sizes, whose totals are about equal."""
    starts = starts_of(sizes)
    return np.unique(np.searchsorted(starts, np.linspace(0, starts[-1], count + 1)))


def shards(log: AnyLog, answers: int = SHARD_ANSWERS, students: Ints | None = None) -> Iterator[Log]:
    """The logs of consecutive groups of some students, or of all. Each is made when it is asked for."""
    students = np.arange(len(log.students)) if students is None else students
    return log.of_groups(split(log, students, answers))


def parts(log: AnyLog, function: Callable[[Log], Result]) -> Iterator[Result]:
    """A function's result on each part of a log, in order, computed where the answers are.

    A part is some consecutive students. The parts are the same here and on any cluster, and so are sums.
    """
    return log.map(function, split(log, np.arange(len(log.students)), PART_ANSWERS))


def total(log: AnyLog, function: Callable[[Log], Result]) -> Result:
    """The sum of a function's results on the ``parts`` of a log that has answers."""
    return reduce(add, parts(log, function))


def shuffled(log: AnyLog, seed: int) -> Ints:
    """All students, in a random order."""
    return np.random.default_rng(seed).permutation(len(log.students))


def enough(log: AnyLog, students: Ints, answers: int | None = None) -> Ints:
    """The first of some students who have this many answers: by default, enough to fit a few numbers a KC."""
    wanted = answers or max(
        SAMPLE_ANSWERS,
        SAMPLE_ANSWERS_PER_KC * len(log.kcs),
        min(SAMPLE_ANSWERS_PER_ITEM * len(log.items), 10**6),
    )
    return students[: np.searchsorted(np.cumsum(np.diff(log.student_start)[students]), wanted) + 1]


def examples(log: AnyLog) -> Log:
    """The first answer that gives each item each of its KCs, which is all that a Q-matrix needs."""
    return _examples(concatenated(list(parts(log, _examples))))


def _examples(log: Log) -> Log:
    pairs = pl.Series(log.item[log.tag_answer].astype(int) * len(log.kcs) + log.tag_kc)
    keep = np.zeros(len(log), bool)
    keep[log.tag_answer[pairs.arg_unique().to_numpy()]] = True
    return log.of_answers(keep)


def hold_out(log: AnyLog, seed: int) -> tuple[Ints, Ints]:
    """The training students and the held-out ones, each in a random order. A small class holds none out."""
    students = shuffled(log, seed)
    count = round(HELD_OUT_SHARE * len(students))
    count *= count >= MIN_HELD_OUT
    return students[count:], students[:count]
