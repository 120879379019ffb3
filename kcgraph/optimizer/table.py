"""A loss that is a sum over nodes, held as a table, so that an evaluation is a look-up."""

from dataclasses import dataclass

import numpy as np

from kcgraph.arrays import Bools, Floats, Ints

MOST_CANDIDATES = 10
"""A node's table has a cell for each subset of its candidates, so their number must stay small."""


@dataclass(frozen=True, eq=False)
class LossTable:
    """The loss of every set of parents that each node may have. An edge runs from parent to node."""

    candidates: Ints
    """(nodes, width) Each node's possible parents, padded at the end with -1."""
    loss: Floats
    """(nodes, 2 ** width) ``loss[j, m]``: node ``j`` has parent ``candidates[j, c]`` for each bit ``c`` of
    ``m``. It is infinite where ``m`` has a bit of the padding, and finite elsewhere."""
    fixed: tuple[tuple[int, int], ...] = ()
    """Acyclic (parent, node) edges that every graph has. They are not among the candidates."""


def members(width: int) -> Bools:
    """(2 ** width, width) Whether each candidate is in each subset."""
    return (np.arange(2**width)[:, None] >> np.arange(width) & 1).astype(bool)
