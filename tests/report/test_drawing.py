from dataclasses import replace
from itertools import combinations, pairwise
from xml.etree import ElementTree

import pytest

from kcgraph.graphs.graph import KC, KCGraph
from kcgraph.report.layout import lay_out
from kcgraph.report.svg import draw
from tests.runs.handmade import HOSTILE, chain_of, graph_of, guess, random_dag, supported

BOX = 120 + 40j
SVG = "{http://www.w3.org/2000/svg}"


def numbered(size, pairs):
    return graph_of([supported(f"{a:04}", f"{b:04}") for a, b in pairs], [f"{kc:04}" for kc in range(size)])


def labels(graph):
    kcs = ElementTree.fromstring(draw(graph)).findall(f"{SVG}g[@class='kc']")
    return [" ".join(line.text for line in kc.findall(f"{SVG}text")) for kc in kcs]


def on_border(point, centre):
    away = point - centre
    return max(abs(away.real) - BOX.real / 2, abs(away.imag) - BOX.imag / 2) == pytest.approx(0, abs=3)


@pytest.mark.parametrize(
    ("size", "density"), [(1, 0), (7, 0), (10, 0.3), (40, 0.04), (25, 0.5), (300, 0.006), (70, 0.9)]
)
def test_boxes_never_overlap_and_arrows_join_their_own(size, density):
    graph = numbered(size, random_dag(size, density, seed=size))
    layout = lay_out(graph, BOX)
    assert sorted(layout.centres) == list(range(size))
    for a, b in combinations(layout.centres.values(), 2):
        assert abs(a.real - b.real) >= BOX.real or abs(a.imag - b.imag) >= BOX.imag
    for centre in layout.centres.values():
        assert BOX.real / 2 <= centre.real <= layout.size.real - BOX.real / 2
        assert BOX.imag / 2 <= centre.imag <= layout.size.imag - BOX.imag / 2
    for first, second in graph.pairs:
        route = layout.routes[first, second]
        assert on_border(route.curve[0], layout.centres[first])
        assert on_border(route.tip, layout.centres[second])


def test_a_long_chain_runs_down_and_a_wide_fan_runs_sideways():
    chain = lay_out(numbered(12, pairwise(range(12))), BOX).centres
    assert all(chain[a].imag < chain[b].imag for a, b in pairwise(range(12)))
    fan = lay_out(numbered(12, [(0, leaf) for leaf in range(1, 12)]), BOX).centres
    assert all(fan[0].real < fan[leaf].real for leaf in range(1, 12))


def test_an_edge_of_unclear_direction_has_two_heads():
    layout = lay_out(graph_of([supported("a", "b", direction_known=False), supported("b", "c")]), BOX)
    assert on_border(layout.routes[0, 1].back_tip, layout.centres[0])
    assert layout.routes[1, 2].back_tip is None


def test_each_kind_of_edge_has_its_own_line():
    required = replace(supported("d", "e"), status="required")
    drawing = draw(graph_of([supported("a", "b"), guess("b", "c", 0.5), guess("c", "d", 0.49), required]))
    lines = ElementTree.fromstring(drawing).findall(f".//{SVG}path[@class='line']")
    assert len({(line.get("stroke-width"), line.get("stroke-dasharray")) for line in lines}) == 4
    assert "Dotted: a guess" in drawing


def test_names_that_graphviz_would_take_for_markup_stay_text(capfd):
    names = sorted([r"\N \l a\\", "<<b>x</b>>", "a &amp; b", "{a|b}", "{{ 7 * 7 }}", *HOSTILE[1:]])
    assert labels(chain_of(names)) == names
    assert capfd.readouterr() == ("", "")


def test_long_names_with_one_start_get_labels_that_tell_them_apart():
    start = "Use place value understanding and the properties of operations to perform multi-digit"
    ends = ("addition", "subtraction", "addition with regrouping")
    shown = labels(graph_of([], [f"{start} {end}" for end in ends]))
    assert len(set(shown)) == 3
    assert all(
        word in label for word, label in zip(("addition", "regrouping", "subtraction"), shown, strict=True)
    )
    assert labels(KCGraph((KC("1", "Area"), KC("2", "Area")), ())) == ["Area", "Area (2)"]
