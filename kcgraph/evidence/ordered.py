"""The evidence of an ordered log: does a KC go better while another is mastered? See docs/method.md."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from kcgraph.arrays import Bools, Floats, Ints
from kcgraph.data.log import Log
from kcgraph.data.shards import Workers, enough, split, threads
from kcgraph.evidence.evidence import MAX_CANDIDATES, Evidence, Question, by_dependent, padded
from kcgraph.evidence.group import NOVELTY, SUPPORT, Group, Reader
from kcgraph.evidence.moments import Moments, moments
from kcgraph.evidence.penalty import scatter, with_penalty
from kcgraph.evidence.screen import screen_sums, z_scores
from kcgraph.evidence.tables import subset_gains
from kcgraph.kt.mastery import MasteryTracer
from kcgraph.kt.mastery_fit import SlopePrior, fit
from kcgraph.kt.mastery_model import START, Parameters
from kcgraph.kt.tracer import Tracer
from kcgraph.progress import Progress

USUAL_SUPPORT = np.array([(0.1, 0.1), (1.2, 0.5), (0.4, 0.2), (0.9, 0.4)])
"""(channels, signals) How a prerequisite is taken to act until the course shows how it does."""
SUPPORT_PRECISION = 2.0
LEADER_Z = 3.0
"""The score from which a KC's best candidate goes into the model that the others are tested against."""
SHARED_TAGS = 0.02
"""A KC shares items if more than this share of its answers have another KC too."""
ITERATIONS_ALONE, ITERATIONS_SUPPORTED = 4, 8


def ordered_evidence(
    log: Log,
    students: tuple[Ints, Ints],
    model: MasteryTracer,
    tracer: Tracer,
    question: Question,
    workers: Workers,
    progress: Progress,
) -> tuple[Evidence, Evidence]:
    """The evidence of all students, and that of the training students alone.

    ``students`` are the training ones, in a random order, and the held-out ones. Only the former choose the
    candidates and fit the model. The others join in the final sums.
    """
    kcs = len(log.kcs)
    read = partial(Group.of, Reader(model, tracer, looks_ahead=~_shares_items(log)))
    training, held_out = (list(workers.keep(read, map(log.of_students, split(log, s)))) for s in students)
    with threads() as mapper:
        sample = list(mapper(read, map(log.of_students, split(log, enough(log, students[0])))))
    prior = _slope_prior(model.parameters.slopes)
    parameters = replace(model.parameters_for(log), slopes=prior.mean.astype(np.float32))

    def refit_and_screen(parents: Sequence[Sequence[int]], iterations: int) -> Floats:
        nonlocal parameters
        table = padded(parents)
        parameters = fit([g.supported_by(g.lack(table)) for g in sample], parameters, prior, iterations)
        return z_scores(kcs, workers.map(partial(screen_sums, parameters, table), training))

    progress(f"Testing {kcs * (kcs - 1):,} pairs of KCs")
    required = by_dependent(question.required, kcs)
    alone = _without_settled(refit_and_screen(required, ITERATIONS_ALONE), question)
    leaders = _leaders(alone)
    progress("Testing them again, given each KC's likeliest prerequisite")
    parents = [[*a, *b] for a, b in zip(required, leaders, strict=True)]
    beside = refit_and_screen(parents, ITERATIONS_SUPPORTED)
    misfit = scatter(beside)
    candidates = _shortlist(leaders, alone, _without_settled(beside, question), question)

    progress("Weighing every set of the best candidates")
    given = padded(required)
    listed = np.hstack([given, candidates])
    in_model = np.array([np.isin(row, own) for row, own in zip(listed, parents, strict=True)], np.float32)

    def total(groups: list[Any]) -> list[Moments]:
        return (
            [reduce(add, workers.map(partial(moments, parameters, listed, in_model), groups))]
            if groups
            else []
        )

    def weighed(sums: list[Moments]) -> Evidence:
        gain = subset_gains(*reduce(add, sums).net_of_rivals(in_model), given.shape[1])
        return with_penalty(Evidence(candidates, gain / misfit, 0.0))

    trained = total(training)
    return weighed(trained + total(held_out)), weighed(trained)


def _shares_items(log: Log) -> Bools:
    is_shared = (np.diff(log.tag_start) > 1)[log.tag_answer]
    shared, tags = (np.bincount(kc, minlength=len(log.kcs)) for kc in (log.tag_kc[is_shared], log.tag_kc))
    return shared > SHARED_TAGS * tags


def _slope_prior(by_ability: Floats) -> SlopePrior:
    mean = np.hstack([by_ability, np.zeros_like(by_ability), USUAL_SUPPORT])
    precision, lowest = np.ones(mean.shape), np.full(mean.shape, -np.inf)
    # Novelty stands for gradual gains within a state, so it acts on the results alone.
    precision[START:, NOVELTY] = 1e9
    precision[:, SUPPORT:], lowest[:, SUPPORT:] = SUPPORT_PRECISION, 0
    return SlopePrior(mean, precision, lowest)


def _without_settled(z: Floats, question: Question) -> Floats:
    """Rule out, in place, the pairs that the user has settled."""
    for prerequisite, dependent in question.required:
        z[dependent, prerequisite] = z[prerequisite, dependent] = -np.inf
    for prerequisite, dependent in question.forbidden:
        z[dependent, prerequisite] = -np.inf
    return z


def _leaders(z: Floats) -> list[list[int]]:
    """For each KC its best candidate, if that is clear and beats the reverse edge."""
    forward = np.where(z > z.T, z, 0)
    return [[int(row.argmax())] if row.max() > LEADER_Z else [] for row in forward]


def _shortlist(leaders: list[list[int]], alone: Floats, beside: Floats, question: Question) -> Ints:
    """(kcs, width) The leader, the pairs asked about, then the best beside the leader and without it."""
    included = by_dependent(question.include, len(leaders))
    best_beside, best_alone = (np.argsort(-z, kind="stable")[:, :MAX_CANDIDATES] for z in (beside, alone))
    rows = []
    for kc, leader in enumerate(leaders):
        ranked = dict.fromkeys([*leader, *included[kc], *best_beside[kc, :6], *best_alone[kc]])
        rows.append([other for other in ranked if np.isfinite(alone[kc, other])][:MAX_CANDIDATES])
    return padded(rows)
