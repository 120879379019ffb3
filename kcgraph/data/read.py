"""Read a log, whatever its format."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TypeAlias, Unpack

import polars as pl

from kcgraph.data.answers import Answers
from kcgraph.data.build import TAGGING_ADVICE, MissingKcsError, build_log
from kcgraph.data.formats.registry import KNOWN_COLUMNS, format_of
from kcgraph.data.log import KC_SEPARATOR, Log, Reading
from kcgraph.data.options import LogOptions, Settings
from kcgraph.data.qmatrix import QMatrix
from kcgraph.data.table import TableSource, read_tables
from kcgraph.errors import KcgraphError
from kcgraph.wording import listed

__all__ = ["LogOptions", "LogSource", "log_files", "read_log"]

LogSource: TypeAlias = Log | TableSource | Sequence[TableSource]
"""A file, a folder of files, a pandas or Polars frame, a list of those, or a log that is already read."""

_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".xlsx", ".parquet", ".pq")


def read_log(source: LogSource, *, need_kcs: bool = True, **options: Unpack[LogOptions]) -> Log:
    """Read students' answers. The format is recognised from the header.

    Answers with no KC are dropped if ``need_kcs``, and otherwise kept with no tags.
    """
    if isinstance(source, Log):
        return _reread(source, options)
    settings = Settings.of(options)
    name, kind, answers = _read_answers(log_files(source), settings)
    if not len(answers.frame):
        reasons = ", ".join(f"{reason}: {rows:,}" for reason, rows in answers.dropped.items())
        raise KcgraphError(
            f"{name} has no answers" + (f". Rows dropped, by reason: {reasons}." if reasons else ".")
        )
    answers, item_kcs = _tagged(answers, settings.qmatrix, name, need_kcs)
    return build_log(
        answers.frame,
        ordered=answers.ordered and not settings.unordered,
        need_kcs=need_kcs,
        item_kcs=item_kcs,
        reading=Reading(kind, answers.dropped, answers.notes),
        kc_names=answers.kc_names,
    )


def log_files(source: TableSource | Sequence[TableSource]) -> list[TableSource]:
    """The files and frames that a source stands for: each folder gives way to its tables, by name."""
    found: dict[object, TableSource] = {}
    for one in source if isinstance(source, list | tuple) else [source]:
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


def _tables_in(folder: Path) -> list[Path]:
    paths = [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in _SUFFIXES
        and path.is_file()
        and not any(part.startswith((".", "_", "~$")) for part in path.relative_to(folder).parts)
    ]
    main_tables = [path for path in paths if path.name.lower().startswith("maintable.")]
    parquet = [path for path in paths if path.suffix.lower() in (".parquet", ".pq")]
    if chosen := main_tables or parquet or [path for path in paths if path.parent == folder]:
        return chosen
    raise KcgraphError(f"The folder {folder} holds no CSV, TSV, xlsx or parquet file.")


def _reread(log: Log, options: LogOptions) -> Log:
    """A log that is already read. Of the options, only ``unordered`` can still apply."""
    if late := [name for name, value in options.items() if name != "unordered" and value is not None]:
        raise KcgraphError(f"{late[0]} applies when a file is read, and this log has been read already.")
    return replace(log, ordered=False) if options.get("unordered") else log


def _read_answers(sources: list[TableSource], settings: Settings) -> tuple[str, str, Answers]:
    """What to call the sources, their format, and all their answers."""
    parts: list[tuple[str, str, Answers]] = []
    for source, label in zip(sources, _labels(sources), strict=True):
        tables = read_tables(source, (*KNOWN_COLUMNS, *settings.columns.values()), settings.encoding)
        for table in tables:
            prefix = " ".join([label] * (len(sources) > 1) + [table.sheet] * (len(tables) > 1))
            name = label if table.path is None and prefix else table.name
            table = replace(table, name=name, prefix=prefix and f"{prefix}: ")
            kind = format_of(table, settings)
            parts.append((name, kind.NAME, kind.read(table, settings).noting(*table.notes)))
    parts = [part for part in parts if len(part[2].frame) or part[2].dropped] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    kinds = " and ".join(dict.fromkeys(kind for _, kind, _ in parts))
    return f"The log in {len(parts)} parts", kinds, _joined([(name, answers) for name, _, answers in parts])


def _labels(sources: list[TableSource]) -> list[str]:
    """A short name for each source: a file's stem, with as many of its folders as tell them all apart."""
    paths = [
        Path(source).resolve().with_suffix("").parts
        if isinstance(source, str | os.PathLike)
        else (f"Frame {at}",)
        for at, source in enumerate(sources, 1)
    ]
    depth = next(depth for depth in count(1) if len({path[-depth:] for path in paths}) == len(set(paths)))
    return ["/".join(path[-depth:]) for path in paths]


