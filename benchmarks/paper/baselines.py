"""The paper's four baselines, on our edge vectors and with our repair.

Each has as many members as our search, and every graph that it scores is counted.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from kcgraph.arrays import Floats
from kcgraph.experiments.problems import BlackBox
from kcgraph.optimizer.search import BLACK_BOX_POPULATION as SIZE


class _Spent(Exception):
    """The budget has no evaluation left."""


class Objective:
    """Scores points of the unit cube, and counts every one against a budget.

    A coordinate is cut into equal parts: backward, none and forward, less any that is not a candidate.
    Points are repaired in place, so that a baseline keeps the graph that was scored, as our search does.
    """

    def __init__(self, problem: BlackBox, budget: int, rng: np.random.Generator) -> None:
        self._problem, self._budget, self._rng = problem, budget, rng
        space = problem.space
        self.dimensions = space.pairs
        self._choices = 1 + np.bincount(space.pair)
        self._lowest = -np.bincount(space.pair[space.sign < 0], minlength=space.pairs)
        self.losses: list[float] = []

    @property
    def spent(self) -> float:
        """The share of the budget that is gone."""
        return len(self.losses) / self._budget

    def __call__(self, points: Floats) -> Floats:
        space, left = self._problem.space, self._budget - len(self.losses)
        parts = np.minimum((points[:left] * self._choices).astype(int), self._choices - 1)
        present = space.present(self._lowest + parts)
        edges = space.vectors(present & space.in_order(space.sort(present, self._rng)))
        centres = (edges - self._lowest + 0.5) / self._choices
        np.copyto(points[:left], centres, where=edges != self._lowest + parts)
        losses = self._problem.loss(edges)
        self.losses += losses.tolist()
        if self.spent == 1:
            raise _Spent
        return losses


def _redraw(points: Floats, rng: np.random.Generator) -> Floats:
    """Bit-flip mutation for more than two values: about one entry of each edge vector changes."""
    return np.where(rng.random(points.shape) < 1.5 / points.shape[-1], rng.random(points.shape), points)


def msea(objective: Objective, rng: np.random.Generator) -> None:
    """MSEA (Tian et al., 2021). With one objective it stays in its first stage, a steady-state search."""
    points = rng.random((SIZE, objective.dimensions))
    losses = objective(points)
    while True:
        mother, father = (min(rng.integers(SIZE, size=2), key=losses.__getitem__) for _ in range(2))
        child = _redraw(np.where(rng.random(objective.dimensions) < 0.5, points[mother], points[father]), rng)
        loss = objective(child[None])[0]
        # Only an offspring on the first front is let in.
        if loss <= losses.min():
            worst = losses.argmax()
            points[worst], losses[worst] = child, loss


def age_moea_ii(objective: Objective, rng: np.random.Generator) -> None:
    """AGE-MOEA-II (Panichella, 2022), from pymoo, with uniform crossover."""
    from pymoo.algorithms.moo.age2 import AGEMOEA2, AGEMOEA2Survival
    from pymoo.core.mutation import Mutation
    from pymoo.core.problem import Problem as PymooProblem
    from pymoo.core.termination import NoTermination
    from pymoo.operators.crossover.ux import UniformCrossover

    class Redraw(Mutation):
        def _do(self, problem: object, points: Floats, *args: Any, **kwargs: Any) -> Floats:
            return _redraw(points, rng)

    class PointFront(AGEMOEA2Survival):
        """With one objective the first front is a point, and pymoo would divide by its size of zero."""

        def survival_score(self, front: Floats, ideal_point: Floats) -> tuple[Floats, int, Floats]:
            return np.zeros(len(front)), 1, np.ones(1)

    algorithm = AGEMOEA2(SIZE, crossover=UniformCrossover(), mutation=Redraw(), eliminate_duplicates=False)
    algorithm.survival = PointFront()
    cube = PymooProblem(n_var=objective.dimensions, n_obj=1, xl=0.0, xu=1.0)
    algorithm.setup(cube, termination=NoTermination(), seed=int(rng.integers(2**31)))
    while True:
        offspring = algorithm.ask()
        points = offspring.get("X")
        offspring.set(F=objective(points)[:, None], X=points)
        algorithm.tell(offspring)


def geo(objective: Objective, rng: np.random.Generator) -> None:
    """The golden eagle optimizer (Mohammadi-Balani et al., 2021), with the paper's propensities."""
    points = rng.random((SIZE, objective.dimensions))
    remembered = objective(points)
    memory = points.copy()
    while True:
        attack = memory[rng.permutation(SIZE)] - points
        radius = np.linalg.norm(attack, axis=1, keepdims=True)
        toward = attack / np.maximum(radius, 1e-12)
        cruise = rng.uniform(-1, 1, points.shape)
        cruise -= toward * (cruise * toward).sum(axis=1, keepdims=True)
        cruise *= radius / np.maximum(np.linalg.norm(cruise, axis=1, keepdims=True), 1e-12)
        attacking, cruising = 0.5 + 1.5 * objective.spent, 1 - 0.5 * objective.spent
        step = rng.random((SIZE, 1)) * attacking * attack + rng.random((SIZE, 1)) * cruising * cruise
        points = np.clip(points + step, 0, 1)
        losses = objective(points)
        better = losses < remembered
        memory[better], remembered[better] = points[better], losses[better]


