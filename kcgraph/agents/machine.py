"""The LangGraph state machine: evolve, let the three agents decide side by side, and go round."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypedDict

import langsmith
from langgraph.graph import END, START, StateGraph

from kcgraph.agents.agent import AGENTS, Agent, Row
from kcgraph.agents.caller import Caller
from kcgraph.optimizer.controls import Controls
from kcgraph.optimizer.search import Outcome, Search
from kcgraph.optimizer.state import State
from kcgraph.optimizer.summary import Summary
from kcgraph.progress import Progress, silent
from kcgraph.prompts.prompt import Glossary

STEPS_A_GENERATION = 2
GENERATIONS_A_MESSAGE = 5
SUMMARY_COLUMNS = ("generation", "evaluations", "best_loss", "mean_loss", "diversity")


class Loop(TypedDict, total=False):
    """What goes round."""

    population: State
    summary: Summary
    history: list[Row]
    controls: Controls


class Machine:
    """Runs a search under some of the agents. An agent that is left out keeps its factor at the default."""

    def __init__(
        self,
        search: Search,
        caller: Caller,
        glossary: Glossary,
        agents: Sequence[Agent] = AGENTS,
        progress: Progress = silent,
    ) -> None:
        self._search = search
        self._caller = caller
        self._glossary = glossary
        self._agents = agents
        self._progress = progress

    def run(self, *, tracing: bool = False) -> Outcome:
        """Search to the end."""
        steps = STEPS_A_GENERATION * (self._search.evolution.options.max_generations + 2)
        with _tracing(tracing):
            start = Loop(history=[], controls=Controls())
            end = self._wire().compile().invoke(start, {"recursion_limit": steps})
        state, last = end["population"], end["summary"]
        assert last.stop is not None
        edges = self._search.best_edges(state)
        return Outcome(edges, last.best_loss, last.stop, last.generation, last.evaluations, end["history"])

    def _wire(self) -> StateGraph:
        graph = StateGraph(Loop)
        graph.add_node("evolve", self._evolve)
        graph.add_node("decide", self._decide)
        graph.add_edge(START, "evolve")
        graph.add_conditional_edges("evolve", self._go_on)
        graph.add_edge("decide", "evolve")
        return graph

    def _evolve(self, state: Loop) -> Loop:
        controls = state["controls"]
        if "population" in state:
            population = self._search.step(state["population"], controls)
        else:
            population = self._search.start()
        summary = self._search.summary(population)
        if summary.generation and summary.generation % GENERATIONS_A_MESSAGE == 0:
            self._progress(f"  generation {summary.generation}: loss {summary.best_loss:,.1f}")
        row = {column: getattr(summary, column) for column in SUMMARY_COLUMNS}
        row |= {"ap": controls.ap, "pf": controls.pf, "nf": controls.nf}
        return {"population": population, "summary": summary, "history": [*state["history"], row]}

    def _go_on(self, state: Loop) -> str:
        return END if state["summary"].stop else "decide"

    def _decide(self, state: Loop) -> Loop:
        summary, changes = state["summary"], dict[str, Any]()
        questions = [
            agent.question(summary, state["controls"], state["history"], self._glossary)
            for agent in self._agents
        ]
        for agent, decision in zip(self._agents, self._caller.ask_all(questions), strict=True):
            changes |= agent.changes(decision, summary)
        return {"controls": Controls(**changes)}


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
