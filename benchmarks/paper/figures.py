"""Medians for the tables, and convergence plots."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from benchmarks.paper.problems import Curve
from kcgraph.arrays import Floats

LINE_STYLES = ("-", "--", "-.", ":")


def median_count(counts: Sequence[float]) -> str:
    """The median of some counts of evaluations, among which infinity means never."""
    median = np.median(counts)
    return f"{median:,.0f}" if np.isfinite(median) else "never"


def plot_convergence(
    curves: Mapping[str, Sequence[Curve]], evaluations: Floats, label: str, path: Path
) -> None:
    """Draw each method's median loss, in a band from its lower to its upper quartile."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3.8), layout="constrained")
    axes = figure.subplots()
    for index, (name, runs) in enumerate(curves.items()):
        low, median, high = np.percentile([run.at(evaluations) for run in runs], [25, 50, 75], axis=0)
        (line,) = axes.plot(
            evaluations, median, LINE_STYLES[index % 4], label=f"{name} ({len(runs)} runs)", clip_on=False
        )
        axes.fill_between(evaluations, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
    axes.set(xlabel="Evaluations", ylabel=label)
    axes.set_ylim(bottom=0)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right upper", frameon=False, fontsize=9)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=90)
