"""The default predictor: a small network that reads summaries of a student's history."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from threadpoolctl import threadpool_limits

from kcgraph.arrays import Floats, Ints, logit
from kcgraph.data.log import Log
from kcgraph.data.shards import shards, threads
from kcgraph.kt.bkt import BKT
from kcgraph.kt.history_features import features, item_sums
from kcgraph.kt.holdout import student_folds, validation_students
from kcgraph.kt.ids import positions
from kcgraph.kt.network import Network, fit_network
from kcgraph.kt.tracer import FitOptions, Trace, Tracer

_FOLDS = 10
_KC_PRIOR_ANSWERS = 20
_NETWORK_ANSWERS = 500_000
"""The network has few weights, so on a larger log it learns from a sample of the students."""


@dataclass(eq=False)
class HistoryTracer(Tracer):
    """Mastery comes from BKT. The prediction adds the item's ease and the student's record to that."""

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

    @classmethod
    def fit(cls, log: Log, options: FitOptions) -> Self:
        bkt = BKT.fit(log, options)
        options.progress("Fitting a network to the students' histories")
        rng = np.random.default_rng(options.seed)
        fold = student_folds(log, _FOLDS, options.seed)
        kc_logit = _kc_logit(log)
        sums = _fold_sums(log, bkt, kc_logit, fold)

        chosen = _sample(log, rng)
        sample = log.of_students(chosen)
        # An item's ease comes from other folds, or it would give away the very answers it is to predict.
        others = (sums.sum(axis=0) - sums)[fold[chosen][sample.student], sample.item]
        table = features(sample, bkt.trace(sample), kc_logit[sample.tag_kc], others)
        scaling = np.stack([table.min(axis=0), table.max(axis=0), table.mean(axis=0), table.std(axis=0)])
        held_out = validation_students(sample, options.seed)[sample.student]
        with threadpool_limits(1):
            network = fit_network(_scaled(table, scaling), sample.correct, held_out, rng)
        return cls(log.items, log.kcs, bkt, kc_logit, sums.sum(axis=0), scaling, network)

    def trace(self, log: Log) -> Trace:
        kc_logit = self.kc_logit[positions(log.kcs, self.kcs)]
        sums = self.item_sums[positions(log.items, self.items)]

        def read(shard: Log) -> tuple[Floats, Floats, Floats]:
            chains = self.bkt.trace(shard)
            table = features(shard, chains, kc_logit[shard.tag_kc], sums[shard.item])
            return self.network.predict(_scaled(table, self.scaling)), chains.before, chains.after

        with threads() as mapper:
            return Trace(*map(np.concatenate, zip(*mapper(read, shards(log)), strict=True)))

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        settings, arrays = self.bkt.state()
        own = {"kc_logit": self.kc_logit, "item_sums": self.item_sums, "scaling": self.scaling}
        return settings, arrays | own | vars(self.network)

    @classmethod
    def from_state(cls, settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        bkt = BKT.from_state(settings, arrays)
        network = Network(arrays["linear"], arrays["hidden"], arrays["output"])
        return cls(
            bkt.items, bkt.kcs, bkt, arrays["kc_logit"], arrays["item_sums"], arrays["scaling"], network
        )


def _fold_sums(log: Log, bkt: BKT, kc_logit: Floats, fold: Ints) -> Floats:
    """(folds, items + 1, 8)"""
    width = len(log.items) + 1
    group = fold[log.student] * width + log.item
    sums = item_sums(log, bkt.trace(log), kc_logit[log.tag_kc], group, _FOLDS * width)
    return sums.reshape(_FOLDS, width, -1)


def _kc_logit(log: Log) -> Floats:
    answers = np.bincount(log.tag_kc, minlength=len(log.kcs) + 1)
    right = np.bincount(log.tag_kc, log.correct[log.tag_answer], len(answers))
    rate = (right + _KC_PRIOR_ANSWERS * log.correct.mean()) / (answers + _KC_PRIOR_ANSWERS)
    return logit(rate, 0.01).astype(np.float32)


def _sample(log: Log, rng: np.random.Generator) -> Ints:
    """Random students with about ``_NETWORK_ANSWERS`` answers in all, in ascending order."""
    shuffled = rng.permutation(len(log.students))
    enough = np.searchsorted(np.cumsum(np.diff(log.student_start)[shuffled]), _NETWORK_ANSWERS)
    return np.sort(shuffled[: max(enough + 1, _FOLDS)])


def _scaled(table: Floats, scaling: Floats) -> Floats:
    """The network's inputs. Clipping keeps it from guessing at values that it never met."""
    lowest, highest, mean, spread = scaling
    inputs = np.ones((len(table), len(mean) + 1), np.float32)
    inputs[:, :-1] = (np.clip(table, lowest, highest) - mean) / np.maximum(spread, 0.05)
    return inputs
