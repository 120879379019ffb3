"""Delimited text: its bytes as UTF-8, its separator and its rows."""

from __future__ import annotations

import codecs
import csv
import gzip
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from io import BufferedIOBase, BytesIO, TextIOWrapper
from itertools import islice, zip_longest
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from kcgraph.data import limits
from kcgraph.errors import KcgraphError

HEAD_ROWS = 60
SMALL_BYTES = 1 << 19
"""Up to this size Python's own reader is quick enough."""

# Tab-separated exports such as DataShop's quote nothing, whatever a student typed.
_DIALECTS = (("\t", ""), ("\t", '"'), (";", '"'), (",", '"'), ("|", '"'))
_SAMPLE_BYTES = 8_000
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_BATCH_ROWS = 50_000
_GZIP = b"\x1f\x8b"
_JSON = re.compile(rb'\s*(\[\s*)?\{\s*"')


@dataclass(frozen=True, eq=False)
class Text:
    """A file of delimited text."""

    name: str
    source: bytes | Path
    """UTF-8 with no byte-order mark: in memory, or the file itself if it is that already."""
    size: int
    separator: str
    quote: str
    notes: tuple[str, ...]

    def rows(self, *, strict: bool = False) -> Iterator[list[str]]:
        """The cells of each row. A quotation mark inside an unquoted cell is an ordinary character."""
        csv.field_size_limit(max(csv.field_size_limit(), min(self.size, 2**31 - 1)))
        with self._open() as file:
            yield from csv.reader(
                TextIOWrapper(file, encoding="utf-8", errors="replace", newline=""),
                delimiter=self.separator,
                skipinitialspace=True,
                strict=strict,
                quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            )

    def head(self) -> list[list[str]]:
        """The first rows."""
        return list(islice(self.rows(), HEAD_ROWS))

    def frame(self, skipped: int, width: int, limit: int | None = None) -> pl.LazyFrame:
        """The first ``width`` cells of the rows after the ``skipped`` ones, in columns ``c0, c1, ...``."""
        schema = {f"c{position}": pl.String for position in range(width)}
        if self.size > SMALL_BYTES and limit is None and self._quotes_whole_cells():
            return pl.scan_csv(
                self.source.resolve() if isinstance(self.source, Path) else self.source,
                glob=False,
                has_header=False,
                separator=self.separator,
                quote_char=self.quote or None,
                skip_rows=skipped,
                schema=schema,
                truncate_ragged_lines=True,
                missing_columns="insert",
                extra_columns="ignore",
                raise_if_empty=False,
            )
        rows = islice(self._checked_rows(width), skipped, limit and skipped + limit)
        frames = [pl.DataFrame(schema=schema)]
        while batch := list(islice(rows, _BATCH_ROWS)):
            columns = zip_longest(list(schema), *batch)
            frames.append(
                pl.DataFrame({name: [cell or None for cell in cells] for name, *cells in columns}, schema)
            )
        return pl.concat(frames).lazy()

    def _open(self) -> BinaryIO:
        return BytesIO(self.source) if isinstance(self.source, bytes) else self.source.open("rb")

    def _checked_rows(self, width: int) -> Iterator[list[str]]:
        count = cells = 0
        try:
            for count, row in enumerate(self.rows(strict=True), 1):
                cells += len(row)
                limits.refuse_mostly_blank(count, width, cells, self.name)
                yield row[:width]
        except csv.Error:
            raise KcgraphError(
                f"{self.name}, row {count + 1}: a quotation mark opens a cell but does not close it."
            ) from None

    def _quotes_whole_cells(self) -> bool:
        """Whether quotation marks open and close cells in turn, as Polars requires. An inch mark does not."""
        edges = np.frombuffer(f'"\r\n{self.separator}'.encode(), np.uint8)
        is_open = 0
        with self._open() as file:
            while self.quote and (block := file.read(limits.MAX_LINE_BYTES) + file.readline()):
                if b'"' not in block:
                    continue
                text = np.frombuffer(b"\n" + block + b"\n", np.uint8)
                quotes = np.flatnonzero(text == ord('"'))
                outside = np.concatenate([quotes[is_open::2] - 1, quotes[1 - is_open :: 2] + 1])
                if not np.isin(text[outside], edges).all():
                    return False
                is_open ^= len(quotes) % 2
        return not is_open


