"""From a log to its graph. ``learn``, its held-out test and its repeats all call ``infer``."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from kcgraph.agents.caller import Caller
from kcgraph.agents.interview import Interview
from kcgraph.agents.team import Steering
from kcgraph.arrays import Pair
from kcgraph.data.digest import digest
from kcgraph.data.log import AnyLog, Log, RemoteLog
from kcgraph.data.sampling import enough, shuffled
from kcgraph.evidence.answers.findings import Findings
from kcgraph.evidence.answers.study import Study, study
from kcgraph.evidence.edges import direct_edges
from kcgraph.evidence.held_out import HeldOut, held_out_test
from kcgraph.evidence.loss import Evidence, Loss
from kcgraph.evidence.source import fitted_defaults
from kcgraph.evidence.statements import Verdicts
from kcgraph.graphs.constraints import Constraints
from kcgraph.graphs.graph import LIKELY
from kcgraph.kt.tracer import FitOptions
from kcgraph.optimizer.search import Outcome, TableSearch
from kcgraph.progress import Progress, silent
from kcgraph.prompts.prompt import Glossary
from kcgraph.workers import Workers

HELD_OUT_PATHWAY_ANSWERS = 1_000_000
"""The held-out test reads pathways from so many answers at most, which spares a copy of a large log."""


@dataclass(frozen=True, eq=False)
class Job:
    """Everything that the graph depends on, apart from the language model."""

    log: AnyLog
    names: Sequence[str]
    """For each KC."""
    descriptions: Sequence[str] | None = None
    constraints: Constraints = field(default_factory=Constraints)
    seed: int = 0
    device: str = "cpu"
    prior: Mapping[Pair, float | None] = field(default_factory=dict)
    """The user's rough map."""
    steering: Steering = field(default_factory=Steering)

    @cached_property
    def answers_digest(self) -> str:
        """The same for any two files that are read as the same answers. No student's id goes into it."""
        return digest(self.log)

    @property
    def fingerprint(self) -> str:
        """What a replayed run must share with the recorded one."""
        parts = [self.answers_digest, self.names, self.descriptions]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


@dataclass(frozen=True, eq=False)
class Inference:
    """A graph by KC index, and what it was made from."""

    edges: list[Pair]
    loss: Loss
    outcome: Outcome
    verdicts: Verdicts
    study: Study | None = None

    @property
    def chances(self) -> dict[Pair, float]:
        """That of each edge."""
        required = dict.fromkeys(self.loss.constraints.required, 1.0)
        return {edge: float(self.loss.chance[edge]) for edge in self.edges} | required


def infer(
    job: Job,
    workers: Workers | None = None,
    caller: Caller | None = None,
    progress: Progress = silent,
    findings: Findings | None = None,
) -> Inference:
    """Gather the evidence, weigh it into one loss, search that, and keep the direct edges.

    With no ``caller`` there are no agents. ``findings`` spares the work on the answers, where it is done.
    """
    workers, studied = workers or Workers(), None
    if findings is None:
        options = FitOptions(job.seed, job.device, progress)
        studied = study(job.log, job.constraints.forbidden, options, workers)
        findings = studied.findings
    progress("Weighing the answers, the pathways and the names")
    evidence = Evidence.of(job.log, job.names, findings, job.prior, workers)
    loss = Loss.of(evidence, job.constraints, fitted_defaults())
    progress("Searching for the best graph")
    return replace(search_loss(job, loss, caller, progress), study=studied)


def search_loss(job: Job, loss: Loss, caller: Caller | None = None, progress: Progress = silent) -> Inference:
    """The second half of ``infer``. The agents add a model's verdicts to the loss as the search goes."""
    steering = job.steering
    search, verdicts = TableSearch(loss.table(), job.seed, steering.options), Verdicts()
    if caller is None:
        outcome = search.run()
    else:
        from kcgraph.agents.machine import Machine

        interview = Interview(
            caller, Glossary(job.log.kcs, job.names, job.descriptions), steering.instructions
        )
        outcome, with_verdicts = Machine(search, interview, loss, steering, progress).run()
        loss, verdicts = with_verdicts or loss, interview.verdicts
    return Inference(direct_edges(loss, outcome.edges), loss, outcome, verdicts)


def held_out(job: Job, inference: Inference, workers: Workers) -> HeldOut | None:
    """Test the likely edges that the training students give, with no model, on the other students."""
    studied, edges = inference.study, []
    if studied is None or not len(studied.students[1]):
        return None
    if any(chance >= LIKELY for chance in inference.chances.values()):
        sample = job.log.of_students(enough(job.log, studied.students[0], HELD_OUT_PATHWAY_ANSWERS))
        training = replace(job, log=sample, steering=Steering())
        chances = infer(training, workers, findings=studied.training_findings()).chances
        edges = [edge for edge, chance in chances.items() if chance >= LIKELY]
    return held_out_test(job.log, studied.students, edges)


def recurrence(job: Job, repeats: int, workers: Workers) -> dict[Pair, float]:
    """The share of runs that find each edge. Each run takes a random half of the students, and no model."""
    log = job.log.future if isinstance(job.log, RemoteLog) else job.log
    bare = replace(job, log=job.log.of_students(np.zeros(0, int)), steering=Steering())
    runs = workers.map(partial(_on_half, bare), [(log, job.seed + repeat) for repeat in range(repeats)])
    counts = Counter(edge for edges in runs for edge in edges)
    return {pair: count / repeats for pair, count in counts.items()}


def _on_half(job: Job, run: tuple[Log, int]) -> list[Pair]:
    log, seed = run
    half = log.of_students(shuffled(log, seed)[: len(log.students) // 2])
    return infer(replace(job, log=half, seed=seed)).edges
