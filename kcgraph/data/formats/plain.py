"""The plain log, ``student,item,kc,correct,time``, under these or other common names."""

import shlex

import polars as pl

from kcgraph.data import names
from kcgraph.data.answers import Answers, NotALogError, Roles, long_answers, positions_in, unread_note
from kcgraph.data.options import Settings
from kcgraph.data.results import number
from kcgraph.data.roles import (
    date_column,
    free_columns,
    kc_column,
    numbering_column,
    people,
    quiz_column,
    typed,
)
from kcgraph.data.table import Table
from kcgraph.errors import KcgraphError
from kcgraph.wording import listed

_DAY_NAMES = names.words("date, day, datum, fecha")
_ROW_NUMBERS = names.words("id, row, index, answer id, response id, log id, event id, attempt id")
_STAGES = names.words("session, session number, lesson, lesson number, round, wave, occasion, term, month")
_SPREADSHEET_TIME = r"^4\d{4}\.\d+$"
_COUNT_OR_CLOCK = r"^(\d+(\.\d+)?|(0?[1-9]|1\d|2[0-3]):\d\d(:\d\d)?)$"


class _Chooser:
    """Gives each role its column, from those that no role has yet."""

    def __init__(self, table: Table, settings: Settings) -> None:
        self.table, self.fixed = table, settings.columns
        self.free = free_columns(table, settings)
        self.roles = {role: table.required(name) for role, name in settings.columns.items() if name}

    def give(self, role: str, cells: pl.Expr | None) -> None:
        if cells is not None and role not in self.fixed and role not in self.roles:
            self.roles[role] = cells
            self.free.difference_update(positions_in(cells))

    def named(self, *known: str) -> pl.Expr | None:
        return self.table.column(*known, among=self.free)


def read_plain(table: Table, settings: Settings) -> Answers:
    """A row for each answer. The columns that get no role are named in a note."""
    chooser = _Chooser(table, settings)
    _choose_result(chooser)
    chooser.give("item", chooser.named(*names.ITEM, "question text", "item text"))
    chooser.give("kc", kc_column(table, chooser.free))
    chooser.give("kc_name", None if "kc" in settings.columns else chooser.named(*names.KC_NAME))
    for role, known in (("text", names.ITEM_TEXT), ("out_of", names.OUT_OF), ("code", names.CODE)):
        chooser.give(role, chooser.named(*known))
    for role, cells in people(table, chooser.free, rows_are_students=False).items():
        chooser.give(role, cells)
    chooser.give("quiz", quiz_column(table, chooser.free))
    if {"item", "kc"} <= chooser.roles.keys():
        chooser.give(
            "quiz", numbering_column(table, chooser.free, chooser.roles["item"], chooser.roles["kc"])
        )
    _choose_time(chooser)
    _require_roles(table, chooser.roles)
    if not settings.unordered and not {"time", "quiz"} & {*chooser.roles, *settings.columns}:
        _require_stages_in_order(chooser)
    answers = long_answers(table, settings, chooser.roles)
    if "time" not in chooser.roles and not settings.unordered and (name := _counting_down(chooser)):
        answers.put(order=-pl.col("row").cast(pl.Int64))
        answers.notes.append(f"The column {name!r} counts down, so the newest rows are taken to come first.")
    likely = table.find_all(*names.KC, *names.TIME, *names.CORRECT, *names.PERSON, among=chooser.free)
    answers.notes += unread_note(
        table, [*likely, *sorted(chooser.free)], " To use one, give --column ROLE=NAME."
    )
    return answers


def _choose_result(chooser: _Chooser) -> None:
    """A result, or else a response and its key. A column named ``correct`` may hold the right letter."""
    table = chooser.table
    result, response = (table.find(*known, among=chooser.free) for known in (names.CORRECT, names.RESPONSE))
    key = table.find(*names.KEY, among=chooser.free)
    if result is not None and result != response:
        key = result if table.share(result, "^[A-Ea-e]$") > 0.9 and table.keys[result] == "correct" else None
    if response is not None and key is not None and "correct" not in chooser.fixed:
        chooser.give("correct", table.text(response))
        chooser.give("key", table.text(key))
    chooser.give("correct", chooser.named(*names.CORRECT))


