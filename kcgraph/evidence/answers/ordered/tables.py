"""From the score and information of a KC's candidates to the gain of each subset of them."""

import numpy as np

from kcgraph.arrays import Floats
from kcgraph.evidence.answers.gains import best_within, members

EFFECT_SD = 0.6
"""A true prerequisite's coefficient is taken as normal about 1, which is the course's typical effect."""
MISFIT_SD = 0.03
"""No model is exact, so an unrelated KC's coefficient is not quite zero, however much data there is."""
WRONG_SIGN_COST = 10.0
BLOCK_KCS = 128


def subset_gains(score: Floats, information: Floats, given: int) -> Floats:
    """(kcs, 2 ** width) The log Bayes factor of each subset of candidates against none.

    ``score`` is (kcs, given + width). Its first columns are the prerequisites that every subset has.
    """
    size = score.shape[1]
    blurred = np.linalg.inv(np.eye(size) + MISFIT_SD**2 * information)
    precision = EFFECT_SD**-2
    curvature = blurred @ information + precision * np.eye(size)
    pull = np.matvec(blurred, score) + precision
    system = np.concatenate([curvature, pull[..., None]], axis=2)
    fixed = np.linalg.solve(system[:, :given, :given], system[:, :given, given:])
    system = system[:, given:, given:] - system[:, given:, :given] @ fixed
    blocks = range(0, len(system), BLOCK_KCS)
    return np.concatenate([_sweep(system[start : start + BLOCK_KCS], precision) for start in blocks])


def _sweep(system: Floats, precision: float) -> Floats:
    """Gauss-Jordan elimination of each candidate in turn, kept beside the system without it."""
    kcs, width, _ = system.shape
    system, gain = system[:, None], np.zeros((kcs, 1))
    for candidate in range(width):
        column, rest = system[..., :1], system[..., 1:]
        pivot = column[:, :, candidate]
        row = rest[:, :, candidate] / pivot
        swept = rest - column * row[:, :, None]
        swept[:, :, candidate] = row
        added = (row[..., -1] ** 2 * pivot[..., 0] - precision - np.log(pivot[..., 0] / precision)) / 2
        system, gain = np.concatenate([rest, swept], axis=1), np.concatenate([gain, gain + added], axis=1)
    # A set in which mastering some KC would do harm is worth less than the best set within it.
    harms = ((system[..., 0] < 0) & members(width)).any(axis=2)
    harmless = best_within(np.where(harms, -np.inf, gain))
    return np.where(harms, np.minimum(gain, harmless - WRONG_SIGN_COST), gain)
