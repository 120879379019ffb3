"""The KC graph. An edge runs from the prerequisite to the KC that depends on it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Status = Literal["supported", "suggested", "required"]
Basis = Literal["answers", "pathways", "model", "user"]


@dataclass(frozen=True)
class Edge:
    """One direct prerequisite, and what stands behind it."""

    prerequisite: str
    dependent: str
    status: Status
    confidence: float
    """The chance that this is a true direct prerequisite, in this direction."""
    basis: Basis
    """What put the edge in the graph."""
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
