"""From a clean frame to a ``Log``: sort the answers, settle their order, and replace ids by indices."""

import zlib
from dataclasses import replace

import numpy as np
import polars as pl

from kcgraph.arrays import Ints, spans, stable_order, starts_of
from kcgraph.data.answers import Answers, distinct_in_all, distinct_rows
from kcgraph.data.cells import categorical, factorised, mapped
from kcgraph.data.copies import continues_moment, merge_copies, shares_moment
from kcgraph.data.limits import refuse_too_many_answers, refuse_too_many_kcs
from kcgraph.data.log import KC_SEPARATOR, Log, Reading, one_tag_each, tag_starts
from kcgraph.data.names import natural_key
from kcgraph.data.options import ROLES
from kcgraph.data.order import MOMENT
from kcgraph.data.tags import kc_lists, kc_notes
from kcgraph.errors import KcgraphError
from kcgraph.wording import first_few

_BLOCK = 1 << 16
TAGGING_ADVICE = (
    "Give each item's KCs with --qmatrix: `kcgraph check LOG --template qmatrix.csv` writes a file to fill "
    "in, and `kcgraph discover` proposes one. If a column does hold the KCs, name it with --column kc=NAME."
)


class MissingKcsError(KcgraphError):
    """No answer has a KC, and the work needs them."""


def build_log(frame: pl.DataFrame, *, ordered: bool = True, need_kcs: bool = True) -> Log:
    """The log of a frame whose cells need no checking, such as a simulated one. See ``finished_log``."""
    return finished_log(Answers(frame, ordered=ordered), need_kcs)


def finished_log(answers: Answers, need_kcs: bool) -> Log:
    """The log of answers whose cells have all been read.

    The frame has ``student``, ``correct`` (0 to 1) and at least one of ``item`` and ``kc`` (with ``~~``
    between several). It may have ``time``, ``order``, ``code``, ``quiz`` and ``part``. Answers with no KC are
    dropped if ``need_kcs``.
    """
    refuse_too_many_answers(len(answers.frame), "The log")
    answers.put(row=pl.int_range(pl.len(), dtype=pl.Int32))
    sort_by_student(answers)
    return settled_log(answers, need_kcs)


def sort_by_student(answers: Answers) -> None:
    """Replace each student's id by its index, and sort by that and then in time."""
    answers.students, student = factorised(answers.frame["student"])
    ids = (categorical(answers.frame[name]) for name in ("item", "kc") if name in answers.frame)
    answers.put(*ids, student=pl.Series(student))
    if np.any(student[1:] < student[:-1]):
        _reorder(answers, _by_student(student))
    del student
    _sort_in_time(answers)


def settled_log(answers: Answers, need_kcs: bool) -> Log:
    """The log of sorted answers, whose ``row`` is their place in the files."""
    is_shuffled = not answers.ordered
    _settle_order(answers)
    _settle_kcs(answers)
    if need_kcs:
        answers.drop(pl.col("kc").is_null(), "no KC")
    kc_sets = answers.distinct("kc").to_series()
    if not len(kc_sets):
        raise MissingKcsError(f"None of the answers has a KC. {TAGGING_ADVICE}")
    items = answers.distinct("item").to_series() if "item" in answers.frame else None
    if is_shuffled or any(name in answers.frame for name in MOMENT):
        _settle_ties(answers)
    answers.notes += kc_notes(kc_sets, answers.kc_names)
    return _with_record(_encoded(answers, kc_sets, items), answers)


