"""Finding and ranking root causes.

Arrays are (KCs, cases). A case is one student, and perhaps one KC of theirs to explain.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from kcgraph.arrays import Bools, Floats, Ints
from kcgraph.graphs.graph import Edge, KCGraph
from kcgraph.kt.proficiency import bridged
from kcgraph.kt.registry import MASTERED
from kcgraph.kt.roots import completeness, doubted
from kcgraph.kt.tracer import chance_above

_BLOCK_CELLS = 60_000
_NEAR_CERTAIN = 0.9
"""Among causes at least this likely, the one that more KCs build on comes first."""
_UNLINKED = 0.4
"""What a KC with no edge counts for in the ranking. It is a root only because nothing is known about it."""


def trust(edge: Edge) -> float:
    """The chance with which advice counts an edge. The user's word settles a required one."""
    return 1.0 if edge.status == "required" else edge.confidence


def _with_shortcuts(graph: KCGraph, answered: set[str]) -> KCGraph:
    """With an edge for each path across KCs that nobody answered, so that a gap hides no earlier cause."""
    given = {(edge.prerequisite, edge.dependent): trust(edge) for edge in graph.edges}
    shortcuts = [
        Edge(*pair, "suggested", chance, "user")
        for pair, chance in bridged(given, answered).items()
        if answered.issuperset(pair) and pair not in given
    ]
    return KCGraph(graph.kcs, (*graph.edges, *shortcuts))


class Block(NamedTuple):
    """Some students' rows of a mastery table. A KC whose state is unknown is neither weak nor mastered."""

    students: list[str]
    known: Floats
    """The chance that the KC is not lacking, and NaN for a KC never attempted."""
    weak: Bools
    mastered: Bools
    root: Floats | None
    """The table's ``root_chance``, if it has one."""


class CauseFinder:
    """The likely edges of a graph, fitted to a class. Tables are like ``Run.mastery``."""

    def __init__(self, graph: KCGraph, class_mastery: pl.DataFrame, threshold: float = MASTERED) -> None:
        answered = set(class_mastery["kc"].filter(class_mastery["answers"] > 0).unique())
        self.graph, self.threshold = _with_shortcuts(graph.likely, answered).likely, threshold
        self.edges = dict(zip(self.graph.pairs, self.graph.edges, strict=True))
        self.leads_to = np.array(self.graph.leads_to)
        self.order = np.argsort(self.graph.depth, kind="stable").tolist()
        """The KCs, prerequisites first."""
        self._standing = np.array([1 if degree else _UNLINKED for _, degree in self.graph.digraph.degree])
        self._block_students = max(200, _BLOCK_CELLS // len(graph.kcs))
        self._class_mastery = class_mastery

    def blocks(self, table: pl.DataFrame) -> Iterator[Block]:
        """A few students at a time. A student's rows must stand together."""
        starts = np.flatnonzero(np.diff(table["student"].rle_id().to_numpy().astype(int), prepend=-1))
        for start, stop in pairwise([*starts[:: self._block_students].tolist(), len(table)]):
            yield self._block(table[start:stop])

    def _block(self, rows: pl.DataFrame) -> Block:
        students = rows["student"].rle().struct.field("value").to_list()
        # KCs that the graph lacks land in a last, spare row.
        kc = rows["kc"].replace_strict(self.graph.index, default=-1, return_dtype=pl.Int32)
        cells, shape = (
            (kc.to_numpy(), rows["student"].rle_id().to_numpy()),
            (len(self.order) + 1, len(students)),
        )
        known, (weak, mastered) = np.full(shape, np.nan, np.float32), np.zeros((2, *shape), bool)
        chance = chance_above(rows["mastery"].to_numpy(), self.threshold)
        known[cells] = np.where(rows["answers"].to_numpy() > 0, chance, np.nan)
        weak[cells], mastered[cells] = ((rows["state"] == state).to_numpy() for state in ("weak", "mastered"))
        root = None
        if "root_chance" in rows.columns:
            root = np.zeros(shape)
            root[cells] = rows["root_chance"].to_numpy()
        return Block(students, known[:-1], weak[:-1], mastered[:-1], None if root is None else root[:-1])

    def causes(self, block: Block) -> Floats:
        """The probability of each root cause, and 0 elsewhere.

        A weak KC is one if it has no weak prerequisite, or if the whole graph makes it likely all the same.
        """
        chance = self._from_mastery(block.known) if block.root is None else block.root
        has_weak_parent = np.zeros_like(block.weak)
        for parent, child in self.edges:
            has_weak_parent[child] |= block.weak[parent]
        return np.maximum(chance, 1e-6) * (block.weak & (~has_weak_parent | (chance >= 0.5)))

    def _from_mastery(self, known: Floats) -> Floats:
        """For a table with no ``root_chance``: that a KC is lacking, times that its prerequisites are not."""
        usual, complete = self._class_rates
        chance = np.nan_to_num(1 - known) * self._gates(known, usual)
        kc, student = np.indices(chance.shape).reshape(2, -1)
        return doubted(chance.ravel(), complete[kc], student).reshape(chance.shape)

    def _gates(self, known: Floats, usual: Floats) -> Floats:
        """The chance that no prerequisite is lacking. One never attempted is as ``usual`` (KCs, 1)."""
        gates, lacking = np.ones_like(known), 1 - np.where(np.isnan(known), usual, known)
        for (parent, child), edge in self.edges.items():
            gates[child] *= 1 - trust(edge) * lacking[parent]
        return gates

    @cached_property
    def _class_rates(self) -> tuple[Floats, Floats]:
        """Each KC's mean of ``known``, and its ``completeness``, from a block spread over the class."""
        student = self._class_mastery["student"].rle_id()
        sample = self._class_mastery.filter(student % (student[-1] // self._block_students + 1) == 0)
        known = next(self.blocks(sample)).known

        def mean(weight: Floats) -> Floats:
            return (np.nansum(weight * known, axis=1) + 1) / ((weight * ~np.isnan(known)).sum(axis=1) + 2)

        usual = mean(np.ones_like(known))[:, None]
        return usual, completeness(mean(self._gates(known, usual)))

    def walk_back(self, weak: Bools, targets: Ints) -> tuple[Floats, Ints]:
        """The surest path of weak KCs from each KC to each case's target: its confidence, and its next KC."""
        link = np.zeros((len(weak), len(targets)))
        toward = np.full(link.shape, -1)
        link[targets, np.arange(len(targets))] = 1
        for child in reversed(self.order):
            for parent in self.graph.digraph.pred[child]:
                through = link[child] * trust(self.edges[parent, child]) * weak[parent]
                surer = through > link[parent]
                link[parent, surer], toward[parent, surer] = through[surer], child
        return link, toward

    def ranked(self, score: Floats) -> list[list[int]]:
        """For each case, the KCs that have a score, best first."""
        priority = np.where(score < _NEAR_CERTAIN, score, score + self.leads_to[:, None])
        priority = priority * self._standing[:, None]
        order = np.argsort(-priority.T, axis=1, kind="stable")
        return [kcs[:count].tolist() for kcs, count in zip(order, (score > 0).sum(axis=0), strict=True)]
