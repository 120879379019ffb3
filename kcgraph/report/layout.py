"""Where each KC and edge is drawn. The SVG export, the notebook and the report share this one layout."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import sqrt

from kcgraph.graphs.dag import Dag
from kcgraph.report.layers import Layers

Point = tuple[float, float]

_MARGIN = 20
_NODE_GAP = 16
_PART_GAP = 36
_SHAPE = 1.35
"""Width over height of the window that a drawing should fill."""


@dataclass(frozen=True)
class Layout:
    """Coordinates in pixels, with y growing downward."""

    width: float
    height: float
    sideways: bool
    """Whether edges run left to right, and not top to bottom."""
    centres: list[Point]
    """For each node."""
    routes: list[list[Point]]
    """For each edge: where it leaves a node, where it enters and leaves each layer between, and its end."""
    unlinked_at: Point | None
    """Where a caption fits above the nodes that have no edge, if there are any."""


@dataclass(frozen=True)
class _Part:
    """A connected piece of the drawing, with its own origin. The keys are numbers in the whole graph."""

    size: Point
    centres: dict[int, Point]
    routes: dict[int, list[Point]]


def lay_out(dag: Dag, box: Point) -> Layout:
    """Draw each connected piece in layers, with nodes of this width and height, and the rest in a grid."""
    pieces, unlinked = _pieces(dag)
    layered = [Layers(piece) for _, _, piece in pieces]
    sideways = bool(layered) and _zoom_out(layered[0], box, True) < _zoom_out(layered[0], box, False)
    parts = [
        _place(layers, nodes, edges, box, sideways)
        for layers, (nodes, edges, _) in zip(layered, pieces, strict=True)
    ]
    cell = box[0] + _NODE_GAP, box[1] + _NODE_GAP
    area = sum((w + _PART_GAP) * (h + _PART_GAP) for w, h in (part.size for part in parts))
    snug = sqrt(area + len(unlinked) * cell[0] * cell[1])
    shelves = [max(snug * (1 + step / 6), cell[0], *(part.size[0] for part in parts)) for step in range(7)]
    (width, height), parts, origins = min(
        (_shelve(parts + _grid(unlinked, cell, shelf), shelf) for shelf in shelves),
        key=lambda packing: _window(*packing[0]),
    )
    centres: dict[int, Point] = {}
    routes: dict[int, list[Point]] = {}
    for part, (left, top) in zip(parts, origins, strict=True):
        centres |= {node: (left + x, top + y) for node, (x, y) in part.centres.items()}
        routes |= {edge: [(left + x, top + y) for x, y in route] for edge, route in part.routes.items()}
    return Layout(
        width + _MARGIN,
        height + _MARGIN,
        sideways,
        [centres[node] for node in range(dag.size)],
        [routes[edge] for edge in range(len(dag.edges))],
        (origins[-1][0] + _NODE_GAP / 2, origins[-1][1] + 14) if unlinked else None,
    )


def _pieces(dag: Dag) -> tuple[list[tuple[list[int], list[int], Dag]], list[int]]:
    """The nodes, edges and renumbered graph of each connected piece, largest first, and the lone nodes."""
    owner: dict[int, int] = {}
    nodes: dict[int, list[int]] = defaultdict(list)
    for first in dag.order:
        stack = [first]
        while stack:
            if (node := stack.pop()) not in owner:
                owner[node] = first
                nodes[first].append(node)
                stack += dag.parents[node] + dag.children[node]
    edges: dict[int, list[int]] = defaultdict(list)
    for edge, (parent, _) in enumerate(dag.edges):
        edges[owner[parent]].append(edge)
    pieces = []
    for first in sorted(edges, key=lambda first: -len(nodes[first])):
        local = {node: place for place, node in enumerate(nodes[first])}
        pairs = [(local[dag.edges[edge][0]], local[dag.edges[edge][1]]) for edge in edges[first]]
        pieces.append((nodes[first], edges[first], Dag(len(local), pairs)))
    return pieces, sorted(first for first in nodes if first not in edges)


def _spacing(box: Point, sideways: bool) -> tuple[float, float, float]:
    """A node's extent along the edges, its room across them, and the gap between layers."""
    return (box[0], box[1] + _NODE_GAP, 64) if sideways else (box[1], box[0] + _NODE_GAP, 42)


