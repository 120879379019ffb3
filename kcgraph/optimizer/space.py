"""Edge vectors: one entry for each candidate pair, which is 0 (none), 1 (forward) or -1 (backward)."""

from collections.abc import Iterable, Sequence

import numpy as np

from kcgraph.arrays import Bools, Floats, Ints, Pair, starts_of

UNTANGLING_ROUNDS = 8


class EdgeSpace:
    """The graphs that may be built from some candidate edges, beside the fixed edges.

    Forward is from the lower node number to the higher. Methods take many graphs at once, as edge
    vectors (graphs, pairs), as the candidates that are ``present`` (graphs, candidates), or as each
    node's place in a topological order, its ``ranks`` (graphs, nodes).
    """

    def __init__(self, nodes: int, parent: Ints, child: Ints, fixed: Sequence[Pair] = ()) -> None:
        self.nodes = nodes
        self.parent, self.child = parent.astype(np.intp), child.astype(np.intp)
        self.fixed = np.array(fixed, dtype=np.intp).reshape(-1, 2)
        low, high = np.minimum(self.parent, self.child), np.maximum(self.parent, self.child)
        codes, self.pair = np.unique(low * nodes + high, return_inverse=True)
        self.pairs = len(codes)
        self.sign = np.where(parent < child, 1, -1).astype(np.int8)

    def present(self, vectors: Ints) -> Bools:
        """The candidates in some edge vectors. A direction that is not a candidate is lost."""
        return vectors[..., self.pair] == self.sign

    def vectors(self, present: Bools) -> Ints:
        """The edge vectors of some graphs."""
        vectors = np.zeros((len(present), self.pairs), dtype=np.int8)
        graph, candidate = _entries(present)
        vectors[graph, self.pair[candidate]] = self.sign[candidate]
        return vectors

    def listed(self, present: Bools) -> list[Pair]:
        """One graph as a sorted list of edges, without the fixed ones."""
        return sorted(zip(self.parent[present].tolist(), self.child[present].tolist(), strict=True))

    def among(self, edges: Iterable[Pair]) -> Bools:
        """(candidates,) Which of the candidates are listed."""
        known = range(self.nodes)
        codes = [parent * self.nodes + child for parent, child in edges if parent in known and child in known]
        return np.isin(self.parent * self.nodes + self.child, codes, kind="sort")

    def rival(self, values: np.ndarray) -> np.ndarray:
        """For each candidate, the value (..., candidates) of the opposite edge, or 0 where there is none."""
        by_direction = np.zeros((*values.shape[:-1], self.pairs, 2), dtype=values.dtype)
        forward = (self.sign > 0).astype(np.intp)
        by_direction[..., self.pair, forward] = values
        return by_direction[..., self.pair, 1 - forward]

    def with_added(self, present: Bools, added: Bools) -> Bools:
        """Add candidates in place of their opposites. Where both directions are added, neither is."""
        return (present | added) & ~self.rival(added)

    def in_order(self, ranks: Ints) -> Bools:
        """The candidates whose parent comes before their child."""
        return ranks[:, self.parent] < ranks[:, self.child]

    def sort(self, present: Bools, rng: np.random.Generator) -> Ints:
        """Ranks that keep every fixed edge, every edge that is on no cycle, and most of the others."""
        graphs, size = len(present), len(present) * self.nodes
        children, parents = self._side_by_side(present)
        groups = _strong_components(children, parents, rng.permutation(size))
        on_cycle = groups[children] == groups[parents]
        order: Ints = np.argsort(_untangled(children[on_cycle], parents[on_cycle], rng.random(size)))
        if len(self.fixed):
            order, _ = _depth_first(*self._side_by_side(np.zeros_like(present)), order)
        keys = (groups * size + np.argsort(order)).reshape(graphs, self.nodes)
        return np.argsort(np.argsort(keys, axis=1), axis=1)

    def cycle_groups(self, present: Bools) -> Ints:
        """(graphs, nodes) A label shared by the nodes on a common cycle, and distinct between graphs."""
        labels = _strong_components(*self._side_by_side(present), np.arange(len(present) * self.nodes))
        return labels.reshape(len(present), self.nodes)

    def _side_by_side(self, present: Bools) -> tuple[Ints, Ints]:
        """The children and parents of all edges, fixed ones too, with the graphs numbered as one."""
        graph, candidate = _entries(present)
        fixed = (self.fixed + np.arange(len(present))[:, None, None] * self.nodes).reshape(-1, 2)
        children = np.concatenate([fixed[:, 1], graph * self.nodes + self.child[candidate]])
        parents = np.concatenate([fixed[:, 0], graph * self.nodes + self.parent[candidate]])
        return children, parents


def _entries(present: Bools) -> tuple[Ints, Ints]:
    """``np.nonzero``, which is several times slower on a matrix than on a vector."""
    return np.divmod(np.flatnonzero(present), present.shape[1])


def _untangled(children: Ints, parents: Ints, places: Floats) -> Floats:
    """Places for the nodes where few edges point backward. Each such edge pushes its ends into order."""
    size = len(places)
    places = places + np.bincount(children, minlength=size) - np.bincount(parents, minlength=size)
    for push in np.linspace(1, 0.1, UNTANGLING_ROUNDS):
        backward = np.flatnonzero(places[children] < places[parents] + 0.5)
        later, earlier = children[backward], parents[backward]
        places += push * (np.bincount(later, minlength=size) - np.bincount(earlier, minlength=size))
    return places


def _depth_first(tails: Ints, heads: Ints, roots: Ints) -> tuple[Ints, Ints]:
    """Follow edges from tail to head, starting from each of ``roots``, which lists every node once.

    Returns the nodes in the order in which they were finished, and the root that reached each node.
    A head is finished before its tail unless the edge closes a cycle.
    """
    bounds = starts_of(np.bincount(tails, minlength=len(roots))).tolist()
    cursor, ends = bounds[:-1], bounds[1:]
    targets = heads[np.argsort(tails, kind="stable")].tolist()
    reached_from = [-1] * len(roots)
    finished = []
    for root in roots.tolist():
        if reached_from[root] >= 0:
            continue
        reached_from[root] = root
        path = [root]
        while path:
            node = path[-1]
            edge, end = cursor[node], ends[node]
            while edge < end and reached_from[targets[edge]] >= 0:
                edge += 1
            if edge == end:
                finished.append(path.pop())
            else:
                cursor[node] = edge + 1
                reached_from[targets[edge]] = root
                path.append(targets[edge])
    return np.array(finished, dtype=np.intp), np.array(reached_from, dtype=np.intp)


def _strong_components(tails: Ints, heads: Ints, roots: Ints) -> Ints:
    """A label for each node, shared by the nodes that lie on a cycle together (Kosaraju's method).

    A head's label is never above its tail's. Where edges leave a choice, labels follow ``roots``.
    """
    finished, _ = _depth_first(tails, heads, roots)
    _, leaders = _depth_first(heads, tails, finished[::-1])
    return np.argsort(finished)[leaders]
