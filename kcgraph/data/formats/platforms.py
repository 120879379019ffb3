"""Exports of Moodle, Canvas, Google Forms, Microsoft Forms and Gradescope.

Each is known by the shape of its header rather than by its words, which follow the site's language.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from kcgraph.data import names
from kcgraph.data.answers import Answers, NotALogError, Roles, unread_note
from kcgraph.data.cells import is_blank, number
from kcgraph.data.formats.wide import (
    ItemColumn,
    row_roles,
    student_rows,
    wide_answers,
)
from kcgraph.data.options import Settings
from kcgraph.data.table import Table
from kcgraph.data.times import DATE, TimeReader
from kcgraph.errors import KcgraphError
from kcgraph.wording import listed

_MARK = r"(\d+(?:[.,]\d+)?)"
# pandas and Polars add a suffix to a header that repeats.
_REPEAT = r"(?:\.\d+|_duplicated_\d+)?"
_MOODLE_QUESTION = re.compile(
    rf"((?:[^\W\d]+\.?\s*\d|[^\W\d]{{1,3}}\.\s)[^/]{{0,16}}?|[^\W\d] \w+)\s*/\s*{_MARK}"
)
_MOODLE_GRADE = re.compile(r"\D+/\d+[.,]\d+")
_UNFINISHED = r"(?i)^\s*(in progress|never submitted|overdue|not started|abandoned)\s*$"
_CANVAS_QUESTION = re.compile(r"\d+:(?:\s(.*))?", re.DOTALL)
_CANVAS_ASSIGNMENT = re.compile(r".+[(\uff08]\d+[)\uff09]", re.DOTALL)
_GRADESCOPE_QUESTION = re.compile(rf"(.+?)\s*[(\uff08]{_MARK} pts?[)\uff09]", re.DOTALL)


def read_moodle(table: Table, settings: Settings) -> Answers | None:
    """Quiz grades: a row for each attempt, with its state, start, end, duration, grade and marks."""
    items = [
        ItemColumn(at, re.sub(r"(?i)^q\.?\s*(?=\d)", "Q. ", match[1]), _number(match[2]))
        for at, name in enumerate(table.header)
        if (match := _MOODLE_QUESTION.fullmatch(name))
    ]
    has_grade = any(map(_MOODLE_GRADE.fullmatch, table.header))
    if not items and has_grade and re.fullmatch(r"\D+ \d+", table.header[-1]):
        raise NotALogError(
            f"{table.name} is Moodle's report of responses. Download its Grades report instead."
        )
    if not items:
        return None
    others = [at for at in range(len(table.header)) if at not in _span(items)]
    dates = [at for at in others if table.share(at, DATE) > 0.5]
    state = table.find("State", "Status", among=others)
    # A teacher's own sheet may have Q1 /5 and a total too, but Moodle writes decimals.
    has_decimals = re.search(r"[.,]\d+$", table.header[items[0].position])
    if not has_grade and (state is None or not (dates or has_decimals)):
        return None
    roles = row_roles(table, settings, _span(items))
    roles |= _moodle_people(
        table, range(min([*dates, *table.find_all("State", "Status"), items[0].position])), roles
    )
    drop = {} if state is None else {"unfinished attempt": table.text(state).str.contains(_UNFINISHED)}
    if dates:
        start, end = sorted(dates, key=lambda at: at not in table.find_all(*names.TIME))[0], dates[-1]
        roles["time"], has_start = table.text(start), ~is_blank(table.text(start))
        is_open = has_start & is_blank(table.text(end))
        drop = {
            "not a student": ~has_start,
            "unfinished attempt": is_open | drop.get("unfinished attempt", False),
        }
    # In a finished attempt, a dash is a question left blank, which Moodle's own total scores as zero.
    marking = replace(settings.marking, codes={"-": 0.0, **settings.marking.codes})
    answers = _export(table, replace(settings, marking=marking), roles, items, drop)
    answers.notes += unread_note(table, sorted(set(_span(items)) - {column.position for column in items}))
    return answers


def _moodle_people(table: Table, about: range, found: Roles) -> Roles:
    """In any language, the two names come first, and then whatever the site knows its users by."""
    if len(about) < 2 or table.share(0, "@") or table.share(1, "@"):
        return {}
    is_first_first = table.find(*names.FIRST_NAME) == 0 or table.find(*names.LAST_NAME) == 1
    name = table.joined((0, 1) if is_first_first else (1, 0), " ")
    people = table.grid.drop_nulls("c1").head(len(table.sample[1])).n_unique(["c0", "c1"])
    ids = [
        at
        for at in about[2:]
        if not _MOODLE_GRADE.fullmatch(table.header[at])
        and table.share(at, r"[@\d]") > 0.5
        and len(set(table.sample[at])) >= people - 1
    ]
    if ids:
        return {
            "student": table.text(
                max(ids, key=lambda at: (len(set(table.sample[at])), table.share(at, "@")))
            ),
            "name": name,
        }
    return {"student": name} if found["name"] is None else {"name": name}


def read_canvas_quiz(table: Table, settings: Settings) -> Answers | None:
    """Student Analysis of a classic quiz. After each question comes a column headed by its points."""
    items = [
        ItemColumn(at, _one_line(question), _number(points[1]), text=match[1])
        for at, (question, header) in enumerate(pairwise(table.header), 1)
        if (match := _CANVAS_QUESTION.fullmatch(question))
        and (points := re.fullmatch(_MARK + _REPEAT, header))
    ]
    if not items:
        return None
    roles = row_roles(table, settings, _span(items, before=1))
    if roles["attempt"] is None and roles["time"] is None:
        # The newest attempts come first.
        roles["attempt"] = -pl.col("row").cast(int)
    answers = _export(table, settings, roles, items, has_item_ids=True)
    asked = {at for at, name in enumerate(table.header) if _CANVAS_QUESTION.fullmatch(name)}
    answers.notes += unread_note(table, sorted(asked - {column.position - 1 for column in items}))
    return answers


def read_canvas_new_quiz(table: Table, settings: Settings) -> Answers | None:
    """Student Analysis of a New Quiz. Each question has its id, type, text, points and status."""
    points = [
        at for at, name in enumerate(table.header) if re.fullmatch(f"(?i)Earned ?Points{_REPEAT}", name)
    ]
    if not points or points[0] < 3 or table.keys[points[0] - 3] != "itemid":
        return None
    items = [
        ItemColumn(at, f"{ids[0]}: {_one_line(table.header[at - 1])}", text=table.header[at - 1])
        for at in points
        if (ids := [cell.removesuffix(".0") for cell in table.sample[at - 3][:1]])
    ]
    roles = row_roles(table, settings, range(points[0] - 3, len(table.header)))
    return _export(table, settings, roles, items, has_item_ids=True)


def read_canvas_gradebook(table: Table, settings: Settings) -> Answers | None:
    """A column for each assignment, and a row of the points possible above the students."""
    positions = [at for at, name in enumerate(table.header) if _CANVAS_ASSIGNMENT.fullmatch(name)]
    has_id = table.find("ID", "SIS User ID", "SIS Login ID") is not None
    if not (positions and has_id and table.find("Student", "LastName", "SIS User ID") is not None):
        return None
    student = table.find("ID", "SIS User ID", "SIS Login ID")
    # The row is known by having no id, since its name is in the site's language.
    above = table.grid.head(3).filter(pl.col(f"c{student}").is_null())
    possible = above.filter(pl.any_horizontal(number(pl.col(f"c{at}")).is_not_null() for at in positions))
    if not len(possible):
        if not table.has("SIS Login ID") and not table.has("Section"):
            return None
        raise KcgraphError(
            f"{table.name} is a Canvas gradebook with no Points Possible row. Export it again."
        )
    points = possible.select(number(pl.exclude("row")).fill_nan(None)).row(0)
    items = [ItemColumn(at, table.header[at], points[at] or 0) for at in positions]
    roles = row_roles(table, settings, _span(items))
    drop = {"not a student": pl.col("row").is_in(above["row"].implode())}
    return _export(table, settings, roles, items, drop, has_item_ids=True)


def read_google_forms(table: Table, settings: Settings) -> Answers | None:
    """Each question has its response, ``text [Score]`` with cells like ``1.00 / 1``, and feedback."""
    items = [
        ItemColumn(at, _one_line(match[1]), text=match[1], out_of=1)
        for at, name in enumerate(table.header)
        if (match := re.fullmatch(rf"(?s)(.+?)\s*\[[^\[\]]+\]{_REPEAT}", name))
        and table.share(at, r"^(--|-?[\d.,]+) ?/ ?[\d.,]+$") > 0.9
    ]
    if not items:
        if table.find("Timestamp") == 0 and any(
            table.share(at, r"^\d+ / \d+$") == 1 for at in table.find_all("Score")
        ):
            raise NotALogError(
                f"{table.name} has a form's responses, but no mark for each question. In Google Forms, "
                "choose Responses, then 'Download responses (.csv)'."
            )
        return None
    asked = [column for column in items if table.share(column.position, r"/ ?0$") < 1]
    taken = {at + step for at in (column.position for column in items) for step in (0, 1)}
    taken |= {column.position - 1 for column in asked}
    return _export(table, settings, _form_roles(table, settings, taken), _told_apart(asked))


def read_microsoft_forms(table: Table, settings: Settings) -> Answers | None:
    """Each question has its response, ``Points - text`` and ``Feedback - text``."""
    # A header that repeats gets a number.
    keys = [key.rstrip("0123456789") for key in table.keys]
    prefixes = Counter(
        points.removesuffix(text)
        for text, points, feedback in zip(keys, keys[1:], keys[2:], strict=False)
        if text and len({text, points, feedback}) == 3 and points.endswith(text) and feedback.endswith(text)
    )
    if not prefixes or not any(table.share(at, DATE) > 0.5 for at in range(3)):
        return None
    prefix = max(prefixes, key=prefixes.__getitem__)
    points = [at for at, key in enumerate(keys) if at and key == prefix + keys[at - 1]]
    items = [
        ItemColumn(at, _one_line(table.header[at - 1]), text=table.header[at - 1])
        for at in points
        if table.share(at, r"^-?[\d.,]+$") > 0.5
    ]
    taken = {at + step for at in points for step in (0, 1)} | {column.position - 1 for column in items}
    # The ID only counts the responses.
    taken |= set(table.find_all("ID"))
    return _export(table, settings, _form_roles(table, settings, taken), _told_apart(items))


def _form_roles(table: Table, settings: Settings, taken: Collection[int]) -> Roles:
    """A form may be anonymous, or ask for the name in a question of its own."""
    roles = row_roles(table, settings, taken)
    free = [at for at in range(len(table.header)) if at not in taken]
    emails = [at for at in free if table.share(at, r"^\S+@\S+$") > 0.9]
    asked = [at for at in free if re.search(r"(?i)\bname\d?\b", table.header[at]) and table.sample[at]]
    if roles["student"] is None:
        roles["student"] = table.joined(emails[:1] or asked[:2], " ")
    return roles


def read_gradescope(table: Table, settings: Settings) -> Answers | None:
    """An assignment, with headers like ``3: Proof (5.0 pts)``, or a course, with ``Title - Max Points``."""
    items = [
        ItemColumn(at, match[1], _number(match[2]))
        for at, name in enumerate(table.header)
        if (match := _GRADESCOPE_QUESTION.fullmatch(name))
    ]
    if items and table.find("Submission ID", "Total Score", "Max Points") is not None:
        return _export(
            table, settings, row_roles(table, settings, [column.position for column in items]), items
        )
    items = [
        ItemColumn(at, title, _usual(table, at + 1), time=table.find(f"{title} - Submission Time"))
        for at, (title, after) in enumerate(pairwise(table.header))
        if title and names.key_of(after) == names.key_of(f"{title} - Max Points")
    ]
    if not items:
        return None
    roles = row_roles(table, settings, range(items[0].position, len(table.header)))
    return _export(table, settings, roles, items, has_item_ids=True)


def _export(
    table: Table,
    settings: Settings,
    roles: Roles,
    items: Sequence[ItemColumn],
    drop: Mapping[str, pl.Expr] | None = None,
    *,
    has_item_ids: bool = False,
) -> Answers:
    """Each student's first attempt, with marks from 0 to 1."""
    rows = student_rows(table, settings, roles, drop)
    everyone = table.grid.filter(pl.col("row").is_in(rows.frame["row"].implode()))
    _keep_first_attempts(rows, settings)
    items = list(items)
    guessed = []
    for at, column in enumerate(items):
        if column.out_of is None:
            marks = number(pl.col(f"c{column.position}"))
            highest = everyone.select(marks.filter(marks.is_finite()).max()).item()
            items[at] = replace(column, out_of=settings.max_score or highest or 1.0)
            guessed += [column.item] if not settings.max_score and highest not in (None, 0, 1) else []
    if guessed:
        rows.notes.append(
            f"The full mark is taken to be the highest that anyone got for {listed(guessed, 3)}."
        )
    answers = wide_answers(table, settings, rows, items)
    _settle_marks(answers, settings)
    answers.parts[0].has_item_ids = has_item_ids
    return answers


