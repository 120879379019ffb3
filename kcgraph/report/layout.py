"""Where each KC and edge is drawn, by Graphviz's ``dot``.

Graphviz is given numbered boxes and no text. So it cannot take a name for markup, and the layout does not
depend on the fonts of the machine. A point is a complex number, in pixels, with y growing downward.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import ceil, sqrt

from kcgraph.graphs.graph import KCGraph

_MARGIN = 20
_GAP = 16
_CAPTION = 44
_WINDOW = 1.35
"""Width over height of the window that a drawing should fill."""
_POINTS_PER_INCH = 72

# The time that dot takes grows with the layers that the edges cross, summed over the edges.
_EFFORT: dict[int, dict[str, object]] = {
    2_000: {},
    8_000: {"nslimit": 0.5, "nslimit1": 1, "mclimit": 0.1},
    16_000: {"nslimit": 0, "nslimit1": 1, "mclimit": 0.01, "splines": "line"},
}


@dataclass(frozen=True)
class Route:
    """The course of one edge."""

    curve: list[complex]
    """The first point, then three for each piece of a cubic Bézier curve."""
    heads: list[tuple[complex, complex]]
    """The base and tip of each arrowhead."""


@dataclass(frozen=True)
class Layout:
    """A whole drawing."""

    size: complex
    centres: dict[int, complex]
    """By the position of the KC."""
    routes: list[Route]
    caption: complex | None = None
    """Where a caption fits above the KCs that have no edge, if others have one."""


def lay_out(graph: KCGraph, box: complex) -> Layout:
    """The linked KCs in layers, as boxes of this size, and the others in a grid below them."""
    if not graph.edges:
        return _with_grid(Layout(0j, {}, []), range(len(graph.kcs)), box)
    depth = graph.dag.depth
    spans = [depth[dependent] - depth[prerequisite] for prerequisite, dependent in graph.dag.edges]
    directions = ("TB", "LR") if sum(spans) <= min(_EFFORT) else ("LR",)
    layered = min(
        (_layered(graph, spans, box, direction) for direction in directions),
        key=lambda layout: max(layout.size.real / _WINDOW, layout.size.imag),
    )
    return _with_grid(layered, [kc for kc in range(len(graph.kcs)) if kc not in layered.centres], box)


def _layered(graph: KCGraph, spans: Sequence[int], box: complex, direction: str) -> Layout:
    from pygraphviz import AGraph

    pairs = graph.dag.edges
    effort = next((options for most, options in _EFFORT.items() if sum(spans) <= most), _EFFORT[max(_EFFORT)])
    dot = AGraph(directed=True, rankdir=direction, nodesep=0.22, ranksep=0.6, pack=18, **effort)
    inches = box / _POINTS_PER_INCH
    dot.node_attr.update(shape="box", label="", fixedsize="true", width=inches.real, height=inches.imag)
    dot.add_nodes_from(sorted({kc for pair in pairs for kc in pair}))
    routed = _affordable(spans)
    for number in sorted(routed):
        dot.add_edge(*pairs[number], dir="forward" if graph.edges[number].direction_known else "both")
    dot.layout("dot")
    left, bottom, right, top = map(float, dot.graph_attr["bb"].split(","))
    origin = complex(left - _MARGIN, -top - _MARGIN)
    centres = {int(node): _point(node.attr["pos"], origin) for node in dot.nodes()}
    routes = [
        _route(dot.get_edge(first, second).attr["pos"], origin)
        if number in routed
        else _straight(centres[first] + box.real / 2, centres[second] - box.real / 2)
        for number, (first, second) in enumerate(pairs)
    ]
    return Layout(complex(right - left + 2 * _MARGIN, top - bottom + 2 * _MARGIN), centres, routes)


def _affordable(spans: Sequence[int]) -> set[int]:
    """The edges that dot has time to route: all but the longest of a tangled graph."""
    shortest_first = sorted(range(len(spans)), key=spans.__getitem__)
    totals = accumulate(spans[number] for number in shortest_first)
    return {number for number, total in zip(shortest_first, totals, strict=True) if total <= max(_EFFORT)}


def _point(text: str, origin: complex) -> complex:
    *_, x, y = text.split(",")
    return complex(float(x), -float(y)) - origin


def _route(spline: str, origin: complex) -> Route:
    """From Graphviz's ``s,x,y e,x,y x,y x,y ...``, where ``s`` and ``e`` mark the tips of arrowheads."""
    words = spline.split()
    curve = [_point(word, origin) for word in words if word[0] not in "se"]
    bases = {"s": curve[0], "e": curve[-1]}
    return Route(curve, [(bases[word[0]], _point(word, origin)) for word in words if word[0] in bases])


def _straight(start: complex, tip: complex) -> Route:
    base = tip - 10
    return Route([start, start, base, base], [(base, tip)])


def _with_grid(layered: Layout, unlinked: Sequence[int], box: complex) -> Layout:
    if not unlinked:
        return layered
    cell = box + complex(_GAP, _GAP)
    area = layered.size.real * layered.size.imag + len(unlinked) * cell.real * cell.imag
    columns = min(len(unlinked), ceil(max(layered.size.real - 2 * _MARGIN, sqrt(area * _WINDOW)) / cell.real))
    corner = complex(_MARGIN, layered.size.imag + (_CAPTION if layered.centres else _MARGIN))
    centres = {
        kc: corner + box / 2 + complex(place % columns * cell.real, place // columns * cell.imag)
        for place, kc in enumerate(unlinked)
    }
    width = max(layered.size.real, columns * cell.real - _GAP + 2 * _MARGIN)
    size = complex(width, centres[unlinked[-1]].imag + box.imag / 2 + _MARGIN)
    return Layout(size, layered.centres | centres, layered.routes, corner - 12j if layered.centres else None)