def _zoom_out(layers: Layers, box: Point, sideways: bool) -> float:
    """Roughly how large a window the drawing needs."""
    length, breadth, gap = _spacing(box, sideways)
    along = len(layers.rows) * (length + gap)
    across = breadth * max(sum(node < layers.nodes for node in row) for row in layers.rows)
    return _window(along, across) if sideways else _window(across, along)


def _window(width: float, height: float) -> float:
    """The height of the smallest window that holds a drawing of this size."""
    return max(width / _SHAPE, height)


def _place(layers: Layers, nodes: list[int], edges: list[int], box: Point, sideways: bool) -> _Part:
    length, breadth, least_gap = _spacing(box, sideways)
    offset = layers.offsets(breadth)
    # Edges that travel far along a layer need a wider gap, or they would run flat and merge.
    gaps = [least_gap] * len(layers.rows)
    for chain in layers.chains:
        for upper, lower in pairwise(chain):
            needed = min(abs(offset[upper] - offset[lower]) / 6, 3 * least_gap)
            gaps[layers.layer[upper]] = max(gaps[layers.layer[upper]], needed)
    start = [0.0]
    for gap in gaps[:-1]:
        start.append(start[-1] + length + gap)

    def point(along: float, across: float) -> Point:
        return (along, across) if sideways else (across, along)

    exits, entries = (_ports(layers.chains, offset, end, breadth - _NODE_GAP) for end in (0, -1))
    routes = {}
    for edge, chain, leaves, arrives in zip(edges, layers.chains, exits, entries, strict=True):
        route = [point(start[layers.layer[chain[0]]] + length, leaves)]
        for bend in chain[1:-1]:
            route += [point(start[layers.layer[bend]] + side, offset[bend]) for side in (0, length)]
        routes[edge] = [*route, point(start[layers.layer[chain[-1]]], arrives)]
    centres = {node: point(start[layers.layer[n]] + length / 2, offset[n]) for n, node in enumerate(nodes)}
    extent = max(place + (breadth / 2 if n < layers.nodes else 0) for n, place in enumerate(offset))
    return _Part(point(start[-1] + length, extent), centres, routes)


def _ports(chains: Sequence[list[int]], offset: Sequence[float], end: int, side: float) -> list[float]:
    """Where each edge meets the node at one of its ends: side by side, in the order that they head off."""
    neighbour = 1 if end == 0 else -2
    at_node = defaultdict(list)
    for edge in sorted(range(len(chains)), key=lambda edge: offset[chains[edge][neighbour]]):
        at_node[chains[edge][end]].append(edge)
    ports = [0.0] * len(chains)
    for node, edges in at_node.items():
        step = min(18, (side - 10) / len(edges))
        for place, edge in enumerate(edges):
            ports[edge] = offset[node] + (place - (len(edges) - 1) / 2) * step
    return ports


def _grid(nodes: Sequence[int], cell: Point, width: float) -> list[_Part]:
    """Rows of nodes under room for a caption: one part, or none if there are no nodes."""
    if not nodes:
        return []
    caption, columns = (100, 20), int(width / cell[0])
    centres = {
        node: ((place % columns + 0.5) * cell[0], caption[1] + (place // columns + 0.5) * cell[1])
        for place, node in enumerate(nodes)
    }
    size = max(min(columns, len(nodes)) * cell[0], caption[0]), centres[nodes[-1]][1] + cell[1] / 2
    return [_Part(size, centres, {})]


def _shelve(parts: list[_Part], width: float) -> tuple[Point, list[_Part], list[Point]]:
    """Set parts in rows, like words on a page. Gives the far corner, the parts, and the top left of each."""
    origins: list[Point] = []
    left = top = right = bottom = 0.0
    for part in parts:
        if left and left + part.size[0] > width:
            left, top = 0.0, bottom + _PART_GAP
        origins.append((_MARGIN + left, _MARGIN + top))
        right, bottom = max(right, left + part.size[0]), max(bottom, top + part.size[1])
        left += part.size[0] + _PART_GAP
    return (_MARGIN + right, _MARGIN + bottom), parts, origins
