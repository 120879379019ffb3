"""Algorithm 1 of MAS-KCL as ask and tell, over edge vectors that are always acyclic.

Its differential evolution adapts its own rates from their history of success (SHADE; Tanabe & Fukunaga,
2013). Its bidirectional feedback rests on each candidate edge's credit.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from kcgraph.arrays import Bools, Floats, Ints
from kcgraph.optimizer.controls import Controls, Options
from kcgraph.optimizer.space import EdgeSpace

Stop = Literal["converged", "budget"]

TOLERANCE = 1e-9
"""A smaller change in loss is rounding error."""
MEMORY_SLOTS = 5
MUTATION = 0.005
"""The typical chance that a candidate flips."""
UNEXPLAINED = 0.05
"""The variance of a gain that is not a sum over edges, relative to the part that is."""
LEAST_DOUBT = 1e-6
"""Of a first doubt of 1. An edge's credit drifts as the graph around it changes, so it is never certain."""


@dataclass(frozen=True, eq=False)
class State:
    """A search after some generations. It holds no random generator, and is never changed in place."""

    vectors: Ints
    """(population, pairs) Edge vectors, best first. It has no rows before the first generation."""
    losses: Floats
    """(population,)"""
    credit: Floats
    """(candidates,) By how much each candidate is thought to lower the loss."""
    doubt: Floats
    """(candidates,) The variance of ``credit``, where it is an estimate."""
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


@dataclass(frozen=True, eq=False)
class Offspring:
    """One trial graph for each member of the population, in the same order."""

    vectors: Ints
    """(population, pairs) Acyclic edge vectors."""
    ranks: Ints
    """(population, nodes) Each node's place in a topological order."""
    rates: Floats
    """(population, 2) The scale factor and crossover rate that made each."""
    superior: int
    """How many come from the superior sub-population. The rest explore."""


class Evolution:
    """The search, for any loss. Its methods are pure: the same state and seed give the same result.

    ``size`` is the population unless the options give one. ``bound`` is a loss that no graph can beat.
    """

    def __init__(
        self, space: EdgeSpace, options: Options, seed: int, *, size: int, bound: float = -np.inf
    ) -> None:
        self.space, self.options, self.seed, self.bound = space, options, seed, bound
        self.size = options.population or size
        if self.size < 4:
            raise ValueError("The population must have at least 4 members")

    def empty(self) -> State:
        """The state before generation 0."""
        vectors, credit = np.zeros((0, self.space.pairs), dtype=np.int8), np.zeros(len(self.space.parent))
        memory = np.full((MEMORY_SLOTS, 2), 0.5)
        return State(vectors, np.zeros(0), credit, np.ones_like(credit), memory, np.zeros(3))

    def ask(self, state: State, controls: Controls) -> Offspring:
        """The graphs to score next."""
        space = self.space
        rng = np.random.default_rng([self.seed % 2**64, state.generation + 1])
        superior = min(max(round(controls.ap * self.size), 1), self.size - 2)
        rates = _draw_rates(state.memory, self.size, rng)
        if state.generation < 0:
            present = space.present(rng.integers(-1, 2, (self.size, space.pairs)))
        else:
            trials = _differential_trials(state.vectors, superior, rates, rng)
            present = space.present(trials)
            present[superior:] = self._feed_back(present[superior:], state, controls, rng)
            if self.options.additions.mutation:
                present = self._mutate(present, rng)
            present[superior:] = space.with_added(present[superior:], space.among(controls.promote))
            present[superior:] &= ~space.among(controls.remove)
        ranks = space.sort(present, rng)
        return Offspring(space.vectors(present & space.in_order(ranks)), ranks, rates, superior)

    def tell(self, state: State, offspring: Offspring, losses: Floats) -> State:
        """The next state, given the offspring's losses."""
        vectors = np.concatenate([state.vectors, offspring.vectors])
        pooled = np.concatenate([state.losses, losses])
        survivors = self._survivors(vectors, pooled)
        improvement = float(state.losses[0] - pooled.min()) if state.generation >= 0 else 0.0
        after = replace(
            self._learn(state, offspring, losses) if state.generation >= 0 else state,
            vectors=vectors[survivors],
            losses=pooled[survivors],
            generation=state.generation + 1,
            evaluations=state.evaluations + len(losses),
            improvement=improvement,
            stalled=0 if improvement > TOLERANCE or state.generation < 0 else state.stalled + 1,
        )
        return replace(after, stop=self._stop(after))

    def _mutate(self, present: Bools, rng: np.random.Generator) -> Bools:
        """Flip edges at random. No one rate suits every stage of a search, so each offspring has its own."""
        rates = MUTATION * 4 ** rng.uniform(-1, 1, (len(present), 1))
        flipped = rng.random(present.shape, dtype=np.float32) < rates
        return self.space.with_added(present, flipped & ~present) & ~(flipped & present)

    def _feed_back(self, present: Bools, state: State, controls: Controls, rng: np.random.Generator) -> Bools:
        """The better half of the explorers add edges that helped; the worse half drop edges that hurt."""
        worth = _worth(self.space, state.credit) if self.options.additions.credit else state.credit
        chance = rng.random(present.shape, dtype=np.float32)
        added, dropped = chance < controls.pf * worth, chance < -controls.nf * worth
        positive = (len(present) + 1) // 2
        added[positive:], dropped[:positive] = False, False
        return self.space.with_added(present, added) & ~dropped

    def _learn(self, state: State, offspring: Offspring, losses: Floats) -> State:
        gains = state.losses - losses
        changes = self.space.present(offspring.vectors).astype(np.int8) - self.space.present(state.vectors)
        credit, doubt = state.credit, state.doubt
        if self.options.additions.credit:
            credit, doubt = _share_gains(credit, doubt, changes, gains)
        else:
            credit = _count_new_edges(changes, gains)
        better = gains > TOLERANCE
        groups = [better[: offspring.superior], *np.array_split(better[offspring.superior :], 2)]
        memory = _remember(state.memory, offspring.rates, gains)
        success = np.array([group.mean() for group in groups])
        return replace(state, credit=credit, doubt=doubt, memory=memory, success=success)

    def _survivors(self, vectors: Ints, losses: Floats) -> Ints:
        """The better half of parents and offspring, best first. Copies go before distinct graphs do."""
        order = np.argsort(losses, kind="stable")
        firsts = {vectors[index].tobytes(): index for index in order[::-1]}
        is_copy = ~np.isin(order, list(firsts.values()))
        return order[np.sort(np.argsort(is_copy, kind="stable")[: self.size])]

    def _stop(self, state: State) -> Stop | None:
        options = self.options
        # Even a first population that holds the optimum gets one generation under the controls.
        is_optimal = state.generation > 0 and np.isclose(state.losses[0], self.bound, TOLERANCE, TOLERANCE)
        if is_optimal or state.stalled >= options.patience:
            return "converged"
        is_spent = (
            options.max_evaluations is not None and state.evaluations + self.size > options.max_evaluations
        )
        return "budget" if is_spent or state.generation >= options.max_generations else None