def _settle_order(answers: Answers) -> None:
    """Merge the copies, and decide whether the order of the frame is time."""
    timed = any(name in answers.frame for name in MOMENT)
    sort_key = _sorted_by(answers) if answers.ordered and not timed else None
    merge_copies(answers)
    if not answers.ordered:
        return
    if timed:
        _note_ties(answers)
        return
    is_sequence = any(part.is_sequence for part in answers.parts)
    if sort_key == "KC" and (is_sequence or _is_practice(answers)):
        # Left as they are, the KCs would seem to be taught in the order of their ids.
        answers.put(order=pl.int_range(pl.len()).over("student", "kc"))
        _sort_in_time(answers)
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
    continues = continues_moment(answers.frame)
    rows, students, tied, moments = answers.totals(
        len(continues), len(answers.students), *map(np.count_nonzero, (shares_moment(continues), ~continues))
    )
    if tied > rows / 2 and moments < 1.5 * students:
        answers.ordered = False
        if not answers.is_wide or len(answers.parts) > 1:
            answers.notes.append("Most students have one time for all answers, which count as unordered.")
    elif tied > rows / 5 and "quiz" not in answers.frame and not answers.is_wide:
        answers.notes.append(
            f"{tied / rows:.0%} of the answers share their time with another by the same student, so "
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


def _settle_kcs(answers: Answers) -> None:
    """Write each answer's KCs in one way. They stand in for an item that is missing."""
    frame, item_kcs = answers.frame, answers.item_kcs
    if item_kcs is not None:
        kcs = mapped(
            frame["item"], lambda item: item.replace_strict(item_kcs, default=None, return_dtype=pl.String)
        )
    elif "kc" in frame:
        kcs = frame["kc"]
    else:
        answers.put(kc=pl.lit(None, pl.Categorical))
        return
    answers.put(kc=mapped(kcs, lambda cells: kc_lists(cells).list.join(KC_SEPARATOR).replace("", None)))
    if "item" in frame and frame["item"].has_nulls():
        answers.put(pl.col("item").fill_null(pl.col("kc")))


def _encoded(answers: Answers, kc_sets: pl.Series, items: pl.Series | None) -> Log:
    """With no ``items``, each set of KCs is one. The frame is emptied on the way, to spare memory."""

    def taken(name: str) -> pl.Series:
        return answers.frame.drop_in_place(name)

    student = taken("student").to_numpy()
    bounds = np.arange(len(answers.students) + 1, dtype=student.dtype)
    has_answers = np.diff(np.searchsorted(student, bounds)) > 0
    if not has_answers.all():
        student = (np.cumsum(has_answers, dtype=np.int32) - 1)[student]
    kc_sets, kc_set = factorised(taken("kc"), kc_sets)
    items, item = (kc_sets, kc_set) if items is None else factorised(taken("item"), items)
    kcs, tag_start, tag_kc = _encoded_tags(kc_sets, kc_set)
    return Log(
        students=tuple(answers.students.filter(has_answers)),
        items=tuple(items.fill_null("")),
        kcs=kcs,
        student=student,
        item=item,
        correct=taken("correct").cast(pl.Float32).to_numpy(),
        tag_start=tag_start,
        tag_kc=tag_kc,
        row=taken("row").to_numpy(),
        time=taken("time").cast(pl.Float64).to_numpy() if "time" in answers.frame else None,
        code=taken("code").fill_null("").to_numpy() if "code" in answers.frame else None,
    )


def _encoded_tags(kc_sets: pl.Series, set_of_answer: Ints) -> tuple[tuple[str, ...], Ints, Ints]:
    """``Log.kcs``, ``Log.tag_start`` and ``Log.tag_kc``."""
    lists = kc_sets.str.split(KC_SEPARATOR)
    kcs, kc = factorised(lists.explode().drop_nulls())
    refuse_too_many_kcs(kcs)
    sizes = lists.list.len().fill_null(0).cast(pl.Int32).to_numpy()
    if (sizes == 1).all():
        return tuple(kcs), one_tag_each(len(set_of_answer)), set_of_answer
    set_start = starts_of(sizes)
    # In blocks, because the indices behind all tags at once would double the peak of memory.
    blocks = np.array_split(set_of_answer, len(set_of_answer) // _BLOCK + 1)
    tag_kc = np.concatenate([kc[spans(set_start[block], sizes[block])] for block in blocks])
    return tuple(kcs), tag_starts(sizes[set_of_answer]), tag_kc


def _reorder(answers: Answers, order: Ints | pl.Series) -> None:
    indices = pl.Series(order).cast(pl.UInt32)
    answers.change_columns(lambda cells: cells.gather(indices))


def _by_student(student: Ints) -> Ints:
    """The stable order. Most files have each student's rows in a few runs, and then only those are sorted."""
    is_first = np.append(True, student[1:] != student[:-1])
    if 8 * np.count_nonzero(is_first) > len(student):
        return stable_order(student).astype(np.uint32)
    firsts = np.flatnonzero(is_first)
    runs = stable_order(student[firsts])
    sizes = np.diff(firsts, append=len(student))[runs]
    order = np.repeat((firsts[runs] - starts_of(sizes)[:-1]).astype(np.int32), sizes)
    order += np.arange(len(order), dtype=np.int32)
    return order.view(np.uint32)


def _sort_in_time(answers: Answers) -> None:
    """Sort each student's rows, which stand together. Ties keep the direction of the file."""
    moment = [name for name in MOMENT if name in answers.frame]
    same_student, goes_back = pl.col("student") == pl.col("student").shift(), pl.lit(False)
    for name in reversed(moment):
        now, before = pl.col(name), pl.col(name).shift()
        goes_back = (now < before) | ((now == before) & goes_back)
    if not moment or not answers.frame.select((goes_back & same_student).any()).item():
        return
    goes_on = ((now > before) & same_student).any()
    if "part" not in answers.frame and not answers.frame.select(goes_on).item():
        answers.change_columns(pl.Series.reverse)
    order = pl.arg_sort_by("student", *moment, maintain_order=True)
    _reorder(answers, answers.frame.select(order).to_series())


def _settle_ties(answers: Answers) -> None:
    """Put answers that share a moment in an order that owes nothing to the file's rows or to the results.

    An order by id would be the same for every student, and so pose as a curriculum. Repeated attempts at
    one item have only their rows to tell them apart, so they keep the order of the file.
    """
    continues = continues_moment(answers.frame)
    tied = np.flatnonzero(shares_moment(continues))
    if not len(tied):
        return
    items, item = factorised(answers.frame["item" if "item" in answers.frame else "kc"].gather(tied))
    mixed = _checksums(answers.students)[answers.frame["student"].to_numpy()[tied]] << np.uint64(32)
    mixed |= _checksums(items)[item]
    for _ in range(2):
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    moment = np.cumsum(~continues[tied], dtype=np.uint64)
    order = np.arange(len(continues), dtype=np.uint32)
    order[tied] = tied[np.argsort(moment << np.uint64(32) | mixed >> np.uint64(32), kind="stable")]
    _reorder(answers, order)


def _checksums(ids: pl.Series) -> Ints:
    return np.array([zlib.crc32(name.encode()) for name in ids.fill_null("")], np.uint64)


def _sorted_by(answers: Answers) -> str | None:
    """``"KC"`` or ``"item"`` if that is plainly what orders the rows of a file with no time."""
    frame = answers.frame
    same_student = np.diff(frame["student"].to_numpy()) == 0
    has_several = answers.total(len(answers.students)) > 1
    for column, label in (("kc", "KC"), ("item", "item")):
        if column not in frame:
            continue
        values, index = factorised(frame[column], answers.distinct(column).to_series())
        changes = np.flatnonzero(same_student & (index[1:] != index[:-1]))
        # A few changes of KC can fall in order by chance.
        changed, followed = answers.totals(len(changes), np.count_nonzero(same_student))
        if changed < 10:
            continue
        first, last = _first_and_last_rows(answers, index, len(values))
        in_blocks = has_several and (np.sort(last)[:-1] < np.sort(first)[1:]).all()
        names = values.fill_null("").to_list()
        ranks = [_ranks(list(map(key, names))) for key in (str, str.casefold, natural_key)]
        before, after = index[changes], index[changes + 1]
        steps = (rank[after] - rank[before] for rank in (*ranks, first))
        falls_and_rises = np.array([(np.sum(step < 0), np.sum(step > 0)) for step in steps])
        *by_name, (falls, _) = answers.pool(falls_and_rises, sum)
        if in_blocks or not np.all(by_name):
            return label
        if column == "item" and not falls and changed == followed:
            return label if has_several else None
    return None


def _first_and_last_rows(answers: Answers, index: Ints, size: int) -> tuple[Ints, Ints]:
    """For each index, the first and the last row of the whole log that has it."""
    row = answers.frame["row"].to_numpy()
    first, last = np.full(size, np.iinfo(row.dtype).max, row.dtype), np.zeros(size, row.dtype)
    np.minimum.at(first, index, row)
    np.maximum.at(last, index, row)
    return answers.pool(first, np.minimum.reduce), answers.pool(last, np.maximum.reduce)


def _ranks(keys: list[str]) -> Ints:
    return pl.Series(keys).rank("dense").cast(pl.Int32).to_numpy()


def _is_practice(answers: Answers) -> bool:
    """Whether students answer a KC several times, and differ in how often, as they do not in an exam."""
    runs = answers.frame.group_by("student", "kc").len()
    lengths = answers.pool(distinct_rows(runs.select("kc", "len")), distinct_in_all)
    varies = lengths.group_by("kc").len()["len"] > 2
    rows, count = answers.totals(len(answers.frame), len(runs))
    return rows >= 3 * count and 2 * varies.sum() > len(varies)
