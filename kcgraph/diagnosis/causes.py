"""Finding and ranking root causes.

Arrays are (KCs, cases). A case is one student, and perhaps one KC of theirs to explain. Mastery is NaN for a
KC that the student never attempted, so that it is neither weak nor mastered.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import polars as pl

from kcgraph.arrays import Bools, Floats, Ints
from kcgraph.diagnosis.gates import GateModel
from kcgraph.graphs.graph import KCGraph

MASTERED = 0.5
_BLOCK_CELLS = 60_000
_NEAR_CERTAIN = 0.9
"""Among causes at least this likely, the one that more KCs build on comes first."""


class CauseFinder:
    """A graph, fitted to the class that it was learned from. Tables are like ``Record.mastery``."""

    def __init__(self, graph: KCGraph, class_mastery: pl.DataFrame) -> None:
        self.graph = graph
        self.edges = dict(zip(graph.dag.edges, graph.edges, strict=True))
        self.leads_to = np.array(graph.leads_to)
        self._block_students = max(200, _BLOCK_CELLS // len(graph.kcs))
        # One block of students, spread over the class, is enough to fit two rates for each KC.
        student = class_mastery["student"].rle_id()
        sample = class_mastery.filter(student % (student[-1] // self._block_students + 1) == 0)
        self._gates = GateModel.fit(graph, next(self.blocks(sample))[1])

    def blocks(self, table: pl.DataFrame) -> Iterator[tuple[list[str], Floats]]:
        """The ids and mastery of a few students at a time. A student's rows must stand together."""
        starts = np.flatnonzero(np.diff(table["student"].rle_id().to_numpy().astype(int), prepend=-1))
        for start, stop in pairwise([*starts[:: self._block_students].tolist(), len(table)]):
            rows = table[start:stop]
            students = rows["student"].rle().struct.field("value").to_list()
            # KCs that the graph lacks land in a last, spare row.
            kc = rows["kc"].replace_strict(self.graph.index, default=-1, return_dtype=pl.Int32)
            mastery = np.full((len(self.graph.kcs) + 1, len(students)), np.nan, np.float32)
            mastery[kc.to_numpy(), rows["student"].rle_id().to_numpy()] = rows["mastery"].to_numpy()
            yield students, mastery[:-1]

    def causes(self, mastery: Floats) -> Floats:
        """The probability of each root cause, and 0 elsewhere.

        A weak KC is one if it has no weak prerequisite, or if the whole graph makes it likely all the same.
        """
        weak, chance = mastery < MASTERED, self._gates.root_chances(mastery)
        has_weak_parent = np.zeros_like(weak)
        for parent, child in self.edges:
            has_weak_parent[child] |= weak[parent]
        return np.maximum(chance, 1e-6) * (weak & (~has_weak_parent | (chance >= 0.5)))

    def walk_back(self, weak: Bools, targets: Ints) -> tuple[Floats, Ints]:
        """The surest path of weak KCs from each KC to each case's target: its confidence, and its next KC."""
        link = np.zeros((len(weak), len(targets)))
        toward = np.full(link.shape, -1)
        link[targets, np.arange(len(targets))] = 1
        for child in reversed(self.graph.dag.order):
            for parent in self.graph.dag.parents[child]:
                through = link[child] * max(self.edges[parent, child].confidence, 0.1) * weak[parent]
                surer = through > link[parent]
                link[parent, surer], toward[parent, surer] = through[surer], child
        return link, toward

    def ranked(self, score: Floats) -> list[list[int]]:
        """For each case, the KCs that have a score, best first."""
        priority = np.where(score < _NEAR_CERTAIN, score, score + self.leads_to[:, None])
        order = np.argsort(-priority.T, axis=1, kind="stable")
        return [kcs[:count].tolist() for kcs, count in zip(order, (score > 0).sum(axis=0), strict=True)]
