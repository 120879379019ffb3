"""How far to trust a source in this log, from how far it agrees with the others.

If two sources are calibrated and err independently, their own spread says how well they should correlate.
The correlation that is seen, as a share of that, is the evidence on a source's trust. Where the others know
little it is vague, and the source keeps its reputation.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kcgraph.arrays import Floats
from kcgraph.evidence.source import Scores

LEVELS = np.array([-1, *np.linspace(0, 1, 11)])
"""The trust that a source may deserve. At -1 it says the opposite of the truth."""
MISFIT = 0.3
"""No source is exactly calibrated, so agreement is off by about this share however much data there is."""
_VAGUE = 1e3


class Trust(NamedTuple):
    """The weights of a source's scores, from 0 to 1."""

    link: float
    direction: float

    def times(self, other: Trust) -> Trust:
        """Both discounts together."""
        return Trust(self.link * other.link, self.direction * other.direction)


@dataclass(frozen=True)
class Agreement:
    """The correlation of two sources on one question."""

    seen: float = 0.0
    error: float = _VAGUE
    expected: float = 1.0
    slope: float = 0.0
    """The others' spread as a multiple of the source's own."""

    def log_likelihood(self) -> Floats:
        """Of each level of trust."""
        share, error = self.seen / self.expected, self.error / self.expected
        variance = error**2 + (MISFIT * LEVELS) ** 2
        return -((np.clip(share, -1 - error, 1 + error) - LEVELS) ** 2 / variance + np.log(variance)) / 2


@dataclass(frozen=True)
class Reputation:
    """The prior chances that a kind of source is sound, useless or contrary. The rest is spread between."""

    sound: float
    useless: float
    contrary: float = 1e-9

    def trust(self, agreements: Sequence[Agreement], power: float = 1.0) -> float:
        """The posterior mean of its trust, raised to a power."""
        between = (1 - self.sound - self.useless - self.contrary) / (len(LEVELS) - 3)
        belief = np.log([self.contrary, self.useless, *[between] * (len(LEVELS) - 3), self.sound])
        belief += sum(agreement.log_likelihood() for agreement in agreements)
        levels = np.sign(LEVELS) * np.abs(LEVELS) ** power
        return max(0.0, float(np.average(levels, weights=np.exp(belief - belief.max()))))

    def weigh(self, source: Scores, others: Scores) -> Trust:
        """The trust in a source that joins some others."""
        return Trust(*(self.trust([each]) for each in agreements(source, others)))


def novelty(source: Scores, others: Scores, repetition: float) -> Trust:
    """The share of a source that is news. Agreement beyond that of independent witnesses is an echo."""
    echoes = (
        each.slope * max(0.0, each.seen - each.error - each.expected) for each in agreements(source, others)
    )
    return Trust(*(1 / (1 + repetition * echo) for echo in echoes))


def agreements(source: Scores, others: Scores) -> tuple[Agreement, Agreement]:
    """On links and on directions, over the pairs that the source was asked about."""
    heard = np.triu(np.broadcast_to(source.heard, source.link.shape), 1)
    ours, theirs = source.link_chance()[heard], others.link_chance()[heard]
    if not len(ours):
        return Agreement(), Agreement()
    rate = np.sqrt(float(ours.mean()) * float(theirs.mean()))
    on_links = _correlation(ours - ours.mean(), theirs - theirs.mean(), len(ours) * rate * (1 - rate))
    # Direction has a meaning only where there is a link, so a pair counts by either source's chance of one.
    linked = np.maximum(ours, theirs)
    x, y = (np.sqrt(linked) * np.tanh(scores.direction[heard] / 2) for scores in (source, others))
    return on_links, _correlation(x, y, float(linked.sum()))


def _correlation(x: Floats, y: Floats, truth: float) -> Agreement:
    """``x`` and ``y`` are centred estimates of one thing, whose own sum of squares is ``truth``."""
    x, y = x.astype(float), y.astype(float)
    spread = float(np.sqrt((x @ x) * (y @ y)))
    if spread < 1e-6 * truth or truth <= 0:
        return Agreement()
    products = x * y
    error = max(float(np.linalg.norm(products)) / spread, len(x) ** -0.5)
    return Agreement(
        float(products.sum()) / spread, error, min(spread / float(truth), 1.0), spread / float(x @ x)
    )
