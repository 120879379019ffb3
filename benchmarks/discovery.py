"""Discovered KCs against the hidden tags: ``python -m benchmarks.discovery --data FOLDER``."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import kcgraph
from benchmarks.common import markdown_table
from kcgraph.data.log import log_frame
from kcgraph.data.read import read_log

SEEDS = (101, 102, 103)
COURSES: dict[str, dict[str, Any]] = {
    "gated, random order": {},
    "gated, curriculum": {"order": "curriculum"},
    "weakest, gradual, random order": {"mechanism": "weakest", "growth": "gradual"},
    "weakest, gradual, adaptive": {"mechanism": "weakest", "growth": "gradual", "order": "adaptive"},
    "additive, forgetting, partial credit": {
        "mechanism": "additive",
        "forgetting": 0.05,
        "partial_credit": True,
    },
    "gated, gradual, random order": {"growth": "gradual"},
    "gated, one sitting": {"order": "sitting"},
    "weakest, gradual, one sitting": {"order": "sitting", "mechanism": "weakest", "growth": "gradual"},
    "20 items a KC, random order": {"items_per_kc": 20},
    "60 students, 12 KCs, random order": {"students": 60, "kcs": 12, "answers": 120},
    "60 students, 12 KCs, curriculum": {"students": 60, "kcs": 12, "answers": 120, "order": "curriculum"},
}


def adjusted_rand(first: pl.Series, second: pl.Series) -> float:
    """Agreement of two groupings on which pairs go together: 1 if they are the same, about 0 by chance."""
    groups = pl.DataFrame({"first": first, "second": second})

    def pairs(*columns: str) -> float:
        sizes = groups.group_by(columns).len()["len"].to_numpy().astype(float)
        return float(np.sum(sizes * (sizes - 1)) / 2)

    by_chance = pairs("first") * pairs("second") / (len(groups) * (len(groups) - 1) / 2)
    return (pairs("first", "second") - by_chance) / ((pairs("first") + pairs("second")) / 2 - by_chance)


def scores(log: pl.DataFrame, text: pl.DataFrame | None = None) -> list[float]:
    """True KCs, KCs found, the adjusted Rand index, and the share of items that the answers placed."""
    found = kcgraph.discover(log.drop("kc"), items=text).qmatrix
    both = found.join(log.select("item", true="kc").unique("item", keep="first"), "item")
    by_answers = (both["basis"] == "answers").to_numpy().mean()
    return [
        both["true"].n_unique(),
        both["kc"].n_unique(),
        adjusted_rand(both["kc"], both["true"]),
        by_answers,
    ]


def text_only(path: Path) -> list[float]:
    """Real item text, with results that are coin flips."""
    text = (
        pl.read_csv(path, infer_schema=False)
        .drop_nulls("kc")
        .unique("item", keep="first", maintain_order=True)
    )
    log = text.select("item", "kc").join(pl.DataFrame({"student": range(20)}), how="cross")
    log = log.sort("student", "item").with_columns(
        correct=np.random.default_rng(0).integers(2, size=len(log))
    )
    return scores(log, text.drop("kc"))


def accuracy(data: Path) -> Iterator[list[object]]:
    for path in [*sorted(data.glob("simulated/*/log.csv.gz")), data / "assist09/train.csv.gz"]:
        yield [path.parent.name, *scores(log_frame(read_log(path)))]
    for path in sorted(data.glob("naming/*/items.csv*")):
        yield [f"{path.parent.name}, text alone", *text_only(path)]
    for name, settings in COURSES.items():
        true, found, *rest = np.mean(
            [scores(kcgraph.simulate(seed=seed, **settings).log) for seed in SEEDS], axis=0
        )
        yield [f"fresh: {name}", round(true), round(found), *rest]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER")
    rows = accuracy(parser.parse_args().data)
    print(markdown_table(["Log", "KCs", "Found", "ARI", "Placed by answers"], rows))


if __name__ == "__main__":
    main()
