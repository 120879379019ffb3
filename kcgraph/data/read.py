"""Read a log, whatever its format."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias, Unpack

from kcgraph.data.answers import read_results
from kcgraph.data.build import finished_log
from kcgraph.data.items import name_items, tag_items
from kcgraph.data.log import Log
from kcgraph.data.options import LogOptions, Settings
from kcgraph.data.order import read_times, require_times
from kcgraph.data.qmatrix import read_qmatrix
from kcgraph.data.quizzes import find_quizzes, order_quizzes
from kcgraph.data.sources import log_files, read_sources
from kcgraph.data.students import identify
from kcgraph.data.table import TableSource
from kcgraph.errors import KcgraphError

__all__ = ["LogOptions", "LogSource", "log_files", "read_log"]

LogSource: TypeAlias = Log | TableSource | Sequence[TableSource]
"""A file, a folder of files, a pandas or Polars frame, a list of those, or a log that is already read."""


def read_log(source: LogSource, *, need_kcs: bool = True, **options: Unpack[LogOptions]) -> Log:
    """Read students' answers. The format is recognised from the header.

    If ``need_kcs``, answers with no KC are dropped and, where none has one, items stand as KCs.
    """
    if isinstance(source, Log):
        return _reread(source, options)
    settings, tags = Settings.of(options), options.get("qmatrix")
    qmatrix = None if tags is None else read_qmatrix(tags, settings.encoding)
    answers, qmatrix = read_sources(source, settings, qmatrix)
    identify(answers, qmatrix)
    read_times(answers, settings)
    by_quiz = find_quizzes(answers, qmatrix)
    order_quizzes(answers, settings, qmatrix)
    require_times(answers)
    item_kcs = tag_items(answers, name_items(answers, by_quiz=by_quiz), qmatrix, need_kcs)
    read_results(answers, settings)
    has_columns_of_items = any(part.item_order for part in answers.parts)
    answers.ordered &= not settings.unordered and ("time" in answers.frame or not has_columns_of_items)
    return finished_log(answers, item_kcs, need_kcs)


def _reread(log: Log, options: LogOptions) -> Log:
    """A log that is already read. Of the options, only ``unordered`` can still apply."""
    if late := [name for name, value in options.items() if name != "unordered" and value is not None]:
        raise KcgraphError(f"{late[0]} applies when a file is read, and this log has been read already.")
    return replace(log, ordered=False) if options.get("unordered") else log
