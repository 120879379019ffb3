"""The one table reader: CSV, TSV, xlsx, parquet and data frames, as people save them."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median_high
from typing import TYPE_CHECKING, Any, TypeAlias, Union

import numpy as np
import polars as pl

from kcgraph.data.limits import refuse_too_many_answers
from kcgraph.data.log import KC_SEPARATOR
from kcgraph.data.text import HEAD_ROWS, head_of, read_text, requoted, separator_of
from kcgraph.errors import KcgraphError
from kcgraph.files import PathLike, unescaped
from kcgraph.wording import listed

if TYPE_CHECKING:
    import pandas as pd

TableSource: TypeAlias = Union[PathLike, pl.DataFrame, pl.LazyFrame, "pd.DataFrame"]

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_BARE_CELL = re.compile(r"([01]([.,]\d*)?|true|false|na|nan|)", re.IGNORECASE)


def key_of(name: str) -> str:
    """A column's name without letter case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


def trimmed(cells: pl.Expr) -> pl.Expr:
    """Text with no spaces around it, and one form of accent and space; null where nothing is left."""
    return cells.str.strip_chars().str.normalize("NFC").str.replace_all("\xa0", " ").replace("", None)


@dataclass(frozen=True, eq=False)
class Table:
    """Cells under a header. Columns go by position, since headers may repeat or be blank."""

    name: str
    """What messages call this table."""
    header: tuple[str, ...]
    body: pl.LazyFrame | bytes
    """The rows under the header in columns ``c0, c1, ...``, or the whole of a text file."""
    header_row: int = 0
    """The header's row number, counted from 1 as in a spreadsheet; 0 in a data frame."""
    separator: str = ""
    path: Path | None = None
    notes: tuple[str, ...] = ()
    sheet: str = ""
    prefix: str = ""
    """Among several tables, what goes before an id that is only a position, such as question 1."""

    def find(self, *names: str) -> int | None:
        """The position of the first of these names that is a column, in any case or spacing."""
        keys = [key_of(name) for name in self.header]
        for name in names:
            if name in self.header:
                return self.header.index(name)
            if key_of(name) and key_of(name) in keys:
                return keys.index(key_of(name))
        return None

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

    def dtype(self, position: int) -> pl.DataType:
        """The type of a column: text, except in a data frame or a parquet file."""
        return pl.String() if isinstance(self.body, bytes) else self.body.collect_schema()[f"c{position}"]

    def text(self, position: int) -> pl.Expr:
        """A column as text. A whole number has no decimal point, even where a data frame holds a float."""
        cells, dtype = pl.col(f"c{position}"), self.dtype(position)
        if dtype.is_float():
            return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        if dtype == pl.List:
            return cells.cast(pl.List(pl.String)).list.join(KC_SEPARATOR)
        return cells.cast(pl.String)

    def column(self, *names: str) -> pl.Expr | None:
        """As ``text``, for the first of these names that is a column."""
        position = self.find(*names)
        return None if position is None else self.text(position)

    def columns(self, *names: str) -> list[pl.Expr]:
        """As ``text``, for each of these names that is a column."""
        return [self.required(name) for name in names if self.has(name)]

    def required(self, *names: str) -> pl.Expr:
        """As ``column``, with an error if there is none."""
        return self.text(self.position(*names))

    @property
    def headerless(self) -> bool:
        """Whether the first row of a file already holds results."""
        return self.header_row > 0 and _holds_results(self.header)

    def select(self, limit: int | None = None, /, **columns: pl.Expr) -> pl.DataFrame:
        """``row`` and these expressions, for all rows of data or only for the first ``limit``."""
        try:
            return self._select(columns, limit)
        except pl.exceptions.PolarsError as error:
            if isinstance(self.body, bytes):
                return replace(self, body=requoted(self.body, self.separator, self.name))._select(
                    columns, limit
                )
            raise KcgraphError(f"{self.name} cannot be read: {str(error).splitlines()[0]}") from None

    def _select(self, columns: dict[str, pl.Expr], limit: int | None) -> pl.DataFrame:
        width, skipped = len(self.header), self.header_row - self.headerless
        if not isinstance(self.body, bytes):
            return (
                self.body.slice(0, limit)
                .with_row_index("row", skipped + 1)
                .select("row", **columns)
                .collect()
            )
        cells = pl.scan_csv(
            self.body,
            has_header=False,
            separator=self.separator,
            skip_rows=skipped,
            n_rows=limit,
            schema={f"c{position}": pl.String for position in range(width + 1)},
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
            raise_if_empty=False,
        )
        spills = pl.col(f"c{width}").str.strip_chars().ne("").fill_null(False)
        frame = cells.with_row_index("row", skipped + 1).select("row", spills=spills, **columns).collect()
        if frame["spills"].any():
            raise KcgraphError(
                f"{self.name}, row {frame['row'].filter(frame['spills'])[0]}: there are more cells than the "
                f"header's {width}. A cell that holds {self.separator!r} needs quotation marks around it."
            )
        return frame.drop("spills")

    def cells(self, limit: int | None = None) -> pl.DataFrame:
        """``row`` and every column (``c0, c1, ...``) as trimmed text, without the empty rows."""
        columns = {f"c{position}": trimmed(self.text(position)) for position in range(len(self.header))}
        return self.select(limit, **columns).filter(pl.any_horizontal(pl.exclude("row").is_not_null()))


