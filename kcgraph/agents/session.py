"""One run's use of the agents: judging, searching, and what is saved so that the run survives."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kcgraph.agents.backends.backend import Backend
from kcgraph.agents.backends.mock import MockBackend
from kcgraph.agents.backends.replay import ReplayBackend
from kcgraph.agents.caller import Caller
from kcgraph.agents.journal import Journal, finished_exchanges
from kcgraph.agents.judge import Opinion, judge_pairs
from kcgraph.agents.settings import DEFAULT_MAX_CALLS
from kcgraph.agents.transcript import FORMAT_VERSION, Header, transcript_lines
from kcgraph.arrays import Pair
from kcgraph.optimizer.table import LossTable
from kcgraph.progress import Progress, silent
from kcgraph.prompts.prompt import Glossary

if TYPE_CHECKING:
    from kcgraph.optimizer.search import Outcome


class Session:
    """At most one ``judge``, then one ``search``, saved in ``folder`` as they go.

    ``fingerprint`` is a digest of the run's input and settings. A replay, or a resumed run, with another
    one is refused at once. ``finished`` is where the run's transcript is published, which ``resume`` reads
    if the folder is gone. Between calls the session holds nothing open, so the folder can be deleted.
    """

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
        if isinstance(backend, ReplayBackend):
            backend.check_run(fingerprint, seed)
            self._header = backend.header
        else:
            self._header = Header(
                format_version=FORMAT_VERSION,
                backend=backend.name,
                max_calls=max_calls,
                seed=seed,
                fingerprint=fingerprint,
            )
        self._caller = Caller(backend, self._header.max_calls, progress)
        self._checkpoint = folder / "checkpoint.sqlite"
        journal = Journal(folder / "journal.jsonl")
        saved = journal.load(self._header) if resume else None
        if saved is None:
            # In this order, so that a kill never leaves another run's checkpoint beside this journal.
            for file in folder.glob("checkpoint.sqlite*"):
                file.unlink()
            saved = finished_exchanges(finished if resume else None, self._header)
            journal.start(self._header, saved)
        if resume:
            progress("Resuming the saved run" if saved else "Nothing was saved: starting afresh")
        self._caller.keep(journal, saved)
        self._langsmith = langsmith
        self._progress = progress

    @property
    def has_model(self) -> bool:
        """Whether ``judge`` can have opinions."""
        return self._header.backend != MockBackend.name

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

        search = TableSearch(table, self._header.seed)
        machine = Machine(search, self._caller, Glossary(names, descriptions), progress=self._progress)
        outcome = machine.run(self._checkpoint, tracing=self._langsmith)
        if isinstance(self._caller.backend, ReplayBackend):
            self._caller.backend.check_played(self._caller.exchanges)
        return outcome

    @property
    def transcript(self) -> list[dict[str, Any]]:
        """The lines of ``transcript.jsonl``. A replay gives those that it was given."""
        return transcript_lines(self._header, self._caller.exchanges.values())

    @property
    def model_use(self) -> dict[str, Any]:
        """See ``Caller.model_use``."""
        return self._caller.model_use
