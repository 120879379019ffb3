"""Which KCs students meet, and when. No result goes into it, so it can only set the odds beforehand."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from kcgraph.arrays import Floats, Ints, Pair, sigmoid
from kcgraph.data.log import Log

LEAST_ORDER = 0.1
"""There is a teaching order if an answer's KC explains this share of the variance in its place."""
PRIOR_EDGES = 8
"""So many edges that ignore the order are added to those seen, so that a few change little."""
OWN_EDGES = 0.5
"""Taken from the count at each distance, so that a lone edge does little to favour itself."""
SELECTIVE = 0.02
"""The mean squared correlation between meeting one KC and another, in a log where students differ in what
they meet, as by age or choice."""
ONE_COURSE = 0.25
"""Below this share of that, all follow one course, and exposure is no rival."""
STRAYS_PER_KC = 0.005
"""Where students choose what they meet, so many links pass for edges for reasons that no rival covers."""


@dataclass(frozen=True, eq=False)
class Habits:
    """Square arrays are [prerequisite, dependent]."""

    rank: Ints | None
    """(kcs,) The teaching order, if there is one."""
    shared: Floats
    """The share of the dependent's answers that have the prerequisite among their KCs too."""
    exposure_log_odds: float
    """Those that merely having met a KC marks out a kind of student, against its being a prerequisite."""

    @classmethod
    def of(cls, log: Log) -> Habits:
        shape = len(log), len(log.kcs)
        met = np.zeros((len(log.kcs), len(log.students)), np.float32)
        met[log.tag_kc, log.student[log.tag_answer]] = 1
        tags = csr_array((np.ones(len(log.tag_kc), np.float32), log.tag_kc, log.tag_start), shape)
        together = (tags.T @ tags).toarray()
        selection = min(_mean_squared_correlation(met) / SELECTIVE, 1.5)
        exposure_log_odds = 4 * float(np.log(selection)) if selection > ONE_COURSE else -1e4
        shared = together / np.maximum(together.diagonal(), 1)
        return cls(_teaching_order(log), shared, exposure_log_odds)

    @property
    def strays(self) -> float:
        """How many links are expected to pass for edges, though they come of who meets what."""
        return STRAYS_PER_KC * len(self.shared) * float(sigmoid(np.array(self.exposure_log_odds)))

    def nearness(self, edges: Sequence[Pair]) -> Floats:
        """What a pair's distance in the teaching order adds to its prior log odds.

        Distances fall into bands that double in width, on each side. A band is favoured by as much as the
        ``edges`` favour it, so a course whose edges ignore the order gets nothing.
        """
        kcs, rank = len(self.shared), self.rank
        if rank is None:
            return np.zeros_like(self.shared)
        distances = np.arange(1 - kcs, kcs)
        band = np.sign(distances) * np.log2(np.maximum(np.abs(distances), 2)).astype(int)
        band -= band.min()
        seen = np.bincount(band[[rank[b] - rank[a] + kcs - 1 for a, b in edges]], minlength=band.max() + 1)
        seen, pairs = np.maximum(seen - OWN_EDGES, 0), np.bincount(band, kcs - np.abs(distances)) / kcs**2
        log_odds = np.log((seen / pairs + PRIOR_EDGES) / (seen.sum() + PRIOR_EDGES)).astype(np.float32)
        return log_odds[band][rank - rank[:, None] + kcs - 1]


def _teaching_order(log: Log) -> Ints | None:
    kcs = len(log.kcs)
    place = (log.place / np.diff(log.student_start)[log.student])[log.tag_answer]
    usual = np.bincount(log.tag_kc, place, kcs) / np.maximum(np.bincount(log.tag_kc, minlength=kcs), 1)
    if usual[log.tag_kc].var() <= LEAST_ORDER * place.var():
        return None
    return np.argsort(np.argsort(usual, kind="stable")).astype(np.int32)


def _mean_squared_correlation(rows: Floats) -> float:
    """Between different rows, beyond chance. A row counts by its variance."""
    centred = rows - rows.mean(axis=1, keepdims=True)
    products = centred @ centred.T
    own = (products.diagonal() ** 2).sum()
    return float(((products**2).sum() - own) / (products.trace() ** 2 - own + 1) - 1 / rows.shape[1])
