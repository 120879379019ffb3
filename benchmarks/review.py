"""Whether ``audit`` and ``explain`` can be believed: their verdicts, intervals and numbers of students.

python -m benchmarks.review [DATA] [--seeds 2]
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import numpy as np
import polars as pl

import kcgraph
from benchmarks.cases import GATED, NULLS, WEAKEST, simulated
from benchmarks.common import markdown_table
from benchmarks.peers import Edges
from kcgraph.data.log import Log
from kcgraph.data.read import read_log
from kcgraph.graphs.edge_list import read_edges

FIRST_SEED = 1000
"""Lower seeds were in view during development."""
KCS, ANSWERS = 12, 96
COURSES = {
    "gated": GATED,
    "gated, curriculum": replace(GATED, order="curriculum"),
    "weakest, curriculum": replace(WEAKEST, order="curriculum"),
    "exam": replace(GATED, order="sitting"),
}
SIZES = [40 * 2**step for step in range(7)]
REAL = "assist09-named", "junyi-ordered"


def audited(log: Log, edges: Edges) -> pl.DataFrame:
    """The findings on the edges, in their order."""
    return kcgraph.audit(log, edges).edges.head(len(edges))


def no_prerequisites(seeds: range) -> Iterator[dict[str, object]]:
    """The share of all pairs that are called supported, and whose interval covers 0."""
    for name, spec in NULLS.items():
        findings = pl.concat(
            audited(case.log, list(permutations(case.log.kcs, 2)))
            for students in (60, 600)
            for case in simulated(name, replace(spec, kcs=KCS, answers=ANSWERS, students=students), seeds)
        )
        covers = (findings["effect_low"] <= 0) & (findings["effect_high"] >= 0)
        yield {
            "course": name,
            "supported": (findings["verdict"] == "supported").mean(),
            "covers 0": covers.mean(),
        }


def students_needed(seeds: range) -> Iterator[dict[str, object]]:
    """Of the true edges that a small class leaves open, the share supported once the class has grown."""
    for name, spec in COURSES.items():
        outcomes = []
        for case in simulated(name, replace(spec, kcs=KCS, answers=ANSWERS, students=SIZES[-1]), seeds):
            audits = [audited(case.log.of_students(np.arange(size)), case.truth) for size in SIZES]
            supported = np.array([audit["verdict"] == "supported" for audit in audits])
            for audit in audits[:3]:
                open_edges = audit.with_row_index().filter(verdict="cannot tell")
                for edge, students, more in open_edges.select("index", "students", "more_students").rows():
                    outcomes.append(_outcome(supported[:, edge], students, more))
        means = pl.DataFrame(outcomes, infer_schema_length=None).mean().row(0, named=True)
        yield {"course": name, "open edges": len(outcomes)} | means


def _outcome(supported: Sequence[bool], students: int, more: int | None) -> dict[str, float | None]:
    """Support at the simulated size that is nearest to each."""
    outcome: dict[str, float | None] = {"called unrealistic": float(more is None)}
    for label, share in (("a quarter as many more", 0.25), ("as many more as said", 1)):
        distances = np.abs(np.log(np.array(SIZES) / (students + share * (more or 0))))
        outcome[label] = None if more is None else float(supported[distances.argmin()])
    return outcome


def wrong_maps(data: Path) -> Iterator[dict[str, object]]:
    """The share of edges that are called supported: of a reference map, its reverse, and a shuffled one."""
    for name in REAL:
        log = read_log(data / name / "log.parquet")
        truth = read_edges(data / name / "truth.csv").pairs
        other = dict(
            zip(log.kcs, np.random.default_rng(FIRST_SEED).permutation(log.kcs).tolist(), strict=True)
        )
        maps = {
            "reference": truth,
            "reversed": [(b, a) for a, b in truth],
            "shuffled": [(other[a], other[b]) for a, b in truth],
        }
        findings = audited(log, sorted({edge for edges in maps.values() for edge in edges}))
        supported = set(findings.filter(verdict="supported").select("prerequisite", "dependent").rows())
        yield {"log": name} | {kind: len(supported & set(edges)) / len(edges) for kind, edges in maps.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="the folder of benchmark data")
    parser.add_argument("--seeds", type=int, default=2)
    args = parser.parse_args()
    seeds = range(FIRST_SEED, FIRST_SEED + args.seeds)
    for rows in (no_prerequisites(seeds), students_needed(seeds), wrong_maps(args.data) if args.data else ()):
        if table := list(rows):
            print(markdown_table(list(table[0]), [list(row.values()) for row in table]), end="\n\n")


if __name__ == "__main__":
    main()
