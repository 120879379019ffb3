"""Read a log, whatever its format."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TypeAlias, Unpack

from kcgraph.data.answers import Answers, NotALogError, joined, read_results
from kcgraph.data.build import finished_log
from kcgraph.data.formats.registry import KNOWN_COLUMNS, read_answers
from kcgraph.data.items import name_items, tag_items
from kcgraph.data.log import Log
from kcgraph.data.names import natural_key
from kcgraph.data.options import LogOptions, Settings
from kcgraph.data.order import read_times, require_times
from kcgraph.data.qmatrix import QMatrix, from_tag_sheets, is_tag_sheet, read_qmatrix
from kcgraph.data.quizzes import find_quizzes, order_quizzes
from kcgraph.data.students import identify
from kcgraph.data.table import PARQUET, WORKBOOKS, Table, TableSource, read_tables
from kcgraph.errors import KcgraphError
from kcgraph.wording import listed

__all__ = ["LogOptions", "LogSource", "log_files", "read_log"]

LogSource: TypeAlias = Log | TableSource | Sequence[TableSource]
"""A file, a folder of files, a pandas or Polars frame, a list of those, or a log that is already read."""

_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", *WORKBOOKS, *PARQUET)
_DATE_IN_TITLE = re.compile(
    r"\b(\d{4}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{2,4}"
    r"|\d\d?\w{0,2}\.? [^\W\d]{3,} \d{4}|[^\W\d]{3,} \d\d?, \d{4})"
)


def read_log(source: LogSource, *, need_kcs: bool = True, **options: Unpack[LogOptions]) -> Log:
    """Read students' answers. The format is recognised from the header.

    If ``need_kcs``, answers with no KC are dropped and, where none has one, items stand as KCs.
    """
    if isinstance(source, Log):
        return _reread(source, options)
    sources = _as_list(source)
    answers, qmatrix, settings = _read_parts(sources, options)
    identify(answers)
    read_times(answers, settings)
    by_quiz = find_quizzes(answers, qmatrix)
    if "quiz" in answers.frame and not settings.unordered and settings.columns.get("time") != "":
        order_quizzes(answers, qmatrix, settings.date_order, listed_by_user=not any(map(_is_folder, sources)))
    require_times(answers)
    answers.ordered &= not settings.unordered and ("time" in answers.frame or not answers.is_wide)
    item_kcs = tag_items(answers, name_items(answers, by_quiz=by_quiz), qmatrix, need_kcs)
    read_results(answers, settings)
    return finished_log(answers, item_kcs, need_kcs)


def _reread(log: Log, options: LogOptions) -> Log:
    """A log that is already read. Of the options, only ``unordered`` can still apply."""
    if late := [name for name, value in options.items() if name != "unordered" and value is not None]:
        raise KcgraphError(f"{late[0]} applies when a file is read, and this log has been read already.")
    return replace(log, ordered=False) if options.get("unordered") else log


def _read_parts(sources: list[TableSource], options: LogOptions) -> tuple[Answers, QMatrix | None, Settings]:
    """The answers in all tables, and the Q-matrix: the user's, or else a tag sheet among the tables."""
    given, encoding = options.get("qmatrix"), options.get("encoding")
    Settings.of(options)
    qmatrix = None if given is None else read_qmatrix(given, encoding)
    settings = Settings.of(options, qmatrix.questions if qmatrix else ())
    files = log_files(sources)
    every, others, errors = [], [], []
    for file, label in zip(files, _labels(files), strict=True):
        tables = read_tables(file, (*KNOWN_COLUMNS, *settings.columns.values()), encoding)
        for table in tables:
            table = replace(table, name=label) if table.path is None and len(files) > 1 else table
            try:
                if (
                    len(tables) + len(files) > 2
                    and is_tag_sheet(table)
                    and len(table.header) < 9
                    and not table.has("correct")
                    and _has_no_students(table)
                ):
                    raise NotALogError(f"{table.name} is a Q-matrix. Give it with --qmatrix.")
                every.append(_labelled(read_answers(table, settings), table, label))
            except NotALogError as error:
                if not table.sheet and any(file is source or _is_same(file, source) for source in sources):
                    raise
                others.append(table)
                errors.append(error)
    if not every:
        raise errors[0]
    _tell_sheets_apart(every)
    answers = joined([one for one in every if len(one.frame) or one.dropped] or every[:1])
    _require_answers(answers)
    tag_sheets = [table for table in others if is_tag_sheet(table)]
    if qmatrix is None and tag_sheets and "kc" not in answers.frame and "item" in answers.frame:
        qmatrix = from_tag_sheets(tag_sheets)
        answers.notes.append(f"The KCs come from {listed(map(_short_name, tag_sheets))}.")
        others = [table for table in others if table not in tag_sheets]
    if others := [
        table
        for table in others
        if not _is_same(table.path, given) or (table.sheet and not is_tag_sheet(table))
    ]:
        answers.notes.append(
            f"These were not understood as answers, and were not read: {listed(map(_short_name, others), 8)}."
        )
    answers.notes += _left_in_folders(sources, files)
    return answers, qmatrix, settings


