"""Draft a map from the KCs' names or item text alone, before there are any answers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from kcgraph.agents.backends.backend import Backend
from kcgraph.agents.caller import Caller, open_file_caller
from kcgraph.agents.interview import Interview
from kcgraph.agents.replies import PositiveReply
from kcgraph.agents.settings import DEFAULT_MAX_CALLS
from kcgraph.arrays import Pair
from kcgraph.data.table import TableSource
from kcgraph.errors import KcgraphError
from kcgraph.evidence.loss import additive_table
from kcgraph.evidence.names import name_features
from kcgraph.evidence.source import Scores, fitted_defaults
from kcgraph.evidence.statements import Verdicts
from kcgraph.files import OutputFile, PathLike
from kcgraph.graphs.graph import LIKELY
from kcgraph.naming.kc_list import read_kcs
from kcgraph.optimizer.search import TableSearch
from kcgraph.progress import Progress, silent
from kcgraph.prompts.prompt import Glossary
from kcgraph.wording import counted, listed, percent, printable

_SHOWN = 8
_COLUMNS = {
    "prerequisite": pl.String,
    "dependent": pl.String,
    "confidence": pl.Float64,
    "reason": pl.String,
    "prerequisite_name": pl.String,
    "dependent_name": pl.String,
}


@dataclass(frozen=True, eq=False)
class Draft:
    """A model's map. No student's answers stand behind it."""

    edges: pl.DataFrame
    """The rows of the file. The confidence is the model's own."""
    kcs: int
    unanswered: tuple[str, ...]
    """The names of the KCs on which the model gave no answer."""
    model_use: dict[str, Any]

    def summary(self) -> str:
        """What was drafted, the surest edges, and what is missing."""
        use, likely = self.model_use, int((self.edges["confidence"] >= LIKELY).sum())
        lines = [
            f"{use['backend']} drafted {counted(len(self.edges), 'prerequisite')} among "
            f"{counted(self.kcs, 'skill')}, in {counted(use['calls'], 'call')}. It calls {likely:,} likely."
        ]
        for edge in (
            self.edges.sort("confidence", descending=True, maintain_order=True).head(_SHOWN).rows(named=True)
        ):
            lines.append(
                f"  {edge['prerequisite_name']} -> {edge['dependent_name']} ({percent(edge['confidence'])})"
            )
        if self.unanswered:
            why = use["stopped"] or use["failure"] or "it left them out"
            lines.append(f"There is no answer on {listed(self.unanswered, 5)}: {why}.")
        return "\n".join(map(printable, lines))


def draft(
    kcs: TableSource | Sequence[str],
    out: PathLike | None = None,
    *,
    llm: str | Backend,
    base_url: str | None = None,
    max_calls: int = DEFAULT_MAX_CALLS,
    progress: Progress = silent,
) -> Draft:
    """Ask a model for each KC's prerequisites, and write the acyclic map to ``out`` if it is given.

    ``kcs`` is a list of names, a table with ``kc`` and perhaps ``name`` and ``description``, or item text.
    """
    output = OutputFile(out, "draft", [kcs])
    with open_file_caller(llm, base_url, max_calls, out, progress) as caller:
        if not caller.calls_left:
            raise KcgraphError(
                "A draft needs a model that it may call. Give one with --llm, such as local:MODEL."
            )
        glossary = read_kcs(kcs)
        verdicts = _ask(caller, glossary)
        caller.require_answers()
        if not verdicts.shown:
            raise KcgraphError(
                f"{caller.backend.name} replied, but about none of the skills that it was asked about."
            )
        rows = []
        for pair in _acyclic(verdicts, len(glossary.ids)):
            said = verdicts.proposed[pair]
            ids, names = ([texts[kc] for kc in pair] for texts in (glossary.ids, glossary.names))
            rows.append((*ids, said.confidence, said.reason, *names))
        unanswered = tuple(name for kc, name in enumerate(glossary.names) if kc not in verdicts.shown)
        result = Draft(
            pl.DataFrame(rows, _COLUMNS, orient="row"), len(glossary.ids), unanswered, caller.model_use
        )
        output.write(result.edges)
    return result


def _ask(caller: Caller, glossary: Glossary) -> Verdicts:
    """The Positive Agent's question on every KC. Alike names stand together where not all fit a prompt."""
    interview, features = Interview(caller, glossary), name_features(glossary.names)
    scores = features.scores(fitted_defaults()) if features else Scores.flat(len(glossary.ids))
    interview.agenda.review(scores.chance(), [])
    questions = interview.agenda.on_every_kc()
    caller.announce(len(questions))
    interview.ask("positive", 0, questions, PositiveReply(skills=[], reason="", value=0))
    return interview.verdicts


def _acyclic(verdicts: Verdicts, kcs: int) -> list[Pair]:
    """The edges with the most confidence between them that close no cycle."""
    gain = np.zeros((kcs, kcs), np.float32)
    for pair, said in verdicts.proposed.items():
        gain[pair] = said.confidence
    return TableSearch(additive_table(gain)).run().edges
