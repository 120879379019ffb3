"""What the answers say about each KC's possible prerequisites."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from kcgraph.arrays import Bools, Floats, Ints, Pair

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
    head_start: Floats | None = None
    """(kcs, width) The part of each candidate's gain that is owed to the teaching order, not to results."""
    has_stand_ins: bool = False
    """Whether a KC can gain merely by revealing its own prerequisite, as it can in an ordered log."""
    refusal: str | None = None
    """Why every gain is zero, where the log as a whole cannot show prerequisites."""

    def loss(self) -> Floats:
        """(kcs, 2 ** width) Each subset's loss, which is infinite where it has a bit of the padding."""
        member = members(self.candidates.shape[1])
        is_padded = (self.candidates < 0) @ member.T
        return np.where(is_padded, np.inf, self.penalty * member.sum(axis=1) - self.gain)


def members(width: int) -> Bools:
    """(2 ** width, width) Whether each candidate is in each subset."""
    return (np.arange(2**width)[:, None] >> np.arange(width) & 1).astype(bool)


def best_within(gain: Floats) -> Floats:
    """(kcs, 2 ** width) For each subset, the highest gain of itself and its parts."""
    best = gain.copy()
    for candidate in range(gain.shape[1].bit_length() - 1):
        halves = best.reshape(len(best), -1, 2, 2**candidate)
        np.maximum(halves[:, :, 1], halves[:, :, 0], out=halves[:, :, 1])
    return best


def padded(rows: Sequence[Sequence[int]]) -> Ints:
    """Lists of KCs as the rows of an array, filled up with -1."""
    table = np.full((len(rows), max(map(len, rows))), -1)
    for row, kcs in zip(table, rows, strict=True):
        row[: len(kcs)] = kcs
    return table


def by_dependent(pairs: Iterable[Pair], kcs: int) -> list[list[int]]:
    """Each KC's prerequisites among some pairs."""
    rows: list[list[int]] = [[] for _ in range(kcs)]
    for prerequisite, dependent in pairs:
        rows[dependent].append(prerequisite)
    return rows
