"""What is read off a tracer's mastery once the graph is known: each edge's effect, and mastery itself."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from kcgraph.arrays import Floats, Ints, Pair
from kcgraph.data.log import Log
from kcgraph.data.sampling import split
from kcgraph.evidence.answers.gains import by_dependent, padded
from kcgraph.evidence.answers.timeline import Timeline
from kcgraph.kt.mastery_model import Cells
from kcgraph.kt.steps import mastery_table
from kcgraph.kt.tracer import MASTERED, Tracer
from kcgraph.workers import Workers

MIN_ANSWERS = 10
"""No success rate is given from fewer answers."""
_NEVER_MET, _NOT_YET_MET, _WITHOUT, _WITH = range(4)


@dataclass(frozen=True)
class Effect:
    """Success on a dependent KC while its prerequisite was mastered, and while it was not."""

    rate_with: float | None
    rate_without: float | None
    students: int
    """Those who answered both KCs."""


def effects_and_mastery(
    log: Log, tracer: Tracer, edges: Sequence[Pair], workers: Workers
) -> tuple[dict[Pair, Effect], pl.DataFrame]:
    """The effect of each edge, and the table of every student's mastery."""
    parents = by_dependent(edges, len(log.kcs))
    groups = map(log.of_students, split(log, np.arange(len(log.students))))
    tables, sums = zip(*workers.map(partial(_read, tracer, padded(parents)), groups), strict=True)
    students, answers, right = np.sum(sums, axis=0)

    def rate(*place: int) -> float | None:
        return float(right[place] / answers[place]) if answers[place] >= MIN_ANSWERS else None

    effects = {
        (parent, kc): Effect(
            rate(column, kc, _WITH), rate(column, kc, _WITHOUT), int(students[column, kc, 1:].sum())
        )
        for kc, own in enumerate(parents)
        for column, parent in enumerate(own)
    }
    return effects, pl.concat(tables)


def _read(tracer: Tracer, parents: Ints, log: Log) -> tuple[pl.DataFrame, Floats]:
    """A shard's mastery, and its (students, answers, right) by (column, KC, state of that parent)."""
    trace, cells = tracer.trace(log), Cells.of(log)
    chains = cells.chains
    state = _WITHOUT + (trace.after[chains.tag] >= MASTERED).astype(np.float32)
    first = np.full(len(chains), _NOT_YET_MET, np.float32)
    if not log.ordered:
        first[chains.chain[cells.is_last]] = state[cells.is_last]
        state = first[chains.chain]
    states = Timeline.of(log, cells, first[None], state[None]).at(parents, cells.kc, cells.answer)[0]
    size = 4 * len(log.kcs)
    sums = np.empty((3, parents.shape[1], size))
    for column, own in enumerate(states):
        key = 4 * cells.kc + own.astype(np.intp)
        sums[:, column] = [
            np.bincount(k, w, size)
            for k, w in ((key[: len(chains)], None), (key, None), (key, cells.correct))
        ]
    return mastery_table(log, trace), sums.reshape(3, parents.shape[1], len(log.kcs), 4)
