"""Fit a knowledge tracer, and score it on students that it has not seen."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Unpack

import numpy as np

from kcgraph.api.guards import check_not_negative, check_output_file
from kcgraph.api.tracing import TABLE_FILES, Metrics, Tracing
from kcgraph.arrays import Bools
from kcgraph.data.build import MissingKcsError
from kcgraph.data.log import Log
from kcgraph.data.read import LogOptions, LogSource, read_log
from kcgraph.data.table import TableSource
from kcgraph.errors import KcgraphError
from kcgraph.files import PathLike
from kcgraph.kt import filters
from kcgraph.kt.blame import assign_blame
from kcgraph.kt.evaluation import kc_scores
from kcgraph.kt.holdout import cross_trace, repeats_answers, student_folds, without_students
from kcgraph.kt.ids import unseen
from kcgraph.kt.labels import read_kc_labels
from kcgraph.kt.metrics import auc, log_loss
from kcgraph.kt.registry import DEFAULT_PREDICTOR, tracer_class, tracer_name
from kcgraph.kt.steps import mastery_steps, mastery_table, student_index
from kcgraph.kt.storage import load_tracer
from kcgraph.kt.tables import blame_table, prediction_table
from kcgraph.kt.tracer import FitOptions, Trace, Tracer
from kcgraph.progress import Progress, silent

_FOLDS = 5
_MIN_STUDENTS = 5
_FEW_SCORED = 20


@dataclass(frozen=True, eq=False)
class _Fitted:
    """A tracer, its reading of a log, and which of that log's answers it did not learn from."""

    tracer: Tracer
    trace: Trace
    split: str
    scored: Bools
    notes: list[str] = field(default_factory=list)


def trace(
    log: LogSource,
    test: LogSource | None = None,
    *,
    model: str | None = None,
    load: PathLike | None = None,
    out: PathLike | None = None,
    folds: int | None = None,
    kc_labels: TableSource | None = None,
    first_attempts: bool = False,
    drop_cheating: bool = False,
    student: str | None = None,
    seed: int = 0,
    device: str = "cpu",
    progress: Progress = silent,
    **reading: Unpack[LogOptions],
) -> Tracing:
    """Fit ``model`` to ``log`` and predict ``test``, or predict ``log`` with the model saved in ``load``.

    With neither, a fifth of the students are held out. ``folds`` cross-validates by student instead, as
    does ``kc_labels``. ``student`` asks for that student's mastery of every KC at every step.
    """
    _check_choices(test is not None, model, load, folds)
    check_not_negative(seed=seed)
    if out is not None:
        _check_folder(Path(out), [log, test, kc_labels, reading.get("qmatrix")])
    source = load_tracer(load) if load is not None else tracer_class(model or DEFAULT_PREDICTOR)
    notes: list[str] = []
    progress("Reading the answers")
    logs = [
        _filtered(_read(given, reading), first_attempts, drop_cheating, notes)
        for given in ([log] if test is None else [log, test])
    ]
    read = logs[-1]
    if student is not None:
        student_index(read, student)
    shown = None if kc_labels is None else read_kc_labels(kc_labels, read, notes)

    folds = folds or (None if shown is None or test is not None else _FOLDS)
    fitted = _fit(source, logs, folds, FitOptions(seed, device, progress))
    blame = assign_blame(read, fitted.trace, logs[:-1])
    result = Tracing(
        tracer=fitted.tracer,
        metrics=_metrics(fitted, read, notes),
        predictions=prediction_table(read, fitted.trace, fitted.scored),
        mastery=mastery_table(read, fitted.trace),
        blame=blame_table(read, blame),
        steps=None if student is None else mastery_steps(fitted.tracer, read, student),
        kc_scores=None if shown is None else kc_scores(read, fitted.trace, blame.score, shown),
    )
    if out is not None:
        result.save(out)
    return result


def _check_choices(has_test: bool, model: str | None, load: PathLike | None, folds: int | None) -> None:
    if load is not None and (has_test or model is not None or folds is not None):
        raise KcgraphError(
            "--load scores the log with a saved model, so leave out --test, --model and --folds."
        )
    if has_test and folds is not None:
        raise KcgraphError("Give --test or --folds, not both.")
    if folds is not None and folds < 2:
        raise KcgraphError(f"--folds must be at least 2, not {folds}.")


