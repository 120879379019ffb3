"""Make a course whose graph is known."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from kcgraph.data.log import log_frame
from kcgraph.errors import check_not_negative
from kcgraph.files import OutputFolder, PathLike, write_csv
from kcgraph.simulator.courses import simulate_course
from kcgraph.simulator.spec import CourseSpec


@dataclass(frozen=True, eq=False)
class Simulation:
    """A simulated log, and the graph behind it."""

    log: pl.DataFrame
    """``student, item, kc, correct, time``. One sitting has no ``time``."""
    truth: pl.DataFrame
    """``prerequisite, dependent``"""

    def summary(self) -> str:
        """The size of the course, in a sentence."""
        return (
            f"Simulated {len(self.log):,} answers by {self.log['student'].n_unique():,} students, "
            f"from a graph of {len(self.truth):,} edges."
        )


def simulate(out: PathLike | None = None, *, seed: int = 0, **settings: Any) -> Simulation:
    """Simulate a course, and write ``log.csv`` and ``truth.csv`` in ``out`` if it is given.

    ``settings`` are the fields of :class:`kcgraph.simulator.spec.CourseSpec`.
    """
    check_not_negative(seed=seed)
    output = None if out is None else OutputFolder(out, "simulate", ("log.csv", "truth.csv"))
    course = simulate_course(CourseSpec(**settings), seed)
    truth = pl.DataFrame(course.truth, {"prerequisite": pl.String, "dependent": pl.String}, orient="row")
    simulation = Simulation(log_frame(course.log), truth)
    if output is not None:
        with output.writing() as staged:
            write_csv(simulation.log, staged / "log.csv")
            write_csv(simulation.truth, staged / "truth.csv")
    return simulation
