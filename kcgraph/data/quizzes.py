"""A series of quizzes: which answers belong to which, and the order of the quizzes."""

import re
from collections.abc import Sequence

import polars as pl

from kcgraph.data import names
from kcgraph.data.answers import Answers
from kcgraph.data.cells import mapped
from kcgraph.data.options import Settings
from kcgraph.data.qmatrix import QMatrix
from kcgraph.data.times import TimeReader
from kcgraph.errors import KcgraphError
from kcgraph.wording import listed

_DATE_IN_NAME = re.compile(r"(?<!\d)(\d{4}[-_. ]?\d\d[-_. ]?\d\d|\d\d?[-_.]\d\d?[-_.](?:\d{4}|\d\d))(?!\d)")
_DAY_IN_NAME = re.compile(
    r"(?i)(?<![a-z])(jan|feb|mar(?![kg])|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz](?!i))|^\D*\d\d?[-./]\d\d?\D*$"
)
_QUIZ, _ITEM = pl.col("quiz"), pl.col("item")


def find_quizzes(answers: Answers, qmatrix: QMatrix | None) -> bool:
    """Give the frame a ``quiz`` if the log is a series. True if each quiz numbers its own questions."""
    frame, parts = answers.frame, answers.parts
    if "item" not in frame and "quiz" not in frame:
        return False
    part = pl.col("part") if "part" in frame else pl.lit(0)
    label = part.replace_strict({at: one.label for at, one in enumerate(parts)}, return_dtype=pl.Categorical)
    is_tagged = qmatrix is not None and any(qmatrix.of_quiz(one.label) for one in parts)
    if "quiz" in frame:
        answers.put(quiz=pl.coalesce(_QUIZ, label))
        is_tagged = qmatrix is not None and any(map(qmatrix.of_quiz, answers.frame["quiz"].unique().head(50)))
        return "item" in frame and (answers.is_wide or is_tagged or _has_own_numbers(answers.frame, _QUIZ))
    if answers.is_wide:
        # Moodle's Q. 1 is a different question in every file, so it is named alike in one file or many.
        is_moodle = parts[0].format == "moodle" and qmatrix is None and len(parts) == 1
        is_series = not answers.is_one_paper or is_tagged or is_moodle
        is_local = not all(one.has_item_ids for one in parts)
    else:
        is_series = is_local = is_tagged or (
            len(parts) > 1 and (qmatrix is None or "kc" in frame) and _has_own_numbers(frame, part)
        )
    if is_series:
        answers.put(quiz=label)
    return is_series and is_local


def _has_own_numbers(frame: pl.DataFrame, quiz: pl.Expr) -> bool:
    """Whether a name such as Q1 is in most quizzes, and does not keep the same KCs."""
    tags = frame.select("item", quiz=quiz, kc=pl.col("kc") if "kc" in frame else pl.lit(None)).unique()
    by_quiz = tags.group_by("item", "quiz").agg(pl.col("kc").cast(pl.String).sort().str.join("\n"))
    items = by_quiz.group_by("item").agg(quizzes=pl.len(), tags=pl.col("kc").n_unique())
    common = items.filter(pl.col("quizzes") > max(1, tags.n_unique("quiz") / 2))
    common = common.filter(_ITEM.cast(pl.String).str.contains(names.QUESTION_NUMBER))
    return len(common) > 0 and ("kc" not in frame or bool((common["tags"] > 1).any()))


def order_quizzes(answers: Answers, settings: Settings, qmatrix: QMatrix | None) -> None:
    """Give each quiz's answers one time, where the file has none that tells the quizzes apart."""
    if "quiz" not in answers.frame or "order" in answers.frame:
        return
    if settings.unordered or (settings.columns.get("time") == "" and not answers.is_wide):
        return
    quizzes = answers.frame["quiz"].unique(maintain_order=True).cast(pl.String).to_list()
    if "time" in answers.frame and (_has_times(answers) or (len(quizzes) == 1 and not answers.is_wide)):
        return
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
    several = sittings.filter(_QUIZ > 1)
    return 2 * (several["time"] > 1).sum() >= len(several)


def _date_of(quiz: str, answers: Answers) -> str | None:
    """The date in a quiz's name, or in a title above its table."""
    if match := _DATE_IN_NAME.search(quiz):
        return re.sub(r"^(\d{4})\D?(\d\d)\D?", r"\1-\2-", match[1]).replace("_", "-")
    return next((part.date for part in answers.parts if part.label == quiz), None)


def _undated_order(answers: Answers, quizzes: list[str], listing: list[str]) -> tuple[list[str], str]:
    """The quizzes in order, and what gave that order; none if only the rows of a table can."""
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
