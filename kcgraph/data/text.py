"""Delimited text: its bytes as UTF-8, its separator and its rows."""

from __future__ import annotations

import codecs
import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path

import chardet
import polars as pl
from clevercsv.consistency import ConsistencyDetector
from clevercsv.dialect import SimpleDialect

from kcgraph.data import limits
from kcgraph.errors import KcgraphError

HEAD_ROWS = 60
SMALL_BYTES = 1 << 20
"""Up to this size a file may have been typed, and Python's forgiving reader takes it. Polars takes more."""

# Tab-separated exports such as DataShop's quote nothing, whatever a student typed.
_DIALECTS = (SimpleDialect("\t", "", ""), *(SimpleDialect(separator, '"', "") for separator in "\t;,|"))
_SPACES = SimpleDialect(" ", '"', "")
_SAMPLE_BYTES = 8_000
_KEPT_BYTES = 64 << 20
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_GZIP = b"\x1f\x8b"
_JSON = re.compile(rb'\s*(\[\s*)?\{\s*"')


@dataclass(frozen=True, eq=False)
class Text:
    """A file of delimited text."""

    name: str
    data: bytes
    """UTF-8, with no byte-order mark."""
    separator: str
    quoted: bool
    notes: tuple[str, ...]

    def rows(self, *, strict: bool = False) -> Iterator[list[str]]:
        """The cells of each row. A quotation mark inside an unquoted cell is an ordinary character."""
        csv.field_size_limit(max(csv.field_size_limit(), min(len(self.data), 2**31 - 1)))
        return csv.reader(
            io.TextIOWrapper(io.BytesIO(self.data), encoding="utf-8", errors="replace", newline=""),
            delimiter=self.separator,
            skipinitialspace=True,
            strict=strict,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
        )

    def head(self) -> list[list[str]]:
        """The first rows."""
        return list(islice(self.rows(), HEAD_ROWS))

    def frame(self, skipped: int, width: int) -> pl.LazyFrame:
        """The first ``width`` cells of the rows after the ``skipped`` ones, in columns ``c0, c1, ...``."""
        schema = {f"c{position}": pl.String for position in range(width)}
        if len(self.data) > SMALL_BYTES:
            return pl.scan_csv(
                self.data,
                has_header=False,
                separator=self.separator,
                quote_char='"' if self.quoted else None,
                skip_rows=skipped,
                schema=schema,
                truncate_ragged_lines=True,
                missing_columns="insert",
                extra_columns="ignore",
                raise_if_empty=False,
            )
        rows: list[list[str]] = []
        try:
            rows.extend(row[:width] for row in self.rows(strict=True))
        except csv.Error:
            raise KcgraphError(
                f"{self.name}, row {len(rows) + 1}: a quotation mark opens a cell but does not close it."
            ) from None
        limits.refuse_mostly_blank(len(rows), width, sum(map(len, rows)), self.name)
        columns = zip_longest(list(schema), *rows[skipped:])
        return pl.LazyFrame({name: [cell or None for cell in cells] for name, *cells in columns}, schema)


def read_text(path: Path, encoding: str | None = None) -> Text:
    """A plain or gzipped file. If it is not Unicode, it is read in ``encoding``, by default Windows-1252."""
    data, found = _as_utf8(_unpacked(path), path, encoding or "cp1252")
    if _JSON.match(data):
        raise KcgraphError(f"{path} is JSON, not a table. Save it as CSV, with a row for each answer.")
    if data.find(b"\n", 0, limits.MAX_LINE_BYTES) < 0:
        data = data.replace(b"\r", b"\n")
    sample = data[:_SAMPLE_BYTES].replace(b"\0", b"").decode(errors="ignore")
    dialects = [dialect for dialect in _DIALECTS if str(dialect.delimiter) in sample] or [_SPACES]
    scores = ConsistencyDetector(skip=False).compute_consistency_scores(sample, dialects)
    best = max(dialects, key=lambda dialect: (scores[dialect].Q, scores[dialect].P))
    note = f"{path.name} is not UTF-8, and was read as Windows-1252. If names look wrong, give --encoding."
    notes = () if encoding or found in _UNICODE else (note,)
    return Text(str(path), data, str(best.delimiter), bool(best.quotechar), notes)


def _unpacked(path: Path) -> bytes:
    """The file's bytes. A large file is measured before it is held, so that a refusal costs no memory."""
    with path.open("rb") as file:
        is_packed = file.read(2) == _GZIP
    try:
        with gzip.open(path) if is_packed else path.open("rb") as file:
            kept, size, rows = [], 0, 0
            while block := file.read(limits.MAX_LINE_BYTES):
                size, lines = size + len(block), block.count(b"\n") or block.count(b"\r")
                rows += lines
                if not lines and len(block) == limits.MAX_LINE_BYTES:
                    raise KcgraphError(
                        f"{path}, line {rows + 1}: the line is over {len(block) >> 20} MB long, which is "
                        "the limit. A table has a line for each row."
                    )
                limits.refuse_too_many_answers(rows - 1, str(path))
                limits.refuse_too_many_bytes(size, str(path))
                kept += [block] if size <= _KEPT_BYTES else []
            if size <= _KEPT_BYTES:
                return b"".join(kept)
            kept.clear()
            file.seek(0)
            return file.read(size)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise KcgraphError(f"{path} is a damaged or incomplete gzip file: {error}.") from None


def _as_utf8(data: bytes, path: Path, legacy: str) -> tuple[bytes, str]:
    """The text, and its encoding. A few accents cannot tell legacy encodings apart, so one is on offer."""
    try:
        found = chardet.detect(
            data, include_encodings=(*_UNICODE, legacy), no_match_encoding=legacy, max_bytes=len(data) + 1
        )["encoding"]
    except ValueError:
        raise KcgraphError(f"{legacy!r} is not an encoding. Give a name such as cp1251 or gbk.") from None
    if found is None:
        raise KcgraphError(f"{path} is not a table. Give a CSV, TSV, xlsx or parquet file, not an archive.")
    found = codecs.lookup(found).name
    try:
        return data if found in ("ascii", "utf-8") else data.decode(found).encode(), found
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise KcgraphError(
            f"{path}, line {line}: the text is in an unknown encoding. Save it as UTF-8, or give --encoding."
        ) from None
