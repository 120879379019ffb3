"""Everything that one run of ``learn`` found."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import polars as pl

from kcgraph.evidence.evidence import HeldOut
from kcgraph.graphs.graph import KCGraph


@dataclass(frozen=True)
class Overview:
    """What was read, how the search went, and with what settings."""

    format: str
    students: int
    answers: int
    ordered: bool
    dropped: dict[str, int]
    notes: list[str]
    """Sentences on how the input was read."""
    stop: str
    """Why the search ended: ``converged`` or ``budget``."""
    generations: int
    evaluations: int
    loss: float
    held_out: HeldOut | None
    """None where there were too few students to hold some out."""
    empty_reason: str | None
    """Why no edge is supported, where none is."""
    model_use: dict[str, Any]
    """``backend``, ``calls``, ``input_tokens``, ``output_tokens``, ``fallbacks``, and ``stopped``: why the
    model was no longer called, or None."""
    settings: dict[str, Any]
    provenance: dict[str, Any]
    """The version of kcgraph and a digest of the answers."""


@dataclass(frozen=True, eq=False)
class Record:
    """The content of a run folder."""

    graph: KCGraph
    overview: Overview
    mastery: pl.DataFrame
    """``student, kc, mastery, answers, success_rate``: a row for each KC that a student attempted."""
    history: pl.DataFrame
    """``generation, evaluations, best_loss, mean_loss, diversity, ap, pf, nf``"""
    transcript: list[dict[str, Any]]
    """The lines of ``transcript.jsonl``. A decision has ``generation``, ``agent`` (game, positive or
    negative), ``decision`` (with ``value``, ``reason`` and perhaps ``edges``) and ``fallback`` (why the rule
    decided in the model's place, or None). Other lines have no ``decision``."""
