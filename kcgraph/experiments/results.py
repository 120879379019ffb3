"""A study's results: a row for each run, means with intervals, and plots of the convergence."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from kcgraph.arrays import Floats
from kcgraph.experiments.trials import FULL, USES, Result
from kcgraph.files import write_csv
from kcgraph.report.rendering import render
from kcgraph.wording import counted, printable

_TABLES, _TEXTS = ("results.csv", "history.csv", "summary.csv"), ("summary.md", "convergence.svg")
FILES = _TABLES + _TEXTS
_RUN = ("backend", "variant", "seed")
_PLOT_WIDTH, _PLOT_HEIGHT = 520, 260
_READS_TRUTH = (
    "The loss is 1 - F1, and the search read the true graph to compute it. "
    "This tests the search, and says nothing of learning from students."
)
_SCORES_ONLY = "The search saw only the log. The loss is 1 - F1 of its map against the true graph."


@dataclass(frozen=True, eq=False)
class Experiment:
    """The finished runs of a study."""

    results: pl.DataFrame
    """A row for each run: ``backend, variant, seed, loss`` and more."""
    history: pl.DataFrame
    """A row for each generation of each run."""
    expected_calls: Mapping[str, int]
    """For each backend that is not free, about how many calls its unfinished runs were to take."""

    @classmethod
    def of(cls, results: Sequence[Result], expected_calls: Mapping[str, int]) -> Experiment:
        """Gather some runs."""
        history = [{name: each.row[name] for name in _RUN} | row for each in results for row in each.history]
        rows = [each.row for each in results]
        return cls(pl.DataFrame(rows), pl.DataFrame(history, infer_schema_length=None), expected_calls)

    @cached_property
    def means(self) -> pl.DataFrame:
        """A row for each backend and variant, with 95% intervals and the total of its calls and tokens.

        ``change`` is the loss less that of the full system, seed by seed.
        """
        full = self.results.filter(variant=FULL).select("backend", "seed", full="loss")
        paired = self.results.join(full, ["backend", "seed"], "left", maintain_order="left")
        return pl.DataFrame(
            [
                {"backend": backend, "variant": variant, "runs": len(runs)}
                | _estimate("loss", runs["loss"])
                | _estimate("change", runs["loss"] - runs["full"] if variant != FULL else pl.Series())
                | {name: runs[name].sum() for name in (*USES, "fallbacks")}
                for (backend, variant), runs in paired.group_by("backend", "variant", maintain_order=True)
            ],
            infer_schema_length=None,
        )

    def summary(self) -> str:
        """The means as a Markdown table, with what a reader must know of them."""
        if self.results.is_empty():
            return "No run is finished."
        rows = [["Backend", "Variant", "Runs", "Loss, %", "Against full", "Calls", "Tokens in", "Tokens out"]]
        for mean in self.means.iter_rows(named=True):
            losses = _with_margin(mean, "loss", ".1f"), _with_margin(mean, "change", "+.1f")
            names = printable(mean["backend"]).replace("|", "\\|"), mean["variant"]
            rows.append([*names, str(mean["runs"]), *losses, *(f"{mean[use]:,}" for use in USES)])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        table = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows]
        return "\n".join([self._setting, "", *table, "", *self._notes()])

    def plot(self) -> str:
        """An SVG with a panel for each backend: each variant's median loss, between its quartiles."""
        last = self.history.select(pl.max("generation")).item()
        bands = {
            run: _quartiles(rows, last)
            for run, rows in self.history.group_by("backend", "variant", maintain_order=True)
        }
        losses = np.concatenate([*bands.values()], axis=None)
        y_ticks = _ticks(min(losses.min(), 0), losses.max())
        x_ticks = _ticks(0, last, least_step=1)

        def x(generation: Any) -> Any:
            return np.round(_PLOT_WIDTH * generation / x_ticks[-1], 1)

        def y(loss: Any) -> Any:
            return np.round(_PLOT_HEIGHT * (y_ticks[-1] - loss) / (y_ticks[-1] - y_ticks[0]), 1)

        panels: dict[str, dict[str, list[list[str]]]] = {}
        for (backend, variant), band in bands.items():
            panels.setdefault(str(backend), {})[str(variant)] = [
                [f"{a:g},{b:g}" for a, b in zip(x(np.arange(last + 1)), y(line), strict=True)]
                for line in band
            ]
        return render(
            "convergence.svg",
            panels=panels,
            variants=self.results["variant"].unique(maintain_order=True).to_list(),
            x_ticks={f"{tick:,g}": x(tick) for tick in x_ticks},
            y_ticks={f"{tick:,g}": y(tick) for tick in y_ticks},
            width=_PLOT_WIDTH,
            height=_PLOT_HEIGHT,
            reads_truth=self._reads_truth,
        )

    def write(self, folder: Path) -> None:
        """Write the ``FILES``."""
        for name, table in zip(_TABLES, (self.results, self.history, self.means), strict=True):
            write_csv(table, folder / name)
        for name, text in zip(_TEXTS, (f"{self.summary()}\n", self.plot()), strict=True):
            (folder / name).write_text(text, encoding="utf-8", newline="\n")

    @property
    def _reads_truth(self) -> bool:
        return self.results["reads_truth"].any()

    @property
    def _setting(self) -> str:
        return _READS_TRUTH if self._reads_truth else _SCORES_ONLY

    def _notes(self) -> list[str]:
        fallbacks, cut_short = (int(self.results[name].sum()) for name in ("fallbacks", "out_of_calls"))
        notes = {
            "Means, with 95% intervals where there are several seeds. Calls and tokens are totals.": True,
            "Under mock the agents follow their rules: no language model took part.": (
                "mock" in self.results["backend"]
            ),
            f"The rules answered {counted(fallbacks, 'question')} that had no valid reply.": fallbacks,
            f"The rules took over in {counted(cut_short, 'run')}, whose model failed or met --max-calls.": (
                cut_short
            ),
        }
        return [note for note, applies in notes.items() if applies]


def _estimate(name: str, values: pl.Series) -> dict[str, float | None]:
    """The mean, and Student's 95% interval of it. One value gives no interval."""
    from scipy.special import stdtrit

    known = values.drop_nulls().to_numpy()
    mean = low = high = None
    if len(known):
        mean = round(known.mean(), 6)
    if len(known) > 1:
        margin = stdtrit(len(known) - 1, 0.975) * known.std(ddof=1) / len(known) ** 0.5
        low, high = round(known.mean() - margin, 6), round(known.mean() + margin, 6)
    return {name: mean, f"{name}_low": low, f"{name}_high": high}


def _with_margin(row: Mapping[str, Any], name: str, style: str) -> str:
    mean, high = row[name], row[f"{name}_high"]
    if mean is None:
        return ""
    return f"{100 * mean:{style}}" + ("" if high is None else f" ± {100 * (high - mean):.1f}")


def _quartiles(history: pl.DataFrame, last: int) -> Floats:
    """(3, generations) Of the best loss. A run that ended early keeps its last one."""
    curves = [run["best_loss"].to_numpy() for run in history.partition_by("seed")]
    return np.percentile([np.pad(c, (0, last + 1 - len(c)), "edge") for c in curves], [25, 50, 75], axis=0)


def _ticks(low: float, high: float, least_step: float = 1e-3) -> list[float]:
    """About five round numbers, from ``low`` or below to ``high`` or above."""
    rough = max((high - low) / 6, least_step)
    step = min(step for step in np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(rough)) if step >= rough)
    first = int(np.floor(low / step))
    return [step * count for count in range(first, max(int(np.ceil(high / step)), first + 1) + 1)]
