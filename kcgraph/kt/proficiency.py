"""The default model of mastery: the chance that a student answers a typical item of a KC right.

That chance is one of five ``RATES``. Its prior is tilted by the ``FEATURES`` of the student and the KC, and
always keeps a little weight on the two extremes. Their answers on the KC, the recent ones counting most, are
the likelihood, and mastery is the posterior mean.

    prior(r)      = softmax(a[r] + r * (w . x)), plus ``_SURPRISE``
    likelihood(r) = r^R * (1 - r)^F

R and F sum the right and wrong answers, each counting ``DECAY`` of the next; an exam's share that weight
evenly. Partial credit adds to both, and a wrong answer is shared among its KCs. a and w are fitted to predict
each answer from earlier ones.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from kcgraph.arrays import Floats, Ints, logit, sigmoid, spans, stable_order, starts_of
from kcgraph.data.log import AnyLog, Log
from kcgraph.data.sampling import enough, shards, shuffled
from kcgraph.kt.practice import Practice
from kcgraph.kt.records import (
    DECAY,
    FORM_DECAYS,
    KC_DECAYS,
    LogRecords,
    LogSums,
    OnKC,
    Records,
    faded,
    total_weight,
    weighed,
)
from kcgraph.kt.roots import Histories, RootModel
from kcgraph.kt.tracer import (
    UNSEEN,
    Estimate,
    FitOptions,
    Trace,
    Tracer,
    item_totals,
    kc_totals,
    mean_over_tags,
    positions,
)

RATES = np.array([[0.1], [0.3], [0.55], [0.8], [0.97]], np.float32)
_LOG_RIGHT, _LOG_WRONG = np.log(RATES), np.log(1 - RATES)
_TILT = 4 * (RATES - RATES[2])
_SURPRISE = np.array([[0.03], [0], [0], [0], [0.03]], np.float32)
"""Prior weight that no feature can take away (an epsilon-contaminated prior). Five answers that agree thus
outweigh everything else, so that they end under 0.5 if wrong and over 0.6 if right, whatever was fitted."""

FEATURES = {
    "constant": -0.1,
    "KC's ease": 1.0,
    "overall form": 0.7,
    "recent form": 0.2,
    "hard items": 1.0,
    "excused errors": 0.3,
    "latest answers": 0.0,
    "many successes": 0.1,
    "a success": 0.1,
    "few answers since": 0.2,
    "little time since": 0.0,
    "prerequisites": 0.45,
    "dependents": 0.35,
}
"""What tilts the prior, and the weight that each is expected to have. Only the constant's may be negative."""
_EXPECTED = np.array([0, 0.5, 0, 0.3, -0.5, *FEATURES.values()])
"""The log prior of each rate, and then the weights. A small class moves them little."""
_PRECISION = np.array([1.0] * len(RATES) + [10.0] * len(FEATURES))
_LOWEST = np.array([-np.inf] * (len(RATES) + 1) + [0] * (len(FEATURES) - 1))

_KC_PRIOR_ANSWERS, _ITEM_PRIOR_ANSWERS = 4, 10
"""A success rate is shrunk as if this many average answers had been seen too."""
_FIT_ANSWERS, _FIT_CASES, _FIT_STEPS = 250_000, 30_000, 5
_ROOT_ANSWERS = 60_000
_ARRAYS = ("item_rate", "kc_rate", "edges", "chances", "weights")
_ROOT_ARRAYS = tuple(f"root_{name}" for name in RootModel._fields)


