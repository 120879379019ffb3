"""From a log to what its answers say, by the method that suits it."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np

from kcgraph.arrays import Ints, Pair
from kcgraph.data.log import AnyLog, Log
from kcgraph.data.sampling import hold_out, total
from kcgraph.data.sufficiency import AMPLE_STUDENTS, students_per_kc
from kcgraph.evidence.answers.findings import Findings
from kcgraph.kt.tracer import FitOptions
from kcgraph.workers import Workers


@dataclass(frozen=True, eq=False)
class Study:
    """What the answers say, before any other source is heard."""

    findings: Findings
    """From all students."""
    students: tuple[Ints, Ints]
    """The training students, and the held-out ones."""
    training_findings: Callable[[], Findings]
    """Gives those of the training students alone."""


def study(log: AnyLog, forbidden: Collection[Pair], options: FitOptions, workers: Workers) -> Study:
    """Test every pair of KCs. A ``forbidden`` edge leaves its place to others.

    Answers that share a time are one sitting. A log that is mostly such sittings, like a series of quizzes,
    is read both in order and as an exam, and the reading that shows more is kept. So dates take no
    evidence away.
    """
    students, studies = hold_out(log, options.seed), []
    if not log.ordered or total(log, _tied_answers) > (len(log) - 1) / 2:
        studies.append(_as_exam(log.whole(), students, forbidden, options))
    if log.ordered:
        from kcgraph.evidence.answers.ordered.evidence import ordered_findings

        findings, of_training = ordered_findings(log, students, forbidden, workers, options.progress)
        studies.append(Study(findings, students, of_training))
    best = max(studies, key=lambda studied: len(studied.findings.supported))
    if best.findings.supported or (typical := _typical_students(log)) >= AMPLE_STUDENTS:
        return best
    reason = (
        f"The answers alone show no prerequisite, and may be too few to show one: a typical skill was "
        f"answered by {typical:,} students, and most prerequisites need about {AMPLE_STUDENTS}."
    )
    return replace(best, findings=replace(best.findings, reason=reason))


def _as_exam(
    log: Log, students: tuple[Ints, Ints], forbidden: Collection[Pair], options: FitOptions
) -> Study:
    from kcgraph.evidence.answers.exams.evidence import exam_findings

    return Study(
        exam_findings(log, forbidden, options),
        students,
        lambda: exam_findings(log.of_students(students[0]), forbidden, FitOptions(options.seed)),
    )


def _tied_answers(log: Log) -> int:
    """How many answers have the student and the time of the one before."""
    if log.time is None:
        return 0
    return int(np.count_nonzero((log.time[1:] == log.time[:-1]) & (log.student[1:] == log.student[:-1])))


def _typical_students(log: AnyLog) -> int:
    """The median, over the KCs that were answered, of how many students answered one."""
    students = students_per_kc(log)
    return int(np.median(students[students > 0]))
