"""Which columns of a table say who answered, in which quiz, on which KCs, and when."""

import re
from collections.abc import Collection, Iterable

import polars as pl

from kcgraph.data import names
from kcgraph.data.cells import BLANK, RIGHT, WRONG
from kcgraph.data.log import KC_SEPARATOR
from kcgraph.data.options import Settings
from kcgraph.data.table import Table
from kcgraph.data.times import DATE, MONTH_ALONE, MONTHS, with_colons

_ID = r"^\S*\d\S*$"
_SOME_ID = re.compile(r".(id|number|nummer|code|nr|no|ref)$")
_SERIAL = r"^[\w/-]*\d{3}[\w/-]*$|@"
_EVENT_ID = re.compile(r"submission|response|answer|attempt|session|event|log|row|subject|class|section|quiz")
_CLOCK = r"\d[:h][0-5]\d"
# Excel stores a time of day as a date on the eve of 1900, and a day as its midnight.
_EVE, _MIDNIGHT = r"^1899-12-3\d ", r" 00:00:00[.0]*$"
_CLOCK_ALONE = rf"(?i)({_EVE}|^\D{{0,3}})\d?{_CLOCK}[\d:.,]*[^\d+-]{{0,10}}([+-][\d:]+)?$"
_CLOCK_WITHOUT_COLON = r"(?i)^()([01]?\d|2[0-3])[.,]?([0-5]\d)(?:\.?([0-5]\d))?( ?[ap]\.?m\.?| ?uhr|)$"
_STOPWATCH = rf"({_EVE}|^)(00?|2[5-9]|[3-9]\d):"
_UNIX_TIME = r"^1\d{9}(\d{3}){0,3}(\.\d+)?$"
_FULL_DATE = rf"^(?=.{{8,60}}$)(?=.*((?<!\d)(19|20)\d\d(?!\d)|\d:\d\d|\d/\d\d?/\d\d)).*({DATE})"
_TIME_WORD = re.compile(r"time|date|stamp|zeit|when|^ts$|edat$|epoch|clock")
_OTHER_TIME = re.compile(
    r"birth|dob|geburt|naissance|nacimiento|due|deadline|enrol|regist|joined|export|login|graded|marked"
    r"|updated|modified|spent|timetaken|elapsed|duration|dauer|duree|lateness|responsetime|total"
)


def free_columns(table: Table, settings: Settings, taken: Collection[int] = ()) -> set[int]:
    """The columns that neither the user nor the format has given a role."""
    named = {table.find(name) for name in settings.columns.values() if name}
    return set(range(len(table.header))) - named - set(taken)


def people(table: Table, among: Collection[int], *, rows_are_students: bool) -> dict[str, pl.Expr | None]:
    """``student``, ``name`` and ``class``. An id beats a name, which serves only if there is no id."""
    known = table.find_all(*names.PERSON, *names.CLASS, among=among)
    filled = [
        at for at in known if any(cell.lower() not in (*BLANK, "anonymous") for cell in table.sample[at])
    ]
    name = _name_columns(table, filled)
    student = table.find_all(*names.STUDENT, among=among)[:1]
    is_id = bool(student) and table.share(student[0], _ID) >= 0.5
    if not is_id and not name:
        name, student = student, []
    rivals = [table.sample[at] for at in student or name]
    count, rows = max(map(len, map(set, rivals)), default=0), max(map(len, rivals), default=0)

    def tells_apart(at: int) -> bool:
        ids, is_vague = len(set(table.sample[at])), at in table.find_all(*names.OTHER_ID)
        if is_id:
            return ids > count and not is_vague
        is_row_number = is_vague and not rows_are_students and ids == rows > 1.25 * count
        return ids >= 0.6 * count * min(1, len(table.sample[at]) / max(rows, 1)) and not is_row_number

    ids = list(filter(tells_apart, table.find_all(*names.STUDENT_ID, *names.OTHER_ID, among=filled)))
    student = sorted(ids, key=lambda at: len(table.sample[at]) < 0.9 * rows)[:1] or student
    student = student or _namesakes_id(table, among, name)
    return {
        "student": table.joined(student or name, " "),
        "name": table.joined(name, " ") if student else None,
        "class": table.column(*names.CLASS, among=filled),
    }


