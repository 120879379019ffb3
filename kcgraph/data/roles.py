"""Which columns of a table say who answered, in which quiz, on which KCs, and when."""

import re
from collections.abc import Collection

import polars as pl

from kcgraph.data import names
from kcgraph.data.log import KC_SEPARATOR
from kcgraph.data.options import Settings
from kcgraph.data.results import BLANK, RIGHT, WRONG
from kcgraph.data.table import Table
from kcgraph.data.times import DATE

_CLOCK = r"\d[:h][0-5]\d"
_CLOCK_ALONE = (
    r"(?i)^(1899-12-3\d |[上下]午|午[前後]|오[전후])?\s*\d\d?[:h][0-5]\d[\d:.,]*"
    r"\s*([ap]\.?\s?m\.?)?(\s*[a-z]{1,4}|\s*[+-][\d:]+)?$"
)
_STOPWATCH = r"^(1899-12-3\d )?(00?:|(2[5-9]|[3-9]\d):)"
_UNIX_TIME = r"^[12]\d{9}(\d{3}){0,3}(\.\d+)?$"
_TIME_WORD = re.compile(r"time|date|stamp|zeit|when|^ts$|edat$|epoch|clock")
_OTHER_TIME = re.compile(
    r"birth|dob|geburt|naissance|nacimiento|due|deadline|enrol|regist|joined|export|login|graded|marked"
    r"|updated|modified|spent|taken|elapsed|duration|dauer|duree|late|responsetime|total"
)


def free_columns(table: Table, settings: Settings, taken: Collection[int] = ()) -> set[int]:
    """The columns that neither the user nor the format has given a role."""
    named = {table.find(name) for name in settings.columns.values() if name}
    return set(range(len(table.header))) - named - set(taken)


def people(table: Table, among: Collection[int], *, rows_are_students: bool) -> dict[str, pl.Expr | None]:
    """``student``, ``name`` and ``class``. An id beats a name, which serves only if there is no id."""
    filled = {
        at for at in among if any(cell.lower() not in (*BLANK, "anonymous") for cell in table.sample[at])
    }
    either = table.find(*names.STUDENT, among=among)
    name = _name_columns(table, filled)
    if either is not None and (table.share(either, r"^\S*\d\S*$") < 0.5 and not name):
        name, either = [either], None
    known = name if either is None else [either]
    count = max((len(set(table.sample[at])) for at in known), default=0)
    rows = max((len(table.sample[at]) for at in known), default=0)

    def tells_apart(at: int) -> bool:
        ids = len(set(table.sample[at]))
        if either is not None and table.share(either, r"^\S*\d\S*$") >= 0.5:
            return ids > count and table.keys[at] not in map(names.key_of, names.OTHER_ID)
        is_row_number = (
            not rows_are_students and ids == rows > 1.25 * count and table.keys[at] in ("id", "uid")
        )
        return ids >= 0.6 * count and not is_row_number

    ids = [at for at in table.find_all(*names.STUDENT_ID, *names.OTHER_ID, among=filled) if tells_apart(at)]
    ids.sort(key=lambda at: len(table.sample[at]) < 0.9 * rows)
    student = ids[:1] or ([] if either is None else [either])
    group = table.find(*names.CLASS, among=filled)
    return {
        "student": table.joined(student or name, " "),
        "name": table.joined(name, " ") if student else None,
        "class": None if group is None else table.text(group),
    }


def _name_columns(table: Table, among: Collection[int]) -> list[int]:
    first, last = (table.find(*known, among=among) for known in (names.FIRST_NAME, names.LAST_NAME))
    full = table.find(*names.FULL_NAME, among=among)
    if first is not None and last is not None:
        return [first, last]
    # Beside a surname, "Nombre" is the first name; beside a first name, "Name" or "Nom" is the last.
    return [at for at in (first, full, last) if at is not None]


def quiz_column(table: Table, among: Collection[int]) -> pl.Expr | None:
    """The quiz. A column such as ``test`` may instead flag the rows that are held out."""
    flags = {"0", "1", "train", "test", "valid", *RIGHT, *WRONG}
    for at in table.find_all(*names.QUIZ, among=among):
        values = {cell.lower() for cell in table.sample[at]}
        if not values <= flags or values == {"1"}:
            return table.text(at)
    return None


def kc_column(table: Table, among: Collection[int], *more: str) -> pl.Expr | None:
    """The KCs, from one column or from a series such as ``Skill 1, Skill 2``."""
    first = table.find(*names.KC, *more, among=among)
    stems = set(map(names.key_of, names.KC)) if first is None else {table.keys[first]}
    series = [
        at
        for at, key in enumerate(table.keys)
        if at in among
        and key[-1:].isdigit()
        and key[:-1] in stems
        and table.share(at, r"(?i)^([01](\.0)?|x)$") < 1
    ]
    return table.joined(([] if first is None else [first]) + series, KC_SEPARATOR)


def time_column(table: Table, settings: Settings, among: Collection[int]) -> pl.Expr | None:
    """When an answer was given. A date under any name, with its clock, beats a number."""
    named = table.find_all(*names.TIME, among=among)
    others = [at for at in sorted(among) if at not in named and not _OTHER_TIME.search(table.keys[at])]
    if "time" in settings.columns:
        if not settings.columns["time"]:
            return None
        dates = [table.position(settings.columns["time"])]
    else:
        dates = [at for at in (*named, *others) if _holds_dates(table, at, is_named=at in named)]
        dates.sort(key=lambda at: not _has_clock(table, at))
    if not dates:
        filled = [at for at in named if table.sample[at]]
        return _typed(table, (filled or named)[0]) if named else None
    clocks = [
        at
        for at in (*named, *others)
        if table.share(at, _CLOCK_ALONE) > 0.5 and table.share(at, _STOPWATCH) < 0.3
    ]
    days = [at for at in dates if at not in clocks]
    if not days or not clocks or _has_clock(table, days[0]) or table.share(days[0], DATE) < 0.5:
        return _typed(table, (days or dates)[0])
    # Excel stores a time of day as a date on the eve of 1900, and a day as its midnight.
    clock = table.text(clocks[0]).str.strip_chars().str.replace(r"^1899-12-3\d ", "")
    day = table.text(days[0]).str.replace(r" 00:00:00[.0]*$", "")
    return pl.coalesce(pl.format("{} {}", day, clock), day)


def _holds_dates(table: Table, at: int, is_named: bool) -> bool:
    if is_named or _TIME_WORD.search(table.keys[at]):
        return table.share(at, DATE) > 0.5 or table.share(at, _UNIX_TIME) > 0.9
    return table.share(at, rf"^(?=.{{8,60}}$)(?=.*(\b(19|20)\d\d(\b|\D)|\d:\d\d)).*({DATE})") > 0.9


def _has_clock(table: Table, at: int) -> bool:
    if table.share(at, _UNIX_TIME) > 0.9:
        return True
    return table.share(at, DATE) > 0.5 and table.share(at, _CLOCK) > table.share(at, r" 00:00:00[.0]*$")


def _typed(table: Table, at: int) -> pl.Expr:
    """A data frame's numbers and dates skip the detour through text."""
    dtype = table.dtypes[at]
    return pl.col(f"c{at}") if dtype.is_numeric() or dtype in (pl.Datetime, pl.Date) else table.text(at)
