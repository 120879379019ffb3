"""From the search's edges and the students' pathways to the direct edges of the graph, with their status."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kcgraph.arrays import Floats
from kcgraph.evidence.evidence import Evidence, Pair
from kcgraph.graphs.constraints import Constraints
from kcgraph.graphs.dag import Dag, transitive_reduction
from kcgraph.graphs.graph import Basis, Status
from kcgraph.graphs.prior import endorsed_edges, opinion_log_odds, with_opinion
from kcgraph.graphs.weighing import Scales

LEAST_CONFIDENCE = 0.05
"""A pathway that is less likely than this is not worth drawing."""
_ROUNDING = 1e-4


@dataclass(frozen=True)
class Link:
    """An edge by KC index, before it has names and effects."""

    pair: Pair
    status: Status
    basis: Basis
    confidence: float
    direction_known: bool = True


def assemble(
    evidence: Evidence,
    loss: Floats,
    found: Sequence[Pair],
    pathways: Sequence[tuple[int, int, float]],
    constraints: Constraints,
    opinions: Mapping[Pair, float] | None = None,
) -> list[Link]:
    """The acyclic, direct edges. ``found`` is the search's optimum, and ``opinions`` are a model's."""
    kcs, required = len(evidence.candidates), list(constraints.required)
    borne_out = _borne_out(evidence, found, required)
    firm = transitive_reduction(kcs, [*required, *borne_out], keep=required)
    scales = Scales(evidence, [*required, *found], loss)

    def weighed(pair: Pair, status: Status, basis: Basis) -> Link:
        weight = scales.weigh(pair)
        return Link(pair, status, basis, weight.confidence, weight.direction_known)

    links = [Link(pair, "required", "user", 1.0) for pair in required]
    links += [weighed(pair, "supported", "answers") for pair in firm[len(required) :]]
    # Where the answers found most KCs' prerequisites, a pathway that they passed over is unlikely to be one.
    unexplained = 1 - len({dependent for _, dependent in borne_out}) / kcs
    log_odds = opinion_log_odds(scales, opinions or {})
    by_model = [
        Link(pair, "suggested", "model", chance, scales.weigh(pair).direction_known)
        for pair, chance in endorsed_edges(scales, log_odds, unexplained).items()
    ]
    by_pathway = [
        Link((a, b), "suggested", "pathways", with_opinion(chance * unexplained, log_odds.get((a, b), 0)))
        for a, b, chance in pathways
    ]

    graph, forbidden = _Growing(Dag(kcs, firm)), set(constraints.forbidden)
    for link in sorted(by_model + by_pathway, key=lambda link: -link.confidence):
        if link.confidence >= LEAST_CONFIDENCE and link.pair not in forbidden and graph.add(*link.pair):
            links.append(link)
    return links


def _borne_out(evidence: Evidence, found: Sequence[Pair], required: list[Pair]) -> list[Pair]:
    """The edges that pay their penalty from the answers alone."""
    scales = Scales(evidence, [*required, *found])
    return [pair for pair in found if (scales.gain(pair) or 0) > evidence.penalty - _ROUNDING]


class _Growing:
    """A graph of direct edges that takes a new edge only if all edges then stay direct and acyclic."""

    def __init__(self, dag: Dag) -> None:
        self.below = [bits | 1 << node for node, bits in enumerate(dag.descendants)]
        self.above = [bits | 1 << node for node, bits in enumerate(dag.ancestors)]
        self.children = [sum(1 << child for child in children) for children in dag.children]

    def add(self, prerequisite: int, dependent: int) -> bool:
        above, below = self.above[prerequisite], self.below[dependent]
        if above & below or self.below[prerequisite] >> dependent & 1:
            return False
        if any(self.children[node] & below for node in _nodes(above)):
            return False
        self.children[prerequisite] |= 1 << dependent
        for node in _nodes(above):
            self.below[node] |= below
        for node in _nodes(below):
            self.above[node] |= above
        return True


def _nodes(bits: int) -> list[int]:
    return [node for node, bit in enumerate(bin(bits)[:1:-1]) if bit == "1"]
