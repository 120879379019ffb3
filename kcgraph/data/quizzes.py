"""A series of quizzes: which answers belong to which, and the order of the quizzes."""

import re
from collections.abc import Sequence

import polars as pl

from kcgraph.data import names
from kcgraph.data.answers import Answers
from kcgraph.data.cells import mapped
from kcgraph.data.qmatrix import QMatrix
from kcgraph.data.times import TimeReader
from kcgraph.errors import KcgraphError
from kcgraph.wording import first_few, listed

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
    if len(parts) > 1 and not is_tagged and _are_classes(answers):
        return False
    if answers.is_wide:
        # Moodle's Q. 1 is a different question in every file, so it is named alike in one file or many.
        is_series = len(parts) > 1 or is_tagged or (parts[0].format == "moodle" and qmatrix is None)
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


def _are_classes(answers: Answers) -> bool:
    """Whether the parts are one test, sat by different students. Each part is then a class."""
    seats = answers.frame.select("student", "part").unique()
    if not answers.is_wide or seats["student"].is_duplicated().mean() > 0.1:  # type: ignore[operator]
        return False
    if len({frozenset(part.item_order) for part in answers.parts}) > 1:
        answers.notes.append("The files have hardly a student in common. Check that they name them alike.")
        return False
    answers.notes.append("The files have the same questions and different students, so they are one test.")
    classes = {student: answers.parts[part].label for student, part in seats.rows()}
    answers.student_classes = classes | answers.student_classes
    return True


def order_quizzes(
    answers: Answers, qmatrix: QMatrix | None, date_order: str | None, *, listed_by_user: bool
) -> None:
    """Give each quiz's answers one time, where the file has none for them."""
    frame = answers.frame
    quizzes = frame["quiz"].unique(maintain_order=True).cast(pl.String).to_list()
    if "time" in frame and frame["time"].null_count() and answers.is_wide:
        answers.put(time=pl.col("time").fill_null(pl.col("time").median().over("quiz")))
    if "time" in frame and not (answers.is_wide and answers.frame["time"].null_count()):
        return
    if len(quizzes) == 1 or "order" in frame:
        answers.remove("time")
        return
    tagged = {quiz: qmatrix.quiz_named(quiz) if qmatrix else None for quiz in quizzes}
    dates = [
        (qmatrix.quiz_dates.get(tagged[quiz] or "") if qmatrix else None) or _date_of(quiz, answers)
        for quiz in quizzes
    ]
    answers.dated = all(dates) and len(set(dates)) > 1
    if answers.dated:
        times = (
            TimeReader(lambda at: f"The quiz {quizzes[at]!r}", date_order).read(pl.Series(dates))[0].to_list()
        )
        order, reason = [quiz for _, quiz in sorted(zip(times, quizzes, strict=True))], "their dates"
        when = dict(zip(quizzes, times, strict=True))
    else:
        places = {quiz: qmatrix.quizzes.index(name) for quiz, name in tagged.items() if qmatrix and name}
        order, reason = _undated_order(answers, quizzes, places, listed_by_user)
        when = {quiz: float(at) for at, quiz in enumerate(order)}
    answers.put(time=mapped(frame["quiz"], lambda cells: cells.replace_strict(when, return_dtype=pl.Float64)))
    answers.notes.append(
        f"The quizzes are ordered by {reason}: {first_few([repr(quiz) for quiz in order], 12)}."
    )


def _date_of(quiz: str, answers: Answers) -> str | None:
    """The date in a quiz's name, or in a title above its table."""
    if match := _DATE_IN_NAME.search(quiz):
        return re.sub(r"^(\d{4})\D?(\d\d)\D?", r"\1-\2-", match[1]).replace("_", "-")
    return next((part.date for part in answers.parts if part.label == quiz), None)


def _undated_order(
    answers: Answers, quizzes: list[str], places: dict[str, int], listed_by_user: bool
) -> tuple[list[str], str]:
    """The quizzes in order, and what gave that order."""
    if _are_numbered(quizzes):
        return sorted(quizzes, key=names.natural_key), "the numbers in their names"
    labels = {part.label for part in answers.parts if not part.is_sheet}
    if len(answers.parts) > 1 and not labels:
        return quizzes, "their sheets"
    is_by_name = quizzes == sorted(quizzes, key=names.natural_key) or quizzes == sorted(quizzes)
    if len(places) == len(quizzes) and (is_by_name or not labels >= set(quizzes)):
        return sorted(quizzes, key=lambda quiz: places[quiz]), "the Q-matrix"
    if not labels & set(quizzes):
        return quizzes, "their first rows"
    if not is_by_name or (listed_by_user and len(quizzes) == 2):
        return quizzes, "the order in which the files were given"
    raise KcgraphError(
        f"The quizzes {listed(quizzes, 4)} have no dates, and their names do not show their order. Start the "
        "files' names with 1, 2, 3, or list the quizzes in order in a Quiz column of the Q-matrix, or use "
        "--unordered."
    )


def _are_numbered(quizzes: Sequence[str]) -> bool:
    """Whether the names start alike and go on with a number that is neither an id nor a day of the month."""
    starts = [re.match(r"(\D*)\d{1,4}(?!\d)", quiz) for quiz in quizzes]
    stems = {start and names.key_of(start[1]) for start in starts}
    numbers = {tuple(re.findall(r"\d+", quiz)) for quiz in quizzes}
    days = {match[0].lower() for quiz in quizzes if (match := _DAY_IN_NAME.search(quiz))}
    return all(starts) and len(stems) == 1 and len(numbers) > 1 and len(days) < 2
