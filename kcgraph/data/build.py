"""From a clean frame to a ``Log``."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from kcgraph.data.answers import Answers
from kcgraph.data.cells import categorical, factorised, mapped
from kcgraph.data.copies import merge_copies
from kcgraph.data.limits import refuse_too_many_answers
from kcgraph.data.log import KC_SEPARATOR, Log, Reading
from kcgraph.data.options import ROLES
from kcgraph.data.order import (
    MOMENT,
    by_student_and_time,
    continues_moment,
    is_practice,
    shares_moment,
    sorted_by,
    with_ties_settled,
)
from kcgraph.data.tags import encoded_tags, kc_lists, kc_notes
from kcgraph.errors import KcgraphError
from kcgraph.wording import first_few

COPY = "merged with another row of the same answer"
TAGGING_ADVICE = (
    "Give each item's KCs with --qmatrix: `kcgraph check LOG --template qmatrix.csv` writes a file to fill "
    "in, and `kcgraph discover` proposes one. If a column does hold the KCs, name it with --column kc=NAME."
)


class MissingKcsError(KcgraphError):
    """No answer has a KC, and the work needs them."""


def build_log(frame: pl.DataFrame, *, ordered: bool = True, need_kcs: bool = True) -> Log:
    """The log of a frame whose cells need no checking, such as a simulated one. See ``finished_log``."""
    return finished_log(Answers(frame, ordered=ordered), None, need_kcs)


def finished_log(answers: Answers, item_kcs: Mapping[str, str] | None, need_kcs: bool) -> Log:
    """The log of answers whose cells have all been read.

    The frame has ``student``, ``correct`` (0 to 1) and at least one of ``item`` and ``kc`` (with ``~~``
    between several). It may have ``time``, ``order``, ``code``, ``quiz`` and ``part``. ``item_kcs`` takes the
    place of the ``kc`` column. Answers with no KC are dropped if ``need_kcs``.
    """
    refuse_too_many_answers(len(answers.frame), "The log")
    students, student = factorised(answers.frame["student"])
    ids = [categorical(answers.frame[name]) for name in ("item", "kc") if name in answers.frame]
    answers.put(*ids, student=pl.Series(student), row=pl.int_range(pl.len(), dtype=pl.Int32))
    answers.frame = by_student_and_time(answers.frame)
    is_shuffled = not answers.ordered
    _settle_order(answers)
    answers.frame = _with_items_and_kcs(answers.frame, item_kcs)
    if need_kcs:
        answers.drop(pl.col("kc").is_null(), "no KC")
    if not len(answers.frame):
        raise MissingKcsError(f"None of the answers has a KC. {TAGGING_ADVICE}")
    if is_shuffled or any(name in answers.frame for name in MOMENT):
        answers.frame = with_ties_settled(answers.frame, students)
    answers.notes += kc_notes(answers.frame["kc"], answers.kc_names)
    return _with_record(_encoded(answers.frame, students), answers)


def _settle_order(answers: Answers) -> None:
    """Merge the copies, and decide whether the order of the frame is time."""
    timed = any(name in answers.frame for name in MOMENT)
    sort_key = sorted_by(answers.frame) if answers.ordered and not timed else None
    rows, answers.frame = len(answers.frame), merge_copies(answers.frame, dated=answers.dated)
    if rows > len(answers.frame):
        answers.dropped[COPY] += rows - len(answers.frame)
        answers.notes.append("Rows that repeat an answer, or give it once for each KC, count once.")
    if not answers.ordered:
        return
    if timed:
        _note_ties(answers)
        return
    is_sequence = any(part.is_sequence for part in answers.parts)
    if sort_key == "KC" and (is_sequence or is_practice(answers.frame)):
        # Left as they are, the KCs would seem to be taught in the order of their ids.
        answers.put(order=pl.int_range(pl.len()).over("student", "kc"))
        answers.frame = by_student_and_time(answers.frame)
        note = "The rows are sorted by KC and have no time, so their order counts only within each KC."
    elif sort_key and not is_sequence:
        answers.ordered = False
        note = (
            f"There is no time column and the rows are sorted by {sort_key}, so the answers count as "
            "unordered. If they were given in this order, add a time column."
        )
    else:
        note = "There is no time column, so row order is time. If it is not, use --unordered."
    answers.notes.append(note)


def _note_ties(answers: Answers) -> None:
    frame = answers.frame
    continues = continues_moment(frame)
    tied = np.count_nonzero(shares_moment(continues))
    if tied > len(frame) / 2 and np.count_nonzero(~continues) < 1.5 * frame["student"].n_unique():
        answers.ordered = False
        if not answers.is_wide or len(answers.parts) > 1:
            answers.notes.append("Most students have one time for all answers, which count as unordered.")
    elif tied > len(frame) / 5 and "quiz" not in frame and not answers.is_wide:
        answers.notes.append(
            f"{tied / len(frame):.0%} of the answers share their time with another by the same student, so "
            "the order of those is not known. If the rows are in order, go by them with --column time=."
        )


def _with_record(log: Log, answers: Answers) -> Log:
    """The log with the names of its ids, and with how it was read."""

    def of(ids: tuple[str, ...], names: dict[str, str]) -> dict[str, str]:
        return {one: names[one] for one in ids if one in names} if names else {}

    columns: dict[str, list[str]] = {}
    for part in answers.parts:
        for role, name in part.columns.items():
            columns[role] = list(dict.fromkeys(filter(None, [*columns.get(role, ()), name])))
    roles = {role: first_few(columns[role], 2) for role in (*ROLES, "order") if columns.get(role)}
    said = ", ".join(role if name.lower() == role else f"{role} is {name!r}" for role, name in roles.items())
    notes = (*dict.fromkeys(answers.notes), *([f"Columns: {said}."] if said else []))
    formats = " and ".join(dict.fromkeys(part.format for part in answers.parts)) or "log"
    return replace(
        log,
        ordered=answers.ordered,
        dated=answers.dated and log.time is not None,
        kc_names=of(log.kcs, answers.kc_names),
        student_names=of(log.students, answers.student_names),
        student_classes=of(log.students, answers.student_classes),
        item_quizzes=of(log.items, answers.item_quizzes),
        item_texts=of(log.items, answers.item_texts),
        reading=Reading(formats, dict(answers.dropped), notes, roles),
    )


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


def _encoded(frame: pl.DataFrame, students: pl.Series) -> Log:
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
        time=frame["time"].cast(pl.Float64).to_numpy(writable=True) if "time" in frame else None,
        code=frame["code"].fill_null("").to_numpy() if "code" in frame else None,
    )
