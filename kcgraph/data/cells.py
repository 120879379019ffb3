"""Cells: long columns of text, and how people write that an answer was right, wrong or missing."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from kcgraph.arrays import Ints
from kcgraph.data.names import words
from kcgraph.errors import KcgraphError
from kcgraph.wording import printable

RIGHT = words("""true, t, yes, y, correct, right, pass, passed, success, complete, ✓, ✔, ✅, ☑, √, wahr, vrai,
    verdadero, verdadeiro, vero, waar, ja, oui, sí, si, sim, richtig, juste, correcto, correcta, correto,
    certo, corretto, giusto, goed, верно, истина, 正确, 对, 正解""")
WRONG = words("""false, f, no, n, incorrect, wrong, fail, failed, failure, incomplete, hint, ✗, ✘, ✖, ❌,
    falsch, faux, falso, onwaar, nein, non, nee, não, incorrecto, incorrecta, incorreto, errado, sbagliato,
    fout, неверно, ложь, 错误, 错, 不正解""")
BLANK = ("", *words("-, --, \N{EN DASH}, \N{EM DASH}, ., ?, na, n/a, #n/a, <na>, nan, nat, null, none, \\n"))
NOT_GIVEN = words("""absent, abs, abs., ab, absence, away, ill, sick, ex, exc, excused, exempt, missing,
    skipped, omitted, not attempted, not submitted, not taken, dns, dna, ungraded, not graded, not yet graded,
    requires grading, #div/0!, krank, fehlt, gefehlt, abwesend, entschuldigt, absente, ausente, aus, faltou,
    assente, afwezig, ziek, 缺考, 欠席, 결석""")
CODE_VALUES = {"right": 1.0, "wrong": 0.0, "partial": 0.5, "missing": None}

_USUAL_CODES = (7, 8, 9, 77, 88, 96, 97, 98, 99, 999, 9999)
_WORDS = dict.fromkeys(RIGHT, 1.0) | dict.fromkeys(WRONG, 0.0)


def trimmed(cells: pl.Expr) -> pl.Expr:
    """Text with no spaces around it, and one form of accent and space; null where nothing is left."""
    plain = cells.str.normalize("NFC").str.replace_all("\xa0", " ").str.replace_all("[\0\u200b\ufeff]", "")
    return plain.str.strip_chars().replace("", None)


def distinct(cells: pl.Series) -> pl.Series:
    """The different values as they first come, which Polars finds faster than in any order."""
    return cells.unique(maintain_order=True)


def factorised(cells: pl.Series, values: pl.Series | None = None) -> tuple[pl.Series, Ints]:
    """The cells' distinct values, or these, as sorted text with any null first; and each cell's index."""
    cells = categorical(cells)
    values = distinct(cells) if values is None else categorical(values)
    values = values.gather(values.cast(pl.String).arg_sort())
    index = _spread(pl.int_range(len(values), dtype=pl.Int32, eager=True), values, cells)
    return values.cast(pl.String), index.fill_null(0).to_numpy()


def mapped(cells: pl.Series, change: Callable[[pl.Expr], pl.Expr]) -> pl.Series:
    """``change`` applied to the text of every cell but the nulls. Text comes back as categorical."""
    cells = categorical(cells)
    values = distinct(cells)
    before = values.cast(pl.String)
    after = before.to_frame("cell").select(change(pl.col("cell"))).to_series()
    if after.dtype == pl.Boolean and not after.any() and not cells.has_nulls():
        return pl.repeat(False, len(cells), eager=True)
    if after.dtype != pl.String:
        return _spread(after, values, cells)
    return cells if after.equals(before) else _spread(categorical(after), values, cells)


def categorical(cells: pl.Series) -> pl.Series:
    """A column of any type as categories of text."""
    if cells.dtype == pl.Categorical:
        return cells
    if cells.dtype.is_integer() and cells.count():
        lowest, highest = pl.Series([cells.min(), cells.max()], dtype=pl.Int128)
        # Small numbers are each written out once.
        if lowest >= 0 and highest < len(cells) // 4:
            return categorical(pl.int_range(highest + 1, eager=True)).gather(cells).alias(cells.name)
    return cells.cast(pl.String).cast(pl.Categorical)


def _spread(values: pl.Series, keys: pl.Series, cells: pl.Series) -> pl.Series:
    """For each cell, the value that stands beside its category in ``keys``; null for a null."""
    codes = keys.to_physical().drop_nulls().to_numpy()
    if not len(codes):
        return values.clear(len(cells)).alias(cells.name)
    place = np.zeros(codes.max() + 1, np.uint32)
    place[codes] = keys.is_not_null().arg_true().to_numpy()
    return values.gather(place).gather(cells.to_physical()).alias(cells.name)


def number(cells: pl.Expr) -> pl.Expr:
    """A small number, with a decimal point or comma; null where the text is not one."""
    return _plain(cells).str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def is_blank(cells: pl.Expr) -> pl.Expr:
    """Whether a cell is empty, or is a program's way to write that."""
    return cells.str.strip_chars().str.to_lowercase().is_in(BLANK).fill_null(True)


