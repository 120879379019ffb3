"""Work on a long column through its few distinct values, so that text is handled once per value."""

from collections.abc import Callable

import numpy as np
import polars as pl

from kcgraph.arrays import Ints


def factorised(cells: pl.Series) -> tuple[pl.Series, Ints]:
    """The distinct values as sorted text, with any null first, and each cell's index among them."""
    cells = cells if cells.dtype == pl.Categorical else cells.cast(pl.String).cast(pl.Categorical)
    distinct = cells.unique()
    values = distinct.cast(pl.String)
    rank = values.arg_sort()
    distinct_codes = _codes(distinct.gather(rank))
    index = np.zeros(distinct_codes.max(initial=0) + 1, np.int32)
    index[distinct_codes] = np.arange(len(values))
    return values.gather(rank), index[_codes(cells)]


def mapped(cells: pl.Series, change: Callable[[pl.Expr], pl.Expr]) -> pl.Series:
    """``change`` applied to every cell of a categorical column. Text comes back as categorical."""
    before = cells.unique().cast(pl.String)
    if before.equals(before.to_frame("cell").select(change(pl.col("cell"))).to_series()):
        return cells.cast(pl.Categorical)
    values, index = factorised(cells)
    after = values.to_frame("cell").select(change(pl.col("cell"))).to_series()
    return (after.cast(pl.Categorical) if after.dtype == pl.String else after).gather(index).alias(cells.name)


def _codes(cells: pl.Series) -> Ints:
    """Category numbers from 1, with 0 for null."""
    return (cells.to_physical() + 1).fill_null(0).to_numpy()