@dataclass(frozen=True, eq=False)
class ProficiencyTracer(Tracer):
    """The last entry of each array of rates serves unseen ids."""

    items: tuple[str, ...]
    kcs: tuple[str, ...]
    item_rate: Floats
    """(items + 1,) The success rate. Where it is NaN, that of the item's KCs stands in."""
    kc_rate: Floats
    """(KCs + 1,)"""
    edges: Ints
    """(2, edges) Prerequisites and dependents."""
    chances: Floats
    """(edges,)"""
    weights: Floats
    """(rates + features,)"""
    ordered: bool
    roots: RootModel | None = None

    @classmethod
    def fit(cls, log: AnyLog, options: FitOptions) -> Self:
        """It needs only totals and samples, so the log may stay on a cluster."""
        answers, right = kc_totals(log)
        model = cls.from_counts(log.kcs, answers, right, options.edges, log.ordered)
        model = replace(model, items=log.items, item_rate=_item_rates(log, model.kc_rate))
        model = model._refitted(log, options.seed)
        return model._with_roots(log, options.seed) if options.root_causes else model

    @classmethod
    def from_counts(
        cls,
        kcs: Sequence[str],
        answers: Floats,
        right: Floats,
        edges: Mapping[tuple[str, str], float],
        ordered: bool,
    ) -> Self:
        """A model with the expected weights, from each KC's number of answers and of right ones alone."""
        edges = bridged(edges, {kc for kc, count in zip(kcs, answers, strict=True) if count})
        unasked = sorted({kc for edge in edges for kc in edge}.difference(kcs))
        kcs, padding = (*kcs, *unasked), (0, len(unasked) + 1)
        overall = (right.sum() + 1) / (answers.sum() + 2)
        rate = (np.pad(right, padding) + _KC_PRIOR_ANSWERS * overall) / (
            np.pad(answers, padding) + _KC_PRIOR_ANSWERS
        )
        ends = positions([kc for edge in edges for kc in edge], kcs).reshape(-1, 2).T
        chances, no_items = np.array(list(edges.values()), np.float32), np.full(1, np.nan, np.float32)
        return cls((), kcs, no_items, rate.astype(np.float32), ends, chances, _EXPECTED, ordered)

    def _refitted(self, log: AnyLog, seed: int) -> Self:
        """The model whose weights best predict a sample of answers, each from those before it."""
        rng = np.random.default_rng(seed)
        log = log.of_students(enough(log, shuffled(log, seed), _FIT_ANSWERS))
        if not log.ordered:
            # An order of our own, so that the file's plays no part.
            answers = np.lexsort((log.correct, log.item, log.student))[rng.permutation(len(log))]
            log = log.take(answers[stable_order(log.student[answers])])
        model, practice = self.aligned(log.items, log.kcs), Practice(log)
        place = np.sort(rng.permutation(len(practice.tag))[:_FIT_CASES])
        kc, answer = practice.kc[place], practice.answer[place]
        records = LogRecords(model._sums(practice), kc, answer, seen=False)
        ease = logit(model._answer_rates(log)[answer]) - logit(model.kc_rate[kc])
        return replace(self, weights=_fit_weights(*model._features(records), ease, practice.correct[place]))

    def _with_roots(self, log: AnyLog, seed: int) -> Self:
        log = log.of_students(enough(log, shuffled(log, seed), _ROOT_ANSWERS))
        roots = RootModel.fit(self.aligned(log.items, log.kcs)._histories(Practice(log)), len(log.kcs) + 1)
        return replace(self, roots=roots.of_kcs(np.append(positions(self.kcs, log.kcs), UNSEEN)))

    def aligned(self, items: tuple[str, ...], kcs: tuple[str, ...]) -> Self:
        """The same model on other lists of items and KCs, such as a log's."""
        if kcs == self.kcs and items == self.items:
            return self
        ends = positions(self.kcs, kcs)[self.edges]
        kept = (ends != UNSEEN).all(axis=0)
        item_rate = self.item_rate
        if items != self.items:
            item_rate = item_rate[np.append(positions(items, self.items), UNSEEN)]
        places = np.append(positions(kcs, self.kcs), UNSEEN)
        kc_rate, roots = self.kc_rate[places], self.roots and self.roots.of_kcs(places)
        model = replace(self, items=items, kcs=kcs, item_rate=item_rate, kc_rate=kc_rate, roots=roots)
        return replace(model, edges=ends[:, kept], chances=self.chances[kept])

    def _answer_rates(self, log: Log) -> Floats:
        """(answers,) The success rate of each answer's item, in an aligned model."""
        rate = self.item_rate[log.item]
        unseen = np.isnan(rate)
        return np.where(unseen, mean_over_tags(log, self.kc_rate[log.tag_kc]), rate) if unseen.any() else rate

    def _sums(self, practice: Practice) -> LogSums:
        """The students' sums after each answer, in an aligned model."""
        log = practice.log
        return LogSums(practice, self._answer_rates(log), self.kc_rate, self.ordered and log.ordered)

    def _histories(self, practice: Practice) -> Histories:
        """The records that root causes are read from, in an aligned model."""
        ease = logit(self._answer_rates(practice.log))[practice.answer] - logit(self.kc_rate)[practice.kc]
        return Histories(practice, ease, self.edges, self.chances)

    def estimate(self, records: Records) -> Estimate:
        """The mastery in each case. Every figure of this model, from a log or live, comes from here."""
        features, likelihood = self._features(records)
        posterior = (_prior(self.weights, features) + _SURPRISE) * likelihood
        posterior /= posterior.sum(axis=0)
        mastery = (posterior * RATES).sum(axis=0)
        return Estimate(mastery, np.sqrt((posterior * (RATES - mastery) ** 2).sum(axis=0)))

    def _features(self, records: Records) -> tuple[Floats, Floats]:
        """(features, cases) The ``FEATURES``, and (rates, cases) the likelihood of each rate."""
        form, (own, idle, idle_seconds), ordered = records.form(), records.own(), records.ordered
        weight, own = weighed(own, ordered)
        recent = total_weight(form.answers, FORM_DECAYS.recent) + 2 if ordered else form.answers + 6
        success = ordered * np.minimum(own.right, 1)
        # A mean is shrunk toward zero, and each feature is scaled to about one, so that one prior suits all.
        features = [
            np.ones_like(weight),
            self._kc_ease[records.kc],
            4 * form.overall / (form.answers + 6),
            4 * form.recent / recent,
            -own.ease,
            own.excused,
            ordered * 4 * own.latest / (total_weight(own.answers, KC_DECAYS.latest) + 1),
            ordered * np.log1p(own.right),
            success,
            success * (faded(idle, DECAY) - 1),
            success * -np.log1p(np.maximum(idle_seconds, 0) / 3600) / 4,
            3 * self._all_of(records, self._parents, mastered=True),
            -3 * self._all_of(records, self._children, mastered=False),
        ]
        return np.array(features, np.float32), _likelihood(weight, own)

    def _all_of(self, records: Records, neighbours: _Neighbours, mastered: bool) -> Floats:
        """How much likelier than usual it is that all attempted neighbours are mastered, or that none is."""
        counts = neighbours.counts[records.kc]
        if not counts.any():
            return np.zeros(len(counts))
        case, link = np.repeat(np.arange(len(counts)), counts), spans(neighbours.start[records.kc], counts)
        kc = neighbours.kc[link]
        weight, other = weighed(records.other(case, kc), records.ordered)
        usual = self._usually_mastered[kc]
        # At the rates of ``_usually_mastered``, a right answer adds 1.5 to the log odds and a wrong one -2.
        shown = sigmoid(np.log(usual / (1 - usual)) + 3.5 * (other.right - other.ease) - 2 * weight)
        chance = neighbours.chance[link] * (weight > 0)
        now, as_a_rule = (
            np.exp(np.bincount(case, np.log1p(-chance * (1 - each if mastered else each)), len(counts)))
            for each in (shown, usual)
        )
        return now - as_a_rule

    @cached_property
    def _kc_ease(self) -> Floats:
        return logit(self.kc_rate, 0.01)

    @cached_property
    def _usually_mastered(self) -> Floats:
        """(KCs + 1,) The share of masters, if they get nine answers in ten right and the others two."""
        return np.clip((self.kc_rate - 0.2) / 0.7, 0.05, 0.95)

    @cached_property
    def _parents(self) -> _Neighbours:
        return _Neighbours(self.edges[1], self.edges[0], self.chances, len(self.kc_rate))

    @cached_property
    def _children(self) -> _Neighbours:
        return _Neighbours(self.edges[0], self.edges[1], self.chances, len(self.kc_rate))

    def final(self, practice: Practice, student: Ints, kc: Ints) -> Estimate:
        log = practice.log
        model, last = self.aligned(log.items, log.kcs), log.student_start[student + 1] - 1
        return model.estimate(LogRecords(model._sums(practice), kc, last, seen=True))

    def root_chances(self, practice: Practice) -> Floats | None:
        model = self.aligned(practice.log.items, practice.log.kcs)
        return None if model.roots is None else model.roots.root_chances(model._histories(practice))

    def trace(self, log: Log) -> Trace:
        model = self.aligned(log.items, log.kcs)
        before, after = np.hstack([model._around_tags(Practice(shard)) for shard in shards(log)])
        standing = mean_over_tags(log, logit(before) - logit(model.kc_rate)[log.tag_kc])
        return Trace(sigmoid(standing + logit(model._answer_rates(log))), before, after)

    def _around_tags(self, practice: Practice) -> Floats:
        """(2, tags) Mastery just before each tag's answer, and just after."""
        sums, mastery = self._sums(practice), np.empty((2, len(practice.tag)), np.float32)
        for row, seen in zip(mastery, (False, True), strict=True):
            row[practice.tag] = self.estimate(LogRecords(sums, practice.kc, practice.answer, seen)).mastery
        return mastery

    def steps(self, log: Log) -> Floats:
        model = self.aligned(log.items, log.kcs)
        sums, kcs = model._sums(Practice(log)), np.arange(len(log.kcs))
        moments = [(0, False), *((answer, True) for answer in range(len(log)))]
        cases = (LogRecords(sums, kcs, np.full_like(kcs, answer), seen) for answer, seen in moments)
        return np.array([model.estimate(records).mastery for records in cases])

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        settings = {"items": self.items, "kcs": self.kcs, "ordered": self.ordered}
        roots = dict(zip(_ROOT_ARRAYS, self.roots or (), strict=False))
        return settings, {name: getattr(self, name) for name in _ARRAYS} | roots

    @classmethod
    def from_state(cls, settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        items, kcs = tuple(settings["items"]), tuple(settings["kcs"])
        roots = RootModel(*(arrays[name] for name in _ROOT_ARRAYS)) if _ROOT_ARRAYS[0] in arrays else None
        own = {name: arrays[name] for name in _ARRAYS}
        return cls(items, kcs, **own, ordered=settings["ordered"], roots=roots)


class _Neighbours:
    """The KCs at the far end of each KC's edges. Those of KC ``k`` are ``start[k]:start[k + 1]``."""

    def __init__(self, near: Ints, far: Ints, chances: Floats, kcs: int) -> None:
        order = stable_order(near)
        self.counts = np.bincount(near, minlength=kcs)
        self.start = starts_of(self.counts)
        self.kc, self.chance = far[order], np.minimum(chances[order], 0.99)


def bridged(edges: Mapping[tuple[str, str], float], answered: set[str]) -> dict[tuple[str, str], float]:
    """The edges, and a shortcut for each path from or to an answered KC through unanswered ones."""
    joined = dict(edges)
    for way in (1, -1):
        onward = defaultdict(list)
        for edge, chance in edges.items():
            near, far = edge[::way]
            onward[near].append((far, chance))
        for start in answered.intersection(onward):
            reached, waiting = {start: 1.0}, [start]
            for near in waiting:
                new = {far: reached[near] * chance for far, chance in onward[near] if far not in reached}
                reached |= new
                waiting += [far for far in new if far not in answered]
            del reached[start]
            joined |= {(start, kc) if way > 0 else (kc, start): chance for kc, chance in reached.items()}
    return dict(sorted(joined.items()))


def _item_rates(log: AnyLog, kc_rate: Floats) -> Floats:
    """(items + 1,) Each item's success rate, shrunk toward that of its KCs."""
    answers, right, usual = np.pad(item_totals(log, kc_rate), [(0, 0), (0, 1)])
    usual = np.divide(usual, answers, out=np.full(len(answers), np.nan), where=answers > 0)
    return ((right + _ITEM_PRIOR_ANSWERS * usual) / (answers + _ITEM_PRIOR_ANSWERS)).astype(np.float32)


def _likelihood(weight: Floats, own: OnKC) -> Floats:
    """(rates, cases) A wrong answer is shared among its KCs, but the answers keep their total weight."""
    right = weight * own.right / np.maximum(weight - own.excused, 1e-3)
    return np.exp(_LOG_RIGHT * right + _LOG_WRONG * (weight - right))


def _prior(weights: Floats, features: Floats) -> Floats:
    """(rates, cases) The part of the prior that the features move."""
    column = weights.astype(np.float32)[:, None]
    exponent = column[: len(RATES)] + _TILT * (column[len(RATES) :] * features).sum(axis=0)
    prior = np.exp(exponent - exponent.max(axis=0))
    return prior / prior.sum(axis=0)


def _fit_weights(features: Floats, likelihood: Floats, ease: Floats, correct: Floats) -> Floats:
    """The likeliest weights within their bounds, by Fisher scoring. ``ease`` is the item's, in log odds."""
    weights = _EXPECTED
    for _ in range(_FIT_STEPS):
        prior = _prior(weights, features)
        joint = (prior + _SURPRISE) * likelihood
        total = joint.sum(axis=0)
        mastery = (joint * RATES).sum(axis=0) / total
        # The derivatives of mastery's log odds by the log prior of each rate, and then by each weight.
        pull = prior * likelihood * (RATES - mastery) / (total * mastery * (1 - mastery))
        by_rate = pull - prior * pull.sum(axis=0)
        slopes = np.vstack([by_rate, features * (_TILT * by_rate).sum(axis=0)])
        predicted = sigmoid(logit(mastery) + ease)
        gradient = slopes @ (correct - predicted) - _PRECISION * (weights - _EXPECTED)
        information = (slopes * (predicted * (1 - predicted))) @ slopes.T + np.diag(_PRECISION)
        free, step = (weights > _LOWEST) | (gradient > 0), np.zeros(len(weights))
        step[free] = np.linalg.solve(information[np.ix_(free, free)], gradient[free])
        weights = np.maximum(weights + step / max(1, np.abs(step).max()), _LOWEST)
    return weights
