"""The search on made-up tables: against the exact optimum, against greedy hill climbing, and timed."""

import time

import numpy as np

from benchmarks.common import markdown_table
from benchmarks.paper.methods import run_agents
from benchmarks.paper.tables import FAMILIES, course_like, exact_loss, total_loss
from kcgraph.optimizer.climb import hill_climb
from kcgraph.optimizer.search import TableSearch


def exactness(seeds: int) -> None:
    """Print how often each search finds the optimum."""
    rows = []
    for name, family in FAMILIES.items():
        row: list[object] = [name]
        for nodes, count in ((10, 3 * seeds), (16, seeds // 2)):
            ours = greedy = 0
            for seed in range(count):
                table = family(nodes, np.random.default_rng([seed, nodes]))
                goal = exact_loss(table) + 1e-6
                ours += run_agents(TableSearch(table, seed)).final <= goal
                greedy += total_loss(table, hill_climb(table)) <= goal
            row += [f"{ours} of {count}", f"{greedy} of {count}"]
        rows.append(row)
    print(markdown_table(["Tables", "10 nodes: kcgraph", "greedy", "16 nodes: kcgraph", "greedy"], rows))


def speed() -> None:
    """Print the time of a whole search, agents included, as the median of three tables."""
    rows = []
    for nodes in (30, 116, 1000, 5000):
        measured = []
        for seed in range(3):
            table = course_like(nodes, np.random.default_rng([seed, nodes]))
            started = time.process_time()
            curve = run_agents(TableSearch(table, seed))
            seconds = time.process_time() - started
            measured.append(
                [seconds, len(curve.best) - 1, total_loss(table, hill_climb(table)) - curve.final]
            )
        seconds, generations, lead = np.median(measured, axis=0)
        rows.append([f"{nodes:,}", f"{seconds:.2f}", int(generations), f"{abs(lead):.1f}"])
    print(markdown_table(["Nodes", "CPU seconds", "Generations", "Loss below greedy"], rows))
