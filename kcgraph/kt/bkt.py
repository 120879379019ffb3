"""Bayesian knowledge tracing (Corbett and Anderson 1994) with forgetting, fitted by EM."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from kcgraph.arrays import Floats, Ints
from kcgraph.data.log import Log
from kcgraph.data.sampling import shards
from kcgraph.kt.chain import Chains, Dynamics, backward, forward
from kcgraph.kt.tracer import FitOptions, Trace, Tracer, mean_over_tags, positions
from kcgraph.workers import threads

PARAMETERS = ("start", "learn", "forget", "guess", "slip")
_FIRST = np.array([0.4, 0.15, 0.02, 0.25, 0.1])
_LOWEST = np.array([0.01, 1e-3, 2e-4, 0.01, 0.01])
# Guess and slip under one half keep "mastered" the better state, which rules out degenerate fits.
_HIGHEST = np.array([0.95, 0.6, 0.2, 0.49, 0.4])
_PRIOR_CASES = 10
"""Each KC's parameters are drawn toward those of all KCs, as if by this many cases."""
_MAX_ROUNDS = 60
_TOLERANCE = 1e-3
_SHARD_ANSWERS = 250_000


@dataclass(eq=False)
class BKT(Tracer):
    """One chain for each student and KC. An answer counts for each of its KCs, and gets their mean chance."""

    items: tuple[str, ...]
    kcs: tuple[str, ...]
    parameters: Floats
    """(5, KCs + 1) In the order of ``PARAMETERS``. The last column serves unseen KCs."""

    @classmethod
    def fit(cls, log: Log, options: FitOptions) -> Self:
        options.progress("Fitting a chain of mastery to each KC")
        parts = [_Cells.of(shard, shard.tag_kc) for shard in shards(log, _SHARD_ANSWERS)]
        share = np.bincount(log.tag_kc, minlength=len(log.kcs) + 1) / len(log.tag_kc)
        parameters = np.tile(_FIRST[:, None], len(log.kcs) + 1)
        with threads() as mapper:
            for _ in range(_MAX_ROUNDS):
                counts = np.sum(list(mapper(partial(_expected_counts, parameters), parts)), axis=0)
                earlier, parameters = parameters, _estimated(*counts)
                if (np.abs(parameters - earlier) * share).sum(axis=1).max() < _TOLERANCE:
                    break
        return cls(log.items, log.kcs, parameters)

    def trace(self, log: Log) -> Trace:
        kc = positions(log.kcs, self.kcs)[log.tag_kc]
        cells = _Cells.of(log, kc)
        before, _, after = forward(cells.chains, _dynamics(self.parameters, cells))
        before, after = cells.chains.by_tag(before), cells.chains.by_tag(after)
        guess, slip = self.parameters[3:].astype(np.float32).take(kc, axis=1)
        return Trace(mean_over_tags(log, guess + before * (1 - slip - guess)), before, after)

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {"items": self.items, "kcs": self.kcs}, dict(zip(PARAMETERS, self.parameters, strict=True))

    @classmethod
    def from_state(cls, settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        parameters = np.stack([arrays[name] for name in PARAMETERS])
        return cls(tuple(settings["items"]), tuple(settings["kcs"]), parameters)


class _Cells(NamedTuple):
    """Chains, with the model's KC and the result at each cell."""

    chains: Chains
    kc: Ints
    correct: Floats

    @classmethod
    def of(cls, log: Log, tag_kc: Ints) -> Self:
        chains = Chains.of(log)
        return cls(chains, tag_kc[chains.tag].astype(np.intp), log.correct[log.tag_answer[chains.tag]])


def _dynamics(parameters: Floats, cells: _Cells) -> Dynamics:
    chains, kc, correct = cells
    start, learn, forget, guess, slip = parameters.astype(np.float32)
    if_right, if_wrong = np.log((1 - slip) / guess), np.log(slip / (1 - guess))
    odds = np.exp(if_wrong[kc] + correct * (if_right - if_wrong)[kc])
    return Dynamics(start[kc[: len(chains)]], learn[kc], forget[kc], odds)


def _expected_counts(parameters: Floats, cells: _Cells) -> Floats:
    """(2, 5, KCs + 1) For each parameter, how often its event happened, and how often it could have."""
    chains, kc, correct = cells
    dynamics = _dynamics(parameters, cells)
    _, given, after = forward(chains, dynamics)
    mastered, pull = backward(chains, dynamics, given, after)
    # A chain's last cell says nothing of the step after it, and would only slow EM down.
    goes_on = pull != 0
    learned = (1 - given) * dynamics.learn * (1 + (1 - after) * pull) * goes_on
    forgot = given * dynamics.forget * (1 - after * pull) * goes_on
    events = mastered[: len(chains)], learned, forgot, (1 - mastered) * correct, mastered * (1 - correct)
    cases = np.ones(len(chains)), (1 - mastered) * goes_on, mastered * goes_on, 1 - mastered, mastered
    totals = [np.bincount(kc[: len(values)], values, parameters.shape[1]) for values in (*events, *cases)]
    return np.reshape(totals, (2, *parameters.shape))


def _estimated(events: Floats, cases: Floats) -> Floats:
    pooled = (events.sum(axis=1) + _PRIOR_CASES * _FIRST) / (cases.sum(axis=1) + _PRIOR_CASES)
    return _bounded((events + _PRIOR_CASES * pooled[:, None]) / (cases + _PRIOR_CASES))


def _bounded(parameters: Floats) -> Floats:
    """Parameters within their limits, and such that a right answer never lowers mastery."""
    start, learn, forget, guess, slip = np.clip(parameters, _LOWEST[:, None], _HIGHEST[:, None])
    # Mastery never passes the level at which right answers just make up for forgetting, if it starts below.
    given = start * (1 - slip) / (start * (1 - slip) + (1 - start) * guess)
    forget = np.minimum(forget, (given + learn * (1 - given) - start) / given)
    return np.stack([start, learn, forget, guess, slip])
