"""The one loss: every source's scores, weighted by its trust and added up. See docs/method.md."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add

import numpy as np

from kcgraph.arrays import Floats, Pair, logit
from kcgraph.data.log import AnyLog
from kcgraph.evidence.answers.findings import Findings
from kcgraph.evidence.names import name_features
from kcgraph.evidence.pathways import Pathways, pathway_features
from kcgraph.evidence.source import Defaults, Features, Scores
from kcgraph.evidence.statements import Verdicts, answer_scores, model_scores, prior_scores
from kcgraph.evidence.trust import MODEL, PRIOR, Trust, novelty, weigh_measured, weigh_stated
from kcgraph.graphs.constraints import Constraints
from kcgraph.graphs.graph import LIKELY, Source
from kcgraph.optimizer.table import MOST_CANDIDATES, LossTable, members
from kcgraph.workers import Workers

SECOND_WORD = 0.3
"""What a model's second word on a pair weighs beside its first. It comes from the same knowledge."""
LEAST_CHANCE = 0.05
LEAST_LIFT = 1.25
"""An edge must be so many times likelier than a link between unrelated KCs. An order alone is not enough."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """What each source that needs no model measured. None stands for a silent source."""

    answers: Findings
    pathways: Features | None
    choice: float
    """How far students take different KCs."""
    names: Features | None
    prior: Mapping[Pair, float | None]

    @classmethod
    def of(
        cls,
        log: AnyLog,
        names: Sequence[str],
        answers: Findings,
        prior: Mapping[Pair, float | None],
        workers: Workers,
    ) -> Evidence:
        """Measure a log's pathways and names, beside what its answers show."""
        pathways = Pathways.of(log, workers)
        return cls(answers, pathway_features(log, pathways), pathways.choice, name_features(names), prior)


@dataclass(frozen=True, eq=False)
class Loss:
    """A graph's loss is the sum over its edges of the bar's log odds less the edge's own."""

    terms: Mapping[Source, Scores]
    """Each source's scores, weighted."""
    trust: Mapping[Source, Trust]
    baseline: float
    """Added to the log odds of every link."""
    answers: Findings
    constraints: Constraints
    defaults: Defaults

    @classmethod
    def of(cls, evidence: Evidence, constraints: Constraints, defaults: Defaults) -> Loss:
        """Weigh each source against the others."""
        measured: dict[Source, Features | None] = {"pathways": evidence.pathways, "names": evidence.names}
        guesses = {source: features.scores(defaults) for source, features in measured.items() if features}
        weighed = weigh_measured(
            answer_scores(evidence.answers.log_odds), guesses, evidence.choice, defaults["weights"]
        )
        loss = cls(*weighed, evidence.answers, constraints, defaults)
        if not evidence.prior:
            return loss
        scores = prior_scores(evidence.prior, loss.kcs, defaults["weights"]["caution"])
        trust = weigh_stated(scores, loss.total, PRIOR).times(
            novelty(scores, loss.total, defaults["weights"]["repetition"])
        )
        return loss._with("prior", scores.weighted(*trust), trust)

    def with_verdicts(self, verdicts: Verdicts) -> Loss:
        """This loss, which has none yet, with a model's verdicts as one more source."""
        if not verdicts:
            return self
        caution, repetition = (self.defaults["weights"][name] for name in ("caution", "repetition"))
        proposed, judged = model_scores(verdicts, self.kcs, caution)
        sound, loss = weigh_stated(proposed, self.total, MODEL), self
        if "names" in self.terms:
            # A sound model reads the names better than their letters do, and takes their place.
            left = (np.where(proposed.heard, np.float32(1 - each), 1) for each in sound)
            loss = replace(self, terms={**self.terms, "names": self.terms["names"].weighted(*left)})
        trust = sound.times(novelty(proposed, loss.total, repetition))
        term = proposed.weighted(*trust)
        if verdicts.judged:
            in_judged = weigh_stated(judged, self.total + term, MODEL)
            news = np.where(proposed.heard, SECOND_WORD * trust.link, 1).astype(np.float32)
            term += judged.weighted(*in_judged).weighted(news, news)
            trust = trust if verdicts.shown else in_judged
        return loss._with("model", term, trust, self.total.rate())

    def _with(self, source: Source, term: Scores, trust: Trust, rate: float | None = None) -> Loss:
        """As many edges are expected as before, unless the new source knows of more."""
        baseline = self.baseline + (self.total + term).shift_to(max(rate or self.total.rate(), term.rate()))
        return replace(
            self, terms={**self.terms, source: term}, trust={**self.trust, source: trust}, baseline=baseline
        )

    @property
    def kcs(self) -> int:
        """How many there are."""
        return len(self.answers.log_odds)

    @cached_property
    def total(self) -> Scores:
        """The sum of all terms."""
        return reduce(add, self.terms.values(), Scores.flat(self.kcs, self.baseline))

    @cached_property
    def chance(self) -> Floats:
        """(kcs, kcs) The chance of each direct edge. No source can argue away what the answers support."""
        chance = self.total.chance()
        for (a, b), support in self.answers.supported.items():
            chance[a, b] = max(chance[a, b], support.chance)
            chance[b, a] = min(chance[b, a], 1 - chance[a, b])
        for pair in self.constraints.forbidden:
            chance[pair] = 0
        return chance

    @cached_property
    def bar(self) -> float:
        """The chance from which an edge is worth drawing: half of the best F1 that is to be expected."""
        linked = (self.chance + self.chance.T)[~np.eye(self.kcs, dtype=bool)]
        least = min(max(LEAST_CHANCE, LEAST_LIFT * float(np.quantile(linked, 0.25))), 0.7 * LIKELY)
        best = np.sort(self.chance[self.chance > least])[::-1]
        expected = 2 * np.cumsum(best) / (np.arange(1, len(best) + 1) + self.chance.sum(dtype=float))
        return round(max(least, float(expected.max(initial=0)) / 2), 3)

    def table(self) -> LossTable:
        """The loss of every set of each KC's shortlist, which holds the edges over the bar."""
        # Rounded, so that the last bits of a sum cannot change the course of a search.
        gain = np.round(logit(self.chance) - logit(np.array(self.bar)), 3)
        for a, b in self.constraints.required:
            gain[a, b] = gain[b, a] = 0
        return additive_table(gain, self.constraints.required)

    def added(self, source: Source, first: np.ndarray, second: np.ndarray) -> Floats:
        """What a source adds to the log odds of some edges, beside all the others."""
        term, total = self.terms[source], self.total.direction[first, second]
        without = total - term.direction[first, second]
        return term.link[first, second] + np.logaddexp(0, -without) - np.logaddexp(0, -total)


def additive_table(gain: Floats, fixed: tuple[Pair, ...] = ()) -> LossTable:
    """The table in which each edge lowers the loss by its own gain, (kcs, kcs), where that is positive."""
    width = int(np.clip((gain > 0).sum(axis=0).max(), 1, MOST_CANDIDATES))
    shortlist = np.argsort(-gain.T, axis=1, kind="stable")[:, :width]
    gain, member = np.take_along_axis(gain.T, shortlist, axis=1).astype(float), members(width)
    return LossTable(
        np.where(gain > 0, shortlist, -1), np.where((gain <= 0) @ member.T, np.inf, -gain @ member.T), fixed
    )
