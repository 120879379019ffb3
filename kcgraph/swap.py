"""Replacing several files of a folder as one step, and no others.

New files are written in a staging folder. Renaming that to ``.incoming`` is the moment at which they count.
They then move into place one by one. If that fails, the earlier files are put back. If the process is killed,
every file is still whole, and the next reader or writer finishes the moves.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_INCOMING = ".incoming"
_STAGING = ".staging-"


def finish_swap(folder: Path) -> None:
    """Move into place any new files that are still waiting."""
    waiting = folder / _INCOMING / "new"
    for name in _files(waiting):
        with suppress(FileNotFoundError):  # A reader and the writer may both be doing this.
            _move(waiting / name, folder / name)


@contextmanager
def swapping(folder: Path) -> Iterator[Path]:
    """Give an empty folder to write in. Its files replace those of ``folder`` if the block succeeds."""
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    finish_swap(folder)
    for abandoned in [folder / _INCOMING, *folder.glob(f"{_STAGING}*")]:
        shutil.rmtree(abandoned, ignore_errors=True)
    staging = folder / f"{_STAGING}{os.getpid()}"
    try:
        (staging / "new").mkdir(parents=True)
        yield staging / "new"
        _swap(staging, folder)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        if is_new:
            with suppress(OSError):
                folder.rmdir()  # Succeeds only where nothing was published.


def _swap(staging: Path, folder: Path) -> None:
    names = _files(staging / "new")
    for name in names:
        if (folder / name).exists():
            (staging / "old" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(folder / name, staging / "old" / name)
    incoming = staging.rename(folder / _INCOMING)
    try:
        finish_swap(folder)
    except BaseException:
        # For example Ctrl-C, or a spreadsheet on Windows that holds one of the files open.
        _put_back(names, incoming, folder)
        incoming.rename(staging)
        raise
    incoming.rename(staging)


def _put_back(names: list[Path], incoming: Path, folder: Path) -> None:
    for name in names:
        if not (incoming / "new" / name).exists():
            _move(folder / name, incoming / "new" / name)
            if (incoming / "old" / name).exists():
                _move(incoming / "old" / name, folder / name)


def _files(folder: Path) -> list[Path]:
    return sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(exist_ok=True)
    source.replace(target)
