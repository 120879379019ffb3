"""How often the first root cause named is one: ``python -m benchmarks.diagnosis``.

A true root is a KC that the simulated student has not mastered, although they have mastered all its true
prerequisites. The diagnosis and the baselines see only the learned graph and the estimated mastery.
"""

import argparse

import numpy as np

import kcgraph
from benchmarks.common import markdown_table
from kcgraph.arrays import Bools, Floats, Ints
from kcgraph.data.frame import log_frame
from kcgraph.diagnosis.causes import CauseFinder
from kcgraph.diagnosis.whole_class import diagnose_class
from kcgraph.graphs.dag import Dag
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
METHODS = ("diagnose", "weakest KC", "weakest direct prerequisite")


def score(course: Course, run: Run) -> tuple[Floats, Floats]:
    """(methods,) The share of true roots, when asked about a student, and about each of their weak KCs."""
    graph = run.kc_graph
    truth = Dag(len(graph.kcs), [(graph.index[a], graph.index[b]) for a, b in course.truth])
    mastered = course.mastered.T
    is_root = ~mastered & np.array([mastered[parents].all(axis=0) for parents in truth.parents])
    finder = CauseFinder(graph, run.mastery)
    mastery = np.nan_to_num(np.hstack([block for _, block in finder.blocks(run.mastery)]), nan=1)

    position = {student: place for place, student in enumerate(course.log.students)}

    def hits(focus: int | None) -> Bools:
        """(methods, stuck students) A cause of one KC must also be that KC, or truly lead to it."""
        groups = diagnose_class(finder, run.mastery, focus, []).groups
        students = np.array([position[student] for group in groups for student in group.students], int)
        first = np.array([graph.index[group.kc] for group in groups for _ in group.students], int)
        named = np.array([first, *_baselines(graph.dag, mastery[:, students], focus)])
        leads_there = np.ones(truth.size, bool) if focus is None else _at_or_before(truth, focus)
        return is_root[named, students] & leads_there[named]

    return hits(None).mean(axis=1), np.hstack([hits(kc) for kc in range(truth.size)]).mean(axis=1)


def _baselines(dag: Dag, mastery: Floats, focus: int | None) -> tuple[Ints, Ints]:
    """The weakest KC (at or before ``focus``), and the weakest prerequisite of that KC (or of ``focus``)."""
    among = np.ones(dag.size, bool) if focus is None else _at_or_before(dag, focus)
    weakest = np.where(among[:, None], mastery, 2).argmin(axis=0)
    asked = weakest if focus is None else np.full_like(weakest, focus)
    direct = [
        min(dag.parents[kc] or [kc], key=column.__getitem__)
        for kc, column in zip(asked, mastery.T, strict=True)
    ]
    return weakest, np.array(direct, int)


def _at_or_before(dag: Dag, kc: int) -> Bools:
    return np.array([other == kc or dag.ancestors[kc] >> other & 1 for other in range(dag.size)], bool)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102, 103])
    seeds = parser.parse_args().seeds
    shares = []
    for spec in COURSES.values():
        courses = [simulate_course(spec, seed) for seed in seeds]
        runs = [kcgraph.learn(log_frame(course.log), unordered=not course.log.ordered) for course in courses]
        shares.append(
            np.mean([score(course, run) for course, run in zip(courses, runs, strict=True)], axis=0)
        )
    shares.append(np.mean(shares, axis=0))
    for part, question in enumerate(("Asked about a student", "Asked about one weak KC")):
        rows = [(name, *share[part]) for name, share in zip([*COURSES, "mean"], shares, strict=True)]
        print(markdown_table((question, *METHODS), rows), end="\n\n")


if __name__ == "__main__":
    main()
