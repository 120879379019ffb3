"""Whole generations: ask, score and tell, for a black-box loss and for a loss table."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kcgraph.arrays import Floats, Ints, Pair
from kcgraph.optimizer.climb import Climber, Reorderer
from kcgraph.optimizer.controls import Controls, Options
from kcgraph.optimizer.evolution import TOLERANCE, Evolution, Offspring, State, Stop, advantage
from kcgraph.optimizer.space import EdgeSpace
from kcgraph.optimizer.table import LossTable, Scored, Scorer

BLACK_BOX_POPULATION = 50
EDGES_SHOWN = 8
FIRST_REORDERING = 3
"""Reordering takes the most look-ups, and easy tables are solved before this generation."""


@dataclass(frozen=True)
class Summary:
    """What the agents and the history are told about a generation."""

    generation: int
    evaluations: int
    best_loss: float
    mean_loss: float
    improvement: float
    """How far the best loss fell in this generation."""
    stalled: int
    """Generations since the best loss fell."""
    diversity: float
    """The mean share of pairs in which a member differs from the best one."""
    success: dict[str, float]
    """The share of offspring that beat their parents: those ``refining``, and the better (``positive``) and
    the worse (``negative``) half of the explorers."""
    helpful: tuple[Pair, ...]
    """Edges that lower the loss and that some members lack, with the most at stake first."""
    harmful: tuple[Pair, ...]
    """Edges that raise the loss and that some members have, with the most at stake first."""
    stop: Stop | None

    def row(self, controls: Controls) -> dict[str, float]:
        """Its line of the history, with the controls that it ran under."""
        columns = ("generation", "evaluations", "best_loss", "mean_loss", "diversity")
        return {name: getattr(self, name) for name in columns} | {
            "ap": controls.ap,
            "pf": controls.pf,
            "nf": controls.nf,
        }


@dataclass(frozen=True)
class Outcome:
    """The end of a search."""

    edges: list[Pair]
    """The sorted (parent, node) edges of the best graph, without the fixed ones."""
    loss: float
    stop: Stop
    generations: int
    evaluations: int
    history: list[dict[str, float]]
    """``generation, evaluations, best_loss, mean_loss, diversity``, and its ``ap, pf, nf``."""


class Search(ABC):
    """A search whose caller runs the loop: ``start``, then ``step`` until the state has a ``stop``."""

    evolution: Evolution

    def start(self) -> State:
        """Generation 0: a random population, scored."""
        return self.step(self.evolution.empty(), Controls())

    @abstractmethod
    def step(self, state: State, controls: Controls) -> State:
        """The next generation."""

    def run(self) -> Outcome:
        """Search to the end under fixed controls, keeping no history."""
        state = self.start()
        while not state.stop:
            state = self.step(state, Controls())
        return self.outcome(state, [])

    def outcome(self, state: State, history: Sequence[dict[str, float]]) -> Outcome:
        """The end of a search that has stopped."""
        last = self.summary(state)
        assert last.stop is not None
        return Outcome(
            self.best_edges(state),
            last.best_loss,
            last.stop,
            last.generation,
            last.evaluations,
            list(history),
        )

    def summary(self, state: State) -> Summary:
        """How the search stands."""
        space = self.evolution.space
        share = space.present(state.vectors).mean(axis=0)
        credit = advantage(space, state.credit)

        def largest(at_stake: np.ndarray) -> tuple[Pair, ...]:
            most = np.argsort(-at_stake, kind="stable")[:EDGES_SHOWN]
            return tuple(
                (int(space.parent[edge]), int(space.child[edge])) for edge in most[at_stake[most] > 0]
            )

        return Summary(
            generation=state.generation,
            evaluations=int(np.ceil(state.evaluations)),
            best_loss=float(state.losses[0]),
            mean_loss=float(state.losses.mean()),
            improvement=state.improvement,
            stalled=state.stalled,
            diversity=float((state.vectors != state.vectors[0]).sum() / max(state.vectors.size, 1)),
            success=dict(zip(("refining", "positive", "negative"), state.success.tolist(), strict=True)),
            helpful=largest(credit * (1 - share)),
            harmful=largest(-credit * share),
            stop=state.stop,
        )

    def best_edges(self, state: State) -> list[Pair]:
        """The sorted (parent, node) edges of the best graph, without the fixed edges."""
        return self.evolution.space.listed(self.evolution.space.present(state.vectors[0]))


class BlackBoxSearch(Search):
    """A search that sees only each graph's total loss.

    ``loss`` takes edge vectors (graphs, pairs). The search stops at ``bound``, which none can beat.
    """

    def __init__(
        self,
        space: EdgeSpace,
        loss: Callable[[Ints], Floats],
        seed: int = 0,
        options: Options | None = None,
        bound: float = -np.inf,
    ) -> None:
        self.evolution = Evolution(space, options or Options(), seed, size=BLACK_BOX_POPULATION, bound=bound)
        self._loss = loss

    def step(self, state: State, controls: Controls) -> State:
        offspring = self.evolution.ask(state, controls)
        return self.evolution.tell(state, offspring, self._loss(offspring.vectors))


class TableSearch(Search):
    """A search that uses the fact that the loss is a sum over nodes. It stops once it is provably done."""

    def __init__(self, table: LossTable, seed: int = 0, options: Options | None = None) -> None:
        options = options or Options()
        self._additions = options.additions
        self._scorer = Scorer(table, self._additions.pruning)
        self._space = self._scorer.space
        self._reorderer = Reorderer(self._scorer)
        # Small graphs are cheap, and a large population is what finds their exact optimum.
        size = int(np.clip(24_000 // self._space.nodes**2, 16, 160))
        options = replace(options, additions=replace(self._additions, credit=False, mutation=False))
        self.evolution = Evolution(self._space, options, seed, size=size, bound=self._scorer.lower_bound())

    def step(self, state: State, controls: Controls) -> State:
        scorer, space, additions = self._scorer, self._space, self._additions
        scorer.lookups = 0
        offspring = self.evolution.ask(state, controls)
        graphs = self._develop(offspring, controls, state.generation + 1)
        if state.generation >= 0:
            graphs = self._select(graphs, state)
        offspring = replace(offspring, vectors=space.vectors(graphs.present))
        after = self.evolution.tell(state, offspring, graphs.totals)
        if after.stop and additions.greedy_floor:
            after = self._with_greedy_floor(after)
        return replace(after, evaluations=state.evaluations + scorer.lookups / space.nodes)

    def adopt(self, state: State, space: EdgeSpace) -> State:
        """A population from another table's ``space``, scored on this one, less the edges that it lacks."""
        self._scorer.lookups = 0
        graphs = self._scorer.score(
            np.array([self._space.among(space.listed(own)) for own in space.present(state.vectors)])
        )
        order = np.argsort(graphs.totals, kind="stable")
        return replace(
            self.evolution.empty(),
            vectors=self._space.vectors(graphs.present[order]),
            losses=graphs.totals[order],
            memory=state.memory,
            generation=state.generation,
            evaluations=state.evaluations + self._scorer.lookups / space.nodes,
        )

    def _develop(self, offspring: Offspring, controls: Controls, generation: int) -> Scored:
        """Score the offspring, after making the most of their topological orders."""
        scorer, space = self._scorer, self._space
        present = space.present(offspring.vectors)
        if self._additions.best_parents:
            allowed = space.in_order(offspring.ranks)
            allowed[offspring.superior :] &= ~space.among(controls.remove)
            present = scorer.best_parents(allowed)
        graphs = scorer.score(present)
        if self._additions.reordering and generation >= FIRST_REORDERING:
            chosen = np.arange(offspring.superior)
            ranks = self._reorderer.improve(offspring.ranks[chosen])
            graphs[chosen] = scorer.score(scorer.best_parents(space.in_order(ranks)))
        return graphs

    def _select(self, graphs: Scored, state: State) -> Scored:
        """Let each offspring keep what was better in its parent, and the first collect the best of all."""
        if self._additions.node_selection:
            graphs = self._merge(self._scorer.score(self._space.present(state.vectors)), graphs)
            graphs[[0]] = self._merge_all(graphs)
        if self._additions.polishing:
            best = int(np.argmin(graphs.totals))
            graphs[[best]] = self._climb(self._space.listed(graphs.present[best]))
        return graphs

    def _merge(self, ours: Scored, theirs: Scored) -> Scored:
        """For each pair of graphs, the better parents of each node, with no cycle.

        A cycle would lie within a strong component of the two graphs' union, so each of those comes whole
        from one graph.
        """
        groups = self._space.cycle_groups(ours.present | theirs.present)
        better = np.bincount(groups.ravel(), (ours.losses - theirs.losses).ravel())[groups] > TOLERANCE
        present = np.where(better[:, self._space.child], theirs.present, ours.present)
        return Scored(present, np.where(better, theirs.losses, ours.losses))

    def _merge_all(self, graphs: Scored) -> Scored:
        """One graph from many, merged in pairs as in a knockout."""
        while (count := len(graphs.present)) > 1:
            first = np.arange((count + 1) // 2)
            graphs = self._merge(graphs[first], graphs[count - 1 - first])
        return graphs

    def _climb(self, start: list[Pair]) -> Scored:
        scorer = self._scorer
        climber = Climber(scorer.table, start)
        reached = self._space.among(climber.climb())
        scorer.lookups += climber.lookups
        # The climb may end on a pruned candidate, and then a set without it is at least as good.
        return scorer.score(scorer.best_parents(reached[None]))

    def _with_greedy_floor(self, state: State) -> State:
        best = self._merge(self._scorer.score(self._space.present(state.vectors[:1])), self._climb([]))
        if self._additions.polishing:
            best = self._climb(self._space.listed(best.present[0]))
        return replace(
            state,
            vectors=np.concatenate([self._space.vectors(best.present), state.vectors[1:]]),
            losses=np.concatenate([best.totals, state.losses[1:]]),
            improvement=state.improvement + float(state.losses[0] - best.totals[0]),
        )