def _keep_first_attempts(rows: Answers, settings: Settings) -> None:
    """Keep each student's row with the lowest ``attempt``, or else the earliest, or else the first."""
    student = pl.coalesce(role for role in ("student", "name") if role in rows.frame)
    if not rows.frame.select(student.is_duplicated().any()).item():
        return
    if "attempt" not in rows.frame and "time" in rows.frame:
        # Attempts at one quiz are days apart, so a date that could be two days is read as the nearer.
        orders = [settings.date_order] if settings.date_order else [None, "dmy", "mdy"]
        rows.put(attempt=_shortest_reading(rows, orders))
    first = pl.col("row")
    if "attempt" in rows.frame:
        first = first.sort_by("attempt", "row", nulls_last=True)
    rows.drop(pl.col("row") != first.first().over(student), "not a first attempt")


def _shortest_reading(rows: Answers, orders: Sequence[str | None]) -> pl.Series:
    readings, errors = [], []
    for order in orders:
        try:
            readings.append(TimeReader(rows.place, order).read(rows.frame["time"])[0])
        except KcgraphError as error:
            errors.append(error)
    if not readings:
        raise errors[0]
    return min(readings, key=lambda times: np.ptp(times.drop_nulls().to_numpy()) if times.count() else 0)


def _settle_marks(answers: Answers, settings: Settings) -> None:
    """A bonus is full marks, a penalty is none, and other words, such as a status, are no mark."""
    cells = pl.col("correct").cast(pl.String)
    in_letters = answers.frame.filter(cells.str.contains(r"^[A-F][+-]?$").mean().over("item") > 0.5)["item"]
    if len(in_letters):
        answers.drop(pl.col("item").is_in(in_letters.implode()), "letter grade")
        skipped = listed(in_letters.unique(maintain_order=True), 5)
        answers.notes.append(f"These have letter grades and no marks, and were left out: {skipped}.")
    above, below = (number(cells.str.extract(r"^([^/]+)(?:/([^/]+))?$", group)) for group in (1, 2))
    capped = (above / below.fill_null(pl.col("out_of"))).clip(0, 1).fill_nan(None)
    answers.put(mark=settings.marking.result(cells, pl.col("out_of")).fill_nan(None).fill_null(capped))
    answers.drop(pl.col("mark").is_null(), "no result")
    unmarked = answers.frame.filter(pl.col("mark").max().over("item") == 0, pl.len().over("item") >= 5)[
        "item"
    ]
    if len(unmarked):
        answers.notes.append(
            f"Everyone has 0 for {listed(unmarked.unique(maintain_order=True), 5)}. If that only awaits "
            "marking, mark it and export again, or leave it out of the Q-matrix."
        )
    # As a fraction, which no code or full mark of the user's can change again.
    answers.put(correct=pl.format("{}/1", "mark").cast(pl.Categorical))
    answers.remove("mark", "out_of")


def _span(items: Sequence[ItemColumn], before: int = 0) -> range:
    return range(items[0].position - before, items[-1].position + 1)


def _told_apart(items: Sequence[ItemColumn]) -> list[ItemColumn]:
    """Questions with the same text get a number."""
    seen, apart = Counter[str](), []
    for column in items:
        seen[column.item] += 1
        apart.append(
            replace(column, item=f"{column.item} #{seen[column.item]}") if seen[column.item] > 1 else column
        )
    return apart


def _usual(table: Table, position: int) -> float:
    return table.grid.select(number(pl.col(f"c{position}")).median().fill_null(0)).item()


def _number(text: str) -> float:
    return float(text.replace(",", "."))


def _one_line(text: str) -> str:
    return " ".join(text.split())
