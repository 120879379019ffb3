"""What the answers say about each KC's possible prerequisites."""

from dataclasses import dataclass

from kcgraph.arrays import Floats, Ints

MAX_CANDIDATES = 10
"""A KC's table has a cell for each subset of its candidates, so their number must stay small."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """The score of every set of candidate prerequisites, for each KC.

    The loss of a graph is the sum over KCs of ``penalty * size of the set - gain of the set``.
    """

    candidates: Ints
    """(kcs, width) Each KC's most promising prerequisites, padded at the end with -1."""
    gain: Floats
    """(kcs, 2 ** width) What the set with these bits adds to the log-likelihood, beyond the required
    prerequisites. It is scaled so that twice the gain of an unrelated KC is at most chi-squared(1)."""
    penalty: float
    """The gain that an edge must add to be supported. It controls false discoveries over all pairs."""


@dataclass(frozen=True)
class HeldOut:
    """How well the answers of students are predicted by a graph and model learned without them."""

    students: int
    answers: int
    log_loss_without: float
    """Mean log loss for each answer, with no graph."""
    log_loss_with: float
