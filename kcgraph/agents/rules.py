"""Each agent's decision by rule: that of the ``mock`` backend, and the fallback for a model."""

from dataclasses import dataclass

from kcgraph.optimizer.controls import Controls
from kcgraph.optimizer.summary import Stake, Summary

LOWEST_AP, HIGHEST_AP = 0.1, 0.8
LOWEST_FACTOR = 0.2
STUCK = 2
"""Generations without a better graph before the agents change course. One alone is often chance."""


@dataclass(frozen=True)
class Ruling:
    """A decision, from the last generation's summary and the controls that it ran with."""

    value: float
    """AP, PF or NF for the next generation, from 0 to 1."""
    reason: str
    edges: tuple[Stake, ...] = ()
    """To promote, from ``Summary.helpful``, or to remove, from ``Summary.harmful``."""


def game(summary: Summary, controls: Controls) -> Ruling:
    """Give more of the population to the side whose offspring do better, and to refining when stuck."""

    def moved(step: float) -> float:
        return _within(controls.ap + step, LOWEST_AP, HIGHEST_AP)

    if summary.generation == 0:
        return Ruling(moved(-0.2), "The graphs are still random, so there is little to refine: most explore.")
    if summary.stalled >= STUCK:
        reason = f"No better graph for {summary.stalled} generations, so more effort goes into refining."
        return Ruling(moved(0.2), reason)
    refining, exploring = summary.superior_success, (summary.positive_success + summary.negative_success) / 2
    rates = f"{exploring:.0%} of the exploring graphs improved, and {refining:.0%} of those being refined"
    if exploring >= refining:
        return Ruling(moved(-0.1), f"{rates}, so exploring is favoured.")
    return Ruling(moved(0.1), f"{rates}, so refining is favoured.")


def positive(summary: Summary, controls: Controls) -> Ruling:
    """Spread helpful edges for as long as that leads to better graphs."""
    if not summary.helpful:
        return Ruling(controls.pf, "Every graph already has the edges that are known to help.")
    return _press(summary, controls.pf, summary.helpful, "Adding edges that lower the loss")


def negative(summary: Summary, controls: Controls) -> Ruling:
    """Weed out harmful edges for as long as that leads to better graphs."""
    if not summary.harmful:
        return Ruling(controls.nf, "No graph has an edge that is known to raise the loss.")
    return _press(summary, controls.nf, summary.harmful, "Dropping edges that raise the loss")


def _press(summary: Summary, factor: float, stakes: tuple[Stake, ...], action: str) -> Ruling:
    """When the search is stuck, the same edges come up again and again, and crowd out other trials."""
    if summary.stalled >= STUCK:
        reason = f"{action} has stopped giving better graphs, so other changes get a turn."
        return Ruling(_within(factor - 0.2, LOWEST_FACTOR, 1), reason)
    reason = f"{action} can still improve some graphs, so it is done more often."
    return Ruling(_within(factor + 0.3, LOWEST_FACTOR, 1), reason, stakes)


def _within(value: float, low: float, high: float) -> float:
    return round(float(min(max(value, low), high)), 2)
