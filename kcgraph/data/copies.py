"""Rows that give one answer more than once, and answers that share a moment."""

import numpy as np
import polars as pl

from kcgraph.arrays import Bools
from kcgraph.data.answers import Answers
from kcgraph.data.log import KC_SEPARATOR
from kcgraph.data.order import MOMENT

COPY = "merged with another row of the same answer"
DISAGREEING_SHARE = 0.05


def merge_copies(answers: Answers) -> None:
    """In a frame sorted by student and time, leave each answer in its first row, which gets all of its KCs.

    Left apart, copies give away each other's result, and KCs that are tagged together pose as prerequisites.
    With an ``order`` column, rows that agree on it are copies. Otherwise a row that is repeated under the
    same KC is another attempt, unless it comes from another ``part``, or the time tells answers apart.
    """
    frame, suspects = answers.frame, _suspects(answers)
    if not answers.total(suspects.any()):
        return
    occasion = [name for name in ("student", "item", *MOMENT) if name in frame]
    rows = frame.with_row_index("at").filter(suspects).filter(pl.struct(occasion).is_duplicated())
    key = [*occasion, *(name for name in ("correct", "code") if name in frame)]
    tag = ["kc"] if "kc" in frame else []
    if "order" not in frame:
        part = ["part"] if "part" in frame and "time" in frame else []
        attempt = 0 if _has_exact_clock(answers) else pl.int_range(pl.len()).over(*key, *tag, *part)
        key += ["attempt"] if tag and _is_written_per_kc(answers, rows, occasion) else ["attempt", *tag]
        rows = rows.with_columns(attempt=attempt)
    rows = rows.with_columns(first=pl.col("at").min().over(key))
    copies = rows.filter(pl.col("at") != pl.col("first"))
    if tag and len(copies):
        merged = rows.filter(pl.col("first").is_in(copies["first"].implode())).group_by("first")
        tags = merged.agg(pl.col("kc").cast(pl.String)).sort("first")
        joined = tags["kc"].list.join(KC_SEPARATOR).cast(pl.Categorical)
        answers.put(frame["kc"].clone().scatter(tags["first"], joined))
    is_copy = np.zeros(len(frame), bool)
    is_copy[copies["at"].to_numpy()] = True
    del frame, rows
    answers.drop(pl.Series(is_copy), COPY)
    if answers.dropped[COPY]:
        answers.notes.append("Rows that repeat an answer, or give it once for each KC, count once.")


def continues_moment(frame: pl.DataFrame) -> Bools:
    """Whether each row of a sorted frame has the student and time of the row above."""
    same = [pl.col(name).eq_missing(pl.col(name).shift()) for name in ("student", *MOMENT) if name in frame]
    return frame.select(pl.all_horizontal(same)).to_series().to_numpy()


def shares_moment(continues: Bools) -> Bools:
    """Whether each row has the student and time of another, given ``continues_moment``."""
    return continues | np.append(continues[1:], False)


def _suspects(answers: Answers) -> Bools:
    """The rows that may be copies. A clean log has few or none, and so pays little for the search."""
    frame = answers.frame
    if any(name in frame for name in MOMENT):
        return shares_moment(continues_moment(frame))
    if "item" not in frame or "kc" not in frame:
        return np.zeros(len(frame), bool)
    tagged = answers.distinct("item", "kc").drop_nulls()["item"]
    return frame["item"].is_in(tagged.filter(tagged.is_duplicated()).implode()).fill_null(False).to_numpy()


def _has_exact_clock(answers: Answers) -> bool:
    """Whether times have seconds, or else nearly all of many ties repeat the item and its result too."""
    frame = answers.frame
    if "item" not in frame or "time" not in frame:
        return False
    if answers.dated and answers.total((frame["time"] % 60 != 0).any()):
        return True
    same = {name: pl.col(name) == pl.col(name).shift() for name in ("student", "time", "item", "correct")}
    repeats = frame.select((same["item"] & same["correct"]).filter(same["student"] & same["time"]))
    ties, repeated = answers.totals(len(repeats), repeats.to_series().sum())
    return ties >= 20 and repeated >= 0.95 * ties


def _is_written_per_kc(answers: Answers, rows: pl.DataFrame, occasion: list[str]) -> bool:
    """Whether the KCs of one occasion nearly always have the same results.

    They do not where the time is only a day, or where every KC has its own question 1.
    """
    per_kc = rows.group_by(*occasion, "kc").agg(
        count=pl.len(), total=pl.col("correct").cast(pl.Float64).sum()
    )
    disagree = (pl.col("count").n_unique() > 1) | (pl.col("total").round(4).n_unique() > 1)
    shared = per_kc.group_by(occasion).agg(kcs=pl.len(), disagree=disagree).filter(pl.col("kcs") > 1)
    occasions, disagreeing = answers.totals(len(shared), shared["disagree"].sum())
    # A shared item is evidence of its own, so a small file is allowed a stray disagreement.
    return disagreeing <= DISAGREEING_SHARE * occasions + (2 if "item" in occasion else 0)
