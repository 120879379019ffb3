"""The losses that the searches are compared on, and a record of how a search went."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kcgraph.arrays import Floats, Ints
from kcgraph.optimizer.scorer import Scorer
from kcgraph.optimizer.space import EdgeSpace
from kcgraph.optimizer.table import LossTable


@dataclass(frozen=True, eq=False)
class Problem:
    """A space of graphs, and the loss of edge vectors in it."""

    space: EdgeSpace
    loss: Callable[[Ints], Floats]


@dataclass(frozen=True, eq=False)
class Curve:
    """The best loss so far, after each batch of evaluations."""

    evaluations: Floats
    best: Floats

    @property
    def final(self) -> float:
        """The best loss at the end."""
        return float(self.best[-1])

    def to_reach(self, loss: float) -> float:
        """The evaluations spent until the loss was this low. Infinite if it never was."""
        return float(self.evaluations[self.best <= loss + 1e-6].min(initial=np.inf))

    def at(self, evaluations: Floats) -> Floats:
        """The best loss after each of these numbers of evaluations, or NaN before the first batch ends."""
        return np.append(self.best, np.nan)[np.searchsorted(self.evaluations, evaluations, side="right") - 1]


def one_minus_f1(truth: Floats, seed: int, directions_given: bool = False) -> Problem:
    """The paper's loss against a true adjacency matrix, whose node numbers are shuffled first.

    With ``directions_given``, each pair can only be joined from the higher original number to the lower,
    as every true edge is. That is the paper's binary vector.
    """
    original = np.random.default_rng([seed, 1]).permutation(len(truth))
    possible = original[:, None] > original if directions_given else original[:, None] != original
    parent, child = np.nonzero(possible)
    space = EdgeSpace(len(truth), parent, child)
    is_true = truth[original[space.parent], original[space.child]] > 0

    def loss(edges: Ints) -> Floats:
        present = space.present(edges)
        return 1 - 2 * (present & is_true).sum(axis=1) / (present.sum(axis=1) + np.count_nonzero(truth))

    return Problem(space, loss)


def true_graphs(data: Path) -> Floats:
    """(5, 50, 50) The graphs of the NeurIPS 2022 CausalML challenge."""
    return np.load(data / "neurips22" / "adj_matrix.npy")


def table_problem(table: LossTable, prune: bool) -> Problem:
    """A loss table as a black box."""
    scorer = Scorer(table, prune)
    return Problem(scorer.space, lambda edges: scorer.score(scorer.space.present(edges)).totals)
