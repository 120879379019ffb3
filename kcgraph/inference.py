"""From a log to its graph. ``learn``, ``audit``, the held-out test and the repeats all call ``infer``."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from kcgraph.agents.background import in_background
from kcgraph.agents.judge import Opinion
from kcgraph.agents.session import Session
from kcgraph.arrays import Pair
from kcgraph.data.log import Log
from kcgraph.data.sampling import shuffled
from kcgraph.evidence.answers.study import Study, study
from kcgraph.evidence.assembly import Link, assemble
from kcgraph.evidence.opinions import pairs_to_judge
from kcgraph.evidence.pathways import pathway_edges
from kcgraph.graphs.constraints import Constraints
from kcgraph.kt.tracer import FitOptions
from kcgraph.optimizer.search import Outcome, TableSearch
from kcgraph.optimizer.table import LossTable
from kcgraph.progress import Progress, silent
from kcgraph.workers import Workers


@dataclass(frozen=True, eq=False)
class Job:
    """Everything that the graph depends on, apart from the language model."""

    log: Log
    names: Sequence[str]
    """For each KC."""
    tracer: str
    descriptions: Sequence[str] | None = None
    constraints: Constraints = field(default_factory=Constraints)
    seed: int = 0
    device: str = "cpu"

    @cached_property
    def answers_digest(self) -> str:
        """The same for any two files that are read as the same answers. No student's id goes into it."""
        log = self.log
        digest = hashlib.sha256(json.dumps([log.kcs, log.ordered]).encode())
        for values in (log.student_start, log.item, log.tag_start, log.tag_kc):
            digest.update(np.ascontiguousarray(values, "<i4").data)
        digest.update(np.ascontiguousarray(log.correct, "<f4").data)
        if log.code is not None:
            digest.update(json.dumps(log.code.tolist()).encode())
        return digest.hexdigest()

    @property
    def fingerprint(self) -> str:
        """What a resumed or replayed run must share with the saved one."""
        constraints = {"required": self.constraints.required, "forbidden": self.constraints.forbidden}
        parts = [self.answers_digest, self.names, self.descriptions, constraints, self.tracer]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


@dataclass(frozen=True, eq=False)
class Inference:
    """A graph by KC index, and what it was made from."""

    study: Study
    outcome: Outcome
    links: list[Link]
    opinions: dict[Pair, Opinion]


def infer(
    job: Job,
    workers: Workers | None = None,
    session: Session | None = None,
    progress: Progress = silent,
    studied: Study | None = None,
) -> Inference:
    """Gather the evidence, search it, and keep the direct edges.

    With no ``session`` there are no agents. ``studied`` spares the work on the answers, where it is done.
    """
    options = FitOptions(job.seed, job.device, progress)
    studied = studied or study(job.log, job.tracer, job.constraints, options, workers or Workers())
    evidence = studied.evidence
    opinions = {}
    if session and session.has_model:
        opinions = session.judge(pairs_to_judge(evidence), job.names, job.descriptions)
    pathways = in_background(partial(pathway_edges, job.log))
    progress("Searching for the best graph")
    table = LossTable(evidence.candidates, evidence.loss(), job.constraints.required)
    outcome = (
        session.search(table, job.names, job.descriptions) if session else TableSearch(table, job.seed).run()
    )
    strengths = {pair: opinion.strength for pair, opinion in opinions.items()}
    links = assemble(evidence, outcome.edges, pathways.result(), job.constraints, strengths)
    return Inference(studied, outcome, links, opinions)


def training_edges(job: Job, studied: Study) -> list[Pair]:
    """The graph that the training students give by themselves."""
    training = replace(job, log=job.log.of_students(studied.students[0]))
    inference = infer(training, studied=replace(studied, evidence=studied.training_evidence()))
    return [link.pair for link in inference.links]


def recurrence(job: Job, repeats: int, workers: Workers) -> dict[Pair, float]:
    """The share of runs that find each edge. Each run takes a random half of the students."""
    runs = workers.map(partial(_on_half, job), range(job.seed, job.seed + repeats))
    counts = Counter(link.pair for links in runs for link in links)
    return {pair: count / repeats for pair, count in counts.items()}


def _on_half(job: Job, seed: int) -> list[Link]:
    half = job.log.of_students(shuffled(job.log, seed)[: len(job.log.students) // 2])
    return infer(replace(job, log=half, seed=seed)).links
