"""When each answer was given: by its time, or by the order of the quizzes."""

import re
from collections.abc import Sequence

import polars as pl

from kcgraph.data import names
from kcgraph.data.answers import Answers
from kcgraph.data.cells import mapped
from kcgraph.data.options import Settings
from kcgraph.data.qmatrix import QMatrix
from kcgraph.data.times import DAY_IN_TITLE, MONTH_ALONE, YEAR, TimeReader, days_in_titles
from kcgraph.errors import KcgraphError
from kcgraph.wording import listed

MOMENT = ("time", "order")
"""The columns that place an answer in time, where a frame has them."""
_MAY_BE_DURATION = ("time", "zeit", "时间", "tijd")
ROWS_JUDGED = 20_000
"""The first rows of a log, which show whether it follows a column."""

_DATE_IN_NAME = re.compile(r"(?<!\d)(\d{4}[-_. ]?\d\d[-_. ]?\d\d|\d\d?[-_.]\d\d?[-_.](?:\d{4}|\d\d))(?!\d)")
_DAY_IN_NAME = re.compile(rf"{DAY_IN_TITLE.pattern}|^\D*\d\d?[-./]\d\d?\D*$")


def read_times(answers: Answers, settings: Settings) -> None:
    """Turn ``time`` and ``order`` into numbers. A column that says nothing of the order goes."""
    if _is_one_sitting(answers):
        answers.forget("time")
    has_semicolons = any(part.has_semicolons for part in answers.parts)
    reader = TimeReader(answers.place, settings.date_order, has_semicolons)
    for role in (role for role in MOMENT if role in answers.frame):
        first = str(answers.frame[role].first(ignore_nulls=True))
        is_clock = role == "order" and ":" in first
        if (plain := reader.read_plain(answers.frame[role])) is None:
            answers.need_every_row("the times are text, and not all plain numbers or ISO dates")
        times, dated = plain or reader.read_spelled(answers.frame[role])
        answers.put(times.alias(role))
        answers.dated |= dated and role == "time"
        is_patchy = role == "order" and "part" in answers.frame and times.has_nulls()
        if not times.count() or is_patchy or (role == "time" and times.min() == times.max() == 0):
            answers.forget(role)
        elif re.match(MONTH_ALONE, first) and "time" not in settings.columns:
            _prefer_rows_to_months(answers)
        elif not (dated or is_clock or "time" in settings.columns):
            _rule_out_duration(answers, role)


def _prefer_rows_to_months(answers: Answers) -> None:
    """Rows that follow the months also give the order within each, and may run on into a second year."""
    if answers.is_wide or "order" in answers.frame or "part" in answers.frame:
        return
    step = pl.col("time").diff().over("student")
    goes_back = (step < 0) & ((step > -YEAR / 2) | answers.dated)
    if not answers.frame.select(goes_back.any()).item():
        answers.forget("time")


def _rule_out_duration(answers: Answers, role: str) -> None:
    """A column that is only called "time" may say how long an answer took."""
    name = answers.parts[0].columns.get(role, "")
    if name.lower() not in _MAY_BE_DURATION:
        return
    if role == "order" and not _is_steady(answers.frame, role, ["student", "time"], 3):
        answers.forget(role)
        answers.notes.append(f"The column {name!r} may be a duration, and was not read.")
    if role == "time" and _may_be_duration(answers):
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
    return frame.head(ROWS_JUDGED).select(up=(step > 0).sum(), down=(step < 0).sum()).row(0)


def _is_steady(frame: pl.DataFrame, column: str, group: list[str], least: int) -> bool:
    """Whether it takes at least so many steps, nearly all one way."""
    steps = _steps(frame, column, group)
    return sum(steps) >= least and min(steps) < 0.02 * sum(steps)


def _may_be_duration(answers: Answers) -> bool:
    """Whether the rows do not follow the times, and the times look neither like a count nor like a clock."""
    frame = answers.frame
    if _is_steady(frame, "time", ["student"], 1) or sum(_steps(frame, "time", ["student"])) < 3:
        return False
    if any(_is_steady(frame, "time", ["student", role], 10) for role in ("kc", "item") if role in frame):
        return False
    time = pl.col("time").cast(pl.Float64)
    if frame.select((time.min() > 1e6) | ((time.min() > 0.9 * time.max()) & (time.min() > 1000))).item():
        return False
    answers.need_every_row("the times may be durations, unless --column time=NAME confirms them")
    is_clock = time.median() > 1e6
    is_row_number = (pl.len() >= 50) & (time.n_unique() == pl.len()) & (time.max() < 5 * pl.len())
    if frame.select(is_clock | (is_row_number & (time % 1 == 0).all())).item():
        return False
    # A count of a student's answers starts at 0 or 1, and is spread evenly from there.
    students = frame.group_by("student").agg(first=time.min(), place=(time.mean() / time.max()).fill_nan(0.5))
    is_count = (pl.col("first").median() <= 1) & (pl.col("place").median() > 0.4)
    if not students.select(is_count).item():
        return True
    # A count may repeat, as a day's number does, but rows that go student by student would then follow it.
    first, student = frame.head(ROWS_JUDGED), pl.col("student")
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


