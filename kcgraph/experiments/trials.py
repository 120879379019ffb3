"""One run of one variant under one backend: what sets it apart, how it is made, and how it is kept."""

from __future__ import annotations

import inspect
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import BaseModel, ValidationError

from kcgraph.agents.backends.backend import Backend
from kcgraph.agents.backends.registry import open_backend
from kcgraph.agents.caller import Caller
from kcgraph.agents.team import Agent, Steering, Team
from kcgraph.agents.transcript import TRANSCRIPT_FILE, Journal
from kcgraph.errors import KcgraphError
from kcgraph.experiments.problems import Problem, digest
from kcgraph.files import OutputFolder, finish_writing, write_csv
from kcgraph.graphs.edge_list import EDGES_FILE
from kcgraph.optimizer.controls import Additions
from kcgraph.progress import Progress
from kcgraph.prompts.prompt import AGENT_TASKS

COMMAND = "experiment"
RESULT_FILE = "result.json"
FULL = "full"
USES = ("calls", "input_tokens", "output_tokens")


def _without_agents(names: tuple[str, ...], steering: Steering) -> Steering:
    return replace(steering, team=replace(steering.team, **dict.fromkeys(names)))


def _with_additions(additions: Additions, steering: Steering) -> Steering:
    return replace(steering, options=replace(steering.options, additions=additions))


PAPER_VARIANTS: dict[str, Callable[[Steering], Steering]] = {
    FULL: lambda steering: steering,
    "published": partial(_with_additions, Additions.none()),
    **{f"no-{agent}": partial(_without_agents, (agent,)) for agent in AGENT_TASKS},
    "fixed": partial(_without_agents, AGENT_TASKS),
}
"""The default ones. Each switches off a part of the user's settings."""
VARIANTS = PAPER_VARIANTS | {
    f"no-{each.name.replace('_', '-')}": partial(_with_additions, Additions(**{each.name: False}))
    for each in fields(Additions)
}


class Result(BaseModel):
    """What a finished run adds to the study."""

    format_version: int = 1
    settings: dict[str, Any]
    row: dict[str, Any]
    """Its line of ``results.csv``."""
    history: list[dict[str, int | float]]


@dataclass(frozen=True)
class Finished:
    """A run that has just ended."""

    result: Result
    edges: list[tuple[str, str]]
    transcript: list[dict[str, Any]]


@dataclass(frozen=True, eq=False)
class Trial:
    """A run that is to be made."""

    label: str
    """The backend, as the user wrote it."""
    llm: str | Backend
    variant: str
    seed: int
    steering: Steering
    settings: Mapping[str, Any]
    """All else that its result depends on, as plain JSON values under the names of the flags."""
    out: Path | None
    """The study's folder."""

    @property
    def model(self) -> str:
        """The same for runs that share a backend. The replays of a folder each have their own."""
        return self.llm if isinstance(self.llm, str) else self.label

    @property
    def name(self) -> str:
        """That of its folder."""
        return f"{self.variant}-{self.seed}"

    @property
    def folder(self) -> Path | None:
        """Where it is kept. A backend whose name is unfit for a folder is told apart by a digest."""
        name = self.label.replace(":", "-", 1)
        plain = re.sub(r"[^a-z0-9.]+", "-", name.lower())[-48:].strip(".-")
        backend = name if name == plain else f"{plain}-{digest(self.label)[:6]}"
        return self.out and self.out / "runs" / backend / self.name

    def earlier(self) -> Result | None:
        """Its result, if it is finished. One that came of other settings is refused."""
        if self.folder is None:
            return None
        finish_writing(self.folder, COMMAND)
        path = self.folder / RESULT_FILE
        if not path.exists():
            _output(self.folder)
            return None
        try:
            result = Result.model_validate_json(path.read_bytes())
        except ValidationError:
            raise KcgraphError(f"{path} is damaged. Delete it to make that run again.") from None
        if changed := [name for name, value in self.settings.items() if result.settings.get(name) != value]:
            raise KcgraphError(
                f"{self.out} holds runs with other settings ({', '.join(changed)}), which must not be mixed "
                f"with these. Give another --out, or the settings in {path}."
            )
        return result

    def save(self, finished: Finished) -> None:
        """Write its files, all or none. The journal of a model's replies is then no longer needed."""
        if self.folder is None:
            return
        with _output(self.folder).writing() as staged:
            lines = (json.dumps(line) + "\n" for line in finished.transcript)
            (staged / TRANSCRIPT_FILE).write_text("".join(lines), encoding="utf-8", newline="\n")
            columns = dict.fromkeys(("prerequisite", "dependent"), pl.String)
            write_csv(pl.DataFrame(finished.edges, columns, orient="row"), staged / EDGES_FILE)
            (staged / RESULT_FILE).write_text(finished.result.model_dump_json(), encoding="utf-8")
        header = finished.transcript[0]
        Journal(self.folder, header["backend"], header["temperature"]).remove()


