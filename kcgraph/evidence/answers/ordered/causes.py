"""A prerequisite against the other causes of a link: a shared trait, carry-over, or help both ways."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kcgraph.arrays import Bools, Floats, Ints, Pair, logit, sigmoid
from kcgraph.data.log import Log
from kcgraph.evidence.answers.ordered.sums import CARRY_OVER, MISFIT, PACE, RESULTS, RIDGE, RIVALS, SetSums
from kcgraph.evidence.answers.support import log_bayes_factor
from kcgraph.optimizer.table import members

MISFIT_SD = 0.07
"""No model is exact, so an unrelated KC has an effect of about this share of a prerequisite's."""
TRAIT_SDS = (0.02, 0.1, 0.3)
"""How strongly KCs may share traits, such as a topic's ability. The likeliest is taken for the course."""
LONE_SDS = {RESULTS: 0.4, CARRY_OVER: 2.0}
"""How strongly one candidate alone may act in these ways. Each is as likely beforehand as an edge."""
ECHOES = np.array([0.5, 0.1], np.float32)
"""The share of an edge's z that its reverse gets. By mastery it is large, for whoever has the dependent KC
has both. By amount of practice it is small."""
TWIN_VARIANCE = 1.5
"""That of the difference between the two z scores of a link that runs both ways."""
LEAST_ORDER = 0.1
"""There is a teaching order if an answer's KC explains this share of the variance in its place."""
PRIOR_EDGES = 1.5
"""Added to the seen and the expected edges at each distance, so that a few edges change little."""


def weigh_sets(
    sums: SetSums, log_odds: Floats, forward: Floats, overdispersion: float
) -> tuple[Floats, Floats]:
    """The (kcs, sets) gains, and the (kcs, width) chance that a candidate's mastery merely carries over.

    Each candidate has its prior ``log_odds``, and the log chance that a link with it runs ``forward``. The
    members of a set act as a product or as a sum, in whichever share of the KCs is likeliest.
    """
    kcs, width = log_odds.shape
    member = np.tile(members(width), (2, 1))
    prior, both_forms = (log_odds + forward) @ member.T, _with_sums_of_members(sums, width, overdispersion)
    nets = (_Net.of(both_forms, width, sd) for sd in TRAIT_SDS)
    net = max(nets, key=lambda net: net.log_likelihood + _log_sum(net.gains() + prior, 1).sum())
    lone = [net.gains_beside(rival, sd, member) + log_odds[:, :, None] for rival, sd in LONE_SDS.items()]
    cases = np.concatenate([net.gains()[:, None], *lone], axis=1)
    gain, weights = _log_sum(cases, 1), _log_sum(cases + prior[:, None], 2)
    carries_over = np.exp(weights[:, -width:] - _log_sum(weights, 1)[:, None])

    forms = _log_sum((gain + prior).reshape(kcs, 2, -1), 2)
    share = _mixture_share(forms[:, 1] - forms[:, 0], 0.5)
    gain = np.logaddexp(*np.log([1 - share, share])[:, None, None] + gain.reshape(kcs, 2, -1).swapaxes(0, 1))
    return gain - gain[:, :1] + forward @ members(width).T, carries_over


def _with_sums_of_members(sums: SetSums, width: int, overdispersion: float) -> SetSums:
    """The sums under the empirical null, with a second column for each set: the sum of its members'."""
    singles, member = _columns(sums.head, MISFIT, width), members(width).T.astype(np.float32)
    cross = sums.head[:, :, singles] @ member
    squares = np.hstack([sums.squares, (cross[:, singles] * member).sum(axis=1)])
    parts = sums.head, np.concatenate([sums.cross, cross], axis=2), squares
    return SetSums(*(part / np.float64(overdispersion) for part in parts))


def _columns(head: Floats, rival: int, width: int) -> Ints:
    return np.arange(width) + head.shape[1] - (len(RIVALS) - rival) * width


