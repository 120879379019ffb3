"""Success on one KC among the students who did well on another and among the rest, at equal ability too.

All of it comes from each student's share of right answers on each KC, which a log and a run both give.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from kcgraph.arrays import Bools, Floats, Ints, Pair, stable_order, starts_of
from kcgraph.data.log import Log
from kcgraph.graphs.graph import SMALLEST_GROUP
from kcgraph.kt.practice import Practice
from kcgraph.wording import percent

_NORMAL_95 = 1.96
_LEAST_SIGNAL = 2.5
"""Divided by the root of the number of students: the least share of the variance of ability that is not put
down to noise. A smaller share could not be told from 0, where the fit has no solution."""
_CUTS = np.arange(1, 21) / 20


@dataclass(frozen=True)
class Rates:
    """The figures of one ordered pair. Rates run from 0 to 1. None stands for too few students."""

    rate_with: float | None = None
    """The mean success rate on the dependent of the students who did well on the prerequisite."""
    rate_without: float | None = None
    students: int | None = None
    """Those who answered both KCs."""
    did_well_from: float | None = None
    """The least success rate on the prerequisite that counted as doing well."""
    effect: float | None = None
    """The difference between the two rates, among students of equal ability."""
    effect_low: float | None = None
    """With the next, its 95% interval."""
    effect_high: float | None = None

    @property
    def gap(self) -> float | None:
        """The plain difference between the two rates, as they are shown."""
        if self.rate_with is None or self.rate_without is None:
            return None
        return round(round(self.rate_with, 2) - round(self.rate_without, 2), 2)

    def plain_words(self) -> str:
        """``59% against 7%``, or nothing."""
        if self.rate_with is None or self.rate_without is None:
            return ""
        return f"{percent(self.rate_with)} against {percent(self.rate_without)}"

    def effect_words(self) -> str:
        """``+31 points (95% interval +12 to +50)``, or nothing."""
        if self.effect is None or self.effect_low is None or self.effect_high is None:
            return ""
        effect, low, high = (round(100 * each) for each in (self.effect, self.effect_low, self.effect_high))
        return f"{effect:+} point{'s' * (abs(effect) != 1)} (95% interval {low:+} to {high:+})"


class SuccessRates:
    """Each student's success rate on each KC that they attempted."""

    def __init__(self, student: Ints, kc: Ints, rate: Floats, kcs: int, threshold: float) -> None:
        order, counts = stable_order(kc), np.bincount(kc, minlength=kcs)
        self._threshold = threshold
        self._student, self._rate, self._start = student[order], rate[order], starts_of(counts)
        self._surplus = self._rate - np.repeat(np.bincount(kc, rate, kcs) / np.maximum(counts, 1), counts)
        self._attempted, self._total, squares = (
            np.bincount(self._student, weights) for weights in (None, self._surplus, self._surplus**2)
        )
        self._scatter = (squares - self._total**2 / self._attempted) / np.maximum(self._attempted - 1, 1)

    @classmethod
    def of_log(cls, log: Log, threshold: float) -> SuccessRates:
        """From the answers, rounded as in ``mastery.csv``."""
        practice = Practice(log)
        first = practice.first
        rate = (np.add.reduceat(practice.correct, first) / practice.counts).round(4)
        return cls(practice.student[first], practice.kc[first], rate, len(log.kcs), threshold)

    @classmethod
    def of_mastery(cls, mastery: pl.DataFrame, kcs: Sequence[str], threshold: float) -> SuccessRates:
        """From the rows of ``mastery.csv``, which are sorted by student."""
        rows = mastery.with_columns(pl.col("kc").cast(pl.Enum(kcs), strict=False).to_physical()).drop_nulls(
            "kc"
        )
        columns = rows["student"].rle_id(), rows["kc"], rows["success_rate"]
        student, kc, rate = (column.to_numpy() for column in columns)
        return cls(student, kc, rate, len(kcs), threshold)

    def compare(self, pair: Pair) -> Rates:
        """Split the students who answered both KCs by how they did on the first."""
        of_first, of_second = (self._student[self._start[kc] : self._start[kc + 1]] for kc in pair)
        student, *places = np.intersect1d(of_first, of_second, assume_unique=True, return_indices=True)
        if len(student) < SMALLEST_GROUP:
            return Rates()
        first, second = (self._start[kc] + place for kc, place in zip(pair, places, strict=True))
        cut = self._cut(self._rate[first])
        did_well, rate = self._rate[first] >= cut, self._rate[second]
        if not _can_compare(did_well):
            return Rates(students=len(student))
        rate_with, rate_without = (round(float(rate[side].mean()), 3) for side in (did_well, ~did_well))
        plain = Rates(rate_with, rate_without, len(student), cut)

        # Ability is how far a student is above the usual rate on their other KCs.
        others = self._attempted[student] - 2
        surplus = self._total[student] - self._surplus[first] - self._surplus[second]
        known = others > 0
        if not _can_compare(did_well[known]):
            return plain
        ability, noise = (each[known] / others[known] for each in (surplus, self._scatter[student]))
        effect, error = _adjusted_difference(rate[known], did_well[known], ability, noise)
        effect, low, high = (
            np.clip(effect + _NORMAL_95 * error * np.array([0, -1, 1]), -1, 1).round(3).tolist()
        )
        return replace(plain, effect=effect, effect_low=low, effect_high=high)

    def _cut(self, rates: Floats) -> float:
        """The threshold of mastery or, if nearly all are on one side of it, the cut that halves them."""
        if _can_compare(rates >= self._threshold):
            return self._threshold
        return float(_CUTS[np.abs((rates >= _CUTS[:, None]).mean(axis=1) - 0.5).argmin()])


def _can_compare(did_well: Bools) -> bool:
    return min(did_well.sum(), (~did_well).sum()) >= SMALLEST_GROUP


def _adjusted_difference(
    rate: Floats, did_well: Bools, ability: Floats, noise: Floats
) -> tuple[float, float]:
    """The coefficient of doing well in a regression with ability, and its sandwich standard error.

    Ability is measured with the variance ``noise``, so plain least squares would leave part of it in the
    coefficient. This is the errors-in-variables correction, by the method of moments.
    """
    sizes = np.bincount(did_well)
    within = ability - (np.bincount(did_well, ability) / sizes)[did_well.astype(int)]
    most_noise = (within @ within) * (1 - _LEAST_SIGNAL / np.sqrt(len(rate)))
    noise = noise * min(1.0, most_noise / (noise.sum() + 1e-12))
    design = np.array([np.ones(len(rate)), did_well, ability])
    inverse = np.linalg.pinv(design @ design.T - np.diag([0, 0, noise.sum()]))
    coefficients = inverse @ design @ rate
    scores = design * (rate - coefficients @ design)
    scores[2] += noise * coefficients[2]
    variance = ((inverse[1] @ scores) ** 2).sum() * len(rate) / (len(rate) - len(design))
    # As if each group had one more student on either side, so that a group of like results is not certain.
    return float(coefficients[1]), float(np.sqrt(variance + (0.5 / sizes**2).sum()))
