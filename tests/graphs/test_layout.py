from itertools import combinations, pairwise

import pytest

from kcgraph.graphs.dag import Dag
from kcgraph.report.layout import lay_out
from tests.runs.handmade import random_dag

BOX = (120, 40)


@pytest.mark.parametrize(
    ("size", "density"), [(1, 0), (7, 0), (10, 0.3), (40, 0.04), (30, 0.5), (300, 0.006)]
)
def test_boxes_never_overlap_and_edges_run_one_way_between_them(size, density):
    dag = Dag(size, random_dag(size, density, seed=size))
    layout = lay_out(dag, BOX)
    for a, b in combinations(layout.centres, 2):
        assert abs(a[0] - b[0]) >= BOX[0] or abs(a[1] - b[1]) >= BOX[1]
    for x, y in layout.centres:
        assert BOX[0] / 2 <= x <= layout.width - BOX[0] / 2
        assert BOX[1] / 2 <= y <= layout.height - BOX[1] / 2
    along, across = (0, 1) if layout.sideways else (1, 0)
    for (parent, child), route in zip(dag.edges, layout.routes, strict=True):
        assert all(a[along] < b[along] for a, b in pairwise(route))
        for end, node, side in ((route[0], parent, 1), (route[-1], child, -1)):
            assert end[along] == pytest.approx(layout.centres[node][along] + side * BOX[along] / 2)
            assert abs(end[across] - layout.centres[node][across]) < BOX[across] / 2
        for bend in route[1:-1]:
            assert all(
                abs(bend[0] - x) > BOX[0] / 2 or abs(bend[1] - y) > BOX[1] / 2 for x, y in layout.centres
            )


def test_a_tree_has_no_crossings():
    layout = lay_out(Dag(31, [((node - 1) // 2, node) for node in range(1, 31)]), BOX)
    along, across = (0, 1) if layout.sideways else (1, 0)
    for (a, a_end), (b, b_end) in combinations(layout.routes, 2):
        if a[along] == b[along]:
            assert (a[across] < b[across]) == (a_end[across] < b_end[across])


def test_a_long_chain_runs_down_and_a_wide_fan_runs_sideways():
    assert not lay_out(Dag(12, pairwise(range(12))), BOX).sideways
    assert lay_out(Dag(12, [(0, leaf) for leaf in range(1, 12)]), BOX).sideways


def test_a_late_prerequisite_is_drawn_beside_what_needs_it():
    edges = [*pairwise(range(8)), (8, 7), (8, 6), (8, 9)]
    assert max(map(len, lay_out(Dag(10, edges), BOX).routes)) == 4
