"""Whole generations: ask, score and tell, for a black-box loss and for a loss table."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kcgraph.arrays import Bools, Floats, Ints
from kcgraph.optimizer.climb import Climber
from kcgraph.optimizer.controls import Arc, Controls, Options
from kcgraph.optimizer.evolution import TOLERANCE, Evolution
from kcgraph.optimizer.polish import Polisher
from kcgraph.optimizer.scorer import Scorer
from kcgraph.optimizer.space import EdgeSpace
from kcgraph.optimizer.state import State
from kcgraph.optimizer.summary import Summary, summarise
from kcgraph.optimizer.table import LossTable


class Search(ABC):
    """A search whose caller runs the loop: ``start``, then ``step`` until the state has a ``stop``."""

    evolution: Evolution

    def start(self) -> State:
        """Generation 0: a random population, scored."""
        return self.step(self.evolution.empty(), Controls())

    @abstractmethod
    def step(self, state: State, controls: Controls) -> State:
        """The next generation."""

    def summary(self, state: State) -> Summary:
        """How the search stands."""
        return summarise(self.evolution.space, state)

    def best_edges(self, state: State) -> list[Arc]:
        """The sorted (parent, node) edges of the best graph, without the fixed edges."""
        return self.evolution.space.arcs(state.edges[0])


class BlackBoxSearch(Search):
    """A search that sees only each graph's total loss. ``loss`` takes edge vectors (graphs, pairs)."""

    def __init__(
        self, space: EdgeSpace, loss: Callable[[Ints], Floats], seed: int = 0, options: Options | None = None
    ) -> None:
        self.evolution = Evolution(space, options or Options(), 50, 0.005, seed)
        self._loss = loss

    def step(self, state: State, controls: Controls) -> State:
        offspring = self.evolution.ask(state, controls)
        return self.evolution.tell(state, offspring, self._loss(offspring.edges))


class TableSearch(Search):
    """A search that uses the fact that the loss is a sum over nodes."""

    def __init__(self, table: LossTable, seed: int = 0, options: Options | None = None) -> None:
        options = options or Options()
        self._additions = options.additions
        self._scorer = Scorer(table, self._additions.pruning)
        self._space = self._scorer.space
        self._polisher = Polisher(self._scorer)
        size = int(np.clip(800 // self._space.nodes, 16, 64))
        self.evolution = Evolution(self._space, options, size, 0.05, seed)

    def step(self, state: State, controls: Controls) -> State:
        scorer, space, additions = self._scorer, self._space, self._additions
        scorer.lookups = 0
        offspring = self.evolution.ask(state, controls)
        present = space.present(offspring.edges)
        if additions.best_parents:
            allowed = space.in_order(offspring.ranks)
            allowed[offspring.superior :] &= ~space.among(controls.remove)
            present = scorer.best_parents(allowed)
        losses = scorer.node_losses(present)
        if additions.polishing and state.generation >= 0:
            chosen = np.argsort(losses.sum(axis=1), kind="stable")[: offspring.superior]
            present[chosen] = scorer.best_parents(
                space.in_order(self._polisher.polish(offspring.ranks[chosen]))
            )
            losses[chosen] = scorer.node_losses(present[chosen])
        if additions.node_selection and state.generation >= 0:
            parents = space.present(state.edges)
            present, losses = self._merge(parents, scorer.node_losses(parents), present, losses)
            for donor in range(1, len(present)):
                present[:1], losses[:1] = self._merge(
                    present[:1], losses[:1], present[[donor]], losses[[donor]]
                )
        offspring = replace(offspring, edges=space.vectors(present))
        state = self.evolution.tell(state, offspring, losses.sum(axis=1))
        if state.stop and additions.greedy_floor:
            state = self._with_greedy_floor(state)
        if additions.credit:
            state = replace(state, credit=scorer.credit(space.present(state.edges[0])))
        return replace(state, evaluations=state.evaluations + scorer.lookups / space.nodes - len(present))

    def _merge(
        self, ours: Bools, our_losses: Floats, theirs: Bools, their_losses: Floats
    ) -> tuple[Bools, Floats]:
        """For each pair of graphs, the better parents of each node, with no cycle.

        A cycle would lie within a strong component of the two graphs' union, so each of those comes whole
        from one graph.
        """
        groups = self._space.cycle_groups(ours | theirs)
        better = np.bincount(groups.ravel(), (our_losses - their_losses).ravel())[groups] > TOLERANCE
        return np.where(better[:, self._space.child], theirs, ours), np.where(
            better, their_losses, our_losses
        )

    def _with_greedy_floor(self, state: State) -> State:
        scorer, space = self._scorer, self._space
        climber = Climber(scorer.table)
        greedy = scorer.best_parents(space.among(climber.climb())[None])
        scorer.lookups += climber.lookups
        best = space.present(state.edges[:1])
        best, losses = self._merge(best, scorer.node_losses(best), greedy, scorer.node_losses(greedy))
        return replace(
            state,
            edges=np.concatenate([space.vectors(best), state.edges[1:]]),
            losses=np.concatenate([losses.sum(axis=1), state.losses[1:]]),
            improvement=state.improvement + float(state.losses[0] - losses.sum()),
        )
