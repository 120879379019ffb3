"""How much likelier an edge is between KCs that are taught close together, learned from the clear edges."""

from collections.abc import Sequence

import numpy as np

from kcgraph.arrays import Floats
from kcgraph.data.log import Log

LEAST_ORDER = 0.1
"""There is a teaching order if an answer's KC explains this share of the variance in its place."""
PRIOR_EDGES = 1.5
"""Added to each band's seen and expected edges, so that a few edges change little."""


def nearness_log_odds(log: Log, parents: Sequence[Sequence[int]]) -> Floats:
    """(dependent, prerequisite) What a pair's distance in the teaching order adds to its log odds.

    Distances fall into bands that double in width, on each side. A band is favoured by as much as the
    clear ``parents`` favour it, so a course whose edges ignore the order gets nothing.
    """
    kcs = len(log.kcs)
    place = log.place / np.diff(log.student_start)[log.student]
    place = place[log.tag_answer]
    usual = np.bincount(log.tag_kc, place, kcs) / np.maximum(np.bincount(log.tag_kc, minlength=kcs), 1)
    if usual[log.tag_kc].var() <= LEAST_ORDER * place.var():
        return np.zeros((kcs, kcs), np.float32)
    rank = np.argsort(np.argsort(usual, kind="stable")).astype(np.int32)
    distances = np.arange(1 - kcs, kcs)
    band = np.sign(distances) * np.log2(np.maximum(np.abs(distances), 2)).astype(int)
    band -= band.min()
    clear = [rank[kc] - rank[parent] + kcs - 1 for kc, own in enumerate(parents) for parent in own]
    seen = np.bincount(band[clear], minlength=band.max() + 1)
    expected = len(clear) * np.bincount(band, kcs - np.abs(distances)) / kcs**2
    log_odds = np.log((seen + PRIOR_EDGES) / (expected + PRIOR_EDGES)).astype(np.float32)
    return log_odds[band][rank[:, None] - rank + kcs - 1]
