"""How good predictions are."""

import numpy as np

from kcgraph.arrays import Floats


def auc(correct: Floats, predicted: Floats, weight: Floats | None = None) -> float | None:
    """The chance that a right answer is ranked above a wrong one, ties counting half.

    Partial credit counts as that much of a right answer, and the rest of a wrong one.
    None unless there are both right and wrong answers.
    """
    weight = np.ones(len(correct)) if weight is None else weight
    rank = np.unique(predicted, return_inverse=True)[1]
    right, wrong = np.bincount(rank, weight * correct), np.bincount(rank, weight * (1 - correct))
    pairs = right.sum() * wrong.sum()
    return float((right * (np.cumsum(wrong) - wrong / 2)).sum() / pairs) if pairs else None


def log_loss(correct: Floats, predicted: Floats, weight: Floats | None = None) -> float:
    """The mean negative log-likelihood of the results, in nats."""
    chance = np.clip(predicted.astype(np.float64), 1e-7, 1 - 1e-7)
    return -float(np.average(correct * np.log(chance) + (1 - correct) * np.log1p(-chance), weights=weight))
