"""The one rule of support, for ordered logs and exams: a local false discovery rate. See docs/support.md."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kcgraph.arrays import Bools, Floats, Ints, Pair, logit
from kcgraph.evidence.answers.findings import Effects, Findings, Support
from kcgraph.graphs.dag import digraph, reachability, transitive_reduction
from kcgraph.optimizer.search import TableSearch
from kcgraph.optimizer.table import LossTable, members

FALSE_DISCOVERIES = 0.1
"""The greatest expected share of false edges among the supported ones."""
LEAST_CHANCE = 0.65
SURPRISE = 0.02
"""The chance that an edge is wrong for a reason that no model here covers."""
DIRECTION_LOG_ODDS = 2.0
"""A direction is known if it is this much likelier than its reverse: about seven to one."""
FEWEST_EDGES = 0.25
"""The number of edges that is expected of a course that shows none."""
EFFECT_SD = 0.4
"""Prerequisites differ in their effect by this share of the typical one."""
MOST_AGAINST = 5.0
"""The most that the answers take from a pair's log odds, as they miss a prerequisite that everyone has."""
FEWEST_PAIRS = 12
"""A smaller course counts as this many pairs, so that an edge is never likely beforehand."""
PRIOR_ITERATIONS = 30

NO_SIGN = (
    "The answers alone show no prerequisite: beyond what ability and practice explain, no skill goes "
    "clearly better once another is mastered."
)


@dataclass(frozen=True, eq=False)
class SetGains:
    """What a model of the answers gives to the rule."""

    candidates: Ints
    """(kcs, width) Each KC's most promising prerequisites, padded at the end with -1."""
    gain: Floats
    """(kcs, 2 ** width) The log Bayes factor of the set with these bits, against no prerequisite."""
    effects: Effects
    tilt: Floats | float = 0.0
    """(kcs, width) What is added to a candidate's prior log odds."""
    forbidden: int = 0
    """The number of pairs that the user has ruled out."""

    def log_weights(self, prior_log_odds: float) -> Floats:
        """(kcs, 2 ** width) Each set's log posterior, up to a constant for its KC."""
        member = members(self.candidates.shape[1])
        each = np.broadcast_to(prior_log_odds + self.tilt, self.candidates.shape)
        return np.where((self.candidates < 0) @ member.T, -np.inf, self.gain + each @ member.T)


def padded(rows: Sequence[Sequence[int]]) -> Ints:
    """Lists of KCs as the rows of an array, filled up with -1."""
    table = np.full((len(rows), max(map(len, rows))), -1)
    for row, kcs in zip(table, rows, strict=True):
        row[: len(kcs)] = kcs
    return table


def find_support(
    evidence: SetGains, credence: Floats | float = 1.0, strays: float = 0.0, flattery: Floats | float = 1.0
) -> Findings:
    """The chance of every edge, and the edges that pass the rule.

    ``credence`` is the (kcs, kcs) chance that a link has no cause but an edge, if the gains ignore that.
    ``strays`` is how many links are expected to pass for edges, however few the true ones are.
    ``flattery`` is (kcs, 1) how many times too large each KC's gains are, where they chose the model.
    """
    prior, evidence = fit_prior(evidence), replace(evidence, gain=evidence.gain / flattery)
    edges = best_graph(evidence, prior)
    kcs, listed = len(evidence.candidates), evidence.candidates >= 0
    log_odds, tilt = (np.full((kcs, kcs), fill, np.float32) for fill in (-np.inf, 0))
    pairs = evidence.candidates[listed], np.nonzero(listed)[0]
    tilt[pairs] = np.broadcast_to(evidence.tilt, listed.shape)[listed]

    def chances(graph: Sequence[Pair]) -> Floats:
        log_odds[pairs] = _conditional_log_odds(evidence, prior, reachability(digraph(kcs, graph)))[listed]
        return np.exp(-np.logaddexp(0, np.logaddexp(0, log_odds.T) - log_odds)) * credence * (1 - SURPRISE)

    # A doubtful edge must not make others indirect, so all are weighed again without it.
    chance = chances(edges)
    chance = chances([edge for edge in edges if chance[edge] >= LEAST_CHANCE])
    likely = transitive_reduction(kcs, [edge for edge in edges if chance[edge] >= LEAST_CHANCE])
    chance *= 1 - strays / (strays + max(len(likely), 1))
    known = {(a, b): bool(log_odds[a, b] - log_odds[b, a] >= DIRECTION_LOG_ODDS) for a, b in likely}
    supported = _discoveries({edge: Support(float(chance[edge]), known[edge]) for edge in likely})
    # A pair that was not shortlisted is no likelier than it was, and less so if its effect is clearly absent.
    direct = prior + np.minimum(_log_bayes_factors(evidence.effects, supported), 0)
    direct[pairs] = logit(chance[pairs].astype(float), margin=1e-12) - tilt[pairs]
    direct = np.maximum(direct, prior - MOST_AGAINST)
    return Findings(supported, evidence.effects, direct, prior, {}, None if supported else NO_SIGN)


