"""Edges that students' pathways suggest. They show what is taught first, not what is needed first."""

import numpy as np

from kcgraph.arrays import Bools, Floats, Ints
from kcgraph.data.log import Log
from kcgraph.data.sufficiency import THIN_STUDENTS
from kcgraph.evidence.pair_sums import pair_sums
from kcgraph.evidence.pathways_order import order_edges
from kcgraph.kt.sitting_cells import SittingCells

_CO_TAGGED = 0.25


def pathway_edges(log: Log) -> list[tuple[int, int, float]]:
    """(prerequisite, dependent, confidence) by KC index, best first. They may form cycles.

    The confidence is the rough chance of being a true direct prerequisite.
    """
    if len(log.kcs) < 2 or not len(log.tag_kc):
        return []
    cells = SittingCells.of(log)
    apart = _apart(cells)
    edges, ordered = attempt_edges(cells, apart), order_edges(cells, apart)
    if ordered:
        # The order is the more direct witness, so who attempts what can only confirm it.
        edges = {pair: edges.get(pair, confidence) for pair, confidence in ordered.items()}
    return sorted(((*pair, c) for pair, c in edges.items()), key=lambda edge: (-edge[2], edge))


def _apart(cells: SittingCells) -> Bools:
    """(kcs, kcs) False for two KCs that share many of either's answers, and so are met together."""
    log, shared = cells.log, cells.shared
    together = pair_sums(shared.owner, log.tag_kc[shared.tags], np.ones(len(shared.tags)), len(log.kcs))
    few = together <= _CO_TAGGED * np.bincount(log.tag_kc, minlength=len(log.kcs)).astype(np.float32)
    return few & few.T


_MIN_SCORE = 0.15
_NEAR_TIE = 0.9
_WIDER_Z = 2.0
_MIN_Z = 3.0


def attempt_edges(cells: SittingCells, allowed: Bools) -> dict[tuple[int, int], float]:
    """The confidence of each KC's best ``allowed`` (prerequisite, dependent) pair, and of any near tie.

    A pair scores the correlation of attempting the two, times the cube of the share of the dependent's
    students who attempted the prerequisite. The correlation alone would favour a sibling, and the share
    alone the first KC of the course.
    """
    kcs, everyone = len(allowed), len(cells.log.students)
    both = pair_sums(cells.student, cells.kc, np.ones(len(cells.kc)), kcs)
    met = np.diag(both).astype(float)
    first, second = np.nonzero(allowed & (both >= np.maximum(met / 2, THIN_STUDENTS).astype(np.float32)))
    only_one = met[first] + met[second] - 2 * both[first, second]
    wider = (met[first] - met[second] > _WIDER_Z * np.sqrt(only_one)) & (met[first] < everyone)
    first, second = first[wider], second[wider]
    common, spread = both[first, second], np.sqrt(met * (1 - met / everyone))
    correlation = (common - met[first] * met[second] / everyone) / (spread[first] * spread[second])
    score = correlation * (common / met[second]) ** 3
    best = np.zeros(kcs)
    np.maximum.at(best, second, score)
    chosen = score >= np.maximum(_MIN_SCORE, _NEAR_TIE * best[second])
    first, second, score, common = first[chosen], second[chosen], score[chosen], common[chosen]
    real = _beyond_activity(cells, first, second, common) >= _MIN_Z
    pairs = zip(first[real].tolist(), second[real].tolist(), strict=True)
    return dict(zip(pairs, (0.42 + 0.2 * score[real]).tolist(), strict=True))


def _beyond_activity(cells: SittingCells, first: Ints, second: Ints, common: Floats) -> Floats:
    """A z score of having this many students in common, given how many KCs each student attempted.

    Busy students attempt more of everything, which is no pathway.
    """
    kcs = len(cells.log.kcs)
    band = (8 * np.log1p(np.bincount(cells.student))).astype(int)
    size = np.bincount(band)
    met = np.bincount(cells.kc * len(size) + band[cells.student], minlength=kcs * len(size))
    share = met.reshape(kcs, -1) / np.maximum(size, 1)
    spread = share * (1 - share)
    return (common - (share[first] * share[second]) @ size) / np.sqrt(
        (spread[first] * spread[second]) @ size + 1
    )
