"""Writing files so that a failure leaves the earlier file whole, and a spreadsheet runs no cell."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

PathLike = str | os.PathLike[str]

# Leading apostrophes are part of the pattern, so that a name such as '=x survives the round trip.
_FORMULA = r"('*[=+\-@\t\r])"


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Give a scratch path to write to, which takes the place of ``path`` if the block succeeds."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{target.name}.{os.getpid()}.part")
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_csv(frame: pl.DataFrame, path: PathLike) -> None:
    """Write a table, with an apostrophe before any text that a spreadsheet would take for a formula."""
    with replacing(path) as scratch:
        frame.with_columns(guarded(pl.col(pl.String))).write_csv(scratch)


def guarded(cells: pl.Expr) -> pl.Expr:
    """Text that a spreadsheet will not take for a formula."""
    return cells.str.replace(f"^{_FORMULA}", "'${1}")


def unescaped(cells: pl.Expr) -> pl.Expr:
    """Text as it was before it was ``guarded``."""
    return cells.str.replace(f"^'{_FORMULA}", "${1}")
