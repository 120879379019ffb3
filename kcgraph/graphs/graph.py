"""The KC graph. An edge runs from the prerequisite to the KC that depends on it."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import networkx as nx

from kcgraph.errors import KcgraphError
from kcgraph.graphs.dag import depths, digraph, reachability

Status = Literal["supported", "suggested", "required"]
Source = Literal["answers", "pathways", "names", "prior", "model"]
Basis = Source | Literal["user"]
SOURCES: tuple[Source, ...] = get_args(Source)
SMALLEST_GROUP = 10
"""No figure is shown for fewer students than this, not even how many they are."""
LIKELY = 0.5
"""From this confidence up, an edge is likelier true than not."""
STATUSES: tuple[Status, ...] = get_args(Status)


def chosen_statuses(status: str | Collection[str]) -> set[str]:
    """One status or several, as a user gave them, checked."""
    statuses = {status} if isinstance(status, str) else set(status)
    if unknown := sorted(statuses.difference(STATUSES)):
        raise KcgraphError(f"There is no status {unknown[0]!r}. Choose from {', '.join(STATUSES)}.")
    return statuses


@dataclass(frozen=True)
class Edge:
    """One direct prerequisite, and what stands behind it."""

    prerequisite: str
    dependent: str
    status: Status
    confidence: float
    """The chance that this is a true direct prerequisite, in this direction."""
    basis: Basis
    """The source that added most."""
    direction_known: bool = True
    """False where the data link the two KCs but fit both directions about equally well."""
    rate_with: float | None = None
    """Success rate on the dependent KC while the prerequisite was mastered."""
    rate_without: float | None = None
    """Success rate on the dependent KC while it was not."""
    students: int = 0
    """Students who answered both KCs."""
    model_opinion: float | None = None
    """A language model's judgement, from -1 (not a prerequisite) to 1, where one was asked."""
    model_reason: str = ""
    recurrence: float | None = None
    """The share of repeated runs, each on a random half of the students, whose graph has the edge."""
    answers_support: bool = False
    """Whether the answers alone show the edge. It tells something new only of a required edge."""
    from_answers: float | None = None
    """What this source added to the edge's log odds. Like the next four, it is None for a silent source."""
    from_pathways: float | None = None
    from_names: float | None = None
    from_prior: float | None = None
    from_model: float | None = None

    def __post_init__(self) -> None:
        # Rounded once, here, so that every output agrees and none depends on the last bits of a sum.
        for name, value in vars(self).items():
            if isinstance(value, float):
                object.__setattr__(self, name, round(float(value), 3))

    @property
    def likely(self) -> bool:
        """Whether advice may rest on it: it is required, or likelier true than not."""
        return self.status == "required" or self.confidence >= LIKELY

    @property
    def sources(self) -> dict[Source, float]:
        """What each source that was heard added to the log odds."""
        added = {source: getattr(self, f"from_{source}") for source in SOURCES}
        return {source: value for source, value in added.items() if value is not None}


@dataclass(frozen=True)
class KC:
    """One knowledge component, and how much data it has."""

    id: str
    name: str
    """What people are shown. It is the id where there is no other name."""
    students: int = 0
    answers: int = 0
    thin: bool = False
    """Whether it has too little data to judge."""


@dataclass(frozen=True)
class KCGraph:
    """An acyclic graph of direct prerequisites."""

    kcs: tuple[KC, ...]
    edges: tuple[Edge, ...]

    @cached_property
    def index(self) -> dict[str, int]:
        """The position in ``kcs`` of each KC id."""
        return {kc.id: position for position, kc in enumerate(self.kcs)}

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        """Each edge as the positions of its two KCs."""
        return [(self.index[edge.prerequisite], self.index[edge.dependent]) for edge in self.edges]

    @cached_property
    def digraph(self) -> nx.DiGraph:
        """The same graph on the positions of its KCs."""
        return digraph(len(self.kcs), self.pairs)

    @cached_property
    def depth(self) -> list[int]:
        """For each KC, the number of edges on the longest path that ends there."""
        return depths(self.digraph)

    @cached_property
    def leads_to(self) -> list[int]:
        """For each KC, the number of KCs that build on it, directly or not."""
        return reachability(self.digraph).sum(axis=1).tolist()

    @cached_property
    def likely(self) -> KCGraph:
        """The same KCs without the guesses. Bottlenecks, the teaching order and all advice rest on this."""
        return KCGraph(self.kcs, tuple(edge for edge in self.edges if edge.likely))

    def name(self, kc: str) -> str:
        """What people are shown for the KC with this id."""
        return self.kcs[self.index[kc]].name

    def teaching_order(self) -> list[int]:
        """Positions of the KCs that have an edge: prerequisites first, then those that more KCs build on."""
        linked = [kc for kc, degree in self.digraph.degree if degree]
        return sorted(linked, key=lambda kc: (self.depth[kc], -self.leads_to[kc]))

    def to_networkx(self) -> nx.DiGraph:
        """A graph on the KC ids, whose attributes are the fields of each KC and edge that have a value."""
        graph = nx.DiGraph()
        for kc in self.kcs:
            graph.add_node(kc.id, **_attributes(kc, "id"))
        for edge in self.edges:
            graph.add_edge(
                edge.prerequisite, edge.dependent, **_attributes(edge, "prerequisite", "dependent")
            )
        return graph


def _attributes(part: KC | Edge, *omit: str) -> dict[str, object]:
    return {name: value for name, value in vars(part).items() if name not in omit and value not in (None, "")}
