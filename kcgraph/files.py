"""Writing results so that nothing is lost, and a spreadsheet runs no cell.

A command replaces a file only if the same command wrote it, nobody has edited it since, and it is not an
input. The digests that tell are kept beside the results, in ``.kcgraph/``, so they move with the folder.

New files are staged there too. They count from the moment that their digests are saved, and then move into
place one by one. If that fails, the earlier files are put back. If the process is killed, the next reader
or writer finishes the moves.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import polars as pl

from kcgraph.errors import KcgraphError

PathLike = str | os.PathLike[str]

RECORDS = ".kcgraph"
_PENDING = "pending.json"
_SWAP_SECONDS = 10
# Leading apostrophes are part of the pattern, so that a name such as '=x survives the round trip.
_FORMULA = r"('*[=+\-@\t\r])"


class OutputFolder:
    """The files that a command writes in a folder. Making one refuses at once what could not be written.

    ``names`` are the files that are known beforehand. ``inputs`` is all that the command was given, of which
    the paths count. ``inherited`` files are the command's own, from a release that kept no digests. ``part``
    tells apart several outputs of one command in one folder.
    """

    def __init__(
        self,
        out: PathLike,
        command: str,
        names: Collection[str],
        inputs: Iterable[object] = (),
        inherited: Collection[str] = (),
        part: str = "",
    ) -> None:
        self._folder, self._command, self._place = Path(out), command, Path(out, part)
        self._inputs = list(_existing_paths(inputs))
        self._work = self._folder / RECORDS / (f"{command}-{part}" if part else command)
        self._record, self._pending = Path(f"{self._work}.json"), self._work / _PENDING
        with self.locked(), self._explained():
            own = _saved_digests(self._record)
            self._inherited = {} if own else {name: _digest(self._folder / name) for name in inherited}
            self._refuse_losses([*names, *own], own | self._inherited)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out. It may be nested, and the system lifts it if the process is killed."""
        from filelock import FileLock, Timeout

        with ExitStack() as cleanup:
            with self._explained():
                records = self._work.parent.resolve()
                for folder in (*reversed(records.parents), records):
                    if not folder.exists():
                        cleanup.callback(_try, os.rmdir, folder)  # Succeeds only if nothing was written.
                records.mkdir(parents=True, exist_ok=True)
                lock = FileLock(records / f"{self._work.name}.lock", is_singleton=True)
                try:
                    cleanup.enter_context(lock.acquire(_SWAP_SECONDS if self._pending.exists() else 0))
                except Timeout:
                    raise KcgraphError(
                        f"Another kcgraph {self._command} is writing {self._place}. "
                        "Wait for it, or give another --out."
                    ) from None
                if lock.lock_counter == 1:
                    cleanup.callback(_try, os.unlink, Path(lock.lock_file))
                    if self._pending.exists():
                        self._swap([])
                    self._clear_work()
            yield

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """An empty folder to write in. If the block succeeds, its files replace the earlier results."""
        staged = self._work / "new"
        with self.locked(), self._explained():
            try:
                staged.mkdir(parents=True)
                yield staged
                files = sorted(path for path in staged.rglob("*") if path.is_file())
                digests = {path.relative_to(staged).as_posix(): _digest(path) for path in files}
                if self._inherited:
                    _save_digests(self._inherited, self._record)
                self._commit(digests)
            finally:
                self._clear_work()

    def _commit(self, digests: Mapping[str, str]) -> None:
        moves: list[tuple[Path, Path]] = []
        try:
            _save_digests(digests, self._pending)
            self._swap(moves)
        except BaseException:
            # For example Ctrl-C, or a spreadsheet on Windows that holds one of the files open.
            if self._pending.exists():
                for source, target in reversed(moves):
                    if not source.exists():
                        target.replace(source)
                self._pending.unlink()
            raise

    def _swap(self, moves: list[tuple[Path, Path]]) -> None:
        """Move old files out and staged ones in, from wherever a kill left off, and note each move."""
        old, new, staged = _saved_digests(self._record), _saved_digests(self._pending), self._work / "new"
        waiting = [name for name in old | new if name not in new or (staged / name).exists()]
        self._refuse_losses(waiting, old)
        for name in waiting:
            path = self._folder / name
            if path.exists() and name in new:
                shutil.copymode(path, staged / name)
            for source, target in ((path, self._work / "old" / name), (staged / name, path)):
                if source.exists():
                    target.parent.mkdir(parents=True, exist_ok=True)
                    moves.append((source, target))
                    source.replace(target)
        self._pending.replace(self._record)

    def _clear_work(self) -> None:
        if not self._pending.exists():
            shutil.rmtree(self._work, ignore_errors=True)

    def _refuse_losses(self, names: Iterable[str], own: Mapping[str, str]) -> None:
        for name in dict.fromkeys(names):
            path = self._folder / name
            if not path.exists():
                continue
            if path.is_dir():
                raise KcgraphError(f"{path} is a folder, where a file should go. Give another --out.")
            if any(path.samefile(given) or self._place.samefile(given) for given in self._inputs):
                problem = "is an input"
            elif name not in own:
                problem = f"is not on record as a result of kcgraph {self._command}"
            elif _digest(path) != own[name]:
                problem = "has been edited since kcgraph wrote it"
            else:
                continue
            raise KcgraphError(f"{path} {problem}, and would be lost. Move it, or give another --out.")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            in_the_way = next(filter(os.path.isfile, self._work.parents), None)
            cause = f"{in_the_way} is a file, not a folder" if in_the_way else error.strerror or error
            raise KcgraphError(f"Cannot write {self._place}: {cause}. Nothing was replaced.") from error


class OutputFile:
    """The one file that a command writes, as safely as an ``OutputFolder``. With no ``out``, nothing is."""

    def __init__(self, out: PathLike | None, command: str, inputs: Iterable[object] = ()) -> None:
        self._folder = None
        if out is not None:
            self._name = Path(out).name
            self._folder = OutputFolder(Path(out).parent, command, [self._name], inputs, part=self._name)

    def write(self, content: pl.DataFrame | str) -> None:
        """Write a table as CSV, or text as UTF-8."""
        if self._folder is None:
            return
        with self._folder.writing() as staged:
            if isinstance(content, str):
                (staged / self._name).write_text(content, encoding="utf-8", newline="\n")
            else:
                write_csv(content, staged / self._name)


def finish_writing(folder: Path, command: str) -> None:
    """Before a folder is read, finish any moves that a killed command left undone."""
    if (folder / RECORDS / command / _PENDING).exists():
        OutputFolder(folder, command, ())


def _existing_paths(inputs: Iterable[object]) -> Iterator[Path]:
    flat = (one for given in inputs for one in (given if isinstance(given, list | tuple) else [given]))
    return map(Path, filter(os.path.exists, (one for one in flat if isinstance(one, str | os.PathLike))))


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _save_digests(digests: Mapping[str, str], path: Path) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps({"format_version": 1, "sha256": digests}), encoding="utf-8")


def _saved_digests(path: Path) -> dict[str, str]:
    """By file name. A damaged record vouches for nothing, and none does for a file outside its folder."""
    try:
        digests = dict(json.loads(path.read_bytes())["sha256"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {}
    return {
        name: digest
        for name, digest in digests.items()
        if not (Path(name).anchor or ".." in Path(name).parts)
    }


def _try(remove: Callable[[Path], None], path: Path) -> None:
    with suppress(OSError):
        remove(path)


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
