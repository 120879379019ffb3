"""What the agents and the history are told about a generation."""

from dataclasses import dataclass

import numpy as np

from kcgraph.optimizer.feedback import advantage
from kcgraph.optimizer.space import EdgeSpace
from kcgraph.optimizer.state import State, Stop

STAKES_SHOWN = 8


@dataclass(frozen=True)
class Stake:
    """An edge that is not settled."""

    parent: int
    node: int
    credit: float
    """By how much it lowers the loss, against no edge or the opposite edge. Negative where it raises it."""
    share: float
    """The share of the population that has it."""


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
    superior_success: float
    """The share of the superior sub-population's offspring that beat their parents."""
    positive_success: float
    """The same for the better half of the explorers."""
    negative_success: float
    """The same for the worse half."""
    helpful: tuple[Stake, ...]
    """Edges that lower the loss and that some members lack, with the most at stake first."""
    harmful: tuple[Stake, ...]
    """Edges that raise the loss and that some members have, with the most at stake first."""
    stop: Stop | None


def summarise(space: EdgeSpace, state: State) -> Summary:
    """Describe a state that has a population."""
    share = space.present(state.edges).mean(axis=0)
    credit = advantage(space, state.credit)

    def largest(at_stake: np.ndarray) -> tuple[Stake, ...]:
        arcs = np.argsort(-at_stake, kind="stable")[:STAKES_SHOWN]
        return tuple(
            Stake(int(space.parent[arc]), int(space.child[arc]), float(credit[arc]), float(share[arc]))
            for arc in arcs[at_stake[arcs] > 0]
        )

    superior, positive, negative = state.success.tolist()
    return Summary(
        generation=state.generation,
        evaluations=int(np.ceil(state.evaluations)),
        best_loss=float(state.losses[0]),
        mean_loss=float(state.losses.mean()),
        improvement=state.improvement,
        stalled=state.stalled,
        diversity=float((state.edges != state.edges[0]).sum() / max(state.edges.size, 1)),
        superior_success=superior,
        positive_success=positive,
        negative_success=negative,
        helpful=largest(credit * (1 - share)),
        harmful=largest(-credit * share),
        stop=state.stop,
    )
