"""Edge vectors: one entry for each candidate pair, which is 0 (none), 1 (forward) or -1 (backward)."""

from collections.abc import Iterable, Sequence

import numpy as np

from kcgraph.arrays import Bools, Ints
from kcgraph.optimizer.controls import Arc
from kcgraph.optimizer.traversal import depth_first, strong_components


class EdgeSpace:
    """The graphs that may be built from some arcs (candidate edges), beside the fixed edges.

    Forward is from the lower node number to the higher. Methods take many graphs at once, as edge
    vectors (graphs, pairs), as the arcs that are ``present`` (graphs, arcs), or as each node's place in
    a topological order, its ``ranks`` (graphs, nodes).
    """

    def __init__(self, nodes: int, parent: Ints, child: Ints, fixed: Sequence[Arc] = ()) -> None:
        self.nodes = nodes
        self.parent, self.child = parent.astype(np.intp), child.astype(np.intp)
        self.fixed = np.array(fixed, dtype=np.intp).reshape(-1, 2)
        low, high = np.minimum(self.parent, self.child), np.maximum(self.parent, self.child)
        codes, self.pair = np.unique(low * nodes + high, return_inverse=True)
        self.pairs = len(codes)
        self.sign = np.where(parent < child, 1, -1).astype(np.int8)

    @staticmethod
    def complete(nodes: int) -> "EdgeSpace":
        """Every pair, in both directions."""
        parent, child = np.nonzero(~np.eye(nodes, dtype=bool))
        return EdgeSpace(nodes, parent, child)

    def present(self, edges: Ints) -> Bools:
        """The arcs of some edge vectors. A direction that is not a candidate has no arc, and is lost."""
        return edges[..., self.pair] == self.sign

    def vectors(self, present: Bools) -> Ints:
        """The edge vectors of some graphs."""
        edges = np.zeros((len(present), self.pairs), dtype=np.int8)
        graph, arc = np.nonzero(present)
        edges[graph, self.pair[arc]] = self.sign[arc]
        return edges

    def arcs(self, vector: Ints) -> list[Arc]:
        """One edge vector as a sorted list of edges, without the fixed ones."""
        chosen = self.present(vector)
        return sorted(zip(self.parent[chosen].tolist(), self.child[chosen].tolist(), strict=True))

    def among(self, arcs: Iterable[Arc]) -> Bools:
        """(arcs,) Which of the candidates are listed."""
        known = range(self.nodes)
        codes = [parent * self.nodes + child for parent, child in arcs if parent in known and child in known]
        return np.isin(self.parent * self.nodes + self.child, codes, kind="sort")

    def rival(self, values: np.ndarray) -> np.ndarray:
        """For each arc, the value (..., arcs) of the opposite arc, or 0 where there is none."""
        by_direction = np.zeros((*values.shape[:-1], self.pairs, 2), dtype=values.dtype)
        forward = (self.sign > 0).astype(np.intp)
        by_direction[..., self.pair, forward] = values
        return by_direction[..., self.pair, 1 - forward]

    def in_order(self, ranks: Ints) -> Bools:
        """The arcs whose parent comes before their child."""
        return ranks[:, self.parent] < ranks[:, self.child]

    def sort(self, present: Bools, start: Ints) -> Ints:
        """Ranks that keep the fixed edges and break each cycle of a graph at one edge.

        ``start`` (graphs, nodes) lists the nodes in a preferred order, which edges overrule.
        """
        graphs = len(present)
        offsets = np.arange(graphs)[:, None] * self.nodes
        order, _ = depth_first(*self._side_by_side(present), (start + offsets).ravel())
        if len(self.fixed):
            # The edge that closed a cycle may have been a fixed one.
            order, _ = depth_first(*self._side_by_side(np.zeros_like(present)), order)
        ranks = np.empty(graphs * self.nodes, dtype=np.intp)
        ranks[order] = np.arange(len(order))
        return ranks.reshape(graphs, self.nodes) - offsets

    def cycle_groups(self, present: Bools) -> Ints:
        """(graphs, nodes) A label shared by the nodes on a common cycle, and distinct between graphs."""
        labels = strong_components(*self._side_by_side(present), len(present) * self.nodes)
        return labels.reshape(len(present), self.nodes)

    def _side_by_side(self, present: Bools) -> tuple[Ints, Ints]:
        """The children and parents of all edges, fixed ones too, with the graphs numbered as one."""
        graph, arc = np.nonzero(present)
        fixed = (self.fixed + np.arange(len(present))[:, None, None] * self.nodes).reshape(-1, 2)
        children = np.concatenate([fixed[:, 1], graph * self.nodes + self.child[arc]])
        parents = np.concatenate([fixed[:, 0], graph * self.nodes + self.parent[arc]])
        return children, parents
