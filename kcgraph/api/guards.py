"""Checks that a command makes before its long work."""

import os
from collections.abc import Iterable
from pathlib import Path

from kcgraph.errors import KcgraphError
from kcgraph.errors import check_not_negative as check_not_negative
from kcgraph.files import PathLike


def check_output_file(out: PathLike | None, inputs: Iterable[object]) -> None:
    """Refuse to write a file in place of a folder, or of one of the ``inputs`` that are paths."""
    if out is None or not Path(out).exists():
        return
    if Path(out).is_dir():
        raise KcgraphError(f"{out} is a folder. Give --out the name of a file.")
    paths = [Path(source) for source in inputs if isinstance(source, str | os.PathLike)]
    if any(path.exists() and path.samefile(out) for path in paths):
        raise KcgraphError(f"{out} is an input, and would be lost. Give --out another name.")
