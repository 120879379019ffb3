"""The default tracer of ``learn``: hidden mastery, with item ease and the student's ability so far."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from kcgraph.arrays import Floats
from kcgraph.data.log import Log
from kcgraph.data.sampling import enough, shards, shuffled
from kcgraph.kt.mastery_fit import SlopePrior, first_guess, fit
from kcgraph.kt.mastery_model import Beliefs, Cells, Parameters
from kcgraph.kt.tracer import FitOptions, Trace, Tracer, mean_over_tags, positions

ITERATIONS = 12
PRIOR_ANSWERS = 10
"""A rate is shrunk as if this many average answers had been seen too."""
ABILITY_SCALE = 10
"""Brings a difference in success rate to about one standard deviation of ability."""
PASS_MARK_RANGE = (0.4, 0.74)
"""Partial credit counts as right if it is above the item's usual score, held within this range. A model of
right and wrong that is given fractions misjudges how much they tell, and so misjudges the evidence."""
FIRST_MASTERY = 0.6
"""That of an item's other KCs, until the model has read them."""
ABILITY_PRIOR = SlopePrior(np.full((4, 1), 0.3), np.full((4, 1), 4.0), np.zeros((4, 1)))


@dataclass(frozen=True, eq=False)
class MasteryTracer(Tracer):
    """Each array has one more column or entry than there are KCs or items, for those not seen before."""

    items: tuple[str, ...]
    kcs: tuple[str, ...]
    parameters: Parameters
    item_rate: Floats
    """The usual success rate, against which a student's ability is measured."""

    @classmethod
    def fit(cls, log: Log, options: FitOptions) -> Self:
        log = log.of_students(enough(log, shuffled(log, options.seed)))
        item_rate = item_rates(log)
        groups = [marked_cells(shard, item_rate) for shard in shards(log)]
        fitted = fit(groups, first_guess(log, ABILITY_PRIOR.mean), ABILITY_PRIOR, ITERATIONS)
        levels = np.column_stack([fitted.levels, fitted.levels.mean(axis=1)])
        padded = Parameters(levels, np.append(fitted.ease, np.float32(0)), fitted.slopes)
        return cls(log.items, log.kcs, padded, np.append(item_rate, log.correct.mean()))

    def parameters_for(self, log: Log) -> Parameters:
        """The parameters, in the order of a log's own KCs and items."""
        levels = self.parameters.levels[:, positions(log.kcs, self.kcs)]
        return Parameters(
            levels, self.parameters.ease[positions(log.items, self.items)], self.parameters.slopes
        )

    def beliefs(self, log: Log) -> Beliefs:
        """The model's whole reading of a log."""
        cells = marked_cells(log, self.item_rate[positions(log.items, self.items)])
        return Beliefs.settled(cells, self.parameters_for(log))

    def trace(self, log: Log) -> Trace:
        beliefs = self.beliefs(log)
        by_tag = beliefs.cells.chains.by_tag
        predicted = mean_over_tags(log, by_tag(beliefs.predicted))
        return Trace(predicted, by_tag(beliefs.before), by_tag(beliefs.after))

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {"items": self.items, "kcs": self.kcs}, {**vars(self.parameters), "item_rate": self.item_rate}

    @classmethod
    def from_state(cls, settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        parameters = Parameters(arrays["levels"], arrays["ease"], arrays["slopes"])
        return cls(tuple(settings["items"]), tuple(settings["kcs"]), parameters, arrays["item_rate"])


def item_rates(log: Log) -> Floats:
    """(items,) Each item's success rate, shrunk toward that of its KCs."""
    kcs, items, overall = len(log.kcs), len(log.items), log.correct.mean()
    kc_right = np.bincount(log.tag_kc, log.correct[log.tag_answer], kcs)
    kc_rate = (kc_right + PRIOR_ANSWERS * overall) / (np.bincount(log.tag_kc, minlength=kcs) + PRIOR_ANSWERS)
    answers = np.bincount(log.item, minlength=items)
    usual = np.bincount(log.item, mean_over_tags(log, kc_rate[log.tag_kc]), items) / np.maximum(answers, 1)
    usual[answers == 0] = overall
    right = np.bincount(log.item, log.correct, items)
    return ((right + PRIOR_ANSWERS * usual) / (answers + PRIOR_ANSWERS)).astype(np.float32)


def marked_cells(log: Log, item_rate: Floats) -> Cells:
    """The covariate is how far the student's earlier answers on other KCs were above the usual rate."""
    cells = Cells.of(log)
    cells = cells.with_partners(np.full(len(cells), FIRST_MASTERY))
    surplus = log.correct - item_rate[log.item]
    first = log.student_start[log.student]
    earlier = np.cumsum(surplus, dtype=float) - surplus
    own, own_surplus = np.zeros(len(cells), np.float32), surplus[cells.answer]
    for now, previous in list(cells.chains.steps())[1:]:
        own[now] = own[previous] + own_surplus[previous]
    answers = log.place[cells.answer] - cells.chains.step
    ability = ((earlier - earlier[first])[cells.answer] - own) / (answers + 2 * PRIOR_ANSWERS)
    passed = cells.correct > item_rate.clip(*PASS_MARK_RANGE).take(cells.item)
    return replace(
        cells, correct=passed.astype(np.float32), covariates=ABILITY_SCALE * ability[None].astype(np.float32)
    )
