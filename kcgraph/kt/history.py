"""The default predictor: a small network that reads summaries of a student's history."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Self

import numpy as np
from threadpoolctl import threadpool_limits

from kcgraph.arrays import Floats, Ints, logit, sigmoid
from kcgraph.data.log import Log
from kcgraph.data.sampling import enough, shards, shuffled
from kcgraph.kt.bkt import BKT
from kcgraph.kt.chain import Chains
from kcgraph.kt.perceptron import Perceptron, fit_perceptron
from kcgraph.kt.practice import Practice
from kcgraph.kt.proficiency import ProficiencyTracer
from kcgraph.kt.subsets import cross_trace, require_two_students, student_folds, validation_students
from kcgraph.kt.tracer import Estimate, FitOptions, Trace, Tracer, mean_over_tags, positions
from kcgraph.workers import threads

_KC_DECAYS = (0.0, 0.5, 0.8, 1.0)
_STUDENT_DECAYS = (0.0, 0.5, 0.8, 0.95, 0.99, 1.0)
_ITEM_DECAYS = (0.0, 1.0)
_PRECISIONS = (0.5, 3.0)
"""Prior precisions of an item's ease, in logits. The network learns which to trust."""
_FOLDS = 10
_CHAIN_FOLDS = 5
_SMALL_LOG = 50_000
_KC_PRIOR_ANSWERS = 20
_NETWORK_ANSWERS = 500_000
"""The network has few weights, so on a larger log it learns from a sample of the students."""


