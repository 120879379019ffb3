"""Depth-first search, and the orders and cycles that it finds."""

import numpy as np

from kcgraph.arrays import Ints, starts_of


def depth_first(tails: Ints, heads: Ints, roots: Ints) -> tuple[Ints, Ints]:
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


def strong_components(tails: Ints, heads: Ints, roots: Ints) -> Ints:
    """A label for each node, shared by the nodes that lie on a cycle together (Kosaraju's method).

    A head's label is never above its tail's. Where edges leave a choice, labels follow ``roots``.
    """
    finished, _ = depth_first(tails, heads, roots)
    _, leaders = depth_first(heads, tails, finished[::-1])
    return np.argsort(finished)[leaders]
