"""Exports of Moodle, Canvas, Google Forms, Microsoft Forms and Gradescope.

Each is known by the shape of its header rather than by its words, which follow the site's language.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import polars as pl

from kcgraph.data import names
from kcgraph.data.answers import Answers, NotALogError, Roles
from kcgraph.data.options import Settings
from kcgraph.data.results import is_blank, number
from kcgraph.data.table import Table
from kcgraph.data.times import DATE
from kcgraph.data.wide import (
    ItemColumn,
    keep_first_attempts,
    row_roles,
    settle_marks,
    student_rows,
    wide_answers,
)
from kcgraph.errors import KcgraphError
from kcgraph.wording import listed

_MARK = r"(\d+(?:[.,]\d+)?)"
# pandas and Polars add a suffix to a header that repeats.
_REPEAT = r"(?:\.\d+|_duplicated_\d+)?"
_MOODLE_QUESTION = re.compile(
    rf"((?:[^\W\d]+\.?\s*\d|[^\W\d]{{1,3}}\.\s)[^/]{{0,16}}?|[^\W\d] \w+)\s*/\s*{_MARK}"
)
_MOODLE_GRADE = re.compile(rf"\D+/{_MARK}")
_UNFINISHED = r"(?i)^\s*(in progress|never submitted|overdue|not started|abandoned)\s*$"
_CANVAS_QUESTION = re.compile(r"\d+:(?:\s(.*))?", re.DOTALL)
_CANVAS_ASSIGNMENT = re.compile(r".+[(\uff08]\d+[)\uff09]", re.DOTALL)
_GRADESCOPE_QUESTION = re.compile(rf"(.+?)\s*\({_MARK} pts?\)", re.DOTALL)


def read_moodle(table: Table, settings: Settings) -> Answers | None:
    """Quiz grades: a row for each attempt, with its state, start, end, duration, grade and marks."""
    items = [
        ItemColumn(at, re.sub(r"(?i)^q\.?\s*(?=\d)", "Q. ", match[1]), _number(match[2]))
        for at, name in enumerate(table.header)
        if (match := _MOODLE_QUESTION.fullmatch(name))
    ]
    before = range(items[0].position if items else 0)
    grade = next((at for at in before if _MOODLE_GRADE.fullmatch(table.header[at])), None)
    dates = [at for at in before if table.share(at, DATE) > 0.5]
    state = table.find("State", "Status", among=before)
    if not items or (state is None and (grade is None or not dates)):
        return None
    roles = row_roles(table, settings, range(items[0].position, len(table.header)))
    about = range(min(at for at in (state, *dates, grade) if at is not None))
    roles |= _moodle_people(table, about, roles)
    drop = {}
    if state is not None:
        drop["unfinished attempt"] = table.text(state).str.contains(_UNFINISHED)
    if dates:
        roles["time"] = table.text(dates[0])
        drop["not a student"] = is_blank(table.text(dates[0]))
    if len(dates) > 1:
        drop["unfinished attempt"] = is_blank(table.text(dates[1])) & ~drop["not a student"]
    # In a finished attempt, a dash is a question left blank, which Moodle's own total scores as zero.
    marking = replace(settings.marking, codes={"-": 0.0, **settings.marking.codes})
    return _export(table, replace(settings, marking=marking), roles, items, drop)


def _moodle_people(table: Table, about: range, found: Roles) -> Roles:
    """The two names come first, and then whatever the site knows its users by."""
    ids = [at for at in about[2:] if table.keys[at] not in ("institution", "department", "city", "country")]
    ids = [at for at in ids if table.share(at, r"[@\d]") > 0.5]
    counts = {at: len(set(table.sample[at])) for at in ids}
    ids = [at for at in ids if counts[at] == max(counts.values())]
    if len(about) < 2 or table.share(0, "@") or table.share(1, "@"):
        return {}
    is_split = table.find(*names.FIRST_NAME) == 0 or table.find(*names.LAST_NAME) == 1
    name = table.joined((0, 1) if is_split else (1, 0), " ")
    people = len(table.grid.select("c0", "c1").unique())
    if ids and counts[ids[0]] >= 0.5 * (people - 1):
        return {"student": table.text(max(ids, key=lambda at: table.share(at, "@"))), "name": name}
    return {} if found["name"] is not None else {"student": name}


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
    roles = row_roles(table, settings, range(items[0].position - 1, len(table.header)))
    if roles["attempt"] is None and roles["time"] is None:
        # The newest attempts come first.
        roles["attempt"] = -pl.col("row").cast(int)
    return _export(table, settings, roles, items, has_item_ids=True)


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
        if (ids := table.sample[at - 3])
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
    points = possible.select(number(pl.exclude("row"))).row(0)
    items = [ItemColumn(at, table.header[at], points[at] or 0) for at in positions]
    roles = row_roles(table, settings, range(positions[0], len(table.header)))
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
    header = [re.sub(r"\d*$", "", name) for name in table.header]
    starts = [
        at
        for at, text in enumerate(header[:-2])
        if text
        and all(re.fullmatch(rf"\w+\s*\W\s*{re.escape(text)}", name) for name in header[at + 1 : at + 3])
    ]
    items = [
        ItemColumn(at + 1, _one_line(table.header[at]), text=table.header[at])
        for at in starts
        if table.share(at + 1, r"^-?[\d.,]+$") > 0.9
    ]
    if not items:
        return None
    taken = {at + step for at in starts for step in (1, 2)} | {column.position - 1 for column in items}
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
        ItemColumn(at, title, _highest(table, at + 1), time=table.find(f"{title} - Submission Time"))
        for at, (title, after) in enumerate(pairwise(table.header))
        if title and after.casefold() == f"{title} - max points".casefold()
    ]
    if not items:
        return None
    if any(column.time is None for column in items):
        items = [replace(column, time=None) for column in items]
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
    """Each student's first attempt. An item with no full mark is out of the highest that anyone got."""
    rows = student_rows(table, settings, roles, drop)
    keep_first_attempts(rows, settings)
    tops = {
        column: settings.max_score or _highest(table, column.position) or 1.0
        for column in items
        if column.out_of is None
    }
    if not settings.max_score and any(top != 1 for top in tops.values()):
        guessed = listed((column.item for column, top in tops.items() if top != 1), 3)
        rows.notes.append(
            f"The file gives no full marks, so each is the highest that anyone got: see {guessed}."
        )
    items = [replace(column, out_of=tops.get(column, column.out_of)) for column in items]
    answers = wide_answers(table, settings, rows, items)
    settle_marks(answers, settings)
    answers.parts[0].has_item_ids = has_item_ids
    return answers


def _told_apart(items: Sequence[ItemColumn]) -> list[ItemColumn]:
    """Questions with the same text get a number."""
    seen, apart = Counter[str](), []
    for column in items:
        seen[column.item] += 1
        apart.append(
            replace(column, item=f"{column.item} #{seen[column.item]}") if seen[column.item] > 1 else column
        )
    return apart


def _highest(table: Table, position: int) -> float:
    return table.grid.select(number(pl.col(f"c{position}")).max().fill_null(0)).item()


def _number(text: str) -> float:
    return float(text.replace(",", "."))


def _one_line(text: str) -> str:
    return " ".join(text.split())
