"""The run folder: writing it whole or not at all, and opening it again."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl

from kcgraph.errors import KcgraphError
from kcgraph.evidence.evidence import HeldOut
from kcgraph.files import PathLike, unescaped, write_csv
from kcgraph.graphs.edge_list import EDGES_FILE
from kcgraph.graphs.graph import KC, Edge, KCGraph
from kcgraph.graphs.tables import edge_table
from kcgraph.kt.storage import save_tracer
from kcgraph.kt.tracer import Tracer
from kcgraph.report.page import report_page
from kcgraph.runs.record import Overview, Record
from kcgraph.runs.swap import finish_swap, swapping

FORMAT_VERSION = 1
GRAPH_FILE = "graph.json"
MASTERY_FILE = "mastery.csv"
HISTORY_FILE = "history.csv"
TRANSCRIPT_FILE = "transcript.jsonl"
REPORT_FILE = "report.html"
MODEL_FOLDER = "model"

RUN_FILES = (EDGES_FILE, GRAPH_FILE, MASTERY_FILE, HISTORY_FILE, TRANSCRIPT_FILE, REPORT_FILE, MODEL_FOLDER)
_MASTERY_COLUMNS = {
    "student": pl.String,
    "kc": pl.String,
    "mastery": pl.Float64,
    "answers": pl.Int64,
    "success_rate": pl.Float64,
}


def check_out(out: PathLike) -> None:
    """Refuse, before any long work, a place where a run could not go or would replace a user's files."""
    folder = Path(out)
    nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if not nearest.is_dir():
        raise KcgraphError(f"Cannot write the results in {folder}: {nearest} is a file, not a folder.")
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise KcgraphError(f"Cannot write the results in {folder}: {error.strerror}.") from error
    finish_swap(folder)
    taken = [name for name in RUN_FILES if (folder / name).exists()]
    if taken and not _holds_run(folder):
        raise KcgraphError(
            f"{folder} has its own {', '.join(taken)}, which the results would replace, and it is not an "
            "earlier run's folder. Choose another folder."
        )


def publish(record: Record, tracer: Tracer, out: PathLike) -> None:
    """Write a run's files in ``out``, in place of an earlier run's. Other files there are left alone."""
    check_out(out)
    description = {
        "format_version": FORMAT_VERSION,
        **asdict(record.overview),
        "kcs": [vars(kc) for kc in record.graph.kcs],
        "edges": [vars(edge) for edge in record.graph.edges],
    }
    texts = {
        GRAPH_FILE: json.dumps(description, indent=1, ensure_ascii=False, allow_nan=False) + "\n",
        TRANSCRIPT_FILE: "".join(json.dumps(line) + "\n" for line in record.transcript),
        REPORT_FILE: report_page(record),
    }
    with swapping(Path(out)) as staged:
        write_csv(edge_table(record.graph), staged / EDGES_FILE)
        write_csv(record.mastery, staged / MASTERY_FILE)
        write_csv(record.history.with_columns(pl.col(pl.Float64).round(4)), staged / HISTORY_FILE)
        for name, text in texts.items():
            (staged / name).write_text(text, encoding="utf-8", newline="\n")
        save_tracer(tracer, staged / MODEL_FOLDER)


def open_record(folder: Path) -> Record:
    """What ``publish`` wrote in a folder, apart from the tracer."""
    finish_swap(folder)
    if not (folder / GRAPH_FILE).is_file():
        why = f"it has no {GRAPH_FILE}" if folder.is_dir() else "there is no such folder"
        raise KcgraphError(f"{folder} is not a finished run: {why}. Give the --out folder of kcgraph learn.")
    with _reading(folder / GRAPH_FILE) as path:
        graph, overview = _described(json.loads(path.read_bytes()), folder)
    with _reading(folder / MASTERY_FILE) as path:
        mastery = pl.read_csv(path, schema_overrides=_MASTERY_COLUMNS, glob=False).select(*_MASTERY_COLUMNS)
        if mastery.is_empty() or any(column.has_nulls() for column in mastery):
            raise ValueError("cells are missing")
    with _reading(folder / HISTORY_FILE) as path:
        history = pl.read_csv(path, infer_schema_length=None, glob=False)
    with _reading(folder / TRANSCRIPT_FILE) as path:
        transcript = [json.loads(line) for line in path.read_bytes().splitlines()]
    guarded = [name for name in ("student", "kc") if mastery[name].str.starts_with("'").any()]
    mastery = mastery.with_columns(unescaped(pl.col(name)) for name in guarded)
    if not mastery["student"].is_sorted():  # Someone sorted the file by another column.
        mastery = mastery.sort("student", "kc")
    return Record(graph, overview, mastery, history, transcript)


def _described(description: dict[str, Any], folder: Path) -> tuple[KCGraph, Overview]:
    version = description.pop("format_version")
    if version > FORMAT_VERSION:
        raise KcgraphError(
            f"The run in {folder} has format version {version}, and this kcgraph reads up to "
            f"{FORMAT_VERSION}. Update kcgraph."
        )
    graph = KCGraph(
        tuple(KC(**kc) for kc in description.pop("kcs")),
        tuple(Edge(**edge) for edge in description.pop("edges")),
    )
    held_out = description.pop("held_out")
    return graph, Overview(**description, held_out=held_out and HeldOut(**held_out))


def _holds_run(folder: Path) -> bool:
    try:
        return {"format_version", "provenance"} <= set(json.loads((folder / GRAPH_FILE).read_bytes()))
    except (OSError, ValueError, TypeError):
        return False


@contextmanager
def _reading(path: Path) -> Iterator[Path]:
    """Name the file in any error that reading it raises."""
    if not path.is_file():
        raise KcgraphError(f"The run in {path.parent} has lost its {path.name}. Run kcgraph learn again.")
    try:
        yield path
    except (ValueError, KeyError, TypeError, pl.exceptions.PolarsError) as error:
        cause = str(error).partition("\n")[0]
        raise KcgraphError(
            f"{path} is not as kcgraph wrote it ({cause}). Run kcgraph learn again."
        ) from error
