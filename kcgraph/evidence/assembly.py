"""From the search's edges and the students' pathways to the direct edges of the graph, with their status."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf

from kcgraph.arrays import Pair
from kcgraph.evidence.answers.gains import Evidence
from kcgraph.evidence.answers.support import Scales
from kcgraph.evidence.opinions import endorsed_edges, opinion_log_odds, with_opinion
from kcgraph.graphs.constraints import Constraints
from kcgraph.graphs.dag import Dag, transitive_reduction
from kcgraph.graphs.graph import Basis, Status

LEAST_CONFIDENCE = 0.05
"""A pathway that is less likely than this is not worth drawing."""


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
    found: Sequence[Pair],
    pathways: Sequence[tuple[int, int, float]],
    constraints: Constraints,
    opinions: Mapping[Pair, float] | None = None,
) -> list[Link]:
    """The acyclic, direct edges. ``found`` is the search's optimum, and ``opinions`` are a model's."""
    kcs, required = len(evidence.candidates), list(constraints.required)
    if evidence.has_stand_ins:
        found = _without_stand_ins(Scales(evidence, [*required, *found]), required)
    firm = transitive_reduction(kcs, [*required, *found], keep=required)
    scales = Scales(evidence, [*required, *found])
    links = [Link(pair, "required", "user", 1.0) for pair in required]
    links += [
        Link(pair, "supported", "answers", **vars(scales.weigh(pair))) for pair in firm[len(required) :]
    ]
    # Where the answers found most KCs' prerequisites, a pathway that they passed over is unlikely to be one.
    unexplained = 1 - len({dependent for _, dependent in found}) / kcs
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


def _without_stand_ins(scales: Scales, required: Sequence[Pair]) -> list[Pair]:
    """The edges that were found, less those whose prerequisite only stands in for one of its own.

    A KC's answers also show its prerequisites, so it can seem to help a sibling. Where a KC has two parents
    and one builds on the other, reduction would always keep the later. The evidence decides instead.
    """
    dag, settled = scales.dag, set(required)
    ancestors, kept = [0] * dag.size, []
    for kc in dag.order:
        gains = {p: scales.gain((p, kc)) or 0.0 for p in dag.parents[kc] if (p, kc) not in settled}
        for parent in dag.parents[kc]:
            rivals = (gain for other, gain in gains.items() if ancestors[parent] >> other & 1)
            if parent in gains and max(rivals, default=-inf) > gains[parent]:
                continue
            ancestors[kc] |= ancestors[parent] | 1 << parent
            kept += [(parent, kc)] * (parent in gains)
    return kept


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
