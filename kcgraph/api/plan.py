"""Plan a class's next lesson."""

import re
from typing import Unpack

import polars as pl

from kcgraph.data.log import Log
from kcgraph.data.read import LogOptions, LogSource, read_log
from kcgraph.errors import KcgraphError
from kcgraph.files import OutputFolder, PathLike, write_csv
from kcgraph.graphs.edge_list import EdgeSource
from kcgraph.kt.registry import MASTERED, check_threshold
from kcgraph.planning import GROUP_SIZE
from kcgraph.planning.curriculum import read_curriculum
from kcgraph.planning.lesson import TABLES, Plan, plan_lesson
from kcgraph.planning.page import class_page
from kcgraph.report.overview import left_out

PAGE_FILE = "class.html"
MAX_STUDENTS = 10_000
MAX_CELLS = 1_000_000
"""Students times KCs."""


def plan(
    log: LogSource,
    out: PathLike | None = None,
    *,
    map: EdgeSource | None = None,
    group_size: int = GROUP_SIZE,
    threshold: float = MASTERED,
    **options: Unpack[LogOptions],
) -> Plan:
    """Plan the next lesson, and write ``class.html`` and each table as CSV in ``out`` if it is given.

    ``map`` is an edge list or a run. Its likely edges are the only ones used, and it may hold KCs that the
    log lacks. No group has more than ``group_size`` students.
    """
    check_threshold(threshold)
    if group_size < 1:
        raise KcgraphError(f"--group-size must be 1 or more, not {group_size}.")
    files = [PAGE_FILE, *(f"{name}.csv" for name in TABLES)]
    output = None if out is None else OutputFolder(out, "plan", files, [log, map, *options.values()])
    answers = read_log(log, **options)
    graph, warnings = read_curriculum(map, answers)
    _refuse_too_large(len(answers.students), len(graph.kcs))
    result = plan_lesson(answers, graph, group_size, threshold, *_remarks(answers, warnings))
    if output is not None:
        with output.writing() as staged:
            (staged / PAGE_FILE).write_text(class_page(result), encoding="utf-8", newline="\n")
            for name in TABLES:
                table = getattr(result, name).with_columns(pl.col(pl.List(pl.String)).list.join("; "))
                write_csv(table, staged / f"{name}.csv")
    return result


def _refuse_too_large(students: int, kcs: int) -> None:
    if students > MAX_STUDENTS or students * kcs > MAX_CELLS:
        raise KcgraphError(
            f"There are {students:,} students and {kcs:,} skills. A plan takes up to {MAX_STUDENTS:,} "
            f"students, and {MAX_CELLS:,} students times skills. Give the answers of fewer classes, or "
            "use `kcgraph learn` and `kcgraph diagnose`."
        )


def _remarks(log: Log, warnings: list[str]) -> tuple[list[str], list[str]]:
    """The warnings, and the notes on how the log was read, in a teacher's words."""
    notes = [*log.reading.notes, *left_out(log.reading.dropped)]
    notes = [re.sub(r"(?<!')\bKC(?=s?\b(?!'))", "skill", note) for note in notes]
    if "item" in log.reading.columns and set(log.kcs) <= set(log.items):
        untagged = (
            "The questions have no skills, so each stands as a skill of its own, and one answer says little. "
            "List each question's skill in a sheet, and add `--qmatrix FILE`."
        )
        warnings = [untagged, *warnings]
    return warnings, notes
