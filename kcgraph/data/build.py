"""From a clean frame to a ``Log``."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from kcgraph.data.answers import without
from kcgraph.data.copies import merge_copies
from kcgraph.data.distinct import categorical, factorised, mapped
from kcgraph.data.limits import refuse_too_many_answers
from kcgraph.data.log import KC_SEPARATOR, Log, Reading
from kcgraph.data.order import (
    MOMENT,
    by_student_and_time,
    continues_moment,
    shares_moment,
    sorted_by,
    with_ties_settled,
)
from kcgraph.data.tags import encoded_tags, kc_lists, kc_notes
from kcgraph.errors import KcgraphError

COPY = "merged with another row of the same answer"
TAGGING_ADVICE = (
    "Give each item's KCs with --qmatrix: `kcgraph check LOG --template qmatrix.csv` writes a file to fill "
    "in, and `kcgraph discover` proposes one. If a column does hold the KCs, name it with --column kc=NAME."
)


class MissingKcsError(KcgraphError):
    """No answer has a KC, and the work needs them."""


def build_log(
    frame: pl.DataFrame,
    *,
    ordered: bool = True,
    need_kcs: bool = True,
    item_kcs: Mapping[str, str] | None = None,
    kc_names: Mapping[str, str] | None = None,
    reading: Reading | None = None,
) -> Log:
    """The log of a frame whose cells need no more checking.

    The frame has ``student``, ``correct`` (0 to 1) and at least one of ``item`` and ``kc`` (with ``~~``
    between several). It may have ``time`` (a number), ``order`` (a number that tells a student's answers
    apart), ``code`` and ``file``. ``item_kcs`` takes the place of the ``kc`` column. Answers with no KC
    are dropped if ``need_kcs``. What is dropped or assumed here is added to ``reading``.
    """
    reading, kc_names = reading or Reading(), kc_names or {}
    dropped = Counter(reading.dropped)
    refuse_too_many_answers(len(frame), "The log")
    students, student = factorised(frame["student"])
    ids = [categorical(frame[name]) for name in ("item", "kc") if name in frame]
    frame = frame.with_columns(*ids, student=student, row=pl.int_range(pl.len(), dtype=pl.Int32))
    frame, in_time, notes = _in_order(by_student_and_time(frame), ordered, dropped)
    frame = _with_items_and_kcs(frame, item_kcs)
    if need_kcs:
        frame = without(frame, pl.col("kc").is_null(), "no KC", dropped)
    if not len(frame):
        raise MissingKcsError(f"None of the answers has a KC. {TAGGING_ADVICE}")
    if not ordered or any(name in frame for name in MOMENT):
        frame = with_ties_settled(frame, students)
    notes += kc_notes(frame["kc"], kc_names)
    reading = replace(reading, dropped=dict(dropped), notes=(*reading.notes, *notes))
    log = _encoded(frame, students, in_time, reading)
    return replace(log, kc_names={kc: kc_names[kc] for kc in log.kcs if kc in kc_names})


def _in_order(
    frame: pl.DataFrame, ordered: bool, dropped: Counter[str]
) -> tuple[pl.DataFrame, bool, list[str]]:
    """The frame with its copies merged, whether its order is time, and notes on that."""
    timed = any(name in frame for name in MOMENT)
    sort_key = sorted_by(frame) if ordered and not timed else None
    rows, frame = len(frame), merge_copies(frame)
    if rows > len(frame):
        dropped[COPY] += rows - len(frame)
    if not ordered:
        return frame, False, []
    if sort_key:
        note = (
            f"There is no time column and the rows are sorted by {sort_key}, so the answers count as "
            "unordered. If they were given in this order, add a time column."
        )
        return frame, False, [note]
    if not timed:
        return frame, True, ["There is no time column, so row order is time. If it is not, use --unordered."]
    continues = continues_moment(frame)
    tied = np.count_nonzero(shares_moment(continues))
    if tied > len(frame) / 2 and np.count_nonzero(~continues) < 1.5 * frame["student"].n_unique():
        return (
            frame,
            False,
            ["Most students have one time for all their answers, so they count as unordered."],
        )
    note = (
        f"{tied / len(frame):.0%} of the answers share their time with another by the same student, so the "
        "order of those is not known. If the rows are in order, use --column time= to go by them."
    )
    return frame, True, [note] if tied > len(frame) / 5 else []


def _with_items_and_kcs(frame: pl.DataFrame, item_kcs: Mapping[str, str] | None) -> pl.DataFrame:
    if item_kcs is not None:
        kcs = mapped(
            frame["item"], lambda item: item.replace_strict(item_kcs, default=None, return_dtype=pl.String)
        )
    elif "kc" in frame:
        kcs = frame["kc"]
    else:
        return frame.with_columns(kc=pl.lit(None, pl.Categorical))
    kcs = mapped(kcs, lambda cells: kc_lists(cells).list.join(KC_SEPARATOR).replace("", None))
    return frame.with_columns(kc=kcs, item=pl.col("item").fill_null(kcs) if "item" in frame else kcs)


def _encoded(frame: pl.DataFrame, students: pl.Series, ordered: bool, reading: Reading) -> Log:
    student = frame["student"].to_numpy(writable=True)
    has_answers = np.zeros(len(students), bool)
    has_answers[student] = True
    if not has_answers.all():
        student = (np.cumsum(has_answers, dtype=np.int32) - 1)[student]
    items, item = factorised(frame["item"])
    kcs, tag_start, tag_kc = encoded_tags(frame["kc"])
    return Log(
        students=tuple(students.filter(has_answers)),
        items=tuple(items.fill_null("")),
        kcs=kcs,
        student=student,
        item=item,
        correct=frame["correct"].cast(pl.Float32).to_numpy(writable=True),
        tag_start=tag_start,
        tag_kc=tag_kc,
        row=frame["row"].to_numpy(writable=True),
        ordered=ordered,
        time=frame["time"].cast(pl.Float64).to_numpy(writable=True) if "time" in frame else None,
        code=frame["code"].fill_null("").to_numpy() if "code" in frame else None,
        reading=reading,
    )
