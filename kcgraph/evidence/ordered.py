"""The evidence of an ordered log: does a KC go better while another is mastered? See docs/method.md."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import partial, reduce
from operator import add

import numpy as np

from kcgraph.arrays import Bools, Floats, Ints
from kcgraph.data.log import Log
from kcgraph.data.shards import Workers, enough, split
from kcgraph.evidence.evidence import MAX_CANDIDATES, Evidence, Pair, Question, by_dependent, members, padded
from kcgraph.evidence.group import NOVELTY, SUPPORT, Group, Reader
from kcgraph.evidence.moments import Moments, Net, marked, moments
from kcgraph.evidence.nearness import nearness_log_odds
from kcgraph.evidence.penalty import replication, scatter, thin_cost, with_penalty
from kcgraph.evidence.screen import screen_sums, z_scores
from kcgraph.evidence.tables import subset_gains
from kcgraph.evidence.upstream import Forest
from kcgraph.kt.mastery import MasteryTracer
from kcgraph.kt.mastery_fit import SlopePrior, fit
from kcgraph.kt.mastery_model import START, Parameters
from kcgraph.kt.tracer import Tracer
from kcgraph.progress import Progress

USUAL_SUPPORT = np.array([(0.1, 0.1), (0.6, 0.4), (0.8, 0.2), (1.2, 0.3)])
"""(channels, signals) How a prerequisite is taken to act until the course shows how it does."""
SUPPORT_PRECISION = 2.0
LEADER_GAIN = 4.0
"""The gain from which a KC's best candidate goes into the model that the others are tested against."""
SHARED_TAGS = 0.02
"""A KC shares items if more than this share of its answers have another KC too."""
ITERATIONS_ALONE, ITERATIONS_SUPPORTED, ITERATIONS_LATE = 3, 6, 4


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
    kcs, sample = len(log.kcs), enough(log, students[0])
    sampled = log.of_students(sample)
    read = partial(Group.of, Reader(model, tracer, looks_ahead=~_shares_items(log)))
    training, held_out = (list(workers.keep(read, map(log.of_students, split(log, s)))) for s in students)
    dependents = _Dependents(model, sampled, list(workers.map(copy, training[: len(split(log, sample))])))

    def screen(table: Ints, iterations: int) -> Floats:
        parameters = dependents.refit(table, iterations)
        z = z_scores(kcs, workers.map(partial(screen_sums, parameters, table), training))
        return z * np.abs(z) / 2

    progress(f"Testing {kcs * (kcs - 1):,} pairs of KCs")
    required = by_dependent(question.required, kcs)
    alone = screen(padded(required), ITERATIONS_ALONE)
    ruled_out = _ruled_out(alone, question)
    leaders = _leaders(alone + ruled_out)
    progress("Testing them again, given each KC's likeliest prerequisite")
    parents = padded(list(map(add, required, leaders)))
    beside = screen(parents, ITERATIONS_SUPPORTED)
    beside = np.where(Forest(np.arange(kcs), parents).is_below(), alone, beside)
    misfit, nearness = scatter(beside), nearness_log_odds(sampled, leaders)
    alone, beside = alone + nearness + ruled_out, beside + nearness + ruled_out
    # The first test had to guess how prerequisites act here, so the second may find a leader that it missed.
    late = _leaders(np.where(alone > alone.T, beside, -np.inf))
    leaders = [early or later for early, later in zip(leaders, late, strict=True)]
    parents = padded(list(map(add, required, leaders)))
    candidates = _shortlist(leaders, alone, beside, question.include)

    progress("Weighing every set of the best candidates")
    listed = np.hstack([padded(required), candidates])
    of_group = partial(moments, dependents.refit(parents, ITERATIONS_LATE), parents, listed)
    trained = reduce(add, workers.map(of_group, training))
    whole = reduce(add, workers.map(of_group, held_out), trained)
    head_start = np.take_along_axis(nearness, candidates, axis=1)
    is_below = np.take_along_axis(Forest(np.arange(kcs), parents).is_below(), listed, axis=1)
    return _weighed(whole, trained, marked(listed, parents), is_below, candidates, head_start, misfit)


