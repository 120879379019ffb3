"""The graph, and the class's mastery of it, as data frames."""

import polars as pl

from kcgraph.graphs.graph import SOURCES, KCGraph
from kcgraph.kt.tracer import STATES

_BOTTLENECK_SHARE = 0.1
"""A KC in which fewer of its students are weak holds no class back."""
_PRIOR_STUDENTS = 20
"""The ranking adds this many students who are not weak, so that a KC which few met cannot lead by luck."""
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


def state_counts(graph: KCGraph, mastery: pl.DataFrame) -> pl.DataFrame:
    """``kc, mastered, weak, unknown``: the students in each state, in the order of the graph's KCs."""
    counts = mastery.group_by("kc").agg(**{state: (pl.col("state") == state).sum() for state in STATES})
    kcs = pl.DataFrame({"kc": list(graph.index)}, {"kc": pl.String})
    return kcs.join(counts, on="kc", how="left", maintain_order="left").fill_null(0)


def mastered_shares(counts: pl.DataFrame) -> list[float | None]:
    """For each KC of the ``state_counts``, the share who have mastered it, of those whose state is known.

    None unless those are most of its students: the few that one answer settles are no fair sample.
    """
    known = pl.col("mastered") + pl.col("weak")
    share = pl.when(known > pl.col("unknown")).then(pl.col("mastered") / known)
    return counts.select(share).to_series().to_list()


def bottlenecks(graph: KCGraph, counts: pl.DataFrame) -> pl.DataFrame:
    """``kc, weak, weak_share, leads_to``: the KCs that many find hard and others build on, the worst first.

    ``counts`` are the ``state_counts``. KCs are ranked by the share of their students who are weak, times
    log(1 + the KCs that build on them by likely edges). Without the logarithm the first KCs of a course,
    which are its easiest, would always lead.
    """
    students = pl.sum_horizontal(STATES)
    table = counts.with_columns(
        weak_share=(pl.col("weak") / students).fill_nan(0),
        leads_to=pl.Series(graph.likely.leads_to, dtype=pl.Int64),
    )
    hard = table.filter(pl.col("leads_to") > 0, pl.col("weak_share") >= _BOTTLENECK_SHARE)
    score = pl.col("weak") / (students + _PRIOR_STUDENTS) * pl.col("leads_to").log1p()
    return hard.sort(score, descending=True, maintain_order=True).select(
        "kc", "weak", "weak_share", "leads_to"
    )


def kc_table(graph: KCGraph, mastery: pl.DataFrame) -> pl.DataFrame:
    """The fields of each KC, its ``mastered_share``, its ``depth``, and how many KCs it ``leads_to``."""
    return pl.DataFrame([vars(kc) for kc in graph.kcs]).with_columns(
        mastered_share=pl.Series(mastered_shares(state_counts(graph, mastery)), dtype=pl.Float64),
        depth=pl.Series(graph.depth),
        leads_to=pl.Series(graph.leads_to),
    )
