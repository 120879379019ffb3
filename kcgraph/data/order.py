"""Put each student's answers in order, and notice when a file has no order to give."""

import zlib

import numpy as np
import polars as pl

from kcgraph.arrays import Bools, Ints, stable_order
from kcgraph.data.answers import Answers
from kcgraph.data.cells import factorised
from kcgraph.data.names import natural_key
from kcgraph.data.options import Settings
from kcgraph.data.times import TimeReader
from kcgraph.errors import KcgraphError

MOMENT = ("time", "order")
"""The columns that place an answer in time, where a frame has them."""
_MAY_BE_DURATION = ("time", "zeit", "时间", "tijd")
_ROWS_JUDGED = 20_000


def read_times(answers: Answers, settings: Settings) -> None:
    """Turn ``time`` and ``order`` into numbers. A column that says nothing of the order goes."""
    if _is_one_sitting(answers):
        answers.forget("time")
    has_semicolons = any(part.has_semicolons for part in answers.parts)
    reader = TimeReader(answers.place, settings.date_order, has_semicolons)
    for role in (role for role in MOMENT if role in answers.frame):
        is_clock = role == "order" and ":" in str(answers.frame[role].first(ignore_nulls=True))
        times, dated = reader.read(answers.frame[role])
        answers.put(times.alias(role))
        answers.dated |= dated and role == "time"
        is_patchy = role == "order" and "part" in answers.frame and times.has_nulls()
        if not times.count() or is_patchy or (role == "time" and times.min() == times.max() == 0):
            answers.forget(role)
        elif not (dated or is_clock or "time" in settings.columns):
            _rule_out_duration(answers, role)


def _rule_out_duration(answers: Answers, role: str) -> None:
    """A column that is only called "time" may say how long an answer took."""
    name = answers.parts[0].columns.get(role, "")
    if name.lower() not in _MAY_BE_DURATION:
        return
    if role == "order" and not _is_steady(answers.frame, role, ["student", "time"], 3):
        answers.forget(role)
        answers.notes.append(f"The column {name!r} may be a duration, and was not read.")
    if role == "time" and _may_be_duration(answers.frame):
        raise KcgraphError(
            f"{answers.name}: the column {name!r} goes up and down, so it may be the time spent on an "
            "answer. If so, go by the order of the rows with --column time= (with no name). If it says "
            f"when the answer was given, confirm that with --column time={name}."
        )


def _is_one_sitting(answers: Answers) -> bool:
    """One quiz has no order, so its dates need not be understood."""
    frame = answers.frame
    if not answers.is_wide or not answers.is_one_paper or "quiz" in frame or "time" not in frame:
        return False
    rows = [name for name in ("part", "row") if name in frame]
    return frame.n_unique([*rows, "time"]) == frame.n_unique(rows)


def _steps(frame: pl.DataFrame, column: str, group: list[str]) -> tuple[int, int]:
    """How often a column goes up, and down, from one row of a group to the next."""
    step = pl.col(column).cast(pl.Float64).diff().over(role for role in (*group, "part") if role in frame)
    return frame.head(_ROWS_JUDGED).select(up=(step > 0).sum(), down=(step < 0).sum()).row(0)


def _is_steady(frame: pl.DataFrame, column: str, group: list[str], least: int) -> bool:
    """Whether it takes at least so many steps, nearly all one way."""
    steps = _steps(frame, column, group)
    return sum(steps) >= least and min(steps) < 0.02 * sum(steps)


def _may_be_duration(frame: pl.DataFrame) -> bool:
    """Whether the rows do not follow the times, and the times look neither like a count nor like a clock."""
    if _is_steady(frame, "time", ["student"], 1) or sum(_steps(frame, "time", ["student"])) < 3:
        return False
    if any(_is_steady(frame, "time", ["student", role], 10) for role in ("kc", "item") if role in frame):
        return False
    time = pl.col("time").cast(pl.Float64)
    is_clock = (time.median() > 1e6) | ((time.min() > 0.9 * time.max()) & (time.min() > 1000))
    is_row_number = (pl.len() >= 50) & (time.n_unique() == pl.len()) & (time.max() < 5 * pl.len())
    if frame.select(is_clock | (is_row_number & (time % 1 == 0).all())).item():
        return False
    # A count of a student's answers starts at 0 or 1, and is spread evenly from there.
    students = frame.group_by("student").agg(first=time.min(), place=(time.mean() / time.max()).fill_nan(0.5))
    is_count = (pl.col("first").median() <= 1) & (pl.col("place").median() > 0.4)
    if not students.select(is_count).item():
        return True
    # A count may repeat, as a day's number does, but rows that go student by student would then follow it.
    first, student = frame.head(_ROWS_JUDGED), pl.col("student")
    is_grouped = first.select(student.rle_id().max() < 2 * student.n_unique()).item()
    asked = first.n_unique(["student", "time", "item" if "item" in first else "kc"])
    return is_grouped and first.n_unique(["student", "time"]) < 0.9 * asked


def require_times(answers: Answers) -> None:
    """Drop the answers that have no time where others have one, unless a whole file has none."""
    if "time" not in answers.frame or not answers.frame["time"].null_count():
        return
    if "part" in answers.frame:
        counts = answers.frame.group_by("part", maintain_order=True).agg(pl.col("time").count())
        timed = {count > 0: part for part, count in counts.rows()}
        if len(timed) > 1:
            raise KcgraphError(
                f"{answers.parts[timed[True]].name} has times and {answers.parts[timed[False]].name} has "
                "none, so their answers cannot be put in order. Add the times, or use --unordered."
            )
    answers.drop(pl.col("time").is_null(), "no time")


def sort_answers(answers: Answers) -> None:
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


def is_practice(frame: pl.DataFrame) -> bool:
    """Whether students answer a KC several times, and differ in how often, as they do not in an exam."""
    runs = frame.group_by("student", "kc").len()
    varies = runs.group_by("kc").agg(pl.col("len").n_unique() > 2)["len"]
    return runs.select(pl.col("len").mean() >= 3).item() and 2 * varies.sum() > len(varies)
