"""Array types, and the few array operations that several packages share."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Pair = tuple[int, int]
"""The indices of a prerequisite and of the KC that depends on it."""


def sigmoid(x: Floats) -> Floats:
    """The logistic function, in the precision of ``x`` and without overflow."""
    return 0.5 + 0.5 * np.tanh(0.5 * x)


def logit(p: Floats, margin: float = 1e-4) -> Floats:
    """The log odds of ``p``, which is kept ``margin`` away from 0 and 1."""
    p = np.clip(p, margin, 1 - margin)
    return np.log(p / (1 - p))


def starts_of(counts: Ints) -> Ints:
    """Where each of some consecutive groups starts, given their sizes. The total comes last."""
    return np.concatenate([[0], np.cumsum(counts)])


def spans(starts: Ints, counts: Ints) -> Ints:
    """The indices ``start, ..., start + count - 1`` of every span, one span after another."""
    offsets = starts_of(counts)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], counts)


def stable_order(key: Ints) -> Ints:
    """The stable order of whole numbers from 0 up. Narrowed to 16 bits, they get NumPy's radix sort."""
    return np.argsort(key.astype(np.min_scalar_type(key.max(initial=0))), kind="stable")


class GroupedSums:
    """Entries grouped by a small whole number, for summing many rows over the same groups."""

    def __init__(self, key: Ints) -> None:
        self.order = stable_order(key)
        counts = np.bincount(key)
        self.keys = np.flatnonzero(counts)
        self.bounds = starts_of(counts[self.keys])

    def sums(self, rows: Floats, size: int) -> Floats:
        """(rows, size) The sums of (rows, entries) values by key."""
        sums = np.zeros((len(rows), size))
        sums[:, self.keys] = np.add.reduceat(rows.take(self.order, axis=1), self.bounds[:-1], axis=1)
        return sums

    def products(self, rows: Floats, size: int) -> Floats:
        """(size, rows, rows) The Gram matrix of (rows, entries) values for each key."""
        rows = rows.take(self.order, axis=1)
        products = np.zeros((size, len(rows), len(rows)))
        for key, (start, stop) in zip(self.keys.tolist(), pairwise(self.bounds.tolist()), strict=True):
            products[key] = rows[:, start:stop] @ rows[:, start:stop].T
        return products
