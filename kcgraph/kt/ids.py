"""Matching the items and KCs of a log to those that a model was fitted on."""

from collections.abc import Sequence

import numpy as np

from kcgraph.arrays import Ints

UNSEEN = -1
"""As an index it picks the last row, so a model can keep its values for unseen ids there."""


def positions(ids: Sequence[str], known: Sequence[str]) -> Ints:
    """(ids,) The index of each id in ``known``, or ``UNSEEN``.

    ``positions(log.items, tracer.items)[log.item]`` is the model's item for every answer.
    """
    index = {name: position for position, name in enumerate(known)}
    return np.array([index.get(name, UNSEEN) for name in ids], np.int32)


def unseen(ids: Sequence[str], known: Sequence[str]) -> list[str]:
    """The ids that are not in ``known``, sorted."""
    return sorted(set(ids).difference(known))
