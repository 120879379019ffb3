"""Made-up loss tables."""

from collections.abc import Callable, Iterable

import numpy as np

from kcgraph.arrays import Floats, Ints, Pair
from kcgraph.optimizer.table import LossTable, members

PENALTY = 10.0


def total_loss(table: LossTable, edges: Iterable[Pair]) -> float:
    """The loss of the graph with these (parent, node) edges, which must be candidates."""
    masks = np.zeros(len(table.loss), dtype=int)
    for parent, node in edges:
        masks[node] |= 1 << table.candidates[node].tolist().index(parent)
    return float(table.loss[np.arange(len(masks)), masks].sum())


def _any_others(nodes: int, rng: np.random.Generator) -> Ints:
    width = min(nodes - 1, 10)
    return np.array(
        [(node + 1 + rng.choice(nodes - 1, width, replace=False)) % nodes for node in range(nodes)]
    )


def _with_overlap(candidates: Ints, gains: Floats, power: float) -> LossTable:
    """A set gains the ``power``-norm of its members' gains: less than their sum where the power is over 1."""
    member = members(candidates.shape[1])
    return LossTable(candidates, PENALTY * member.sum(axis=1) - (gains**power @ member.T) ** (1 / power))


def course_like(nodes: int, rng: np.random.Generator) -> LossTable:
    """About 1.3 true parents a node. The reverse of a true edge gains 30 to 90% as much; others, little."""
    ids = rng.permutation(nodes)
    gain_of: list[dict[int, float]] = [{} for _ in range(nodes)]
    for place in range(1, nodes):
        near = ids[max(place - 12, 0) : place]
        for parent in rng.choice(near, min(rng.choice([0, 1, 2, 3], p=[0.1, 0.55, 0.3, 0.05]), place), False):
            gain = PENALTY * rng.lognormal(1.5, 0.7)
            gain_of[ids[place]][parent], gain_of[parent][ids[place]] = gain, gain * rng.uniform(0.3, 0.9)
    candidates = _any_others(nodes, rng)
    gains = np.empty(candidates.shape)
    for node, row in enumerate(candidates):
        offered = {other: rng.exponential(PENALTY / 3) for other in row} | gain_of[node]
        row[:] = sorted(offered, key=offered.__getitem__, reverse=True)[: len(row)]
        gains[node] = [offered[other] for other in row]
    return _with_overlap(candidates, gains, 1.2)


def two_way(nodes: int, rng: np.random.Generator) -> LossTable:
    """Every candidate gains much, and nearly as much in one direction as in the other."""
    candidates = _any_others(nodes, rng)
    strength = rng.lognormal(0.7, 0.4, nodes * nodes).reshape(nodes, nodes)
    gains = np.take_along_axis(strength * strength.T, candidates, axis=1)
    return _with_overlap(candidates, PENALTY * gains * rng.uniform(0.8, 1, gains.shape), rng.uniform(1, 2))


def teams(nodes: int, rng: np.random.Generator) -> LossTable:
    """Parents gain only as a whole team of two to four, so that no single edge shows the way."""
    candidates = _any_others(nodes, rng)
    member = members(candidates.shape[1])
    sets, sizes = np.arange(len(member)), member.sum(axis=1)
    gain = np.zeros((nodes, len(sets)))
    for node in range(nodes):
        for team in rng.choice(sets[(sizes >= min(2, sizes[-1])) & (sizes <= 4)], 4):
            worth = PENALTY * (sizes[team] + rng.uniform(1, 5))
            gain[node] = np.maximum(gain[node], np.where(sets & team == team, worth, 0))
    return LossTable(candidates, PENALTY * sizes - gain)


def noise(nodes: int, rng: np.random.Generator) -> LossTable:
    """Every set has a loss of its own, unrelated to that of any other."""
    candidates = _any_others(nodes, rng)
    return LossTable(candidates, PENALTY * rng.standard_normal((nodes, 1 << candidates.shape[1])))


FAMILIES: dict[str, Callable[[int, np.random.Generator], LossTable]] = {
    "course-like": course_like,
    "two-way": two_way,
    "teams": teams,
    "noise": noise,
}
