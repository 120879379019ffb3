"""Reading labels of which KCs a submission showed."""

import numpy as np
import polars as pl

from kcgraph.arrays import Floats
from kcgraph.data.log import Log
from kcgraph.data.table import TableSource, read_columns
from kcgraph.errors import KcgraphError
from kcgraph.kt.filters import first_attempts
from kcgraph.kt.tables import tag_ids

_KEY = ["student", "item", "kc"]
_VALUES = {"1": 1.0, "1.0": 1.0, "true": 1.0, "yes": 1.0, "0": 0.0, "0.0": 0.0, "false": 0.0, "no": 0.0}


def read_kc_labels(source: TableSource, log: Log, notes: list[str]) -> Floats:
    """(tags,) 1, 0 or NaN, from ``student, item, kc, demonstrated``. Unused labels are told in ``notes``.

    A label describes the student's first attempt at the item. A blank is no label.
    """
    rows = read_columns(source, required=(*_KEY, "demonstrated")).drop_nulls("demonstrated")
    shown = pl.col("demonstrated").str.to_lowercase().replace_strict(_VALUES, default=None)
    rows = rows.with_columns(shown=shown)
    for row in rows.filter(pl.col("shown").is_null()).iter_rows(named=True):
        raise KcgraphError(
            f"KC labels, row {row['row']}: demonstrated is {row['demonstrated']!r}, not 1 or 0."
        )
    for row in rows.filter(pl.col("shown") != pl.col("shown").first().over(_KEY)).iter_rows(named=True):
        raise KcgraphError(
            f"KC labels, row {row['row']}: an earlier row says otherwise of this student, item and KC. "
            "Label first attempts only."
        )
    tags = np.flatnonzero(first_attempts(log)[log.tag_answer])
    ids = tag_ids(log, tags).with_columns(tag=tags)
    matched, strays = rows.join(ids, on=_KEY), rows.join(ids, on=_KEY, how="anti").sort("row")
    example = "".join(
        f" The first is row {row['row']}: item {row['item']!r}, KC {row['kc']!r}."
        for row in strays[:1].to_dicts()
    )
    if matched.is_empty():
        raise KcgraphError(f"No KC label matches the student, item and KC of a scored answer.{example}")
    if example:
        notes.append(f"KC labels that match no scored answer: {len(strays):,} of {len(rows):,}.{example}")
    labels = np.full(len(log.tag_kc), np.nan)
    labels[matched["tag"].to_numpy()] = matched["shown"].to_numpy()
    return labels