def read_text(path: Path, encoding: str | None = None) -> Text:
    """A plain or gzipped file. If it is not Unicode, it is read in ``encoding``, by default Windows-1252."""
    with path.open("rb") as file:
        is_packed = file.read(2) == _GZIP
    try:
        with gzip.open(path) if is_packed else path.open("rb") as file:
            head, telling, size = _surveyed(file, path)
            found = _encoding(telling, path, encoding or "cp1252") if telling else "ascii"
            source: bytes | Path = path
            if is_packed or found not in ("ascii", "utf-8") or b"\n" not in head:
                file.seek(0)
                source = head = _as_utf8(head if size == len(head) else file.read(size), found, path)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise KcgraphError(f"{path} is a damaged or incomplete gzip file: {error}.") from None
    if _JSON.match(head):
        raise KcgraphError(f"{path} is JSON, not a table. Save it as CSV, with a row for each answer.")
    separator, quote = _dialect(head[:_SAMPLE_BYTES].replace(b"\0", b"").decode(errors="ignore"))
    note = f"{path.name} is not UTF-8, and was read as Windows-1252. If names look wrong, give --encoding."
    return Text(str(path), source, size, separator, quote, () if encoding or found in _UNICODE else (note,))


def _surveyed(file: BufferedIOBase, path: Path) -> tuple[bytes, bytes, int]:
    """The first block, any first one that is not plain ASCII, and the size, without holding the file."""
    head, telling, size, rows = b"", b"", 0, 0
    while block := file.read(limits.MAX_LINE_BYTES):
        lines = int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n"))) or block.count(b"\r")
        if not lines and len(block) == limits.MAX_LINE_BYTES:
            raise KcgraphError(
                f"{path}, line {rows + 1}: the line is over {len(block) >> 20} MB long, which is the limit. "
                "A table has a line for each row."
            )
        rest = file.readline(_SAMPLE_BYTES)
        size, rows = size + len(block) + len(rest), rows + lines + rest.endswith(b"\n")
        limits.refuse_too_many_answers(rows - 1, str(path))
        limits.refuse_too_many_bytes(size, str(path))
        limits.refuse_mostly_blank(rows, 1, max(size - 2 * rows, 0) // 100, str(path))
        head = head or block + rest
        is_plain = block.isascii() and rest.isascii() and b"\0" not in block
        telling = telling or (b"" if is_plain else block + rest)
    return head, telling, size


def _encoding(data: bytes, path: Path, legacy: str) -> str:
    """A few accents cannot tell legacy encodings apart, so only one of those is on offer."""
    import chardet

    try:
        found = chardet.detect(
            data, include_encodings=(*_UNICODE, legacy), no_match_encoding=legacy, max_bytes=len(data) + 1
        )["encoding"]
    except ValueError:
        raise KcgraphError(f"{legacy!r} is not an encoding. Give a name such as cp1251 or gbk.") from None
    if found is None:
        raise KcgraphError(f"{path} is not a table of text. Give a CSV, TSV, xlsx or parquet file.")
    return codecs.lookup(found).name


def _as_utf8(data: bytes, encoding: str, path: Path) -> bytes:
    try:
        data = data if encoding in ("ascii", "utf-8") else data.decode(encoding).encode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise KcgraphError(
            f"{path}, line {line}: the text is in an unknown encoding. Save it as UTF-8, or give --encoding."
        ) from None
    return data if b"\n" in data else data.replace(b"\r", b"\n")


def _dialect(sample: str) -> tuple[str, str]:
    """The separator and quotation mark that CleverCSV finds most consistent, of those in the sample."""
    present = [(separator, quote) for separator, quote in _DIALECTS if separator in sample]
    if len(present) < 2:
        return present[0] if present else (" ", '"')
    from clevercsv.consistency import ConsistencyDetector
    from clevercsv.dialect import SimpleDialect

    dialects = {SimpleDialect(*dialect, ""): dialect for dialect in present}
    scores = ConsistencyDetector(skip=False).compute_consistency_scores(sample, list(dialects))
    return dialects[max(dialects, key=lambda dialect: (scores[dialect].Q, scores[dialect].P))]
