"""Put each student's answers in order, and notice when a file has no order to give."""

import re
import zlib

import numpy as np
import polars as pl

from kcgraph.arrays import Bools, Ints, stable_order
from kcgraph.data.distinct import factorised

MOMENT = ("time", "order")
"""The columns that place an answer in time, where a frame has them."""


def by_student_and_time(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame sorted by ``student``, a number, and then in time. Ties stay in file order."""
    if not frame["student"].is_sorted():
        student = frame["student"].to_numpy()
        frame = frame[stable_order(student)]
    moment = [name for name in MOMENT if name in frame]
    goes_back = pl.lit(False)
    for name in reversed(moment):
        step = pl.col(name).diff()
        goes_back = (step < 0) | ((step == 0) & goes_back)
    if frame.select((goes_back & (pl.col("student").diff() == 0)).any()).item():
        frame = frame.sort("student", *moment, maintain_order=True)
    return frame


def continues_moment(frame: pl.DataFrame) -> Bools:
    """Whether each row of a sorted frame has the student and time of the row above."""
    same = [pl.col(name).eq_missing(pl.col(name).shift()) for name in ("student", *MOMENT) if name in frame]
    return frame.select(pl.all_horizontal(same)).to_series().to_numpy()


def shares_moment(continues: Bools) -> Bools:
    """Whether each row has the student and time of another, given ``continues_moment``."""
    return continues | np.append(continues[1:], False)


def with_ties_settled(frame: pl.DataFrame, students: pl.Series) -> pl.DataFrame:
    """Answers that share a moment, in an order that owes nothing to the file's rows or to the results.

    An order by id would be the same for every student, and so pose as a curriculum. Repeated attempts at
    one item have only their rows to tell them apart, so they keep the order of the file.
    """
    continues = continues_moment(frame)
    tied = np.flatnonzero(shares_moment(continues))
    if not len(tied):
        return frame
    items, item = factorised(frame["item"].gather(tied))
    mixed = _checksums(students)[frame["student"].to_numpy()[tied]] << np.uint64(32) | _checksums(items)[item]
    for _ in range(2):
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    moment = np.cumsum(~continues[tied], dtype=np.uint64)
    order = np.arange(len(frame))
    order[tied] = tied[np.argsort(moment << np.uint64(32) | mixed >> np.uint64(32), kind="stable")]
    return frame[order]


def _checksums(ids: pl.Series) -> Ints:
    return np.array([zlib.crc32(name.encode()) for name in ids.fill_null("")], np.uint64)


def sorted_by(frame: pl.DataFrame) -> str | None:
    """``"KC"`` or ``"item"`` if that is plainly what orders the rows of a file with no time.

    ``frame`` is sorted by student, and has each answer's place in the file as ``row``.
    """
    same_student = np.diff(frame["student"].to_numpy()) == 0
    row = frame["row"].to_numpy()
    for column, label in (("kc", "KC"), ("item", "item")):
        if column not in frame:
            continue
        values, index = factorised(frame[column])
        # A few changes of KC can fall in order by chance.
        if np.count_nonzero(np.diff(index)[same_student]) < 10:
            continue
        first, last = np.full(len(values), row.max()), np.zeros(len(values), row.dtype)
        np.minimum.at(first, index, row)
        np.maximum.at(last, index, row)
        in_blocks = not same_student.all() and (np.sort(last)[:-1] < np.sort(first)[1:]).all()
        names = values.fill_null("").to_list()
        ranks = [
            _ranks(names),
            _ranks([name.casefold() for name in names]),
            _ranks(list(map(_padded, names))),
        ]
        steps = (np.diff(rank[index])[same_student] for rank in ranks)
        if in_blocks or any((step >= 0).all() or (step <= 0).all() for step in steps):
            return label
        if column == "item" and (np.diff(first[index].astype(np.int64))[same_student] > 0).all():
            return None if same_student.all() else label
    return None


def _padded(name: str) -> str:
    """A name that sorts as a person would sort it, with q2 before q10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold())


def _ranks(keys: list[str]) -> Ints:
    return pl.Series(keys).rank("dense").cast(pl.Int32).to_numpy()
