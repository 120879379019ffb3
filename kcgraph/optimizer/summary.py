"""What the agents and the history are told about a generation."""

from dataclasses import dataclass

import numpy as np

from kcgraph.arrays import Pair
from kcgraph.optimizer.controls import Controls
from kcgraph.optimizer.feedback import advantage
from kcgraph.optimizer.space import EdgeSpace
from kcgraph.optimizer.state import State, Stop

EDGES_SHOWN = 8


@dataclass(frozen=True)
class Summary:
    """One generation, in Python numbers."""

    generation: int
    evaluations: int
    best_loss: float
    mean_loss: float
    improvement: float
    """How far the best loss fell in this generation."""
    stalled: int
    """Generations since the best loss fell."""
    diversity: float
    """The mean share of pairs in which a member differs from the best one."""
    success: dict[str, float]
    """The share of offspring that beat their parents: those ``refining``, and the better (``positive``) and
    the worse (``negative``) half of the explorers."""
    helpful: tuple[Pair, ...]
    """Edges that lower the loss and that some members lack, with the most at stake first."""
    harmful: tuple[Pair, ...]
    """Edges that raise the loss and that some members have, with the most at stake first."""
    stop: Stop | None

    def row(self, controls: Controls) -> dict[str, float]:
        """Its line of the history, with the controls that it ran under."""
        columns = ("generation", "evaluations", "best_loss", "mean_loss", "diversity")
        return {name: getattr(self, name) for name in columns} | {
            "ap": controls.ap,
            "pf": controls.pf,
            "nf": controls.nf,
        }


def summarise(space: EdgeSpace, state: State) -> Summary:
    """Describe a state that has a population."""
    share = space.present(state.edges).mean(axis=0)
    credit = advantage(space, state.credit)

    def largest(at_stake: np.ndarray) -> tuple[Pair, ...]:
        arcs = np.argsort(-at_stake, kind="stable")[:EDGES_SHOWN]
        return tuple((int(space.parent[arc]), int(space.child[arc])) for arc in arcs[at_stake[arcs] > 0])

    return Summary(
        generation=state.generation,
        evaluations=int(np.ceil(state.evaluations)),
        best_loss=float(state.losses[0]),
        mean_loss=float(state.losses.mean()),
        improvement=state.improvement,
        stalled=state.stalled,
        diversity=float((state.edges != state.edges[0]).sum() / max(state.edges.size, 1)),
        success=dict(zip(("refining", "positive", "negative"), state.success.tolist(), strict=True)),
        helpful=largest(credit * (1 - share)),
        harmful=largest(-credit * share),
        stop=state.stop,
    )
