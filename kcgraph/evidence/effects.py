"""What is measured once the graph is known: each student's mastery, and success rates along each edge."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from kcgraph.arrays import Floats, Ints, Pair, spans, starts_of
from kcgraph.data.log import AnyLog, Log
from kcgraph.data.sampling import shards
from kcgraph.graphs.graph import LIKELY, SMALLEST_GROUP
from kcgraph.kt.practice import NEVER, Practice, running_sums
from kcgraph.kt.proficiency import ProficiencyTracer
from kcgraph.kt.records import DECAY, decays
from kcgraph.kt.registry import DEFAULT_TRACER, MASTERED, tracer_class
from kcgraph.kt.tables import mastery_rows
from kcgraph.kt.tracer import FitOptions, Tracer
from kcgraph.workers import Workers


@dataclass(frozen=True)
class Effect:
    """Success on a dependent KC while a student was doing well on its prerequisite, and while they were not.

    Doing well is a recent share of right answers at the threshold of mastery or above. Mastery itself would
    flatter the edge, as it draws on the dependent KC's answers.
    """

    rate_with: float | None
    rate_without: float | None
    students: int
    """Those who answered both KCs."""


@dataclass(frozen=True, eq=False)
class Measured:
    """The model of mastery, the rows of ``mastery.csv``, and the effect of each edge."""

    tracer: Tracer
    mastery: pl.DataFrame
    effects: dict[Pair, Effect]


def measure(
    log: AnyLog,
    edges: Mapping[Pair, float],
    tracer: str | None,
    threshold: float,
    options: FitOptions,
    workers: Workers,
) -> Measured:
    """Fit a tracer to all students, and read the log once.

    ``edges`` has each edge's chance, which is 1 for a required edge. Only the likely ones inform mastery.
    """
    options = replace(options, edges=likely_by_id(log, edges), root_causes=True)
    model = tracer_class(tracer or DEFAULT_TRACER)
    fitted = (
        model.fit(log, options) if issubclass(model, ProficiencyTracer) else model.fit(log.whole(), options)
    )
    effects, mastery = effects_and_mastery(log, fitted, list(edges), workers, threshold)
    return Measured(fitted, mastery, effects)


def likely_by_id(log: AnyLog, edges: Mapping[Pair, float]) -> dict[tuple[str, str], float]:
    """The edges that are likelier true than not, as a tracer takes them."""
    return {(log.kcs[a], log.kcs[b]): chance for (a, b), chance in edges.items() if chance >= LIKELY}


def effects_and_mastery(
    log: AnyLog, tracer: Tracer, edges: Sequence[Pair], workers: Workers, threshold: float = MASTERED
) -> tuple[dict[Pair, Effect], pl.DataFrame]:
    """The effect of each edge, and the table of mastery."""
    edges = sorted(set(edges), key=lambda edge: edge[::-1])
    read = partial(_read, tracer, np.array(edges, np.int32).reshape(-1, 2).T, threshold)
    tables, sums = zip(*workers.map(read, shards(log)), strict=True)
    students, answers, right = np.sum(sums, axis=0)

    def rate(edge: int, side: int) -> float | None:
        return (
            float(right[edge, side] / answers[edge, side]) if students[edge, side] >= SMALLEST_GROUP else None
        )

    effects = {
        pair: Effect(rate(edge, 1), rate(edge, 0), int(students[edge, 2])) for edge, pair in enumerate(edges)
    }
    return effects, pl.concat(tables)


def _read(tracer: Tracer, edges: Ints, threshold: float, log: Log) -> tuple[pl.DataFrame, Floats]:
    practice = Practice(log)
    table = mastery_rows(tracer, practice, threshold)
    return table, _edge_sums(practice, edges, threshold)


def _edge_sums(practice: Practice, edges: Ints, threshold: float) -> Floats:
    """(3, edges, 3) Students, answers and right answers: without the prerequisite, with it, and in all.

    ``edges`` (2, edges) is sorted by dependent. The prerequisite is looked up once for each *run* of answers
    that a student gave on the dependent KC with nothing between them.
    """
    log = practice.log
    starts_run = practice.step == 0
    if log.ordered:
        starts_run[1:] |= np.diff(practice.answer) != 1
    runs = np.flatnonzero(starts_run)
    answers, right = np.diff(runs, append=len(starts_run)), np.add.reduceat(practice.correct, runs)
    kc_start = starts_of(np.bincount(practice.kc[runs], minlength=len(log.kcs)))
    counts = np.diff(kc_start)[edges[1]]
    edge, run = np.repeat(np.arange(len(counts)), counts), spans(kc_start[edges[1]], counts)

    student, parent = practice.student[runs[run]], edges[0][edge]
    is_first = practice.step[runs[run]] == 0
    in_the_end = practice.latest(
        student[is_first], parent[is_first], log.student_start[student[is_first] + 1]
    )
    place = practice.latest(student, parent, practice.answer[runs[run]]) if log.ordered else in_the_end
    surplus = running_sums([practice.correct - threshold], decays([DECAY], log.ordered), practice.step)[0]
    met = place != NEVER
    key, size = (3 * edge + (surplus[place] >= -1e-5))[met], 3 * len(counts)

    visits = np.sort(key * len(log.students) + student[met], kind="stable")
    students = np.bincount(visits[np.diff(visits, prepend=-1) > 0] // len(log.students), minlength=size)
    students[2::3] = np.bincount(edge[is_first], in_the_end != NEVER, len(counts))
    sums = [students, *(np.bincount(key, each[run[met]], size) for each in (answers, right))]
    return np.reshape(sums, (3, len(counts), 3))
