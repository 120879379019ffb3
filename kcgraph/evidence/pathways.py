"""Edges that students' pathways suggest. They show what is taught first, not what is needed first."""

import numpy as np

from kcgraph.arrays import Bools
from kcgraph.data.log import Log
from kcgraph.evidence.pair_sums import pair_sums
from kcgraph.evidence.pathways_attempts import attempt_edges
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
