"""How much a graph improves the prediction of students who played no part in learning it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from kcgraph.arrays import Floats, Ints, Pair, logit, sigmoid
from kcgraph.data.log import Log
from kcgraph.data.sampling import enough
from kcgraph.evidence.answers.gains import by_dependent, padded
from kcgraph.evidence.answers.timeline import Timeline
from kcgraph.kt.mastery_model import Cells
from kcgraph.kt.metrics import log_loss
from kcgraph.kt.tracer import Tracer, mean_over_tags
from kcgraph.workers import threads

ANSWERS = 60_000
"""About as many answers as this are used on each side, which is ample for a handful of coefficients."""
_GRAPH_FEATURES = 2


@dataclass(frozen=True)
class HeldOut:
    """How well the answers of students are predicted by a graph and model learned without them."""

    students: int
    answers: int
    log_loss_without: float
    """Mean log loss for each answer, with no graph."""
    log_loss_with: float


def held_out_gain(log: Log, students: tuple[Ints, Ints], tracer: Tracer, edges: Sequence[Pair]) -> HeldOut:
    """Predict each held-out answer from that student's earlier ones, with and without the prerequisites.

    The tracer and the edges must come from the training students alone. Both predictions are logistic
    regressions on the tracer's own, so the graph gets no credit for merely recalibrating it.
    """
    training, held_out = (log.of_students(enough(log, side, ANSWERS)) for side in students)
    with threads() as mapper:
        read = partial(_read, tracer, padded(by_dependent(edges, len(log.kcs))))
        read_training, read_held_out = mapper(read, (training, held_out))
    tags = np.bincount(training.tag_kc, minlength=len(log.kcs))
    usual = np.bincount(training.tag_kc, read_training[2], len(log.kcs)) / np.maximum(tags, 1)
    known, unknown = _features(training, usual, *read_training), _features(held_out, usual, *read_held_out)
    without, with_graph = (
        log_loss(held_out.correct, sigmoid(_regress(known[rows], training.correct) @ unknown[rows]))
        for rows in (slice(-_GRAPH_FEATURES), slice(None))
    )
    return HeldOut(len(held_out.students), len(held_out), without, with_graph)


def _read(tracer: Tracer, parents: Ints, log: Log) -> tuple[Floats, Floats, Floats]:
    """The tracer's predictions; then for each tag, its own mastery and that of all its prerequisites."""
    trace, cells = tracer.trace(log), Cells.of(log)
    # A timeline holds zero for a KC not met yet, which here stands for an even chance.
    after = trace.after[cells.chains.tag][None] - 0.5
    timeline = Timeline.of(log, cells, np.zeros((1, len(cells.chains))), after)
    mastery = timeline.at(parents, cells.kc, cells.answer)[0] + np.where(parents < 0, 1, 0.5)[cells.kc].T
    return trace.predicted, trace.before, cells.chains.by_tag(mastery.prod(axis=0))


def _features(log: Log, usual: Floats, predicted: Floats, own: Floats, support: Floats) -> Floats:
    """(features, answers) The graph's come last."""
    place = log.place
    surplus = np.cumsum(log.correct - predicted, dtype=float) - (log.correct - predicted)
    form = (surplus - surplus[log.student_start[log.student]]) / (place + 10)
    support = support - usual[log.tag_kc]
    by_tag = [mean_over_tags(log, values) for values in (own, support, support * own)]
    return np.array([np.ones(len(log)), logit(predicted), np.log1p(place), form, *by_tag])


def _regress(features: Floats, correct: Floats) -> Floats:
    """The coefficients of a logistic regression, by Newton's method with a slight ridge."""
    coefficients = np.zeros(len(features))
    for _ in range(6):
        chance = sigmoid(coefficients @ features)
        curvature = (features * (chance * (1 - chance))) @ features.T + np.eye(len(features))
        coefficients += np.linalg.solve(curvature, features @ (correct - chance) - coefficients)
    return coefficients
