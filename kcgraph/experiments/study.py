"""A grid of backends, variants and seeds: plan its runs, say what they will cost, and make them."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from kcgraph import __version__
from kcgraph.agents.backends.backend import DEFAULT_ROOM, MOCK, Backend
from kcgraph.agents.team import Steering
from kcgraph.agents.transcript import TRANSCRIPT_FILE, parse_transcript
from kcgraph.errors import KcgraphError
from kcgraph.experiments.problems import Problem, digest
from kcgraph.experiments.trials import VARIANTS, Result, Trial, open_model, perform, team_settings
from kcgraph.progress import Progress, silent
from kcgraph.workers import spread

Backends = Mapping[str, Backend]
"""The opened ones, by ``Trial.model``."""


@dataclass(frozen=True, eq=False)
class Design:
    """All that its runs share."""

    problem: Problem
    steering: Steering
    max_calls: int | None
    temperature: float | None
    base_url: str | None
    out: Path | None

    @cached_property
    def budget(self) -> int:
        """The most calls in one run."""
        return self.problem.max_calls(self.steering) if self.max_calls is None else self.max_calls

    def plan(self, llm: str | Backend, variants: Sequence[str], seeds: int) -> list[Trial]:
        """One backend's runs. Each seed's variants come together, so that a part of a study is balanced."""
        label, settings = llm if isinstance(llm, str) else llm.name, self._settings()
        trials = [
            Trial(label, llm, variant, seed, VARIANTS[variant](self.steering), settings, self.out)
            for seed in range(seeds)
            for variant in variants
        ]
        if (path := file_of(llm)) and label.startswith("replay:"):
            trials = self._replays(trials, path)
        return [replace(trial, settings={**settings, "llm": _contents(trial.llm)}) for trial in trials]

    def expected_calls(self, trials: Sequence[Trial], backends: Backends) -> dict[str, int]:
        """About how many calls these runs will take, for each backend that is not free."""
        calls = Counter[str]()
        for trial in trials:
            if not is_free(backend := backends[trial.model]):
                room = getattr(backend, "room", DEFAULT_ROOM)
                calls[trial.label] += min(self.problem.expected_calls(trial.steering, room), self.budget)
        return dict(calls)

    def run(
        self,
        trials: Sequence[Trial],
        backends: Backends,
        cluster: str | None,
        jobs: int | None,
        progress: Progress,
    ) -> Iterator[tuple[Trial, Result]]:
        """Make the runs, and save each as it ends.

        Another process opens a model by itself, so that no key travels. A Dask worker writes nothing.
        """
        is_here = cluster is None and jobs == 1
        sent = {}
        for trial in trials:
            backend = backends[trial.model]
            llm = backend if is_here or is_free(backend) else trial.llm
            sent[replace(trial, llm=llm, out=None if cluster else trial.out)] = trial
        work = partial(perform, self.problem, self.base_url, self.budget, progress if is_here else silent)
        for copy, finished in spread(work, sent, cluster, jobs):
            sent[copy].save(finished)
            yield sent[copy], finished.result

    def _settings(self) -> dict[str, Any]:
        options, controls = self.steering.options, self.steering.controls
        return {
            "kcgraph": __version__,
            **self.problem.settings,
            "population": options.population,
            "generations": options.max_generations,
            **{name: getattr(controls, name) for name in ("ap", "pf", "nf")},
            "prompts": {task: digest(text) for task, text in self.steering.instructions.items()},
            "agents": team_settings(self.steering.team),
            "temperature": self.temperature,
            "max-calls": self.max_calls,
        }

    def _replays(self, trials: Sequence[Trial], path: Path) -> list[Trial]:
        """From a folder, each run has its own transcript. A file gives the runs that it fits."""
        if path.is_dir():
            return [replace(trial, llm=f"replay:{_transcript_of(trial, path)}") for trial in trials]
        open_model(trials[0].llm, None)
        recorded = parse_transcript(path.read_bytes().splitlines(), path)[0].fingerprint
        if fitting := [t for t in trials if self.problem.fingerprint(t.seed, t.steering) == recorded]:
            return fitting
        raise KcgraphError(
            f"The transcript {path} matches no run of this study: it had other input, settings, variant or "
            "seed."
        )


def is_free(backend: Backend) -> bool:
    """Whether its calls cost neither money nor time."""
    return getattr(backend, "instant", False)


def file_of(llm: str | Backend) -> Path | None:
    """What ``mock:FILE`` or ``replay:FILE`` reads."""
    kind, _, file = llm.partition(":") if isinstance(llm, str) else ("", "", "")
    return Path(file).expanduser() if file and kind in (MOCK, "replay") else None


def _contents(llm: str | Backend) -> str | None:
    """A backend that reads a file is another once the file changes."""
    path = file_of(llm)
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16] if path and path.is_file() else None


def _transcript_of(trial: Trial, folder: Path) -> Path:
    found = sorted(folder.glob(f"**/{trial.name}/{TRANSCRIPT_FILE}"))
    if not found:
        raise KcgraphError(f"{folder} has no transcript of {trial.variant} with seed {trial.seed}.")
    if len(found) > 1:
        raise KcgraphError(
            f"{folder} has runs of several backends. Name one, as in replay:{found[0].parents[1]}"
        )
    return found[0]