def _choose_time(chooser: _Chooser) -> None:
    """A date beats a number, which may be a duration. Beside a mere day, a number may give the ``order``."""
    table, name = chooser.table, chooser.fixed.get("time")
    if name is not None:
        if name and table.share(at := table.position(name), r"\d:\d\d") == 0:
            clocks = [other for other in chooser.free if table.share(other, r"^\d\d?:\d\d") > 0.5]
            if (date := date_column(table, [at, *clocks])) is not None:
                chooser.roles["time"] = date
                chooser.free.difference_update(positions_in(date))
        return
    chooser.give("time", date_column(table, chooser.free, chooser.roles.get("student")))
    is_timed = "time" in chooser.roles and any(
        table.share(at, r"\d:\d\d|\d{10}") for at in positions_in(chooser.roles["time"])
    )
    numbers = table.find_all(*_DAY_NAMES, *names.TIME, *names.ORDER, among=chooser.free)
    numbers += [at for at in chooser.free - {*numbers} if table.share(at, _SPREADSHEET_TIME) > 0.9]
    numbers = [at for at in numbers if table.sample[at] and table.dtypes[at] != pl.Duration]
    if "time" not in chooser.roles and numbers:
        chooser.give("time", typed(table, first := numbers.pop(0)))
        is_timed = first not in table.find_all(*_DAY_NAMES)
    orders = table.find_all(*names.ORDER)
    numbers = [
        at for at in numbers if (at in orders or not is_timed) and table.share(at, _COUNT_OR_CLOCK) > 0.9
    ]
    chooser.give("order", table.joined(numbers[:1], ""))


def _counting_down(chooser: _Chooser) -> str | None:
    """A column that numbers the attempts or the rows, and only ever falls."""
    table = chooser.table
    keys = {role: chooser.roles[role] for role in ("student", "item", "kc") if role in chooser.roles}
    for at in table.find_all(*names.ATTEMPT, *_ROW_NUMBERS, among=chooser.free):
        rows = table.select(2000, count=number(table.text(at)), **keys)
        within = list(keys) if at in table.find_all(*names.ATTEMPT) else ["student"]
        steps = rows.select(pl.col("count").diff().over(within)).to_series().drop_nulls()
        if len(steps) and (steps < 0).all():
            return table.header[at]
    return None


def _require_stages_in_order(chooser: _Chooser) -> None:
    """Rows with no time are in doubt if a student's session 3 stands above their session 2."""
    table = chooser.table
    for at in table.find_all(*_STAGES, among=chooser.free):
        stage = table.text(at).str.extract(r"^\D*(\d{1,2})$").cast(pl.Int32)
        rows = table.select(2000, stage=stage, student=chooser.roles["student"])
        if rows.select((pl.col("stage").diff().over("student") < 0).any()).item():
            raise KcgraphError(
                f"{table.name} has no times, and its rows do not follow the column {table.header[at]!r}. "
                f"Go by that with --column {shlex.quote(f'time={table.header[at]}')}, or by the rows with "
                "--column time= (with no name)."
            )


def _require_roles(table: Table, roles: Roles) -> None:
    missing = [role for role in ("student", "correct") if role not in roles]
    missing += [] if roles.keys() & {"item", "kc"} else ["kc"]
    if len(missing) == 3 and any(
        name in cells for name, cells in zip(table.header, table.sample, strict=True)
    ):
        raise NotALogError(f"{table.name} has no header. Add a first row such as student,item,kc,correct.")
    if missing:
        raise NotALogError(
            f"{table.name} has no {' or '.join(map(repr, missing))} column. Its columns are "
            f"{listed(table.header)}. If it has a row for each answer, name the right one with "
            f"--column {missing[0]}=NAME. If it has a column for each question, those must hold marks, or "
            "responses with a row named Key."
        )
    for role, cells in roles.items():
        for name in (table.header[at] for at in positions_in(cells)):
            if table.header.count(name) > 1:
                raise KcgraphError(f"{table.name} has two columns named {name!r}. Keep one as {role}.")
