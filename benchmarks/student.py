"""``Student``: the answers that ``next(goal)`` needs to reach a goal, and the time of an update.

python -m benchmarks.student [--seeds N ...] [--pybkt PYTHON]

New simulated students each get a goal that has a prerequisite and that they lack. A policy picks a KC, they
answer one of its items, and so on until they truly know the goal. Every policy sees the same estimates.
"""

import argparse
import time
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np

import kcgraph
from benchmarks.common import OUT, markdown_table, measured
from benchmarks.diagnosis import on_true_graph
from kcgraph.api.student import Student
from kcgraph.data.log import log_frame
from kcgraph.run import Run
from kcgraph.simulator.courses import Course, simulate_course
from kcgraph.simulator.spec import CourseSpec

EARLIER, NEW, MOST_ANSWERS = 1000, 60, 400
COURSES = {
    "gated, random order": CourseSpec(students=EARLIER + NEW),
    "gated, curriculum": CourseSpec(students=EARLIER + NEW, order="curriculum"),
}

Policy = Callable[[Student, str, list[str]], str]
"""From a student, their goal, and the KCs that it may choose from in the course's order."""


def follow_next(student: Student, goal: str, kcs: list[str]) -> str:
    return next((step.kc for step in student.next(goal)), goal)


def weakest_first(student: Student, goal: str, kcs: list[str]) -> str:
    return min(kcs, key=student.mastery().__getitem__)


def course_order(student: Student, goal: str, kcs: list[str]) -> str:
    """It moves on once a KC is mastered, and goes no further than the goal."""
    states = student.states()
    return next((kc for kc in kcs[: kcs.index(goal)] if states[kc] != "mastered"), goal)


def mean_answers(course: Course, run: Run, policy: Policy, only_ancestors: bool = False) -> float:
    """Over the new students. With ``only_ancestors``, the policy is told which KCs lead to the goal."""
    cohort, ids, truth = copy(course.cohort), course.kc_ids, nx.DiGraph(course.truth)
    cohort.skill, cohort.rng = cohort.start.copy(), np.random.default_rng(0)
    dependents = [ids.index(kc) for kc, parents in truth.in_degree if parents]
    goals = {s: cohort.rng.choice([k for k in dependents if not cohort.skill[s, k]]) for s in range(-NEW, 0)}
    students, item, total = {s: Student(run) for s in goals}, np.zeros(len(cohort.skill), int), 0
    on_the_way = {kc: {kc, *nx.ancestors(truth, kc)} if only_ancestors else set(ids) for kc in truth}
    choices = {kc: [other for other in ids if other in allowed] for kc, allowed in on_the_way.items()}
    for _ in range(MOST_ANSWERS):
        if not goals:
            break
        chosen = {s: policy(students[s], ids[goal], choices[ids[goal]]) for s, goal in goals.items()}
        for s, kc in chosen.items():
            item[s] = cohort.rng.choice(np.flatnonzero(cohort.item_kcs[:, 0] == ids.index(kc)))
        correct = cohort.answer(item)
        cohort.learn(item)
        for s, kc in chosen.items():
            students[s].update(kc, correct[s], course.item_ids[item[s]])
        total += len(goals)
        goals = {s: goal for s, goal in goals.items() if not cohort.skill[s, goal]}
    return total / NEW


def policies(spec: CourseSpec, seed: int) -> list[float]:
    """The columns of the table, for one course."""
    course = simulate_course(spec, seed)
    course = replace(course, log=course.log.of_students(np.arange(EARLIER)))
    learned = kcgraph.learn(log_frame(course.log))
    true = on_true_graph(learned, course)
    simple = [(weakest_first, False), (course_order, False), (course_order, True)]
    return [
        *(mean_answers(course, run, follow_next) for run in (true, learned)),
        *(mean_answers(course, true, *policy) for policy in simple),
    ]


def update_times(pybkt: str | None) -> list[list[object]]:
    """Microseconds of CPU for an answer, on the same log."""
    frame = log_frame(simulate_course(CourseSpec(students=100, answers=100)).log)
    run, rows = kcgraph.learn(frame), frame["student", "kc", "correct", "item"].rows()
    times: list[list[object]] = []
    for name, reads in (("`update`", False), ("`update`, then `predict`", True)):
        students, start = {student: Student(run) for student in frame["student"]}, time.process_time()
        for student, kc, correct, item in rows:
            students[student].update(kc, correct, item)
            if reads:
                students[student].predict(kc)
        times.append([name, f"{1e6 * (time.process_time() - start) / len(rows):.0f}"])
    if pybkt:
        OUT.mkdir(exist_ok=True)
        frame.write_csv(OUT / "roster.csv")
        peer = measured([pybkt, Path(__file__).with_name("student_pybkt.py"), OUT / "roster.csv"])
        times.append(["pyBKT's `Roster.update_state`", peer.output.strip()])
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="*", default=[101, 102, 103])
    parser.add_argument("--pybkt", help="the Python of an environment that has pyBKT")
    args = parser.parse_args()
    header = [
        "Course",
        "next, true graph",
        "next, learned",
        "Weakest first",
        "Course order",
        "Order, ancestors",
    ]
    rows = [
        [name, *(f"{mean:.0f}" for mean in np.mean([policies(spec, seed) for seed in args.seeds], axis=0))]
        for name, spec in COURSES.items()
        if args.seeds
    ]
    print(markdown_table(header, rows), end="\n\n")
    print(markdown_table(["One answer", "Microseconds"], update_times(args.pybkt)))


if __name__ == "__main__":
    main()
