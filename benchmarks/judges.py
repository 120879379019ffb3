"""What a model's opinions do to the graph of one class, with scripted judges in the model's place.

A scripted judge reads the true graph. It shows what kcgraph makes of opinions of a known quality, and says
nothing about any real model.
"""

from __future__ import annotations

import json
import random
from argparse import ArgumentParser
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

import kcgraph
from benchmarks.cases import FRESH
from benchmarks.common import markdown_table
from kcgraph.agents.backends.backend import Backend, Reply, Request
from kcgraph.agents.backends.mock import MockBackend
from kcgraph.data.frame import log_frame
from kcgraph.graphs.comparison import compare_edges
from kcgraph.simulator.courses import Course, simulate_course

CHOICES = ("first", "second", "neither")
JUDGES = {"right 75% of the time": 0.75, "random": 1 / 3, "contrary": 0.0}
FIRST_SEED = 5000


@dataclass
class ScriptedJudge:
    """Right with the chance ``accuracy``, and otherwise wrong in either way. It is equally sure of all.

    A judge that is never right reverses every true edge. The search's decisions are left to the rules.
    """

    truth: Collection[tuple[str, str]]
    accuracy: float
    seed: int = 0
    name: str = "scripted"

    def complete(self, request: Request) -> Reply:
        if request.prompt.task != "judge":
            return Reply(request.by_rule.model_dump_json())
        opinions = [
            {
                "pair": pair["pair"],
                "reason": "Scripted.",
                "prerequisite": self._verdict(pair["first"], pair["second"]),
                "confidence": 0.8,
            }
            for pair in request.prompt.data["pairs"]
        ]
        return Reply(json.dumps({"opinions": opinions}))

    def _verdict(self, first: str, second: str) -> str:
        rng = random.Random(f"{self.seed} {first} {second}")
        right = 0 if (first, second) in self.truth else 1 if (second, first) in self.truth else 2
        if rng.random() < self.accuracy:
            return CHOICES[right]
        if self.accuracy == 0 and right < 2:
            return CHOICES[1 - right]
        return CHOICES[(right + rng.choice((1, 2))) % 3]


def scores(course: Course, backend: Backend) -> tuple[float, float]:
    """The F1 of all edges, and of the supported ones."""
    edges = kcgraph.learn(log_frame(course.log), llm=backend).edges
    everything, supported = (
        compare_edges(some.select("prerequisite", "dependent").rows(), course.truth).f1
        for some in (edges, edges.filter(status="supported"))
    )
    return everything, supported


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10, help="courses of each of the four kinds")
    parser.add_argument("--students", type=int, default=60)
    args = parser.parse_args()
    specs = [replace(spec, kcs=12, students=args.students, answers=120) for spec in FRESH.values()]
    results = []
    for seed, spec in enumerate(specs * args.seeds, FIRST_SEED):
        course = simulate_course(spec, seed)
        judges = [ScriptedJudge(course.truth, accuracy, seed) for accuracy in JUDGES.values()]
        results.append([scores(course, MockBackend()), *(scores(course, judge) for judge in judges)])
    f1 = np.array(results)
    change = f1 - f1[:, :1]
    mean, error = change.mean(axis=0), change.std(axis=0, ddof=1) / np.sqrt(len(f1))
    header = ["Scripted judge", "F1, all edges", "Change (standard error)", "F1, supported", "Change"]
    rows = [
        [name, every, f"{mean[i, 0]:+.3f} ({error[i, 0]:.3f})", supported, f"{mean[i, 1]:+.3f}"]
        for i, (name, (every, supported)) in enumerate(zip(["none", *JUDGES], f1.mean(axis=0), strict=True))
    ]
    print(markdown_table(header, rows))


if __name__ == "__main__":
    main()
