"""A loss that is a sum over nodes, held as a table, so that an evaluation is a look-up."""

from dataclasses import dataclass

from kcgraph.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class LossTable:
    """The loss of every set of parents that each node may have. An edge runs from parent to node."""

    candidates: Ints
    """(nodes, width) Each node's possible parents, padded at the end with -1. ``width`` is at most 10."""
    loss: Floats
    """(nodes, 2 ** width) ``loss[j, m]``: node ``j`` has parent ``candidates[j, c]`` for each bit ``c`` of
    ``m``. It is infinite where ``m`` has a bit of the padding, and finite elsewhere."""
    fixed: tuple[tuple[int, int], ...] = ()
    """Acyclic (parent, node) edges that every graph has. They are not among the candidates."""
