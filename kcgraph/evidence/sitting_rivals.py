"""Whether abilities explain a sitting better than prerequisites do.

KCs that draw on one ability go together, and a gate between two of them predicts well. No single pair
shows the difference, but the whole sitting does: under prerequisites one or two KCs say all that there is
to say about another, and under abilities every related KC adds a little.
"""

from itertools import combinations

import numpy as np

from kcgraph.arrays import Bools, Floats, Ints
from kcgraph.evidence.pair_sums import pair_sums
from kcgraph.evidence.sitting_family import Family
from kcgraph.evidence.sitting_gates import gate_fits
from kcgraph.kt.sitting_cells import Cells

MIN_KCS_FOR_RIVALS = 4
"""With fewer, one ability has parameters enough to mimic any hierarchy, and the comparison says nothing."""

_TOLERATED_LEAD = 1.3
_SAME_SKILL = 0.92


def rival_gains(family: Family, chosen: Ints, easier: Bools, penalty: float) -> Floats:
    """(3,) What a KC gains beyond a free general ability: by its best gate, by a blend, and the gate's price.

    Gates are made of the ``chosen`` other KCs and the blend of all ``easier`` ones, so that neither can
    draw on the KC's own dependents. All are 0 if no gate is worth half its price.
    """
    sets = [s for size in (1, 2, 3) for s in combinations(chosen.tolist(), size)]
    if not sets:
        return np.zeros(3)
    gains = family.gains(family.all_of([sum(1 << c for c in s) for s in sets]), np.inf)
    prices = penalty * np.array([len(s) for s in sets])
    best = np.argmax(gains - prices / 2)
    if gains[best] < prices[best] / 2:
        return np.zeros(3)
    signals = np.vstack([family.ability, family.support[easier]])
    signals -= signals.mean(axis=1, keepdims=True)
    blend = np.linalg.solve(signals @ signals.T + np.eye(len(signals)), signals @ family.evidence) @ signals
    blend = (blend / (blend.std() + 1e-6)).astype(np.float32)
    blended, plain = (gate_fits(family.evidence, family.known[None], x)[0] for x in (blend, family.ability))
    # Each weight of the blend gains half a unit by chance.
    return np.array([gains[best], blended - plain - easier.sum() / 2, prices[best]])


def abilities_win(rivals: Floats) -> bool:
    """Whether gates fail to earn their price, or blends do clearly better, over all KCs' ``rival_gains``."""
    gates, blends, price = rivals.sum(axis=0)
    return bool(gates <= price or blends > _TOLERATED_LEAD * gates)


def one_skill(cells: Cells) -> bool:
    """Whether answers on different KCs agree about as well as answers on the same KC."""
    log = cells.log
    alone = np.diff(log.tag_start)[log.tag_answer] == 1
    rate = np.bincount(log.item, log.correct) / np.maximum(np.bincount(log.item), 1)
    surprise = (log.correct - rate[log.item])[log.tag_answer] * alone
    covariance = []
    for by_tag in (surprise, alone * 1.0):
        products = pair_sums(cells.student, cells.kc, cells.total(by_tag), len(log.kcs))
        covariance.append(products - np.diag(np.bincount(log.tag_kc, by_tag**2, len(log.kcs))))
    total, pairs = covariance
    mean = total / np.maximum(pairs, 1)
    spread = np.sqrt(np.maximum(np.diag(mean), 0))
    scale = np.outer(spread, spread) * ~np.eye(len(mean), dtype=bool)
    return bool(mean[scale > 0].sum() >= _SAME_SKILL * scale.sum())
