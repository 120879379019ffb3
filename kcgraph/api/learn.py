"""The main job: a prerequisite graph from students' answers."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Unpack

from kcgraph.agents.backends.backend import Backend
from kcgraph.agents.backends.registry import open_backend
from kcgraph.agents.session import Session
from kcgraph.agents.settings import DEFAULT_MAX_CALLS
from kcgraph.api.guards import check_not_negative
from kcgraph.data.log import Log
from kcgraph.data.read import LogOptions, LogSource, read_log
from kcgraph.data.sufficiency import require_enough
from kcgraph.data.table import TableSource
from kcgraph.evidence.study import default_tracer
from kcgraph.files import PathLike
from kcgraph.graphs.constraints import Constraints
from kcgraph.graphs.edge_list import EdgeSource
from kcgraph.kt.registry import tracer_class
from kcgraph.learning.cluster import open_workers
from kcgraph.learning.job import Job
from kcgraph.learning.pipeline import run_job
from kcgraph.progress import Progress, silent
from kcgraph.runs.folder import TRANSCRIPT_FILE, check_out
from kcgraph.runs.run import Run

UNFINISHED = ".unfinished"


def learn(
    log: LogSource,
    out: PathLike | None = None,
    *,
    items: TableSource | None = None,
    require: EdgeSource | None = None,
    forbid: EdgeSource | None = None,
    tracer: str | None = None,
    device: str = "cpu",
    llm: str | Backend = "mock",
    base_url: str | None = None,
    max_calls: int = DEFAULT_MAX_CALLS,
    langsmith: bool = False,
    seed: int = 0,
    resume: bool = False,
    repeats: int = 0,
    cluster: str | None = None,
    progress: Progress = silent,
    **options: Unpack[LogOptions],
) -> Run:
    """Learn which KCs depend on which, and write the run folder ``out`` if it is given.

    ``log`` is a path, several paths, a folder, or a pandas or Polars frame. ``items`` has text from which to
    name KCs. ``require`` and ``forbid`` are edges that the graph must and must not have. ``repeats`` reruns
    on that many random halves of the students, to give each edge's recurrence. ``cluster`` is the address
    of a Dask scheduler. The same answers and seed give the same graph.
    """
    check_not_negative(seed=seed, repeats=repeats)
    if out is not None:
        check_out(out)
    if tracer is not None:
        tracer_class(tracer)
    backend = open_backend(llm, base_url)
    with open_workers(cluster) as workers:
        progress("Reading the answers")
        answers = read_log(log, **options)
        require_enough(answers)
        answers, names, descriptions = _named(answers, items)
        constraints = Constraints.read(
            require, forbid, answers.kcs, dict(zip(answers.kcs, names, strict=True))
        )
        job = Job(
            answers,
            names,
            descriptions,
            constraints,
            tracer or default_tracer(answers),
            seed,
            device,
            repeats,
        )
        with _work_folder(out) as folder:
            session = Session(
                backend,
                folder,
                job.fingerprint,
                seed=seed,
                max_calls=max_calls,
                resume=resume,
                finished=None if out is None else Path(out, TRANSCRIPT_FILE),
                langsmith=langsmith,
                progress=progress,
            )
            run = run_job(job, session, workers, progress)
            if out is not None:
                progress("Writing the results")
                run.save(out)
    return run


def _named(log: Log, items: TableSource | None) -> tuple[Log, Sequence[str], Sequence[str] | None]:
    """The log with a note on its names, and each KC's name and description."""
    if items is None:
        return log, [log.kc_names.get(kc, kc) for kc in log.kcs], None
    from kcgraph.naming.glossary import name_log_kcs

    named = name_log_kcs(items, log)
    reading = replace(log.reading, notes=(*log.reading.notes, named.note))
    return replace(log, reading=reading), named.names, named.descriptions


@contextmanager
def _work_folder(out: PathLike | None) -> Iterator[Path]:
    """Where the checkpoint goes. Inside a run folder it outlives a failure, for ``resume``."""
    if out is None:
        with TemporaryDirectory() as scratch:
            yield Path(scratch)
    else:
        yield Path(out, UNFINISHED)
        shutil.rmtree(Path(out, UNFINISHED))
