"""Make a course whose graph is known."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from kcgraph.data.course_spec import CourseSpec
from kcgraph.data.frame import log_frame
from kcgraph.data.simulate import simulate_course
from kcgraph.files import PathLike, write_csv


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

    ``settings`` are the fields of :class:`kcgraph.data.course_spec.CourseSpec`.
    """
    course = simulate_course(CourseSpec(**settings), seed)
    truth = pl.DataFrame(course.truth, {"prerequisite": pl.String, "dependent": pl.String}, orient="row")
    simulation = Simulation(log_frame(course.log), truth)
    if out is not None:
        write_csv(simulation.log, Path(out, "log.csv"))
        write_csv(simulation.truth, Path(out, "truth.csv"))
    return simulation