def _joined(parts: list[tuple[str, Answers]]) -> Answers:
    every = [answers for _, answers in parts]
    timed = {"time" in answers.frame: name for name, answers in parts if len(answers.frame)}
    if len(timed) > 1:
        raise KcgraphError(
            f"{timed[True]} has times and {timed[False]} has none, so their answers cannot be put in order. "
            "Add the times, or use --unordered."
        )
    frames = [answers.frame.with_columns(file=pl.lit(at, pl.UInt32)) for at, answers in enumerate(every)]
    frame = pl.concat(frames, how="diagonal")
    return Answers(
        frame.drop("order") if "order" in frame and frame["order"].has_nulls() else frame,
        sum((answers.dropped for answers in every), Counter()),
        ordered=all(answers.ordered for answers in every),
        notes=tuple(dict.fromkeys(note for answers in every for note in answers.notes)),
        kc_names={kc: name for answers in every for kc, name in answers.kc_names.items()},
        item_order=tuple(dict.fromkeys(item for answers in every for item in answers.item_order)),
        items_are_kcs=all(answers.items_are_kcs for answers in every),
    )


def _tagged(
    answers: Answers, qmatrix: QMatrix | None, name: str, need_kcs: bool
) -> tuple[Answers, dict[str, str] | None]:
    """The answers with notes on their KCs, and each item's KCs unless the ``kc`` column gives them."""
    frame = answers.frame
    if qmatrix is None and "kc" in frame and frame["kc"].count():
        return answers, None
    if "item" not in frame:
        raise KcgraphError(f"{name} has no item column for a Q-matrix. Name one with --column item=NAME.")
    items = frame["item"].unique().drop_nulls().cast(pl.String).sort().to_list()
    if qmatrix is not None:
        return _tagged_by_qmatrix(answers, qmatrix, items)
    if answers.items_are_kcs:
        note = "There are no KC tags, so each problem stands as a KC. To group problems, use --qmatrix."
        return answers.noting(note), {item: item for item in items}
    if need_kcs:
        raise MissingKcsError(
            f"{name} does not say which KCs its {len(items):,} items need. {TAGGING_ADVICE}"
        )
    return answers, None


def _tagged_by_qmatrix(
    answers: Answers, qmatrix: QMatrix, items: list[str]
) -> tuple[Answers, dict[str, str]]:
    qmatrix, names = qmatrix.matched(items, answers.item_order)
    tags = {item: qmatrix.tags[names[item]] for item in items if item in names and qmatrix.tags[names[item]]}
    used = {kc for kcs in tags.values() for kc in kcs}
    if untagged := [item for item in items if item not in tags]:
        answers = answers.noting(f"The Q-matrix gives no KC for these items: {listed(untagged, 5)}.")
    if unused := [kc for kc in qmatrix.kcs if kc not in used]:
        answers = answers.noting(f"These KCs of the Q-matrix have no answered item: {listed(unused, 5)}.")
    return replace(answers, kc_names=qmatrix.kc_names), {
        item: KC_SEPARATOR.join(kcs) for item, kcs in tags.items()
    }
