"""A finished run, and its folder: written whole or not at all, and opened again."""

from __future__ import annotations

import io
import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from kcgraph.errors import KcgraphError
from kcgraph.evidence.held_out import HeldOut
from kcgraph.files import OutputFolder, PathLike, finish_writing, guarded, unescaped, write_csv
from kcgraph.graphs.edge_list import EDGES_FILE
from kcgraph.graphs.graph import KC, Edge, KCGraph
from kcgraph.graphs.tables import edge_table, kc_table, state_counts
from kcgraph.kt.storage import ARRAYS_FILE, SETTINGS_FILE, load_tracer, save_tracer
from kcgraph.kt.tracer import Tracer
from kcgraph.report.overview import Overview
from kcgraph.report.page import report_page
from kcgraph.report.privacy import shareable_shares
from kcgraph.report.summary import summarise
from kcgraph.report.svg import draw
from kcgraph.wording import printable

if TYPE_CHECKING:
    import networkx as nx


FORMAT_VERSION = 2
GRAPH_FILE = "graph.json"
MASTERY_FILE = "mastery.csv"
HISTORY_FILE = "history.csv"
TRANSCRIPT_FILE = "transcript.jsonl"
REPORT_FILE = "report.html"
PAIRS_FILE = "pairs.parquet"
MODEL_FOLDER = "model"

RUN_FILES = (
    *(EDGES_FILE, GRAPH_FILE, MASTERY_FILE, HISTORY_FILE, TRANSCRIPT_FILE, REPORT_FILE, PAIRS_FILE),
    *(f"{MODEL_FOLDER}/{name}" for name in (SETTINGS_FILE, ARRAYS_FILE)),
)
FORMAT_1_COPY = "format-1"
_COMMAND = "learn"
_FORMAT_1_THRESHOLD = 0.5
_FORMAT_1_EDGE_COLUMNS = (
    *("prerequisite", "dependent", "status", "confidence", "basis", "direction_known", "rate_with"),
    *("rate_without", "students", "model_opinion", "model_reason", "recurrence"),
    *("prerequisite_name", "dependent_name"),
)
_MASTERY_COLUMNS = {
    "student": pl.String,
    "kc": pl.String,
    "mastery": pl.Float64,
    "answers": pl.Int64,
    "success_rate": pl.Float64,
    "state": pl.String,
}
_ROOT_CHANCE = {"root_chance": pl.Float64}
"""Only some tracers give this column."""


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
    folder: Path | None = None
    """Where its files are. None until it is saved."""
    pairs: pl.DataFrame | None = None
    """The evidence on pairs of KCs, whether or not they are edges. A run of format 1 has none."""

    @classmethod
    def of(cls, run: Run | PathLike) -> Run:
        """The run itself, or the one saved in this folder."""
        return run if isinstance(run, Run) else _SavedRun(Path(run))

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
        """The fitted model of mastery."""
        if self.fitted is None:
            raise KcgraphError("This run has no model of mastery.")
        return self.fitted

    def save(self, out: PathLike) -> None:
        """Write the run folder, whole or not at all."""
        _publish(self, Path(out))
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
        return draw(self.kc_graph, shareable_shares(state_counts(self.kc_graph, self.mastery)))


class _SavedRun(Run):
    """A run that was opened from its folder. The large parts are read on first use."""

    def __init__(self, folder: Path) -> None:
        finish_writing(folder, _COMMAND)
        if not (folder / GRAPH_FILE).is_file():
            why = f"it has no {GRAPH_FILE}" if folder.is_dir() else "there is no such folder"
            raise KcgraphError(
                f"{folder} is not a finished run: {why}. Give the --out folder of kcgraph learn."
            )
        self.folder, self._source = folder, folder.absolute()
        with _reading(folder / GRAPH_FILE) as path:
            self._description = path.read_bytes()
            self.kc_graph, self.overview = _described(json.loads(self._description), folder)
        with _reading(folder / HISTORY_FILE) as path:
            self.history = pl.read_csv(path, infer_schema_length=None, glob=False)
        with _reading(folder / TRANSCRIPT_FILE) as path:
            self.transcript = [json.loads(line) for line in path.read_bytes().splitlines()]

    @cached_property
    def mastery(self) -> pl.DataFrame:  # type: ignore[override]
        with _reading(self._part(MASTERY_FILE)) as path:
            return _read_mastery(path)

    @cached_property
    def pairs(self) -> pl.DataFrame | None:  # type: ignore[override]
        if not self._part(PAIRS_FILE).exists():
            return None
        with _reading(self._source / PAIRS_FILE) as path:
            return pl.read_parquet(path, glob=False)

    @cached_property
    def fitted(self) -> Tracer:  # type: ignore[override]
        return load_tracer(self._part(MODEL_FOLDER))

    def _part(self, name: str) -> Path:
        """A file of this run, and not of a later one in the same folder."""
        graph = self._source / GRAPH_FILE
        if not graph.is_file() or graph.read_bytes() != self._description:
            raise KcgraphError(f"The run in {self._source} has changed since it was opened. Open it again.")
        return self._source / name