def _draw_rates(memory: Floats, count: int, rng: np.random.Generator) -> Floats:
    """(count, 2) A scale factor and a crossover rate for each offspring, near remembered ones."""
    scale, crossover = memory[rng.integers(len(memory), size=count)].T
    scale = np.abs(scale + 0.1 * rng.standard_cauchy(count))
    return np.clip(np.stack([scale, rng.normal(crossover, 0.1)], axis=1), 0.01, 1)


def _remember(memory: Floats, rates: Floats, gains: Floats) -> Floats:
    """Replace the oldest slot by the mean of the rates, weighted by how far they lowered the loss."""
    weights = np.maximum(gains, 0)
    if not weights.any():
        return memory
    scale, crossover = rates.T
    newest = np.average(scale, weights=weights * scale), np.average(crossover, weights=weights)
    return np.vstack([memory[1:], newest])


def _differential_trials(vectors: Ints, superior: int, rates: Floats, rng: np.random.Generator) -> Ints:
    """Current-to-pbest/1 with binomial crossover. The first ``superior`` edge vectors serve as pbest."""
    count = len(vectors)
    scale, crossover = rates.T[:, :, None].astype(np.float32)
    first = rng.integers(count, size=count)
    second = (first + rng.integers(1, count, size=count)) % count
    step = vectors[rng.integers(superior, size=count)] - vectors + vectors[first] - vectors[second]
    # Rounding at random keeps the mean of a step that is too short to reach the next value.
    mutants = np.floor(vectors + scale * step + rng.random(vectors.shape, dtype=np.float32))
    crossed = rng.random(vectors.shape, dtype=np.float32) < crossover
    return np.where(crossed, np.clip(mutants, -1, 1).astype(np.int8), vectors)


def _count_new_edges(changes: Ints, gains: Floats) -> Floats:
    """The paper's credit: how often an edge was new in a better offspring, less in a worse one, in -1..1.

    ``changes`` (offspring, candidates) is 1 where an edge was added and -1 where it was dropped.
    """
    counts = np.sign(gains) @ (changes > 0)
    return counts / max(np.abs(counts).max(initial=0), 1)


def _share_gains(credit: Floats, doubt: Floats, changes: Ints, gains: Floats) -> tuple[Floats, Floats]:
    """Update each edge's credit and its variance from whole offspring's gains over their parents.

    This is a Kalman filter with a diagonal covariance: what the credits did not predict of a gain is
    shared among the changed edges, in proportion to the doubt about each.
    """
    credit, doubt = credit.copy(), doubt.copy()
    for change, gain in zip(changes, gains, strict=True):
        edges = np.flatnonzero(change)
        share = doubt[edges] / (doubt[edges].sum() * (1 + UNEXPLAINED))
        credit[edges] += share * change[edges] * (gain - change[edges] @ credit[edges])
        doubt[edges] = np.maximum(doubt[edges] * (1 - share), LEAST_DOUBT)
    return credit, doubt


def advantage(space: EdgeSpace, credit: Floats) -> Floats:
    """Each edge's credit over the better of its alternatives: no edge, or the opposite edge."""
    return credit - np.maximum(space.rival(credit), 0)


def _worth(space: EdgeSpace, credit: Floats) -> Floats:
    """Each edge's advantage, squeezed into -1..1 so that it does not depend on the scale of the loss."""
    if not credit.any():
        return credit
    lead = advantage(space, credit)
    return lead / (np.abs(lead) + np.abs(credit).mean() / 2)
