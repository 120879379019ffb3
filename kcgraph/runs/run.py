"""A finished run, as Python users meet it."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from kcgraph.errors import KcgraphError
from kcgraph.files import PathLike
from kcgraph.graphs.svg import draw
from kcgraph.graphs.tables import edge_table, kc_table, mastered_shares
from kcgraph.kt.storage import load_tracer
from kcgraph.kt.tracer import Tracer
from kcgraph.runs.folder import MODEL_FOLDER, open_record, publish
from kcgraph.runs.record import Overview, Record
from kcgraph.runs.summary import summarise

if TYPE_CHECKING:
    import networkx as nx


class Run:
    """What ``learn`` found. As the last line of a notebook's cell, it draws its graph."""

    def __init__(self, record: Record, tracer: Tracer | None = None, folder: PathLike | None = None) -> None:
        self.record = record
        self.folder = None if folder is None else Path(folder)
        """Where its files are. None until it is saved."""
        self._tracer = tracer

    @classmethod
    def of(cls, run: Run | PathLike) -> Run:
        """The run itself, or the one saved in this folder."""
        return run if isinstance(run, Run) else cls(open_record(Path(run)), folder=run)

    @cached_property
    def graph(self) -> nx.DiGraph:
        """A networkx graph on the KC ids, with edges from prerequisite to dependent."""
        return self.record.graph.to_networkx()

    @cached_property
    def edges(self) -> pl.DataFrame:
        """The rows of ``edges.csv``."""
        return edge_table(self.record.graph)

    @cached_property
    def kcs(self) -> pl.DataFrame:
        """``id, name, students, answers, thin, mastered_share, depth, leads_to``"""
        return kc_table(self.record.graph, self.mastery)

    @property
    def mastery(self) -> pl.DataFrame:
        """The rows of ``mastery.csv``."""
        return self.record.mastery

    @property
    def history(self) -> pl.DataFrame:
        """The rows of ``history.csv``."""
        return self.record.history

    @property
    def overview(self) -> Overview:
        """What was read, how the search went, and with what settings."""
        return self.record.overview

    @property
    def tracer(self) -> Tracer:
        """The fitted model of mastery. It is read on first use, since a deep one needs torch."""
        if self._tracer is None:
            if self.folder is None:
                raise KcgraphError("This run has no model of mastery.")
            self._tracer = load_tracer(self.folder / MODEL_FOLDER)
        return self._tracer

    def save(self, out: PathLike) -> None:
        """Write the run folder, whole or not at all."""
        publish(self.record, self.tracer, out)
        self.folder = Path(out)

    def summary(self) -> str:
        """The short text that ``kcgraph learn`` prints."""
        return summarise(self.record, self.folder)

    def __repr__(self) -> str:
        return f"<Run: {len(self.record.graph.kcs)} KCs, {len(self.record.graph.edges)} edges>"

    def _repr_svg_(self) -> str:
        return draw(self.record.graph, mastered_shares(self.record.graph, self.mastery))
