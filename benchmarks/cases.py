"""The courses on which graphs are scored. A case gives logs with their true edges."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.peers import Edges
from kcgraph.data.log import Log
from kcgraph.data.read import read_log
from kcgraph.graphs.edge_list import read_edges
from kcgraph.simulator.courses import simulate_course
from kcgraph.simulator.spec import CourseSpec

GATED = CourseSpec()
WEAKEST = CourseSpec(mechanism="weakest", growth="gradual")
LARGE = CourseSpec(kcs=116, students=2000, answers=500, order="curriculum")

FRESH = {
    "gated, random order": GATED,
    "gated, curriculum": replace(GATED, order="curriculum"),
    "weakest, random order": WEAKEST,
    "weakest, curriculum": replace(WEAKEST, order="curriculum"),
}
OTHER = {
    "gated, adaptive order": replace(GATED, order="adaptive"),
    "gated, forgetting": replace(GATED, forgetting=0.05),
    "gated, partial credit": replace(GATED, partial_credit=True),
    "gated, 40% multi-KC items": replace(GATED, multi_kc=0.4),
    "gated, half the learning rate": replace(GATED, learning_rate=0.15),
    "gated, gradual growth": replace(GATED, growth="gradual"),
    "gated, gradual growth, curriculum": replace(GATED, growth="gradual", order="curriculum"),
    "weakest, sudden growth": replace(WEAKEST, growth="sudden"),
    "weakest, sudden growth, curriculum": replace(WEAKEST, growth="sudden", order="curriculum"),
    "weakest, multi-KC, forgetting": replace(WEAKEST, multi_kc=0.4, forgetting=0.05, order="curriculum"),
    "weakest, topic abilities": replace(WEAKEST, topics=1),
    "additive": replace(WEAKEST, mechanism="additive"),
    "additive, sudden growth, curriculum": replace(GATED, mechanism="additive", order="curriculum"),
    "gated, topic abilities": replace(GATED, order="curriculum", topics=1),
    "gated, 100 answers a student": replace(GATED, answers=100, order="curriculum"),
}
BIG = {
    "116 KCs, gated": LARGE,
    "116 KCs, weakest": replace(LARGE, mechanism="weakest", growth="gradual"),
}
EXAMS = {
    "exam": replace(GATED, order="sitting"),
    "exam, 40% multi-KC items": replace(GATED, order="sitting", multi_kc=0.4),
    "exam, weakest, gradual": replace(WEAKEST, order="sitting"),
}
NULLS = {
    "none, random order": replace(GATED, mechanism="none"),
    "none, gradual, curriculum": replace(WEAKEST, mechanism="none", order="curriculum"),
    "none, gradual, adaptive": replace(WEAKEST, mechanism="none", order="adaptive"),
    "none, multi-KC, forgetting": replace(GATED, mechanism="none", multi_kc=0.4, forgetting=0.05),
    "none, topic abilities": replace(GATED, mechanism="none", topics=1.5),
    "none, topic abilities, curriculum": replace(WEAKEST, mechanism="none", order="curriculum", topics=1.5),
    "none, exam": replace(GATED, mechanism="none", order="sitting"),
}
SIMULATED = FRESH | OTHER | BIG | EXAMS | NULLS


@dataclass(frozen=True, eq=False)
class Case:
    """One log. Only the scoring may read ``truth``."""

    name: str
    log: Log
    truth: Edges


def simulated(name: str, spec: CourseSpec, seeds: range) -> Iterator[Case]:
    """A course for each seed."""
    for seed in seeds:
        course = simulate_course(spec, seed)
        yield Case(name, course.log, list(course.truth))


def stored(data: Path) -> Iterator[Case]:
    """The courses of the benchmark data folder. Those of ``pkt`` share a name."""
    for folder in [
        *sorted(data.glob("simulated/*")),
        *sorted(data.glob("pkt/*")),
        data / "ecpe",
        data / "junyi",
    ]:
        if folder.name == "ecpe":
            log = read_log(folder / "responses.csv", qmatrix=folder / "qmatrix.csv")
        else:
            log = read_log(folder / "log.csv.gz", unordered=folder.name in ("exam", "junyi"))
        name = "pkt" if folder.parent.name == "pkt" else folder.name
        yield Case(name, log, read_edges(folder / "truth.csv").pairs)
