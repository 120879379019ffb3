"""A course's KCs where there is no log: a list of names, a table of them, or item text."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from kcgraph.data import names
from kcgraph.data.limits import MAX_KCS
from kcgraph.data.log import KC_SEPARATOR
from kcgraph.data.table import Table, TableSource
from kcgraph.data.text import Text
from kcgraph.errors import KcgraphError
from kcgraph.naming.glossary import NAME, is_bare_id
from kcgraph.naming.items import TEXT, cells_of, open_items, read_item_text
from kcgraph.prompts.prompt import Glossary
from kcgraph.wording import counted, listed

Entries = dict[str, tuple[str, str]]
"""Each KC's name and description, by id."""


def read_kcs(source: TableSource | Sequence[str]) -> Glossary:
    """The KCs in the order in which they are first given. Bare ids are named from any item text."""
    if isinstance(source, Sequence) and not isinstance(source, str):
        where, entries = "The list", _plain([str(name) for name in source])
    else:
        table = open_items(source)
        where, entries = table.name, _entries(table)
    if not 2 <= len(entries) <= MAX_KCS:
        raise KcgraphError(
            f"{where} has {counted(len(entries), 'KC')}, and a map needs from 2 to {MAX_KCS:,}."
        )
    shown, about = zip(*entries.values(), strict=True)
    return Glossary(list(entries), shown, about if any(about) else None)


def _entries(table: Table) -> Entries:
    if (lines := _lines(table)) is not None:
        return _plain(
            lines[names.key_of(lines[0]) in map(names.key_of, (*names.KC, *NAME)) :] if lines else []
        )
    kc, name = table.find(*names.KC), table.find(*NAME)
    if kc is None and name is None:
        raise KcgraphError(
            f"{table.name} has no column 'kc' or 'name'. Its columns are {listed(table.header)}. "
            "Name one so, or put one skill on each line."
        )
    if name in (None, kc) and table.find(*TEXT) is not None:
        return _from_items(table)
    kc = table.find("id", "code") if kc is None or kc == name else kc
    cells = cells_of(
        table, kc=name if kc is None else kc, name=name, about=table.find("description", "keywords")
    )
    cells = (
        cells.with_columns(pl.coalesce("kc", "name").str.split(KC_SEPARATOR)).explode("kc").drop_nulls("kc")
    )
    cells = cells.unique("kc", keep="first", maintain_order=True)
    return {kc: (name or kc, about or "") for kc, name, about in cells.select("kc", "name", "about").rows()}


def _from_items(table: Table) -> Entries:
    from kcgraph.naming.keywords import describe_kcs
    from kcgraph.naming.text import Corpus

    text = read_item_text(table)
    described = describe_kcs(Corpus.of(text.items, text.passages), text.tags) if len(text.tags) else []
    return {kc.kc: (kc.name if is_bare_id(kc.kc) else kc.kc, ", ".join(kc.keywords)) for kc in described}


def _lines(table: Table) -> list[str] | None:
    """Those of a file with one name on each, which may hold a comma. None for a table of several columns."""
    if not isinstance(table.body, Text):
        is_list = len(table.header) == 1
        return (
            [table.header[0]] * bool(table.path) + cells_of(table, kc=0)["kc"].to_list() if is_list else None
        )
    source = table.body.source
    text = (source if isinstance(source, bytes) else source.read_bytes()).decode("utf-8-sig", "replace")
    lines = zip(text.splitlines(), table.body.rows(), strict=False)
    rows = [(line, filled) for line, cells in lines if (filled := [cell for cell in cells if cell.strip()])]
    is_list = table.body.separator == " " or 2 * sum(len(cells) == 1 for _, cells in rows) >= len(rows)
    return [cells[0] if len(cells) == 1 else line for line, cells in rows] if is_list else None


def _plain(lines: Sequence[str]) -> Entries:
    kcs = (kc.strip() for line in lines for kc in line.split(KC_SEPARATOR))
    return {kc: (kc, "") for kc in kcs if kc}
