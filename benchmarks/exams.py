"""Maps of exams: small ones with one item a KC beside inductive item tree analysis (IITA), and large ones.

python -m benchmarks.exams [--seeds 10]
"""

from __future__ import annotations

import argparse
from collections.abc import Callable
from dataclasses import replace

import networkx as nx
import numpy as np
import polars as pl

import kcgraph
from benchmarks.cases import Case, simulated
from benchmarks.common import markdown_table
from benchmarks.peers import Edges
from kcgraph.arrays import Bools, Floats, sigmoid
from kcgraph.data.build import build_log
from kcgraph.data.log import Log, log_frame
from kcgraph.graphs.comparison import compare_edges
from kcgraph.simulator.courses import simulate_course
from kcgraph.simulator.spec import CourseSpec

FIRST_SEED = 2000
"""Lower seeds were in view during development."""
STUDENTS = 90
IITA_FORMS = ("original", "corrected", "minimized")


def iita(right: Bools, form: str) -> Bools:
    """(items, items) The quasi-order that IITA picks for (students, items) results: row precedes column.

    The original form is Schrepp's (1999, 2003), and the other two are Sargin and Ünlü's (2009).
    """
    counterexamples = (~right).T.astype(float) @ right
    solved = np.maximum(right.sum(axis=0), 1e-9)
    return min(
        _inductive_orders(counterexamples),
        key=lambda order: _misfit(order, counterexamples, solved, len(right), form),
    )


def _inductive_orders(counterexamples: Floats) -> list[Bools]:
    """Nested quasi-orders: each adds the pairs with one more counterexample that keep it transitive."""
    orders = [counterexamples == 0]
    for level in np.unique(counterexamples)[1:]:
        added = (counterexamples <= level) & ~orders[-1]
        while True:
            order = orders[-1] | added
            has, lacks = order.astype(float), (~order).astype(float)
            intransitive = added & (lacks @ has.T + has.T @ lacks > 0)
            if not intransitive.any():
                break
            added &= ~intransitive
        orders.append(order)
    return orders


def _misfit(order: Bools, counterexamples: Floats, solved: Floats, students: int, form: str) -> float:
    """The squared error of the counterexamples that a quasi-order expects: ``base + slope * error rate``."""
    pairs = ~np.eye(len(order), dtype=bool)
    implied, converse = order & pairs, order.T & ~order
    if not implied.any():
        return np.inf
    first, second = solved[:, None], solved[None, :]
    independent = (1 - first / students) * second
    if form == "original":
        base, slope = np.where(implied, 0, independent), np.where(implied, second, -independent)
    else:
        base = np.select([implied, converse], [0, second - first], independent)
        slope = np.select([implied, converse], [second, first], 0)
    rest, slope = (counterexamples - base)[pairs], slope[pairs]
    rate = (
        rest @ slope / (slope @ slope) if form == "minimized" else (counterexamples / second)[implied].mean()
    )
    return float(np.sum((rest - rate * slope) ** 2))


def _random_order(items: int, density: float, rng: np.random.Generator) -> Bools:
    """(items, items) The paths of a random graph whose edges go from a lower index to a higher one."""
    graph = nx.DiGraph(np.triu(rng.random((items, items)) < density, 1))
    return nx.to_numpy_array(nx.transitive_closure_dag(graph), range(items), weight=None) > 0


def _uniform_states(order: Bools, rng: np.random.Generator) -> Bools:
    """(students, items) Knowledge states, each as likely as any other that the order allows."""
    states = np.zeros((1, len(order)), bool)
    for item in range(len(order)):
        grown = states[states[:, order[:, item]].all(axis=1)]
        grown[:, item] = True
        states = np.vstack([states, grown])
    return rng.choice(states, STUDENTS)


def _learned_states(order: Bools, rng: np.random.Generator) -> Bools:
    """(students, items) Each student has learned a random number of items, each when ready for it."""
    states = np.zeros((STUDENTS, len(order)), bool)
    learned = rng.integers(len(order) + 1, size=STUDENTS)
    for step in range(len(order)):
        ready = ~states & ~(~states @ order)
        states[np.arange(STUDENTS), (ready * rng.random(ready.shape)).argmax(axis=1)] |= step < learned
    return states


def _able_states(order: Bools, rng: np.random.Generator) -> Bools:
    """(students, items) A strong general ability sets the chance of each item that a student is ready for."""
    level = rng.uniform(0.5, 2.5, len(order)) + 1.5 * rng.normal(size=(STUDENTS, 1))
    return ~((rng.random(level.shape) > sigmoid(level)) @ (order | np.eye(len(order), dtype=bool)))


