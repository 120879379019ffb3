"""Array types, and the few array operations that several packages share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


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
