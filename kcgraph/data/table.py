"""The one table reader: CSV, TSV, xlsx, parquet and data frames, as people save them."""

from __future__ import annotations

import os
import re
import zipfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import median_high
from typing import TYPE_CHECKING, Any, TypeAlias, Union
from xml.etree.ElementTree import ParseError

import numpy as np
import polars as pl

from kcgraph.data import limits
from kcgraph.data.cells import trimmed
from kcgraph.data.log import KC_SEPARATOR
from kcgraph.data.names import PERSON, key_of
from kcgraph.data.text import HEAD_ROWS, SMALL_BYTES, Text, read_text
from kcgraph.errors import KcgraphError
from kcgraph.files import PathLike, unescaped
from kcgraph.wording import listed

if TYPE_CHECKING:
    import pandas as pd

TableSource: TypeAlias = Union[PathLike, pl.DataFrame, pl.LazyFrame, "pd.DataFrame"]

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")

_SAMPLE_ROWS = 500
_BARE_CELL = re.compile(r"([01]([.,]\d*)?|-\d+|true|false|na|nan|)", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Table:
    """Cells under a header. Columns go by position, since headers may repeat or be blank."""

    name: str
    """What messages call this table."""
    header: tuple[str, ...]
    body: pl.LazyFrame | Text
    """The rows under the header in columns ``c0, c1, ...``, or the whole of a text file."""
    header_row: int = 0
    """The header's row number, counted from 1 as in a spreadsheet; 0 in a data frame."""
    path: Path | None = None
    sheet: str = ""
    """The sheet's name, in a workbook that has several."""
    titles: Sequence[Sequence[str]] = ()
    """The rows above the header."""
    notes: tuple[str, ...] = ()

    @cached_property
    def keys(self) -> tuple[str, ...]:
        """The header, as ``key_of`` spells it."""
        return tuple(map(key_of, self.header))

    def find_all(self, *names: str, among: Collection[int] | None = None) -> list[int]:
        """The positions of the columns with these names, in any case or spacing, best name first."""
        rank = {key_of(name): at for at, name in reversed(list(enumerate(names)))}
        found = [
            at
            for at, key in enumerate(self.keys)
            if key in rank and (key or self.header[at] in names) and (among is None or at in among)
        ]
        return sorted(found, key=lambda at: (rank[self.keys[at]], self.header[at] not in names))

    def find(self, *names: str, among: Collection[int] | None = None) -> int | None:
        """The first of ``find_all``, or None."""
        return next(iter(self.find_all(*names, among=among)), None)

    def position(self, *names: str) -> int:
        """As ``find``, with an error if there is none."""
        position = self.find(*names)
        if position is None:
            wanted = " or ".join(map(repr, names[:2]))
            raise KcgraphError(f"{self.name} has no column {wanted}. Its columns are {listed(self.header)}.")
        return position

    def has(self, *names: str) -> bool:
        """Whether all of these are columns."""
        return all(self.find(name) is not None for name in names)

    @cached_property
    def dtypes(self) -> list[pl.DataType]:
        """The type of each column: text, except in a data frame or a parquet file."""
        if isinstance(self.body, Text):
            return [pl.String()] * len(self.header)
        return self.body.collect_schema().dtypes()

    def text(self, position: int) -> pl.Expr:
        """A column as text. A whole number has no decimal point, even where a data frame holds a float."""
        cells, dtype = pl.col(f"c{position}"), self.dtypes[position]
        if dtype.is_float():
            return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        if dtype == pl.List:
            return cells.cast(pl.List(pl.String)).list.join(KC_SEPARATOR)
        if dtype == pl.Duration:
            return cells.dt.total_seconds().cast(pl.String)
        return cells if dtype == pl.String else cells.cast(pl.String)

    def column(self, *names: str, among: Collection[int] | None = None) -> pl.Expr | None:
        """As ``text``, for the first of these names that is a column."""
        position = self.find(*names, among=among)
        return None if position is None else self.text(position)

    def required(self, *names: str) -> pl.Expr:
        """As ``column``, with an error if there is none."""
        return self.text(self.position(*names))

    def joined(self, positions: Iterable[int], separator: str) -> pl.Expr | None:
        """Some columns as one, or None if there are none."""
        columns = [self.text(position) for position in positions]
        if len(columns) > 1:
            return pl.concat_str(columns, separator=separator, ignore_nulls=True)
        return columns[0] if columns else None

    @cached_property
    def headerless(self) -> bool:
        """Whether the first row of a file already holds results."""
        return self.header_row > 0 and _holds_results(self.header)

    @cached_property
    def _rows(self) -> pl.LazyFrame:
        return self._first_rows(None)

    def _first_rows(self, limit: int | None) -> pl.LazyFrame:
        """``row``, the columns and, in text, one more that has to be blank."""
        if len(self.header) > limits.MAX_COLUMNS:
            raise KcgraphError(f"{self.name} has too many columns: the limit is {limits.MAX_COLUMNS:,}.")
        skipped = self.header_row - self.headerless
        body = (
            self.body.frame(skipped, len(self.header) + 1, limit)
            if isinstance(self.body, Text)
            else self.body
        )
        return body.slice(0, limit).with_row_index("row", skipped + 1)

    def select(self, limit: int | None = None, /, **columns: pl.Expr) -> pl.DataFrame:
        """``row`` and these expressions, for all rows of data or only for the first ``limit``."""
        spills = pl.lit(False)
        if isinstance(self.body, Text):
            spills = pl.col(f"c{len(self.header)}").str.strip_chars().ne("").fill_null(False)
        is_small_text = isinstance(self.body, Text) and self.body.size <= SMALL_BYTES
        rows = self._first_rows(limit) if limit and not is_small_text else self._rows
        try:
            frame = rows.slice(0, limit).select("row", spills=spills, **columns).collect()
        except pl.exceptions.PolarsError as error:
            cause = str(error).splitlines()[0][:80]
            raise KcgraphError(f"{self.name} cannot be read: {cause}.") from None
        if isinstance(self.body, Text) and frame["spills"].any():
            raise KcgraphError(
                f"{self.name}, row {frame['row'].filter(frame['spills'])[0]}: there are more cells than the "
                f"header's {len(self.header)}. A cell that holds {self.body.separator!r} needs quotation "
                "marks around it."
            )
        return frame.drop("spills")

    def unguarded(self, cells: pl.Expr) -> pl.Expr:
        """Text as it was before ``write_csv`` guarded it from spreadsheets."""
        return cells if self.path is None else unescaped(cells)

    def labels(self, positions: Mapping[str, int | None], limit: int | None = None) -> pl.DataFrame:
        """``row`` and these columns, trimmed and unguarded, in the rows that fill any. None is all null."""
        columns = {
            name: pl.lit(None, pl.String) if at is None else self.unguarded(trimmed(self.text(at)))
            for name, at in positions.items()
        }
        return self.select(limit, **columns).filter(pl.any_horizontal(pl.exclude("row").is_not_null()))

    def cells(self, limit: int | None = None) -> pl.DataFrame:
        """``row`` and every column (``c0, c1, ...``) as trimmed text, without the empty rows."""
        frame = self.select(limit, **{f"c{at}": self.text(at) for at in range(len(self.header))})
        # As one column, since an expression for each is slow in a wide table.
        stacked = frame.drop("row").unpivot().select(trimmed(pl.col("value"))).to_series()
        columns = [
            stacked.slice(at * len(frame), len(frame)).alias(f"c{at}") for at in range(frame.width - 1)
        ]
        filled = stacked.is_not_null().to_numpy().reshape(len(columns), len(frame)).sum(axis=0) > 0
        return pl.DataFrame([frame["row"], *columns]).filter(filled)

    @cached_property
    def grid(self) -> pl.DataFrame:
        """All the ``cells``, read once."""
        return self.cells()

    @cached_property
    def sample(self) -> list[list[str]]:
        """For each column, the cells of the first rows that are not blank."""
        return [[cell for cell in cells.to_list() if cell] for cells in self.cells(_SAMPLE_ROWS).drop("row")]

    def share(self, position: int, pattern: str) -> float:
        """The share of a column's first cells in which the pattern is found."""
        cells, search = self.sample[position], re.compile(pattern).search
        return sum(search(cell) is not None for cell in cells) / max(len(cells), 1)


def read_columns(source: TableSource, required: Sequence[str], optional: Sequence[str] = ()) -> pl.DataFrame:
    """The ``labels`` in these columns of a small table. Absent ``optional`` columns are left out."""
    table = read_table(source, known=[*required, *optional])
    return table.labels({name: table.position(name) for name in [*required, *filter(table.has, optional)]})


def read_table(source: TableSource, known: Collection[str] = (), encoding: str | None = None) -> Table:
    """The table in a file or data frame. ``known`` column names help to find its sheet and header."""
    keys = set(map(key_of, known))
    tables = read_tables(source, known, encoding)
    return max(tables, key=lambda table: (_known_count(table.header, keys), len(table.header) > 1))


def read_tables(source: TableSource, known: Collection[str] = (), encoding: str | None = None) -> list[Table]:
    """As ``read_table``, but with every visible sheet of a workbook."""
    if not isinstance(source, str | os.PathLike):
        return [_from_frame(_as_polars(source), "The data frame")]
    path, keys = Path(source), set(map(key_of, known))
    if not path.is_file():
        raise KcgraphError(f"{path} is a folder, not a file." if path.is_dir() else f"{path} does not exist.")
    if path.suffix.lower() in WORKBOOKS:
        return _from_workbook(path, keys)
    if path.suffix.lower() in PARQUET:
        return [replace(_from_frame(pl.scan_parquet(path.resolve(), glob=False), str(path)), path=path)]
    return [_from_text(path, keys, encoding)]


def _as_polars(frame: Any) -> pl.LazyFrame:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy()
    if not hasattr(frame, "iloc"):
        raise KcgraphError(f"Expected a path or a pandas or Polars data frame, not {type(frame).__name__}.")
    if any(frame.index.names) or frame.index.dtype.kind not in "iu":
        frame = frame.reset_index(allow_duplicates=True)
    # Column by column, because Polars' own conversion needs pyarrow and fails on columns of mixed types.
    columns = [_from_pandas(cells).alias(str(name)) for name, cells in frame.items()]
    if len({cells.name for cells in columns}) < len(columns):
        raise KcgraphError("The data frame has two columns of the same name.")
    return pl.LazyFrame(columns)


def _from_pandas(cells: pd.Series) -> pl.Series:
    values = cells.to_numpy()
    if values.dtype.kind in "biufM":
        return pl.Series(values.astype("datetime64[us]") if values.dtype.kind == "M" else values)
    if cells.dtype == object:
        cells = cells.map(lambda cell: KC_SEPARATOR.join(map(str, cell)) if _is_list(cell) else cell)
    return pl.Series(cells.astype("string").to_numpy(object, na_value=None).tolist(), dtype=pl.String)


def _is_list(cell: object) -> bool:
    return isinstance(cell, list | tuple | set | np.ndarray)


def _from_frame(frame: pl.LazyFrame, name: str) -> Table:
    try:
        header, rows = frame.collect_schema().names(), frame.select(pl.len()).collect().item()
    except pl.exceptions.PolarsError as error:
        raise KcgraphError(f"{name} cannot be read: {str(error).splitlines()[0]}") from None
    if not header:
        raise KcgraphError(f"{name} is empty.")
    limits.refuse_too_many_answers(rows, name)
    return Table(name, _as_header(header), _by_position(frame))


def _from_text(path: Path, known: set[str], encoding: str | None) -> Table:
    text = read_text(path, encoding)
    head = text.head()
    at = _header_position(head, known)
    if at is None:
        raise KcgraphError(f"{path} is empty.")
    header, below = head[at], [row for row in head[at + 1 :] if row]
    # R's write.table leaves the row names out of the header.
    if below and all(len(row) == len(header) + 1 and row[-1] for row in below):
        header = ["", *header] if len({row[0] for row in below}) == len(below) > 1 else header
    return Table(str(path), _as_header(header), text, at + 1, path, titles=head[:at], notes=text.notes)


def _from_workbook(path: Path, known: set[str]) -> list[Table]:
    import fastexcel

    try:
        limits.refuse_vast_sheets(path)
        book = fastexcel.read_excel(path)
        sheets = [
            book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in book.sheet_names
        ]
        grids = {sheet.name: sheet.to_polars() for sheet in sheets if sheet.visible == "visible"}
    except (fastexcel.FastExcelError, zipfile.BadZipFile, ParseError) as error:
        raise KcgraphError(f"{path} cannot be read as a workbook: {str(error).splitlines()[0]}") from None
    hidden = [sheet.name for sheet in sheets if sheet.name not in grids]
    notes = (f"Hidden sheets of {path.name} were not read: {listed(hidden)}.",) if hidden else ()
    grids = {sheet: grid for sheet, grid in grids.items() if len(grid)}
    tables = []
    for sheet, grid in grids.items():
        limits.refuse_mostly_blank(*grid.shape, sum(grid.count().row(0)), f"A sheet of {path}")
        head = [[cell or "" for cell in row] for row in grid.head(HEAD_ROWS).rows()]
        if (at := _header_position(head, known)) is not None:
            body = _by_position(grid.slice(at + (not _holds_results(head[at]))).lazy())
            name, tab = (f"{path}, sheet {sheet!r}", sheet) if len(grids) > 1 else (str(path), "")
            tables.append(Table(name, _as_header(head[at]), body, at + 1, path, tab, head[:at], notes))
    if not tables:
        raise KcgraphError(f"{path} is empty.")
    return tables


def _by_position(frame: pl.LazyFrame) -> pl.LazyFrame:
    return frame.select(pl.nth(at).alias(f"c{at}") for at in range(len(frame.collect_schema())))


def _as_header(cells: Sequence[str]) -> tuple[str, ...]:
    names = pl.select(trimmed(pl.lit(pl.Series(cells, dtype=pl.String))).fill_null("")).to_series()
    return tuple(names)


def _holds_results(row: Sequence[str]) -> bool:
    """Whether a row is all results, perhaps after an id. A header such as ``id,0,1`` is too short to tell."""
    cells = row[1:] if sum(map(bool, row)) > 3 else row
    return any(cells) and all(_BARE_CELL.fullmatch(cell.strip()) for cell in cells)


def _known_count(row: Sequence[str], known: set[str]) -> int:
    return len(known.intersection(map(key_of, row)))


def _header_position(head: list[list[str]], known: set[str]) -> int | None:
    """Below any titles: the row with most known names, or else the first that spans the table."""
    filled = {at: [i for i, cell in enumerate(row) if cell.strip()] for at, row in enumerate(head)}
    filled = {at: cells for at, cells in filled.items() if cells}
    if not filled:
        return None
    usual = median_high(len(cells) for cells in filled.values())
    widest = max(map(len, filled.values()))
    spanning = next(
        at
        for at, cells in filled.items()
        if len(cells) >= max(usual - 1, min(widest, 2)) or _holds_results(head[at])
    )
    named = max(filled, key=lambda at: _known_count(head[at], known))
    if _known_count(head[named], known) >= 2:
        return named
    # Rows of topics or full marks may stand above a mark sheet's header, which names the students.
    people = known.intersection(map(key_of, PERSON))
    wide = (at for at in filled if spanning <= at < spanning + 5 and len(filled[at]) > max(usual // 2, 2))
    return next((at for at in wide if _known_count(head[at], people)), spanning)
