"""A small classifier in NumPy: a logistic regression, plus one hidden layer for what that misses."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kcgraph.arrays import Bools, Floats, sigmoid
from kcgraph.kt.metrics import log_loss

_HIDDEN = 96
_BATCH = 512
_RATE = 0.004
_ROUND_STEPS = (100, 400)
"""A round is one pass over the rows, kept between these numbers of steps."""
_MAX_ROUNDS = 12
_PATIENCE = 2
_MIN_GAIN = 5e-5
_PRIOR_PRECISION = 20.0
"""Of a normal prior on every weight. On a small log it switches the hidden layer off."""


@dataclass(frozen=True, eq=False)
class Perceptron:
    """It corrects its first input, which is a guess at the log odds. Its last input is a constant 1."""

    linear: Floats
    """(inputs,)"""
    hidden: Floats
    """(inputs, units)"""
    output: Floats
    """(units,)"""

    def predict(self, inputs: Floats) -> Floats:
        """(rows,) The chance of a 1."""
        return sigmoid(
            inputs[:, 0] + inputs @ self.linear + np.maximum(inputs @ self.hidden, 0) @ self.output
        )


def fit_perceptron(inputs: Floats, target: Floats, held_out: Bools, rng: np.random.Generator) -> Perceptron:
    """Fit by Adam, in rounds, until the held-out rows stop improving.

    Each round's weights are averaged over its steps, which takes out the noise of the batches.
    """
    width = inputs.shape[1]
    weights = np.zeros(width + width * _HIDDEN + _HIDDEN, np.float32)
    network = _viewed(weights, width)
    network.hidden[:] = rng.normal(0, width**-0.5, network.hidden.shape)
    rows, check = np.flatnonzero(~held_out), inputs[held_out]
    mean, square, step = np.zeros_like(weights), np.zeros_like(weights), 0
    steps = int(np.clip(len(rows) // _BATCH, *_ROUND_STEPS))
    best, best_loss, waited = network, np.inf, 0
    for _ in range(_MAX_ROUNDS):
        total = np.zeros_like(weights)
        for batch in rng.choice(rows, (steps, _BATCH)):
            gradient = (
                _gradient(network, inputs[batch], target[batch]) + _PRIOR_PRECISION / len(rows) * weights
            )
            step += 1
            mean += 0.1 * (gradient - mean)
            square += max(0.01, 1 / step) * (gradient**2 - square)
            weights -= _RATE * mean / (np.sqrt(square) + 1e-6)
            total += weights
        averaged = _viewed(total / steps, width)
        loss = log_loss(target[held_out], averaged.predict(check))
        if loss < best_loss - _MIN_GAIN:
            best, best_loss, waited = averaged, loss, 0
        elif (waited := waited + 1) == _PATIENCE:
            break
    return best


def _viewed(weights: Floats, width: int) -> Perceptron:
    """A network whose arrays are views of one vector."""
    return Perceptron(weights[:width], weights[width:-_HIDDEN].reshape(width, _HIDDEN), weights[-_HIDDEN:])


def _gradient(network: Perceptron, inputs: Floats, target: Floats) -> Floats:
    units = np.maximum(inputs @ network.hidden, 0)
    error = (sigmoid(inputs[:, 0] + inputs @ network.linear + units @ network.output) - target) / len(target)
    hidden = (inputs.T * error) @ (units > 0).astype(np.float32) * network.output
    return np.concatenate([error @ inputs, hidden.ravel(), error @ units])
