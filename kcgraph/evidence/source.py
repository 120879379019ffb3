"""What every source of evidence gives, and how features of pairs become that. See docs/method.md.

All matrices are (kcs, kcs) float32, indexed [prerequisite, dependent].
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from kcgraph.arrays import Bools, Floats, logit, sigmoid

Defaults = dict[str, Any]
"""The numbers that benchmarks/fit_defaults.py fits on reference maps."""

EDGES_PER_KC = 1.2
"""Expected before any evidence. Maps drawn by experts have one to two."""


@cache
def fitted_defaults() -> Defaults:
    """The defaults that ship with kcgraph."""
    return json.loads(files("kcgraph.evidence").joinpath("defaults.json").read_bytes())


def link_rate(kcs: int) -> float:
    """The chance that two KCs are linked, one way or the other, before any evidence."""
    return min(2 * EDGES_PER_KC / max(kcs - 1, 1), 0.25)


@dataclass(frozen=True, eq=False)
class Scores:
    """Log likelihood ratios on two questions, kept apart because a source may be good at only one."""

    link: Floats
    """That two KCs are joined by a direct edge, either way. It is symmetric."""
    direction: Floats
    """That such an edge runs from the row to the column. It is antisymmetric."""
    heard: Bools | np.bool = np.True_
    """The pairs that the source was asked about. The others score 0."""

    @classmethod
    def flat(cls, kcs: int, link: float = 0.0) -> Scores:
        """The same for every pair: by default, no evidence."""
        return cls(np.broadcast_to(np.float32(link), (kcs, kcs)), np.broadcast_to(np.float32(0), (kcs, kcs)))

    @classmethod
    def of_chances(cls, chance: Floats, usual: float, heard: Bools | np.bool = np.True_) -> Scores:
        """From each directed edge's chance by this source alone, where a link's ``usual`` one is known."""
        chance = np.maximum(chance, np.float32(1e-7))
        link = logit(chance + chance.T, 1e-6) - float(logit(np.array(usual), 1e-6))
        direction = np.log(chance / chance.T)
        return cls(link * heard, direction * heard, heard)

    def __add__(self, other: Scores) -> Scores:
        return Scores(self.link + other.link, self.direction + other.direction)

    def weighted(self, link: float | Floats, direction: float | Floats) -> Scores:
        """These scores, as far as they are trusted."""
        return Scores(self.link * link, self.direction * direction, self.heard)

    def link_chance(self) -> Floats:
        """The chance of a direct edge between each two KCs, either way."""
        chance = sigmoid(self.link + float(logit(np.array(link_rate(len(self.link))))))
        np.fill_diagonal(chance, 0)
        return chance

    def rate(self) -> float:
        """The mean chance of a link."""
        return float(self.link_chance().sum(dtype=float)) / max(self.link.size - len(self.link), 1)

    def shift_to(self, rate: float) -> float:
        """What must be added to every link's score for that mean to be ``rate``."""
        return _shift_to_rate(self.link, rate) - float(logit(np.array(link_rate(len(self.link)))))

    def chance(self) -> Floats:
        """The chance of each directed edge."""
        return self.link_chance() * sigmoid(self.direction)


@dataclass(frozen=True, eq=False)
class Features:
    """What a source measured of each ordered pair. Three small logistic models turn it into scores."""

    model: str
    """Their name among the defaults."""
    edge: Sequence[Floats]
    """Signs of a directed edge."""
    direction: Sequence[Floats]
    """Antisymmetric signs of direction, which hold for distant KCs too."""
    has_rivals: bool = True
    """Whether the signs are shared out among a KC's neighbours, so that each must be read beside the rest."""

    def scores(self, defaults: Defaults) -> Scores:
        """Score each edge alone, then among its rivals, and then its direction."""
        weights = defaults[self.model]
        chance = self.chances(weights)
        direction = linear(self.direction_features(chance), weights["direction"])
        return Scores(Scores.of_chances(chance, link_rate(len(chance))).link, direction)

    def chances(self, weights: dict[str, list[float]]) -> Floats:
        """Each directed edge's chance, given its rivals."""
        if not self.has_rivals:
            return sigmoid(_as_edge_odds(self.edge, weights["edge"]))
        return sigmoid(_as_edge_odds(self.rival_features(weights["edge"]), weights["rivals"]))

    def rival_features(self, weights: Sequence[float]) -> list[Floats]:
        """An edge's own log odds; then how much speaks for the dependent's other prerequisites, for the
        prerequisite's other dependents, for a path between the two, and for their being siblings."""
        own = _as_edge_odds(self.edge, weights)
        odds = np.exp(own)
        np.fill_diagonal(odds, 0)
        chance = odds / (1 + odds + odds.T)
        into, out_of = (np.log(0.3 + odds.sum(axis, keepdims=True)) for axis in (0, 1))
        return [
            own,
            np.log1p(odds.T),
            into,
            out_of,
            np.log(0.1 + chance @ chance),
            np.log(0.1 + chance.T @ chance),
        ]

    def direction_features(self, chance: Floats) -> list[Floats]:
        """The direction that the edges' chances imply, and the other signs."""
        chance = chance + np.float32(1e-7)
        return [np.log(chance / chance.T), *self.direction]


def linear(features: Sequence[Floats], weights: Sequence[float]) -> Floats:
    """The weighted sum of some features."""
    total = features[0] * weights[0]
    for feature, weight in zip(features[1:], weights[1:], strict=True):
        total += feature * weight
    return total


def _shift_to_rate(log_odds: Floats, rate: float) -> float:
    """What must be added to the log odds of all pairs for their mean chance to be ``rate``."""
    kcs = len(log_odds)
    shift = float(np.log(rate) - log_odds.mean())
    for _ in range(20):
        chance = sigmoid(log_odds + shift)
        np.fill_diagonal(chance, 0)
        total, squares = float(chance.sum(dtype=float)), float(np.square(chance).sum(dtype=float))
        # Newton's method, on the logarithm of the total.
        step = np.log(rate * kcs * (kcs - 1) / total) * total / (total - squares + 1e-9)
        shift += float(np.clip(step, -3, 3))
        if abs(step) < 0.01:
            break
    return shift


def _as_edge_odds(features: Sequence[Floats], weights: Sequence[float]) -> Floats:
    """The log odds of directed edges. They need no intercept, since the number of edges is given."""
    log_odds = linear(features, weights)
    return log_odds + _shift_to_rate(log_odds, link_rate(len(log_odds)) / 2)
