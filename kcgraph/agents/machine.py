"""The LangGraph state machine: evolve, let the agents decide, add their verdicts to the loss, repeat."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import TypedDict

import langsmith
import numpy as np
from langgraph.graph import END, START, StateGraph

from kcgraph.agents.interview import Interview
from kcgraph.agents.team import Agent, Steering, Turn
from kcgraph.arrays import Floats, Pair
from kcgraph.evidence.loss import Loss
from kcgraph.optimizer.evolution import State
from kcgraph.optimizer.search import Outcome, Search, TableSearch
from kcgraph.progress import Progress, silent

GENERATIONS_A_MESSAGE = 5


class Loop(TypedDict, total=False):
    """What goes round."""

    search: Search
    population: State
    loss: Loss | None
    """With the verdicts that it has taken in."""
    verdicts: int
    """How many those are."""
    turn: Turn


@dataclass(frozen=True)
class Machine:
    """A search under the agents. With no ``loss`` it is a black box, which verdicts steer but cannot join."""

    search: Search
    interview: Interview
    loss: Loss | None = None
    steering: Steering = field(default_factory=Steering)
    progress: Progress = silent

    def run(self) -> tuple[Outcome, Loss | None]:
        """Search to the end. The loss comes back with the model's verdicts in it."""
        graph = StateGraph(Loop)
        graph.add_node("evolve", self._evolve)
        agents = {name: agent for name, agent in vars(self.steering.team).items() if agent}
        for name, agent in agents.items():
            graph.add_node(name, partial(_decide, agent))
        self.interview.idle |= vars(self.steering.team).keys() - agents.keys()
        graph.add_node("rescore", self._rescore)
        steps = [*agents, "rescore", "evolve"]
        graph.add_edge(START, "evolve")
        graph.add_conditional_edges("evolve", lambda state: END if _is_done(state) else steps[0])
        for step, following in pairwise(steps):
            graph.add_edge(step, following)

        limit = len(steps) * (self.search.evolution.options.max_generations + 2)
        with _tracing(self.steering.langsmith):
            start = Loop(search=self.search, loss=self.loss, verdicts=0)
            end = graph.compile().invoke(start, {"recursion_limit": limit})
        return end["search"].outcome(end["population"], end["turn"].history), end["loss"]

    def _evolve(self, state: Loop) -> Loop:
        search, loss, interview, is_first = (
            state["search"],
            state["loss"],
            self.interview,
            "turn" not in state,
        )
        controls = self.steering.controls if is_first else state["turn"].controls
        population = search.start() if is_first else search.step(state["population"], controls)
        summary = search.summary(population)
        if summary.generation and summary.generation % GENERATIONS_A_MESSAGE == 0:
            self.progress(f"  generation {summary.generation}: loss {summary.best_loss:,.1f}")
        if interview.caller.calls_left:
            edges = search.best_edges(population)
            interview.agenda.review(loss.chance if loss else _unknown(search, edges), edges)
        wanted = interview.open_calls()
        if is_first:
            interview.begin(sum(wanted))
        history = [*([] if is_first else state["turn"].history), summary.row(controls)]
        trust = loss.trust["model"].link if loss and "model" in loss.trust else None
        controls = replace(controls, promote=(), remove=())
        turn = Turn(summary, controls, history, interview, wanted, interview.is_ample(wanted), trust)
        interview.allot(turn.share, wanted)
        return {"population": population, "turn": turn}

    def _rescore(self, state: Loop) -> Loop:
        """New verdicts change the loss, and with it each KC's shortlist. The population moves over."""
        verdicts, search = self.interview.verdicts, state["search"]
        if self.loss is None or len(verdicts) == state["verdicts"]:
            return {}
        loss = self.loss.with_verdicts(verdicts)
        following = TableSearch(loss.table(), search.evolution.seed, search.evolution.options)
        population = following.adopt(state["population"], search.evolution.space)
        return {"search": following, "population": population, "loss": loss, "verdicts": len(verdicts)}


def _decide(agent: Agent, state: Loop) -> Loop:
    return {"turn": replace(state["turn"], controls=agent(state["turn"]))}


def _is_done(state: Loop) -> bool:
    """A search that has converged goes on while the agents have questions that could change its loss."""
    turn = state["turn"]
    has_questions = state["loss"] is not None and any(turn.wanted)
    has_time = turn.summary.generation < state["search"].evolution.options.max_generations
    return turn.summary.stop is not None and not (has_questions and has_time)


def _unknown(search: Search, edges: list[Pair]) -> Floats:
    """The chances where a loss gives none: each KC is open, and each edge of the best graph is in doubt."""
    kcs = search.evolution.space.nodes
    chance = np.full((kcs, kcs), 1 / kcs, np.float32)
    for edge in edges:
        chance[edge] = 0.5
    return chance


@contextmanager
def _tracing(enabled: bool) -> Iterator[None]:
    """Upload a trace only when asked to, whatever the user's shell says."""
    # With tracing off, LangChain refuses to run while one of its older variables is set.
    older = {
        name: os.environ.pop(name)
        for name in ("LANGCHAIN_TRACING", "LANGCHAIN_HANDLER")
        if name in os.environ
    }
    try:
        with langsmith.tracing_context(enabled=enabled):
            yield
    finally:
        os.environ.update(older)
