"""The main job: a prerequisite graph from students' answers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from importlib import import_module
from threading import Thread
from typing import Any, NamedTuple, Unpack

import polars as pl

from kcgraph import __version__
from kcgraph.agents.backends.backend import Backend
from kcgraph.agents.backends.registry import open_backend
from kcgraph.agents.caller import Caller, open_caller
from kcgraph.agents.question import in_background
from kcgraph.agents.settings import DEFAULT_MAX_CALLS
from kcgraph.agents.team import Agent, Steering
from kcgraph.arrays import Pair
from kcgraph.data.log import AnyLog
from kcgraph.data.read import LogOptions, LogSource
from kcgraph.data.sampling import examples
from kcgraph.data.sufficiency import THIN_STUDENTS, answers_per_kc, require_enough
from kcgraph.data.table import TableSource
from kcgraph.errors import check_not_negative
from kcgraph.evidence.edges import described
from kcgraph.evidence.effects import Measured, measure
from kcgraph.evidence.held_out import HeldOut
from kcgraph.files import PathLike
from kcgraph.graphs.constraints import Constraints, RoughMap
from kcgraph.graphs.edge_list import EdgeSource
from kcgraph.graphs.graph import KC, STATUSES, KCGraph
from kcgraph.inference import Inference, Job, held_out, infer, recurrence
from kcgraph.kt.registry import DEFAULT_TRACER, MASTERED, check_threshold, tracer_class
from kcgraph.kt.tracer import FitOptions
from kcgraph.progress import Progress, silent
from kcgraph.report.overview import Overview
from kcgraph.review.pairs import pair_table
from kcgraph.run import Run, run_output
from kcgraph.workers import Workers, open_workers


class _Settings(NamedTuple):
    """Those that a run records."""

    seed: int
    tracer: str
    threshold: float
    repeats: int


def learn(
    log: LogSource,
    out: PathLike | None = None,
    *,
    items: TableSource | None = None,
    prior: EdgeSource | None = None,
    require: EdgeSource | None = None,
    forbid: EdgeSource | None = None,
    verdicts: EdgeSource | None = None,
    threshold: float = MASTERED,
    tracer: str | None = None,
    device: str = "cpu",
    llm: str | Backend = "mock",
    base_url: str | None = None,
    max_calls: int = DEFAULT_MAX_CALLS,
    temperature: float | None = None,
    prompts: PathLike | None = None,
    agents: Mapping[str, Agent | None] | None = None,
    population: int | None = None,
    generations: int | None = None,
    ap: float | None = None,
    pf: float | None = None,
    nf: float | None = None,
    langsmith: bool = False,
    seed: int = 0,
    resume: bool = False,
    repeats: int = 0,
    cluster: str | None = None,
    progress: Progress = silent,
    **options: Unpack[LogOptions],
) -> Run:
    """Learn which KCs depend on which, and write the run folder ``out`` if it is given.

    ``log`` is a path, several paths, a folder, or a pandas or Polars frame. The keywords are the command's
    flags, and ``agents`` replaces an agent by name or, with None, turns it off. ``resume`` changes nothing:
    a model's replies in ``out`` are always reused. The same input and seed give the same graph.
    """
    check_not_negative(seed=seed, repeats=repeats)
    check_threshold(threshold)
    tracer_class(tracer := tracer or DEFAULT_TRACER)
    steering = Steering.of(population, generations, ap, pf, nf, prompts, agents, langsmith)
    inputs = [log, items, prior, require, forbid, verdicts, *options.values()]
    lock = nullcontext() if out is None else run_output(out, inputs).locked()
    backend = open_backend(llm, base_url)
    with lock, open_workers(cluster) as workers:
        # LangGraph takes half a second to load, which it can do while Polars reads.
        Thread(target=import_module, args=["kcgraph.agents.machine"]).start()
        progress("Reading the answers")
        answers = workers.read_log(log, options, progress)
        require_enough(answers)
        job = _job(answers, items, prior, require, forbid, verdicts)
        job = replace(job, seed=seed, device=device, steering=steering)
        asking: dict[str, Any] = {
            "fingerprint": job.fingerprint,
            "folder": out,
            "progress": progress,
            "temperature": temperature,
        }
        with open_caller(backend, None, max_calls, **asking) as caller:
            inference = infer(job, workers, caller, progress)
            caller.require_answers()
            run = _described(
                job, inference, caller, _Settings(seed, tracer, threshold, repeats), workers, progress
            )
            del answers, job, inference  # Writing needs their memory.
            if out is not None:
                progress("Writing the results")
                run.save(out)
    return run


def _described(
    job: Job, inference: Inference, caller: Caller, settings: _Settings, workers: Workers, progress: Progress
) -> Run:
    """Trace mastery on the graph that was found, and test that graph."""
    tested = in_background(partial(held_out, job, inference, workers))
    progress("Tracing mastery")
    options = FitOptions(job.seed, job.device, progress)
    measured = measure(job.log, inference.chances, settings.tracer, settings.threshold, options, workers)
    recurs = None
    if settings.repeats:
        progress(f"Repeating the run {settings.repeats} times, on random halves of the students")
        recurs = recurrence(job, settings.repeats, workers)
    return Run(
        _graph(job, inference, measured, recurs),
        _overview(job, inference, caller, settings, tested.result()),
        measured.mastery,
        pl.DataFrame(inference.outcome.history),
        caller.transcript,
        measured.tracer,
        pairs=pair_table(inference.loss, inference.verdicts, job.log.kcs),
    )


def _job(
    log: AnyLog,
    items: TableSource | None,
    prior: EdgeSource | None,
    require: EdgeSource | None,
    forbid: EdgeSource | None,
    verdicts: EdgeSource | None,
) -> Job:
    """Read what the user gave beside the log."""
    names: Sequence[str] = [log.kc_names.get(kc, kc) for kc in log.kcs]
    descriptions, notes = None, [*log.reading.notes]
    if items is not None:
        from kcgraph.naming.glossary import name_log_kcs

        named = name_log_kcs(items, examples(log))
        names, descriptions, notes = named.names, named.descriptions, [*notes, named.note]
    by_id = dict(zip(log.kcs, names, strict=True))
    constraints = Constraints.read(require, forbid, log.kcs, by_id, verdicts)
    rough = RoughMap({}, ()) if prior is None else RoughMap.read(prior, log.kcs, by_id)
    log = replace(log, reading=replace(log.reading, notes=(*notes, *rough.notes)))
    return Job(log, names, descriptions, constraints, prior=rough.confidence)


def _graph(
    job: Job, inference: Inference, measured: Measured, recurs: Mapping[Pair, float] | None
) -> KCGraph:
    """The KCs and edges by id, with their figures."""
    ids, students = job.log.kcs, dict(measured.mastery["kc"].value_counts().iter_rows())
    answers = answers_per_kc(job.log).tolist()
    kcs = tuple(
        KC(kc, name, students.get(kc, 0), count, thin=students.get(kc, 0) < THIN_STUDENTS)
        for kc, name, count in zip(ids, job.names, answers, strict=True)
    )
    edges = [
        replace(
            edge, **vars(measured.effects[pair]), recurrence=None if recurs is None else recurs.get(pair, 0.0)
        )
        for pair, edge in zip(
            inference.edges, described(inference.loss, inference.verdicts, inference.edges, ids), strict=True
        )
    ]
    return KCGraph(kcs, tuple(sorted(edges, key=lambda edge: STATUSES.index(edge.status))))


def _overview(
    job: Job, inference: Inference, caller: Caller, settings: _Settings, tested: HeldOut | None
) -> Overview:
    log, loss, outcome = job.log, inference.loss, inference.outcome
    constraints = {
        name: [[log.kcs[kc] for kc in pair] for pair in getattr(job.constraints, name)]
        for name in ("required", "forbidden")
    }
    return Overview(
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
        held_out=tested,
        empty_reason=loss.answers.reason,
        model_use=caller.model_use,
        settings=settings._asdict() | {"bar": loss.bar} | constraints,
        provenance={"kcgraph": __version__, "answers_sha256": job.answers_digest},
        twins=[[log.kcs[a], log.kcs[b], kind] for (a, b), kind in loss.answers.twins.items()],
        weights={source: [round(weight, 2) for weight in trust] for source, trust in loss.trust.items()},
    )
