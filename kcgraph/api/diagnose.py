"""Find why a student, or a class, is stuck."""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack

import polars as pl

from kcgraph.diagnosis.causes import CauseFinder
from kcgraph.diagnosis.student import StudentDiagnosis, diagnose_student
from kcgraph.diagnosis.whole_class import ClassDiagnosis, diagnose_class
from kcgraph.errors import KcgraphError
from kcgraph.files import PathLike
from kcgraph.graphs.lookup import KCLookup, did_you_mean
from kcgraph.kt.tables import mastery_table
from kcgraph.report.overview import left_out
from kcgraph.run import Run
from kcgraph.wording import counted, first_few

if TYPE_CHECKING:
    from kcgraph.data.read import LogOptions, LogSource

_NO_LIKELY_EDGE = (
    "No prerequisite in this run is likelier true than not, so no weak KC is traced to another. To get some, "
    "learn again with a rough map (--prior), a language model (--llm) or more students."
)


def diagnose(
    run: Run | PathLike,
    student: str | int | None = None,
    *,
    kc: str | int | None = None,
    log: LogSource | None = None,
    **options: Unpack[LogOptions],
) -> StudentDiagnosis | ClassDiagnosis:
    """One student's root causes and what they can practise next or, with no ``student``, the class's groups.

    ``kc``, an id or a name, limits this to the causes of one KC. With ``log``, its students are diagnosed in
    place of the run's, on the run's graph and model of mastery; ``options`` say how to read it.
    """
    if log is None and any(options.values()):
        raise KcgraphError("The options for reading a log need a new log: give it with --log.")
    run = Run.of(run)
    graph = run.kc_graph
    lookup = KCLookup(list(graph.index), {part.id: part.name for part in graph.kcs})
    focus = None if kc is None else lookup.find(str(kc))
    finder = CauseFinder(graph, run.mastery, run.overview.settings["threshold"])
    table, notes = (run.mastery, []) if log is None else _new_mastery(run, log, finder.threshold, options)
    if not finder.edges:
        notes.append(_NO_LIKELY_EDGE)
    if student is None:
        return diagnose_class(finder, table, focus, notes)
    rows = _rows_of(str(student), table, "run" if log is None else "log")
    return diagnose_student(finder, rows, focus, notes)


def _new_mastery(
    run: Run, source: LogSource, threshold: float, options: LogOptions
) -> tuple[pl.DataFrame, list[str]]:
    """The mastery table of a new log, and notes on how it was read."""
    from kcgraph.data.read import read_log

    if not run.overview.ordered:
        options = {**options, "unordered": True}
    log = read_log(source, **options)
    unseen = [kc for kc in log.kcs if kc not in run.kc_graph.index]
    if len(unseen) == len(log.kcs):
        raise KcgraphError(
            f"The log has none of the run's KCs. It has {first_few(unseen, 3)}, "
            f"and the run has {first_few(list(run.kc_graph.index), 3)}."
        )
    notes = [*log.reading.notes, *left_out(log.reading.dropped)]
    if unseen:
        notes.append(
            f"Left out {counted(len(unseen), 'KC')} that the run does not have: {first_few(unseen)}."
        )
    return mastery_table(run.tracer, log, threshold), notes


def _rows_of(student: str, table: pl.DataFrame, place: str) -> pl.DataFrame:
    rows = table.filter(pl.col("student") == student)
    if rows.is_empty():
        known = table["student"].unique(maintain_order=True).to_list()
        raise KcgraphError(f"The {place} has no student {student!r}. {did_you_mean(student, known)}")
    return rows
