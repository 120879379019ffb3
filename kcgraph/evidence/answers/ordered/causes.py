"""A prerequisite against the other causes of a link: a trait, exposure, carry-over, or help both ways."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kcgraph.arrays import Bools, Floats, Ints, Pair, logit, sigmoid
from kcgraph.data.log import AnyLog, Log
from kcgraph.data.sampling import parts
from kcgraph.evidence.answers.ordered.screen import RIDGE
from kcgraph.evidence.answers.ordered.sets import (
    CARRY_OVER,
    EXPOSURE,
    MISFIT,
    PACE,
    RESULTS,
    RIVALS,
    SetSums,
    rival_columns,
)
from kcgraph.evidence.answers.support import log_bayes_factor, log_sum
from kcgraph.optimizer.table import members
from kcgraph.workers import threads

LEAST_MISFIT, MOST_MISFIT = 0.04, 0.12
"""No model is exact, so an unrelated KC has an effect of some such share of a prerequisite's. A wider scatter
is put down to overdispersion."""
UPPER_TAIL = 1.5
"""Misfit is measured on harmful effects, and the helpful ones are this much wider."""
NULL_PAIRS = 5
"""The empirical null is drawn toward the theoretical one, as if by so many more pairs."""
SHARED_SD = 5.0
"""A KC's effect may also be this times the squared share of the dependent's items that it is in too."""
TRAIT_SDS = (0.02, 0.1, 0.3)
"""How strongly KCs may share traits, such as a topic's ability. The likeliest is taken for the course."""
LONE_SDS = {RESULTS: 0.4, EXPOSURE: 1.5, CARRY_OVER: 2.0}
"""How strongly one candidate alone may act in these ways. Each is about as likely beforehand as an edge."""
ECHOES = np.array([0.5, 0.1], np.float32)
"""The share of an edge's z that its reverse gets. By mastery it is large, for whoever has the dependent KC
has both. By amount of practice it is small."""
TWIN_VARIANCE = 1.5
"""That of the difference between the two z scores of a link that runs both ways."""
ONE_SKILL = 0.75
"""Two labels of one skill keep this share of the covariance between successive answers, or more."""
PILOT_KCS = 40
"""The spread of traits is estimated on so many KCs, those that the most students met."""
BLOCK_KCS = 16
"""So many are weighed at once, which keeps their arrays in the cache."""


class Odds(NamedTuple):
    """What is known of each (kcs, width) candidate before its sets are weighed."""

    prior: Floats
    """The log odds of an edge."""
    forward: Floats
    """The log chance that a link runs this way."""
    misfit: Floats
    """The standard deviation of its coefficient, if it is no prerequisite."""
    exposure: float
    """What ``EXPOSURE`` has beyond the prior of the other lone rivals."""

    def of(self, kcs: Ints) -> Odds:
        return Odds(self.prior[kcs], self.forward[kcs], self.misfit[kcs], self.exposure)

    def of_sets(self, member: Bools) -> Floats:
        """(kcs, sets) The log odds of each set against no parent."""
        return (self.prior + self.forward) @ member.T


