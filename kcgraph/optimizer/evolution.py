"""Algorithm 1 of MAS-KCL as ask and tell, over edge vectors that are always acyclic."""

from dataclasses import dataclass, replace

import numpy as np

from kcgraph.arrays import Bools, Floats, Ints
from kcgraph.optimizer import feedback, shade
from kcgraph.optimizer.controls import Controls, Options
from kcgraph.optimizer.space import EdgeSpace
from kcgraph.optimizer.state import State

TOLERANCE = 1e-9
"""A smaller change in loss is rounding error."""


@dataclass(frozen=True, eq=False)
class Offspring:
    """One trial graph for each member of the population, in the same order."""

    edges: Ints
    """(population, pairs) Acyclic edge vectors."""
    ranks: Ints
    """(population, nodes) Each node's place in a topological order."""
    rates: Floats
    """(population, 2) The scale factor and crossover rate that made each."""
    superior: int
    """How many come from the superior sub-population. The rest explore."""


class Evolution:
    """The search, for any loss. Its methods are pure: the same state and seed give the same result.

    ``size`` is the population unless the options give one. ``mutation`` is the typical chance that an
    arc flips, and grows by the share ``unrest`` with each generation that finds no better graph.
    """

    def __init__(
        self, space: EdgeSpace, options: Options, seed: int, *, size: int, mutation: float, unrest: float = 0
    ) -> None:
        self.unrest = unrest
        self.space, self.options, self.seed = space, options, seed
        self.size = options.population or size
        self.mutation = mutation if options.additions.mutation else 0.0
        if self.size < 4:
            raise ValueError("The population must have at least 4 members")

    def empty(self) -> State:
        """The state before generation 0."""
        arcs = len(self.space.parent)
        edges = np.zeros((0, self.space.pairs), dtype=np.int8)
        return State(edges, np.zeros(0), np.zeros(arcs), np.ones(arcs), shade.first_memory(), np.zeros(3))

    def ask(self, state: State, controls: Controls) -> Offspring:
        """The graphs to score next."""
        space = self.space
        rng = np.random.default_rng([self.seed % 2**64, state.generation + 1])
        superior = min(max(round(controls.ap * self.size), 1), self.size - 2)
        rates = shade.draw_rates(state.memory, self.size, rng)
        if state.generation < 0:
            present = space.present(rng.integers(-1, 2, (self.size, space.pairs)))
        else:
            trials = shade.differential_trials(state.edges, superior, rates, rng)
            present = space.present(trials)
            present[superior:] = self._feed_back(present[superior:], state, controls, rng)
            present = self._mutate(present, state.stalled, rng)
            promoted = space.among(controls.promote)
            present[superior:] = feedback.with_arcs(space, present[superior:], promoted)
            present[superior:] &= ~space.among(controls.remove)
        ranks = space.sort(present, rng)
        return Offspring(space.vectors(present & space.in_order(ranks)), ranks, rates, superior)

    def tell(
        self, state: State, offspring: Offspring, losses: Floats, *, estimate_credit: bool = True
    ) -> State:
        """The next state, given the offspring's losses. One who knows the credit need not estimate it."""
        edges = np.concatenate([state.edges, offspring.edges])
        pooled = np.concatenate([state.losses, losses])
        survivors = self._survivors(edges, pooled)
        improvement = float(state.losses[0] - pooled.min()) if state.generation >= 0 else 0.0
        after = replace(
            self._learn(state, offspring, losses, estimate_credit) if state.generation >= 0 else state,
            edges=edges[survivors],
            losses=pooled[survivors],
            generation=state.generation + 1,
            evaluations=state.evaluations + len(losses),
            improvement=improvement,
            stalled=0 if improvement > TOLERANCE or state.generation < 0 else state.stalled + 1,
        )
        return self._with_stop(after)

    def _mutate(self, present: Bools, stalled: int, rng: np.random.Generator) -> Bools:
        """Flip arcs at random. No one rate suits every stage of a search, so each offspring has its own."""
        rates = self.mutation * (1 + self.unrest * stalled) * 4 ** rng.uniform(-1, 1, (len(present), 1))
        rates = np.minimum(rates, 0.5)
        flipped = rng.random(present.shape, dtype=np.float32) < rates
        return feedback.with_arcs(self.space, present, flipped & ~present) & ~(flipped & present)

    def _feed_back(self, present: Bools, state: State, controls: Controls, rng: np.random.Generator) -> Bools:
        """The better half of the explorers add edges that helped; the worse half drop edges that hurt."""
        worth = feedback.worth(self.space, state.credit) if self.options.additions.credit else state.credit
        chance = rng.random(present.shape, dtype=np.float32)
        added, dropped = chance < controls.pf * worth, chance < -controls.nf * worth
        positive = (len(present) + 1) // 2
        added[positive:], dropped[:positive] = False, False
        return feedback.with_arcs(self.space, present, added) & ~dropped

    def _learn(self, state: State, offspring: Offspring, losses: Floats, estimate_credit: bool) -> State:
        gains = state.losses - losses
        changes = self.space.present(offspring.edges).astype(np.int8) - self.space.present(state.edges)
        credit, doubt = state.credit, state.doubt
        if not self.options.additions.credit:
            credit = feedback.count_new_edges(changes, gains)
        elif estimate_credit:
            credit, doubt = feedback.share_gains(credit, doubt, changes, gains)
        better = gains > TOLERANCE
        groups = [better[: offspring.superior], *np.array_split(better[offspring.superior :], 2)]
        memory = shade.remember(state.memory, offspring.rates, gains)
        success = np.array([group.mean() for group in groups])
        return replace(state, credit=credit, doubt=doubt, memory=memory, success=success)

    def _survivors(self, edges: Ints, losses: Floats) -> Ints:
        """The better half of parents and offspring, best first. Copies go before distinct graphs do."""
        order = np.argsort(losses, kind="stable")
        firsts = {edges[index].tobytes(): index for index in order[::-1]}
        is_copy = ~np.isin(order, list(firsts.values()))
        return order[np.sort(np.argsort(is_copy, kind="stable")[: self.size])]

    def _with_stop(self, state: State) -> State:
        options = self.options
        # With no edge worth having, one generation under the controls confirms the empty graph.
        if state.stalled >= (options.patience if self.space.pairs else 1):
            return replace(state, stop="converged")
        spent = (
            options.max_evaluations is not None and state.evaluations + self.size > options.max_evaluations
        )
        return (
            replace(state, stop="budget") if spent or state.generation >= options.max_generations else state
        )
