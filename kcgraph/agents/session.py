"""One run's use of the agents: judging, then searching."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kcgraph.agents.backends.backend import Backend
from kcgraph.agents.caller import Caller
from kcgraph.agents.judge import Opinion, judge_pairs
from kcgraph.agents.settings import DEFAULT_MAX_CALLS
from kcgraph.arrays import Pair
from kcgraph.optimizer.table import LossTable
from kcgraph.progress import Progress, silent
from kcgraph.prompts.prompt import Glossary

if TYPE_CHECKING:
    from kcgraph.optimizer.search import Outcome


class Session:
    """At most one ``judge``, then one ``search``. ``folder`` is the run's folder of unfinished work."""

    def __init__(
        self,
        backend: Backend,
        folder: Path,
        fingerprint: str,
        *,
        seed: int = 0,
        max_calls: int = DEFAULT_MAX_CALLS,
        resume: bool = False,
        finished: Path | None = None,
        langsmith: bool = False,
        progress: Progress = silent,
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        out = finished.parent if finished else None
        self._caller = Caller(backend, max_calls, progress, fingerprint=fingerprint, folder=out)
        self._seed = seed
        self._langsmith = langsmith
        self._progress = progress

    @property
    def has_model(self) -> bool:
        """Whether ``judge`` can have opinions."""
        return self._caller.has_model

    def judge(
        self, pairs: Sequence[Pair], names: Sequence[str], descriptions: Sequence[str] | None = None
    ) -> dict[Pair, Opinion]:
        """The model's opinions by (prerequisite, dependent). Give the most uncertain pairs first."""
        if not self.has_model:
            return {}
        return judge_pairs(self._caller, pairs, Glossary(names, descriptions), self._progress)

    def search(
        self, table: LossTable, names: Sequence[str], descriptions: Sequence[str] | None = None
    ) -> Outcome:
        """The best graph that the optimizer finds under the three agents."""
        from kcgraph.agents.machine import Machine
        from kcgraph.optimizer.search import TableSearch

        search = TableSearch(table, self._seed)
        machine = Machine(search, self._caller, Glossary(names, descriptions), progress=self._progress)
        outcome = machine.run(tracing=self._langsmith)
        self._caller.require_answers()
        return outcome

    @property
    def transcript(self) -> list[dict[str, Any]]:
        """The lines of ``transcript.jsonl``. A replay gives those that it was given."""
        return self._caller.transcript

    @property
    def model_use(self) -> dict[str, Any]:
        """See ``Caller.model_use``."""
        return self._caller.model_use
