"""Other ways to a graph: Bayesian-network learners on a student-by-KC table, and two simple rules.

Run as a module, it is pyAgrum's whole path from a CSV file, which the speed benchmark times.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

Edges = list[tuple[str, str]]


def _tags(log: pl.DataFrame) -> pl.DataFrame:
    is_multi = log["kc"].str.contains("~~", literal=True).any()
    return log.with_columns(pl.col("kc").str.split("~~")).explode("kc") if is_multi else log


def student_table(log: pl.DataFrame) -> pl.DataFrame:
    """A column for each KC: 0 for a student below the KC's mean, 1 for one above, 2 if never attempted."""
    rates = _tags(log).group_by("student", "kc").agg(pl.col("correct").mean())
    above = (pl.col("correct") > pl.col("correct").mean().over("kc")).cast(pl.Int8)
    table = rates.with_columns(above).pivot("kc", index="student", values="correct", sort_columns=True)
    table = table.sort("student").drop("student").fill_null(2)
    return table.select(column for column in table if column.n_unique() > 1)


def pyagrum_edges(log: pl.DataFrame, method: str = "useGreedyHillClimbing") -> Edges:
    import pyagrum

    table = student_table(log)
    with TemporaryDirectory() as folder:
        table.write_csv(Path(folder, "table.csv"))
        learner = pyagrum.BNLearner(str(Path(folder, "table.csv")))
        getattr(learner, method)()
        return [(table.columns[a], table.columns[b]) for a, b in learner.learnDAG().arcs()]


def pgmpy_edges(log: pl.DataFrame) -> Edges:
    from pgmpy.causal_discovery import HillClimbSearch

    search = HillClimbSearch(scoring_method="bic-d", return_type="dag", show_progress=False)
    return list(search.fit(student_table(log).cast(pl.String).to_pandas()).causal_graph_.edges())


def pc_edges(log: pl.DataFrame) -> Edges:
    """An edge that PC leaves undirected runs from the easier KC."""
    from causallearn.search.ConstraintBased.PC import pc

    table, rate = (
        student_table(log),
        dict(_tags(log).group_by("kc").agg(pl.col("correct").mean()).iter_rows()),
    )
    marks, kcs = pc(table.to_numpy(), 0.01, "chisq", show_progress=False).G.graph, table.columns
    return [
        (kcs[a], kcs[b])
        for a, b in np.argwhere(marks)
        if marks[a, b] < marks[b, a] or (marks[a, b] == marks[b, a] and rate[kcs[a]] > rate[kcs[b]])
    ]


def easier_first(log: pl.DataFrame) -> Edges:
    """Each KC builds on the easier KC with which its success is most correlated."""
    rates = (
        _tags(log).pivot("kc", index="student", values="correct", aggregate_function="mean").drop("student")
    )
    values = rates.fill_null(strategy="mean").to_numpy()
    ease, centred = values.mean(axis=0), values - values.mean(axis=0)
    centred /= np.linalg.norm(centred, axis=0) + 1e-9
    likeness = np.where(ease[:, None] > ease, centred.T @ centred, -np.inf)
    kcs = rates.columns
    return [
        (kcs[column.argmax()], kc) for kc, column in zip(kcs, likeness.T, strict=True) if column.max() > 0
    ]


def taught_first(log: pl.DataFrame) -> Edges:
    """Each KC builds on the one that students start just before it, on average."""
    tags = _tags(log.with_columns(place=pl.int_range(pl.len()).over("student")))
    starts = tags.group_by("student", "kc").agg(pl.col("place").min())
    order = starts.group_by("kc").agg(pl.col("place").mean()).sort("place", "kc")["kc"]
    return list(pairwise(order))


@dataclass(frozen=True)
class Peer:
    """A way to a graph, and the most KCs on which it ends within minutes."""

    edges: Callable[[pl.DataFrame], Edges]
    most_kcs: int = 5000


PEERS = {
    "pyAgrum HC": Peer(pyagrum_edges),
    "pyAgrum MIIC": Peer(lambda log: pyagrum_edges(log, "useMIIC"), 120),
    "pgmpy HC": Peer(pgmpy_edges, 30),
    "causal-learn PC": Peer(pc_edges, 30),
    "easier first": Peer(easier_first),
    "taught first": Peer(taught_first),
}

if __name__ == "__main__":
    answers = pl.read_csv(
        sys.argv[1], columns=["student", "kc", "correct"], schema_overrides={"kc": pl.String}
    )
    pl.DataFrame(pyagrum_edges(answers), ["prerequisite", "dependent"], orient="row").write_csv(sys.argv[2])
