"""How far to trust a source in this log, from how far it agrees with the others.

If two sources are calibrated and err independently, their own spread says how well they should correlate.
The correlation that is seen, as a share of that, is the evidence on a source's trust. Where the others know
little it is vague, and the source keeps its reputation.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from kcgraph.arrays import Floats
from kcgraph.evidence.source import Scores, link_rate
from kcgraph.graphs.graph import Source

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


ANSWERS = Reputation(sound=0.9, useless=0.02)
PATHWAYS = Reputation(sound=0.8, useless=0.05)
SOUND_BY_CHOICE = (0.35, 0.65), (0.3, 0.9)
"""A timetable puts something before each KC, related or not. Links are likelier sound as students choose."""
NAMES = Reputation(sound=0.8, useless=0.19)
PRIOR = Reputation(sound=0.8, useless=0.12, contrary=0.03)
MODEL = Reputation(sound=0.6, useless=0.33, contrary=0.03)
LONGEST_LIST = 2.0
"""As a multiple of the usual number of edges."""
LEAST_ORDER = 0.2
"""The least trust in the direction of pathways, since what is needed first is seldom taught last."""


def weigh_stated(stated: Scores, others: Scores, reputation: Reputation) -> Trust:
    """The trust in a rough map or a model."""
    link, direction = reputation.weigh(stated, others)
    # Such a source is so sure of itself that half the weight would still overrule the rest. So take sides.
    link = link**2 / (link**2 + (1 - link) ** 2)
    # A list far longer than maps are cannot be right.
    link *= min(1.0, LONGEST_LIST * link_rate(len(stated.link)) / stated.rate()) ** 2
    return Trust(link, link * direction)


def weigh_measured(
    answers: Scores, scores: Mapping[Source, Scores], choice: float, weights: Mapping[str, float]
) -> tuple[dict[Source, Scores], dict[Source, Trust], float]:
    """The terms of the answers and of any pathways and names; the trust in each; and the links' baseline."""
    if not scores:
        return {"answers": answers}, {"answers": Trust(1.0, 1.0)}, 0.0
    kcs, in_answers = len(answers.link), Trust(0.0, 0.0)
    # The answers are heard only in the second round, so that misleading ones discredit no other source.
    for _ in range(2):
        trust = _weigh_guesses(scores, answers.weighted(*in_answers), choice, weights)
        terms = {source: scores[source].weighted(*trust[source]) for source in scores}
        guesses = reduce(add, terms.values())
        # Weighing and adding them must not change how many edges are expected.
        baseline = guesses.shift_to(link_rate(kcs))
        in_answers = ANSWERS.weigh(answers, guesses + Scores.flat(kcs, baseline))
    return {"answers": answers.weighted(*in_answers), **terms}, {"answers": in_answers, **trust}, baseline


def _weigh_guesses(
    scores: Mapping[Source, Scores], answers: Scores, choice: float, weights: Mapping[str, float]
) -> dict[Source, Trust]:
    """The trust in the pathways and in the names, where they are not silent."""
    pathways, names = scores.get("pathways"), scores.get("names")
    # Names that agree with nothing are mere codes. They get no weight, and cast no doubt on the pathways.
    meaning = NAMES.weigh(names, answers + pathways if pathways else answers).link if names else 0.0
    trust: dict[Source, Trust] = {}
    if pathways:
        own = _weigh_pathways(pathways, answers, names if meaning > 0.5 else None, choice, weights)
        answers += pathways.weighted(*own)
        trust["pathways"] = Trust(own.link, max(own.direction, LEAST_ORDER))
    if names:
        own = NAMES.weigh(names, answers).times(novelty(names, answers, weights["repetition"]))
        trust["names"] = own.times(Trust(meaning, meaning))
    return trust


def _weigh_pathways(
    pathways: Scores, answers: Scores, names: Scores | None, choice: float, weights: Mapping[str, float]
) -> Trust:
    """Pathways are the source that differs most between logs, so the answers and the names both vouch."""
    on_links, on_directions = ([each] for each in agreements(pathways, answers))
    if names:
        # Both follow topics, so they are not independent: their usual agreement is measured instead.
        link, direction = agreements(pathways, names)
        on_links.append(replace(link, expected=weights["names_agree_on_links"]))
        on_directions.append(replace(direction, expected=weights["names_agree_on_directions"]))
    by_choice = replace(PATHWAYS, sound=float(np.interp(choice, *SOUND_BY_CHOICE)))
    return Trust(by_choice.trust(on_links, weights["power"]), PATHWAYS.trust(on_directions, weights["power"]))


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
