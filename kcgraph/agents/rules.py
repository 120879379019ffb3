"""Each agent's decision by rule: that of the ``mock`` backend, and the fallback for a model."""

from dataclasses import dataclass

from kcgraph.optimizer.controls import Controls
from kcgraph.optimizer.summary import Stake, Summary

STEP = 0.1
LOWEST, HIGHEST = 0.1, 0.9
EDGES_NAMED = 3


@dataclass(frozen=True)
class Ruling:
    """A decision, from the last generation's summary and the controls that it ran with."""

    value: float
    """AP, PF or NF for the next generation, from 0 to 1."""
    reason: str
    edges: tuple[Stake, ...] = ()
    """To promote, from ``Summary.helpful``, or to remove, from ``Summary.harmful``."""


def game(summary: Summary, controls: Controls) -> Ruling:
    """Give more of the population to refining while the loss falls, and to exploring when it stalls."""
    if summary.generation == 0:
        return Ruling(controls.ap, "The population is still random, so the balance stays as it is.")
    if summary.stalled:
        return Ruling(_moved(controls.ap, -STEP), "The best loss did not fall, so more graphs will explore.")
    return Ruling(
        _moved(controls.ap, STEP),
        f"The best loss fell by {summary.improvement:.3g}, so more graphs will refine the best ones.",
    )


def positive(summary: Summary, controls: Controls) -> Ruling:
    """Spread helpful edges for as long as some graphs lack them."""
    if not summary.helpful:
        return Ruling(_moved(controls.pf, -STEP), "Every graph already has the edges that are known to help.")
    return Ruling(
        _moved(controls.pf, STEP),
        "Some graphs lack edges that lower the loss, so those will spread faster.",
        summary.helpful[:EDGES_NAMED],
    )


def negative(summary: Summary, controls: Controls) -> Ruling:
    """Weed out harmful edges for as long as some graphs have them."""
    if not summary.harmful:
        return Ruling(_moved(controls.nf, -STEP), "No graph has an edge that is known to raise the loss.")
    return Ruling(
        _moved(controls.nf, STEP),
        "Some graphs have edges that raise the loss, so those will be dropped sooner.",
        summary.harmful[:EDGES_NAMED],
    )


def _moved(value: float, step: float) -> float:
    return round(min(max(value + step, LOWEST), HIGHEST), 2)
