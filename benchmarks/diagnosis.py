"""How often the first root cause named is one: ``python -m benchmarks.diagnosis``.

A true root is a KC that the simulated student has not mastered, although they have mastered all its true
prerequisites. The cases are the students with a weak KC. The true model names the likeliest root among the
KCs that the student attempted; it is slow, and is scored on the first students only.
"""

import argparse
from dataclasses import replace

import numpy as np
import polars as pl

import kcgraph
from benchmarks.common import markdown_table
from kcgraph.data.log import log_frame
from kcgraph.graphs.graph import Edge, KCGraph
from kcgraph.kt.proficiency import ProficiencyTracer
from kcgraph.kt.tables import mastery_table
from kcgraph.kt.tracer import FitOptions, positions
from kcgraph.run import Run
from kcgraph.simulator.courses import Course, simulate_course
from kcgraph.simulator.spec import CourseSpec

COURSES = {
    "gated, random order": CourseSpec(),
    "gated, curriculum": CourseSpec(order="curriculum"),
    "gated, slow learning": CourseSpec(learning_rate=0.1),
    "weakest, gradual": CourseSpec(mechanism="weakest", growth="gradual"),
    "weakest, sudden, curriculum": CourseSpec(mechanism="weakest", order="curriculum"),
    "additive, adaptive": CourseSpec(mechanism="additive", order="adaptive"),
    "gated, forgetting, multi-KC": CourseSpec(forgetting=0.02, multi_kc=0.3),
    "one sitting": CourseSpec(order="sitting"),
    "one class (60 students, 12 KCs)": CourseSpec(kcs=12, students=60, answers=120),
}
ORACLE_STUDENTS = 150


def on_true_graph(run: Run, course: Course) -> Run:
    """The run as it would be had ``learn`` found exactly the true edges."""
    edges = tuple(Edge(*edge, "required", 1.0, "user") for edge in course.truth)
    tracer = ProficiencyTracer.fit(
        course.log, FitOptions(edges=dict.fromkeys(course.truth, 1.0), root_causes=True)
    )
    graph = KCGraph(run.kc_graph.kcs, edges)
    return replace(run, kc_graph=graph, fitted=tracer, mastery=mastery_table(tracer, course.log))


def first_causes(run: Run) -> pl.DataFrame:
    """``student, kc``"""
    rows = [(student, group.kc) for group in kcgraph.diagnose(run).groups for student in group.students]
    return pl.DataFrame(rows, ["student", "kc"], orient="row")


def shares_right(course: Course, run: Run) -> list[float]:
    """For diagnose, the weakest KC, diagnose on the true graph, and the true model."""
    log, is_root = course.log, ~course.mastered
    for prerequisite, dependent in course.truth:
        is_root[:, log.kcs.index(dependent)] &= course.mastered[:, log.kcs.index(prerequisite)]
    weakest = run.mastery.filter(state="weak").sort("mastery").unique("student", keep="first")
    answers = (first_causes(run), weakest, first_causes(on_true_graph(run, course)))
    named = [
        (positions(table["student"], log.students), positions(table["kc"], log.kcs)) for table in answers
    ]
    return [*(is_root[cells].mean() for cells in named), _true_model(course, np.sort(named[0][0]))]


def _true_model(course: Course, students: np.ndarray) -> float:
    """Its expected share of true roots, which is less noisy than the share itself."""
    if course.cohort.spec.growth != "sudden":
        return np.nan
    from benchmarks.diagnosis_oracle import root_chances

    def best(student: int) -> float:
        return root_chances(course, student)[course.log.of_students(np.array([student])).tag_kc].max()

    return float(np.mean([best(student) for student in students[:ORACLE_STUDENTS].tolist()]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102, 103])
    seeds, rows = parser.parse_args().seeds, []
    for name, spec in COURSES.items():
        courses = [simulate_course(spec, seed) for seed in seeds]
        runs = [kcgraph.learn(log_frame(course.log), unordered=not course.log.ordered) for course in courses]
        rows.append([name, *np.mean(list(map(shares_right, courses, runs)), axis=0)])
    figures = np.array([row[1:] for row in rows])
    rows += [
        ["mean", *figures.mean(axis=0)],
        ["mean, sudden growth", *figures[~np.isnan(figures[:, -1])].mean(0)],
    ]
    print(markdown_table(["Course", "diagnose", "Weakest KC", "diagnose, true graph", "True model"], rows))


if __name__ == "__main__":
    main()
