"""The largest input that kcgraph takes."""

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

_SAMPLE_ADVICE = "Use a sample of the students, with all of their answers."


def refuse_too_many_answers(count: int, source: str) -> None:
    """Stop if ``source`` has more rows than kcgraph can hold."""
    if count > MAX_ANSWERS:
        raise KcgraphError(f"{source} has too many rows: the limit is {MAX_ANSWERS:,}. {_SAMPLE_ADVICE}")


def refuse_too_many_bytes(count: int, source: str) -> None:
    """Stop if ``source``, once unpacked, is larger than kcgraph can hold."""
    if count > MAX_FILE_BYTES:
        raise KcgraphError(f"{source} is too large: the limit is {MAX_FILE_BYTES >> 30} GB. {_SAMPLE_ADVICE}")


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
