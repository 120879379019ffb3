"""The largest input that kcgraph takes."""

import os
import re
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO
from xml.etree.ElementTree import Element, iterparse

import polars as pl

from kcgraph.errors import KcgraphError

MAX_ANSWERS = 100_000_000
MAX_KCS = 5_000
MAX_COLUMNS = 20_000
MAX_FILE_BYTES = 8 << 30
MAX_LINE_BYTES = 4 << 20
MAX_NAME_LENGTH = 10_000
MAX_BLANK_CELLS = 10_000_000
"""In a table that is nearly all blank, as a stray cell far from the rest makes it."""

_BYTES_PER_ANSWER = 150
_Extent = tuple[int, int, int]
"""A sheet's last filled row and column, and its number of filled cells."""
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_SAMPLE_ADVICE = "Use a sample of the students, with all of their answers."


def refuse_too_many_answers(count: int, source: str, *, in_memory: bool = True) -> None:
    """Stop if ``source`` has more rows than kcgraph takes or, if ``in_memory``, this machine can hold."""
    if count > (limit := min(MAX_ANSWERS, _memory() // _BYTES_PER_ANSWER) if in_memory else MAX_ANSWERS):
        here = "" if limit == MAX_ANSWERS else " with this much memory"
        raise KcgraphError(f"{source} has too many rows: the limit is {limit:,}{here}. {_SAMPLE_ADVICE}")


def refuse_too_many_bytes(count: int, source: str) -> None:
    """Stop if ``source``, once unpacked, is larger than kcgraph, or this machine, can hold."""
    if count > (limit := min(MAX_FILE_BYTES, _memory() // 2)):
        here = "" if limit == MAX_FILE_BYTES else " with this much memory"
        raise KcgraphError(
            f"{source} is too large: the limit is {limit / 2**30:.2g} GB{here}. {_SAMPLE_ADVICE}"
        )


def _memory() -> int:
    """The bytes that this process may use. Polars aborts, and cannot raise, if it is refused any."""
    if sys.platform == "win32":
        return sys.maxsize
    import resource

    cap = resource.getrlimit(resource.RLIMIT_AS)[0]
    installed = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return installed if cap == resource.RLIM_INFINITY else min(cap, installed)


def refuse_mostly_blank(rows: int, columns: int, filled: int, source: str) -> None:
    """Stop if a grid of this size would take far more memory than its cells deserve."""
    if rows * columns > MAX_BLANK_CELLS + 100 * filled:
        raise KcgraphError(
            f"{source} reaches row {rows:,} and column {columns:,}, but is nearly all blank. "
            "Delete the stray cells outside the table, or copy the table to a new file."
        )


def refuse_too_many_kcs(kcs: pl.Series) -> None:
    """Stop if there are more KCs than kcgraph can search, which usually means the wrong column."""
    if len(kcs) > MAX_KCS:
        raise KcgraphError(
            f"Found {len(kcs):,} or more KCs, such as {kcs[0][:60]!r}, and the limit is {MAX_KCS:,}. "
            "If free text or an id was taken for the KC, name the right column with --column kc=NAME."
        )


def refuse_long_names(names: pl.Series, role: str, source: str) -> None:
    """Stop if an id is too long to be one."""
    if names.str.len_chars().gt(MAX_NAME_LENGTH).any():
        raise KcgraphError(
            f"{source} has a name of over {MAX_NAME_LENGTH:,} characters, which is the limit, in its {role} "
            f"column. Shorten it, or name the right column with --column {role}=NAME."
        )


def refuse_vast_sheets(path: Path) -> None:
    """Stop before a workbook is loaded, since its reader makes room for every cell up to the last.

    An xls sheet is never larger than 65,536 by 256, and needs no measuring.
    """
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        refuse_too_many_bytes(sum(member.file_size for member in archive.infolist()), str(path))
        for member in archive.namelist():
            if member == "xl/workbook.bin":
                raise KcgraphError(f"{path} is a binary workbook (xlsb). Save it as xlsx.")
            if member == "content.xml" or re.fullmatch(r"xl/worksheets/[^/]+\.xml", member):
                with archive.open(member) as file:
                    for extent in _ods_extents(file) if member == "content.xml" else [_xlsx_extent(file)]:
                        refuse_mostly_blank(*extent, f"A sheet of {path}")


def _xlsx_extent(sheet: IO[bytes]) -> _Extent:
    rows = columns = filled = 0
    while block := sheet.read(MAX_LINE_BYTES):
        # A cell that closes at once has a style and no value.
        tags = pl.Series([block.decode(errors="ignore")]).str.extract_all(r"<(\w+:)?c\s[^>]*[^/]>").explode()
        places = tags.str.extract_groups(r"""\sr=["']([A-Z]+)(\d{1,9})""").struct.unnest().drop_nulls()
        filled += len(places)
        rows = max([rows, *places["2"].cast(pl.Int64).top_k(1)])
        columns = max([columns, *map(_column_number, places["1"].unique())])
    return rows, columns, filled


def _column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(letters)))


def _ods_extents(content: IO[bytes]) -> Iterator[_Extent]:
    """A row or a cell may stand for many. It counts as filled once."""
    row = rows = columns = filled = 0
    for _, element in iterparse(content):
        if element.tag == f"{_ODS_TABLE}table-row":
            row, column = row + _repeats(element, "rows"), 0
            for cell in element:
                column += _repeats(cell, "columns")
                if len(cell) or any(name.endswith("value-type") for name in cell.attrib):
                    rows, columns, filled = row, max(columns, column), filled + 1
            element.clear()
        elif element.tag == f"{_ODS_TABLE}table":
            yield rows, columns, filled
            row = rows = columns = filled = 0


def _repeats(element: Element, axis: str) -> int:
    count = element.get(f"{_ODS_TABLE}number-{axis}-repeated", "")
    return int(count) if count.isdecimal() else 1
