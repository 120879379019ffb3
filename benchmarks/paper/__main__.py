"""What ``kcgraph experiment`` leaves out: the paper's baseline optimizers, and the search of loss tables.

python -m benchmarks.paper race|additions|speed DATA [--seeds 5]
"""

import argparse
import time
from dataclasses import fields
from pathlib import Path

import numpy as np

import kcgraph
from benchmarks.common import markdown_table
from benchmarks.paper.baselines import BASELINES, run_baseline
from benchmarks.paper.tables import course_like, teams, total_loss, two_way
from benchmarks.real_logs import real_logs
from kcgraph.evidence.loss import Loss
from kcgraph.evidence.source import fitted_defaults
from kcgraph.experiments.problems import EVALUATIONS, BlackBox, Truth
from kcgraph.graphs.constraints import Constraints
from kcgraph.optimizer.climb import hill_climb
from kcgraph.optimizer.controls import Additions, Options
from kcgraph.optimizer.search import TableSearch
from kcgraph.optimizer.table import LossTable

SWITCHED = {"kcgraph": Additions(), "Algorithm 1 as published": Additions.none()} | {
    f"`{each.name}` off": Additions(**{each.name: False}) for each in fields(Additions)[2:]
}
"""The first two additions are for a black box, and ``kcgraph experiment`` has variants without them."""


def race(data: Path, seeds: int) -> str:
    """The mean loss in the paper's setting, with directions searched and with directions given."""
    file = data / "neurips22" / "adj_matrix.npy"
    truths, losses = Truth.read(file).graphs, {}
    for given in (False, True):
        ours = kcgraph.experiment(file, seeds=seeds, variants=["full", "published"], directions_given=given)
        for variant, loss in ours.means.select("variant", "loss").iter_rows():
            losses.setdefault(variant, []).append(loss)
        boxes = [BlackBox.of(truths[seed % len(truths)], seed, given) for seed in range(seeds)]
        for name in BASELINES:
            runs = [run_baseline(name, box, EVALUATIONS, seed) for seed, box in enumerate(boxes)]
            losses.setdefault(name, []).append(np.mean(runs))
    rows = [[name, *(f"{loss:.1%}" for loss in own)] for name, own in losses.items()]
    return markdown_table(["Method", "Directions searched", "Directions given"], rows)


def additions(data: Path, seeds: int) -> str:
    """The share of the best known graph's gain that each search misses, and its generations."""
    groups = {"Real logs": list(_real_tables(data).values())}
    for name, family in (("Two-way", two_way), ("Teams", teams)):
        groups[name] = [family(120, np.random.default_rng([seed, 120])) for seed in range(seeds)]
    columns = {}
    for group, tables in groups.items():
        outcomes = [
            [TableSearch(table, seed, Options(additions=own)).run() for seed, table in enumerate(tables)]
            for own in SWITCHED.values()
        ]
        losses = [[outcome.loss for outcome in row] for row in outcomes]
        losses.append([total_loss(table, hill_climb(table)) for table in tables])
        gaps = [f"{gap:.2%}" for gap in np.mean(1 - losses / np.min(losses, axis=0), axis=1)]
        lengths = [f" ({np.mean([outcome.generations for outcome in row]):.0f})" for row in outcomes]
        columns[group] = [gap + length for gap, length in zip(gaps, [*lengths, ""], strict=True)]
    names = [*SWITCHED, "Greedy climbing"]
    return markdown_table(["Search", *columns], zip(names, *columns.values(), strict=True))


def speed(data: Path, seeds: int) -> str:
    """The time of a search with no agents, as the median over the seeds."""
    made_up = {f"Course-like, {kcs:,}": course_like(kcs, np.random.default_rng(kcs)) for kcs in (116, 1000)}
    rows = []
    for name, table in (_real_tables(data) | made_up).items():
        runs = []
        for seed in range(seeds):
            started = time.process_time()
            search = TableSearch(table, seed)
            outcome = search.run()
            runs.append([time.process_time() - started, outcome.generations, outcome.loss])
        seconds, generations, loss = np.median(runs, axis=0)
        is_proved = np.isclose(loss, search.evolution.bound)
        rows.append([name, len(table.loss), seconds, int(generations), "yes" if is_proved else "no"])
    return markdown_table(["Table", "KCs", "CPU seconds", "Generations", "Proved optimal"], rows)


def _real_tables(data: Path) -> dict[str, LossTable]:
    return {
        name: Loss.of(real.evidence, Constraints(), fitted_defaults()).table()
        for name, real in real_logs(data).items()
    }


def main() -> None:
    """Print one benchmark's table."""
    benchmarks = {each.__name__: each for each in (race, additions, speed)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.paper", description=__doc__)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("data", type=Path, help="the folder that holds neurips22/ and the real logs")
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    print(benchmarks[args.benchmark](args.data, args.seeds))


if __name__ == "__main__":
    main()
