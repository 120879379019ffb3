"""Where each KC and edge is drawn, by Graphviz's ``dot``.

Graphviz is given numbered boxes and no text. So it cannot take a name for markup, and the layout does not
depend on the fonts of the machine. A point is a complex number, in pixels, with y growing downward.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from math import sqrt

import networkx as nx

from kcgraph.arrays import Pair
from kcgraph.graphs.graph import KCGraph

_MARGIN = 20 + 20j
_KC_GAP = 16 + 16j
_PART_GAP = 40 + 28j
_CAPTION = 56j
_WINDOW = 1.5
"""Width over height of the window that a drawing should fill."""
_POINTS_PER_INCH = 72
_FEW_EDGES = 400
"""A map with no more is laid out both downward and sideways, to see which fills the window better."""

_EFFORT: dict[int, dict[str, object]] = {
    2_000: {},
    8_000: {"nslimit": 0.5, "nslimit1": 1, "mclimit": 0.1},
    16_000: {"nslimit": 0, "nslimit1": 1, "mclimit": 0.01, "splines": "line"},
}
"""dot's options, by the most layers that all edges together may span. Its time grows with that total."""


@dataclass(frozen=True)
class Route:
    """The course of one edge."""

    curve: list[complex]
    """The first point, then three for each piece of a cubic Bézier curve."""
    tip: complex
    """Where the arrowhead ends. It starts at the end of the curve."""
    back_tip: complex | None = None
    """The same at the curve's start, for an edge whose direction is unclear."""

    def moved(self, by: complex) -> Route:
        """The same course, shifted."""
        back_tip = None if self.back_tip is None else self.back_tip + by
        return Route([point + by for point in self.curve], self.tip + by, back_tip)


@dataclass(frozen=True)
class Layout:
    """A drawing, or a part of one. KCs go by their positions in the graph."""

    size: complex
    centres: dict[int, complex]
    routes: dict[Pair, Route]
    caption: complex | None = None
    """Where a caption fits above the KCs that have no edge, if others have one."""


def lay_out(graph: KCGraph, box: complex) -> Layout:
    """Each connected part in layers, largest first, with boxes of this size. The other KCs follow in rows."""
    spans = {(first, second): graph.depth[second] - graph.depth[first] for first, second in graph.pairs}
    directions = ("TB", "LR") if len(spans) <= _FEW_EDGES else ("LR",)
    linked = linked_parts(graph)
    alone = [Layout(box, {kc: box / 2}, {}) for kc in nx.isolates(graph.digraph)]
    dot = _Dot(graph, spans, box)
    top = min(
        (_in_rows([dot.lay_out(part, direction) for part in linked], _PART_GAP) for direction in directions),
        key=lambda layout: max(layout.size.real / _WINDOW, layout.size.imag),
    )
    below = top.size.imag * 1j + _CAPTION if linked and alone else 0j
    whole = _joined([(top, _MARGIN), (_in_rows(alone, _KC_GAP, top.size.real), _MARGIN + below)])
    return replace(whole, size=whole.size + _MARGIN, caption=_MARGIN + below - 12j if below else None)


def linked_parts(graph: KCGraph) -> list[list[int]]:
    """The KCs of each connected part that has an edge, the largest part first."""
    parts = (sorted(part) for part in nx.weakly_connected_components(graph.digraph) if len(part) > 1)
    return sorted(parts, key=len, reverse=True)


class _Dot:
    """Lays out the connected parts of one graph, with the effort that its whole size allows."""

    def __init__(self, graph: KCGraph, spans: Mapping[Pair, int], box: complex) -> None:
        self._graph, self._box = graph, box
        self._two_way = {
            pair for pair, edge in zip(graph.pairs, graph.edges, strict=True) if not edge.direction_known
        }
        total = min(sum(spans.values()), max(_EFFORT))
        self._effort = next(options for most, options in _EFFORT.items() if total <= most)
        # The longest edges of a tangled graph are left to run straight, so that the time is bounded.
        shortest = sorted(spans, key=spans.__getitem__)
        totals = accumulate(spans[pair] for pair in shortest)
        self._routed = {pair for pair, so_far in zip(shortest, totals, strict=True) if so_far <= total}

    def lay_out(self, kcs: Sequence[int], direction: str) -> Layout:
        from pygraphviz import AGraph

        dot = AGraph(directed=True, rankdir=direction, nodesep=0.22, ranksep=0.6, **self._effort)
        inches = self._box / _POINTS_PER_INCH
        dot.node_attr.update(shape="box", label="", fixedsize="true", width=inches.real, height=inches.imag)
        dot.add_nodes_from(kcs)
        pairs = list(self._graph.digraph.edges(kcs))
        for pair in filter(self._routed.__contains__, pairs):
            dot.add_edge(*pair, dir="both" if pair in self._two_way else "forward")
        dot.layout("dot")
        left, bottom, right, top = map(float, dot.graph_attr["bb"].split(","))
        centres = {int(node): _point(node.attr["pos"]) for node in dot.nodes()}
        routes = {
            pair: _route(dot.get_edge(*pair).attr["pos"])
            if pair in self._routed
            else _straight(centres[pair[0]] + self._box.real / 2, centres[pair[1]] - self._box.real / 2)
            for pair in pairs
        }
        size = complex(right - left, top - bottom)
        return replace(_joined([(Layout(size, centres, routes), complex(-left, top))]), size=size)


def _point(text: str) -> complex:
    *_, x, y = text.split(",")
    return complex(float(x), -float(y))


def _route(spline: str) -> Route:
    """From Graphviz's ``s,x,y e,x,y x,y x,y ...``, where ``s`` and ``e`` mark the tips of arrowheads."""
    words = spline.split()
    tips = {word[0]: _point(word) for word in words if word[0] in "se"}
    return Route([_point(word) for word in words[len(tips) :]], tips["e"], tips.get("s"))


def _straight(start: complex, tip: complex) -> Route:
    return Route([start, start, tip - 10, tip - 10], tip)


def _in_rows(parts: Sequence[Layout], gap: complex, least_width: float = 0) -> Layout:
    """Parts set like words on a page, which is about the shape of the window."""
    area = sum((part.size + gap).real * (part.size + gap).imag for part in parts)
    width = max(least_width, 1.1 * sqrt(area * _WINDOW), *(part.size.real for part in parts))
    placed = []
    left = top = bottom = 0.0
    for part in parts:
        if left + part.size.real > width:
            left, top = 0.0, bottom + gap.imag
        placed.append((part, complex(left, top)))
        left, bottom = left + part.size.real + gap.real, max(bottom, top + part.size.imag)
    return _joined(placed)


def _joined(placed: Sequence[tuple[Layout, complex]]) -> Layout:
    """One layout of several, each with its top left corner at the point beside it."""
    far = [0j, *(corner + part.size for part, corner in placed)]
    return Layout(
        complex(max(point.real for point in far), max(point.imag for point in far)),
        {kc: centre + corner for part, corner in placed for kc, centre in part.centres.items()},
        {pair: route.moved(corner) for part, corner in placed for pair, route in part.routes.items()},
    )
