"""Names and descriptions for the KCs of a log, as ``learn --items`` uses them."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from kcgraph.data import names
from kcgraph.data.log import Log
from kcgraph.data.table import Table, TableSource
from kcgraph.errors import KcgraphError
from kcgraph.naming.items import TEXT, ItemText, cells_of, open_items, read_item_text
from kcgraph.naming.keywords import describe_kcs, distinct_names
from kcgraph.naming.text import Corpus
from kcgraph.wording import listed

NAME = ("name", *names.KC_NAME, "label")
_ID_WORDS = "attribute|cluster|component|concept|construct|id|kc|objective|skill|standard|tag|topic"
_CODES = (
    r"(?i)[0-9a-f-]{16,}",  # a hash or a UUID
    rf"(?i)(({_ID_WORDS})[ _-])?[a-z]",  # a letter
    r"[A-Z0-9]+(\.[A-Za-z0-9-]+){2,}",  # a curriculum standard
    r"[A-Z]+[_-]?\d+|[a-z]+[_-]?0\d+",  # a prefix and a serial number
)


@dataclass(frozen=True)
class KCNames:
    """What each KC of a log is called, in the order of ``log.kcs``."""

    names: tuple[str, ...]
    """No two KCs get the same new name. A KC that nothing names keeps its id."""
    descriptions: tuple[str, ...]
    """Empty where there is none."""
    note: str
    """A sentence for the summary, on how many KCs were named."""


def is_bare_id(kc: str) -> bool:
    """Whether a KC's name is only an id, such as ``k017``, ``311``, ``KC_4`` or ``6.RP.A.1``."""
    if any(re.fullmatch(pattern, kc) for pattern in _CODES):
        return True
    if not re.fullmatch(r"[A-Za-z0-9 _.:#-]+", kc):
        return False
    words = [word for word in re.findall("[a-z]+", kc.lower()) if not re.fullmatch(_ID_WORDS, word)]
    return bool(re.search(r"\d", kc)) and all(len(word) <= 2 for word in words)


def name_log_kcs(source: TableSource, log: Log) -> KCNames:
    """Name a log's KCs from item text, or from a file of ``kc, name`` and perhaps ``description``.

    Names made from text go only to KCs that have a bare id. A name written in the file is always used.
    """
    table = open_items(source)
    current = {kc: log.kc_names.get(kc, kc) for kc in log.kcs}
    if table.find(*TEXT) is None and table.find(*NAME) not in (None, table.find(*names.KC)):
        new, descriptions = _from_names(table, log)
    else:
        new, descriptions = _from_text(read_item_text(table), log, current)
    kept = [name for kc, name in current.items() if kc not in new]
    # A name that is another KC's id would make --require and diagnose ambiguous.
    new = {kc: name if name == kc or name not in current else f"{name} ({kc})" for kc, name in new.items()}
    current |= distinct_names({kc: [name] for kc, name in new.items()}, kept)
    origin = table.path.name if table.path else "the items"
    note = f"{len(new):,} of {len(current):,} KCs were named from {origin}."
    return KCNames(tuple(current.values()), tuple(descriptions.get(kc, "") for kc in log.kcs), note)


def _from_names(table: Table, log: Log) -> tuple[dict[str, str], dict[str, str]]:
    table.required(*names.KC)
    cells = cells_of(
        table, kc=table.find(*names.KC), name=table.find(*NAME), about=table.find("description", "keywords")
    )
    _require_overlap(table.name, cells["kc"], log)
    cells = cells.filter(pl.col("kc").is_in(log.kcs))
    named = cells.drop_nulls("name").unique(["kc", "name"], keep="first", maintain_order=True)
    if len(twice := named.filter(~pl.col("kc").is_first_distinct())):
        raise KcgraphError(f"{table.name}, row {twice['row'][0]}: {twice['kc'][0]!r} is given a second name.")
    new = {kc: name for kc, name in sorted(named.select("kc", "name").iter_rows()) if name != kc}
    return new, dict(cells.select("kc", "about").drop_nulls().iter_rows())


def _from_text(text: ItemText, log: Log, current: dict[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    if text.tags.is_empty():
        corpus, tags = Corpus.of(log.items, text.passages_of(log.items)), _tags_of(log)
    else:
        _require_overlap(text.name, text.tags["kc"], log)
        corpus, tags = Corpus.of(text.items, text.passages), text.tags
    described = [
        kc for kc in describe_kcs(corpus, tags, current.values()) if kc.kc in current and kc.keywords
    ]
    return (
        {kc.kc: kc.name for kc in described if is_bare_id(current[kc.kc])},
        {kc.kc: ", ".join(kc.keywords) for kc in described},
    )


def _tags_of(log: Log) -> pl.DataFrame:
    item, kc = np.divmod(
        np.unique(log.item[log.tag_answer].astype(int) * len(log.kcs) + log.tag_kc), len(log.kcs)
    )
    return pl.DataFrame({"item": pl.Series(log.items).gather(item), "kc": pl.Series(log.kcs).gather(kc)})


def _require_overlap(name: str, kcs: pl.Series, log: Log) -> None:
    if not kcs.is_in(log.kcs).any():
        raise KcgraphError(
            f"No KC of the log is in {name}. The log has {listed(log.kcs, 3)}; "
            f"that file has {listed(kcs.drop_nulls().unique(maintain_order=True), 3) or 'none'}."
        )
