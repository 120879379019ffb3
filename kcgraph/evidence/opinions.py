"""A language model's opinions, as a bounded prior on the edges that the answers leave open.

The prior stays out of the search, so that no opinion can make an edge supported or displace one that is.
"""

from __future__ import annotations

from collections.abc import Mapping
from math import exp

import numpy as np

from kcgraph.arrays import Pair
from kcgraph.evidence.answers.gains import Evidence, members
from kcgraph.evidence.answers.support import Scales

MOST_LOG_ODDS = 3.0
"""The most that an opinion can move an edge's log odds: twenty to one."""
LEAST_CHANCE = 0.3
"""An edge that a model speaks for is suggested from this chance on."""
SHARES = np.linspace(0.025, 0.975, 20)[:, None]
"""The shares of true edges that a model may recognise, all equally likely beforehand."""


def pairs_to_judge(evidence: Evidence) -> list[Pair]:
    """The candidate pairs, each once and with the lower index first. The least certain come first."""
    alone = evidence.gain[:, 1 << np.arange(evidence.candidates.shape[1])]
    best: dict[Pair, float] = {}
    for dependent, column in np.argwhere(evidence.candidates >= 0).tolist():
        prerequisite = int(evidence.candidates[dependent, column])
        pair = min(prerequisite, dependent), max(prerequisite, dependent)
        best[pair] = max(best.get(pair, -np.inf), alone[dependent, column])
    # Rounded, so that the last bits of a sum cannot change the prompts of a replayed run.
    return sorted(best, key=lambda pair: (round(abs(best[pair] - evidence.penalty), 1), pair))


def opinion_log_odds(scales: Scales, opinions: Mapping[Pair, float]) -> dict[Pair, float]:
    """What each opinion, from -1 to 1, adds to the log odds of its edge.

    The model is taken to recognise some share of the true edges, and to endorse the others no more often
    than any pair. That share is estimated from its agreement with the answers. So a model that guesses, or
    that endorses everything, counts for little.
    """
    endorsed = np.maximum(list(opinions.values()), 0)
    if not endorsed.any():
        return {}
    ratios = 1 - SHARES + SHARES * endorsed / endorsed.mean()
    chances = np.array([scales.weigh(pair).confidence for pair in opinions])
    fit = np.log(1 - chances + chances * ratios).sum(axis=1)
    log_odds = np.log(np.average(ratios, axis=0, weights=np.exp(fit - fit.max())))
    return dict(zip(opinions, np.clip(log_odds, -MOST_LOG_ODDS, MOST_LOG_ODDS).tolist(), strict=True))


def endorsed_edges(scales: Scales, log_odds: Mapping[Pair, float], unexplained: float) -> dict[Pair, float]:
    """The edges that a model speaks for and that are then likely enough to suggest, with their chances.

    ``unexplained`` is the share of KCs with no supported prerequisite. Each is expected to have one.
    """
    if not log_odds:
        return {}
    evidence = scales.evidence
    kcs, width = evidence.candidates.shape
    opinion = np.array(
        [[log_odds.get((p, kc), 0.0) for p in row] for kc, row in enumerate(evidence.candidates.tolist())]
    )
    # The penalty guards against false discoveries. A suggestion needs only the plain odds of an edge.
    bonus = opinion + evidence.penalty + np.log(unexplained / kcs)
    with_prior = Scales(evidence, scales.dag.edges, evidence.loss() - bonus @ members(width).T)
    chances = {pair: with_prior.weigh(pair).confidence for pair, odds in log_odds.items() if odds > 0}
    return {pair: chance for pair, chance in chances.items() if chance >= LEAST_CHANCE}


def with_opinion(chance: float, log_odds: float) -> float:
    """A chance, after an opinion has been added to its log odds."""
    return chance / (chance + (1 - chance) * exp(-log_odds)) if log_odds else chance
