"""Bidirectional feedback: which edges are worth having, and how explorers act on that."""

import numpy as np

from kcgraph.arrays import Bools, Floats, Ints
from kcgraph.optimizer.space import EdgeSpace

UNEXPLAINED = 0.05
"""The variance of a gain that is not a sum over arcs, relative to the part that is."""
LEAST_DOUBT = 1e-6
"""Of a first doubt of 1. An arc's credit drifts as the graph around it changes, so it is never certain."""


def count_new_edges(changes: Ints, gains: Floats) -> Floats:
    """The paper's credit: how often an arc was new in a better offspring, less in a worse one, in -1..1.

    ``changes`` (offspring, arcs) is 1 where an arc was added and -1 where it was dropped.
    """
    counts = np.sign(gains) @ (changes > 0)
    return counts / max(np.abs(counts).max(initial=0), 1)


def share_gains(credit: Floats, doubt: Floats, changes: Ints, gains: Floats) -> tuple[Floats, Floats]:
    """Update each arc's credit and its variance from whole offspring's gains over their parents.

    This is a Kalman filter with a diagonal covariance: what the credits did not predict of a gain is
    shared among the changed arcs, in proportion to the doubt about each.
    """
    credit, doubt = credit.copy(), doubt.copy()
    for change, gain in zip(changes, gains, strict=True):
        arcs = np.flatnonzero(change)
        share = doubt[arcs] / (doubt[arcs].sum() * (1 + UNEXPLAINED))
        credit[arcs] += share * change[arcs] * (gain - change[arcs] @ credit[arcs])
        doubt[arcs] = np.maximum(doubt[arcs] * (1 - share), LEAST_DOUBT)
    return credit, doubt


def advantage(space: EdgeSpace, credit: Floats) -> Floats:
    """Each arc's credit over the better of its alternatives: no edge, or the opposite arc."""
    return credit - np.maximum(space.rival(credit), 0)


def worth(space: EdgeSpace, credit: Floats) -> Floats:
    """Each arc's advantage, squeezed into -1..1 so that it does not depend on the scale of the loss."""
    if not credit.any():
        return credit
    lead = advantage(space, credit)
    return lead / (np.abs(lead) + np.abs(credit).mean() / 2)


def with_arcs(space: EdgeSpace, present: Bools, added: Bools) -> Bools:
    """Add arcs in place of their opposites. Where both directions are added, neither is."""
    displaced = space.rival(added)
    return (present | added) & ~displaced
