"""The graph, and the class's mastery of it, as data frames."""

import polars as pl

from kcgraph.graphs.graph import SOURCES, KCGraph
from kcgraph.kt.tracer import MASTERED

_EDGE_COLUMNS = {
    "prerequisite": pl.String,
    "dependent": pl.String,
    "status": pl.String,
    "confidence": pl.Float64,
    "basis": pl.String,
    "direction_known": pl.Boolean,
    "rate_with": pl.Float64,
    "rate_without": pl.Float64,
    "students": pl.Int64,
    "model_opinion": pl.Float64,
    "model_reason": pl.String,
    "recurrence": pl.Float64,
}
_SOURCE_COLUMNS = {"answers_support": pl.Boolean} | {f"from_{source}": pl.Float64 for source in SOURCES}


def edge_table(graph: KCGraph) -> pl.DataFrame:
    """The fields of each edge, with ``prerequisite_name`` and ``dependent_name``."""
    columns = {name: [getattr(edge, name) for edge in graph.edges] for name in _EDGE_COLUMNS}
    return pl.DataFrame(columns, _EDGE_COLUMNS).with_columns(
        pl.col("model_reason").replace("", None),
        prerequisite_name=pl.Series([graph.name(kc) for kc in columns["prerequisite"]], dtype=pl.String),
        dependent_name=pl.Series([graph.name(kc) for kc in columns["dependent"]], dtype=pl.String),
        **{
            name: pl.Series([getattr(edge, name) for edge in graph.edges], dtype=kind)
            for name, kind in _SOURCE_COLUMNS.items()
        },
    )


def mastered_shares(graph: KCGraph, mastery: pl.DataFrame) -> list[float | None]:
    """For each KC, the share of the students who attempted it that have mastered it. None if nobody did."""
    shares = dict(mastery.group_by("kc").agg((pl.col("mastery") >= MASTERED).mean()).iter_rows())
    return [shares.get(kc.id) for kc in graph.kcs]


def kc_table(graph: KCGraph, mastery: pl.DataFrame) -> pl.DataFrame:
    """The fields of each KC, its ``mastered_share``, its ``depth``, and how many KCs it ``leads_to``."""
    return pl.DataFrame([vars(kc) for kc in graph.kcs]).with_columns(
        mastered_share=pl.Series(mastered_shares(graph, mastery), dtype=pl.Float64),
        depth=pl.Series(graph.dag.depth),
        leads_to=pl.Series(graph.leads_to),
    )
