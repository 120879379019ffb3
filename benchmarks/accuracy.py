"""How right the graphs are, beside the peers; how far their confidence holds; and how much data they need."""

from __future__ import annotations

from argparse import ArgumentParser
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from pathlib import Path
from statistics import mean

import numpy as np

import kcgraph
from benchmarks import cases
from benchmarks.cases import Case, Edges
from benchmarks.common import markdown_table
from benchmarks.peers import PEERS, Peer
from kcgraph.data.log import Log, log_frame
from kcgraph.data.read import read_log
from kcgraph.data.sampling import shuffled
from kcgraph.graphs.comparison import compare_edges
from kcgraph.graphs.graph import Edge

CONFIDENCE_BANDS = (0, 0.2, 0.4, 0.6, 0.8, 0.9, 1.01)
SPLITS = 20
CLASS_SIZES = (30, 60, 120, 300, 1000)


@dataclass(frozen=True)
class Result:
    """One case's graph, and the peers'."""

    name: str
    truth: Edges
    edges: tuple[Edge, ...]
    peers: dict[str, Edges]

    def score(self, found: Edges) -> float:
        """Directed F1 or, where there are no true edges, the number found."""
        return compare_edges(found, self.truth).f1 if self.truth else len(found)


def pairs(edges: Iterable[Edge], status: str | None = None) -> Edges:
    return [(edge.prerequisite, edge.dependent) for edge in edges if status in (None, edge.status)]


def learned(log: Log) -> tuple[Edge, ...]:
    return kcgraph.learn(log).kc_graph.edges


def run(courses: Iterable[Case], peers: Mapping[str, Peer]) -> list[Result]:
    results = []
    for case in courses:
        able = {name: peer for name, peer in peers.items() if len(case.log.kcs) <= peer.most_kcs}
        found = {name: peer.edges(log_frame(case.log)) for name, peer in able.items()}
        results.append(Result(case.name, case.truth, learned(case.log), found))
    return results


def scores_table(results: list[Result], peers: Iterable[str]) -> str:
    by_name = defaultdict(list)
    for result in results:
        by_name[result.name].append(result)
    rows = []
    for name, group in by_name.items():
        supported = [result.score(pairs(result.edges, "supported")) for result in group]
        is_false = [pair not in result.truth for result in group for pair in pairs(result.edges, "supported")]
        has_truth = bool(group[0].truth)
        figures = [
            mean(supported),
            min(supported) if has_truth else max(supported),
            mean(is_false) if has_truth and is_false else None,
            mean(result.score(pairs(result.edges)) for result in group),
            *(
                mean(r.score(r.peers[peer]) for r in group) if peer in group[0].peers else None
                for peer in peers
            ),
        ]
        rows.append(
            [name, *(None if x is None else f"{x:.2f}" if has_truth else f"{x:.3g}" for x in figures)]
        )
    return markdown_table(["Case", "Supported", "Worst", "False share", "All edges", *peers], rows)


def calibration_table(results: list[Result]) -> str:
    marks = np.array(
        [(e.confidence, (e.prerequisite, e.dependent) in r.truth) for r in results for e in r.edges]
    )
    rows = []
    for low, high in pairwise(CONFIDENCE_BANDS):
        if len(band := marks[(marks[:, 0] >= low) & (marks[:, 0] < high)]):
            rows.append([f"{low} to {min(high, 1)}", len(band), *(f"{x:.2f}" for x in band.mean(axis=0))])
    return markdown_table(["Confidence", "Edges", "Mean confidence", "Share true"], rows)


def halves_table(log: Log, first_seed: int) -> str:
    agreement, recurs = [], []
    for seed in range(first_seed, first_seed + SPLITS):
        halves = [learned(log.of_students(half)) for half in np.array_split(shuffled(log, seed), 2)]
        agreement.append(compare_edges(*map(pairs, halves)).f1)
        recurs += [
            p in pairs(other) for one, other in (halves, halves[::-1]) for p in pairs(one, "supported")
        ]
    header = ["Splits", "Mean F1 between halves", "Worst", "Supported edges", "In the other half's graph"]
    return markdown_table(header, [[SPLITS, mean(agreement), min(agreement), len(recurs), sum(recurs)]])


def class_sizes(seeds: range) -> Iterable[Case]:
    for students in CLASS_SIZES:
        for spec in cases.FRESH.values():
            small = replace(spec, kcs=12, students=students, answers=120)
            yield from cases.simulated(f"12 KCs, {students:,} students", small, seeds)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the benchmark data folder; without it, simulations only")
    parser.add_argument("--seeds", type=int, default=3, help="courses of each simulated kind")
    parser.add_argument("--first-seed", type=int, default=9000)
    parser.add_argument("--no-peers", action="store_true")
    args = parser.parse_args()
    seeds, peers = range(args.first_seed, args.first_seed + args.seeds), {} if args.no_peers else PEERS
    sections = {
        "Simulated courses": chain(*(cases.simulated(*case, seeds) for case in cases.SIMULATED.items())),
        "Class size": class_sizes(seeds),
    } | ({"Stored courses": cases.stored(args.data)} if args.data else {})
    every: list[Result] = []
    for title, courses in sections.items():
        results = run(courses, peers)
        every += results
        print(f"## {title}\n\n{scores_table(results, peers)}\n", flush=True)
    print(f"## Calibration\n\n{calibration_table(every)}\n", flush=True)
    if args.data:
        assist = read_log(args.data / "assist09/train.csv.gz")
        print(f"## Halves of assist09\n\n{halves_table(assist, args.first_seed)}")


if __name__ == "__main__":
    main()
