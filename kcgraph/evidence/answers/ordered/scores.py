"""The evidence of an ordered log: does a KC go better while another is mastered? See docs/method.md."""

from __future__ import annotations

from copy import copy
from dataclasses import replace
from functools import partial, reduce
from operator import add

import numpy as np

from kcgraph.arrays import Bools, Floats, Ints
from kcgraph.data.log import Log
from kcgraph.data.sampling import enough, split
from kcgraph.evidence.answers.gains import Evidence, by_dependent, members, padded
from kcgraph.evidence.answers.ordered.group import NOVELTY, SUPPORT, Group, Reader
from kcgraph.evidence.answers.ordered.moments import Moments, Net, marked, moments
from kcgraph.evidence.answers.ordered.screen import screen_sums, z_scores
from kcgraph.evidence.answers.ordered.shortlist import Shortlist, shortlist
from kcgraph.evidence.answers.ordered.tables import subset_gains
from kcgraph.evidence.answers.ordered.traits import REFUSAL, all_from_practice, are_traits
from kcgraph.evidence.answers.penalty import replication, thin_cost, with_penalty
from kcgraph.graphs.constraints import Constraints
from kcgraph.kt.mastery import MasteryTracer
from kcgraph.kt.mastery_fit import SlopePrior, fit
from kcgraph.kt.mastery_model import START, Parameters
from kcgraph.kt.tracer import Tracer
from kcgraph.progress import Progress
from kcgraph.workers import Workers

USUAL_SUPPORT = np.array([(0.1, 0.1), (0.6, 0.4), (0.8, 0.2), (1.2, 0.3)])
"""(channels, signals) How a prerequisite is taken to act until the course shows how it does."""
SUPPORT_PRECISION = 2.0
SHARED_TAGS = 0.02
"""A KC shares items if more than this share of its answers have another KC too."""
ITERATIONS_ALONE, ITERATIONS_SUPPORTED, ITERATIONS_LATE = 3, 6, 4


def ordered_evidence(
    log: Log,
    students: tuple[Ints, Ints],
    model: MasteryTracer,
    tracer: Tracer,
    constraints: Constraints,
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

    def gains(parameters: Parameters, parents: Ints) -> Floats:
        z = z_scores(kcs, workers.map(partial(screen_sums, parameters, parents), training))
        return z * np.abs(z) / 2

    def screen_again(parents: Ints) -> Floats:
        progress("Testing them again, given each KC's likeliest prerequisite")
        return gains(dependents.refit(parents, ITERATIONS_SUPPORTED), parents)

    progress(f"Testing {kcs * (kcs - 1):,} pairs of KCs")
    required = padded(by_dependent(constraints.required, kcs))
    unaided = dependents.refit(required, ITERATIONS_ALONE)
    chosen = shortlist(sampled, constraints, gains(unaided, required), screen_again)
    fitted = dependents.refit(chosen.parents, ITERATIONS_LATE)
    if are_traits(chosen, fitted, lambda: gains(all_from_practice(unaided), required)):
        candidates = chosen.candidates
        nothing = with_penalty(
            Evidence(candidates, np.zeros((kcs, 2 ** candidates.shape[1])), 0, refusal=REFUSAL)
        )
        return nothing, nothing

    progress("Weighing every set of the best candidates")
    of_group = partial(moments, fitted, chosen.parents, chosen.listed)
    trained = reduce(add, workers.map(of_group, training))
    return _weighed(chosen, reduce(add, workers.map(of_group, held_out), trained), trained)


def _weighed(chosen: Shortlist, whole: Moments, trained: Moments) -> tuple[Evidence, Evidence]:
    """The evidence of both sums."""
    given, in_model = chosen.given, marked(chosen.listed, chosen.parents)
    candidates = chosen.candidates
    kcs, width = candidates.shape

    def evidence(sums: Moments, net: Net, trust: float) -> Evidence:
        each = chosen.head_start - thin_cost(sums.prepared[:, given:], kcs)
        gain = subset_gains(*net, given) * trust / chosen.misfit + each @ members(width).T
        return with_penalty(Evidence(candidates, gain, 0, chosen.head_start, has_stand_ins=True))

    net_whole, net_trained = (sums.net_of_rivals(in_model, chosen.is_below) for sums in (whole, trained))
    recurs = replication(net_trained, net_whole, (in_model > 0) & (np.arange(given + width) >= given))
    return evidence(whole, net_whole, recurs), evidence(trained, net_trained, 1)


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
        self._parameters = replace(model.parameters_for(sampled), slopes=mean.astype(np.float32))

    def refit(self, parents: Ints, iterations: int) -> Parameters:
        cells = [group.given(parents) for group in self._groups]
        self._parameters = fit(cells, self._parameters, self._prior, iterations)
        return self._parameters


def _shares_items(log: Log) -> Bools:
    is_shared = (np.diff(log.tag_start) > 1)[log.tag_answer]
    shared, tags = (np.bincount(kc, minlength=len(log.kcs)) for kc in (log.tag_kc[is_shared], log.tag_kc))
    return shared > SHARED_TAGS * tags
