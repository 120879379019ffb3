"""The verdict of the answers alone on a proposed edge, and how many students would settle it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from math import inf, log
from typing import Any, Literal

import networkx as nx

from kcgraph.arrays import Pair
from kcgraph.data.sufficiency import THIN_STUDENTS
from kcgraph.evidence.answers.support import DIRECTION_LOG_ODDS
from kcgraph.graphs.dag import digraph
from kcgraph.graphs.graph import SMALLEST_GROUP
from kcgraph.review.pairs import AnswerEvidence
from kcgraph.review.rates import Rates, SuccessRates
from kcgraph.wording import counted

Verdict = Literal["supported", "reversed", "cannot tell", "missing"]

CONFIRMING_EVIDENCE = log(20)
"""An edge that is proposed needs less than one picked out of all pairs: a Bayes factor of twenty."""
SMALL_GAP = 0.05
"""A difference in success rates that is too small to matter in teaching."""
WEAKER = "a prerequisite, on weaker evidence"
TWINS = {"same skill": "the two behave as one skill", "mutual": "the two help each other both ways"}

TYPICAL_EFFECT, EFFECT_SD = 1.5, 0.75
"""What a prerequisite is expected to add to the log odds of a right answer, before any data."""
SETTLING_Z = 4.0
"""The z score at which a true edge is usually supported, direction and all. benchmarks.review checks it."""
MOST_STUDENTS, MOST_GROWTH = 10_000, 10
"""It is not realistic to need more than so many students, or so many times those that there are."""


@dataclass(frozen=True, kw_only=True)
class Finding(Rates):
    """The verdict on one edge, by KC id, and the figures beside it."""

    prerequisite: str
    dependent: str
    verdict: Verdict
    reason: str
    more_students: int | None = None
    """About how many more would show it, if it is true. 0 if settled; None if no realistic number would."""

    def as_json(self) -> dict[str, Any]:
        """Its fields, with the edge and the verdict first."""
        return dict.fromkeys(("prerequisite", "dependent", "verdict", "reason")) | asdict(self)


class Reviewer:
    """Judges edges by the answers. ``evidence`` has the supported edges, and both ways of those to judge."""

    def __init__(
        self,
        ids: Sequence[str],
        evidence: Mapping[Pair, AnswerEvidence],
        twins: Mapping[Pair, str],
        rates: SuccessRates,
    ) -> None:
        self._ids, self._evidence, self._rates = ids, evidence, rates
        self._twins = {frozenset(pair): kind for pair, kind in twins.items()}
        self.shown = digraph(len(ids), (pair for pair, own in evidence.items() if own.direction_known))
        """The supported edges whose direction is known."""

    def finding(self, pair: Pair) -> Finding:
        """The verdict on an edge between two different KCs."""
        rates = self._rates.compare(pair)
        verdict, reason = self._verdict(pair, rates)
        return Finding(
            **vars(rates),
            prerequisite=self._ids[pair[0]],
            dependent=self._ids[pair[1]],
            verdict=verdict,
            reason=reason,
            more_students=self._more_students(pair, rates) if verdict == "cannot tell" else 0,
        )

    def twinship(self, pair: Pair) -> str | None:
        """How the two KCs go together, if they do so both ways alike."""
        return TWINS.get(self._twins.get(frozenset(pair), ""))

    def evidence(self, pair: Pair) -> AnswerEvidence:
        """What the answers say of an edge, which is nothing if it is not on record."""
        return self._evidence.get(pair, AnswerEvidence())

    def _verdict(self, pair: Pair, rates: Rates) -> tuple[Verdict, str]:
        first, second = pair
        forward, backward = self.evidence(pair), self.evidence((second, first))
        if forward.direction_known:
            return "supported", "a direct prerequisite"
        if nx.has_path(self.shown, first, second):
            return "supported", "a prerequisite by way of other skills"
        if nx.has_path(self.shown, second, first):
            return "reversed", "the first builds on the second"
        if twinship := self.twinship(pair):
            return "cannot tell", twinship
        if forward.supported or backward.supported:
            return "cannot tell", "the two are linked, but either could come first"
        if rates.students is None:
            return "cannot tell", f"fewer than {SMALLEST_GROUP} students answered both"
        if rates.students < THIN_STUDENTS:
            return "cannot tell", f"only {counted(rates.students, 'student')} answered both"
        if forward.log_bayes_factor >= max(
            CONFIRMING_EVIDENCE, backward.log_bayes_factor + DIRECTION_LOG_ODDS
        ):
            return "supported", WEAKER
        return "cannot tell", _doubt(rates)

    def _more_students(self, pair: Pair, rates: Rates) -> int | None:
        if self.twinship(pair) or not rates.students:
            return None
        return more_students(self.evidence(pair), rates.students)


def _doubt(rates: Rates) -> str:
    """Why the rates, whatever they look like, do not settle an edge."""
    if rates.effect_low is not None and rates.effect_low > 0:
        return "the two go together beyond ability, but that may have another cause"
    if rates.effect_high is not None and rates.effect_high < SMALL_GAP:
        return "at equal ability, there is little or no gap"
    if rates.gap is not None and rates.gap >= SMALL_GAP:
        return "ability or chance could explain the gap"
    return "the evidence is too weak either way"


def more_students(evidence: AnswerEvidence, students: int) -> int | None:
    """How many more students it would take to support an edge, if it is one. None if that is unrealistic.

    The standard error falls with the root of their number. The effect is the measured one, drawn toward a
    typical prerequisite's as far as it is uncertain.
    """
    if evidence.effect > SETTLING_Z * evidence.error and not evidence.supported:
        return None  # The link is already plain, so it is its cause that is in doubt.
    weight = EFFECT_SD**2 / (EFFECT_SD**2 + evidence.error**2)
    effect = TYPICAL_EFFECT + weight * (evidence.effect - TYPICAL_EFFECT)
    needed = students * max((SETTLING_Z * evidence.error / effect) ** 2, 2) if effect > 0 else inf
    if needed > max(MOST_STUDENTS, MOST_GROWTH * students):
        return None
    return int(float(f"{needed - students:.1g}"))