def _check_folder(out: Path, inputs: list[object]) -> None:
    if out.is_file():
        raise KcgraphError(f"{out} is a file. Give a folder for the results.")
    if (out / "graph.json").exists():
        raise KcgraphError(
            f"{out} holds a run of learn, whose mastery.csv would be lost. Give another folder."
        )
    sources = [
        source for given in inputs for source in (given if isinstance(given, list | tuple) else [given])
    ]
    for name in TABLE_FILES:
        check_output_file(out / name, sources)


def _read(source: LogSource, reading: LogOptions) -> Log:
    """The log. Predicting answers needs no KC tags, so where there are none each item is its own KC."""
    try:
        return read_log(source, **reading)
    except MissingKcsError:
        log = read_log(source, need_kcs=False, **reading)
    notes = (*log.reading.notes, "No answer has a KC, so each item stands as its own. --qmatrix gives KCs.")
    tags = np.arange(len(log) + 1)
    return replace(
        log, kcs=log.items, tag_start=tags, tag_kc=log.item, reading=replace(log.reading, notes=notes)
    )


def _filtered(log: Log, first_attempts: bool, drop_cheating: bool, notes: list[str]) -> Log:
    """The log under the chosen filters. What was assumed or left out is added to ``notes``."""
    notes += [note for note in log.reading.notes if note not in notes]
    notes += [f"Rows left out ({reason}): {rows:,}." for reason, rows in log.reading.dropped.items()]
    if drop_cheating:
        suspected = filters.suspected_cheating(log)
        notes.append(f"Students left out for suspected cheating: {suspected.sum():,} of {len(suspected):,}.")
        log = without_students(log, suspected)
    if first_attempts:
        first = filters.first_attempts(log)
        notes.append(f"Later attempts left out: {np.sum(~first):,} of {len(log):,} answers.")
        log = log.of_answers(first)
    return log


def _fit(source: Tracer | type[Tracer], logs: list[Log], folds: int | None, options: FitOptions) -> _Fitted:
    """``logs`` is one log, or a training log and a test log."""
    train, read = logs[0], logs[-1]
    everything = np.ones(len(read), bool)
    if isinstance(source, Tracer):
        return _Fitted(source, source.trace(read), "loaded", everything)
    if len(train.students) < _MIN_STUDENTS:
        raise KcgraphError(
            f"Fitting takes at least {_MIN_STUDENTS} students, and the log has {len(train.students)}."
        )
    if read is train and not folds:
        held_out = student_folds(train, _FOLDS, options.seed) == 0
        tracer = source.fit(without_students(train, held_out), options)
        few = ["So few students give a rough figure. --folds 5 scores all of them."]
        notes = few if held_out.sum() < _FEW_SCORED else []
        return _Fitted(tracer, tracer.trace(train), "holdout", held_out[train.student], notes)
    tracer = source.fit(train, options)
    if folds:
        return _Fitted(tracer, cross_trace(source, train, train, folds, options), "folds", everything)
    if repeats_answers(train, read):
        note = "Some test students are in the training log too. Each was scored by a fit without them."
        return _Fitted(tracer, cross_trace(source, train, read, _FOLDS, options), "test", everything, [note])
    return _Fitted(tracer, tracer.trace(read), "test", everything)


def _metrics(fitted: _Fitted, log: Log, notes: list[str]) -> Metrics:
    correct, predicted = log.correct[fitted.scored], fitted.trace.predicted[fitted.scored]
    return Metrics(
        model=tracer_name(fitted.tracer),
        split=fitted.split,
        students=int(fitted.scored[log.student_start[:-1]].sum()),
        answers=len(correct),
        auc=auc(correct, predicted),
        log_loss=log_loss(correct, predicted),
        unseen_items=unseen(log.items, fitted.tracer.items),
        unseen_kcs=unseen(log.kcs, fitted.tracer.kcs),
        notes=notes + fitted.notes,
    )
