"""Sources that state which edges there are: the user's rough map, a model's verdicts, and the answers.

An edge that such a source leaves out counts against it only as far as the source lists a whole map's worth.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from kcgraph.arrays import Bools, Floats, Pair, sigmoid
from kcgraph.evidence.source import Scores, link_rate

SUREST = 0.92
"""No statement is taken as certain, which bounds what it can add to the loss."""
MOST_COVERED = 0.9
"""Even a full list is taken to miss a tenth of the edges."""
BACKWARD = 0.15
"""Where a stated edge is wrong, the chance that it is right the other way round."""


@dataclass(frozen=True)
class Verdict:
    """What a model said of one directed edge."""

    confidence: float
    reason: str = ""


@dataclass
class Verdicts:
    """All that a model has said."""

    shown: dict[int, set[int]] = field(default_factory=dict)
    """For each KC whose prerequisites it was asked for, the KCs that it could choose from."""
    proposed: dict[Pair, Verdict] = field(default_factory=dict)
    judged: dict[Pair, Verdict] = field(default_factory=dict)
    """Both directions of each pair that it was asked about."""

    def __len__(self) -> int:
        return len(self.shown) + len(self.judged)

    def opinion(self, pair: Pair) -> Verdict | None:
        """Its last word on an edge, if it was asked."""
        passed_over = Verdict(0) if pair[0] in self.shown.get(pair[1], ()) else None
        return self.judged.get(pair) or self.proposed.get(pair) or passed_over


def answer_scores(log_odds: Floats) -> Scores:
    """From the answers' posterior log odds of each edge."""
    shown = ~np.eye(len(log_odds), dtype=bool)
    return _of_list(_at_most(0.99, sigmoid(log_odds)), shown)


def prior_scores(confidence: Mapping[Pair, float | None], kcs: int, caution: float) -> Scores:
    """From a rough map. An edge with no confidence is stated as certain. Other KCs are left alone."""
    named = np.isin(np.arange(kcs), list(confidence))
    stated = {pair: 1.0 if value is None else value for pair, value in confidence.items()}
    return _of_list(_chances(stated, kcs, caution), np.outer(named, named) & ~np.eye(kcs, dtype=bool))


def model_scores(verdicts: Verdicts, kcs: int, caution: float) -> Sequence[Scores]:
    """From the prerequisites that a model proposed, and then from the pairs that it judged."""
    shown = np.zeros((kcs, kcs), bool)
    for kc, others in verdicts.shown.items():
        shown[list(others), kc] = True
    proposed, judged = (
        _chances({pair: verdict.confidence for pair, verdict in said.items()}, kcs, caution)
        for said in (verdicts.proposed, verdicts.judged)
    )
    heard = np.zeros((kcs, kcs), bool)
    heard[_places(verdicts.judged)] = True
    # A judgement counts by how far it stands from the model's usual one, so yes to everything says nothing.
    judged += 0.02
    usual = 2 * float(judged[heard].mean()) if verdicts.judged else 0.5
    return _of_list(proposed, shown), Scores.of_chances(judged, usual, heard)


def _chances(stated: Mapping[Pair, float], kcs: int, caution: float) -> Floats:
    """Stated confidences as chances. People and models list more edges than experts draw, hence the power."""
    chance = np.zeros((kcs, kcs), np.float32)
    chance[_places(stated)] = SUREST * np.array(list(stated.values())) ** caution
    return _at_most(0.95, chance + BACKWARD * (chance * (1 - chance)).T)


def _at_most(limit: float, chance: Floats) -> Floats:
    """The chances, scaled down where a pair's two directions add up to more than the limit."""
    return chance * (limit / np.maximum(chance + chance.T, limit))


def _of_list(chance: Floats, shown: Bools) -> Scores:
    """The scores of a list of edges, each with its chance, that was chosen from the edges ``shown``."""
    stated = float(chance[shown].mean()) if shown.any() else 0.0
    usual = link_rate(len(chance)) / 2
    unlisted = np.where(shown, usual - min(stated, MOST_COVERED * usual), usual).astype(np.float32)
    chance = chance + unlisted * (1 - chance - chance.T)
    return Scores.of_chances(chance, 2 * usual, shown | shown.T)


def _places(pairs: Mapping[Pair, object]) -> tuple[list[int], list[int]]:
    return [a for a, _ in pairs], [b for _, b in pairs]
