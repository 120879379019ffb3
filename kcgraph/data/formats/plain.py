"""The plain log, ``student,item,kc,correct,time``, under these or other common names."""

import polars as pl

from kcgraph.data import names
from kcgraph.data.answers import (
    Answers,
    NotALogError,
    Roles,
    long_answers,
    positions_in,
    unread_note,
    with_user_columns,
)
from kcgraph.data.options import Settings
from kcgraph.data.results import number
from kcgraph.data.roles import free_columns, kc_column, people, quiz_column, time_column
from kcgraph.data.table import Table
from kcgraph.data.wide import mark_against_key
from kcgraph.errors import KcgraphError
from kcgraph.wording import listed


def read_plain(table: Table, settings: Settings) -> Answers:
    """A row for each answer. The columns that get no role are named in a note."""
    roles = _roles(table, settings)
    chosen = {
        role: cells for role, cells in with_user_columns(table, settings, roles).items() if cells is not None
    }
    _require_roles(table, chosen)
    answers = long_answers(table, settings, roles)
    mark_against_key(answers)
    used = {
        at for cells in (*chosen.values(), *roles.values()) if cells is not None for at in positions_in(cells)
    }
    likely = table.find_all(*names.KC, *names.TIME, *names.CORRECT, *names.PERSON)
    unread = [at for at in dict.fromkeys([*likely, *range(len(table.header))]) if at not in used]
    answers.notes += unread_note(table, unread, " To use one, give --column ROLE=NAME.")
    return answers


def _roles(table: Table, settings: Settings) -> dict[str, pl.Expr | None]:
    """Each role takes its column from those that are left."""
    free, roles = free_columns(table, settings), dict[str, pl.Expr | None]()

    def assign(role: str, cells: pl.Expr | None) -> None:
        if cells is not None and (role not in settings.columns or role == "time"):
            roles[role] = cells
            free.difference_update(positions_in(cells))

    def named(*known: str) -> pl.Expr | None:
        return table.joined(table.find_all(*known, among=free)[:1], "")

    if (
        named(*names.KEY) is not None
        and named(*names.CORRECT[:-2]) is None
        and "correct" not in settings.columns
    ):
        assign("correct", named(*names.RESPONSE))
        assign("key", named(*names.KEY))
    else:
        assign("correct", named(*names.CORRECT))
    assign("item", named(*names.ITEM))
    assign("kc", kc_column(table, free))
    assign("kc_name", named(*names.KC_NAME))
    assign("text", named(*names.ITEM_TEXT) if "item" in roles or "item" in settings.columns else None)
    if "item" not in roles:
        assign("item", named("question text", "item text"))
    assign("out_of", named(*names.OUT_OF))
    assign("code", named(*names.CODE))
    for role, cells in people(table, free, rows_are_students=False).items():
        assign(role, cells)
    assign("quiz", quiz_column(table, free))
    assign("time", time_column(table, settings, free))
    if "time" not in roles:
        assign("time", None if "time" in settings.columns else named(*names.ORDER))
    elif (order := table.find(*names.ORDER, among=free)) is not None and table.share(order, r"^\d+$") == 1:
        assign("order", number(table.text(order)))
    return roles


def _require_roles(table: Table, roles: Roles) -> None:
    missing = [role for role in ("student", "correct") if role not in roles]
    missing += [] if roles.keys() & {"item", "kc"} else ["kc"]
    if len(missing) == 3 and all(
        name in cells or name.isdecimal() for name, cells in zip(table.header[:2], table.sample, strict=False)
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
        for name in (table.header[at] for at in positions_in(cells)) if cells is not None else ():
            if table.header.count(name) > 1:
                raise KcgraphError(f"{table.name} has two columns named {name!r}. Keep one as {role}.")
