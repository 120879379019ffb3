"""The graph that ``learn`` finds with each tracer, and how often its mastery matches the hidden state.

python -m benchmarks.tracing_graph [--models NAME ...] [--seeds N]
"""

import argparse
from itertools import product

import numpy as np
import polars as pl

import kcgraph
from benchmarks.common import markdown_table
from kcgraph.data.frame import log_frame
from kcgraph.kt.ids import positions
from kcgraph.kt.registry import TRACERS
from kcgraph.simulator.courses import Course, simulate_course
from kcgraph.simulator.spec import CourseSpec

SIZE = {"kcs": 10, "students": 300, "answers": 100, "multi_kc": 0.2}
SPECS = [
    CourseSpec(mechanism="gated", growth="sudden", **SIZE),
    CourseSpec(mechanism="weakest", growth="gradual", **SIZE),
    CourseSpec(mechanism="none", **SIZE),
]


def measure(course: Course, model: str) -> tuple[float, int, float]:
    """The F1 of supported edges, their number, and the accuracy of final mastery."""
    # A simulated student writes no code, so the code models get a line that tells them nothing.
    run = kcgraph.learn(log_frame(course.log).with_columns(code=pl.lit("x = 1")), tracer=model)
    scores, mastery = kcgraph.compare(run, list(course.truth), status="supported"), run.mastery
    student, kc = positions(mastery["student"], course.log.students), positions(mastery["kc"], course.log.kcs)
    return (
        scores.f1,
        scores.found,
        np.mean((mastery["mastery"].to_numpy() >= 0.5) == course.mastered[student, kc]),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=list(TRACERS))
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    courses = [simulate_course(spec, seed) for spec, seed in product(SPECS, range(args.seeds))]
    rows = []
    for model in args.models:
        figures = np.reshape([measure(course, model) for course in courses], (len(SPECS), args.seeds, -1))
        f1, found, accuracy = figures.mean(axis=1).T
        rows.append(
            [f"`{model}`", f"{f1[0]:.2f}", f"{f1[1]:.2f}", f"{found[2]:.1f}", f"{accuracy.mean():.2f}"]
        )
    print(markdown_table(["Tracer", "F1, gated", "F1, weakest", "Edges, none true", "Mastery right"], rows))


if __name__ == "__main__":
    main()
