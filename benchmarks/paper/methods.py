"""Our search and its ablations, run through the agents' state machine."""

from dataclasses import dataclass, fields, replace

import numpy as np
from kcgraph.agents.agent import AGENTS, Agent

from benchmarks.paper.problems import Curve
from kcgraph.agents.backends.registry import open_backend
from kcgraph.agents.caller import Caller
from kcgraph.agents.machine import Machine
from kcgraph.optimizer.controls import Additions
from kcgraph.optimizer.search import Search
from kcgraph.prompts.prompt import Glossary

OURS = "kcgraph"
FIXED = "All agents off"
PUBLISHED = "Algorithm 1 as published"


@dataclass(frozen=True)
class Variant:
    """The search, with some parts switched off."""

    additions: Additions = Additions()  # noqa: RUF009 (it is frozen)
    agents: tuple[Agent, ...] = AGENTS


def variants(additions: list[str] | None = None) -> dict[str, Variant]:
    """The whole search, Algorithm 1, and the search without each agent and each of ``additions`` (or all)."""
    named = {OURS: Variant(), PUBLISHED: Variant(Additions.none()), FIXED: Variant(agents=())}
    for agent in AGENTS:
        others = tuple(other for other in AGENTS if other is not agent)
        named[f"{agent.name.capitalize()} agent off"] = Variant(agents=others)
    for addition in additions or [field.name for field in fields(Additions)]:
        named[f"`{addition}` off"] = Variant(replace(Additions(), **{addition: False}))
    return named


def run_agents(search: Search, agents: tuple[Agent, ...] = AGENTS, caller: Caller | None = None) -> Curve:
    """Search to the end. The agents decide by rule unless there is a ``caller``."""
    glossary = Glossary([f"KC {node}" for node in range(search.evolution.space.nodes)])
    history = Machine(search, caller or Caller(open_backend("mock")), glossary, agents).run().history
    return Curve(
        *(np.array([row[column] for row in history], float) for column in ("evaluations", "best_loss"))
    )
