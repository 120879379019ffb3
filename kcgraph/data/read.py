"""Read a log: its files, folders and sheets, the format of each, and the steps from there to a ``Log``."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import TypeAlias, Unpack

from kcgraph.data import names
from kcgraph.data.answers import Answers, NotALogError, joined, read_results
from kcgraph.data.build import finished_log
from kcgraph.data.formats import long, matrix, platforms, sequences
from kcgraph.data.items import find_quizzes, name_items, tag_items
from kcgraph.data.log import Log
from kcgraph.data.options import LogOptions, Settings
from kcgraph.data.order import order_quizzes, read_times, require_times
from kcgraph.data.qmatrix import QMatrix, is_named_qmatrix, is_tag_sheet, qmatrix_in, read_qmatrix
from kcgraph.data.students import identify
from kcgraph.data.table import PARQUET, WORKBOOKS, Table, TableSource, read_tables
from kcgraph.data.times import DATE_IN_TITLE
from kcgraph.errors import KcgraphError
from kcgraph.wording import listed

LogSource: TypeAlias = Log | TableSource | Sequence[TableSource]
"""A file, a folder of files, a pandas or Polars frame, a list of those, or a log that is already read."""

Sources = TableSource | Sequence[TableSource]
Finding: TypeAlias = Answers | tuple[Table, NotALogError]
"""The answers in a table or, for a sheet or a file in a folder that has none, the table and why."""

_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", *WORKBOOKS, *PARQUET)
_SUMMARY_SHEET = re.compile(r"(?i)(class )?(summary|overview|totals?|averages?|übersicht|résumé|resumen)")
_COPY = re.compile(r"(?i)^copy of | ?\(\d+\)$|[ _-]+(copy|kopie|copie|copia)( \d+)?$")
_SAVED_ON = re.compile(r"(?i)export|print|download|generated|saved|updated")

FORMATS: dict[str, Callable[[Table, Settings], Answers | None]] = {
    "sequences": sequences.read_lines,
    "pykt": sequences.read_lists,
    "datashop": long.read_datashop,
    "progsnap2": long.read_progsnap2,
    "eedi": long.read_eedi,
    "assistments": long.read_assistments,
    "moodle": platforms.read_moodle,
    "canvas-quiz": platforms.read_canvas_quiz,
    "canvas-new-quiz": platforms.read_canvas_new_quiz,
    "canvas-gradebook": platforms.read_canvas_gradebook,
    "google-forms": platforms.read_google_forms,
    "microsoft-forms": platforms.read_microsoft_forms,
    "gradescope": platforms.read_gradescope,
    "matrix": matrix.read_matrix,
}
"""The most particular first. Any other table is a plain log."""

_KNOWN_COLUMNS = (
    *(*names.PERSON, *names.CLASS, *names.ITEM, *names.KC, *names.CORRECT, *names.TIME),
    *names.words("Problem Name, Step Name, First Attempt, EventType, Status, State, attempt, sequence_id"),
)
"""Names that mark the header row."""


def read_log(source: LogSource, *, need_kcs: bool = True, **options: Unpack[LogOptions]) -> Log:
    """Read students' answers. The format is recognised from the header.

    If ``need_kcs``, answers with no KC are dropped and, where none has one, items stand as KCs.
    """
    if isinstance(source, Log):
        return _reread(source, options)
    reader = Reader.of(source, options)
    return finished_log(reader.interpreted(reader.read(), need_kcs), need_kcs)


@dataclass(frozen=True)
class Reader:
    """The steps before ``build.py``: first those on each table, then those on all tables together."""

    sources: Sources
    settings: Settings
    qmatrix: QMatrix | None
    """The user's."""

    @classmethod
    def of(cls, sources: Sources, options: LogOptions) -> Reader:
        """Check the options, and read the Q-matrix."""
        settings, tags = Settings.of(options), options.get("qmatrix")
        qmatrix = None if tags is None else read_qmatrix(tags, settings.encoding)
        return cls(sources, replace(settings, tagged_items=qmatrix.questions if qmatrix else ()), qmatrix)

    def read(self, files: slice = slice(None)) -> list[Finding]:
        """What is in each table of the ``log_files``, or of some."""
        found: list[Finding] = []
        for table, label, is_optional in _tables(self.sources, files, self.settings):
            try:
                if is_optional and _is_about_answers(table, self.qmatrix):
                    raise NotALogError(f"{table.name} holds no answers.")
                found.append(_labelled(_read_answers(table, self.settings), table, label, is_optional))
            except NotALogError as error:
                if not is_optional:
                    raise
                found.append((table, error))
        return found

    def interpreted(self, found: list[Finding], need_kcs: bool = True) -> Answers:
        """All the answers, with their students, times, items and results settled. It uses ``found`` up."""
        settings = self.settings
        answers, qmatrix = _gathered(found, self.sources, self.qmatrix)
        found.clear()
        identify(answers, qmatrix)
        read_times(answers, settings)
        by_quiz = find_quizzes(answers, qmatrix)
        order_quizzes(answers, settings, qmatrix)
        require_times(answers)
        answers.item_kcs = tag_items(answers, name_items(answers, by_quiz=by_quiz), qmatrix, need_kcs)
        read_results(answers, settings)
        has_columns_of_items = any(part.item_order for part in answers.parts)
        answers.ordered &= not settings.unordered and ("time" in answers.frame or not has_columns_of_items)
        return answers