def _has_no_students(table: Table) -> bool:
    from kcgraph.data import names

    return table.find(*names.STUDENT, *names.STUDENT_ID, *names.CORRECT[:8]) is None


def _labelled(answers: Answers, table: Table, label: str) -> Answers:
    part = answers.parts[0]
    part.label, part.is_sheet = (f"{label}/{table.sheet}", True) if table.sheet else (label, False)
    dates = _DATE_IN_TITLE.findall(" ".join(cell for row in table.titles for cell in row))
    part.date = dates[0] if len(set(dates)) == 1 else None
    return answers


def _tell_sheets_apart(every: list[Answers]) -> None:
    """A sheet goes by its own name, unless a sheet of another workbook has it too."""
    sheets = [answers.parts[0] for answers in every if answers.parts[0].is_sheet]
    uses = Counter(part.label.rpartition("/")[2] for part in sheets)
    for part in sheets:
        if uses[name := part.label.rpartition("/")[2]] == 1:
            part.label = name


def _require_answers(answers: Answers) -> None:
    if not len(answers.frame):
        reasons = ", ".join(f"{reason}: {rows:,}" for reason, rows in answers.dropped.items())
        raise KcgraphError(
            f"{answers.name} has no answers" + (f". Rows dropped, by reason: {reasons}." if reasons else ".")
        )


def log_files(source: TableSource | Sequence[TableSource]) -> list[TableSource]:
    """The files and frames that a source stands for: each folder gives way to its tables, by name."""
    found: dict[object, TableSource] = {}
    for one in _as_list(source):
        if not isinstance(one, str | os.PathLike):
            found[id(one)] = one
        else:
            found |= {
                path.resolve(): path for path in (_tables_in(Path(one)) if _is_folder(one) else [Path(one)])
            }
    if not found:
        raise KcgraphError("No log was given.")
    return list(found.values())


def _as_list(source: TableSource | Sequence[TableSource]) -> list[TableSource]:
    return list(source) if isinstance(source, list | tuple) else [source]


def _is_folder(source: TableSource) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).is_dir()


def _is_same(path: object, other: object) -> bool:
    return (
        isinstance(path, Path)
        and isinstance(other, str | os.PathLike)
        and path.resolve() == Path(other).resolve()
    )


def _files_in(folder: Path) -> list[Path]:
    """At any depth, less those that are hidden."""
    paths = [
        path
        for path in folder.rglob("*")
        if path.is_file()
        and not any(part.startswith((".", "_", "~$")) for part in path.relative_to(folder).parts)
    ]
    return sorted(paths, key=lambda path: natural_key(path.as_posix()))


def _tables_in(folder: Path) -> list[Path]:
    """A ProgSnap2 main table; or the folder's own tables and all parquet files; or else any tables."""
    paths = [path for path in _files_in(folder) if path.suffix.lower() in _SUFFIXES]
    main_tables = [path for path in paths if path.name.lower().startswith("maintable.")]
    own = [
        path
        for path in paths
        if path.parent == folder
        or (path.suffix.lower() in PARQUET and not (path.parent / "graph.json").exists())
    ]
    if chosen := main_tables or own or paths:
        return chosen
    raise KcgraphError(f"The folder {folder} holds no CSV, TSV, xlsx or parquet file.")


def _left_in_folders(sources: list[TableSource], files: list[TableSource]) -> list[str]:
    """A note on the subfolders and files that were not opened."""
    opened = {file for file in files if isinstance(file, Path)}
    left = {
        "/".join(path.relative_to(folder).parts[:2][:1]) + ("/" if path.parent != folder else ""): None
        for folder in (
            Path(source) for source in sources if isinstance(source, str | os.PathLike) and _is_folder(source)
        )
        for path in _files_in(folder)
        if path not in opened and not path.relative_to(folder).parts[0].lower().startswith("codestate")
    }
    return (
        [f"These in the folder were not read: {listed(left, 8)}. To read one, give its path too."]
        if left
        else []
    )


def _labels(sources: list[TableSource]) -> list[str]:
    """A short name for each source: a file's stem, with as many of its folders as tell them all apart."""
    paths = [
        Path(re.sub(r"(?i)\.gz$", "", os.fspath(source))).absolute().with_suffix("").parts
        if isinstance(source, str | os.PathLike)
        else (f"Frame {at}",)
        for at, source in enumerate(sources, 1)
    ]
    depth = next(depth for depth in count(1) if len({path[-depth:] for path in paths}) == len(set(paths)))
    return ["/".join(path[-depth:]) for path in paths]


def _short_name(table: Table) -> str:
    return table.sheet or (table.path.name if table.path else table.name)
