"""Long columns of text, handled through their few distinct values."""

from collections.abc import Callable

import numpy as np
import polars as pl

from kcgraph.arrays import Ints


def trimmed(cells: pl.Expr) -> pl.Expr:
    """Text with no spaces around it, and one form of accent and space; null where nothing is left."""
    plain = cells.str.normalize("NFC").str.replace_all("\xa0", " ").str.replace_all("[\0\u200b\ufeff]", "")
    return plain.str.strip_chars().replace("", None)


def factorised(cells: pl.Series) -> tuple[pl.Series, Ints]:
    """The distinct values as sorted text, with any null first, and each cell's index among them."""
    cells = categorical(cells)
    values = cells.unique()
    values = values.gather(values.cast(pl.String).arg_sort())
    index = _spread(pl.int_range(len(values), dtype=pl.Int32, eager=True), values, cells)
    return values.cast(pl.String), index.fill_null(0).to_numpy()


def mapped(cells: pl.Series, change: Callable[[pl.Expr], pl.Expr]) -> pl.Series:
    """``change`` applied to the text of every cell but the nulls. Text comes back as categorical."""
    cells = categorical(cells)
    values = cells.unique()
    before = values.cast(pl.String)
    after = before.to_frame("cell").select(change(pl.col("cell"))).to_series()
    if after.dtype == pl.Boolean and not after.any() and not cells.has_nulls():
        return pl.repeat(False, len(cells), eager=True)
    if after.dtype != pl.String:
        return _spread(after, values, cells)
    return cells if after.equals(before) else _spread(categorical(after), values, cells)


def categorical(cells: pl.Series) -> pl.Series:
    """A column of any type as categories of text."""
    return cells if cells.dtype == pl.Categorical else cells.cast(pl.String).cast(pl.Categorical)


def _spread(values: pl.Series, distinct: pl.Series, cells: pl.Series) -> pl.Series:
    """For each cell, the value that stands beside its category in ``distinct``; null for a null."""
    codes = distinct.to_physical().drop_nulls().to_numpy()
    if not len(codes):
        return values.clear(len(cells)).alias(cells.name)
    place = np.zeros(codes.max() + 1, np.uint32)
    place[codes] = distinct.is_not_null().arg_true().to_numpy()
    return values.gather(place).gather(cells.to_physical()).alias(cells.name)