def _discoveries(edges: Mapping[Pair, Support]) -> dict[Pair, Support]:
    """The likeliest edges, as many as are between them rarely false."""
    ranked = sorted(edges, key=lambda pair: -edges[pair].chance)
    chances = np.array([edges[pair].chance for pair in ranked])
    passes = np.cumsum(1 - chances - FALSE_DISCOVERIES) <= 0
    return {pair: edges[pair] for pair in sorted(ranked[: passes.sum()])}


def fit_prior(evidence: SetGains) -> float:
    """The log odds that a pair is an edge, by empirical Bayes: those that the posterior chances bear out.

    One edge is left out of the count, so that a lone one does not vouch for itself.
    """
    kcs, width = evidence.candidates.shape
    pairs, sizes = max(kcs * (kcs - 1) - evidence.forbidden, FEWEST_PAIRS), np.arange(width + 1)
    log_weights, size = evidence.log_weights(0), members(width).sum(axis=1)
    by_size, edges = np.column_stack([log_sum(log_weights[:, size == each], 1) for each in sizes]), 0.0

    def prior(edges: float) -> float:
        return float(logit(np.array(min((edges + FEWEST_EDGES) / pairs, 0.2)), margin=0))

    for _ in range(PRIOR_ITERATIONS):
        edges = float((set_chances(by_size + prior(edges) * sizes) @ sizes).sum())
    return prior(max(edges - 1, 0))


def set_chances(log_weights: Floats) -> Floats:
    """(kcs, sets) The chance of each of a KC's sets of parents."""
    weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def log_sum(values: Floats, axis: int) -> Floats:
    """The log of the sum of the exponentials. It is several times as fast as ``np.logaddexp.reduce``."""
    top = np.nan_to_num(values.max(axis=axis, keepdims=True), neginf=0)
    with np.errstate(divide="ignore"):
        return np.log(np.exp(values - top).sum(axis=axis)) + top.squeeze(axis)


def best_graph(evidence: SetGains, prior_log_odds: float) -> list[Pair]:
    """The acyclic graph with the highest posterior."""
    return list(
        TableSearch(LossTable(evidence.candidates, -evidence.log_weights(prior_log_odds)), 0).run().edges
    )


def _conditional_log_odds(evidence: SetGains, prior: float, reach: Bools) -> Floats:
    """(kcs, width) Each candidate's log odds over all sets of parents, with the other KCs' parents fixed.

    A set may not hold a KC and its descendant, of which only one can be direct. So a KC that merely stands
    in for its own prerequisite competes with it. Only the candidate in question may close a cycle.
    """
    candidates, log_weights = evidence.candidates, evidence.log_weights(prior)
    member = members(candidates.shape[1])
    implies = reach[candidates[:, :, None], candidates[:, None]].astype(np.float32)
    log_weights[((member @ implies) * member).any(axis=2)] = -np.inf
    closes_cycle = np.take_along_axis(reach, candidates, axis=1)
    acyclic = np.where(closes_cycle @ member.T, -np.inf, log_weights)
    log_odds, kc = np.empty(candidates.shape), np.arange(len(candidates))[:, None]
    for column, (has_edge, candidate) in enumerate(zip(member.T, candidates.T, strict=True)):
        barred = np.where(closes_cycle @ member[~has_edge].T, -np.inf, 0)
        present, absent = (log_sum(log_weights[:, s] + barred, 1) for s in (has_edge, ~has_edge))
        # To close no cycle, the candidate must also give up any parents that descend from the KC.
        is_kc, descends = candidates[candidate] == kc, reach[kc, candidates[candidate]]
        apart, without = (
            log_sum(np.where(given_up @ member.T, -np.inf, acyclic[candidate]), 1)
            for given_up in (is_kc | descends, is_kc)
        )
        log_odds[:, column] = present - absent + apart - without
    return log_odds


def _log_bayes_factors(effects: Effects, supported: Mapping[Pair, Support]) -> Floats:
    """(kcs, kcs) For an effect that is normal about the supported edges' typical one, against none."""
    typical = float(np.median([effects.effect[pair] for pair in supported])) if supported else 1.0
    information = effects.error**-2
    return log_bayes_factor(effects.effect * information * typical, information * typical**2)


def log_bayes_factor(score: Floats, information: Floats) -> Floats:
    """For a coefficient that is normal about 1, the typical effect of a prerequisite, against one of 0."""
    precision = EFFECT_SD**-2
    pull = np.maximum(score + precision, 0)
    return (pull**2 / (information + precision) - precision - np.log1p(information / precision)) / 2
