"""The steps of ``learn``, in order."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from functools import partial

import numpy as np
import polars as pl

from kcgraph import __version__
from kcgraph.agents.background import in_background
from kcgraph.agents.judge import Opinion
from kcgraph.agents.session import Session
from kcgraph.data.shards import Workers
from kcgraph.data.sufficiency import THIN_STUDENTS
from kcgraph.evidence.evidence import HeldOut, Pair, Question
from kcgraph.evidence.held_out import held_out_gain
from kcgraph.evidence.pathways import pathway_edges
from kcgraph.evidence.study import Study, study
from kcgraph.evidence.traced import Effect, effects_and_mastery
from kcgraph.graphs.assembly import Link, assemble
from kcgraph.graphs.graph import KC, STATUSES, Edge, KCGraph
from kcgraph.graphs.prior import pairs_to_judge
from kcgraph.kt.tracer import FitOptions
from kcgraph.learning.emptiness import empty_reason
from kcgraph.learning.job import Job
from kcgraph.learning.unaided import loss_table, recurrence
from kcgraph.optimizer.climb import hill_climb
from kcgraph.progress import Progress
from kcgraph.runs.record import Overview, Record
from kcgraph.runs.run import Run


def run_job(job: Job, session: Session, workers: Workers, progress: Progress) -> Run:
    """Gather the evidence, search it under the agents, and describe the graph that is found."""
    log, constraints = job.log, job.constraints
    question = Question(constraints.required, constraints.forbidden)
    studied = study(log, job.tracer, question, FitOptions(job.seed, job.device, progress), workers)
    evidence = studied.evidence

    opinions = (
        session.judge(pairs_to_judge(evidence), job.names, job.descriptions) if session.has_model else {}
    )
    strengths = {pair: opinion.strength for pair, opinion in opinions.items()}
    pathways = in_background(partial(pathway_edges, log))
    progress("Searching for the best graph")
    outcome = session.search(loss_table(evidence, constraints.required), job.names, job.descriptions)
    links = assemble(evidence, outcome.edges, pathways.result(), constraints, strengths)

    progress("Measuring each edge's effect")
    effects, mastery = effects_and_mastery(log, studied.tracer, [link.pair for link in links], workers)
    recurs = None
    if job.repeats:
        progress(f"Repeating the run {job.repeats} times, on random halves of the students")
        recurs = recurrence(log, job.tracer, constraints, range(job.seed, job.seed + job.repeats), workers)
    graph = KCGraph(_kcs(job, mastery), _edges(job, links, effects, opinions, recurs))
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
        held_out=_held_out(job, studied, links),
        empty_reason=empty_reason(log, graph, evidence.refusal),
        model_use=session.model_use,
        settings=_settings(job, evidence.penalty),
        provenance={"kcgraph": __version__, "answers_sha256": job.answers_digest},
    )
    return Run(
        Record(graph, overview, mastery, pl.DataFrame(outcome.history), session.transcript), studied.tracer
    )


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


def _held_out(job: Job, studied: Study, links: list[Link]) -> HeldOut | None:
    """The gain of the graph that the training students give by themselves."""
    if not len(studied.students[1]):
        return None
    # A source that gave the whole log no edge is not worth a second run.
    bases = {link.basis for link in links}
    evidence, found = studied.evidence, []
    if "answers" in bases:
        evidence = studied.training_evidence()
        found = hill_climb(loss_table(evidence, job.constraints.required))
    pathways = pathway_edges(job.log.of_students(studied.students[0])) if "pathways" in bases else []
    edges = [link.pair for link in assemble(evidence, found, pathways, job.constraints)]
    return held_out_gain(job.log, studied.students, studied.tracer, edges)


def _settings(job: Job, penalty: float) -> dict[str, object]:
    constraints = {
        name: [[job.log.kcs[kc] for kc in pair] for pair in pairs]
        for name, pairs in vars(job.constraints).items()
    }
    return {
        "seed": job.seed,
        "tracer": job.tracer,
        "repeats": job.repeats,
        "penalty": round(penalty, 3),
    } | constraints
