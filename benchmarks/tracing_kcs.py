"""The table of Shi et al. (EDM 2024) on CodeWorkout, and ways to blame a KC for a wrong answer.

python -m benchmarks.tracing_kcs --data FOLDER [--models NAME ...]
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np

import kcgraph
from benchmarks.common import markdown_table
from kcgraph.arrays import Floats, logit
from kcgraph.data.log import Log
from kcgraph.data.read import read_log
from kcgraph.kt.blame import Piece, Solutions, in_doubt, mastery_blame, token_triples
from kcgraph.kt.deep.syntax import syntax_paths
from kcgraph.kt.history import HistoryTracer
from kcgraph.kt.labels import auc_interval, read_kc_labels
from kcgraph.kt.subsets import cross_trace
from kcgraph.kt.tracer import FitOptions


class WholeSolutions(Solutions):
    """Every piece of code counts alike, whatever the KC."""

    def weight(self, piece: Piece, kc: str) -> float:
        return 1.0


def with_interval(value: float | None, low: float | None, high: float | None) -> str:
    return f"{value:.3f} ({low:.2f} to {high:.2f})"


def paper_table(folder: Path, models: list[str]) -> str:
    rows = []
    for model in models:
        scores = kcgraph.trace(folder / "log.csv", model=model, kc_labels=folder / "kc_labels.csv").kc_scores
        for signal in ("before", "after"):
            figures = scores.filter(signal=signal).select("auc", "low", "high").rows()
            rows.append([f"`{model}`", signal, *(with_interval(*figure) for figure in figures)])
    return markdown_table(["Model", "Mastery", "Correctness", "KC", "Adjusted KC", "Wrong multi-KC"], rows)


def blame_methods(log: Log) -> dict[str, Floats]:
    """(tags,) Each method's score that the KC was shown. None of them reads a label."""
    doubt = in_doubt(log)
    posterior = mastery_blame(log, cross_trace(HistoryTracer, log, log, 5, FitOptions()))
    tokens = Solutions([log], token_triples).overlap(log, doubt)
    paths = Solutions([log], partial(syntax_paths, language="java")).overlap(log, doubt)
    return {
        "Mastery posterior (`mastery`)": -posterior,
        "Tokens shared with a solution, KCs ignored": WholeSolutions([log], token_triples).overlap(
            log, doubt
        ),
        "Tokens, weighted for the KC (`tokens`)": tokens,
        "The same, plus the posterior": 4 * tokens - logit(posterior),
        "Syntax paths, weighted for the KC (`syntax`)": paths,
    }


def blame_table(folder: Path) -> str:
    log = read_log(folder / "log.csv")
    shown, doubt = read_kc_labels(folder / "kc_labels.csv", log, []), in_doubt(log)
    # Two KCs of one wrong answer, of which the labels fault just one.
    first = np.flatnonzero(doubt[:-1] & (np.diff(log.tag_answer) == 0) & (np.abs(np.diff(shown)) == 1))
    rows = []
    for method, score in blame_methods(log).items():
        agreement = np.sign((score[first + 1] - score[first]) * (shown[first + 1] - shown[first]))
        pooled = auc_interval(shown[doubt], score[doubt], log.student[log.tag_answer[doubt]])
        rows.append([method, with_interval(*pooled), f"{np.mean(agreement + 1) / 2:.2f}"])
    return markdown_table(
        ["Method", f"AUC, {doubt.sum()} labels", f"Right KC of two, {len(first)} answers"], rows
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--models", nargs="*", default=["dkt", "kcdkt", "codedkt", "codekcdkt", "history"])
    args = parser.parse_args()
    folder = args.data / "codeworkout"
    print(paper_table(folder, args.models), blame_table(folder), sep="\n\n")


if __name__ == "__main__":
    main()
