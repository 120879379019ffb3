"""What one student should practise or be tested on next."""

import math
from dataclasses import dataclass

import numpy as np

from kcgraph.arrays import Floats, Ints
from kcgraph.diagnosis.causes import trust
from kcgraph.graphs.graph import KCGraph
from kcgraph.kt.tracer import STATES, chance_above
from kcgraph.wording import counted, first_few, percent

_MARGIN = 0.45
"""In log odds. Moving on too early wastes more answers than too late, so the aim is past the threshold."""
_NOT_BEGUN = 0.25
"""With no goal, weak KCs are the goals, and the others are wanted this much."""


@dataclass(frozen=True)
class NextStep:
    """A KC to give the student an item on."""

    kc: str
    name: str
    action: str
    """``practise`` for a weak KC, and ``test`` for one whose state is unknown."""
    mastery: float
    reason: str


def next_steps(
    graph: KCGraph, mastery: Floats, answers: Ints, states: Ints, threshold: float, goal: int | None
) -> list[NextStep]:
    """The KCs not yet mastered, by the chance that each is lacking, can be learned now, and is needed.

    A KC is needed for a goal as far as the KCs on a path from it to the goal are lacking too. Arrays are
    (KCs,), and ``states`` indexes ``STATES``.
    """
    weak, unmastered = states == STATES.index("weak"), states != STATES.index("mastered")
    known = chance_above(mastery, threshold, _MARGIN)
    score = 1 - known
    for (parent, child), edge in zip(graph.pairs, graph.edges, strict=True):
        score[child] *= 1 - trust(edge) * (1 - known[parent])
    if goal is None:
        score *= _needed(graph, known, np.where(weak, 1, _NOT_BEGUN)) * np.log(
            math.e + np.array(graph.leads_to)
        )
    else:
        score *= _needed(graph, known, unmastered * (np.arange(len(score)) == goal))

    def step(kc: int) -> NextStep:
        standing = f"{percent(mastery[kc])} after {counted(int(answers[kc]), 'answer')}"
        reasons = [
            f"Weak: {standing}."
            if weak[kc]
            else f"Unclear: {standing}."
            if answers[kc]
            else "Not tried yet.",
            _readiness(graph, kc, [parent for parent in graph.digraph.pred[kc] if unmastered[parent]]),
            _purpose(graph, kc, goal),
        ]
        action, reason = "practise" if weak[kc] else "test", " ".join(filter(None, reasons))
        return NextStep(graph.kcs[kc].id, graph.kcs[kc].name, action, float(mastery[kc]), reason)

    return [step(kc) for kc in np.argsort(-score, kind="stable").tolist() if unmastered[kc] and score[kc]]


def _needed(graph: KCGraph, known: Floats, wanted: Floats) -> Floats:
    """(KCs,) How far each KC is wanted, for itself or for one that it leads to through lacking KCs."""
    needed = wanted.astype(float)
    for parent, child in sorted(graph.pairs, key=lambda pair: -graph.depth[pair[1]]):
        needed[parent] = max(needed[parent], needed[child] * (1 - known[child]))
    return needed


def _readiness(graph: KCGraph, kc: int, lacking: list[int]) -> str:
    if lacking:
        return f"It builds on {first_few([graph.kcs[parent].name for parent in lacking], 3)}, not yet shown."
    return "What it builds on is mastered." if graph.digraph.pred[kc] else ""


def _purpose(graph: KCGraph, kc: int, goal: int | None) -> str:
    if goal is not None:
        return "It is the goal." if kc == goal else f"{graph.kcs[goal].name} builds on it."
    return f"It leads to {counted(graph.leads_to[kc], 'KC')}." if graph.leads_to[kc] else ""
