"""A log as a table in the plain format."""

import numpy as np
import polars as pl

from kcgraph.data.log import KC_SEPARATOR, Log


def log_frame(log: Log) -> pl.DataFrame:
    """``student, item, kc, correct`` and, where the log has one, ``time``."""
    tags = pl.DataFrame({"answer": log.tag_answer, "kc": pl.Series(log.kcs).gather(log.tag_kc)})
    if len(tags) > len(log):
        tags = tags.group_by("answer", maintain_order=True).agg(pl.col("kc").str.join(KC_SEPARATOR))
    columns = {
        "student": pl.Series(log.students).gather(log.student),
        "item": pl.Series(log.items).gather(log.item),
        "kc": tags["kc"],
    }
    for name, values in (("correct", log.correct), ("time", log.time)):
        if values is not None:
            columns[name] = pl.Series(values if np.any(values % 1) else values.astype(np.int64))
    return pl.DataFrame(columns)