def _reread(log: Log, options: LogOptions) -> Log:
    """A log that is already read. Of the options, only ``unordered`` can still apply."""
    if late := [name for name, value in options.items() if name != "unordered" and value is not None]:
        raise KcgraphError(f"{late[0]} applies when a file is read, and this log has been read already.")
    return replace(log, ordered=False) if options.get("unordered") else log


def _gathered(
    found: list[Finding], sources: Sources, qmatrix: QMatrix | None
) -> tuple[Answers, QMatrix | None]:
    """The answers in all tables, and the Q-matrix: the user's, or else a tag sheet among the tables.

    A sheet, or a file in a folder, that holds no answers is named in a note.
    """
    every = [one for one in found if isinstance(one, Answers)]
    others = [one for one in found if not isinstance(one, Answers)]
    if not every:
        raise max(others, key=lambda pair: len(pair[0].header))[1]
    every = _without_copies(every)
    _shorten_sheet_labels(every)
    answers = joined([one for one in every if len(one.frame) or one.dropped] or every[:1])
    _require_answers(answers)
    unread = [table for table, _ in others if not qmatrix or qmatrix.name != table.name]
    tag_sheets = [table for table in unread if is_tag_sheet(table) or is_named_qmatrix(table)]
    if tag_sheets and not qmatrix and "kc" not in answers.frame:
        qmatrix, unread = qmatrix_in(tag_sheets), [table for table in unread if table not in tag_sheets]
        answers.notes.append(f"The KCs come from {listed(map(_short_name, tag_sheets))}.")
    if unread:
        answers.notes.append(
            f"These show no answers, and were not read: {listed(map(_short_name, unread), 8)}."
        )
    if left := _left_in_folders(sources):
        answers.notes.append(f"These in the folder were not read: {listed(left, 8)}.")
    return answers, qmatrix


def _is_about_answers(table: Table, qmatrix: QMatrix | None) -> bool:
    """A Q-matrix or a summary, whose numbers could pass for marks."""
    is_given = qmatrix is not None and qmatrix.name == table.name
    has_students = table.find(*names.PERSON) is not None
    return (
        is_given
        or (is_named_qmatrix(table) and not has_students)
        or bool(_SUMMARY_SHEET.fullmatch(table.sheet))
    )


def _tables(sources: Sources, share: slice, settings: Settings) -> Iterator[tuple[Table, str, bool]]:
    """Each table, its file's label, and whether it only came along in a folder or workbook."""
    files, named = log_files(sources), _paths(sources)
    for file, label in zip(files[share], _labels(files)[share], strict=True):
        for table in read_tables(file, (*_KNOWN_COLUMNS, *settings.columns.values()), settings.encoding):
            if table.path is None:
                yield replace(table, name=label) if len(files) > 1 else table, label, False
            else:
                yield table, label, bool(table.sheet) or table.path not in named


def _labelled(answers: Answers, table: Table, label: str, is_optional: bool) -> Answers:
    part = answers.parts[0]
    part.label = f"{label}/{table.sheet}" if table.sheet else label
    part.origin = "sheet" if table.sheet else "folder" if is_optional else "user"
    titles = [" ".join(row) for row in table.titles]
    dates = {date for title in titles if not _SAVED_ON.search(title) for date in DATE_IN_TITLE.findall(title)}
    part.date = dates.pop() if len(dates) == 1 else None
    return answers