def read_columns(source: TableSource, required: Sequence[str], optional: Sequence[str] = ()) -> pl.DataFrame:
    """``row`` and these columns of a small table, as trimmed text with null for a blank.

    Empty rows and absent ``optional`` columns are left out. Cells that ``write_csv`` guarded come back
    as they were.
    """
    table = read_table(source, known=[*required, *optional])
    columns = {name: table.required(name) for name in [*required, *filter(table.has, optional)]}
    frame = table.select(**{name: trimmed(cells) for name, cells in columns.items()})
    frame = frame.filter(pl.any_horizontal(pl.col(name).is_not_null() for name in columns))
    return frame if table.path is None else frame.with_columns(unescaped(pl.col(pl.String)))


def read_table(source: TableSource, known: Collection[str] = (), encoding: str | None = None) -> Table:
    """The table in a file or data frame. ``known`` column names help to find its sheet and header."""
    return read_tables(source, known, encoding)[0]


def read_tables(source: TableSource, known: Collection[str] = (), encoding: str | None = None) -> list[Table]:
    """As ``read_table``, followed by any other sheets of a workbook that have the same header."""
    if not isinstance(source, str | os.PathLike):
        return [_from_frame(_as_polars(source), "The data frame")]
    path, keys = Path(source), {key_of(name) for name in known}
    if not path.is_file():
        raise KcgraphError(f"{path} is a folder, not a file." if path.is_dir() else f"{path} does not exist.")
    if path.suffix.lower() in _WORKBOOKS:
        return _from_workbook(path, keys)
    if path.suffix.lower() in (".parquet", ".pq"):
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
    refuse_too_many_answers(rows, name)
    return Table(name, _as_header(header), _by_position(frame))


def _from_text(path: Path, known: set[str], encoding: str | None) -> Table:
    text, is_unicode = read_text(path, encoding)
    separator = separator_of(text)
    if separator == " " or f'{separator} "'.encode() in text[:10_000]:
        text = requoted(text, separator, str(path))
    head = head_of(text, separator)
    at = _header_position(head, known)
    if at is None:
        raise KcgraphError(f"{path} is empty.")
    header, below = head[at], [row for row in head[at + 1 :] if row]
    # R's write.table leaves the row names out of the header.
    if below and all(len(row) == len(header) + 1 and row[-1] for row in below):
        header = ["", *header] if len({row[0] for row in below}) == len(below) > 1 else header
    note = "A file is not UTF-8, and was read as Windows-1252. If names look wrong, give --encoding."
    notes = () if is_unicode or encoding else (note,)
    return Table(str(path), _as_header(header), text, at + 1, separator, path, notes)


def _from_workbook(path: Path, known: set[str]) -> list[Table]:
    import fastexcel

    try:
        book = fastexcel.read_excel(path)
        sheets = [
            book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in book.sheet_names
        ]
        grids = {sheet.name: sheet.to_polars() for sheet in sheets if sheet.visible == "visible"}
    except fastexcel.FastExcelError as error:
        raise KcgraphError(f"{path} cannot be read as a workbook: {str(error).splitlines()[0]}") from None
    tables = {}
    for sheet, grid in grids.items():
        head = [[cell or "" for cell in row] for row in grid.head(HEAD_ROWS).rows()]
        if (at := _header_position(head, known)) is not None:
            body = _by_position(grid.slice(at + (not _holds_results(head[at]))).lazy())
            name = f"{path}, sheet {sheet!r}" if len(grids) > 1 else str(path)
            tables[sheet] = Table(name, _as_header(head[at]), body, at + 1, path=path, sheet=sheet)
    if not tables:
        raise KcgraphError(f"{path} is empty.")
    main = max(tables.values(), key=lambda table: (_known_count(table.header, known), len(table.header) > 1))
    unread = [sheet for sheet, table in tables.items() if table.header != main.header]
    notes = (
        (f"{path.name}: {len(unread)} of its sheets have other columns, and were not read.",)
        if unread
        else ()
    )
    return [replace(table, notes=notes) for table in tables.values() if table.header == main.header]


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
    return named if _known_count(head[named], known) >= 2 else spanning