class EmpiricalNull(NamedTuple):
    """How unrelated pairs score. They are most pairs, and mastery does no harm: see the lower half."""

    overdispersion: float
    """The variance of z where there is little data, at least 1. Copies of students raise it."""
    misfit: float
    """The root mean square of the coefficient itself, which shows where there is much."""

    @classmethod
    def of(cls, coefficient: Floats, error: Floats) -> EmpiricalNull:
        """The median, and then the likeliest variances about it, by fixed-point iteration."""
        # With little data, z is far from normal.
        information, weight = error**-2.0, 1 / (1 + (3 * error) ** 4)
        values, weights = np.append(coefficient, 0), np.append(weight, NULL_PAIRS)
        bias = max(0.0, float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf")))
        squares, weight = information * (coefficient - bias) ** 2, weight * (coefficient < bias)
        scale, spread = 1.0, LEAST_MISFIT**2
        for _ in range(20):
            expected = weight / (variance := scale + spread * information)
            seen, prior = expected * squares / variance, NULL_PAIRS / scale
            scale = max(1.0, (scale * seen.sum() + prior) / (expected.sum() + prior))
            spread = min(spread * (seen @ information + 1) / (expected @ information + 1), MOST_MISFIT**2)
        return cls(float(scale), float(np.sqrt(UPPER_TAIL**2 * spread + bias**2)))

    def misfit_sd(self, shared: Floats) -> Floats:
        """For candidates that are in this share of a KC's answers."""
        return np.sqrt(LEAST_MISFIT**2 + self.misfit**2 + (SHARED_SD * shared**2) ** 2)


def weigh_sets(sums: SetSums, odds: Odds, overdispersion: float) -> tuple[Floats, Floats]:
    """The (kcs, sets) gains, and the (kcs, width) chance that a candidate's mastery merely carries over.

    The members of a set act as a product or as a sum, in whichever share of the KCs is likeliest.
    """
    kcs, width = odds.prior.shape
    informative = np.argsort(-sums.head[:, 0, 0], kind="stable")[:PILOT_KCS]
    trait_sd = _likeliest_trait_sd(_Net.of(sums, overdispersion, informative), odds.of(informative))

    def weigh(block: Ints) -> tuple[Floats, Floats]:
        own = odds.of(block)
        return _gains(_Net.of(sums, overdispersion, block).net_of_rivals(own, trait_sd), own)

    with threads() as mapper:
        blocks = mapper(weigh, np.array_split(np.arange(kcs), -(-kcs // BLOCK_KCS)))
        gain, carries_over = map(np.concatenate, zip(*blocks, strict=True))
    forms = log_sum(gain.reshape(kcs, 2, -1) + odds.of_sets(members(width))[:, None], 2)
    share = _mixture_share(forms[:, 1] - forms[:, 0], 0.5)
    gain = np.logaddexp(gain[:, : 2**width] + np.log(1 - share), gain[:, 2**width :] + np.log(share))
    return gain - gain[:, :1] + odds.forward @ members(width).T, carries_over


def _likeliest_trait_sd(whole: _Net, odds: Odds) -> float:
    small = whole.member.sum(axis=1) <= 2
    pilot = _Net(whole.head, whole.cross[:, :, small], whole.squares[:, small], whole.member[small], 0)

    def log_likelihood(trait_sd: float) -> float:
        net = pilot.net_of_rivals(odds, trait_sd)
        return float(net.fit + log_sum(net.gains() + odds.of_sets(net.member), 1).sum())

    return max(TRAIT_SDS, key=log_likelihood)


def _gains(net: _Net, odds: Odds) -> tuple[Floats, Floats]:
    """The gain of each set, with or without a lone rival, and each candidate's chance of carry-over."""
    lone = [
        net.gains_beside(rival, sd) + odds.prior[:, :, None] + odds.exposure * (rival == EXPOSURE)
        for rival, sd in LONE_SDS.items()
    ]
    cases = np.concatenate([net.gains()[:, None], *lone], axis=1, dtype=np.float32)
    weights = log_sum(cases + odds.of_sets(net.member)[:, None].astype(np.float32), 2)
    return log_sum(cases, 1), np.exp(weights[:, -odds.prior.shape[1] :] - log_sum(weights, 1)[:, None])


@dataclass(frozen=True, eq=False)
class _Net:
    """The sums of ``SetSums``, with one response in place of the first two columns."""

    head: Floats
    cross: Floats
    squares: Floats
    member: Bools
    """(sets, width)"""
    fit: float
    """What the columns that were integrated out add to the log marginal likelihood."""

    @classmethod
    def of(cls, sums: SetSums, overdispersion: float, kcs: Ints) -> _Net:
        """Some KCs' sums under the empirical null, in the float64 that netting them needs.

        The column of the model's own parents is added to the response, so that all sets compete from none.
        """
        head, cross, squares = (values[kcs].astype(float) for values in (sums.head, sums.cross, sums.squares))
        head, cross = head / overdispersion, cross / overdispersion
        for rows in (head, head.mT, cross):
            rows[:, 1] += rows[:, 0]
        member = members(cross.shape[2].bit_length() - 1)
        return cls(head[:, 1:, 1:], cross[:, 1:], squares / overdispersion, member, 0)

    def net_of_rivals(self, odds: Odds, trait_sd: float) -> _Net:
        """With the nuisance and rival coefficients integrated out, under normal priors.

        Each set gets a second column, the sum of its members'.
        """
        head, cross, kcs = self.head, self.cross, len(self.head)
        sds = np.full((kcs, len(RIVALS), odds.misfit.shape[1]), TRAIT_SDS[0])
        sds[:, MISFIT], sds[:, [RESULTS, PACE]] = odds.misfit, trait_sd
        precision = np.full((kcs, head.shape[1] - 1), RIDGE)
        precision[:, -sds[0].size :] = sds.reshape(kcs, -1) ** -2
        curvature = head[:, 1:, 1:] + precision[:, None] * np.eye(precision.shape[1])
        inverse = np.linalg.inv(curvature)
        solved = inverse @ cross[:, 1:]
        net_head = head - head[:, :, 1:] @ inverse @ head[:, 1:]
        fit = (head - net_head)[:, 0, 0] - np.linalg.slogdet(curvature / precision[:, None])[1]
        squares = np.maximum(self.squares - np.einsum("khs,khs->ks", solved, cross[:, 1:]), 0)
        singles, member = (
            rival_columns(head.shape[1], MISFIT, self.member.shape[1]),
            self.member.T.astype(float),
        )
        summed = net_head[:, :, singles] @ member
        return _Net(
            net_head.astype(np.float32),
            np.concatenate([cross - head[:, :, 1:] @ solved, summed], axis=2, dtype=np.float32),
            np.hstack([squares, (summed[:, singles] * member).sum(axis=1).clip(0)], dtype=np.float32),
            np.tile(self.member, (2, 1)),
            fit.sum() / 2,
        )

    def gains(self) -> Floats:
        """(kcs, sets)"""
        return log_bayes_factor(self.cross[:, 0], self.squares)

    def gains_beside(self, rival: int, sd: float) -> Floats:
        """(kcs, width, sets) The gains where one candidate acts in a rival way, and so is in no set."""
        columns = rival_columns(self.head.shape[1], rival, self.member.shape[1])
        score, curvature = self.head[:, columns, :1], self.head[:, columns, columns][..., None] + sd**-2
        cross = self.cross[:, columns]
        information = np.maximum(self.squares[:, None] - cross**2 / curvature, 0)
        sets = log_bayes_factor(self.cross[:, :1] - cross * score / curvature, information)
        own = (np.maximum(score, 0) ** 2 / curvature - np.log(curvature * sd**2)) / 2
        return np.where(self.member.T, -np.inf, own + sets)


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


def is_one_skill(log: AnyLog, pair: Pair) -> bool:
    """Whether an answer on one KC foretells the next on the other about as well as the next on itself."""
    same, last, other = np.hstack(list(parts(log, lambda part: _around_switches(part, pair))))
    last = last - last.sum() / max(len(last), 1)
    return bool(last @ other > ONE_SKILL * last @ same)


def _around_switches(log: Log, pair: Pair) -> Floats:
    """(3, switches) The results of two answers in a row on one KC of a pair, and of the next on the other."""
    tags = np.flatnonzero((log.tag_kc == pair[0]) | (log.tag_kc == pair[1]))
    kc, answer = log.tag_kc[tags], log.tag_answer[tags]
    student = log.student[answer]
    turns = np.flatnonzero((student[2:] == student[:-2]) & (kc[:-2] == kc[1:-1]) & (kc[1:-1] != kc[2:]))
    return log.correct[answer[turns + np.arange(3)[:, None]]]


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
