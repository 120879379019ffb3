"""The tracer for answers that have no order, such as an exam. Nothing is learned between two answers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from kcgraph.arrays import Floats, logit, sigmoid
from kcgraph.data.log import Log
from kcgraph.data.sampling import shards
from kcgraph.kt.sitting_model import SittingCells, SittingModel, ability_posterior
from kcgraph.kt.tracer import FitOptions, Trace, Tracer, positions


@dataclass(frozen=True, eq=False)
class SittingTracer(Tracer):
    """Latent mastery with a general ability.

    After a student's last answer on a KC, its mastery rests on all of that student's answers, so it does
    not depend on the order of the rows. Everything else in a trace rests on earlier rows only.
    """

    items: tuple[str, ...]
    kcs: tuple[str, ...]
    model: SittingModel

    @classmethod
    def fit(cls, log: Log, options: FitOptions) -> Self:
        return cls(log.items, log.kcs, SittingModel.fit(SittingCells.of(log).sample(options.seed)))

    def trace(self, log: Log) -> Trace:
        model = self.model.reindexed(positions(log.items, self.items), positions(log.kcs, self.kcs))
        parts = [_trace(model, SittingCells.of(shard)) for shard in shards(log)]
        return Trace(*(np.concatenate(column).astype(np.float32) for column in zip(*parts, strict=True)))

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        settings = {"items": self.items, "kcs": self.kcs, "leniency": self.model.leniency}
        return settings, {name: getattr(self.model, name) for name in ("rates", "weights", "curves")}

    @classmethod
    def from_state(cls, settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        model = SittingModel(arrays["rates"], arrays["weights"], arrays["curves"], settings["leniency"])
        return cls(tuple(settings["items"]), tuple(settings["kcs"]), model)


def _trace(model: SittingModel, cells: SittingCells) -> tuple[Floats, Floats, Floats]:
    """The fields of a ``Trace``."""
    log, shared = cells.log, cells.shared

    def earlier_in_cell(log_ratio: Floats) -> Floats:
        running = _running(log_ratio[cells.tags])
        earlier = np.empty(len(log_ratio))
        earlier[cells.tags] = running[:-1] - np.repeat(running[cells.start[:-1]], np.diff(cells.start))
        return earlier

    # Blame for an answer with several KCs goes by a first, rough reading of the earlier answers.
    usual = model.prevalence[log.tag_kc[shared.tags]]
    rough = earlier_in_cell(model.log_ratio(cells, usual))[shared.tags]
    log_ratio = model.log_ratio(cells, sigmoid(np.clip(logit(usual) + rough, -9, 9)))
    before = _mastery_before(model, log, earlier_in_cell(log_ratio), log_ratio)
    after = sigmoid(logit(before) + log_ratio)
    after[cells.tags[cells.start[1:] - 1]] = model.beliefs(cells).mastery

    ready = np.full(len(log), 0.5)
    ready[log.tag_answer] = before
    every, some = shared.all_and_any(np.maximum(before[shared.tags], 1e-6))
    ready[shared.answers] = every + model.leniency * (some - every)
    low, high = model.rates[:, log.item]
    return low + ready * (high - low), np.minimum(before, 1), np.minimum(after, 1)


def _mastery_before(model: SittingModel, log: Log, earlier: Floats, log_ratio: Floats) -> Floats:
    """(tags,) Mastery given the cell's earlier answers, and the ability that earlier answers show."""
    given_ability, fit = model.given_ability(log.tag_kc, earlier)
    running = _running(model.given_ability(log.tag_kc, earlier + log_ratio)[1] - fit)
    answer_start = log.tag_start[log.tag_answer]
    student_start = log.tag_start[log.student_start[log.student[log.tag_answer]]]
    ability = ability_posterior(running.take(answer_start, axis=1) - running.take(student_start, axis=1))
    return np.einsum("lt,lt->t", given_ability, ability)


def _running(values: Floats) -> Floats:
    """The sums of the first 0, 1, 2, ... values along the last axis."""
    return np.cumulative_sum(values, axis=-1, dtype=float, include_initial=True)
