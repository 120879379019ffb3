"""Whether abilities explain a sitting as well as prerequisites do.

KCs that draw on one ability go together, and a gate between two of them predicts well. No single pair
shows the difference, but all the gates of a sitting together do.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kcgraph.arrays import Floats, Ints, logit
from kcgraph.evidence.pair_sums import pair_sums
from kcgraph.evidence.sitting_family import Family, Sitting
from kcgraph.evidence.sitting_gates import USUAL_LIMITS, Limits, gate_fits
from kcgraph.kt.sitting_cells import Cells

_MAX_GATES = 60
_SAME_SKILL = 0.92
_LEFTOVER = 0.0525
"""The leftover correlation allowed with one answer on a KC. It grows as more answers average out luck."""
_MAX_LEFTOVER = 0.15
_MAX_BLEND_LEAD = 0.33
_FREE = Limits(slope=np.inf)
_STRICT = Limits(slope=np.inf, leak=0.1)


@dataclass(frozen=True, eq=False)
class Gate:
    """A KC's best prerequisites among the related KCs that more students have mastered.

    Keeping to easier KCs stops either side of the comparison from drawing on the KC's own dependents.
    """

    kc: int
    easier: Ints
    chosen: Ints
    """The places of the prerequisites in ``easier``."""


def abilities_win(sitting: Sitting, gates: Sequence[Gate]) -> bool:
    """Whether the gates of a sitting, taken together, fail any of four tests."""
    if not gates:
        return True
    gates = gates[:: 1 + len(gates) // _MAX_GATES]
    links = np.array([(other, gate.kc) for gate in gates for other in gate.easier[gate.chosen]])
    families = [(sitting.family(gate.kc, gate.easier), gate.chosen) for gate in gates]
    usual, free, strict, blended = np.sum([_gains(*family) for family in families], axis=0)
    scatter = np.sum([_leftover(family, other) for family, chosen in families for other in chosen], axis=0)
    allowed = min(_LEFTOVER * np.sqrt(np.diff(sitting.cells.start).mean()), _MAX_LEFTOVER)
    return bool(
        free <= len(links)  # One general ability does as well.
        or blended - strict > _MAX_BLEND_LEAD * usual  # Every related KC adds a little, as with a topic.
        or scatter[0, 1] > allowed * np.sqrt(scatter[0, 0] * scatter[1, 1])  # The link is by degrees.
        or _agreement(sitting.cells, links) >= _SAME_SKILL  # The KCs are one skill under several names.
    )


def _gains(family: Family, chosen: Ints) -> Floats:
    """(4,) What a KC gains by its gate under the usual, free and strict limits, and by a blend of KCs."""
    opened = family.mastery[chosen].prod(axis=0, keepdims=True)
    gated = [family.gains(opened, limits)[0] for limits in (USUAL_LIMITS, _FREE, _STRICT)]
    signals = np.vstack([family.ability, family.support])
    signals -= signals.mean(axis=1, keepdims=True)
    blend = np.linalg.solve(signals @ signals.T + np.eye(len(signals)), signals @ family.evidence) @ signals
    blend = (blend / (blend.std() + 1e-6)).astype(np.float32)
    blended, plain = (
        gate_fits(family.evidence, family.known[None], x, _FREE) for x in (blend, family.ability)
    )
    # Each weight of the blend gains half a unit by chance.
    return np.array([*gated, blended[0] - plain[0] - len(family.support) / 2])


def _leftover(family: Family, other: int) -> Floats:
    """(2, 2) The scatter of two KCs' scores beyond ability, among students who have both or neither.

    Behind a gate, only luck is left to tell these students apart, so the two scores are uncorrelated.
    """
    scores = np.column_stack([family.support[other], logit(family.evidence)])
    scatter = np.zeros((2, 2))
    for group in ((scores > 0).all(axis=1), (scores < 0).all(axis=1)):
        line = np.vander(family.ability[group], 2)
        rest = scores[group] - line @ np.linalg.lstsq(line, scores[group])[0]
        scatter += rest.T @ rest
    return scatter


def _agreement(cells: Cells, links: Ints) -> float:
    """How well answers on two linked KCs agree, as a share of how well answers on one KC do.

    Only answers with a single KC count. It is 0 where there are too few of them to tell.
    """
    log, kcs = cells.log, len(cells.log.kcs)
    single = (np.diff(log.tag_start)[log.tag_answer] == 1).astype(float)
    rate = np.bincount(log.item, log.correct) / np.maximum(np.bincount(log.item), 1)
    surprise = (log.correct - rate[log.item])[log.tag_answer] * single
    products, pairs = (pair_sums(cells.student, cells.kc, cells.total(x), kcs) for x in (surprise, single))
    own_products = np.diag(products) - np.bincount(log.tag_kc, surprise**2, kcs)
    own_pairs = np.diag(pairs) - np.bincount(log.tag_kc, single, kcs)
    spread = np.sqrt(np.maximum(own_products, 0) / np.maximum(own_pairs, 1)) * (own_pairs >= 1)
    first, second = links[spread[links].all(axis=1)].T
    between = products[first, second] / np.maximum(pairs[first, second], 1)
    return float(between.sum() / (spread[first] @ spread[second])) if len(first) else 0.0
