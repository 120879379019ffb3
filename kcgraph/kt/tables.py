"""What a tracer finds, as tables: mastery, predictions and blame.

A KC's state is unknown with no answer on it; with one or two, and the threshold within a standard deviation
of mastery; or with none that bears the verdict out.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from kcgraph.arrays import Bools, Ints, stable_order
from kcgraph.data.log import Log
from kcgraph.data.sampling import shards
from kcgraph.errors import KcgraphError
from kcgraph.kt.blame import Blame, in_doubt
from kcgraph.kt.practice import Practice
from kcgraph.kt.registry import MASTERED
from kcgraph.kt.tracer import STATES, Trace, Tracer, chance_above, positions


def mastery_table(
    tracer: Tracer, log: Log, threshold: float = MASTERED, kcs: Iterable[str] | None = None
) -> pl.DataFrame:
    """``student, kc, mastery, answers, success_rate, state``, once all of a student's answers are seen.

    There is a row for each KC that a student attempted, sorted by student and KC. With ``kcs``, every student
    has a row for each of those and of the log's, attempted or not. For mastery at an earlier moment, such as
    after one quiz, give the log up to there: ``log.of_answers(...)``.

    A tracer with a model of root causes adds ``root_chance``, which is 0 unless the KC is weak.
    """
    log = _with_kcs(log, tracer.kcs if kcs is None else kcs)
    return pl.concat(
        mastery_rows(tracer, Practice(group), threshold, kcs is not None) for group in shards(log)
    )


def mastery_rows(
    tracer: Tracer, practice: Practice, threshold: float, every_kc: bool = False
) -> pl.DataFrame:
    """The part of a ``mastery_table`` that belongs to some students."""
    log, student, kc = practice.log, practice.student[practice.first], practice.kc[practice.first]
    answers, right = practice.counts, np.add.reduceat(practice.correct, practice.first)
    root = tracer.root_chances(practice)
    row, rows = np.arange(len(kc)), len(kc)
    if every_kc:
        row, rows = kc * len(log.students) + student, len(log.students) * len(log.kcs)
        answers, right = np.bincount(row, answers, rows).astype(int), np.bincount(row, right, rows)
        kc, student = np.divmod(np.arange(rows), len(log.students))
    estimate = tracer.final(practice, student, kc)
    rate = np.divide(right, answers, out=np.full(len(kc), np.nan), where=answers > 0)
    table = pl.DataFrame(
        {
            "student": pl.Series(log.students).gather(student),
            "kc": pl.Series(log.kcs).gather(kc),
            "mastery": estimate.rounded,
            "answers": answers,
            "success_rate": pl.Series(rate.round(4), nan_to_null=True),
            "state": pl.Series(STATES).gather(estimate.states(answers, rate, threshold)),
        }
    )
    if root is not None:
        # The model of roots knows the timing, but mastery is the better judge of a real student's skill.
        lacking = (1 - chance_above(estimate.rounded, threshold)) * (table["state"] == "weak").to_numpy()
        table = table.with_columns(root_chance=(np.bincount(row, root, rows) * lacking).round(4))
    return table[stable_order(student)]


def student_index(log: Log, student: str) -> int:
    """The index of the student with this id."""
    if student not in log.students:
        raise KcgraphError(f"The log that is scored has no student {student!r}.")
    return log.students.index(student)


def mastery_steps(tracer: Tracer, log: Log, student: str) -> pl.DataFrame:
    """``step, kc, mastery``: every KC of the model and of the log, after each of one student's answers.

    Step 0 is before the first answer.
    """
    own = _with_kcs(log.of_students(np.array([student_index(log, student)])), tracer.kcs)
    mastery = tracer.steps(own)
    step, kc = np.divmod(np.arange(mastery.size), len(own.kcs))
    return pl.DataFrame(
        {
            "step": step,
            "kc": pl.Series(own.kcs).gather(kc),
            "mastery": mastery.ravel().astype(np.float64).round(4),
        }
    )


def _with_kcs(log: Log, more: Iterable[str]) -> Log:
    kcs = tuple(sorted({*log.kcs, *more}))
    return replace(log, kcs=kcs, tag_kc=positions(log.kcs, kcs)[log.tag_kc])


def _answer_ids(log: Log, answers: Ints) -> pl.DataFrame:
    student, item = (
        pl.Series(log.students).gather(log.student[answers]),
        pl.Series(log.items).gather(log.item[answers]),
    )
    return pl.DataFrame({"student": student, "item": item})


def tag_ids(log: Log, tags: Ints) -> pl.DataFrame:
    """``student, item, kc`` for the tags with these indices."""
    return _answer_ids(log, log.tag_answer[tags]).with_columns(kc=pl.Series(log.kcs).gather(log.tag_kc[tags]))


def prediction_table(log: Log, trace: Trace, scored: Bools) -> pl.DataFrame:
    """``student, item, correct, predicted`` for the scored answers."""
    answers = np.flatnonzero(scored)
    answers = answers[np.argsort(log.row[answers], kind="stable")]
    correct = log.correct[answers]
    return _answer_ids(log, answers).with_columns(
        correct=correct if np.any(correct % 1) else correct.astype(np.int64),
        predicted=trace.predicted[answers].astype(np.float64).round(6).clip(1e-6, 1 - 1e-6),
    )


def blame_table(log: Log, blame: Blame) -> pl.DataFrame:
    """``student, item, step, kc, blame, basis``, with each wrong answer's likeliest culprit first.

    ``step`` counts the student's answers from 1, and so tells attempts at one item apart.
    """
    tags = np.flatnonzero(in_doubt(log))
    tags = tags[np.lexsort((-blame.score[tags], log.tag_answer[tags], log.row[log.tag_answer[tags]]))]
    answers = log.tag_answer[tags]
    return tag_ids(log, tags).select(
        "student",
        "item",
        pl.Series("step", answers - log.student_start[log.student[answers]] + 1),
        "kc",
        blame=blame.score[tags].astype(np.float64).round(4),
        basis=pl.Series(["mastery", blame.pieces]).gather(blame.from_code[tags].astype(int)),
    )
