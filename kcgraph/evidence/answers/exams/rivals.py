"""Whether abilities explain a sitting as well as prerequisites do.

KCs that draw on one ability go together, and a gate between two of them predicts well. No single pair
shows the difference, but all the gates of a sitting together do.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kcgraph.arrays import Bools, Floats, Ints, logit
from kcgraph.evidence.answers.exams.family import Family, Sitting
from kcgraph.evidence.answers.exams.gates import USUAL_LIMITS, Limits, gate_fits
from kcgraph.evidence.pair_sums import pair_sums
from kcgraph.kt.sitting_model import SittingCells

_MAX_GATES = 60
_DISTINCT_SKILLS, _SAME_SKILL = 0.7, 0.9
_SAME_SKILL_BLURRED = 0.965
_LEFTOVER = 0.0525
"""The leftover correlation allowed with one answer on a KC. It grows as more answers average out luck."""
_MAX_LEFTOVER = 0.15
_MAX_BLEND_LEAD = 0.33
_MAX_MEAN_SIGN = 0.8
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
    """Whether the gates of a sitting, taken together, look like the work of abilities.

    They do if one general ability fits as well, if a blend of related KCs fits much better, if linked KCs
    go together by degrees, or if they are one skill under several names.
    """
    if not gates:
        return True
    gates = gates[:: 1 + len(gates) // _MAX_GATES]
    links = np.array([(other, gate.kc) for gate in gates for other in gate.easier[gate.chosen]])
    families = [(sitting.family(gate.kc, gate.easier), gate.chosen) for gate in gates]
    usual, free, strict, blended = np.sum([_gains(*family) for family in families], axis=0)
    if free <= len(links):
        return True
    # Each sign of abilities is scaled so that 1 is its limit.
    by_blend = (blended - strict) / usual / _MAX_BLEND_LEAD
    cells = sitting.cells
    agreement = _agreement(cells, np.diff(cells.log.tag_start)[cells.log.tag_answer] == 1, links)
    if agreement is None:
        # Answers with several KCs make all KCs look more alike, so this test is coarser.
        agreement = _agreement(cells, np.ones(len(cells.tags), bool), links)
        return bool(by_blend > 1 or agreement is None or agreement > _SAME_SKILL_BLURRED)
    scatter = np.sum([_leftover(family, other) for family, chosen in families for other in chosen], axis=0)
    leftover = scatter[0, 1] / np.sqrt(scatter[0, 0] * scatter[1, 1] + 1)
    by_degrees = leftover / min(_LEFTOVER * np.sqrt(np.diff(cells.start).mean()), _MAX_LEFTOVER)
    signs = np.array(
        [by_blend, by_degrees, (agreement - _DISTINCT_SKILLS) / (_SAME_SKILL - _DISTINCT_SKILLS)]
    )
    return bool(signs.max() > 1 or signs.mean() > _MAX_MEAN_SIGN)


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


def _agreement(cells: SittingCells, counted: Bools, links: Ints) -> float | None:
    """How well answers on two linked KCs agree, as a share of how well answers on one KC do.

    Only the ``counted`` tags take part. None if they are too few to tell.
    """
    log, kcs = cells.log, len(cells.log.kcs)
    first, second = np.vstack([links, links[:, [0, 0]], links[:, [1, 1]]]).T

    def over_two_answers(values: Floats) -> Floats:
        any_two = pair_sums(cells.student, cells.kc, cells.total(values), kcs)[first, second]
        shared = cells.shared
        one = pair_sums(shared.owner, log.tag_kc[shared.tags], values[shared.tags], kcs)[first, second]
        return any_two - np.where(first == second, np.bincount(log.tag_kc, values**2, kcs)[first], one)

    rate = np.bincount(log.item, log.correct) / np.maximum(np.bincount(log.item), 1)
    pairs = over_two_answers(counted.astype(float))
    covariance = over_two_answers((log.correct - rate[log.item])[log.tag_answer] * counted) / np.maximum(
        pairs, 1
    )
    right = np.bincount(log.tag_kc, log.correct[log.tag_answer] * counted, kcs)
    mean = right / np.maximum(np.bincount(log.tag_kc, counted, kcs), 1)
    correlation = _tetrachoric(covariance, mean[first], mean[second]) * (pairs >= 1)
    between, *within = np.split(correlation, 3)
    ceiling = np.sqrt(np.maximum(within, 0).prod(axis=0))
    return float(between[ceiling > 0].sum() / ceiling.sum()) if ceiling.any() else None


def _tetrachoric(covariance: Floats, first: Floats, second: Floats) -> Floats:
    """The correlation behind two right-or-wrong results with these means, by Digby's approximation.

    Unlike their plain correlation, it does not fall when one is easy and the other hard.
    """
    alike = np.maximum([first * second + covariance, (1 - first) * (1 - second) + covariance], 1e-4)
    unlike = np.maximum([first * (1 - second) - covariance, (1 - first) * second - covariance], 1e-4)
    return np.tanh(0.375 * np.log(alike / unlike).sum(axis=0))
