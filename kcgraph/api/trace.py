"""Fit a knowledge tracer, and score it on students that it has not seen."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Unpack

import numpy as np
import polars as pl

from kcgraph.arrays import Bools
from kcgraph.data.build import MissingKcsError
from kcgraph.data.log import Log
from kcgraph.data.read import LogOptions, LogSource, read_log
from kcgraph.data.table import TableSource
from kcgraph.errors import KcgraphError, check_not_negative
from kcgraph.files import OutputFolder, PathLike, write_csv
from kcgraph.kt import subsets
from kcgraph.kt.blame import assign_blame
from kcgraph.kt.labels import kc_scores, read_kc_labels
from kcgraph.kt.metrics import auc, log_loss
from kcgraph.kt.registry import DEFAULT_PREDICTOR, MASTERED, check_threshold, tracer_class, tracer_name
from kcgraph.kt.storage import ARRAYS_FILE, FORMAT_VERSION, SETTINGS_FILE, load_tracer, save_tracer
from kcgraph.kt.tables import blame_table, mastery_steps, mastery_table, prediction_table, student_index
from kcgraph.kt.tracer import FitOptions, Trace, Tracer, unseen
from kcgraph.progress import Progress, silent
from kcgraph.wording import counted, first_few, printable

_FOLDS = 5
_MIN_STUDENTS = 5
_FEW_SCORED = 20
_IDS_SHOWN = 3
TABLE_FILES = ("predictions.csv", "mastery.csv", "blame.csv", "steps.csv")
_METRICS_FILE = "metrics.json"
_FILES = (*TABLE_FILES, _METRICS_FILE, SETTINGS_FILE, ARRAYS_FILE)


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
    threshold: float = MASTERED,
    seed: int = 0,
    device: str = "cpu",
    progress: Progress = silent,
    **reading: Unpack[LogOptions],
) -> Tracing:
    """Fit ``model`` to ``log`` and predict ``test``, or predict ``log`` with the model saved in ``load``.

    With neither, a fifth of the students are held out. ``folds`` cross-validates by student instead, as
    does ``kc_labels``. ``student`` asks for that student's mastery of every KC at every step. A KC is
    mastered from a mastery of ``threshold`` up.
    """
    _check_choices(test is not None, model, load, folds)
    check_not_negative(seed=seed)
    check_threshold(threshold)
    output = (
        None if out is None else OutputFolder(out, "trace", _FILES, [log, test, kc_labels, *reading.values()])
    )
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
        mastery=mastery_table(fitted.tracer, read, threshold),
        blame=blame_table(read, blame),
        steps=None if student is None else mastery_steps(fitted.tracer, read, student),
        kc_scores=None if shown is None else kc_scores(read, fitted.trace, blame.score, shown),
    )
    if output is not None:
        result._write(output)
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
        suspected = subsets.suspected_cheating(log)
        notes.append(f"Students left out for suspected cheating: {suspected.sum():,} of {len(suspected):,}.")
        log = subsets.without_students(log, suspected)
    if first_attempts:
        first = subsets.first_attempts(log)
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
        held_out = subsets.student_folds(train, _FOLDS, options.seed) == 0
        tracer = source.fit(subsets.without_students(train, held_out), options)
        few = ["So few students give a rough figure. --folds 5 scores all of them."]
        notes = few if held_out.sum() < _FEW_SCORED else []
        return _Fitted(tracer, tracer.trace(train), "holdout", held_out[train.student], notes)
    tracer = source.fit(train, options)
    if folds:
        return _Fitted(tracer, subsets.cross_trace(source, train, train, folds, options), "folds", everything)
    if subsets.repeats_answers(train, read):
        note = "Some test students are in the training log too. Each was scored by a fit without them."
        return _Fitted(
            tracer, subsets.cross_trace(source, train, read, _FOLDS, options), "test", everything, [note]
        )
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


@dataclass(frozen=True)
class Metrics:
    """How well a tracer predicted students that it was not fitted on."""

    model: str
    split: str
    """``test``, ``holdout``, ``folds``, or ``loaded`` for a saved model."""
    students: int
    answers: int
    auc: float | None
    """None where the answers are all right or all wrong."""
    log_loss: float
    unseen_items: list[str]
    unseen_kcs: list[str]
    notes: list[str]


@dataclass(frozen=True, eq=False)
class Tracing:
    """A fitted tracer, and its reading of a log."""

    tracer: Tracer
    metrics: Metrics
    predictions: pl.DataFrame
    """``student, item, correct, predicted``: the scored answers, in file order."""
    mastery: pl.DataFrame
    """``student, kc, mastery, answers, success_rate, state``"""
    blame: pl.DataFrame
    """``student, item, step, kc, blame, basis``: the KCs of each wrong answer that has several."""
    steps: pl.DataFrame | None
    """``step, kc, mastery`` for the chosen student."""
    kc_scores: pl.DataFrame | None
    """``measure, signal, auc, low, high, cases``, given KC labels."""

    def as_json(self) -> dict[str, Any]:
        """The content of ``metrics.json``."""
        scores = {} if self.kc_scores is None else {"kc_scores": self.kc_scores.to_dicts()}
        return {"format_version": FORMAT_VERSION} | asdict(self.metrics) | scores

    def summary(self) -> str:
        """The headline figure, then what qualifies it."""
        metrics = self.metrics
        headline = "No AUC (the results do not vary)" if metrics.auc is None else f"AUC {metrics.auc:.3f}"
        who = {"test": "test ", "holdout": "held-out ", "folds": "cross-validated ", "loaded": ""}[
            metrics.split
        ]
        lines = [
            f"{headline} on {metrics.answers:,} answers by {counted(metrics.students, who + 'student')}, "
            f"with the model '{metrics.model}'.",
            *_unseen(metrics.unseen_items, "item", "the KC tags"),
            *_unseen(metrics.unseen_kcs, "KC", "the average KC"),
            *metrics.notes,
        ]
        if self.kc_scores is not None:
            lines += ["", "AUC against the KC labels (95% interval):"]
            for measure, signal, area, low, high, cases in self.kc_scores.iter_rows():
                figure = "too few" if area is None else f"{area:.3f} ({low:.2f} to {high:.2f})"
                lines.append(f"  {measure:<28}{signal:<8}{figure:<22}{cases:>7,} cases")
        return "\n".join(lines)

    def tables(self) -> dict[str, pl.DataFrame | None]:
        """The tables by file name. None where this run has nothing to put in one."""
        tables = self.predictions, self.mastery, self.blame if len(self.blame) else None, self.steps
        return dict(zip(TABLE_FILES, tables, strict=True))

    def save(self, folder: PathLike) -> None:
        """Write the model, the tables and ``metrics.json``, in place of those of an earlier run."""
        self._write(OutputFolder(folder, "trace", _FILES))

    def _write(self, output: OutputFolder) -> None:
        with output.writing() as staged:
            save_tracer(self.tracer, staged)
            (staged / _METRICS_FILE).write_text(json.dumps(self.as_json(), indent=2), encoding="utf-8")
            for name, table in self.tables().items():
                if table is not None:
                    write_csv(table, staged / name)


def _unseen(ids: list[str], noun: str, basis: str) -> list[str]:
    shown = printable(first_few(ids, _IDS_SHOWN))
    return [f"{counted(len(ids), 'unseen ' + noun)}, predicted from {basis}: {shown}"] if ids else []