def _namesakes_id(table: Table, among: Collection[int], name: list[int]) -> list[int]:
    """A column that is some kind of id, and goes with the names but for a few that it tells apart."""
    for at in among if name else ():
        key = table.keys[at]
        looks_like_one = table.share(at, _SERIAL) == 1 and not table.share(at, f"{DATE}|{_UNIX_TIME}")
        is_other = _EVENT_ID.search(key) or _OTHER_TIME.search(key) or _TIME_WORD.search(key)
        if (_SOME_ID.search(key) or looks_like_one) and not is_other:
            rows = table.select(
                20_000, id=table.text(at), name=pl.concat_str(map(table.text, name))
            ).drop_nulls()
            people, ids = rows.n_unique("name"), rows.n_unique("id")
            if 1 < people < ids == rows.n_unique(["id", "name"]) <= 1.1 * people + 1:
                return [at]
    return []


def _name_columns(table: Table, among: Collection[int]) -> list[int]:
    first, last = (table.find(*known, among=among) for known in (names.FIRST_NAME, names.LAST_NAME))
    if first is not None and last is not None:
        return [first, last]
    # Beside a surname, "Nombre" is the first name; beside a first name, "Name" or "Nom" is the last.
    return [at for at in (first, table.find(*names.FULL_NAME, among=among), last) if at is not None]


def quiz_column(table: Table, among: Collection[int]) -> pl.Expr | None:
    """The quiz. A column such as ``test`` may instead flag the rows that are held out."""
    flags = {"0", "1", "train", "test", "valid", *RIGHT, *WRONG}
    for at in table.find_all(*names.QUIZ, among=among):
        values = {cell.lower() for cell in table.sample[at]}
        if not values <= flags or values == {"1"}:
            return table.text(at)
    return None


def numbering_column(table: Table, among: Collection[int], item: pl.Expr, kc: pl.Expr) -> pl.Expr | None:
    """A column such as ``Lesson`` that is the quiz, since Q1 has other KCs under each of its values."""
    for at in table.find_all(*names.MAYBE_QUIZ, among=among):
        rows = table.select(20_000, quiz=table.text(at), item=item, kc=kc).with_columns(
            pl.col("quiz").forward_fill()
        )
        tags = (
            rows.filter(pl.col("item").str.contains(names.QUESTION_NUMBER)).drop("row").drop_nulls().unique()
        )
        questions, meanings = tags.n_unique(["quiz", "item"]), tags.n_unique(["item", "kc"])
        if min(questions, meanings) >= 1.5 * tags.n_unique("item") > 0 and questions > tags.n_unique("quiz"):
            return table.text(at)
    return None


def kc_column(table: Table, among: Collection[int], *more: str) -> pl.Expr | None:
    """The KCs, from one column or from a series such as ``Skill 1, Skill 2`` that is no grid of 0 and 1."""
    first = table.find_all(*names.KC, *more, among=among)[:1]
    stems = {table.keys[at] for at in first} or set(map(names.key_of, names.KC))
    series = [
        at
        for at in sorted(among)
        if re.sub(r"\d$", "", table.keys[at]) in stems - {table.keys[at]}
        and table.share(at, r"(?i)^([01](\.0)?|x|true|false|na)$") < 0.5
        and table.sample[at]
    ]
    return table.joined(first + series, KC_SEPARATOR)


def date_column(table: Table, among: Collection[int], student: pl.Expr | None = None) -> pl.Expr | None:
    """When an answer was given, as a date under any name, with its clock if that is in another column.

    Under an unusual name, a date that never changes for a ``student`` is about something else.
    """
    named = table.find_all(*names.TIME, among=among)
    others = [at for at in sorted(among) if at not in named and not _OTHER_TIME.search(table.keys[at])]
    clocks = [at for at in (*named, *others) if table.share(at, _CLOCK_ALONE) > 0.5]
    dates = [at for at in (*named, *others) if at not in clocks and _holds_dates(table, at, at in named)]
    dates = [at for at in dates if at in named or _changes(table, at, student)]
    if timed := [at for at in dates if _has_clock(table, at)]:
        return typed(table, timed[0])
    day = table.text(dates[0]) if dates else _date_in_parts(table, among)
    if day is None:
        return None
    clocks = [at for at in clocks if table.share(at, _STOPWATCH) < 0.3]
    clock = table.text(clocks[0]) if clocks else clock_without_colon(table, [*named, *others], day)
    if clock is None:
        return typed(table, dates[0]) if dates else day
    day, clock = day.str.replace(_MIDNIGHT, ""), clock.str.strip_chars().str.replace(_EVE, "")
    return pl.coalesce(pl.format("{} {}", day, clock), day)


