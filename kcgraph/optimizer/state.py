"""Everything that a search carries from one generation to the next."""

from dataclasses import dataclass
from typing import Literal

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
