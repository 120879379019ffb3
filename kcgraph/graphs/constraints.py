"""The user's knowledge, on the KCs of a log: edges that must or must not be there, and rough maps."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from kcgraph.arrays import Pair
from kcgraph.errors import KcgraphError
from kcgraph.graphs.dag import find_cycle
from kcgraph.graphs.edge_list import EdgeSource, ListedEdge, read_edges
from kcgraph.graphs.lookup import KCLookup
from kcgraph.wording import counted, listed


@dataclass(frozen=True)
class Constraints:
    """Sorted (prerequisite, dependent) pairs of KC indices. The required ones are acyclic."""

    required: tuple[Pair, ...] = ()
    forbidden: tuple[Pair, ...] = ()
    """Each rules out one direct edge."""

    @classmethod
    def read(
        cls,
        require: EdgeSource | None,
        forbid: EdgeSource | None,
        kcs: Sequence[str],
        names: Mapping[str, str],
        verdicts: EdgeSource | None = None,
    ) -> Constraints:
        """Read and check three optional edge lists, which give each KC by its id or by its name.

        A row with a verdict means what it says in any of them: ``accept`` requires the edge, ``reject``
        forbids it, and ``reverse`` requires the opposite edge.
        """
        lookup, known = KCLookup(kcs, names), {*kcs, *names.values()}
        required: set[Pair] = set()
        forbidden: set[Pair] = set()
        for source, unjudged in ((require, required), (forbid, forbidden), (verdicts, None)):
            if source is None:
                continue
            edges = read_edges(source, known)
            located = edges.located(lookup)
            accepted = [edge for edge in edges.edges if edge.accepted]
            required.update(_pair(edge, located, lookup) for edge in accepted)
            forbidden.update(_pair(edge, located, lookup) for edge in edges.rejected)
            if unjudged is not None:
                unjudged.update(_pair(edge, located, lookup) for edge in edges.edges if not edge.accepted)
            elif edges.edges and not accepted and not edges.rejected:
                raise KcgraphError(
                    f"{edges.edges[0].where}: no edge has a verdict. "
                    "Write accept, reject or reverse in a column 'verdict'."
                )

        def path(nodes: Sequence[int]) -> str:
            return " -> ".join(repr(names.get(kcs[node], kcs[node])) for node in nodes)

        if both := sorted(required & forbidden):
            raise KcgraphError(f"The edge {path(both[0])} is both required and forbidden.")
        if cycle := find_cycle(sorted(required)):
            raise KcgraphError(f"The required edges form a cycle: {path(cycle)}. Remove one of them.")
        return cls(tuple(sorted(required)), tuple(sorted(forbidden)))


def _pair(edge: ListedEdge, located: Mapping[str, int], lookup: KCLookup) -> Pair:
    first, second = (
        located[kc] if kc in located else lookup.find(kc, edge.where)
        for kc in (edge.prerequisite, edge.dependent)
    )
    if first == second:
        raise KcgraphError(f"{edge.where}: {edge.dependent!r} cannot be its own prerequisite.")
    return first, second


@dataclass(frozen=True)
class RoughMap:
    """The part of a map that a log covers. It may have cycles."""

    confidence: dict[Pair, float | None]
    """By (prerequisite, dependent) KC indices. None where the map gives the edge no confidence."""
    lacking: tuple[str, ...]
    """The map's names for its KCs that the log does not have. Their edges are left out."""

    @classmethod
    def read(cls, source: EdgeSource, kcs: Sequence[str], names: Mapping[str, str]) -> RoughMap:
        """Read a map that gives each KC by its id or by its name. One that misses the log is refused."""
        lookup, edges = KCLookup(kcs, names), read_edges(source, {*kcs, *names.values()})
        located = edges.located(lookup)
        confidence: dict[Pair, float | None] = {}
        for edge in edges.edges:
            first, second = located.get(edge.prerequisite), located.get(edge.dependent)
            if first is not None and second is not None and first != second:
                confidence.setdefault((first, second), edge.confidence)
        if edges.edges and not confidence:
            where = f"No edge of the map joins two KCs of the log. {edges.edges[0].where}"
            _pair(replace(edges.edges[0], where=where), located, lookup)  # Raises, with the cause.
        return cls(confidence, tuple(edges.names.get(kc, kc) for kc in edges.kcs if kc not in located))

    @property
    def notes(self) -> list[str]:
        """What to tell the user about the part that was left out."""
        if not self.lacking:
            return []
        return [
            f"The map has {counted(len(self.lacking), 'KC')} that the log lacks: {listed(self.lacking, 5)}."
        ]
