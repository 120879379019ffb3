"""From a clean frame to a ``Log``."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from kcgraph.arrays import Ints, spans, starts_of
from kcgraph.data.answers import without
from kcgraph.data.copies import merge_copies
from kcgraph.data.distinct import categorical, factorised, mapped
from kcgraph.data.limits import MAX_KCS, refuse_too_many_answers, refuse_too_many_kcs
from kcgraph.data.log import KC_SEPARATOR, Log, Reading
from kcgraph.data.order import (
    MOMENT,
    by_student_and_time,
    continues_moment,
    shares_moment,
    sorted_by,
    with_ties_settled,
)
from kcgraph.data.table import listed
from kcgraph.errors import KcgraphError

COPY = "merged with another row of the same answer"
TAGGING_ADVICE = (
    "Give each item's KCs with --qmatrix: `kcgraph check LOG --template qmatrix.csv` writes a file to fill "
    "in, and `kcgraph discover` proposes one. If a column does hold the KCs, name it with --column kc=NAME."
)
_BLOCK = 1 << 16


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
    if "kc" in frame and item_kcs is None:
        _refuse_free_text(frame["kc"])
    frame, in_time, notes = _in_order(by_student_and_time(frame), ordered, dropped)
    frame = _with_items_and_kcs(frame, item_kcs)
    if need_kcs:
        frame = without(frame, pl.col("kc").is_null(), "no KC", dropped)
    if not len(frame):
        raise MissingKcsError(f"None of the answers has a KC. {TAGGING_ADVICE}")
    if not ordered or any(name in frame for name in MOMENT):
        frame = with_ties_settled(frame, students)
    notes += _kc_notes(frame["kc"], kc_names)
    reading = replace(reading, dropped=dict(dropped), notes=(*reading.notes, *notes))
    log = _encoded(frame, students, in_time, reading)
    return replace(log, kc_names={kc: kc_names[kc] for kc in log.kcs if kc in kc_names})


def kc_lists(cells: pl.Expr) -> pl.Expr:
    """The distinct KCs in each cell, sorted."""
    kc = pl.element().str.strip_chars()
    return cells.str.split(KC_SEPARATOR).list.eval(kc.filter(kc != "")).list.unique().list.sort()


def _refuse_free_text(cells: pl.Series) -> None:
    """A look at the first rows, so that the wrong column is refused before any long work."""
    sample = cells.head(20 * MAX_KCS).unique(maintain_order=True).cast(pl.String).to_frame("kc")
    kcs = sample.select(kc_lists(pl.col("kc")).explode().drop_nulls().unique(maintain_order=True))["kc"]
    refuse_too_many_kcs(len(kcs), kcs[0] if len(kcs) else "")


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


def _kc_notes(cells: pl.Series, kc_names: Mapping[str, str]) -> list[str]:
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


def _encoded(frame: pl.DataFrame, students: pl.Series, ordered: bool, reading: Reading) -> Log:
    student = frame["student"].to_numpy(writable=True)
    has_answers = np.zeros(len(students), bool)
    has_answers[student] = True
    if not has_answers.all():
        student = (np.cumsum(has_answers, dtype=np.int32) - 1)[student]
    items, item = factorised(frame["item"])
    kcs, tag_start, tag_kc = _tags(frame["kc"])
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


def _tags(cells: pl.Series) -> tuple[tuple[str, ...], Ints, Ints]:
    """``Log.kcs``, ``Log.tag_start`` and ``Log.tag_kc``."""
    sets, set_of_answer = factorised(cells)
    lists = sets.str.split(KC_SEPARATOR)
    kcs, kc = factorised(lists.explode().drop_nulls())
    refuse_too_many_kcs(len(kcs), kcs[0] if len(kcs) else "")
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
