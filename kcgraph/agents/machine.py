"""The LangGraph state machine: evolve, let the three agents decide side by side, apply, and go round."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import lru_cache, partial
from pathlib import Path
from typing import Annotated, Any, TypedDict

import langsmith
from langgraph.graph import END, START, StateGraph

from kcgraph.agents.agent import AGENTS, Agent, Row
from kcgraph.agents.caller import Caller
from kcgraph.agents.checkpoint import THREAD, open_checkpoint
from kcgraph.optimizer.controls import Controls
from kcgraph.optimizer.search import Outcome, Search
from kcgraph.optimizer.state import State
from kcgraph.optimizer.summary import Summary
from kcgraph.progress import Progress, silent
from kcgraph.prompts.prompt import Glossary

STEPS_A_GENERATION = 3
GENERATIONS_A_MESSAGE = 5
SUMMARY_COLUMNS = ("generation", "evaluations", "best_loss", "mean_loss", "diversity")


class Loop(TypedDict, total=False):
    """What is checkpointed: plain values only."""

    population: bytes
    history: list[Row]
    decisions: Annotated[dict[str, Any], lambda old, new: old | new]
    """The fields of ``Controls`` as the agents last set them."""
    controls: dict[str, Any]
    """Those in force."""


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
        self._unpacked = lru_cache(maxsize=1)(self._unpack)

    def run(self, checkpoint: Path | None = None, *, tracing: bool = False) -> Outcome:
        """Search to the end. With ``checkpoint``, save each step there, and go on from any that it holds."""
        steps = STEPS_A_GENERATION * (self._search.evolution.options.max_generations + 2)

        def invoke() -> dict[str, Any]:
            with _tracing(tracing), open_checkpoint(checkpoint) if checkpoint else nullcontext() as saver:
                start = None if saver and saver.get_tuple(THREAD) else Loop(history=[], controls={})
                return self._wire().compile(saver).invoke(start, {**THREAD, "recursion_limit": steps})

        end = self._caller.supervise(invoke)
        state, last = self._unpacked(end["population"])
        assert last.stop is not None
        edges = self._search.best_edges(state)
        return Outcome(edges, last.best_loss, last.stop, last.generation, last.evaluations, end["history"])

    def _wire(self) -> StateGraph:
        graph = StateGraph(Loop)
        graph.add_node("evolve", self._evolve)
        graph.add_node("apply", _apply)
        for agent in self._agents:
            graph.add_node(agent.name, partial(self._decide, agent))
            graph.add_edge(agent.name, "apply")
        graph.add_edge(START, "evolve")
        graph.add_conditional_edges("evolve", self._go_on)
        graph.add_edge("apply", "evolve")
        return graph

    def _evolve(self, state: Loop) -> Loop:
        self._caller.pause(0)
        controls = _controls(state)
        if "population" in state:
            population = self._search.step(self._unpacked(state["population"])[0], controls).to_bytes()
        else:
            population = self._search.start().to_bytes()
        summary = self._unpacked(population)[1]
        if summary.generation and summary.generation % GENERATIONS_A_MESSAGE == 0:
            self._progress(f"  generation {summary.generation}: loss {summary.best_loss:,.1f}")
        row = {column: getattr(summary, column) for column in SUMMARY_COLUMNS}
        row |= {"ap": controls.ap, "pf": controls.pf, "nf": controls.nf}
        return {"population": population, "history": [*state["history"], row]}

    def _go_on(self, state: Loop) -> list[str]:
        if self._unpacked(state["population"])[1].stop:
            return [END]
        return [agent.name for agent in self._agents] or ["apply"]

    def _decide(self, agent: Agent, state: Loop) -> Loop:
        summary = self._unpacked(state["population"])[1]
        question = agent.question(summary, _controls(state), state["history"], self._glossary)
        decision = self._caller.ask(question, [each.key(summary.generation) for each in self._agents])
        return {"decisions": agent.changes(decision, summary)}

    def _unpack(self, population: bytes) -> tuple[State, Summary]:
        state = State.from_bytes(population)
        return state, self._search.summary(state)


def _apply(state: Loop) -> Loop:
    return {"controls": state["decisions"]}


def _controls(state: Loop) -> Controls:
    """A checkpoint gives tuples back as lists."""
    fields: dict[str, Any] = {
        name: tuple(map(tuple, value)) if isinstance(value, list) else value
        for name, value in state["controls"].items()
    }
    return Controls(**fields)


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