def local_independence(
    states: Callable[[Bools, np.random.Generator], Bools], density: float, slip: float, guess: float
) -> Callable[[int], Case]:
    """Exams from the basic local independence model. Items' slips and guesses vary around these means."""

    def exam(seed: int) -> Case:
        rng = np.random.default_rng(seed)
        order = _random_order(rng.integers(10, 31), density, rng)
        known = states(order, rng)
        slips, guesses = rng.uniform(0.3, 1.7, (2, len(order))) * [[slip], [guess]]
        right = rng.random(known.shape) < np.where(known, 1 - slips, guesses)
        names = rng.permutation([f"k{item:02}" for item in range(len(order))])
        student, item = np.indices(right.shape).reshape(2, -1)
        columns = {"student": student.astype(str), "item": names[item], "kc": names[item]}
        log = build_log(pl.DataFrame({**columns, "correct": right.ravel() * 1.0}), ordered=False)
        return Case("", log, [(str(names[a]), str(names[b])) for a, b in np.argwhere(order)])

    return exam


def own_simulator(seed: int) -> Case:
    """An exam of 10 to 30 items from kcgraph's simulator, whose prerequisites leak."""
    spec = CourseSpec(order="sitting", students=STUDENTS, items_per_kc=1)
    course = simulate_course(replace(spec, kcs=10 + seed * 8 % 21), seed)
    return Case("", course.log, list(course.truth))


SMALL = {
    "chain, slip and guess 0.1": local_independence(_uniform_states, 1, 0.1, 0.1),
    "dense order, 0.05": local_independence(_uniform_states, 0.5, 0.05, 0.05),
    "dense order, 0.15": local_independence(_uniform_states, 0.5, 0.15, 0.15),
    "sparse order, 0.1": local_independence(_uniform_states, 0.2, 0.1, 0.1),
    "learning paths, slip 0.15, guess 0.03": local_independence(_learned_states, 0.4, 0.15, 0.03),
    "strong ability, slip 0.08, guess 0.2": local_independence(_able_states, 0.3, 0.08, 0.2),
    "kcgraph's simulator": own_simulator,
}


EXAM = CourseSpec(order="sitting")
NO_EDGES = replace(EXAM, mechanism="none")
LARGE = {
    "gated": EXAM,
    "gated, 40% multi-KC items": replace(EXAM, multi_kc=0.4),
    "gated, topics": replace(EXAM, topics=1.5),
    "gated, 12 KCs, 100 students": replace(EXAM, kcs=12, students=100),
    "weakest, gradual": replace(EXAM, mechanism="weakest", growth="gradual"),
    "none": NO_EDGES,
    "none, strong topics": replace(NO_EDGES, topics=3),
    "none, strong topics, gradual": replace(NO_EDGES, topics=3, growth="gradual"),
}


def _results(log: Log) -> Bools:
    """(students, kcs) Of a log with one answer for each student and KC."""
    right = np.zeros((len(log.students), len(log.kcs)), bool)
    right[log.student, log.tag_kc] = log.correct > 0.5
    return right


def _edges(log: Log, order: Bools) -> Edges:
    return [(log.kcs[a], log.kcs[b]) for a, b in np.argwhere(order) if a != b]


def iita_edges(log: Log, form: str) -> Edges:
    """The pairs of IITA's quasi-order."""
    return _edges(log, iita(_results(log), form))


def _learn(log: Log) -> tuple[Edges, Edges]:
    """All edges, and the supported ones."""
    edges = kcgraph.learn(log_frame(log), unordered=True).edges
    pairs = ("prerequisite", "dependent")
    return edges.select(pairs).rows(), edges.filter(status="supported").select(pairs).rows()


def _small_scores(case: Case) -> list[float]:
    solved = _results(case.log).sum(axis=0)
    peers = [*(iita_edges(case.log, form) for form in IITA_FORMS), _edges(case.log, solved[:, None] > solved)]
    return [compare_edges(edges, case.truth).reachability.f1 for edges in [_learn(case.log)[0], *peers]]


def _large_scores(case: Case) -> list[float]:
    drawn, supported = (compare_edges(edges, case.truth) for edges in _learn(case.log))
    return [drawn.f1, supported.f1, supported.found, supported.found - supported.shared]


def main() -> None:
    """Print both tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10, help="small exams a row; large ones get a third")
    seeds = range(FIRST_SEED, FIRST_SEED + parser.parse_args().seeds)
    small = {name: [_small_scores(exam(seed)) for seed in seeds] for name, exam in SMALL.items()}
    large = {
        name: list(map(_large_scores, simulated(name, spec, seeds[::3]))) for name, spec in LARGE.items()
    }
    for header, scores in (
        (["F1 over paths", "kcgraph", *(f"IITA, {form}" for form in IITA_FORMS), "easier first"], small),
        (["Exam", "F1, all edges", "F1, supported", "Supported", "Of them false"], large),
    ):
        rows = [[name, *np.mean(values, axis=0).tolist()] for name, values in scores.items()]
        print(markdown_table(header, rows), end="\n\n")


if __name__ == "__main__":
    main()
