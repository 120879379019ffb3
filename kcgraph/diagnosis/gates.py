"""How likely each KC is to be a root cause: not mastered, although all of its prerequisites are.

A tracer judges a KC mostly from its own answers. The graph knows more: a student who has mastered a KC has
probably mastered its prerequisites. Each KC has a *gate*, which is open when all its prerequisites are
mastered, and a rate of mastery behind an open and a shut gate. An edge counts with the probability of its
confidence. Belief propagation combines the tracer's evidence over this network, and EM fits the rates.

Arrays are (KCs, students) or (edges, students). ``known`` is the chance that a KC is mastered, and NaN where
a student never attempted it.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from kcgraph.arrays import Floats, Ints, logit, sigmoid

_ROUNDS = 6
_PRIOR_STUDENTS = 4.0
_SUREST = 0.99
"""No edge or rate is trusted beyond this, so that contrary evidence can still be heard."""


@dataclass(frozen=True, eq=False)
class GateModel:
    """The network, fitted to a class."""

    parent: Ints
    child: Ints
    """(edges,) The two ends of each edge."""
    confidence: Floats
    """(edges, 1)"""
    usual: Floats
    """(KCs, 1) The class's mean mastery. A student's distance from it is the tracer's evidence."""
    if_open: Floats
    if_shut: Floats
    """(KCs, 1) The chance of mastery behind an open gate, and behind a shut one."""

    @classmethod
    def fit(cls, edges: Ints, confidence: Floats, known: Floats) -> GateModel:
        """Fit the rates to a class. Those of a KC with few students stay near those of all KCs."""
        parent, child = edges
        confidence = np.minimum(confidence, _SUREST).astype(np.float32)[:, None]
        seen = ~np.isnan(known)
        usual = _rates(np.nan_to_num(known), seen)
        model = cls(parent, child, confidence, usual, (1 + usual) / 2, usual / 2)
        evidence = model._evidence(known)
        messages = model._silence(evidence)
        for _ in range(2 * _ROUNDS):
            messages, (mastered_open, root, mastered_shut, blocked) = model._pass(evidence, *messages)
            if_open = _rates(mastered_open * seen, (mastered_open + root) * seen)
            if_shut = _rates(mastered_shut * seen, (mastered_shut + blocked) * seen)
            model = replace(model, if_open=if_open, if_shut=np.minimum(if_shut, if_open))
        return model

    def root_chances(self, known: Floats) -> Floats:
        """The probability that each KC is not mastered while its gate is open.

        The network has no time in it, so it underrates a gate that opened only lately. The tracer's figures,
        taken as they are, have the opposite fault. Their mean ranks causes better than either.
        """
        filled = np.where(np.isnan(known), self.usual, known)
        direct = (1 - filled) * self._gates(1 - self.confidence * (1 - filled[self.parent]))
        return self._allowing_for_missing_edges((direct + self.propagated(known)) / 2)

    def propagated(self, known: Floats) -> Floats:
        """That probability by belief propagation alone. It is exact on a graph with no loops."""
        evidence = self._evidence(known)
        messages = self._silence(evidence)
        for _ in range(_ROUNDS):
            messages, (_, root, _, _) = self._pass(evidence, *messages)
        return root

    def _allowing_for_missing_edges(self, chance: Floats) -> Floats:
        """A KC that few master behind an open gate may have a prerequisite that the graph lacks.

        Left alone, it would be every student's surest root. It is doubted as far as it is mastered less
        often than the median KC, and only for a student with another root that could be behind it.
        """
        complete = np.minimum(self.if_open / np.median(self.if_open), 1)
        not_root = np.log1p(-_SUREST * chance * complete)
        another_root = 1 - np.exp(not_root.sum(axis=0) - not_root)
        return chance * (1 - (1 - complete) * another_root)

    def _gates(self, passes: Floats) -> Floats:
        """The chance that each KC's gate is open, from the chance that each edge lets the student pass."""
        return np.exp(_sums(np.log(passes), self.child, len(self.usual)))

    def _evidence(self, known: Floats) -> Floats:
        return np.nan_to_num(logit(known, 1e-3) - logit(self.usual))

    def _silence(self, evidence: Floats) -> tuple[Floats, Floats]:
        return logit(self.usual) + evidence, np.zeros((len(self.parent), evidence.shape[1]), np.float32)

    def _pass(self, evidence: Floats, belief: Floats, upward: Floats) -> tuple[tuple[Floats, Floats], Floats]:
        """One round. ``belief`` is each KC's log odds, and ``upward`` what each edge tells its parent.

        Also gives the chances of: mastered and open, unmastered and open, mastered and shut, neither.
        """
        passes = 1 - self.confidence * sigmoid(upward - belief[self.parent])
        gate = self._gates(passes)
        below = evidence + _sums(upward, self.parent, len(evidence))
        has = sigmoid(below)
        states = np.stack(
            [
                self.if_open * has,
                (1 - self.if_open) * (1 - has),
                self.if_shut * has,
                (1 - self.if_shut) * (1 - has),
            ]
        )
        fit_open, fit_shut = states[0] + states[1], states[2] + states[3]
        lift = (fit_open / fit_shut - 1)[self.child] * gate[self.child] / passes
        upward = np.log((1 + lift) / (1 + lift * (1 - self.confidence)))
        belief = evidence + _sums(upward, self.parent, len(evidence))
        belief += logit(self.if_shut + (self.if_open - self.if_shut) * gate)
        states[:2] *= gate
        states[2:] *= 1 - gate
        return (belief, upward), states / states.sum(axis=0)


def _rates(mastered: Floats, students: Floats) -> Floats:
    """(KCs, 1) Each KC's share, shrunk toward the share over all KCs."""
    overall = (mastered.sum() + 1) / (students.sum(dtype=np.float32) + 2)
    shrunk = (mastered.sum(axis=1) + _PRIOR_STUDENTS * overall) / (students.sum(axis=1) + _PRIOR_STUDENTS)
    return shrunk.clip(1 - _SUREST, _SUREST).astype(np.float32)[:, None]


def _sums(values: Floats, kc: Ints, kcs: int) -> Floats:
    """(KCs, students) The rows of ``values`` added up by ``kc``."""
    total = np.zeros((kcs, values.shape[1]), np.float32)
    for row, position in zip(values, kc.tolist(), strict=True):
        total[position] += row
    return total
