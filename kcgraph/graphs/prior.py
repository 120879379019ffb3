"""A language model's opinions, as a bounded prior on the edges."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from kcgraph.arrays import Floats
from kcgraph.evidence.evidence import Evidence, Pair, members

MOST_LOG_ODDS = 2.0
"""The most that an opinion can add to an edge's gain, or take from it."""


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


def loss_with_prior(evidence: Evidence, opinions: Mapping[Pair, float]) -> Floats:
    """The evidence's loss, less a bonus for each edge by the opinion of it, from -1 to 1."""
    strength = np.array(
        [[opinions.get((p, kc), 0.0) for p in row] for kc, row in enumerate(evidence.candidates.tolist())]
    )
    return evidence.loss() - MOST_LOG_ODDS * strength @ members(evidence.candidates.shape[1]).T
