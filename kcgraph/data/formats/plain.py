"""The plain log, ``student,item,kc,correct,time``, under these or other common names."""

from dataclasses import replace

import polars as pl

from kcgraph.data import names
from kcgraph.data.answers import Answers, long_answers
from kcgraph.data.options import Settings
from kcgraph.data.table import Table, key_of
from kcgraph.errors import KcgraphError
from kcgraph.wording import listed

NAME = "log"
COLUMNS = (*names.ITEM, *names.KC, *names.CORRECT, *names.TIME)

_ROLES = {
    "student": (*names.STUDENT, "name", "id"),
    "item": names.ITEM,
    "kc": names.KC,
    "correct": names.CORRECT,
    "time": names.TIME,
    "code": names.CODE,
    "out_of": names.OUT_OF,
}


def matches(table: Table, settings: Settings) -> bool:
    return True


def read(table: Table, settings: Settings) -> Answers:
    found = _positions(table, settings)
    roles = {role: table.text(position) for role, position in found.items()}
    if "time" in found:
        roles["time"] = _time(table, found["time"])
    kc_name = table.column(*names.KC_NAME) if table.find(*names.KC_NAME) != found.get("kc") else None
    answers = long_answers(table, settings, None, kc_name=kc_name, **roles)
    renamed = [
        f"{role} is {table.header[at]!r}" for role, at in found.items() if key_of(table.header[at]) != role
    ]
    if renamed:
        answers = answers.noting(f"Columns: {', '.join(renamed)}. To choose others, use --column.")
    return replace(answers, items_are_kcs="code" in answers.frame)


def _positions(table: Table, settings: Settings) -> dict[str, int]:
    """The column of each role that the user has not named."""
    taken = {table.find(name) for name in settings.columns.values()}
    free = replace(table, header=tuple("" if at in taken else name for at, name in enumerate(table.header)))
    positions = {role: free.find(*known) for role, known in _ROLES.items() if role not in settings.columns}
    found = {role: position for role, position in positions.items() if position is not None}
    have = {*found, *(role for role, name in settings.columns.items() if name)}
    missing = [role for role in ("student", "correct") if role not in have]
    missing += [] if have & {"item", "kc"} else ["kc"]
    if missing:
        raise KcgraphError(
            f"{table.name} has no {' or '.join(map(repr, missing))} column. Its columns are "
            f"{listed(table.header)}. Name the right one with --column {missing[0]}=NAME."
        )
    for role, position in found.items():
        if table.header.count(table.header[position]) > 1:
            raise KcgraphError(
                f"{table.name} has two columns named {table.header[position]!r}. Keep one as {role}."
            )
    return found


def _time(table: Table, position: int) -> pl.Expr:
    """The time column. A data frame's numbers and dates skip the detour through text."""
    cells = pl.col(f"c{position}")
    dtype = table.dtype(position)
    if dtype.is_numeric():
        return cells.cast(pl.Float64).fill_nan(None)
    if dtype in (pl.Datetime, pl.Date):
        return cells.dt.epoch("us") / 1e6
    time, date = table.text(position), table.column("date")
    if date is None or position != table.find("time"):
        return time
    # Beside a date, a time is the time of day. Excel stores one as a date on the eve of 1900.
    clock = time.str.extract(r"^\s*(?:1899-12-3\d )?(\d{1,2}:\d\d.*)$")
    return pl.coalesce(pl.format("{} {}", date.str.strip_suffix(" 00:00:00"), clock), time, date)
