"""Differential evolution with success-history adaptation (SHADE; Tanabe & Fukunaga, 2013)."""

import numpy as np

from kcgraph.arrays import Floats, Ints

MEMORY_SLOTS = 5


def first_memory() -> Floats:
    """(slots, 2) Scale factors and crossover rates, before any has been tried."""
    return np.full((MEMORY_SLOTS, 2), 0.5)


def draw_rates(memory: Floats, count: int, rng: np.random.Generator) -> Floats:
    """(count, 2) A scale factor and a crossover rate for each offspring, near remembered ones."""
    scale, crossover = memory[rng.integers(len(memory), size=count)].T
    scale = np.abs(scale + 0.1 * rng.standard_cauchy(count))
    return np.clip(np.stack([scale, rng.normal(crossover, 0.1)], axis=1), 0.01, 1)


def remember(memory: Floats, rates: Floats, gains: Floats) -> Floats:
    """Replace the oldest slot by the mean of the rates, weighted by how far they lowered the loss."""
    weights = np.maximum(gains, 0)
    if not weights.any():
        return memory
    scale, crossover = rates.T
    newest = np.average(scale, weights=weights * scale), np.average(crossover, weights=weights)
    return np.vstack([memory[1:], newest])


def differential_trials(edges: Ints, superior: int, rates: Floats, rng: np.random.Generator) -> Ints:
    """Current-to-pbest/1 with binomial crossover. The first ``superior`` edge vectors serve as pbest."""
    count = len(edges)
    scale, crossover = rates.T[:, :, None].astype(np.float32)
    first = rng.integers(count, size=count)
    second = (first + rng.integers(1, count, size=count)) % count
    step = edges[rng.integers(superior, size=count)] - edges + edges[first] - edges[second]
    # Rounding at random keeps the mean of a step that is too short to reach the next value.
    mutants = np.floor(edges + scale * step + rng.random(edges.shape, dtype=np.float32))
    crossed = rng.random(edges.shape, dtype=np.float32) < crossover
    return np.where(crossed, np.clip(mutants, -1, 1).astype(np.int8), edges)
