"""What every format turns its table into, on the way to a ``Log``: a frame of answers, and its record."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import polars as pl

from kcgraph.data import limits
from kcgraph.data.cells import advice, categorical, distinct, mapped, number, trimmed
from kcgraph.data.options import Settings
from kcgraph.data.table import Table
from kcgraph.data.tags import kc_lists
from kcgraph.data.text import SMALL_BYTES, Text
from kcgraph.data.times import quick_reading
from kcgraph.errors import KcgraphError
from kcgraph.wording import listed

Roles = Mapping[str, pl.Expr | None]
Pool = Callable[[Any, Callable[[list[Any]], Any]], Any]
"""Given a summary of some answers and a way to combine a list of such, gives that of the whole log."""

_SUMMARY = r"(?i)^((class|grand|overall) )?(total|average)$"
_LABELS = ("student", "name", "class", "quiz", "item", "kc", "kc_name", "text", "correct")


class NotALogError(KcgraphError):
    """A table holds no answers that kcgraph understands. In a folder or workbook it is left out."""


class NeedsEveryRowError(Exception):
    """A log cannot be read in pieces. The message is a clause that says why."""


@dataclass
class Part:
    """One table of a log."""

    name: str
    """What messages call it."""
    columns: dict[str, str]
    """The column of each role."""
    format: str = "log"
    label: str = ""
    """Its short name as a quiz or a class."""
    date: str | None = None
    """A date in a title above it."""
    origin: Literal["user", "folder", "sheet"] = "user"
    """What gave it its place among the parts."""
    is_numbered: bool = False
    """Whether its students have no ids, and are numbered by their place."""
    is_sequence: bool = False
    """Whether its format promises that the answers are in order."""
    has_semicolons: bool = False
    item_order: tuple[str, ...] = ()
    """The items from left to right, in a table that has a column for each."""
    has_item_ids: bool = False
    """Whether the names of those columns hold beyond this table, as Q1 does not."""


def _alone(summary: Any, _combine: object) -> Any:
    return summary


@dataclass(eq=False)
class Answers:
    """Answers in file order, with what has been dropped and assumed so far. Each step changes it in place.

    On a cluster the frame has only some of the log's rows (see ``pieces.py``), and a step must still decide
    as it would on all of them.
    """

    frame: pl.DataFrame
    """``row`` and a column for each role, as text until a step reads it; of several tables, ``part``."""
    parts: list[Part] = field(default_factory=list)
    dropped: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    ordered: bool = True
    dated: bool = False
    kc_names: dict[str, str] = field(default_factory=dict)
    item_texts: dict[str, str] = field(default_factory=dict)
    item_quizzes: dict[str, str] = field(default_factory=dict)
    student_names: dict[str, str] = field(default_factory=dict)
    student_classes: dict[str, str] = field(default_factory=dict)
    item_kcs: Mapping[str, str] | None = None
    """Each item's KCs, where they take the place of the ``kc`` column."""
    students: pl.Series = field(default_factory=pl.Series)
    """The sorted ids, once ``student`` is an index into them."""
    pool: Pool = _alone
    """Once the answers are sorted, whatever is concluded from several students goes through this."""
    is_excerpt: bool = False
    """Whether some files have only the rows that stand for the others. See ``need_every_row``."""

    def __sizeof__(self) -> int:
        """Dask goes by this when it chooses between moving answers and moving a task."""
        return int(self.frame.estimated_size())

    @property
    def name(self) -> str:
        """What messages call the log."""
        return self.parts[0].name if len(self.parts) == 1 else f"The log in {len(self.parts)} parts"

    @property
    def is_wide(self) -> bool:
        """Whether every part has a column for each item."""
        return bool(self.parts) and all(part.item_order for part in self.parts)

    @property
    def is_one_paper(self) -> bool:
        """Whether the parts all go by one name, as one file does, or one test of several classes."""
        return len({part.label for part in self.parts}) == 1

    def part_at(self, at: int) -> Part:
        """The part that a row of the frame comes from."""
        return self.parts[self.frame["part"][at] if "part" in self.frame else 0]

    def place(self, at: int) -> str:
        """The file and row behind a row of the frame, for a message."""
        return f"{self.part_at(at).name}, row {self.frame['row'][at]}"

    def drop(self, unwanted: pl.Expr | pl.Series, reason: str) -> None:
        """Leave some rows out, and count them."""
        mask = self.frame.select(unwanted).to_series().fill_null(False)
        if rows := self.total(mask.sum()):
            self.dropped[reason] += rows
            self.change_columns(lambda cells: cells.filter(~mask))

    def change_columns(self, change: Callable[[pl.Series], pl.Series]) -> None:
        """Change each column and let the old one go, so that there are never two whole frames."""
        columns, self.frame = self.frame.get_columns(), pl.DataFrame()
        self.frame = pl.DataFrame([change(columns.pop(0)) for _ in range(len(columns))])

    def put(self, *columns: pl.Expr | pl.Series, **named: pl.Expr | pl.Series) -> None:
        """Add columns to the frame, or replace them."""
        self.frame = self.frame.with_columns(*columns, **named)

    def remove(self, *columns: str) -> None:
        """Take these columns from the frame, where it has them."""
        self.frame = self.frame.drop(columns, strict=False)

    def forget(self, role: str) -> None:
        """Take a column from the frame and from the record of what was read."""
        self.remove(role)
        for part in self.parts:
            part.columns.pop(role, None)

    def need_every_row(self, reason: str) -> None:
        """A step must call this before it counts or compares rows that an excerpt would lack."""
        if self.is_excerpt:
            raise NeedsEveryRowError(reason)

    def totals(self, *counts: Any) -> list[int]:
        """Some counts in the frame, added up over the whole log."""
        return self.pool(np.array(counts, np.int64), sum).tolist()

    def total(self, count: Any) -> int:
        """One of the ``totals``."""
        return self.totals(count)[0]

    def distinct(self, *columns: str) -> pl.DataFrame:
        """The different rows of some columns in the whole log, as they first come."""
        return self.pool(distinct_rows(self.frame.select(columns)), distinct_in_all)

    def lookup(self, key: str, value: str) -> dict[str, str]:
        """The last ``value`` that each ``key`` has."""
        if key not in self.frame or value not in self.frame:
            return {}
        return dict(
            self.frame.select(key, value).drop_nulls().unique(keep="last", maintain_order=True).rows()
        )


