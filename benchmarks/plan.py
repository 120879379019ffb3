"""``kcgraph plan`` on simulated classes, through the command: ``python -m benchmarks.plan``.

Each class answers three questions on each of 12 KCs, and the command is given the true map. For flukes the
class then sits a second quiz with no learning in between, so that every change that is reported is false.
"""

import argparse
import contextlib
import io
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.common import markdown_table, measured
from kcgraph.cli.main import main as kcgraph
from kcgraph.data.log import log_frame
from kcgraph.simulator.courses import Course, simulate_course
from kcgraph.simulator.spec import CourseSpec

KCS = 12
CLASSES = {12: 60, 30: 30, 60: 15}
"""How many classes of each size are simulated."""


def write_class(folder: Path, students: int, quizzes: int, seed: int) -> tuple[Course, list[str]]:
    """A course whose quizzes each have three questions on each KC, and the command that plans its lesson."""
    spec = CourseSpec(kcs=KCS, students=students, order="sitting", items_per_kc=3 * quizzes)
    course = simulate_course(spec, seed)
    quiz = pl.format("Quiz {}", (pl.col("item").rank("dense").over("kc") + 2) // 3)
    log_frame(course.log).with_columns(quiz=quiz).write_csv(folder / "log.csv")
    pl.DataFrame(course.truth, ["prerequisite", "dependent"], orient="row").write_csv(folder / "map.csv")
    log, given_map, out = (str(folder / name) for name in ("log.csv", "map.csv", "plan"))
    return course, ["plan", log, "--map", given_map, "--out", out]


def planned(folder: Path, command: list[str], *tables: str) -> list[pl.DataFrame]:
    """Run the command, and read some of its tables."""
    with contextlib.redirect_stdout(io.StringIO()):
        if kcgraph(command):
            raise RuntimeError(f"{command} failed")
    return [pl.read_csv(folder / "plan" / f"{name}.csv") for name in tables]


def counts(folder: Path, students: int, seed: int) -> dict[str, int]:
    """What went right and wrong in one class."""
    course, command = write_class(folder, students, 1, seed)
    table, groups = planned(folder, command, "students", "groups")
    table, truth = table.sort("student", "kc"), course.mastered.ravel()
    unknown = (table["state"] == "unknown").to_numpy()
    wrong = (table["state"] == "mastered").to_numpy() != truth
    is_root = ~course.mastered
    for prerequisite, dependent in course.truth:
        is_root[:, course.log.kcs.index(dependent)] &= course.mastered[:, course.log.kcs.index(prerequisite)]
    found = table.with_columns(is_root=is_root.ravel())
    lowest = found.join(groups, "student", "semi").sample(fraction=1, shuffle=True, seed=seed)
    lowest = lowest.sort("success_rate", maintain_order=True).unique("student", keep="first")
    (changes,) = planned(folder, write_class(folder, students, 2, seed)[1], "changes")
    return {
        "unknown is wrong": int((wrong | unknown).sum()),
        "unknown is weak": int(wrong.sum()),
        "percent correct": int(((table["success_rate"].to_numpy() > 0.5) != truth).sum()),
        "grouped": len(groups),
        "on a root": int(groups.join(found, ["student", "kc"])["is_root"].sum()),
        "lowest is a root": int(lowest["is_root"].sum()),
        "flukes": changes["student"].count(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=7000)
    seed, rows = parser.parse_args().seed, []
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for students, classes in CLASSES.items():
            seeds = seed + 100 * students + np.arange(classes)
            total = pl.DataFrame([counts(folder, students, one) for one in seeds]).sum().row(0, named=True)
            verdicts = [
                total[key] / total["percent correct"] for key in ("unknown is wrong", "unknown is weak")
            ]
            roots = [total[key] / total["grouped"] for key in ("on a root", "lowest is a root")]
            rows.append([students, *verdicts, *roots, total["flukes"] / (classes * students * KCS)])
        header = ["Students", "Wrong verdicts, with unknown wrong", "With unknown weak"]
        header += ["Grouped on a true root cause", "By lowest score", "Flukes per comparison"]
        print(markdown_table(header, rows), end="\n\n")
        rows = []
        for students in (60, 600, 6000):
            usage = measured([sys.executable, "-m", "kcgraph", *write_class(folder, students, 5, seed)[1]])
            rows.append([students, usage.cpu_seconds, usage.megabytes])
        print(markdown_table(["Students, five quizzes", "CPU seconds", "MB"], rows))


if __name__ == "__main__":
    main()