def run_output(out: PathLike, inputs: Iterable[object] = ()) -> OutputFolder:
    """The place of a run's files. One that would replace a user's work is refused at once."""
    return OutputFolder(out, _COMMAND, RUN_FILES, inputs, _format_1_files(Path(out)))


def _publish(run: Run, folder: Path) -> None:
    """Write a run's files in place of an earlier run's. Other files there are left alone."""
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
    with run_output(folder).writing() as staged:
        write_csv(edge_table(run.kc_graph), staged / EDGES_FILE)
        write_csv(run.mastery, staged / MASTERY_FILE)
        write_csv(run.history.with_columns(pl.col(pl.Float64).round(4)), staged / HISTORY_FILE)
        for name, text in texts.items():
            (staged / name).write_text(text, encoding="utf-8", newline="\n")
        if run.pairs is not None:
            # Through memory, so that a full disk is an OSError here too.
            run.pairs.write_parquet(packed := io.BytesIO())
            (staged / PAIRS_FILE).write_bytes(packed.getbuffer())
        save_tracer(run.tracer, staged / MODEL_FOLDER)
        _copy_format_1(folder)


def _format_1_files(folder: Path) -> list[str]:
    """The files of a run of format 1, which kept no digests, less an edges.csv that was edited."""
    try:
        description = json.loads((folder / GRAPH_FILE).read_bytes())
        if description["format_version"] != 1:
            return []
        edges = edge_table(_described(description, folder)[0])
    except (OSError, ValueError, KeyError, TypeError):
        return []
    names = [name for name in RUN_FILES if name != PAIRS_FILE and (folder / name).is_file()]
    as_written = edges.select(_FORMAT_1_EDGE_COLUMNS).with_columns(guarded(pl.col(pl.String))).write_csv()
    if EDGES_FILE in names and (folder / EDGES_FILE).read_bytes() != as_written.encode():
        names.remove(EDGES_FILE)
    return names


def _copy_format_1(folder: Path) -> None:
    """Nothing tells whether its other files were edited, so a run of format 1 is kept when it is replaced."""
    if names := _format_1_files(folder):
        with OutputFolder(folder / FORMAT_1_COPY, _COMMAND, names).writing() as staged:
            for name in names:
                (staged / name).parent.mkdir(exist_ok=True)
                shutil.copy2(folder / name, staged / name)


def _read_mastery(path: Path) -> pl.DataFrame:
    mastery = pl.read_csv(path, schema_overrides=_MASTERY_COLUMNS | _ROOT_CHANCE, glob=False)
    if "state" not in mastery.columns:  # Format 1.
        mastered = pl.col("mastery") >= _FORMAT_1_THRESHOLD
        mastery = mastery.with_columns(
            state=pl.when(mastered).then(pl.lit("mastered")).otherwise(pl.lit("weak"))
        )
    mastery = mastery.select(*_MASTERY_COLUMNS, *_ROOT_CHANCE.keys() & mastery.columns)
    if mastery.is_empty() or any(column.has_nulls() for column in mastery):
        raise ValueError("cells are missing")
    escaped = [name for name in ("student", "kc") if mastery[name].str.starts_with("'").any()]
    mastery = mastery.with_columns(unescaped(pl.col(name)) for name in escaped)
    # Someone may have sorted the file by another column.
    return mastery if mastery["student"].is_sorted() else mastery.sort("student", "kc")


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
    if version == 1:
        description["settings"]["threshold"] = _FORMAT_1_THRESHOLD
    held_out = description.pop("held_out")
    return graph, Overview(**description, held_out=held_out and HeldOut(**held_out))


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
