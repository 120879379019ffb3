"""``pairs.parquet``: the evidence on ordered pairs of KCs, whether or not they are edges."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
import polars as pl

from kcgraph.arrays import Bools, Floats, Pair
from kcgraph.evidence.answers.findings import Findings
from kcgraph.evidence.loss import Loss
from kcgraph.evidence.statements import Verdicts

MOST_PAIRS = 1_000_000
"""A run keeps the evidence on all pairs up to so many, and beyond that on each KC's likeliest."""
KEY = ["prerequisite", "dependent"]


@dataclass(frozen=True)
class AnswerEvidence:
    """What the answers alone say of one ordered pair. Each field is a column of the table."""

    supported: bool = False
    direction_known: bool = False
    """True only of a supported edge."""
    log_bayes_factor: float = 0.0
    effect: float = 0.0
    """In log odds, as the model of the answers has it."""
    error: float = np.inf


def answer_table(findings: Findings, ids: Sequence[str], kept: Bools) -> pl.DataFrame:
    """The ``AnswerEvidence`` of the pairs that are ``kept``, (kcs, kcs), by KC id."""
    supported, direction_known = np.zeros((2, *kept.shape), bool)
    for pair, support in findings.supported.items():
        supported[pair], direction_known[pair] = True, support.direction_known
    kcs = pl.Series(ids, dtype=pl.Enum(ids))
    return pl.DataFrame(dict(zip(KEY, map(kcs.gather, np.nonzero(kept)), strict=True))).with_columns(
        supported=supported[kept],
        direction_known=direction_known[kept],
        log_bayes_factor=_rounded(findings.log_odds[kept] - findings.prior_log_odds),
        effect=_rounded(findings.effects.effect[kept]),
        error=_rounded(findings.effects.error[kept]),
    )


def answer_evidence(table: pl.DataFrame) -> dict[Pair, AnswerEvidence]:
    """The rows of a table, by the positions of their KCs."""
    rows = table.select(pl.col(KEY).to_physical(), *(field.name for field in fields(AnswerEvidence)))
    return {(first, second): AnswerEvidence(*values) for first, second, *values in rows.iter_rows()}


def pair_table(loss: Loss, verdicts: Verdicts, ids: Sequence[str]) -> pl.DataFrame:
    """The ``answer_table``, each pair's chance, what each source added, and a model's last word on it.

    A pair comes with its reverse.
    """
    kept = np.ones((loss.kcs, loss.kcs), bool)
    if (most := MOST_PAIRS // loss.kcs // 2) < loss.kcs // 2:
        linked = loss.chance + loss.chance.T
        kept = linked > np.partition(linked, -most, axis=0)[-most]
    kept = (kept | kept.T) & ~np.eye(loss.kcs, dtype=bool)
    shown = np.zeros_like(kept)
    for kc, others in verdicts.shown.items():
        shown[list(others), kc] = True
    first, second = np.nonzero(kept)
    table = answer_table(loss.answers, ids, kept).with_columns(
        chance=_rounded(loss.chance[kept]),
        **{f"from_{source}": _rounded(loss.added(source, first, second)) for source in loss.terms},
        model_shown=shown[kept],
    )
    said = verdicts.proposed | verdicts.judged
    opinions = pl.DataFrame(
        [(ids[a], ids[b], verdict.confidence, verdict.reason) for (a, b), verdict in said.items()],
        dict.fromkeys(KEY, table["dependent"].dtype)
        | {"model_confidence": pl.Float32, "model_reason": pl.String},
        orient="row",
    )
    return table.join(opinions, KEY, "left", maintain_order="left")


def _rounded(values: Floats) -> Floats:
    return values.astype(np.float32).round(3)