def distinct_rows(frame: pl.DataFrame) -> pl.DataFrame:
    """The different rows, as they first come."""
    if frame.width == 1:
        return distinct(frame.to_series()).to_frame()
    return frame.lazy().unique(maintain_order=True).collect(engine="streaming")


def distinct_in_all(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """The different rows of several frames."""
    return distinct_rows(pl.concat(frames))


def selected(table: Table, settings: Settings, roles: Roles, drop: Mapping[str, pl.Expr]) -> Answers:
    """These roles for each row of a table, and a column for each reason to ``drop`` a row.

    The user's own ``columns`` override the roles.
    """
    chosen = _with_user_columns(table, settings, roles)
    labels = [role for role in _LABELS if role in chosen]
    part = Part(table.name, {role: _header_of(table, cells) for role, cells in chosen.items()})
    part.has_semicolons = isinstance(table.body, Text) and table.body.separator == ";"
    columns = chosen | {role: _as_label(table, chosen[role]) for role in labels} | dict(drop)
    answers = Answers(_select(table, columns, part), [part], notes=list(table.notes))
    answers.change_columns(pl.Series.rechunk)
    for role in labels:
        answers.put(categorical(answers.frame[role]))
        names = distinct(answers.frame[role]).cast(pl.String)
        if role != "text":
            _refuse_runaway_cells(answers, role, names, table)
        if not pl.select(trimmed(pl.lit(names))).to_series().equals(names):
            answers.put(mapped(answers.frame[role], trimmed))
    return answers


def _as_label(table: Table, cells: pl.Expr) -> pl.Expr:
    """Categories, or else a column of whole numbers, of which ``categorical`` makes them sooner."""
    for at in positions_in(cells):
        if table.dtypes[at].is_integer() and cells.meta.eq(table.text(at)):
            return pl.col(f"c{at}")
    return cells.cast(pl.Categorical)


def _select(table: Table, columns: dict[str, pl.Expr], part: Part) -> pl.DataFrame:
    """A large file's times are read on the way in if they can be, since their text would fill the memory."""
    if "time" in columns and isinstance(table.body, Text) and table.body.size > SMALL_BYTES:
        first = table.select(1000, time=columns["time"])["time"].drop_nulls()
        if (times := quick_reading(columns["time"], first, part.has_semicolons)) is not None:
            with suppress(KcgraphError):
                return table.select(**columns | {"time": times})
    return table.select(**columns)


def _with_user_columns(table: Table, settings: Settings, roles: Roles) -> dict[str, pl.Expr]:
    """The roles that have a column. The user's choice holds, though a date keeps its clock."""
    chosen = dict(roles)
    for role, name in settings.columns.items():
        if not name or role != "time" or table.position(name) not in positions_in(chosen.get(role)):
            chosen[role] = table.required(name) if name else None
    unwanted = {"time"} if settings.unordered else set()
    unwanted |= {"kc_name"} if "kc" in settings.columns else set()
    unwanted |= {"order"} if settings.columns.get("time") == "" else set()
    return {role: cells for role, cells in chosen.items() if cells is not None and role not in unwanted}


def positions_in(cells: pl.Expr | None) -> list[int]:
    """The columns of a table that an expression reads."""
    roots = [] if cells is None else cells.meta.root_names()
    return list(dict.fromkeys(int(name[1:]) for name in roots if name != "row"))


def _header_of(table: Table, cells: pl.Expr) -> str:
    return " + ".join(table.header[at] or f"column {at + 1}" for at in positions_in(cells))


def _refuse_runaway_cells(answers: Answers, role: str, names: pl.Series, table: Table) -> None:
    """A name is short, and holds no rows of its own, as it does between two stray quotation marks."""
    limits.refuse_long_names(names, role, table.name)
    if isinstance(table.body, Text):
        marks = names.str.count_matches(table.body.separator, literal=True)
        runaway = names.filter(names.str.contains("\n") & (marks >= max(len(table.header) - 1, 2)))
        if len(runaway):
            at = answers.frame[role].is_in(runaway.implode()).arg_true()[0]
            raise KcgraphError(
                f"{answers.place(at)}: a quotation mark opens a cell that takes in the rows below. Remove it."
            )


def long_answers(
    table: Table, settings: Settings, roles: Roles, drop: Mapping[str, pl.Expr] | None = None
) -> Answers:
    """The answers in a table that has a row for each. ``drop`` gives the other rows, by reason.

    Beside the user's roles there are ``kc_name``, an item's ``text``, and ``order``: a number that tells a
    student's answers apart.
    """
    drop = drop or {}
    kcs = _with_user_columns(table, settings, roles).get("kc")
    if kcs is not None and not settings.has_qmatrix and _may_be_free_text(table, kcs):
        _refuse_free_text(table, kcs)
    answers = selected(table, settings, roles, drop)
    found = answers.frame.columns
    nobody = pl.all_horizontal(pl.col(role).is_null() for role in ("student", "name") if role in found)
    about = [pl.col(role).is_null() for role in ("item", "kc") if role in found]
    if answers.frame["student"].null_count():
        answers.frame = answers.frame.filter(~pl.all_horizontal(nobody, pl.col("correct").is_null(), *about))
        _fill_merged_students(answers)
    # Files that were joined end to end repeat their header.
    if (is_header := mapped(answers.frame["correct"], lambda cells: cells.is_in(table.header))).any():
        answers.drop(pl.col("student").is_in(table.header) & is_header, "repeated header")
    for reason in drop:
        answers.drop(pl.col(reason), reason)
    answers.drop(nobody, "no student")
    answers.drop(
        mapped(answers.frame["student"], lambda cells: cells.str.contains(_SUMMARY)), "not a student"
    )
    if about:
        answers.drop(pl.all_horizontal(about), "no KC" if "kc" in found else "no item")
    drop_missing(answers, settings)
    mark_against_key(answers)
    answers.kc_names = answers.lookup("kc", "kc_name")
    if "out_of" in found:
        answers.put(mapped(answers.frame["out_of"], number))
    answers.remove("kc_name", *drop)
    return answers


def _fill_merged_students(answers: Answers) -> None:
    """Merged cells, and pivot tables, name each student once, on the first of their rows."""
    student = answers.frame["student"]
    is_named_once = student.n_unique() - 1 == student.count() <= student.null_count()
    if "name" in answers.frame:
        is_named_once &= answers.frame["name"].count() <= student.count()
    if is_named_once and student.count() and student[0] is not None:
        block = pl.col("student").is_not_null().cum_sum()
        answers.put(pl.col("^(student|name|class)$").first().over(block))
        answers.notes.append("A row with no student belongs to the student above, as under a merged cell.")


def _may_be_free_text(table: Table, cells: pl.Expr) -> bool:
    return any(len(set(table.sample[at])) > 250 for at in positions_in(cells))


def _refuse_free_text(table: Table, cells: pl.Expr) -> None:
    """A look at the first rows, so that the wrong column is refused before a long file is read."""
    sample = table.select(2 * limits.MAX_KCS, kc=cells)["kc"].unique(maintain_order=True)
    # Cells that list several KCs are many, though their KCs are few.
    firsts = sample.to_frame().select(kc_lists(pl.col("kc")).list.first().str.extract(r"^([^,;|]*)"))
    limits.refuse_too_many_kcs(firsts["kc"].drop_nulls().unique(maintain_order=True))


def drop_missing(answers: Answers, settings: Settings) -> None:
    """Leave out the rows that have no result."""
    if "" in settings.marking.codes:
        answers.put(pl.col("correct").fill_null(""))
    answers.drop(mapped(answers.frame["correct"], settings.marking.is_missing).fill_null(True), "no result")


def mark_against_key(answers: Answers) -> None:
    """Where there is a ``key``, take ``correct`` for a response, and mark it."""
    if "key" not in answers.frame:
        return
    response, key = (trimmed(pl.col(role).cast(pl.String)).str.to_lowercase() for role in ("correct", "key"))
    same = pl.coalesce(number(response) == number(key), response == key)
    answers.put(correct=pl.coalesce(same.cast(pl.String), response).cast(pl.Categorical))
    answers.remove("key")
    answers.notes.append("Responses were marked against the key.")


def read_results(answers: Answers, settings: Settings) -> None:
    """Turn ``correct`` into a number from 0 to 1, or stop at the first cell that is not a result."""
    frame, top = answers.frame, settings.max_score or 1.0
    if "out_of" in frame:
        answers.drop(pl.col("out_of") == 0, "worth no marks")
        pairs = answers.frame.select("correct", "out_of")
        share = settings.marking.result(pl.col("correct").cast(pl.String), pl.col("out_of").fill_null(top))
        marked = pairs.unique().with_columns(result=share)
        results = pairs.join(marked, pairs.columns, "left", nulls_equal=True, maintain_order="left")["result"]
    else:
        results = mapped(frame["correct"], lambda cells: settings.marking.result(cells, top)).cast(pl.Float32)
    if results.is_nan().any():
        _refuse_result(answers, results.is_nan().arg_true()[0], settings)
    answers.put(correct=results)
    answers.remove("out_of")


def _refuse_result(answers: Answers, at: int, settings: Settings) -> None:
    blank = {"item": pl.lit(None, pl.String), "out_of": pl.lit(None, pl.Float64)}
    frame = answers.frame.with_columns(**{role: blank[role] for role in blank if role not in answers.frame})
    frame = frame.select(
        "item", "correct", pl.col("out_of").fill_null(pl.lit(settings.max_score, pl.Float64))
    )
    item, cell, _ = frame.row(at)
    cells = pl.concat([frame[at], frame.unique()])
    where = f" for the item {item[:60]!r}" if item else ""
    raise KcgraphError(
        f"{answers.place(at)}: {cell[:40]!r}{where} is not a result. "
        + advice(cell, cells, is_wide=bool(answers.part_at(at).item_order))
    )


def joined(every: Sequence[Answers]) -> Answers:
    """The answers of several tables as one."""
    if len(every) == 1:
        return every[0]
    frames = [answers.frame.with_columns(part=pl.lit(at, pl.UInt32)) for at, answers in enumerate(every)]
    for role in ("time", "order"):
        if len({frame[role].dtype for frame in frames if role in frame}) > 1:
            frames = [frame.cast({role: pl.String}) if role in frame else frame for frame in frames]
    return Answers(
        pl.concat(frames, how="diagonal"),
        [answers.parts[0] for answers in every],
        sum((answers.dropped for answers in every), Counter()),
        [note for answers in every for note in answers.notes],
        ordered=all(answers.ordered for answers in every),
        kc_names={kc: name for answers in every for kc, name in answers.kc_names.items()},
        is_excerpt=any(answers.is_excerpt for answers in every),
    )


def unread_note(table: Table, unread: Sequence[int], hint: str = "") -> list[str]:
    """A note on the columns that were left out and are not blank, if there are any."""
    names = dict.fromkeys(table.header[at] or f"column {at + 1}" for at in unread if table.sample[at])
    return [f"These columns were not read: {listed(names, 8)}.{hint}"] if names else []