def _without_copies(every: list[Answers]) -> list[Answers]:
    """Less any ``week1 (1)`` that holds just what ``week1`` does, as after a second download."""
    by_label = {answers.parts[0].label: answers for answers in every}
    kept = []
    for answers in every:
        label = answers.parts[0].label
        original = by_label.get(_COPY.sub("", label), answers)
        if original is not answers:
            answers.need_every_row("a file is named as the copy of another")
        if original is not answers and original.frame.equals(answers.frame):
            original.notes.append(f"{label!r} is a copy of {original.parts[0].label!r}, and was not read.")
        else:
            kept.append(answers)
    return kept


def _shorten_sheet_labels(every: list[Answers]) -> None:
    """A sheet goes by its own name, unless a sheet of another workbook has it too."""
    sheets = [answers.parts[0] for answers in every if answers.parts[0].origin == "sheet"]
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


def log_files(sources: Sources) -> list[TableSource]:
    """The files and frames that a source stands for: each folder gives way to its tables, by name."""
    found: dict[object, TableSource] = {}
    for one in sources if isinstance(sources, list | tuple) else [sources]:
        if not isinstance(one, str | os.PathLike):
            found[id(one)] = one
        else:
            found |= {
                path.resolve(): path
                for path in (_tables_in(Path(one)) if Path(one).is_dir() else [Path(one)])
            }
    if not found:
        raise KcgraphError("No log was given.")
    return list(found.values())


def _paths(sources: Sources) -> list[Path]:
    every = sources if isinstance(sources, list | tuple) else [sources]
    return [Path(one) for one in every if isinstance(one, str | os.PathLike)]


def _files_in(folder: Path) -> list[Path]:
    """At any depth, less those that are hidden."""
    paths = [
        path
        for path in folder.rglob("*")
        if path.is_file()
        and not any(part.startswith((".", "_", "~$")) for part in path.relative_to(folder).parts)
    ]
    return sorted(paths, key=lambda path: names.natural_key(path.as_posix()))


def _tables_in(folder: Path) -> list[Path]:
    """A ProgSnap2 main table; or the folder's own tables and a partitioned data set; or else any tables."""
    paths = [path for path in _files_in(folder) if path.suffix.lower() in _SUFFIXES]
    main_tables = [path for path in paths if path.name.lower().startswith("maintable.")]
    own = [
        path
        for path in paths
        if path.parent == folder or (path.suffix in PARQUET and "=" in path.parent.name)
    ]
    if chosen := main_tables or own or paths:
        return chosen
    raise KcgraphError(f"The folder {folder} holds no CSV, TSV, xlsx or parquet file.")


def _left_in_folders(sources: Sources) -> list[str]:
    """The subfolders and files that were not opened. ProgSnap2's reader sees to its own."""
    folders = [path for path in _paths(sources) if path.is_dir()]
    opened = {file.resolve() for file in log_files(sources) if isinstance(file, Path)} if folders else set()
    left = (
        path.relative_to(folder).parts[0] + "/" * (path.parent != folder)
        for folder in folders
        for path in _files_in(folder)
        if path.resolve() not in opened
    )
    return [name for name in dict.fromkeys(left) if not name.lower().startswith(("codestate", "datasetmeta"))]


def _labels(sources: list[TableSource]) -> list[str]:
    """A short name for each source: a file's stem, with as many of its folders as tell them all apart."""
    paths = [
        Path(os.fspath(source).removesuffix(".gz")).resolve().with_suffix("").parts
        if isinstance(source, str | os.PathLike)
        else (f"Frame {at}",)
        for at, source in enumerate(sources, 1)
    ]
    depth = next(depth for depth in count(1) if len({path[-depth:] for path in paths}) == len(set(paths)))
    return ["/".join(path[-depth:]) for path in paths]


def _short_name(table: Table) -> str:
    return table.sheet or Path(table.name).name


def _read_answers(table: Table, settings: Settings) -> Answers:
    """The answers in a table of any format."""
    for name, read in FORMATS.items():
        if (answers := read(table, settings)) is not None:
            answers.parts[0].format = name
            return answers
    return long.read_plain(table, settings)
