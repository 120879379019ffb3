"""The paper's setting: the loss is 1 - F1 against the true graph, and the search sees nothing else."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.common import OUT, markdown_table
from benchmarks.paper.baselines import BASELINES, run_baseline
from benchmarks.paper.figures import median_count, plot_convergence
from benchmarks.paper.methods import FIXED, OURS, PUBLISHED, Variant, run_agents, variants
from benchmarks.paper.problems import Curve, Problem, one_minus_f1, true_graphs
from kcgraph.optimizer.controls import Controls, Options
from kcgraph.optimizer.search import BlackBoxSearch

BUDGET = 5000
GOAL = 0.138
"""Half of the paper's loss."""
OPTIONS = Options(max_generations=BUDGET, max_evaluations=BUDGET, patience=BUDGET)
VARIANTS = variants(["credit", "mutation"])
TUNED = "Agents off, AP 0.1, PF 1, NF 1"
"""Where the rules mostly settle. It shows how much of their gain comes from changing course."""


def run_method(name: str, problem: Problem, seed: int) -> Curve:
    """One run of a baseline or of a variant of our search."""
    if name in BASELINES:
        return run_baseline(name, problem, BUDGET, seed)
    variant = VARIANTS.get(name, Variant())
    search = BlackBoxSearch(problem.space, problem.loss, seed, replace(OPTIONS, additions=variant.additions))
    if name != TUNED:
        return run_agents(search, variant.agents)
    states = [search.start()]
    while not states[-1].stop:
        states.append(search.step(states[-1], Controls(0.1, 1, 1)))
    return Curve(np.array([state.evaluations for state in states]), np.array([s.losses[0] for s in states]))


def run(data: Path, seeds: int) -> None:
    """Print both tables and draw the plot. Lesser rows get a third or a sixth of the seeds."""
    truths = true_graphs(data)

    def runs(name: str, count: int, directions_given: bool = False) -> list[Curve]:
        return [
            run_method(name, one_minus_f1(truths[seed % len(truths)], seed, directions_given), seed)
            for seed in range(max(count, 1))
        ]

    curves = {
        name: runs(name, seeds if name in (OURS, FIXED) else seeds // 3)
        for name in [*VARIANTS, TUNED, *BASELINES]
    }
    print("Directions searched\n\n" + _table(curves) + "\n", flush=True)
    shown = {name: curves[name] for name in [OURS, FIXED, PUBLISHED, *BASELINES]}
    plot_convergence(shown, np.arange(50.0, BUDGET + 1, 50), "1 - F1", OUT / "search-black-box.png")
    given = {name: runs(name, seeds // 6, directions_given=True) for name in [OURS, PUBLISHED, *BASELINES]}
    print("Directions given\n\n" + _table(given))


def _table(curves: dict[str, list[Curve]]) -> str:
    rows = [
        [
            name,
            len(runs),
            f"{np.mean([run.final for run in runs]):.1%}",
            f"{100 * np.std([run.final for run in runs]):.1f}",
            median_count([run.to_reach(GOAL) for run in runs]),
        ]
        for name, runs in curves.items()
    ]
    return markdown_table(["Method", "Runs", "Mean loss", "SD", f"Evaluations to {GOAL:.1%}"], rows)
