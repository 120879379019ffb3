"""A finished run, and its folder: written whole or not at all, and opened again."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from kcgraph.errors import KcgraphError
from kcgraph.evidence.held_out import HeldOut
from kcgraph.files import PathLike, unescaped, write_csv
from kcgraph.graphs.edge_list import EDGES_FILE
from kcgraph.graphs.graph import KC, Edge, KCGraph
from kcgraph.graphs.tables import edge_table, kc_table, mastered_shares
from kcgraph.kt.storage import load_tracer, save_tracer
from kcgraph.kt.tracer import Tracer
from kcgraph.report.overview import Overview
from kcgraph.report.page import report_page
from kcgraph.report.summary import summarise
from kcgraph.report.svg import draw
from kcgraph.swap import finish_swap, swapping
from kcgraph.wording import printable

if TYPE_CHECKING:
    import networkx as nx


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


@dataclass(eq=False, repr=False)
class Run:
    """What ``learn`` found. As the last line of a notebook's cell, it draws its graph."""

    kc_graph: KCGraph
    overview: Overview
    mastery: pl.DataFrame
    """The rows of ``mastery.csv``: one for each KC that a student attempted."""
    history: pl.DataFrame
    """The rows of ``history.csv``: one for each generation."""
    transcript: list[dict[str, Any]]
    """The lines of ``transcript.jsonl``. A decision has ``generation``, ``agent`` (game, positive or
    negative), ``decision`` (with ``value``, ``reason`` and perhaps ``edges``) and ``fallback`` (why the rule
    decided in the model's place, or None). Other lines have no ``decision``."""
    fitted: Tracer | None = None
    """The tracer, once it is in memory."""
    folder: Path | None = None
    """Where its files are. None until it is saved."""

    @classmethod
    def of(cls, run: Run | PathLike) -> Run:
        """The run itself, or the one saved in this folder."""
        return run if isinstance(run, Run) else _open(Path(run))

    @cached_property
    def graph(self) -> nx.DiGraph:
        """A networkx graph on the KC ids, with edges from prerequisite to dependent."""
        return self.kc_graph.to_networkx()

    @cached_property
    def edges(self) -> pl.DataFrame:
        """The rows of ``edges.csv``."""
        return edge_table(self.kc_graph)

    @cached_property
    def kcs(self) -> pl.DataFrame:
        """``id, name, students, answers, thin, mastered_share, depth, leads_to``"""
        return kc_table(self.kc_graph, self.mastery)

    @property
    def tracer(self) -> Tracer:
        """The fitted model of mastery. It is read on first use, since a deep one needs torch."""
        if self.fitted is None:
            if self.folder is None:
                raise KcgraphError("This run has no model of mastery.")
            self.fitted = load_tracer(self.folder / MODEL_FOLDER)
        return self.fitted

    def save(self, out: PathLike) -> None:
        """Write the run folder, whole or not at all."""
        _publish(self, out)
        self.folder = Path(out)

    def summary(self) -> str:
        """The short text that ``kcgraph learn`` prints."""
        text = summarise(self.kc_graph, self.overview)
        if self.folder is None:
            return text
        return (
            f"{text}\n\nOpen {printable(str(self.folder / REPORT_FILE))} to explore the map.\n"
            f"Beside it are {EDGES_FILE}, the graph, and {MASTERY_FILE}, each student's mastery."
        )

    def __repr__(self) -> str:
        return f"<Run: {len(self.kc_graph.kcs)} KCs, {len(self.kc_graph.edges)} edges>"

    def _repr_svg_(self) -> str:
        return draw(self.kc_graph, mastered_shares(self.kc_graph, self.mastery))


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


def _publish(run: Run, out: PathLike) -> None:
    """Write a run's files in ``out``, in place of an earlier run's. Other files there are left alone."""
    check_out(out)
    description = {
        "format_version": FORMAT_VERSION,
        **asdict(run.overview),
        "kcs": [vars(kc) for kc in run.kc_graph.kcs],
        "edges": [vars(edge) for edge in run.kc_graph.edges],
    }
    texts = {
        GRAPH_FILE: json.dumps(description, indent=1, ensure_ascii=False, allow_nan=False) + "\n",
        TRANSCRIPT_FILE: "".join(json.dumps(line) + "\n" for line in run.transcript),
        REPORT_FILE: report_page(run.kc_graph, run.overview, run.mastery, run.history, run.transcript),
    }
    with swapping(Path(out)) as staged:
        write_csv(edge_table(run.kc_graph), staged / EDGES_FILE)
        write_csv(run.mastery, staged / MASTERY_FILE)
        write_csv(run.history.with_columns(pl.col(pl.Float64).round(4)), staged / HISTORY_FILE)
        for name, text in texts.items():
            (staged / name).write_text(text, encoding="utf-8", newline="\n")
        save_tracer(run.tracer, staged / MODEL_FOLDER)


def _open(folder: Path) -> Run:
    """What ``save`` wrote in a folder, apart from the tracer."""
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
    return Run(graph, overview, mastery, history, transcript, folder=folder)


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