@dataclass(eq=False)
class HistoryTracer(Tracer):
    """It predicts from BKT, the item's ease and the student's record. Mastery is that of ``proficiency``."""

    items: tuple[str, ...]
    kcs: tuple[str, ...]
    bkt: BKT
    kc_logit: Floats
    """(KCs + 1,) The log odds of success. The last entry, here and below, serves unseen ids."""
    item_sums: Floats
    """(items + 1, 8)"""
    scaling: Floats
    """(4, features) The lowest, highest and mean value of each feature in training, and its spread."""
    network: Perceptron
    mastery: Tracer
    """A model that was saved without one of its own has ``bkt`` here."""

    @classmethod
    def fit(cls, log: Log, options: FitOptions) -> Self:
        require_two_students(log)
        bkt = BKT.fit(log, options)
        options.progress("Fitting a network to the students' histories")
        rng = np.random.default_rng(options.seed)
        fold = student_folds(log, _FOLDS, options.seed)
        # A student's features come from other folds, or they would give away the answers to be predicted.
        # On a large log no one student moves the chains, and fitting them again would change nothing.
        chains = (
            cross_trace(BKT, log, log, _CHAIN_FOLDS, FitOptions(options.seed))
            if len(log) < _SMALL_LOG
            else bkt.trace(log)
        )
        kc_counts = _kc_counts(log, fold)
        kc_logit = _kc_logit(kc_counts.sum(axis=0) - kc_counts)[fold[log.student[log.tag_answer]], log.tag_kc]
        width = len(log.items) + 1
        sums = _item_sums(log, chains, kc_logit, fold[log.student] * width + log.item, _FOLDS * width)
        sums = sums.reshape(_FOLDS, width, -1)

        students = shuffled(log, options.seed)
        chosen = np.isin(log.student, [*enough(log, students, _NETWORK_ANSWERS), *students[:_FOLDS]])
        sample, tags = log.of_answers(chosen), chosen[log.tag_answer]
        others = (sums.sum(axis=0) - sums)[fold[log.student[chosen]], sample.item]
        chains = Trace(chains.predicted[chosen], chains.before[tags], chains.after[tags])
        table = _features(sample, chains, kc_logit[tags], others)
        scaling = np.stack([table.min(axis=0), table.max(axis=0), table.mean(axis=0), table.std(axis=0)])
        held_out = validation_students(sample, options.seed)[sample.student]
        with threadpool_limits(1):
            network = fit_perceptron(_scaled(table, scaling), sample.correct, held_out, rng)
        kc_logit, mastery = _kc_logit(kc_counts.sum(axis=0)), ProficiencyTracer.fit(log, options)
        return cls(log.items, log.kcs, bkt, kc_logit, sums.sum(axis=0), scaling, network, mastery)

    def trace(self, log: Log) -> Trace:
        kc_logit = self.kc_logit[positions(log.kcs, self.kcs)]
        sums = self.item_sums[positions(log.items, self.items)]

        def predict(shard: Log) -> Floats:
            table = _features(shard, self.bkt.trace(shard), kc_logit[shard.tag_kc], sums[shard.item])
            return self.network.predict(_scaled(table, self.scaling))

        with threads() as mapper:
            predicted = np.concatenate(list(mapper(predict, shards(log))))
        return replace(self.mastery.trace(log), predicted=predicted)

    def final(self, practice: Practice, student: Ints, kc: Ints) -> Estimate:
        return self.mastery.final(practice, student, kc)

    def root_chances(self, practice: Practice) -> Floats | None:
        return self.mastery.root_chances(practice)

    def steps(self, log: Log) -> Floats:
        return self.mastery.steps(log)

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        (settings, arrays), (more_settings, more_arrays) = self.bkt.state(), self.mastery.state()
        own = {"kc_logit": self.kc_logit, "item_sums": self.item_sums, "scaling": self.scaling}
        return settings | more_settings, arrays | more_arrays | own | vars(self.network)

    @classmethod
    def from_state(cls, settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        bkt = BKT.from_state(settings, arrays)
        network = Perceptron(arrays["linear"], arrays["hidden"], arrays["output"])
        mastery = ProficiencyTracer.from_state(settings, arrays) if "kc_rate" in arrays else bkt
        own = arrays["kc_logit"], arrays["item_sums"], arrays["scaling"]
        return cls(bkt.items, bkt.kcs, bkt, *own, network, mastery)


def _kc_counts(log: Log, fold: Ints) -> Floats:
    """(folds, 2, KCs + 1) Right answers, and all answers."""
    width = len(log.kcs) + 1
    group = fold[log.student[log.tag_answer]] * width + log.tag_kc
    counts = [np.bincount(group, weight, _FOLDS * width) for weight in (log.correct[log.tag_answer], None)]
    return np.array(counts, float).reshape(2, _FOLDS, width).swapaxes(0, 1)


def _kc_logit(counts: Floats) -> Floats:
    """(..., KCs + 1) from (..., 2, KCs + 1) counts, drawn toward the rate over all KCs."""
    right, answers = np.moveaxis(counts, -2, 0)
    overall = (right.sum(axis=-1, keepdims=True) + 1) / (answers.sum(axis=-1, keepdims=True) + 2)
    return logit((right + _KC_PRIOR_ANSWERS * overall) / (answers + _KC_PRIOR_ANSWERS), 0.01).astype(
        np.float32
    )


def _scaled(table: Floats, scaling: Floats) -> Floats:
    """The network's inputs. Its first guess stays in log odds; the rest stay within the range of training."""
    lowest, highest, mean, spread = scaling
    inputs = np.ones((len(table), len(mean) + 1), np.float32)
    inputs[:, :-1] = (np.clip(table, lowest, highest) - mean) / np.maximum(spread, 0.05)
    inputs[:, 0] = table[:, 0]
    return inputs


def _item_sums(log: Log, chains: Trace, kc_logit: Floats, group: Ints, groups: int) -> Floats:
    """(groups, 8) The sums that ``_item_features`` needs, over groups of answers.

    ``kc_logit`` (tags,) is the log odds of success on each KC.
    """
    surplus, variance = log.correct - chains.predicted, chains.predicted * (1 - chains.predicted)
    standing = logit(chains.predicted) - mean_over_tags(log, kc_logit)
    step = np.arange(len(log), dtype=np.int32) - log.student_start.astype(np.int32)[log.student]
    previous = np.roll(2 * log.correct - 1, 1) * (step > 0)
    values = (
        None,
        surplus,
        variance,
        surplus * standing,
        variance * standing**2,
        standing,
        previous,
        np.log1p(step),
    )
    return np.stack([np.bincount(group, value, groups) for value in values], axis=1).astype(np.float32)


def _item_features(sums: Floats) -> list[Floats]:
    """An item's ease (the first two), how sharply it tells students apart, and who meets it when."""
    answers, surplus, variance, slope, slope_variance, *context = sums.T
    return [
        *(surplus / (variance + precision) for precision in _PRECISIONS),
        slope / (slope_variance + _PRECISIONS[-1]),
        *(total / (answers + 1) for total in context),
        np.log1p(answers),
        answers == 0,
    ]


def _features(log: Log, chains: Trace, kc_logit: Floats, sums: Floats) -> Floats:
    """(answers, features) None depends on the answer's own result, or on a later one.

    The first is a fair prediction by itself, in log odds: that of the chains, plus the item's ease.
    ``sums`` (answers, 8) holds the ``_item_sums`` of each answer's item, from other students.
    """
    item, base = _item_features(sums), mean_over_tags(log, kc_logit)
    expected = sigmoid(base + item[0])
    results = np.stack([log.correct - expected, 2 * log.correct - 1], axis=1)
    each = np.arange(len(log) + 1)
    # Standing all answers, or each item, in the place of a KC gives the record on those.
    by_student = replace(log, kcs=("",), tag_start=each, tag_kc=np.zeros_like(log.item))
    by_item = replace(log, kcs=log.items, tag_start=each, tag_kc=log.item)
    return np.column_stack(
        [
            logit(chains.predicted) + item[1],
            *item,
            base,
            np.log(np.diff(log.tag_start), dtype=np.float32),
            logit(chains.predicted),
            logit(np.minimum.reduceat(chains.before, log.tag_start[:-1]), 0.01),
            _record(log, results, _KC_DECAYS),
            _record(by_student, results, _STUDENT_DECAYS)[:, :-1],
            _record(by_item, results, _ITEM_DECAYS),
        ]
    )


def _record(log: Log, results: Floats, decays: tuple[float, ...]) -> Floats:
    """A student's earlier (answers, k) results on the same KC, averaged over an answer's KCs.

    The columns are their shrunk means at each rate of decay, the log of their number, whether there are
    none, and the log of the answers since the last of them.
    """
    chains = Chains.of(log)
    answer, step = log.tag_answer[chains.tag], chains.step
    decay = np.repeat(np.array(decays, np.float32), results.shape[1])
    seen = np.tile(results.take(answer, axis=0), len(decays))
    sums, previous = np.zeros_like(seen), answer.copy()
    for now, earlier in islice(chains.steps(), 1, None):
        sums[now] = decay * sums[earlier] + seen[earlier]
        previous[now] = answer[earlier]
    weight = np.cumsum(decay ** np.arange(len(chains.step_start))[:, None], axis=0, dtype=np.float32)
    counts = np.column_stack([np.log1p(step), step == 0, np.log1p(answer - previous)]).astype(np.float32)
    return mean_over_tags(log, chains.by_tag(np.hstack([sums / (weight[step] + decay), counts])))
