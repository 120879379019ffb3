"""Labels of which KCs a submission showed: reading them, and scoring against them (Shi et al., EDM 2024)."""

import numpy as np
import polars as pl

from kcgraph.arrays import Bools, Floats, Ints
from kcgraph.data.log import Log
from kcgraph.data.table import TableSource, read_columns
from kcgraph.errors import KcgraphError
from kcgraph.kt.blame import in_doubt
from kcgraph.kt.metrics import auc
from kcgraph.kt.subsets import first_attempts
from kcgraph.kt.tables import tag_ids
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
_KEY = ["student", "item", "kc"]
_VALUES = {"1": 1.0, "1.0": 1.0, "true": 1.0, "yes": 1.0, "0": 0.0, "0.0": 0.0, "false": 0.0, "no": 0.0}


def read_kc_labels(source: TableSource, log: Log, notes: list[str]) -> Floats:
    """(tags,) 1, 0 or NaN, from ``student, item, kc, demonstrated``. Unused labels are told in ``notes``.

    A label describes the student's first attempt at the item. A blank is no label.
    """
    rows = read_columns(source, required=(*_KEY, "demonstrated")).drop_nulls("demonstrated")
    shown = pl.col("demonstrated").str.to_lowercase().replace_strict(_VALUES, default=None)
    rows = rows.with_columns(shown=shown)
    for row in rows.filter(pl.col("shown").is_null()).iter_rows(named=True):
        raise KcgraphError(
            f"KC labels, row {row['row']}: demonstrated is {row['demonstrated']!r}, not 1 or 0."
        )
    for row in rows.filter(pl.col("shown") != pl.col("shown").first().over(_KEY)).iter_rows(named=True):
        raise KcgraphError(
            f"KC labels, row {row['row']}: an earlier row says otherwise of this student, item and KC. "
            "Label first attempts only."
        )
    tags = np.flatnonzero(first_attempts(log)[log.tag_answer])
    ids = tag_ids(log, tags).with_columns(tag=tags)
    matched, strays = rows.join(ids, on=_KEY), rows.join(ids, on=_KEY, how="anti").sort("row")
    example = "".join(
        f" The first is row {row['row']}: item {row['item']!r}, KC {row['kc']!r}."
        for row in strays[:1].to_dicts()
    )
    if matched.is_empty():
        raise KcgraphError(f"No KC label matches the student, item and KC of a scored answer.{example}")
    if example:
        notes.append(f"KC labels that match no scored answer: {len(strays):,} of {len(rows):,}.{example}")
    labels = np.full(len(log.tag_kc), np.nan)
    labels[matched["tag"].to_numpy()] = matched["shown"].to_numpy()
    return labels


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
