"""What every format turns its table into: clean columns, one row for each answer or each KC of one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from kcgraph.data.distinct import mapped
from kcgraph.data.options import Settings
from kcgraph.data.results import number, result
from kcgraph.data.table import Table, trimmed
from kcgraph.data.tags import refuse_free_text
from kcgraph.data.times import read_times
from kcgraph.errors import KcgraphError

_IDS = ("student", "item", "kc", "kc_name")


@dataclass(frozen=True, eq=False)
class Answers:
    """The answers in one table, in file order."""

    frame: pl.DataFrame
    """The columns that ``build_log`` takes."""
    dropped: Counter[str]
    ordered: bool = True
    notes: tuple[str, ...] = ()
    kc_names: Mapping[str, str] = field(default_factory=dict)
    item_order: tuple[str, ...] = ()
    """The items from left to right, in a table that has a column for each."""
    items_are_kcs: bool = False
    """Whether items stand as KCs when nothing else gives any."""

    def noting(self, *notes: str) -> Answers:
        """The same answers, with more notes."""
        return replace(self, notes=(*self.notes, *notes))


def long_answers(
    table: Table, settings: Settings, drop: Mapping[str, pl.Expr] | None = None, **roles: pl.Expr | None
) -> Answers:
    """The answers in a table that has a row for each.

    ``roles`` are ``student`` and ``correct`` and, or None, ``item``, ``kc``, ``kc_name``, ``time``,
    ``order``, ``code`` and ``out_of``. The user's own ``columns`` override them. ``drop`` gives the rows
    that are not answers, by reason.
    """
    roles |= {role: table.required(name) if name else None for role, name in settings.columns.items()}
    if "kc" in settings.columns:
        roles["kc_name"] = None
    if settings.columns.get("time") == "":
        roles["order"] = None
    if settings.unordered:
        roles["time"] = None
    columns = {role: cells for role, cells in roles.items() if cells is not None}
    if "kc" in columns and settings.qmatrix is None:
        refuse_free_text(table, columns["kc"])
    for role in columns.keys() & {*_IDS, "correct"}:
        columns[role] = columns[role].cast(pl.Categorical)
    drop = drop or {}
    frame = table.select(**columns, **drop)
    frame = frame.with_columns(mapped(frame[role], trimmed) for role in _IDS if role in frame)
    frame, dropped = _without_non_answers(frame, table, list(drop))
    frame = frame.with_columns(correct=checked_results(frame, table, settings.max_score))
    frame = without(frame, pl.col("correct").is_null(), "no result", dropped)
    for role in ("time", "order"):
        if role in frame:
            times = read_times(frame[role], frame["row"], table, settings.date_order)
            frame = frame.with_columns(times.alias(role)) if times.count() else frame.drop(role)
    if "time" in frame:
        frame = without(frame, pl.col("time").is_null(), "no time", dropped)
    names = (
        frame.select("kc", "kc_name").drop_nulls().unique().rows() if {"kc", "kc_name"} <= {*columns} else []
    )
    frame = frame.drop("row", "kc_name", "out_of", *drop, strict=False)
    return Answers(frame, dropped, kc_names=dict(sorted(names)))


def without(frame: pl.DataFrame, unwanted: pl.Expr, reason: str, dropped: Counter[str]) -> pl.DataFrame:
    """The frame less some rows, which are counted in ``dropped``."""
    mask = frame.select(unwanted.fill_null(False)).to_series()
    if not mask.any():
        return frame
    dropped[reason] += int(mask.sum())
    return frame.filter(~mask)


def _without_non_answers(
    frame: pl.DataFrame, table: Table, reasons: list[str]
) -> tuple[pl.DataFrame, Counter[str]]:
    dropped: Counter[str] = Counter()
    about = [pl.col(role).is_null() for role in ("item", "kc") if role in frame]
    if frame["student"].null_count():
        blank = mapped(frame["correct"], trimmed).is_null()
        frame = frame.filter(~pl.all_horizontal(pl.col("student").is_null(), blank, *about))
    # Files that were joined end to end repeat their header.
    is_header = pl.col("student").is_in(table.header) & pl.col("correct").is_in(table.header)
    frame = without(frame, is_header, "repeated header", dropped)
    for reason in reasons:
        frame = without(frame, pl.col(reason), reason, dropped)
    frame = without(frame, pl.col("student").is_null(), "no student", dropped)
    if about:
        frame = without(frame, pl.all_horizontal(about), "no KC" if "kc" in frame else "no item", dropped)
    return frame, dropped


def checked_results(frame: pl.DataFrame, table: Table, max_score: float = 1.0) -> pl.Series:
    """The ``correct`` column from 0 to 1, or an error at the first cell that is not a result.

    Marks are out of the frame's ``out_of`` column, or else out of ``max_score``.
    """
    if "out_of" in frame:
        pairs = frame.select("correct", "out_of")
        out_of = number(pl.col("out_of").cast(pl.String))
        distinct = pairs.unique().with_columns(result=result(pl.col("correct").cast(pl.String), out_of))
        joined = pairs.join(distinct, pairs.columns, "left", nulls_equal=True, maintain_order="left")
        results = joined["result"]
    else:
        results = mapped(frame["correct"], lambda cells: result(cells, max_score)).cast(pl.Float32)
    if results.is_nan().any():
        faulty = frame.filter(results.is_nan()).row(0, named=True)
        item = f" for the item {faulty['item'][:40]!r}" if faulty.get("item") else ""
        top = str(faulty.get("out_of") or max_score).removesuffix(".0")
        raise KcgraphError(
            f"{table.name}, row {faulty['row']}: {faulty['correct'][:40]!r}{item} is not a result. A result "
            f"is a number from 0 to {top}, a percentage, or a word such as correct or false."
            + (" If full marks are more than 1, give --max-score." if top == "1" else "")
        )
    return results