def eeshho(objective: Objective, rng: np.random.Generator) -> None:
    """Harris hawks (Heidari et al., 2019), in which half of the hawks evolve from the three best points."""
    hawks = rng.random((SIZE, objective.dimensions))
    losses = objective(hawks)
    elites, elite_losses = hawks[:0], losses[:0]
    while True:
        pool, pooled = np.concatenate([elites, hawks]), np.concatenate([elite_losses, losses])
        top = np.unique(pooled, return_index=True)[1][:3]
        elites, elite_losses = pool[top], pooled[top]
        moves, diving = _hunt(hawks, elites[0], 1 - objective.spent, rng)
        evolving = rng.random(SIZE) < 0.5
        moves[evolving] = _from_elites(hawks, elites, 1 - objective.spent, rng)[evolving]
        diving &= ~evolving
        # A dive that fails is followed by a Levy flight, and the hawk stays put if that fails too.
        trying = np.arange(SIZE)
        for points in (moves, moves + rng.random(hawks.shape) * _levy(hawks.shape, rng)):
            tried = np.clip(points[trying], 0, 1)
            found = objective(tried)
            kept = ~diving[trying] | (found < losses[trying])
            hawks[trying[kept]], losses[trying[kept]] = tried[kept], found[kept]
            trying = trying[~kept]


def _hunt(hawks: Floats, rabbit: Floats, left: float, rng: np.random.Generator) -> tuple[Floats, np.ndarray]:
    """Each hawk's next point, and whether it is a rapid dive."""
    energy = 2 * left * rng.uniform(-1, 1, (SIZE, 1))
    perch, escape, r1, r2, jump = rng.random((5, SIZE, 1))
    other, centre, prey = hawks[rng.integers(SIZE, size=SIZE)], hawks.mean(axis=0), 2 * jump * rabbit
    exploring, soft, diving = np.abs(energy) >= 1, np.abs(energy) >= 0.5, escape < 0.5
    cases = [
        (exploring & (perch >= 0.5), other - r1 * np.abs(other - 2 * r2 * hawks)),
        (exploring, rabbit - centre - r1 * r2),
        (diving & soft, rabbit - energy * np.abs(prey - hawks)),
        (diving, rabbit - energy * np.abs(prey - centre)),
        (soft, rabbit - hawks - energy * np.abs(prey - hawks)),
    ]
    hard = rabbit - energy * np.abs(rabbit - hawks)
    moves = np.select([case for case, _ in cases], [move for _, move in cases], hard)
    return moves, (diving & ~exploring)[:, 0]


def _from_elites(hawks: Floats, elites: Floats, left: float, rng: np.random.Generator) -> Floats:
    """Recombine the elites and mutate nearby, or redraw part of the best one. Both narrow with time."""
    foreign = rng.random(hawks.shape) < left * rng.random((SIZE, 1))
    donors = rng.integers(len(elites), size=hawks.shape) * foreign
    mixed = np.take_along_axis(elites, donors, axis=0)
    natural = mixed + rng.normal(0, 1 / 3, hawks.shape) * np.abs(mixed - hawks)
    redrawn = np.where(foreign, 0.5 + rng.standard_normal(hawks.shape) * np.abs(0.5 - elites[0]), elites[0])
    return np.where(rng.random((SIZE, 1)) < 0.5, natural, redrawn)


def _levy(shape: tuple[int, ...], rng: np.random.Generator, beta: float = 1.5) -> Floats:
    """Heavy-tailed steps, by Mantegna's method."""
    upper = math.gamma(1 + beta) * math.sin(math.pi * beta / 2)
    sigma = (upper / (math.gamma((1 + beta) / 2) * beta * 2 ** ((beta - 1) / 2))) ** (1 / beta)
    return 0.01 * rng.normal(0, sigma, shape) / np.abs(rng.standard_normal(shape)) ** (1 / beta)


BASELINES: dict[str, Callable[[Objective, np.random.Generator], None]] = {
    "MSEA": msea,
    "GEO": geo,
    "EESHHO": eeshho,
    "AGE-MOEA-II": age_moea_ii,
}


def run_baseline(name: str, problem: BlackBox, budget: int, seed: int) -> float:
    """The best loss that a baseline finds in exactly ``budget`` evaluations."""
    rng = np.random.default_rng(seed)
    objective = Objective(problem, budget, rng)
    with suppress(_Spent):
        BASELINES[name](objective, rng)
    return min(objective.losses)