def _date_in_parts(table: Table, among: Collection[int]) -> pl.Expr | None:
    """Columns for the day and the month, and perhaps for the year."""
    day, month = (table.find(*known, among=among) for known in (names.DAY, names.MONTH))
    if day is None or month is None or table.share(day, r"^\d\d?$") < 0.9:
        return None
    if (year := _year_column(table, among)) is not None:
        return table.joined((year, month, day), "-")
    return pl.format("{} {}", table.text(day), _month_by_name(table.text(month)))


def month_column(table: Table, among: Collection[int], student: pl.Expr | None = None) -> pl.Expr | None:
    """The months, for a table that has no finer time: with their years, or by name under any header."""
    month, year = table.find(*names.MONTH, among=among), _year_column(table, among)
    if month is not None and year is not None and table.share(month, r"^(0?[1-9]|1[0-2]|\D+)$") == 1:
        return pl.format("{}-{}", _month_by_name(table.text(month)), table.text(year))
    for at in sorted(among):
        is_month = table.share(at, MONTH_ALONE) > 0.9 and not _OTHER_TIME.search(table.keys[at])
        if is_month and (at == month or _changes(table, at, student)):
            return table.text(at)
    return None


def _year_column(table: Table, among: Collection[int]) -> int | None:
    """In a school, Year may also be the year group."""
    years = table.find_all(*names.YEAR, among=among)
    return next((at for at in years if table.share(at, r"^((19|20)\d\d|1[4-9]|[2-9]\d)$") > 0.9), None)


def _month_by_name(months: pl.Expr) -> pl.Expr:
    by_number = {str(number): name for number, name in enumerate(MONTHS, 1)}
    return months.str.strip_chars().str.strip_prefix("0").replace(by_number)


def clock_without_colon(table: Table, among: Iterable[int], day: pl.Expr) -> pl.Expr | None:
    """A column beside the ``day`` that has 9.05 or 0905 for 9:05, with its colons put in.

    Unlike durations, clocks never have 60 minutes or more, and are mostly after six in the morning.
    """
    for at in among:
        is_named = at in table.find_all(*names.TIME) or _TIME_WORD.search(table.keys[at])
        if not is_named or table.share(at, _CLOCK_WITHOUT_COLON) < 0.3:
            continue
        # A spreadsheet cuts 9.00 to 9, and 9.30 to 9.3.
        cells = table.text(at).str.strip_chars().str.replace(r"^\d\d?$", "$0.00")
        clock = with_colons(cells.str.replace(r"^\d\d?[.,]\d$", "${0}0"), _CLOCK_WITHOUT_COLON)
        rows = table.select(500, day=day, clock=clock).drop_nulls()
        seen = rows["clock"].filter(rows["clock"].str.contains(r"\d"))
        by_day = seen.str.contains(r"(?i)^(0?[6-9]|[12]\d):|[ap]")
        if seen.str.contains(":").all() and 2 * by_day.sum() > len(seen):
            return clock
    return None


def _holds_dates(table: Table, at: int, is_named: bool) -> bool:
    """The less its name speaks of time, the more its cells have to."""
    key = table.keys[at]
    if is_named or _TIME_WORD.search(key):
        return table.share(at, _UNIX_TIME) > 0.9 or table.share(at, DATE) > 0.5
    is_id = key.endswith(("id", "number", "no", "phone"))
    return table.share(at, _FULL_DATE) > 0.9 or (not is_id and table.share(at, _UNIX_TIME) == 1)


def _has_clock(table: Table, at: int) -> bool:
    return table.share(at, _UNIX_TIME) > 0.9 or table.share(at, _CLOCK) > table.share(at, _MIDNIGHT)


def _changes(table: Table, at: int, student: pl.Expr | None) -> bool:
    if student is None:
        return True
    pairs = table.select(5_000, student=student, date=table.text(at))
    students = pairs.n_unique("student")
    return students == len(pairs) or pairs.n_unique(["student", "date"]) > students


def typed(table: Table, at: int) -> pl.Expr:
    """A column of times. A data frame's numbers and dates skip the detour through text."""
    dtype = table.dtypes[at]
    return pl.col(f"c{at}") if dtype.is_numeric() or dtype in (pl.Datetime, pl.Date) else table.text(at)
