"""How much a graph improves the prediction of students who played no part in learning it."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from kcgraph.arrays import Ints, Pair
from kcgraph.data.log import AnyLog
from kcgraph.data.sampling import enough
from kcgraph.evidence.effects import likely_by_id
from kcgraph.kt.metrics import log_loss
from kcgraph.kt.proficiency import ProficiencyTracer
from kcgraph.kt.tracer import FitOptions

ANSWERS = 60_000
"""About as many answers as this are used on each side, which is ample for a handful of weights."""


@dataclass(frozen=True)
class HeldOut:
    """How well the answers of students are predicted by a graph and model learned without them."""

    students: int
    answers: int
    log_loss_without: float
    """Mean log loss for each answer, with no graph."""
    log_loss_with: float


def held_out_test(log: AnyLog, students: tuple[Ints, Ints], edges: Collection[Pair]) -> HeldOut:
    """Predict each held-out answer from that student's earlier ones, with and without the edges.

    ``students`` are the training ones and the held-out ones. The edges must come from the former alone.
    """
    training, held_out = (log.of_students(enough(log, side, ANSWERS)) for side in students)

    def loss(pairs: Collection[Pair]) -> float:
        tracer = ProficiencyTracer.fit(training, FitOptions(edges=likely_by_id(log, dict.fromkeys(pairs, 1))))
        return log_loss(held_out.correct, tracer.trace(held_out).predicted)

    without = loss(())
    return HeldOut(len(held_out.students), len(held_out), without, loss(edges) if edges else without)
