"""The default predictor: a small network that reads summaries of a student's history."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from threadpoolctl import threadpool_limits

from kcgraph.arrays import Floats, Ints, logit
from kcgraph.data.log import Log
from kcgraph.data.sampling import shards
from kcgraph.kt.bkt import BKT
from kcgraph.kt.history_features import features, item_sums
from kcgraph.kt.holdout import cross_trace, require_two_students, student_folds, validation_students
from kcgraph.kt.ids import positions
from kcgraph.kt.network import Network, fit_network
from kcgraph.kt.practice import Practice
from kcgraph.kt.proficiency import ProficiencyTracer
from kcgraph.kt.tracer import Estimate, FitOptions, Trace, Tracer
from kcgraph.workers import threads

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
    network: Network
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
        sums = item_sums(log, chains, kc_logit, fold[log.student] * width + log.item, _FOLDS * width)
        sums = sums.reshape(_FOLDS, width, -1)

        chosen = np.isin(log.student, _sample(log, rng))
        sample, tags = log.of_answers(chosen), chosen[log.tag_answer]
        others = (sums.sum(axis=0) - sums)[fold[log.student[chosen]], sample.item]
        chains = Trace(chains.predicted[chosen], chains.before[tags], chains.after[tags])
        table = features(sample, chains, kc_logit[tags], others)
        scaling = np.stack([table.min(axis=0), table.max(axis=0), table.mean(axis=0), table.std(axis=0)])
        held_out = validation_students(sample, options.seed)[sample.student]
        with threadpool_limits(1):
            network = fit_network(_scaled(table, scaling), sample.correct, held_out, rng)
        kc_logit, mastery = _kc_logit(kc_counts.sum(axis=0)), ProficiencyTracer.fit(log, options)
        return cls(log.items, log.kcs, bkt, kc_logit, sums.sum(axis=0), scaling, network, mastery)

    def trace(self, log: Log) -> Trace:
        kc_logit = self.kc_logit[positions(log.kcs, self.kcs)]
        sums = self.item_sums[positions(log.items, self.items)]

        def predict(shard: Log) -> Floats:
            table = features(shard, self.bkt.trace(shard), kc_logit[shard.tag_kc], sums[shard.item])
            return self.network.predict(_scaled(table, self.scaling))

        with threads() as mapper:
            predicted = np.concatenate(list(mapper(predict, shards(log))))
        return replace(self.mastery.trace(log), predicted=predicted)

    def final(self, practice: Practice, student: Ints, kc: Ints) -> Estimate:
        return self.mastery.final(practice, student, kc)

    def steps(self, log: Log) -> Floats:
        return self.mastery.steps(log)

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        (settings, arrays), (more_settings, more_arrays) = self.bkt.state(), self.mastery.state()
        own = {"kc_logit": self.kc_logit, "item_sums": self.item_sums, "scaling": self.scaling}
        return settings | more_settings, arrays | more_arrays | own | vars(self.network)

    @classmethod
    def from_state(cls, settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        bkt = BKT.from_state(settings, arrays)
        network = Network(arrays["linear"], arrays["hidden"], arrays["output"])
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


def _sample(log: Log, rng: np.random.Generator) -> Ints:
    """Random students with about ``_NETWORK_ANSWERS`` answers in all."""
    shuffled = rng.permutation(len(log.students))
    enough = np.searchsorted(np.cumsum(np.diff(log.student_start)[shuffled]), _NETWORK_ANSWERS)
    return shuffled[: max(enough + 1, _FOLDS)]


def _scaled(table: Floats, scaling: Floats) -> Floats:
    """The network's inputs. Its first guess stays in log odds; the rest stay within the range of training."""
    lowest, highest, mean, spread = scaling
    inputs = np.ones((len(table), len(mean) + 1), np.float32)
    inputs[:, :-1] = (np.clip(table, lowest, highest) - mean) / np.maximum(spread, 0.05)
    inputs[:, 0] = table[:, 0]
    return inputs
