"""What one run of ``trace`` found, and its folder."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import polars as pl

from kcgraph.files import PathLike, write_csv
from kcgraph.graphs.words import counted, first_few, printable
from kcgraph.kt.storage import FORMAT_VERSION, SETTINGS_FILE, save_tracer
from kcgraph.kt.tracer import Tracer
from kcgraph.runs.swap import swapping

TABLE_FILES = ("predictions.csv", "mastery.csv", "blame.csv", "steps.csv")
_IDS_SHOWN = 3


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
    """``student, kc, mastery, answers, success_rate``"""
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
            for measure, signal, auc, low, high, cases in self.kc_scores.iter_rows():
                figure = "too few" if auc is None else f"{auc:.3f} ({low:.2f} to {high:.2f})"
                lines.append(f"  {measure:<28}{signal:<8}{figure:<22}{cases:>7,} cases")
        return "\n".join(lines)

    def tables(self) -> dict[str, pl.DataFrame | None]:
        """The tables by file name. None where this run has nothing to put in one."""
        tables = self.predictions, self.mastery, self.blame if len(self.blame) else None, self.steps
        return dict(zip(TABLE_FILES, tables, strict=True))

    def save(self, folder: PathLike) -> None:
        """Write the model, the tables and ``metrics.json``, in place of those of an earlier run."""
        tables, held_a_model = self.tables(), Path(folder, SETTINGS_FILE).exists()
        with swapping(Path(folder)) as staging:
            save_tracer(self.tracer, staging)
            (staging / "metrics.json").write_text(json.dumps(self.as_json(), indent=2), encoding="utf-8")
            for name, table in tables.items():
                if table is not None:
                    write_csv(table, staging / name)
        for name, table in tables.items():
            if table is None and held_a_model:
                Path(folder, name).unlink(missing_ok=True)


def _unseen(ids: list[str], noun: str, basis: str) -> list[str]:
    shown = printable(first_few(ids, _IDS_SHOWN))
    return [f"{counted(len(ids), 'unseen ' + noun)}, predicted from {basis}: {shown}"] if ids else []
