"""What a user may set about the search and its agents, in ``learn`` and in ``experiment``."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from kcgraph.agents.team import Agent, Team
from kcgraph.errors import KcgraphError
from kcgraph.files import PathLike
from kcgraph.optimizer.controls import Controls, Options
from kcgraph.prompts.prompt import AGENT_TASKS, read_instructions


@dataclass(frozen=True)
class Steering:
    """The size of the search, its first controls, its agents and their instructions."""

    options: Options = field(default_factory=Options)
    controls: Controls = field(default_factory=Controls)
    team: Team = field(default_factory=Team)
    instructions: Mapping[str, str] = field(default_factory=dict)
    langsmith: bool = False

    @classmethod
    def of(
        cls,
        population: int | None = None,
        generations: int | None = None,
        ap: float | None = None,
        pf: float | None = None,
        nf: float | None = None,
        prompts: PathLike | None = None,
        agents: Mapping[str, Agent | None] | None = None,
        langsmith: bool = False,
    ) -> Steering:
        """From the keywords of a public function, checked. None stands for the default."""
        factors: dict[str, Any] = {
            name: value for name, value in (("ap", ap), ("pf", pf), ("nf", nf)) if value is not None
        }
        faults = [
            f"--{name} must be from 0 to 1, not {value}"
            for name, value in factors.items()
            if not 0 <= value <= 1
        ]
        if population is not None and not 4 <= population <= 10_000:
            faults.append(f"--population must be from 4 to 10,000, not {population}")
        if generations is not None and generations < 1:
            faults.append(f"--generations must be 1 or more, not {generations}")
        faults += [
            f"there is no agent {name!r}: choose from {', '.join(AGENT_TASKS)}"
            for name in agents or ()
            if name not in AGENT_TASKS
        ]
        if faults:
            raise KcgraphError(f"{'; '.join(faults)}.")
        options = Options(population, generations or Options.max_generations)
        return cls(options, Controls(**factors), Team(**agents or {}), read_instructions(prompts), langsmith)
