"""From a clean frame to a ``Log``."""

import zlib
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from kcgraph.arrays import Bools, Ints, stable_order
from kcgraph.data.answers import Answers
from kcgraph.data.cells import categorical, factorised, mapped
from kcgraph.data.limits import refuse_too_many_answers
from kcgraph.data.log import KC_SEPARATOR, Log, Reading
from kcgraph.data.names import natural_key
from kcgraph.data.options import ROLES
from kcgraph.data.order import MOMENT
from kcgraph.data.tags import encoded_tags, kc_lists, kc_notes
from kcgraph.errors import KcgraphError
from kcgraph.wording import first_few

COPY = "merged with another row of the same answer"
DISAGREEING_SHARE = 0.05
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
    del student, ids
    _sort_answers(answers)
    is_shuffled = not answers.ordered
    _settle_order(answers)
    answers.frame = _with_items_and_kcs(answers.frame, item_kcs)
    if need_kcs:
        answers.drop(pl.col("kc").is_null(), "no KC")
    if not len(answers.frame):
        raise MissingKcsError(f"None of the answers has a KC. {TAGGING_ADVICE}")
    if is_shuffled or any(name in answers.frame for name in MOMENT):
        answers.frame = _with_ties_settled(answers.frame, students)
    answers.notes += kc_notes(answers.frame["kc"], answers.kc_names)
    return _with_record(_encoded(answers.frame, students), answers)


def _settle_order(answers: Answers) -> None:
    """Merge the copies, and decide whether the order of the frame is time."""
    timed = any(name in answers.frame for name in MOMENT)
    sort_key = _sorted_by(answers.frame) if answers.ordered and not timed else None
    rows, answers.frame = len(answers.frame), _merge_copies(answers.frame, dated=answers.dated)
    if rows > len(answers.frame):
        answers.dropped[COPY] += rows - len(answers.frame)
        answers.notes.append("Rows that repeat an answer, or give it once for each KC, count once.")
    if not answers.ordered:
        return
    if timed:
        _note_ties(answers)
        return
    is_sequence = any(part.is_sequence for part in answers.parts)
    if sort_key == "KC" and (is_sequence or _is_practice(answers.frame)):
        # Left as they are, the KCs would seem to be taught in the order of their ids.
        answers.put(order=pl.int_range(pl.len()).over("student", "kc"))
        _sort_answers(answers)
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


def _merge_copies(frame: pl.DataFrame, *, dated: bool) -> pl.DataFrame:
    """A frame sorted by student and time, with each answer in its first row, which gets all of its KCs.

    Left apart, copies give away each other's result, and KCs that are tagged together pose as prerequisites.
    With an ``order`` column, rows that agree on it are copies. Otherwise a row that is repeated under the
    same KC is another attempt, unless it comes from another ``part``, or the time tells answers apart.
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
        has_clock = "item" in frame and "time" in frame
        is_exact = has_clock and ((dated and (frame["time"] % 60 != 0).any()) or _ties_are_copies(frame))
        rows = rows.with_columns(attempt=0 if is_exact else pl.int_range(pl.len()).over(*key, *tag, *part))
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


def _ties_are_copies(frame: pl.DataFrame) -> bool:
    """Whether many rows share a student's time, and nearly all repeat the item and its result too."""
    same = {name: pl.col(name) == pl.col(name).shift() for name in ("student", "time", "item", "correct")}
    repeats = frame.select(
        (same["item"] & same["correct"]).filter(same["student"] & same["time"])
    ).to_series()
    return len(repeats) >= 20 and repeats.sum() >= 0.95 * len(repeats)


def _suspects(frame: pl.DataFrame) -> Bools:
    """The rows that may be copies. A clean log has few or none, and so pays little for the search."""
    if any(name in frame for name in MOMENT):
        return _shares_moment(_continues_moment(frame))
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


def _note_ties(answers: Answers) -> None:
    frame = answers.frame
    continues = _continues_moment(frame)
    tied = np.count_nonzero(_shares_moment(continues))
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
    student = frame["student"].to_numpy()
    has_answers = np.diff(np.searchsorted(student, np.arange(len(students) + 1, dtype=student.dtype))) > 0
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
        correct=frame["correct"].cast(pl.Float32).to_numpy(),
        tag_start=tag_start,
        tag_kc=tag_kc,
        row=frame["row"].to_numpy(),
        time=frame["time"].cast(pl.Float64).to_numpy() if "time" in frame else None,
        code=frame["code"].fill_null("").to_numpy() if "code" in frame else None,
    )


def _sort_answers(answers: Answers) -> None:
    """Sort by ``student``, a number, and then in time. Ties keep the direction of the file."""
    if not answers.frame["student"].is_sorted():
        order = pl.Series(stable_order(answers.frame["student"].to_numpy()).astype(np.uint32))
        # A column at a time, so that there are never two whole frames.
        for name in answers.frame.columns:
            answers.put(answers.frame[name].gather(order))
    frame = answers.frame
    moment = [name for name in MOMENT if name in frame]
    same_student, goes_back = pl.col("student") == pl.col("student").shift(), pl.lit(False)
    for name in reversed(moment):
        now, before = pl.col(name), pl.col(name).shift()
        goes_back = (now < before) | ((now == before) & goes_back)
    if moment and frame.select((goes_back & same_student).any()).item():
        goes_on = ((now > before) & same_student).any()
        is_newest_first = "part" not in frame and not frame.select(goes_on).item()
        frame = frame.reverse() if is_newest_first else frame
        answers.frame = frame.sort("student", *moment, maintain_order=True)


def _continues_moment(frame: pl.DataFrame) -> Bools:
    """Whether each row of a sorted frame has the student and time of the row above."""
    same = [pl.col(name).eq_missing(pl.col(name).shift()) for name in ("student", *MOMENT) if name in frame]
    return frame.select(pl.all_horizontal(same)).to_series().to_numpy()


def _shares_moment(continues: Bools) -> Bools:
    """Whether each row has the student and time of another, given ``_continues_moment``."""
    return continues | np.append(continues[1:], False)


def _with_ties_settled(frame: pl.DataFrame, students: pl.Series) -> pl.DataFrame:
    """Answers that share a moment, in an order that owes nothing to the file's rows or to the results.

    An order by id would be the same for every student, and so pose as a curriculum. Repeated attempts at
    one item have only their rows to tell them apart, so they keep the order of the file.
    """
    continues = _continues_moment(frame)
    tied = np.flatnonzero(_shares_moment(continues))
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


def _sorted_by(frame: pl.DataFrame) -> str | None:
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
            _ranks(list(map(natural_key, names))),
        ]
        steps = (np.diff(rank[index])[same_student] for rank in ranks)
        if in_blocks or any((step >= 0).all() or (step <= 0).all() for step in steps):
            return label
        if column == "item" and (np.diff(first[index].astype(np.int64))[same_student] > 0).all():
            return None if same_student.all() else label
    return None


def _ranks(keys: list[str]) -> Ints:
    return pl.Series(keys).rank("dense").cast(pl.Int32).to_numpy()


def _is_practice(frame: pl.DataFrame) -> bool:
    """Whether students answer a KC several times, and differ in how often, as they do not in an exam."""
    runs = frame.group_by("student", "kc").len()
    varies = runs.group_by("kc").agg(pl.col("len").n_unique() > 2)["len"]
    return runs.select(pl.col("len").mean() >= 3).item() and 2 * varies.sum() > len(varies)
