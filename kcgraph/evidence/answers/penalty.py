"""How much an edge must gain to be supported."""

from dataclasses import replace

import numpy as np

from kcgraph.arrays import Bools, Floats
from kcgraph.evidence.answers.gains import Evidence, members
from kcgraph.evidence.answers.ordered.moments import Net

FALSE_DISCOVERIES = 0.05
"""The expected share of false edges. Half of the 10% that is promised, as the model is never exact."""
NO_EDGES = 0.25
"""The number of edges that is expected of a course that shows none."""
FLUKES = 1.5
"""So many edges are not counted, or one chance find would lower the penalty for the next."""
LEAST_REPLICATION = 0.3
STUDENTS_PER_DEGREE = 3
"""Students differ so much in how many answers they give that several count as one degree of freedom."""
USUAL_SCATTER = 1.04
"""What ``scatter`` would give with no prerequisites and no misfit, from the screen's own noise."""


def scatter(gain: Floats) -> float:
    """By how much unrelated pairs vary more than chance allows, at least 1.

    ``gain`` has the sign of each pair's effect. Mastering one KC does not harm another, so the negative ones
    show what misfit alone produces.
    """
    negative = gain[np.isfinite(gain) & (gain < 0)]
    return max(1.0, float(np.sqrt(-2 * negative.mean())) / USUAL_SCATTER) if len(negative) else 1.0


def replication(trained: Net, whole: Net, chosen: Bools) -> float:
    """At most what share of the chosen edges' effect shows again in the held-out students, up to 1.

    On a real log, a few unusual students can give a pair a large score. Such finds do not recur.
    """
    score, information = trained.score[chosen], np.einsum("kii->ki", trained.information)[chosen]
    effect = np.maximum(score, 0) / (information + 1)
    added = (np.einsum("kii->ki", whole.information)[chosen] - information).clip(min=0) @ effect**2
    if added < 1:
        return 1.0
    recurs = (whole.score[chosen] - score) @ effect / added
    return float(np.clip(recurs + 2 / np.sqrt(added), LEAST_REPLICATION, 1))


def thin_cost(students: Floats, kcs: int) -> Floats:
    """What a pair must gain beyond the penalty, given the number of students who met both KCs in order.

    A score from few students has heavy tails, like Student's t. This is how much further out its bar lies.
    """
    return np.log(kcs * (kcs - 1)) ** 2 / (1 + students / STUDENTS_PER_DEGREE)


def with_penalty(evidence: Evidence) -> Evidence:
    """Set the penalty to the log odds against a pair being an edge, estimated from all pairs.

    An edge then pays when it is likelier true than false. The penalty is raised further until the edges
    that pay are, between them, no more than ``FALSE_DISCOVERIES`` false.
    """
    kcs = len(evidence.candidates)
    pairs = max(kcs * (kcs - 1), 20)
    penalty = np.log(pairs / NO_EDGES)
    for _ in range(6):
        chances = _chances(replace(evidence, penalty=penalty))
        edges = np.clip(chances[chances > 0.5].sum() - FLUKES, 0, pairs / 5)
        penalty = np.log(pairs / (edges + NO_EDGES) - 1)
    likely = np.sort(chances[chances > 0.5])[::-1]
    kept = np.count_nonzero(np.cumsum(1 - likely) <= FALSE_DISCOVERIES * np.arange(1, len(likely) + 1))
    bar = likely[kept] + 1e-6 if kept < len(likely) else 0.5
    return replace(evidence, penalty=float(penalty + np.log(bar / (1 - bar))))


def _chances(evidence: Evidence) -> Floats:
    """(kcs, width) The chance of each candidate, were the KCs free to form cycles."""
    loss = evidence.loss()
    weight = np.exp(loss.min(axis=1, keepdims=True) - loss)
    return weight @ members(evidence.candidates.shape[1]) / weight.sum(axis=1, keepdims=True)