def _weighed(
    whole: Moments,
    trained: Moments,
    in_model: Floats,
    is_below: Bools,
    candidates: Ints,
    head_start: Floats,
    misfit: float,
) -> tuple[Evidence, Evidence]:
    """The evidence of both sums, whose last columns are the candidates'."""
    kcs, width = candidates.shape
    given = in_model.shape[1] - width

    def evidence(sums: Moments, net: Net, trust: float) -> Evidence:
        each = head_start - thin_cost(sums.prepared[:, given:], kcs)
        gain = subset_gains(*net, given) * trust + each @ members(width).T
        return with_penalty(Evidence(candidates, gain, 0, head_start))

    net_whole, net_trained = (sums.net_of_rivals(in_model, is_below) for sums in (whole, trained))
    recurs = replication(net_trained, net_whole, (in_model > 0) & (np.arange(given + width) >= given))
    return evidence(whole, net_whole, recurs / misfit), evidence(trained, net_trained, 1 / misfit)


class _Dependents:
    """The model of every KC's answers given some parents, fitted here on a sample of the students."""

    def __init__(self, model: MasteryTracer, sampled: Log, groups: list[Group]) -> None:
        self._groups = groups
        by_ability = model.parameters.slopes
        mean = np.hstack([by_ability, np.zeros_like(by_ability), USUAL_SUPPORT])
        precision, lowest = np.ones(mean.shape), np.full(mean.shape, -np.inf)
        # Novelty stands for gradual gains within a state, so it acts on the results alone.
        precision[START:, NOVELTY] = 1e9
        precision[:, SUPPORT:], lowest[:, SUPPORT:] = SUPPORT_PRECISION, 0
        self._prior = SlopePrior(mean, precision, lowest)
        self.parameters = replace(model.parameters_for(sampled), slopes=mean.astype(np.float32))

    def refit(self, parents: Ints, iterations: int) -> Parameters:
        cells = [group.given(parents) for group in self._groups]
        self.parameters = fit(cells, self.parameters, self._prior, iterations)
        return self.parameters


def _shares_items(log: Log) -> Bools:
    is_shared = (np.diff(log.tag_start) > 1)[log.tag_answer]
    shared, tags = (np.bincount(kc, minlength=len(log.kcs)) for kc in (log.tag_kc[is_shared], log.tag_kc))
    return shared > SHARED_TAGS * tags


def _ruled_out(gain: Floats, question: Question) -> Floats:
    """Minus infinity for each pair that the user has settled, and zero for the others."""
    ruled_out = np.zeros_like(gain)
    for prerequisite, dependent in question.required:
        ruled_out[dependent, prerequisite] = ruled_out[prerequisite, dependent] = -np.inf
    for prerequisite, dependent in question.forbidden:
        ruled_out[dependent, prerequisite] = -np.inf
        # An edge that the answers favour leaves an echo in its reverse, which must not take its place.
        if gain[dependent, prerequisite] > max(gain[prerequisite, dependent], LEADER_GAIN):
            ruled_out[prerequisite, dependent] = -np.inf
    return ruled_out


def _leaders(gain: Floats) -> list[list[int]]:
    """For each KC its best candidate, if that is clear and beats the reverse edge."""
    forward = np.where(gain > gain.T, gain, 0)
    return [[int(row.argmax())] if row.max() > LEADER_GAIN else [] for row in forward]


def _shortlist(leaders: list[list[int]], alone: Floats, beside: Floats, include: Sequence[Pair]) -> Ints:
    """(kcs, width) The leader, the pairs asked about, then the best beside the leader and without it."""
    included = by_dependent(include, len(leaders))
    best_beside, best_alone = (np.argsort(-z, kind="stable")[:, :MAX_CANDIDATES] for z in (beside, alone))
    rows = []
    for kc, leader in enumerate(leaders):
        ranked = dict.fromkeys([*leader, *included[kc], *best_beside[kc, :6], *best_alone[kc]])
        rows.append([other for other in ranked if np.isfinite(alone[kc, other])][:MAX_CANDIDATES])
    return padded(rows)
