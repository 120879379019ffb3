"""A log in parquet files, described so that another machine can read it as this one would."""

from __future__ import annotations

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from kcgraph.data.log import Log
from kcgraph.data.read import LogOptions, LogSource, log_files, read_log
from kcgraph.data.table import PARQUET
from kcgraph.errors import KcgraphError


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

    def read(self) -> Log:
        """Read the files. An error names them as the user did."""
        try:
            return read_log(self.paths, **self.options)
        except KcgraphError as error:
            message = str(error)
            for path, given in self.given.items():
                message = message.replace(str(path), str(given))
            raise type(error)(message) from None


def _files(paths: list[Path]) -> list[Path]:
    return [file for file in log_files(paths) if isinstance(file, Path)]
