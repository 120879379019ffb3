"""The same comparisons on kcgraph's own loss, from the answers of simulated courses."""

import time
from collections.abc import Sequence

import numpy as np

from benchmarks.common import OUT, markdown_table
from benchmarks.paper.baselines import BASELINES
from benchmarks.paper.black_box import BUDGET, run_method
from benchmarks.paper.figures import median_count, plot_convergence
from benchmarks.paper.methods import FIXED, OURS, PUBLISHED, run_agents, variants
from benchmarks.paper.problems import Curve, table_problem
from benchmarks.paper.tables import total_loss
from kcgraph.agents.backends.registry import open_backend
from kcgraph.agents.caller import Caller
from kcgraph.data.course_spec import CourseSpec
from kcgraph.data.shards import Workers
from kcgraph.data.simulate import simulate_course
from kcgraph.evidence.evidence import Question
from kcgraph.evidence.study import study
from kcgraph.kt.tracer import FitOptions
from kcgraph.optimizer.climb import hill_climb
from kcgraph.optimizer.controls import Options
from kcgraph.optimizer.search import TableSearch
from kcgraph.optimizer.table import LossTable

COURSES = (
    CourseSpec(mechanism="gated"),
    CourseSpec(mechanism="gated", order="curriculum"),
    CourseSpec(mechanism="weakest", growth="gradual"),
    CourseSpec(mechanism="weakest", growth="gradual", order="curriculum"),
    CourseSpec(mechanism="additive", multi_kc=0.2),
)


def course_tables() -> list[LossTable]:
    """The loss of each course. Run number ``seed`` of a method is on course ``seed % 5``."""
    logs = (simulate_course(spec, seed).log for seed, spec in enumerate(COURSES))
    found = (study(log, "mastery", Question(), FitOptions(), Workers()).evidence for log in logs)
    return [LossTable(evidence.candidates, evidence.loss()) for evidence in found]


def run(seeds: int) -> None:
    """Print the comparison with the baselines and the ablations, and draw the plot."""
    tables = course_tables()
    ours = {
        name: [
            run_agents(
                TableSearch(tables[seed % len(tables)], seed, Options(additions=variant.additions)),
                variant.agents,
            )
            for seed in range(max(seeds if name in (OURS, FIXED) else seeds // 2, len(tables)))
        ]
        for name, variant in variants().items()
        if name != PUBLISHED
    }
    rivals = {
        name: [run_method(name, table_problem(table, prune=True), seed) for seed, table in enumerate(tables)]
        for name in [PUBLISHED, *BASELINES]
    }
    print(_race(tables, ours[OURS], rivals) + "\n")
    every = ours | rivals
    least = [
        min(run.final for runs in every.values() for run in runs[c :: len(tables)])
        for c in range(len(tables))
    ]
    gaps = {name: _gaps(runs, least) for name, runs in every.items()}
    print(_ablations(gaps))
    greedy = sum(total_loss(t, hill_climb(t)) <= best + 1e-6 for t, best in zip(tables, least, strict=True))
    print(f"\nGreedy hill climbing reaches the best loss on {greedy} of {len(tables)} courses.")
    shown = {name: gaps[name] for name in [OURS, FIXED, *rivals]}
    label = "Loss above the best, % of its gain"
    plot_convergence(shown, np.geomspace(30, BUDGET, 150), label, OUT / "search-answers.png", log=True)


def compare_backends(specs: Sequence[str], base_url: str | None, seeds: int) -> None:
    """Print how the search goes under each backend. ``base_url`` goes only to the ``local`` ones."""
    backends = [open_backend(spec, base_url if spec.startswith("local:") else None) for spec in specs]
    tables, uses = course_tables(), ("calls", "input_tokens", "output_tokens", "fallbacks")
    rows = []
    for backend in backends:
        callers, started = [Caller(backend) for _ in range(seeds)], time.perf_counter()
        runs = [
            run_agents(TableSearch(tables[seed % len(tables)], seed), caller=caller)
            for seed, caller in enumerate(callers)
        ]
        rows.append(
            [
                backend.name,
                float(np.mean([run.final for run in runs])),
                median_count([run.to_reach(run.final) for run in runs]),
                *(sum(caller.model_use[use] for caller in callers) for use in uses),
                f"{time.perf_counter() - started:.1f}",
            ]
        )
    totals = [use.replace("_", " ").capitalize() for use in uses]
    print(markdown_table(["Backend", "Mean loss", "Evaluations to its loss", *totals, "Seconds"], rows))


def _gaps(runs: list[Curve], least: list[float]) -> list[Curve]:
    """Each loss as a percentage above the best of its course. The empty graph's loss is 0."""
    best = np.resize(least, len(runs))
    return [Curve(run.evaluations, 100 * (1 - run.best / low)) for run, low in zip(runs, best, strict=True)]


def _race(tables: list[LossTable], ours: list[Curve], rivals: dict[str, list[Curve]]) -> str:
    """Evaluations to the best baseline's final loss. Both sides pay for the pass that prunes the table."""
    rows = []
    for course, (spec, table) in enumerate(zip(COURSES, tables, strict=True)):
        ends = {name: runs[course] for name, runs in rivals.items()}
        name = min(ends, key=lambda name: (round(ends[name].final, 6), ends[name].to_reach(ends[name].final)))
        goal, pruning = ends[name].final, np.isfinite(table.loss).sum() / len(table.loss)
        theirs = ends[name].to_reach(goal)
        mine = float(np.median([run.to_reach(goal) for run in ours[course :: len(tables)]]))
        shares = (mine / theirs, (mine + pruning) / (theirs + pruning), (mine + pruning) / BUDGET)
        rows.append(
            [
                f"{spec.mechanism}, {spec.order}",
                name,
                f"{theirs:,.0f}",
                f"{mine:,.0f}",
                *(f"{s:.2f}" for s in shares),
            ]
        )
    header = ["Course", "Best baseline", "Its evaluations", "Ours", "Ratio", "With pruning", "Of the budget"]
    return markdown_table(header, rows)


def _ablations(gaps: dict[str, list[Curve]]) -> str:
    rows = [
        [
            name,
            f"{sum(np.isfinite(run.to_reach(0)) for run in runs)} of {len(runs)}",
            f"{np.mean([run.final for run in runs]):.2f}%",
            median_count([run.to_reach(0) for run in runs]),
            median_count([run.evaluations[-1] for run in runs]),
        ]
        for name, runs in gaps.items()
    ]
    return markdown_table(
        ["Method", "Best loss reached", "Mean gap", "Evaluations to it", "To the stop"], rows
    )
