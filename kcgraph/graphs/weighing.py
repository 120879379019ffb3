"""How strongly the evidence holds one edge, with the rest of a graph as it is."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from kcgraph.arrays import Floats, sigmoid
from kcgraph.evidence.evidence import Evidence, Pair, members
from kcgraph.graphs.dag import Dag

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

    def weigh(self, edge: Pair) -> Weight:
        """Weigh a candidate against all other sets of parents, and against its reverse."""
        prerequisite, dependent = edge
        forward, direct = self._log_odds(prerequisite, dependent)
        backward, _ = self._log_odds(dependent, prerequisite)
        chance = sigmoid(np.array(forward - np.logaddexp(0, backward))) * direct
        return Weight(float(chance) * (1 - SURPRISE), bool(forward - backward >= DIRECTION_LOG_ODDS))

    def _log_odds(self, prerequisite: int, dependent: int) -> tuple[float, float]:
        """The log odds of an edge, and the chance that no other parent then makes it indirect."""
        own, descendants = self._candidates[dependent], self.dag.descendants
        if prerequisite not in own:
            return -np.inf, 1.0

        def has_descendant(of: int) -> np.ndarray:
            return self._members @ [
                p >= 0 and p != prerequisite and descendants[of] >> p & 1 == 1 for p in own
            ]

        log_weight = np.where(has_descendant(dependent), -np.inf, -self._loss[dependent])
        has_edge = self._members[:, own.index(prerequisite)]
        with_edge, without, direct = (
            np.logaddexp.reduce(log_weight[subsets])
            for subsets in (has_edge, ~has_edge, has_edge & ~has_descendant(prerequisite))
        )
        return float(with_edge - without), float(np.exp(direct - with_edge))
