"""The teacher's knowledge: edges that the graph must have, and edges that it must not."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kcgraph.arrays import Pair
from kcgraph.errors import KcgraphError
from kcgraph.graphs.dag import find_cycle
from kcgraph.graphs.edge_list import EdgeSource, read_edges
from kcgraph.graphs.lookup import KCLookup


@dataclass(frozen=True)
class Constraints:
    """Sorted (prerequisite, dependent) pairs of KC indices. The required ones are acyclic."""

    required: tuple[Pair, ...] = ()
    forbidden: tuple[Pair, ...] = ()
    """Each rules out one direct edge."""
    include: tuple[Pair, ...] = ()
    """Pairs that the answers must be tested on where there is room, such as an audited map's edges."""

    @classmethod
    def read(
        cls,
        require: EdgeSource | None,
        forbid: EdgeSource | None,
        kcs: Sequence[str],
        names: Mapping[str, str],
    ) -> Constraints:
        """Read and check two optional edge lists, which give each KC by its id or by its name."""
        lookup = KCLookup(kcs, names)
        required, forbidden = (
            [] if source is None else read_edges(source).indexed(lookup) for source in (require, forbid)
        )

        def path(nodes: Sequence[int]) -> str:
            return " -> ".join(repr(names.get(kcs[node], kcs[node])) for node in nodes)

        if both := sorted({*required} & {*forbidden}):
            raise KcgraphError(f"The edge {path(both[0])} is both required and forbidden.")
        if cycle := find_cycle(required):
            raise KcgraphError(f"The required edges form a cycle: {path(cycle)}. Remove one of them.")
        return cls(tuple(sorted(required)), tuple(sorted(forbidden)))
