"""Bayesian knowledge tracing (Corbett and Anderson 1994) with forgetting, fitted by EM."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from kcgraph.arrays import Floats, Ints
from kcgraph.data.log import Log
from kcgraph.kt.chain import Chains, Dynamics, backward, forward
from kcgraph.kt.ids import positions
from kcgraph.kt.tracer import FitOptions, Trace, Tracer, mean_over_tags

PARAMETERS = ("start", "learn", "forget", "guess", "slip")
_FIRST = np.array([0.4, 0.15, 0.02, 0.25, 0.1])
_LOWEST = np.array([0.01, 1e-3, 2e-4, 0.01, 0.01])
# Guess and slip under one half keep "mastered" the better state, which rules out degenerate fits.
_HIGHEST = np.array([0.95, 0.6, 0.2, 0.49, 0.4])
_PRIOR_CASES = 10
"""Each KC's parameters are drawn toward those of all KCs, as if by this many cases."""
_MAX_ROUNDS = 60
_TOLERANCE = 5e-4


@dataclass(eq=False)
class BKT(Tracer):
    """One chain for each student and KC. An answer counts for each of its KCs, and they share its prediction."""

    items: tuple[str, ...]
    kcs: tuple[str, ...]
    parameters: Floats
    """(5, KCs + 1) In the order of ``PARAMETERS``. The last column serves unseen KCs."""

    @classmethod
    def fit(cls, log: Log, options: FitOptions) -> Self:
        options.progress("Fitting a chain of mastery to each KC")
        chains = Chains.of(log)
        kc, correct = log.tag_kc[chains.tag].astype(np.intp), log.correct[log.tag_answer[chains.tag]]
        share = np.bincount(kc, minlength=len(log.kcs) + 1) / len(kc)
        parameters = np.tile(_FIRST[:, None], len(log.kcs) + 1)
        for _ in range(_MAX_ROUNDS):
            earlier, parameters = parameters, _improved(parameters, chains, kc, correct)
            if (np.abs(parameters - earlier) * share).sum(axis=1).max() < _TOLERANCE:
                break
        return cls(log.items, log.kcs, parameters)

    def trace(self, log: Log) -> Trace:
        chains = Chains.of(log)
        kc = positions(log.kcs, self.kcs)[log.tag_kc]
        correct = log.correct[log.tag_answer[chains.tag]]
        before, _, after = forward(chains, _dynamics(self.parameters, chains, kc[chains.tag], correct))
        before, after = chains.by_tag(before), chains.by_tag(after)
        guess, slip = self.parameters[3:].astype(np.float32).take(kc, axis=1)
        return Trace(mean_over_tags(log, guess + before * (1 - slip - guess)), before, after)

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {"items": self.items, "kcs": self.kcs}, dict(zip(PARAMETERS, self.parameters, strict=True))

    @classmethod
    def from_state(cls, settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        parameters = np.stack([arrays[name] for name in PARAMETERS])
        return cls(tuple(settings["items"]), tuple(settings["kcs"]), parameters)


def _dynamics(parameters: Floats, chains: Chains, kc: Ints, correct: Floats) -> Dynamics:
    start, learn, forget, guess, slip = parameters.astype(np.float32)
    if_right, if_wrong = np.log((1 - slip) / guess), np.log(slip / (1 - guess))
    odds = np.exp(if_wrong[kc] + correct * (if_right - if_wrong)[kc])
    return Dynamics(start[kc[: len(chains)]], learn[kc], forget[kc], odds)


def _improved(parameters: Floats, chains: Chains, kc: Ints, correct: Floats) -> Floats:
    """One round of EM. ``kc`` and ``correct`` are over cells."""
    dynamics = _dynamics(parameters, chains, kc, correct)
    _, given, after = forward(chains, dynamics)
    mastered, pull = backward(chains, dynamics, given, after)

    def total(values: Floats) -> Floats:
        return np.bincount(kc[: len(values)], values, parameters.shape[1])

    # A chain's last cell says nothing of the step after it, and would only slow EM down.
    goes_on = pull != 0
    learned = (1 - given) * dynamics.learn * (1 + (1 - after) * pull)
    forgot = given * dynamics.forget * (1 - after * pull)
    events_and_cases = [
        (mastered[: len(chains)], np.ones(len(chains))),
        (learned * goes_on, (1 - mastered) * goes_on),
        (forgot * goes_on, mastered * goes_on),
        ((1 - mastered) * correct, 1 - mastered),
        (mastered * (1 - correct), mastered),
    ]
    events, cases = np.array([[total(a), total(b)] for a, b in events_and_cases]).swapaxes(0, 1)
    pooled = (events.sum(axis=1) + _PRIOR_CASES * _FIRST) / (cases.sum(axis=1) + _PRIOR_CASES)
    return _bounded((events + _PRIOR_CASES * pooled[:, None]) / (cases + _PRIOR_CASES))


def _bounded(parameters: Floats) -> Floats:
    """Parameters within their limits, and such that a right answer never lowers mastery."""
    start, learn, forget, guess, slip = np.clip(parameters, _LOWEST[:, None], _HIGHEST[:, None])
    # Mastery never passes the level at which right answers just make up for forgetting, if it starts below.
    given = start * (1 - slip) / (start * (1 - slip) + (1 - start) * guess)
    forget = np.minimum(forget, (given + learn * (1 - given) - start) / given)
    return np.stack([start, learn, forget, guess, slip])
