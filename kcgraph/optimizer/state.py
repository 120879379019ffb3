"""Everything that a search carries from one generation to the next."""

import io
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from kcgraph.arrays import Floats, Ints

Stop = Literal["converged", "budget"]


@dataclass(frozen=True, eq=False)
class State:
    """A search after some generations. It holds no random generator, and is never changed in place."""

    edges: Ints
    """(population, pairs) Edge vectors, best first. It has no rows before the first generation."""
    losses: Floats
    """(population,)"""
    credit: Floats
    """(arcs,) By how much each directed edge is thought to lower the loss."""
    doubt: Floats
    """(arcs,) The variance of ``credit``, where it is an estimate."""
    memory: Floats
    """(slots, 2) Scale factors and crossover rates that worked."""
    success: Floats
    """(3,) The share of offspring that beat their parents: superior, positive and negative explorers."""
    generation: int = -1
    """The random population is generation 0."""
    evaluations: float = 0.0
    """Whole graphs scored. Looking up one node's loss counts as 1 / nodes."""
    improvement: float = 0.0
    """How far the best loss fell in the last generation."""
    stalled: int = 0
    """Generations since the best loss fell."""
    stop: Stop | None = None

    def to_bytes(self) -> bytes:
        """A compact copy for a checkpoint. Loading it runs no code."""
        values: dict[str, Any] = vars(self) | {"stop": self.stop or ""}
        buffer = io.BytesIO()
        np.savez_compressed(buffer, **values)
        return buffer.getvalue()

    @staticmethod
    def from_bytes(data: bytes) -> "State":
        """The state that ``to_bytes`` was given."""
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
            values = {name: array if array.ndim else array.item() for name, array in arrays.items()}
        values["stop"] = values["stop"] or None
        return State(**values)