@dataclass(frozen=True, eq=False)
class _Net:
    """The sums, with the nuisance and rival coefficients integrated out under normal priors."""

    head: Floats
    cross: Floats
    squares: Floats
    log_likelihood: float

    @classmethod
    def of(cls, sums: SetSums, width: int, trait_sd: float) -> _Net:
        sds = np.full((len(RIVALS), width), MISFIT_SD)
        sds[[RESULTS, PACE]] = trait_sd
        precision = np.append(np.full(sums.head.shape[1] - 1 - sds.size, RIDGE), sds**-2)
        head, cross = sums.head, sums.cross
        curvature = head[:, 1:, 1:] + np.diag(precision)
        inverse = np.linalg.inv(curvature)
        solved = inverse @ cross[:, 1:]
        net_head = head - head[:, :, 1:] @ inverse @ head[:, 1:]
        fit = (head - net_head)[:, 0, 0] - np.linalg.slogdet(curvature / precision)[1]
        squares = np.maximum(sums.squares - np.vecdot(solved.mT, cross[:, 1:].mT), 0)
        return cls(net_head, cross - head[:, :, 1:] @ solved, squares, fit.sum() / 2)

    def gains(self) -> Floats:
        """(kcs, sets)"""
        return log_bayes_factor(self.cross[:, 0], self.squares)

    def gains_beside(self, rival: int, sd: float, member: Bools) -> Floats:
        """(kcs, width, sets) The gains where one candidate acts in a rival way, and so is in no set."""
        columns = _columns(self.head, rival, member.shape[1])
        score, curvature = self.head[:, columns, :1], self.head[:, columns, columns][..., None] + sd**-2
        cross = self.cross[:, columns]
        information = np.maximum(self.squares[:, None] - cross**2 / curvature, 0)
        sets = log_bayes_factor(self.cross[:, :1] - cross * score / curvature, information)
        own = (np.maximum(score, 0) ** 2 / curvature - np.log(curvature * sd**2)) / 2
        return np.where(member.T, -np.inf, own + sets)


@dataclass(frozen=True, eq=False)
class Directions:
    """Two (prerequisite, dependent) chances, given that the pair is linked."""

    forward: Floats
    """That the link runs this way, if only one."""
    both: Floats

    @classmethod
    def of(cls, by_mastery: Floats, by_practice: Floats, linked: Bools) -> Directions:
        """From each pair's z scores. The share of two-way links is estimated from the ``linked`` pairs."""
        z = np.maximum([by_mastery, by_practice], 0)
        echo = ECHOES[:, None, None] * z
        one_way = _log_normal(np.maximum(z.mT - echo, 0), 1 + (echo / 2) ** 2).sum(axis=0)
        both = _log_normal(z - z.mT, np.float32(TWIN_VARIANCE)).sum(axis=0)
        both -= np.logaddexp(one_way, one_way.T) - np.log(np.float32(2))
        both += logit(np.array(_mixture_share(both[linked], 0.1), np.float32))
        # A reverse that shows nothing by itself is no rival, however weak the edge is.
        contested = sigmoid(2 * (z[0].T - 2))
        return cls(
            1 - contested * sigmoid(one_way.T - one_way), sigmoid(both) * np.minimum(contested, contested.T)
        )


def nearness_log_odds(log: Log, edges: Sequence[Pair]) -> Floats:
    """(prerequisite, dependent) What a pair's distance in the teaching order adds to its prior log odds.

    Distances fall into bands that double in width, on each side. A band is favoured by as much as the
    ``edges`` favour it, so a course whose edges ignore the order gets nothing.
    """
    kcs = len(log.kcs)
    place = (log.place / np.diff(log.student_start)[log.student])[log.tag_answer]
    usual = np.bincount(log.tag_kc, place, kcs) / np.maximum(np.bincount(log.tag_kc, minlength=kcs), 1)
    if usual[log.tag_kc].var() <= LEAST_ORDER * place.var():
        return np.zeros((kcs, kcs), np.float32)
    rank = np.argsort(np.argsort(usual, kind="stable")).astype(np.int32)
    distances = np.arange(1 - kcs, kcs)
    band = np.sign(distances) * np.log2(np.maximum(np.abs(distances), 2)).astype(int)
    band -= band.min()
    seen = np.bincount(band[[rank[b] - rank[a] + kcs - 1 for a, b in edges]], minlength=band.max() + 1)
    expected = len(edges) * np.bincount(band, kcs - np.abs(distances)) / kcs**2
    log_odds = np.log((seen + PRIOR_EDGES) / (expected + PRIOR_EDGES)).astype(np.float32)
    return log_odds[band][rank - rank[:, None] + kcs - 1]


def _mixture_share(log_ratios: Floats, usual: float) -> float:
    """The share of cases that are of a second kind, by expectation maximisation. Two usual ones are added."""
    share = usual
    for _ in range(10):
        share = float(sigmoid(log_ratios + np.log(share / (1 - share))).sum() + 2 * usual) / (
            len(log_ratios) + 2
        )
    return share


def _log_normal(deviation: Floats, variance: Floats | np.float32) -> Floats:
    return -(deviation**2 / variance + np.log(variance)) / 2


def _log_sum(values: Floats, axis: int) -> Floats:
    top = values.max(axis=axis, keepdims=True)
    return np.log(np.exp(values - top).sum(axis=axis)) + top.squeeze(axis)
