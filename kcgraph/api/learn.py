"""The main job: a prerequisite graph from students' answers."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Unpack

import numpy as np
import polars as pl

from kcgraph import __version__
from kcgraph.agents.backends.backend import Backend
from kcgraph.agents.backends.registry import open_backend
from kcgraph.agents.judge import Opinion
from kcgraph.agents.session import Session
from kcgraph.agents.settings import DEFAULT_MAX_CALLS
from kcgraph.api.guards import check_not_negative
from kcgraph.arrays import Pair
from kcgraph.data.log import Log
from kcgraph.data.read import LogOptions, LogSource, read_log
from kcgraph.data.sufficiency import THIN_STUDENTS, require_enough
from kcgraph.data.table import TableSource
from kcgraph.evidence.answers.no_support import empty_reason
from kcgraph.evidence.answers.study import default_tracer
from kcgraph.evidence.assembly import Link
from kcgraph.evidence.effects import Effect, effects_and_mastery
from kcgraph.evidence.held_out import held_out_gain
from kcgraph.files import PathLike
from kcgraph.graphs.constraints import Constraints
from kcgraph.graphs.edge_list import EdgeSource
from kcgraph.graphs.graph import KC, STATUSES, Edge, KCGraph
from kcgraph.inference import Inference, Job, infer, recurrence, training_edges
from kcgraph.kt.registry import tracer_class
from kcgraph.progress import Progress, silent
from kcgraph.report.overview import Overview
from kcgraph.run import TRANSCRIPT_FILE, Run, check_out
from kcgraph.workers import Workers, open_workers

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
        job = Job(answers, names, tracer or default_tracer(answers), descriptions, constraints, seed, device)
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
            inference = infer(job, workers, session, progress)
            run = _describe(job, inference, session, repeats, workers, progress)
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


def _describe(
    job: Job, inference: Inference, session: Session, repeats: int, workers: Workers, progress: Progress
) -> Run:
    """Measure the graph that was found, and each student's mastery."""
    log, studied, outcome, links = job.log, inference.study, inference.outcome, inference.links
    progress("Measuring each edge's effect")
    effects, mastery = effects_and_mastery(log, studied.tracer, [link.pair for link in links], workers)
    recurs = held_out = None
    if repeats:
        progress(f"Repeating the run {repeats} times, on random halves of the students")
        recurs = recurrence(job, repeats, workers)
    if len(studied.students[1]):
        held_out = held_out_gain(log, studied.students, studied.tracer, training_edges(job, studied))
    graph = KCGraph(_kcs(job, mastery), _edges(job, links, effects, inference.opinions, recurs))
    overview = Overview(
        format=log.reading.format,
        students=len(log.students),
        answers=len(log),
        ordered=log.ordered,
        dropped=dict(log.reading.dropped),
        notes=list(log.reading.notes),
        stop=outcome.stop,
        generations=outcome.generations,
        evaluations=outcome.evaluations,
        loss=round(outcome.loss, 3),
        held_out=held_out,
        empty_reason=empty_reason(log, graph, studied.evidence.refusal),
        model_use=session.model_use,
        settings=_settings(job, repeats, studied.evidence.penalty),
        provenance={"kcgraph": __version__, "answers_sha256": job.answers_digest},
    )
    return Run(graph, overview, mastery, pl.DataFrame(outcome.history), session.transcript, studied.tracer)


def _kcs(job: Job, mastery: pl.DataFrame) -> tuple[KC, ...]:
    students = dict(mastery["kc"].value_counts().iter_rows())
    answers = np.bincount(job.log.tag_kc, minlength=len(job.names)).tolist()
    return tuple(
        KC(kc, name, students.get(kc, 0), count, thin=students.get(kc, 0) < THIN_STUDENTS)
        for kc, name, count in zip(job.log.kcs, job.names, answers, strict=True)
    )


def _edges(
    job: Job,
    links: list[Link],
    effects: Mapping[Pair, Effect],
    opinions: Mapping[Pair, Opinion],
    recurs: Mapping[Pair, float] | None,
) -> tuple[Edge, ...]:
    edges = []
    for link in sorted(links, key=lambda link: (STATUSES.index(link.status), link.pair)):
        opinion = opinions.get(link.pair)
        edge = Edge(
            job.log.kcs[link.pair[0]],
            job.log.kcs[link.pair[1]],
            link.status,
            link.confidence,
            link.basis,
            link.direction_known,
            **asdict(effects[link.pair]),
            model_opinion=None if opinion is None else opinion.strength,
            model_reason="" if opinion is None else opinion.reason,
            recurrence=None if recurs is None else recurs.get(link.pair, 0.0),
        )
        edges.append(edge)
    return tuple(edges)


def _settings(job: Job, repeats: int, penalty: float) -> dict[str, object]:
    constraints = {
        name: [[job.log.kcs[kc] for kc in pair] for pair in pairs]
        for name, pairs in (("required", job.constraints.required), ("forbidden", job.constraints.forbidden))
    }
    return {
        "seed": job.seed,
        "tracer": job.tracer,
        "repeats": repeats,
        "penalty": round(penalty, 3),
    } | constraints
