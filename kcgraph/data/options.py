"""What a user may say about how to read a log."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypedDict

from kcgraph.data.cells import CODE_VALUES, Marking
from kcgraph.data.table import TableSource
from kcgraph.data.times import DATE_ORDERS
from kcgraph.errors import KcgraphError
from kcgraph.wording import listed

ROLES = ("student", "name", "class", "quiz", "item", "kc", "correct", "out_of", "time", "code")

Codes: TypeAlias = str | float | Sequence[str | float] | None


class LogOptions(TypedDict, total=False):
    """The keyword arguments of every function that reads a log."""

    qmatrix: TableSource | None
    """The KCs of each item. They take the place of any in the log."""
    unordered: bool
    """The answers have no order, as in an exam."""
    columns: Mapping[str, str] | None
    """The file's name for a column, such as ``{"student": "Pupil"}``. An empty name means no such column."""
    kc_model: str | None
    """Which KC model of a DataShop file to use."""
    date_order: str | None
    """``dmy``, ``mdy`` or ``ymd``, for dates such as 01/02/03."""
    max_score: float | None
    """The mark for a right answer, where it is not 1."""
    right: Codes
    """The file's own code, or codes, for a right answer."""
    wrong: Codes
    """For a wrong answer."""
    partial: Codes
    """For half marks."""
    missing: Codes
    """For no answer."""
    encoding: str | None
    """The encoding of files that are neither Unicode nor Windows-1252."""


@dataclass(frozen=True)
class Settings:
    """``LogOptions`` once checked, as the formats see them."""

    has_qmatrix: bool
    tagged_items: Sequence[str]
    """The names that the Q-matrix gives to items."""
    unordered: bool
    columns: Mapping[str, str]
    kc_model: str | None
    date_order: str | None
    max_score: float | None
    marking: Marking
    encoding: str | None

    @classmethod
    def of(cls, options: LogOptions, tagged_items: Sequence[str] = ()) -> Settings:
        """Check the options."""
        columns, max_score = options.get("columns") or {}, options.get("max_score")
        date_order = options.get("date_order")
        if unknown := sorted(set(options) - set(LogOptions.__annotations__)):
            raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
        if unknown := sorted(set(columns) - set(ROLES)):
            raise KcgraphError(f"--column takes ROLE=NAME, and {unknown[0]!r} is none of {listed(ROLES)}.")
        if needed := [role for role in ("student", "correct") if columns.get(role) == ""]:
            raise KcgraphError(f"--column {needed[0]}= needs a column's name.")
        if date_order not in (None, *DATE_ORDERS):
            raise KcgraphError(f"The date order {date_order!r} is none of {listed(DATE_ORDERS)}.")
        if max_score is not None and not 0 < max_score < float("inf"):
            raise KcgraphError(f"--max-score must be a number above 0, not {max_score}.")
        return cls(
            has_qmatrix=options.get("qmatrix") is not None,
            tagged_items=tagged_items,
            unordered=options.get("unordered", False),
            columns=columns,
            kc_model=options.get("kc_model"),
            date_order=date_order,
            max_score=max_score,
            marking=Marking.of({meaning: _as_list(options.get(meaning)) for meaning in CODE_VALUES}),
            encoding=options.get("encoding"),
        )


def _as_list(codes: Any) -> list[object]:
    return [] if codes is None else list(codes) if isinstance(codes, list | tuple | set) else [codes]
