"""Make a course whose graph is known."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from kcgraph.api.guards import check_not_negative
from kcgraph.data.frame import log_frame
from kcgraph.errors import KcgraphError
from kcgraph.files import PathLike, write_csv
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
    if out is not None:
        _check_replaceable(Path(out))
    course = simulate_course(CourseSpec(**settings), seed)
    truth = pl.DataFrame(course.truth, {"prerequisite": pl.String, "dependent": pl.String}, orient="row")
    simulation = Simulation(log_frame(course.log), truth)
    if out is not None:
        write_csv(simulation.log, Path(out, "log.csv"))
        write_csv(simulation.truth, Path(out, "truth.csv"))
    return simulation


def _check_replaceable(folder: Path) -> None:
    """An earlier simulation may be replaced, but not a real log or map that has the same name."""
    for name, start in (
        ("log.csv", rb"student,.*\ns0+,q\d+,k\d+"),
        ("truth.csv", rb"prereq.*\n(k\d+,k\d+\n|$)"),
    ):
        if (folder / name).exists():
            with (folder / name).open("rb") as file:
                if not re.match(start, file.read(200)):
                    raise KcgraphError(
                        f"{folder / name} was not simulated, and would be lost. Choose another folder."
                    )
