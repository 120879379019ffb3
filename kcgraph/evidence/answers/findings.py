"""What the answers alone say of every pair of KCs. Ordered logs and exams both end here."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from kcgraph.arrays import Floats, Pair

Twinship = Literal["same skill", "mutual"]


@dataclass(frozen=True)
class Support:
    """How strongly the answers hold one edge."""

    chance: float
    """That it is a direct prerequisite, in this direction."""
    direction_known: bool


@dataclass(frozen=True, eq=False)
class Effects:
    """Three (kcs, kcs) float32 arrays, indexed [prerequisite, dependent]."""

    effect: Floats
    """What the prerequisite adds to the log odds of a right answer, net of the nuisance covariates."""
    error: Floats
    """The standard error of the effect. It is infinite for a pair with no data."""
    students: Floats
    """Those whose answers bear on the pair."""


@dataclass(frozen=True, eq=False)
class Findings:
    """The verdicts of the answers. Nothing here depends on the required edges, or on any other source."""

    supported: Mapping[Pair, Support]
    """The edges that pass the rule of support. They are acyclic, and no longer path implies one."""
    effects: Effects
    """With errors widened by the empirical null."""
    log_odds: Floats
    """(kcs, kcs) The posterior log odds that [prerequisite, dependent] is a direct edge."""
    prior_log_odds: float
    """What ``log_odds`` is for a pair with no data. The difference is the pair's log Bayes factor."""
    twins: Mapping[Pair, Twinship]
    """Pairs, with the lower index first, that go together both ways alike. None is a supported edge."""
    reason: str | None
    """Why no edge is supported, where that is so."""
