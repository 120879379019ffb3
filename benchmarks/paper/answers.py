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
from benchmarks.paper.tables import teams, total_loss, two_way
from kcgraph.agents.backends.registry import open_backend
from kcgraph.agents.caller import Caller
from kcgraph.evidence.answers.study import study
from kcgraph.graphs.constraints import Constraints
from kcgraph.kt.tracer import FitOptions
from kcgraph.optimizer.climb import hill_climb
from kcgraph.optimizer.controls import Options
from kcgraph.optimizer.search import TableSearch
from kcgraph.optimizer.table import LossTable
from kcgraph.simulator.courses import simulate_course
from kcgraph.simulator.spec import CourseSpec
from kcgraph.workers import Workers

Runs = dict[str, list[Curve]]
"""Each method's runs, which go round the tables in turn."""
GREEDY = "Greedy hill climbing"
COURSES = (
    CourseSpec(mechanism="gated"),
    CourseSpec(mechanism="gated", order="curriculum"),
    CourseSpec(mechanism="weakest", growth="gradual"),
    CourseSpec(mechanism="weakest", growth="gradual", order="curriculum"),
    CourseSpec(mechanism="additive", multi_kc=0.2),
)


def course_tables(courses: Sequence[CourseSpec] = COURSES) -> list[LossTable]:
    """The loss of each course, as ``learn`` computes it."""
    logs = (simulate_course(spec, seed).log for seed, spec in enumerate(courses))
    found = (study(log, "mastery", Constraints(), FitOptions(), Workers()).evidence for log in logs)
    return [LossTable(evidence.candidates, evidence.loss()) for evidence in found]


def run(seeds: int) -> None:
    """Print the race against the baselines and the ablations, and draw the plot."""
    tables = course_tables()
    ours = _run_variants(tables, seeds)
    whole, pruned = _run_rivals(tables, prune=False), _run_rivals(tables, prune=True)
    # Pruning reads every cell of the table once. Baselines that search all candidates do without it.
    charge = np.mean([np.isfinite(table.loss).sum() / len(table.loss) for table in tables])
    charged = {
        name: [Curve(run.evaluations + charge, run.best) for run in ours[name]] for name in (OURS, FIXED)
    }
    print(f"All candidates, with {charge:,.0f} evaluations added to ours for pruning\n")
    print(_race(charged[OURS], whole) + "\n")
    print("Pruned candidates, free to both sides\n\n" + _race(ours[OURS], pruned) + "\n")
    least = _least(ours | pruned, len(tables))
    print("Simulated courses\n\n" + _ablations(tables, ours, least) + "\n")
    shown = {name: _gaps(runs, least) for name, runs in (charged | whole).items()}
    plot_convergence(
        shown, np.arange(50.0, BUDGET + 1, 10), "Gap to the best loss, %", OUT / "search-answers.png"
    )
    hard = [family(30, np.random.default_rng(seed)) for family in (two_way, teams) for seed in range(5)]
    on_hard = _run_variants(hard, seeds)
    print("Hard tables\n\n" + _ablations(hard, on_hard, _least(on_hard, len(hard))))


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


def _run_variants(tables: list[LossTable], seeds: int) -> Runs:
    """``seeds`` runs with all agents and with none, and a third as many for each other ablation."""
    runs = {}
    for name, variant in variants().items():
        if name != PUBLISHED:
            rounds = max((seeds if name in (OURS, FIXED) else seeds // 3) // len(tables), 1)
            options = Options(additions=variant.additions)
            runs[name] = [
                run_agents(TableSearch(table, seed, options), variant.agents)
                for seed, table in enumerate(tables * rounds)
            ]
    return runs


def _run_rivals(tables: list[LossTable], prune: bool) -> Runs:
    return {
        name: [run_method(name, table_problem(table, prune), seed) for seed, table in enumerate(tables)]
        for name in [PUBLISHED, *BASELINES]
    }


def _least(methods: Runs, tables: int) -> list[float]:
    """The least loss that any run found on each table."""
    return [min(run.final for runs in methods.values() for run in runs[at::tables]) for at in range(tables)]


def _gaps(runs: list[Curve], least: list[float]) -> list[Curve]:
    """Each loss as a percentage of the way from the best graph to the empty one, whose loss is 0."""
    best = np.resize(least, len(runs))
    return [Curve(run.evaluations, 100 * (1 - run.best / low)) for run, low in zip(runs, best, strict=True)]


def _race(ours: list[Curve], rivals: Runs) -> str:
    """The evaluations with which each side first reached the best baseline's final loss."""
    rows = []
    for course, spec in enumerate(COURSES):
        ends = {name: runs[course] for name, runs in rivals.items()}
        goal = min(run.final for run in ends.values())
        theirs, name = min((run.to_reach(goal), name) for name, run in ends.items())
        mine = np.median([run.to_reach(goal) for run in ours[course :: len(COURSES)]])
        rows.append(
            [
                f"{spec.mechanism}, {spec.order}",
                name,
                f"{theirs:,.0f}",
                f"{mine:,.0f}",
                f"{mine / theirs:.2f}",
            ]
        )
    return markdown_table(["Course", "Best baseline", "Its evaluations", "Ours", "Ratio"], rows)


def _ablations(tables: list[LossTable], methods: Runs, least: list[float]) -> str:
    greedy = [Curve(np.zeros(1), np.array([total_loss(table, hill_climb(table))])) for table in tables]
    rows = []
    for name, runs in (methods | {GREEDY: greedy}).items():
        gaps = _gaps(runs, least)
        reached = [run.to_reach(0) for run in gaps]
        counts = [median_count(reached), median_count([run.evaluations[-1] for run in runs])]
        rows.append(
            [
                name,
                f"{np.isfinite(reached).sum()} of {len(runs)}",
                f"{abs(np.mean([run.final for run in gaps])):.2f}%",
                *([None, None] if name == GREEDY else counts),
            ]
        )
    return markdown_table(
        ["Method", "Best loss reached", "Mean gap", "Evaluations to it", "To the stop"], rows
    )
