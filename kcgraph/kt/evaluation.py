"""Scoring mastery against labels of which KCs each submission showed (Shi et al., EDM 2024, section 3.3)."""

import numpy as np
import polars as pl

from kcgraph.arrays import Bools, Floats, Ints
from kcgraph.data.log import Log
from kcgraph.kt.blame import in_doubt
from kcgraph.kt.metrics import auc
from kcgraph.kt.tracer import Trace, mean_over_tags

_RESAMPLES = 1000
_SCHEMA = {
    "measure": pl.String,
    "signal": pl.String,
    "auc": pl.Float64,
    "low": pl.Float64,
    "high": pl.Float64,
    "cases": pl.Int64,
}


def auc_interval(
    truth: Floats, signal: Floats, student: Ints, weight: Floats | None = None
) -> tuple[float | None, float | None, float | None]:
    """An AUC and its 95% interval. Students are resampled whole, since one student's cases go together."""
    weight = np.ones(len(truth)) if weight is None else weight
    value = auc(truth, signal, weight)
    if value is None:
        return None, None, None
    students, student = np.unique(student, return_inverse=True)
    rng, even = np.random.default_rng(0), np.full(len(students), 1 / len(students))
    draws = (
        auc(truth, signal, weight * rng.multinomial(len(even), even)[student]) for _ in range(_RESAMPLES)
    )
    low, high = np.quantile([draw for draw in draws if draw is not None], [0.025, 0.975])
    return value, float(low), float(high)


def kc_scores(log: Log, trace: Trace, blame: Floats, shown: Floats) -> pl.DataFrame:
    """``measure, signal, auc, low, high, cases``, over the labelled tags and their answers.

    ``shown`` (tags,) is 1 where the submission showed the KC, 0 where it did not, and NaN with no label.
    """
    labelled = ~np.isnan(shown)
    labels = np.bincount(log.tag_answer, labelled)
    answers = labels > 0
    rows = [
        (
            "correctness",
            name,
            *auc_interval(log.correct[answers], signal[answers], log.student[answers]),
            answers.sum(),
        )
        for name, signal in (("before", trace.predicted), ("after", mean_over_tags(log, trace.after)))
    ]

    def score(measure: str, signals: dict[str, Floats], tags: Bools, weight: Floats | None = None) -> None:
        student = log.student[log.tag_answer[tags]]
        for name, signal in signals.items():
            rows.append(
                (measure, name, *auc_interval(shown[tags], signal[tags], student, weight), tags.sum())
            )

    mastery = {"before": trace.before, "after": trace.after}
    score("KC", mastery, labelled)
    score("adjusted KC", mastery, labelled, 1 / labels[log.tag_answer[labelled]])
    score("KC, wrong multi-KC answers", mastery | {"blame": -blame}, labelled & in_doubt(log))
    return pl.DataFrame(rows, _SCHEMA, orient="row")
