"""The likelihood that nobody, or almost nobody, has a KC without its prerequisites.

A student who has them all masters the KC with chance ``sigmoid(level + slope * ability)``. For any other
student that chance is multiplied by a small *leak*. The smallness of the leak gives an edge its direction.
"""

from typing import NamedTuple

import numpy as np

from kcgraph.arrays import Floats, logit, sigmoid

_USUAL_LEAK = 0.07
# The parameters are the level, the slope, and the log odds of the leak's share of its limit.
_PRIOR_PRECISION = np.array([0.25, 1.0, 1.0], np.float32)
_MAX_STEPS = 10
_SETTLED = 0.05


class Limits(NamedTuple):
    """The largest slope and leak that a fit may have."""

    slope: float = 1.0
    """Left free, it would soak up the hierarchy itself."""
    leak: float = 0.5

    @property
    def prior_mean(self) -> Floats:
        return np.array([0, 0, np.log(_USUAL_LEAK / (self.leak - _USUAL_LEAK))], np.float32)


USUAL_LIMITS = Limits()


def gate_fits(evidence: Floats, opened: Floats, ability: Floats, limits: Limits) -> Floats:
    """(gates,) The best penalised log-likelihood of one KC's answers behind each of several gates.

    ``evidence`` (students,) is the chance of mastery that the answers alone give, from even odds.
    ``opened`` (gates, students) is the chance that a student has all prerequisites of a gate.
    """
    share = (opened @ evidence + 1) / (opened.sum(axis=1) + 2)
    best = np.tile(limits.prior_mean, (len(opened), 1))
    best[:, 0], best[:, 1] = logit(share, 0.05), 1.0
    fits, step = np.full(len(opened), -np.inf), np.zeros_like(best)
    moving = np.arange(len(opened))
    for _ in range(_MAX_STEPS):
        trial = best[moving] + step[moving]
        trial[:, 1] = np.minimum(trial[:, 1], limits.slope)
        fit, onward, promise = _newton(trial, evidence, opened[moving], ability, limits)
        better = fit > fits[moving]
        improved = moving[better]
        step[moving] *= 0.4
        best[improved], fits[improved], step[improved] = trial[better], fit[better], onward[better]
        moving = moving[~better | (promise > _SETTLED)]
        if not len(moving):
            break
    return fits


def _newton(
    point: Floats, evidence: Floats, opened: Floats, ability: Floats, limits: Limits
) -> tuple[Floats, Floats, Floats]:
    """For each gate: the fit at ``point``, a step from there, and what the step should add to the fit."""
    chance, leak = sigmoid(point[:, :1] + point[:, 1:2] * ability), sigmoid(point[:, 2:])
    closed = 1 - opened
    passed = opened + limits.leak * leak * closed
    pull = chance * (2 * evidence - 1)
    likelihood = (1 - evidence) + passed * pull
    pull /= likelihood
    scores = np.empty((len(point), 3, len(evidence)), np.float32)
    np.multiply(pull * passed, 1 - chance, out=scores[:, 0])
    np.multiply(scores[:, 0], ability, out=scores[:, 1])
    np.multiply(pull * closed, limits.leak * leak * (1 - leak), out=scores[:, 2])
    offset = point - limits.prior_mean
    fit = np.log(likelihood).sum(axis=1, dtype=float) - offset**2 @ _PRIOR_PRECISION / 2
    slope = scores.sum(axis=2) - offset * _PRIOR_PRECISION
    bend = scores @ scores.transpose(0, 2, 1) + np.diag(_PRIOR_PRECISION)
    bend[(point[:, 1] >= limits.slope) & (slope[:, 1] > 0), 1, 1] = 1e12
    step = np.linalg.solve(bend, slope[..., None])[..., 0]
    promise = (step * slope).sum(axis=1) / 2
    return fit, step / np.maximum(1, np.abs(step).max(axis=1, keepdims=True) / 1.5), promise
