"""Cells that hold one KC or several."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from kcgraph.arrays import Ints, spans, starts_of
from kcgraph.data.distinct import factorised
from kcgraph.data.limits import MAX_KCS, refuse_too_many_kcs
from kcgraph.data.log import KC_SEPARATOR
from kcgraph.data.table import Table
from kcgraph.wording import listed

_BLOCK = 1 << 16


def kc_lists(cells: pl.Expr) -> pl.Expr:
    """The distinct KCs in each cell, sorted."""
    kc = pl.element().str.strip_chars()
    return cells.str.split(KC_SEPARATOR).list.eval(kc.filter(kc != "")).list.unique().list.sort()


def refuse_free_text(table: Table, cells: pl.Expr) -> None:
    """A look at the first rows, so that the wrong column is refused before a long file is read."""
    sample = table.select(4 * MAX_KCS, kc=cells).drop("row").unique(maintain_order=True)
    kcs = sample.select(kc_lists(pl.col("kc")).explode().drop_nulls().unique(maintain_order=True))
    refuse_too_many_kcs(kcs["kc"])


def kc_notes(cells: pl.Series, kc_names: Mapping[str, str]) -> list[str]:
    """On KCs that the answers cannot tell apart, and on KCs that may be one."""
    sets = cells.unique().cast(pl.String).str.split(KC_SEPARATOR).to_frame("kc").with_row_index("set")
    kcs = sets.explode("kc").drop_nulls().group_by("kc").agg(pl.col("set").sort()).sort("kc")
    alike = {
        "always tagged together, so no direction between them can be learned": pl.col("set"),
        "the same but for letter case, and count as different KCs": pl.col("kc").str.to_lowercase(),
    }
    notes = []
    for fault, key in alike.items():
        groups = (
            kcs.group_by(key.alias("key"), maintain_order=True).agg("kc").filter(pl.col("kc").list.len() > 1)
        )
        if len(groups):
            shown = ([kc_names.get(kc, kc) for kc in group] for group in groups["kc"].head(3))
            named = "; ".join(listed(group, 4) for group in shown)
            more = f"; and {len(groups) - 3:,} more groups" if len(groups) > 3 else ""
            notes.append(f"These KCs are {fault}: {named}{more}.")
    return notes


def encoded_tags(cells: pl.Series) -> tuple[tuple[str, ...], Ints, Ints]:
    """``Log.kcs``, ``Log.tag_start`` and ``Log.tag_kc``."""
    sets, set_of_answer = factorised(cells)
    lists = sets.str.split(KC_SEPARATOR)
    kcs, kc = factorised(lists.explode().drop_nulls())
    refuse_too_many_kcs(kcs)
    sizes = lists.list.len().fill_null(0).cast(pl.Int32).to_numpy()
    if (sizes == 1).all():
        return tuple(kcs), np.arange(len(cells) + 1), kc[set_of_answer]
    set_start = starts_of(sizes)
    # In blocks, because the indices behind all tags at once would double the peak of memory.
    blocks = np.array_split(set_of_answer, len(cells) // _BLOCK + 1)
    tag_kc = np.concatenate([kc[spans(set_start[block], sizes[block])] for block in blocks])
    tag_start = np.zeros(len(cells) + 1, np.int64)
    np.cumsum(sizes[set_of_answer], out=tag_start[1:])
    return tuple(kcs), tag_start, tag_kc
