"""How strongly the evidence holds one edge, with the rest of a graph as it is."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from kcgraph.arrays import Floats, Pair, logit, sigmoid
from kcgraph.evidence.answers.findings import Effects, Findings, Support
from kcgraph.evidence.answers.gains import Evidence, members
from kcgraph.graphs.dag import Dag, transitive_reduction
from kcgraph.optimizer.climb import hill_climb
from kcgraph.optimizer.table import LossTable

DIRECTION_LOG_ODDS = 2.0
"""A direction is known if it is this much likelier than its reverse: about seven to one."""
SURPRISE = 0.02
"""The chance that an edge is wrong for a reason that the model does not cover."""


@dataclass(frozen=True)
class Weight:
    """What the answers say of one edge."""

    confidence: float
    """The chance that it is a direct prerequisite, in this direction."""
    direction_known: bool


class Scales:
    """The evidence, read against one acyclic graph."""

    def __init__(self, evidence: Evidence, edges: Iterable[Pair], loss: Floats | None = None) -> None:
        """``loss`` takes the place of the evidence's own in ``weigh``, where there is a prior too."""
        self.evidence = evidence
        self.dag = Dag(len(evidence.candidates), edges)
        self._candidates: list[list[int]] = evidence.candidates.tolist()
        self._loss = evidence.loss() if loss is None else loss
        self._members = members(evidence.candidates.shape[1])

    def gain(self, edge: Pair) -> float | None:
        """What an edge adds to its dependent's other parents. None if it is not a candidate."""
        prerequisite, dependent = edge
        own = self._candidates[dependent]
        if prerequisite not in own:
            return None
        others = sum(1 << own.index(p) for p in self.dag.parents[dependent] if p in own and p != prerequisite)
        gain = self.evidence.gain[dependent]
        return float(gain[others | 1 << own.index(prerequisite)] - gain[others])

    def gain_from_results(self, edge: Pair) -> float | None:
        """The same, less any head start."""
        gain, head_start = self.gain(edge), self.evidence.head_start
        if gain is None or head_start is None:
            return gain
        return gain - float(head_start[edge[1], self._candidates[edge[1]].index(edge[0])])

    def weigh(self, edge: Pair) -> Weight:
        """Weigh a candidate against all other sets of parents, and against its reverse."""
        prerequisite, dependent = edge
        forward, direct, reversible = self._log_odds(prerequisite, dependent)
        backward = self._log_odds(dependent, prerequisite)[0] + reversible
        chance = sigmoid(np.array(forward - np.logaddexp(0, backward))) * direct
        return Weight(float(chance) * (1 - SURPRISE), bool(forward - backward >= DIRECTION_LOG_ODDS))

    def _log_odds(self, prerequisite: int, dependent: int) -> tuple[float, float, float]:
        """The log odds of an edge; the chance that no other parent makes it indirect, if it is there; and
        the log chance that none would close a cycle with its reverse, if it is not."""
        own, descendants = self._candidates[dependent], self.dag.descendants
        if prerequisite not in own:
            return -np.inf, 1.0, 0.0

        def has_descendant(of: int) -> np.ndarray:
            return self._members @ [
                p >= 0 and p != prerequisite and descendants[of] >> p & 1 == 1 for p in own
            ]

        log_weight = np.where(has_descendant(dependent), -np.inf, -self._loss[dependent])
        has_edge = self._members[:, own.index(prerequisite)]
        has_path = has_descendant(prerequisite)
        with_edge, without, direct, apart = (
            _log_sum(log_weight[subsets])
            for subsets in (has_edge, ~has_edge, has_edge & ~has_path, ~has_edge & ~has_path)
        )
        if with_edge == -np.inf:
            return with_edge, 1.0, 0.0
        # A later KC that the evidence favours less is a mere stand-in, which leaves the edge direct.
        outweighs = sigmoid(np.array(direct - _log_sum(log_weight[~has_edge & has_path])))
        alone = np.exp(direct - with_edge)
        return with_edge - without, float(alone + (1 - alone) * outweighs), apart - without


def _log_sum(log_weights: Floats) -> float:
    top = float(log_weights.max(initial=-np.inf))
    return top + float(np.log(np.exp(log_weights - top).sum())) if top > -np.inf else top


def find_support(evidence: Evidence) -> Findings:
    """Apply the rule of support."""
    kcs = len(evidence.candidates)
    scales = Scales(evidence, hill_climb(LossTable(evidence.candidates, evidence.loss())))
    weights = {pair: scales.weigh(pair) for pair in transitive_reduction(kcs, scales.dag.edges)}
    supported = {
        pair: Support(weight.confidence, weight.direction_known)
        for pair, weight in weights.items()
        if weight.confidence > 0.7
    }
    log_odds = np.full((kcs, kcs), -evidence.penalty, np.float32)
    effects = Effects(np.zeros_like(log_odds), np.full_like(log_odds, np.inf), np.zeros_like(log_odds))
    for dependent, column in np.argwhere(evidence.candidates >= 0).tolist():
        pair = int(evidence.candidates[dependent, column]), dependent
        log_odds[pair] = logit(np.array(scales.weigh(pair).confidence))
        effects.effect[pair], effects.error[pair] = 0.2 * np.sqrt(2 * max(scales.gain(pair) or 0, 0)), 0.2
    reason = None if supported else f"The answers support no edge. {evidence.refusal or ''}".strip()
    return Findings(supported, effects, log_odds, -evidence.penalty, {}, reason)
