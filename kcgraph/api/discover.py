"""Propose a Q-matrix for items that have no KC tags."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Unpack

import polars as pl

from kcgraph.agents.backends.backend import Backend
from kcgraph.agents.caller import open_file_caller
from kcgraph.agents.settings import DEFAULT_MAX_CALLS
from kcgraph.data.limits import MAX_KCS
from kcgraph.data.log import Log
from kcgraph.data.read import LogOptions, LogSource, log_files, read_log
from kcgraph.data.table import TableSource
from kcgraph.errors import KcgraphError
from kcgraph.files import OutputFile, PathLike
from kcgraph.naming.discovery import Placement, discover_kcs
from kcgraph.naming.items import open_items, read_item_text
from kcgraph.naming.keywords import NamedKC, describe_kcs, overview
from kcgraph.naming.model_names import with_written_names
from kcgraph.naming.text import Corpus
from kcgraph.progress import Progress, silent
from kcgraph.wording import counted

_BASES = {
    "answers": "by the answers",
    "order": "by being practised together",
    "text": "by their wording",
    "order and text": "by being practised together and by their wording",
    "guess": "by a guess",
}


@dataclass(frozen=True, eq=False)
class Discovery:
    """A proposed Q-matrix."""

    qmatrix: pl.DataFrame
    """``item, kc, basis`` and, with item text, ``keywords``. ``basis`` says what placed the item."""
    kcs: tuple[NamedKC, ...]
    notes: tuple[str, ...]

    def summary(self) -> str:
        """The KCs found, and how far to trust them."""
        bases, size = Counter(self.qmatrix["basis"]), len(self.qmatrix)
        placed = ", ".join(f"{bases[basis]:,} {how}" for basis, how in _BASES.items() if bases[basis])
        lines = [f"Put {size:,} items in {counted(len(self.kcs), 'KC')}: {placed}."]
        if bases["answers"] < size / 2:
            which = "most of the" if bases["answers"] else "the"
            lines.append(
                f"The answers cannot tell which KC {which} items need: "
                "there are too few for each pair of items, or the items all draw on one ability. "
                "Check the file before you use it."
            )
        return "\n".join([*lines, *overview(self.kcs), *self.notes])


def discover(
    log: LogSource,
    out: PathLike | None = None,
    *,
    items: TableSource | None = None,
    kcs: int | None = None,
    llm: str | Backend = "mock",
    base_url: str | None = None,
    max_calls: int = DEFAULT_MAX_CALLS,
    progress: Progress = silent,
    **options: Unpack[LogOptions],
) -> Discovery:
    """Give each item of a log one KC, and write the Q-matrix to ``out`` if it is given.

    ``items`` is a table of ``item, text``, which helps to group the items and names the KCs. ``kcs`` is the
    number of KCs, which is otherwise chosen from the data. Any tags in the log are ignored.
    """
    output = OutputFile(out, "discover", [items, [] if isinstance(log, Log) else log_files(log)])
    if options.get("qmatrix") is not None:
        raise KcgraphError("discover proposes a Q-matrix, and takes none. Leave out --qmatrix.")
    if items is None and llm != "mock":
        raise KcgraphError("A model names KCs from the text of their items. Give that with --items.")
    with open_file_caller(llm, base_url, max_calls, out, progress) as caller:
        text = None if items is None else read_item_text(open_items(items))
        progress("Reading the log")
        answers = read_log(log, need_kcs=False, **options)
        _check_sizes(answers, kcs)
        corpus = None if text is None else Corpus.of(answers.items, text.passages_of(answers.items))
        qmatrix = _qmatrix(
            answers, discover_kcs(answers, None if corpus is None else corpus.counts, kcs, progress)
        )
        notes = _notes(answers, corpus)
        if corpus is None:
            found = [NamedKC(kc, kc, (), size, (), ()) for kc, size in Counter(qmatrix["kc"]).items()]
        else:
            found, model_notes = with_written_names(describe_kcs(corpus, qmatrix), caller)
            qmatrix, found = _named(qmatrix, found)
            notes += model_notes
        output.write(qmatrix)
    return Discovery(qmatrix, tuple(found), tuple(notes))


def _qmatrix(log: Log, placement: Placement) -> pl.DataFrame:
    ids = pl.Series(placement.kc + 1).cast(pl.String).str.zfill(len(str(placement.kc.max() + 1)))
    qmatrix = pl.DataFrame({"item": log.items, "kc": "KC" + ids, "basis": placement.basis})
    return qmatrix.filter(pl.col("item") != "").sort("kc", maintain_order=True)


def _check_sizes(log: Log, kcs: int | None) -> None:
    if len(log.items) < 2:
        raise KcgraphError(
            "The log has only one item, so there is nothing to group. Is the item column right?"
        )
    most = min(len(log.items), MAX_KCS)
    if kcs is not None and not 1 <= kcs <= most:
        raise KcgraphError(f"--kcs must be from 1 to {most:,} for this log, not {kcs}.")


def _named(qmatrix: pl.DataFrame, kcs: list[NamedKC]) -> tuple[pl.DataFrame, list[NamedKC]]:
    """Names take the place of the ids, so that moving an item means editing one cell."""
    qmatrix = qmatrix.with_columns(
        kc=pl.col("kc").replace_strict({kc.kc: kc.name for kc in kcs}),
        keywords=pl.col("kc").replace_strict({kc.kc: " ".join(kc.keywords) for kc in kcs}),
    )
    return qmatrix, [replace(kc, kc=kc.name) for kc in kcs]


def _notes(log: Log, corpus: Corpus | None) -> list[str]:
    # The reader's remarks on the log's own tags do not bear on this command.
    notes = [note for note in log.reading.notes if "KC" not in note]
    if dropped := sum(log.reading.dropped.values()):
        notes.append(f"Rows left out: {dropped:,}. `kcgraph check` gives the reasons.")
    if log.kcs and set(log.kcs) <= set(log.items):
        notes.append("The log has no items apart from its KCs, so those were grouped.")
    elif log.kcs:
        notes.append("The log's own KC tags were ignored.")
    if corpus is None:
        notes.append("With the items' text (--items FILE), the KCs get names.")
    elif missing := len(log.items) - corpus.passages["item"].n_unique():
        notes.append(f"There is no text for {missing:,} of the items.")
    return notes