def _plain(cells: pl.Expr) -> pl.Expr:
    """Less the apostrophe that guards a cell from a spreadsheet, and the mark that makes a tick an emoji."""
    text = cells.str.strip_chars().str.strip_prefix("'").str.strip_suffix("\ufe0f")
    return (
        text.str.replace(r"(\d)½", "${1}.5").str.replace("½", "0.5").str.normalize("NFKC").str.to_lowercase()
    )


def _spelling(cells: pl.Expr) -> pl.Expr:
    """One spelling of a code, so that 2 is 2.0."""
    return pl.coalesce(number(cells).cast(pl.String), _plain(cells))


@dataclass(frozen=True)
class Marking:
    """How cells become results."""

    codes: Mapping[str, float | None] = field(default_factory=dict)
    """What the user has declared, by ``_spelling``. None is missing."""

    @classmethod
    def of(cls, declared: Mapping[str, Iterable[object]]) -> Marking:
        """From the codes for each key of ``CODE_VALUES``."""
        codes: dict[str, float | None] = {}
        for meaning, given in declared.items():
            for code in given:
                spelling = pl.select(_spelling(pl.lit(str(code)))).item()
                if codes.setdefault(spelling, CODE_VALUES[meaning]) != CODE_VALUES[meaning]:
                    raise KcgraphError(f"The code {code!r} is given two meanings.")
        return cls(codes)

    def is_missing(self, cells: pl.Expr) -> pl.Expr:
        """Whether a cell has no result."""
        usual = _plain(cells).is_in((*BLANK, *NOT_GIVEN)).fill_null(True)
        if not self.codes:
            return usual
        declared = {code: value is None for code, value in self.codes.items()}
        return _spelling(cells).replace_strict(declared, default=usual, return_dtype=pl.Boolean)

    def result(self, cells: pl.Expr, out_of: pl.Expr | float = 1.0) -> pl.Expr:
        """From 0 (wrong) to 1 (right). Null where the result is missing, and NaN where it is not a result."""
        text, mark = _plain(cells), number(cells)
        if any(value == 1 and code != "1.0" and code[-1:].isdigit() for code, value in self.codes.items()):
            # Where another number is right, 1 may well be wrong.
            mark = pl.when(mark == 0).then(mark)
        share = pl.coalesce(
            mark / out_of,
            text.replace_strict(_WORDS, default=None, return_dtype=pl.Float64),
            number(text.str.extract(r"^(.+)%$")) / 100,
            number(text.str.extract(r"^([^/]+)/[^/]+$")) / number(text.str.extract(r"^[^/]+/([^/]+)$")),
        )
        if self.codes:
            share = _spelling(cells).replace_strict(self.codes, default=share, return_dtype=pl.Float64)
        checked = pl.when(share.is_between(0, 1)).then(share).otherwise(float("nan"))
        return pl.when(~self.is_missing(cells)).then(checked).cast(pl.Float32)


def advice(cell: str, cells: pl.DataFrame, is_wide: bool) -> str:
    """What to do about a cell that is not a result, given its log's distinct ``item, correct, out_of``."""
    marks = cells.with_columns(mark=number(pl.col("correct").cast(pl.String)))
    is_odd = pl.col("correct") == cell
    mark, out_of = marks.filter(is_odd).select("mark", "out_of").row(0)
    flag = "=" + shlex.quote(printable(cell[:40]))
    declare = f"say what it means with --right{flag}, --wrong{flag}, --partial{flag} or --missing{flag}"
    if is_wide and 2 * marks["mark"].null_count() > len(marks) and len(cell) == 1:
        return f"If it is a response, add a row named Key with the right ones. If it is a code, {declare}."
    if mark is None or not 0 < mark < float("inf"):
        return f"If it is a code, {declare}."
    if out_of is not None:
        return f"It is more than the full mark of {out_of:g}. Correct it or, if it is a code, {declare}."
    values = set(marks["mark"].drop_nulls())
    looks_coded = len(values) <= 2 and 0 not in values
    looks_coded |= 1 in values and all(value <= 1 or value in _USUAL_CODES for value in values)
    if looks_coded:
        return f"It looks like a code: {declare}. Do so for each code that is not 1 for right or 0 for wrong."
    tops = marks.group_by("item").agg(pl.col("mark").max())["mark"].drop_nulls()
    each = "a row that starts with 'Out of'" if is_wide else "a column named out_of"
    if (tops <= max(values) / 2).any() and (is_wide or (tops > 1).sum() > 1):
        return (
            f"The items seem to have different full marks: give them in {each}, or in a Max column of the "
            f"Q-matrix. If it is a code instead, {declare}."
        )
    return (
        f"If these are marks, give the full mark with --max-score N (the highest here is {max(values):g}) "
        f"or, if it differs among the items, in {each}. If it is a code instead, {declare}."
    )
