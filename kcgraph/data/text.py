"""Delimited text: its bytes as UTF-8, its separator and its quoting."""

import csv
import gzip
import io
import zlib
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from kcgraph.data.limits import MAX_ANSWERS, refuse_too_many_answers
from kcgraph.errors import KcgraphError

SEPARATORS = "\t;,|"
HEAD_BYTES = 1 << 20
HEAD_ROWS = 60
# The few accented letters of a log cannot tell one legacy encoding from another, so only one is guessed.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_GZIP = b"\x1f\x8b"


def read_text(path: Path, encoding: str | None = None) -> tuple[bytes, bool]:
    """A plain or gzipped file as UTF-8 with no byte-order mark, and whether it was saved as Unicode.

    If it was not, it is read in ``encoding``, by default Windows-1252.
    """
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    if head.startswith(_GZIP):
        try:
            data = gzip.decompress(path.read_bytes())
        except (OSError, EOFError, zlib.error) as error:
            raise KcgraphError(f"{path} is a damaged or incomplete gzip file: {error}.") from None
        _refuse_long_text(data[:HEAD_BYTES], len(data), path)
    else:
        _refuse_long_text(head, path.stat().st_size, path)
        data = path.read_bytes()
    is_unicode = True
    if not data.isascii() or b"\0" in data[:HEAD_BYTES]:
        data, is_unicode = _as_utf8(data, path, encoding)
    return data if b"\n" in data[:HEAD_BYTES] else data.replace(b"\r", b"\n"), is_unicode


def _refuse_long_text(head: bytes, size: int, path: Path) -> None:
    """Later rows are often longer than the first, so only a file far past the limit is refused unread."""
    rows = size * head.count(b"\n") // HEAD_BYTES
    if rows > 2 * MAX_ANSWERS:
        refuse_too_many_answers(rows, str(path))


def _as_utf8(data: bytes, path: Path, encoding: str | None) -> tuple[bytes, bool]:
    import chardet

    found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data))["encoding"]
    if found is None:
        raise KcgraphError(f"{path} is not a table. Give a CSV, TSV, xlsx or parquet file, not an archive.")
    is_unicode = found.lower().startswith("utf")
    try:
        return data.decode(found if is_unicode else encoding or found).encode().removeprefix(
            BOM_UTF8
        ), is_unicode
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise KcgraphError(
            f"{path}, line {line}: the text is in an unknown encoding. Save it as UTF-8, or give --encoding."
        ) from None
    except LookupError:
        raise KcgraphError(f"{encoding!r} is not an encoding. Give a name such as cp1251 or gbk.") from None


def records(text: bytes, separator: str, *, strict: bool = False, quoted: bool = True) -> Iterator[list[str]]:
    """The cells of each row. A quotation mark inside an unquoted cell is an ordinary character."""
    csv.field_size_limit(max(csv.field_size_limit(), min(len(text), 2**31 - 1)))
    return csv.reader(
        io.TextIOWrapper(io.BytesIO(text), encoding="utf-8", errors="replace", newline=""),
        delimiter=separator,
        skipinitialspace=True,
        strict=strict,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    )


def head_of(text: bytes, separator: str) -> list[list[str]]:
    """The first rows."""
    return list(islice(records(text[:HEAD_BYTES], separator), HEAD_ROWS))


def separator_of(text: bytes) -> str:
    """The separator that splits most of the first rows into the same number of cells."""

    def evenness(separator: str) -> tuple[int, int]:
        widths = Counter(len(row) for row in head_of(text, separator) if len(row) > 1)
        return max(((rows, width) for width, rows in widths.items()), default=(0, 0))

    best = max(SEPARATORS, key=evenness)
    return best if evenness(best)[0] or not evenness(" ")[0] else " "


def requoted(text: bytes, separator: str, source: str) -> bytes:
    """The same rows with regular quoting, which Polars needs. This is slow, so only odd files get it."""
    rows: list[list[str]] = []
    try:
        rows.extend(records(text, separator, strict=True))
    except csv.Error:
        if separator != "\t":
            raise KcgraphError(
                f"{source}, row {len(rows) + 1}: a quotation mark opens a cell but does not close it."
            ) from None
        # Tab-separated exports such as DataShop's quote nothing, whatever a student typed.
        rows = list(records(text, separator, quoted=False))
    out = io.StringIO()
    csv.writer(out, delimiter=separator, lineterminator="\n").writerows(rows)
    return out.getvalue().encode()
