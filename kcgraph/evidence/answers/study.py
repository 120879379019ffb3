"""From a log to its tracer and its evidence, by the method that suits the log."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from kcgraph.arrays import Ints, Pair
from kcgraph.data.log import Log
from kcgraph.data.sampling import enough, hold_out
from kcgraph.evidence.answers.findings import Findings
from kcgraph.evidence.answers.gains import Evidence
from kcgraph.evidence.answers.support import find_support
from kcgraph.graphs.constraints import Constraints
from kcgraph.kt.mastery import MasteryTracer
from kcgraph.kt.registry import tracer_class
from kcgraph.kt.tracer import FitOptions, Tracer
from kcgraph.workers import Workers


@dataclass(frozen=True, eq=False)
class Study:
    """What a log says before any search."""

    tracer: Tracer
    """Fitted on the training students."""
    evidence: Evidence
    """From all students."""
    students: tuple[Ints, Ints]
    """The training students, and the held-out ones."""
    training_evidence: Callable[[], Evidence]
    """Gives the evidence of the training students alone."""

    @cached_property
    def findings(self) -> Findings:
        """From all students."""
        return find_support(self.evidence)

    def training_edges(self) -> list[Pair]:
        """The edges that the training students support by themselves."""
        return list(find_support(self.training_evidence()).supported)


def default_tracer(log: Log) -> str:
    """The name of the tracer that reads a log unless the user chooses another."""
    return "mastery" if log.ordered else "sitting"


def study(
    log: Log, tracer_name: str, constraints: Constraints, options: FitOptions, workers: Workers
) -> Study:
    """Fit the tracer, and score each KC's possible sets of prerequisites."""
    students = hold_out(log, options.seed)
    options.progress("Tracing mastery")
    kind = tracer_class(tracer_name)
    if not log.ordered:
        from kcgraph.evidence.answers.exams.scores import sitting_evidence
        from kcgraph.kt.sitting import SittingTracer

        training = log.of_students(students[0])
        tracer = kind.fit(training, options)
        fitted = tracer.model if isinstance(tracer, SittingTracer) else None
        return Study(
            tracer,
            sitting_evidence(log, constraints, options),
            students,
            lambda: sitting_evidence(training, constraints, FitOptions(options.seed), fitted),
        )
    from kcgraph.evidence.answers.ordered.scores import ordered_evidence

    model = MasteryTracer.fit(log.of_students(enough(log, students[0])), options)
    tracer = model if kind is MasteryTracer else kind.fit(log.of_students(students[0]), options)
    evidence, of_training = ordered_evidence(
        log, students, model, tracer, constraints, workers, options.progress
    )
    return Study(tracer, evidence, students, lambda: of_training)
