"""A log in parquet files, which the workers of a cluster can read as this machine would."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path

from kcgraph.data.answers import NeedsEveryRowError
from kcgraph.data.log import Future, RemoteLog, Submit
from kcgraph.data.pieces import read_pieces
from kcgraph.data.read import LogOptions, LogSource, Reader, log_files, read_log
from kcgraph.data.table import PARQUET
from kcgraph.errors import KcgraphError
from kcgraph.progress import Progress

PIECES_PER_WORKER = 2
"""With more, a step's copies take less of a worker's memory, and a shard takes more tasks."""


@dataclass(frozen=True)
class ParquetLog:
    """Its paths are absolute, since each process has its own working folder."""

    paths: list[Path]
    """Files and folders."""
    options: LogOptions
    given: dict[Path, Path]
    """Each path, and that of any Q-matrix, as the user gave it."""

    @classmethod
    def of(cls, source: LogSource, options: LogOptions) -> ParquetLog | None:
        """None unless the whole log is in parquet files."""
        sources = source if isinstance(source, list | tuple) else [source]
        paths = [Path(one) for one in sources if isinstance(one, str | PathLike)]
        if len(paths) < len(sources) or any(file.suffix.lower() not in PARQUET for file in _files(paths)):
            return None
        given = {path.absolute(): path for path in paths}
        if isinstance(qmatrix := options.get("qmatrix"), str | PathLike):
            options = options | {"qmatrix": Path(qmatrix).absolute()}
            given[Path(qmatrix).absolute()] = Path(qmatrix)
        return cls([path.absolute() for path in paths], options, given)

    def versions(self) -> list[tuple[int, int]] | None:
        """Each file's size and time of change on this machine, or None if one is missing."""
        try:
            return [(stat.st_size, int(stat.st_mtime)) for stat in map(Path.stat, _files(list(self.given)))]
        except (OSError, KcgraphError):
            return None

    def read(self, workers: int, submit: Submit, progress: Progress) -> RemoteLog:
        """Have the workers read the files. An error names them as the user did."""
        try:
            return RemoteLog.of(self._pieces(workers, submit, progress), submit)
        except KcgraphError as error:
            message = str(error)
            for path, given in self.given.items():
                message = message.replace(str(path), str(given))
            raise type(error)(message) from None

    def _pieces(self, workers: int, submit: Submit, progress: Progress) -> list[Future]:
        sizes = [file.stat().st_size for file in _files(self.paths)]
        try:
            if len(sizes) == 1:
                raise NeedsEveryRowError("it is one file")
            reader = Reader.of(self.paths, self.options)
            return read_pieces(reader, sizes, PIECES_PER_WORKER * workers, submit)
        except NeedsEveryRowError as reason:
            progress(f"One worker reads and holds the whole log, because {reason}")
            return [submit(0, partial(read_log, self.paths, **self.options))]


def _files(paths: list[Path]) -> list[Path]:
    return [file for file in log_files(paths) if isinstance(file, Path)]