def _output(folder: Path) -> OutputFolder:
    """Making it refuses what could not be written."""
    return OutputFolder(folder, COMMAND, (RESULT_FILE, TRANSCRIPT_FILE, EDGES_FILE))


def perform(
    problem: Problem, base_url: str | None, max_calls: int, progress: Progress, trial: Trial
) -> Finished:
    """Make one run, in any process. A model's replies are kept in the run's folder as they arrive."""
    caller = Caller(
        open_model(trial.llm, base_url),
        max_calls,
        progress,
        fingerprint=problem.fingerprint(trial.seed, trial.steering),
        folder=trial.folder,
        temperature=trial.settings["temperature"],
    )
    solution = problem.solve(trial.seed, trial.steering, caller)
    caller.require_answers()
    outcome, transcript = solution.outcome, caller.transcript
    # By the transcript, a run that was interrupted counts its calls from before the interruption too.
    asked = [line for line in transcript[1:] if line["key"] is not None]
    row = {
        "backend": trial.label,
        "variant": trial.variant,
        "seed": trial.seed,
        "loss": round(solution.loss, 6),
        "reads_truth": problem.reads_truth,
        "graph": solution.graph,
        "edges": len(solution.edges),
        "search_loss": round(outcome.loss, 6),
        "generations": outcome.generations,
        "evaluations": outcome.evaluations,
        **{use: sum(line[use] for line in asked) for use in USES},
        "fallbacks": caller.model_use["fallbacks"],
        "out_of_calls": caller.has_model and not caller.calls_left,
    }
    result = Result(settings=dict(trial.settings), row=row, history=outcome.history)
    return Finished(result, solution.edges, transcript)


def open_model(llm: str | Backend, base_url: str | None) -> Backend:
    """One of a study's backends. The address is for the local ones alone."""
    return open_backend(llm, base_url if is_local(llm) else None)


def is_local(llm: str | Backend) -> bool:
    """Whether it needs ``--base-url``."""
    return isinstance(llm, str) and llm.startswith("local:")


def team_settings(team: Team) -> dict[str, str | None]:
    """What tells each replaced agent from another."""
    return {
        name: agent and _agent_digest(agent)
        for name, agent in vars(team).items()
        if agent is not getattr(Team, name)
    }


def _agent_digest(agent: Agent) -> str:
    """Of its own code, and the numbers and texts that it holds or reads. What it calls is not followed."""
    held = [*getattr(agent, "args", ()), *getattr(agent, "keywords", {}).values()]
    agent = agent.func if isinstance(agent, partial) else agent
    function: Any = agent if inspect.isroutine(agent) else type(agent).__call__
    if not hasattr(function, "__code__"):  # It is not written in Python.
        return digest(repr(agent))
    code, read = function.__code__, inspect.getclosurevars(function)
    held += [*code.co_consts, *(function.__defaults__ or ())]
    for names in (read.nonlocals, read.globals, getattr(getattr(agent, "__self__", agent), "__dict__", {})):
        held += [value for _, value in sorted(names.items())]
    return digest([code.co_code.hex(), code.co_names, [v for v in held if isinstance(v, int | float | str)]])
