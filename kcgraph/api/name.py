"""Name KCs from the text of their items."""

from dataclasses import dataclass

import polars as pl

from kcgraph.agents.backends.backend import Backend
from kcgraph.agents.caller import open_file_caller
from kcgraph.agents.settings import DEFAULT_MAX_CALLS
from kcgraph.data.limits import MAX_KCS
from kcgraph.data.log import KC_SEPARATOR
from kcgraph.data.table import TableSource
from kcgraph.errors import KcgraphError
from kcgraph.files import OutputFile, PathLike
from kcgraph.naming.items import ItemText, open_items, read_item_text
from kcgraph.naming.keywords import NamedKC, describe_kcs, overview
from kcgraph.naming.model_names import with_written_names
from kcgraph.naming.text import Corpus
from kcgraph.progress import Progress, silent
from kcgraph.wording import listed


@dataclass(frozen=True, eq=False)
class Naming:
    """A name, keywords and typical items for each KC."""

    kcs: tuple[NamedKC, ...]
    """In order of id."""
    notes: tuple[str, ...]

    @property
    def table(self) -> pl.DataFrame:
        """``kc, name, keywords, items, typical_items, example``, as in the file."""
        rows = [
            (
                kc.kc,
                kc.name,
                " ".join(kc.keywords),
                kc.items,
                KC_SEPARATOR.join(kc.typical_items),
                "".join(kc.examples[:1]),
            )
            for kc in self.kcs
        ]
        return pl.DataFrame(
            rows, ["kc", "name", "keywords", "items", "typical_items", "example"], orient="row"
        )

    def summary(self) -> str:
        """The largest KCs with their names, and what could not be named."""
        named = sum(bool(kc.keywords) for kc in self.kcs)
        return "\n".join([f"Named {named:,} of {len(self.kcs):,} KCs.", *overview(self.kcs), *self.notes])


def name(
    items: TableSource,
    out: PathLike | None = None,
    *,
    llm: str | Backend = "mock",
    base_url: str | None = None,
    max_calls: int = DEFAULT_MAX_CALLS,
    progress: Progress = silent,
) -> Naming:
    """Name the KCs of an ``item, kc, text`` table, and write the result to ``out`` if it is given.

    Columns of hints and feedback count as text too. With ``llm``, that model writes the names.
    """
    output = OutputFile(out, "name", [items])
    with open_file_caller(llm, base_url, max_calls, out, progress) as caller:
        text = read_item_text(open_items(items))
        _check_tags(text)
        progress(f"Counting the words of {len(text.items):,} items")
        kcs = describe_kcs(Corpus.of(text.items, text.passages), text.tags)
        kcs, model_notes = with_written_names(kcs, caller)
        naming = Naming(tuple(kcs), (*_notes(text, kcs), *model_notes))
        output.write(naming.table)
    return naming


def _check_tags(text: ItemText) -> None:
    if text.tags.is_empty():
        raise KcgraphError(
            f"{text.name} gives no item a KC. Fill in a column 'kc', or let "
            "`kcgraph discover LOG --items FILE` propose KCs."
        )
    if (count := text.tags["kc"].n_unique()) > MAX_KCS:
        raise KcgraphError(
            f"{text.name} has {count:,} KCs, and the limit is {MAX_KCS:,}. Is its kc column right?"
        )


def _notes(text: ItemText, kcs: list[NamedKC]) -> list[str]:
    notes = []
    if untagged := sorted(set(text.items) - set(text.tags["item"])):
        notes.append(f"These items have no KC, and were left out: {listed(untagged, 5)}.")
    if wordless := [kc.kc for kc in kcs if not kc.keywords]:
        notes.append(
            f"These KCs keep their ids, as their items have no words to go by: {listed(wordless, 5)}."
        )
    return notes