def order_quizzes(answers: Answers, settings: Settings, qmatrix: QMatrix | None) -> None:
    """Give each quiz's answers one time, where the file has none that tells the quizzes apart."""
    if "quiz" not in answers.frame or "order" in answers.frame:
        return
    if settings.unordered or (settings.columns.get("time") == "" and not answers.is_wide):
        return
    quizzes = answers.frame["quiz"].unique(maintain_order=True).cast(pl.String).to_list()
    if "time" in answers.frame and (_has_times(answers) or (len(quizzes) == 1 and not answers.is_wide)):
        return
    answers.need_every_row("the quizzes have no times that tell them apart")
    answers.forget("time")
    answers.dated = False
    if len(quizzes) == 1:
        return
    tagged = {quiz: name for quiz in quizzes if qmatrix and (name := qmatrix.quiz_named(quiz))}
    stated = {quiz: qmatrix.quiz_dates.get(name) for quiz, name in tagged.items() if qmatrix}
    dates = [stated.get(quiz) or _date_of(quiz, answers) for quiz in quizzes]
    if all(dates) and len(set(dates)) > 1:
        reader = TimeReader(lambda at: f"The quiz {quizzes[at]!r}", settings.date_order)
        times, answers.dated = reader.read(pl.Series(dates))
        when, reason = dict(zip(quizzes, times, strict=True)), "their dates"
    else:
        listing = [
            quiz for name in (qmatrix.quizzes if qmatrix else ()) for quiz in tagged if tagged[quiz] == name
        ]
        order, reason = _undated_order(answers, quizzes, listing)
        when = {quiz: float(at) for at, quiz in enumerate(order)}
    if not when:
        answers.put(time=pl.col("row").min().over("student", "quiz").rank("dense").over("student") - 1)
        answers.notes.append("The quizzes have no dates, so each student's come in the order of the rows.")
        return
    answers.put(
        time=mapped(answers.frame["quiz"], lambda cells: cells.replace_strict(when, return_dtype=pl.Float64))
    )
    answers.notes.append(
        f"The quizzes are ordered by {reason}: {listed(sorted(when, key=when.__getitem__))}."
    )


def _has_times(answers: Answers) -> bool:
    """Whether every quiz has times, and they change. A student with none gets the quiz's usual one."""
    if answers.is_wide:
        answers.put(pl.col("time").fill_null(pl.col("time").median().over("quiz")))
        if answers.frame["time"].has_nulls():
            answers.notes.append("Only some of the quizzes have dates, so the dates were not used.")
            return False
    sittings = answers.frame.group_by("student").agg(pl.col("time", "quiz").n_unique())
    several = sittings.filter(pl.col("quiz") > 1)
    return 2 * (several["time"] > 1).sum() >= len(several)


def _date_of(quiz: str, answers: Answers) -> str | None:
    """The date in a quiz's name, or in a title above its table."""
    if match := _DATE_IN_NAME.search(quiz):
        return re.sub(r"^(\d{4})\D?(\d\d)\D?", r"\1-\2-", match[1]).replace("_", "-")
    return next((part.date for part in answers.parts if part.label == quiz), None)


def _undated_order(answers: Answers, quizzes: list[str], listing: list[str]) -> tuple[list[str], str]:
    """The quizzes in order, and what gave that order; none if only the rows of a table can."""
    if days := days_in_titles(quizzes):
        return [quiz for _, quiz in sorted(zip(days, quizzes, strict=True))], "their dates"
    if _are_numbered(quizzes):
        return sorted(quizzes, key=names.natural_key), "the numbers in their names"
    origins = {part.origin for part in answers.parts if part.label in quizzes}
    if origins == {"sheet"}:
        return quizzes, "their sheets"
    is_by_name = quizzes in (sorted(quizzes, key=names.natural_key), sorted(quizzes))
    if len(listing) == len(quizzes) and (is_by_name or not origins):
        return listing, "the Q-matrix"
    if not origins:
        is_side_by_side = (
            answers.frame.n_unique(["row", "quiz"]) > answers.frame.n_unique("row")
            and len(answers.parts) == 1
        )
        return (quizzes if is_side_by_side or len(answers.parts) > 1 else []), "their places in the table"
    # A folder, like a shell's *, gives files by the alphabet.
    if not is_by_name or (len(quizzes) == 2 and "folder" not in origins):
        return quizzes, "the order in which the files were given"
    raise KcgraphError(
        f"The quizzes {listed(quizzes, 4)} have no dates, and their names do not show their order. Start the "
        "files' names with 1, 2, 3, or list the quizzes in order in a Quiz column of the Q-matrix, or use "
        "--unordered."
    )


def _are_numbered(quizzes: Sequence[str]) -> bool:
    """Whether the names start alike and go on with a number that is neither an id nor a day of the month."""
    starts = [re.match(r"(\D*)(\d{1,3}|\d{4}(?=\D))(?!\d)", quiz) for quiz in quizzes]
    stems = {start and names.key_of(start[1]) for start in starts}
    numbers = {tuple(re.findall(r"\d+", quiz)) for quiz in quizzes}
    days = {match[0].lower() for quiz in quizzes if (match := _DAY_IN_NAME.search(quiz))}
    are_ids = any(quiz.isdecimal() and int(quiz) > 99 for quiz in quizzes)
    return (
        all(starts)
        and not are_ids
        and len(stems) == 1
        and stems != {"sheet"}
        and len(numbers) > 1
        and len(days) < 2
    )
