"""Graphs found with no agents, for the runs that check the main one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import partial

from kcgraph.data.log import Log
from kcgraph.data.shards import Workers, shuffled
from kcgraph.evidence.evidence import Evidence, Pair, Question
from kcgraph.evidence.pathways import pathway_edges
from kcgraph.evidence.study import study
from kcgraph.graphs.assembly import Link, assemble
from kcgraph.graphs.constraints import Constraints
from kcgraph.kt.tracer import FitOptions
from kcgraph.optimizer.controls import Controls
from kcgraph.optimizer.search import TableSearch
from kcgraph.optimizer.table import LossTable


def loss_table(evidence: Evidence, required: Sequence[Pair] = ()) -> LossTable:
    """The evidence as the optimizer takes it."""
    return LossTable(evidence.candidates, evidence.loss(), tuple(required))


def best_edges(evidence: Evidence, required: Sequence[Pair], seed: int) -> list[Pair]:
    """The optimizer's best graph under fixed controls, without the required edges."""
    search = TableSearch(loss_table(evidence, required), seed)
    state = search.start()
    while not state.stop:
        state = search.step(state, Controls())
    return search.best_edges(state)


def links_of(log: Log, tracer: str, constraints: Constraints, seed: int) -> list[Link]:
    """The whole graph of a log."""
    question = Question(constraints.required, constraints.forbidden)
    evidence = study(log, tracer, question, FitOptions(seed), Workers()).evidence
    found = best_edges(evidence, constraints.required, seed)
    return assemble(evidence, found, pathway_edges(log), constraints)


def recurrence(
    log: Log, tracer: str, constraints: Constraints, seeds: range, workers: Workers
) -> dict[Pair, float]:
    """The share of runs that find each edge. Each run takes a random half of the students."""
    runs = workers.map(partial(_on_half, log, tracer, constraints), seeds)
    counts = Counter(link.pair for links in runs for link in links)
    return {pair: count / len(seeds) for pair, count in counts.items()}


def _on_half(log: Log, tracer: str, constraints: Constraints, seed: int) -> list[Link]:
    half = log.of_students(shuffled(log, seed)[: len(log.students) // 2])
    return links_of(half, tracer, constraints, seed)
