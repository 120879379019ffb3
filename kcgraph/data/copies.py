"""One answer that was written once for each KC, or exported twice, is one answer.

Left apart, the copies give away each other's result, and KCs that are tagged together pose as prerequisites.
"""

import numpy as np
import polars as pl

from kcgraph.arrays import Bools
from kcgraph.data.log import KC_SEPARATOR
from kcgraph.data.order import MOMENT, continues_moment, shares_moment

DISAGREEING_SHARE = 0.05


def merge_copies(frame: pl.DataFrame, *, dated: bool) -> pl.DataFrame:
    """A frame sorted by student and time, with each answer in its first row, which gets all of its KCs.

    With an ``order`` column, rows that agree on it are copies. Otherwise a row that is repeated under the
    same KC is another attempt, unless it comes from another ``part``, or has the same item and second.
    """
    suspects = _suspects(frame)
    if not suspects.any():
        return frame
    occasion = [name for name in ("student", "item", *MOMENT) if name in frame]
    rows = frame.with_row_index("at").filter(suspects).filter(pl.struct(occasion).is_duplicated())
    key = [*occasion, *(name for name in ("correct", "code") if name in frame)]
    tag = ["kc"] if "kc" in frame else []
    if "order" not in frame:
        part = ["part"] if "part" in frame and "time" in frame else []
        to_the_second = dated and "item" in frame and (frame["time"] % 60 != 0).any()
        rows = rows.with_columns(
            attempt=0 if to_the_second else pl.int_range(pl.len()).over(*key, *tag, *part)
        )
        key += ["attempt"] if tag and _is_written_per_kc(rows, occasion) else ["attempt", *tag]
    rows = rows.with_columns(first=pl.col("at").min().over(key))
    copies = rows.filter(pl.col("at") != pl.col("first"))
    if tag and len(copies):
        merged = rows.filter(pl.col("first").is_in(copies["first"].implode())).group_by("first")
        tags = merged.agg(pl.col("kc").cast(pl.String)).sort("first")
        joined = tags["kc"].list.join(KC_SEPARATOR).cast(pl.Categorical)
        frame = frame.with_columns(frame["kc"].clone().scatter(tags["first"], joined))
    keep = np.ones(len(frame), bool)
    keep[copies["at"].to_numpy()] = False
    return frame.filter(keep)


def _suspects(frame: pl.DataFrame) -> Bools:
    """The rows that may be copies. A clean log has few or none, and so pays little for the search."""
    if any(name in frame for name in MOMENT):
        return shares_moment(continues_moment(frame))
    if "item" not in frame or "kc" not in frame:
        return np.zeros(len(frame), bool)
    tagged = frame.select("item", "kc").drop_nulls().unique()["item"]
    return frame["item"].is_in(tagged.filter(tagged.is_duplicated()).implode()).fill_null(False).to_numpy()


def _is_written_per_kc(rows: pl.DataFrame, occasion: list[str]) -> bool:
    """Whether the KCs of one occasion nearly always have the same results.

    They do not where the time is only a day, or where every KC has its own question 1.
    """
    per_kc = rows.group_by(*occasion, "kc").agg(
        count=pl.len(), total=pl.col("correct").cast(pl.Float64).sum()
    )
    disagree = (pl.col("count").n_unique() > 1) | (pl.col("total").round(4).n_unique() > 1)
    occasions = per_kc.group_by(occasion).agg(kcs=pl.len(), disagree=disagree).filter(pl.col("kcs") > 1)
    # A shared item is evidence of its own, so a small file is allowed a stray disagreement.
    allowed = DISAGREEING_SHARE * len(occasions) + (2 if "item" in occasion else 0)
    return occasions["disagree"].sum() <= allowed
