"""The drawing of a graph. It is styled by attributes alone, so that any viewer shows it the same way."""

import textwrap
from collections.abc import Sequence
from html import escape
from unicodedata import east_asian_width

from kcgraph.graphs.graph import KC, KCGraph, Status
from kcgraph.report.layout import Point, lay_out
from kcgraph.wording import percent, printable

MASTERY_BANDS = {
    "under 40%": (0.0, "#fbd5bd", "#c2571a"),
    "40 to 69%": (0.4, "#fdf1cf", "#a67c12"),
    "70% or more": (0.7, "#d8ecf3", "#24768f"),
}
"""The least share of the class that has mastered a KC, and the KC's fill and line colours."""

_STROKES: dict[Status, tuple[str, float, str]] = {
    "supported": ("#33475b", 1.7, "none"),
    "suggested": ("#8593a1", 1.4, "5 4"),
    "required": ("#6b3fa0", 3.4, "none"),
}
"""Colour, width and dashes."""

_HEAD = 9
_LINE_LETTERS = 20
_LETTER_WIDTH = 7.0
_LINE_HEIGHT = 15


def draw(graph: KCGraph, shares: Sequence[float | None] | None = None) -> str:
    """An SVG document. ``shares`` has, for each KC, the share of the class that has mastered it."""
    labels = [_label(kc.name) for kc in graph.kcs]
    letters = max((_letters(line) for lines in labels for line in lines), default=0)
    lines = max(map(len, labels), default=1)
    box = max(84, round(letters * _LETTER_WIDTH) + 16), lines * _LINE_HEIGHT + (14 if shares is None else 25)
    layout = lay_out(graph.dag, box)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{layout.width:.0f}" height="{layout.height:.0f}" '
        f'viewBox="0 0 {layout.width:.0f} {layout.height:.0f}" font-size="13" text-anchor="middle" '
        'font-family="system-ui, Segoe UI, Helvetica, Arial, sans-serif">',
        '<rect class="paper" width="100%" height="100%" fill="#fff"/>',
    ]
    for edge, route in zip(graph.edges, layout.routes, strict=True):
        title = _text(f"{graph.name(edge.prerequisite)} → {graph.name(edge.dependent)} ({edge.status})")
        parts.append(f'<g class="edge {edge.status}"><title>{title}</title>')
        parts.append(arrow(edge.status, route, layout.sideways, two_way=not edge.direction_known) + "</g>")
    for position, (kc, (x, y)) in enumerate(zip(graph.kcs, layout.centres, strict=True)):
        parts.append(f'<g class="kc" transform="translate({x - box[0] / 2:.1f} {y - box[1] / 2:.1f})">')
        parts.append(_node(kc, labels[position], lines, box, shares[position] if shares else None) + "</g>")
    if layout.unlinked_at:
        x, y = layout.unlinked_at
        parts.append(f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="start" fill="#5b6875">No link found</text>')
    return "\n".join([*parts, "</svg>\n"])


def arrow(status: Status, route: Sequence[Point], sideways: bool, *, two_way: bool = False) -> str:
    """A line along a route of the layout, with a head at its end, or hollow ones at both."""
    colour, width, dashes = _STROKES[status]
    dx, dy = (1, 0) if sideways else (0, 1)
    points = list(route)
    tips = [(route[-1], 1), *([(route[0], -1)] if two_way else [])]
    heads = ""
    for (x, y), sign in tips:
        base = x - sign * dx * _HEAD, y - sign * dy * _HEAD
        points[-1 if sign > 0 else 0] = base
        half = 3 + width / 2
        heads += f"M{x:.1f} {y:.1f}L{base[0] - dy * half:.1f} {base[1] - dx * half:.1f}"
        heads += f"l{2 * dy * half:.1f} {2 * dx * half:.1f}z"
    line = f"M{points[0][0]:.1f} {points[0][1]:.1f}"
    for (x0, y0), (x1, y1) in zip(points[::2], points[1::2], strict=True):
        bend_x, bend_y = dx * (x1 - x0) / 2, dy * (y1 - y0) / 2
        line += f"L{x0:.1f} {y0:.1f}C{x0 + bend_x:.1f} {y0 + bend_y:.1f} "
        line += f"{x1 - bend_x:.1f} {y1 - bend_y:.1f} {x1:.1f} {y1:.1f}"
    return (
        f'<path class="line" d="{line}" fill="none" stroke="{colour}" stroke-width="{width}" '
        f'stroke-dasharray="{dashes}"/>'
        f'<path class="head" d="{heads}" fill="{"#fff" if two_way else colour}" stroke="{colour}"/>'
    )


def _node(kc: KC, label: Sequence[str], lines: int, box: Point, share: float | None) -> str:
    width, height = box
    fill, stroke = "#f4f6f8", "#8593a1"
    if share is not None and not kc.thin:
        _, fill, stroke = max(band for band in MASTERY_BANDS.values() if round(share, 2) >= band[0])
    dots = ' stroke-dasharray="2 3"' if kc.thin else ""
    parts = [
        f"<title>{_text(kc.name)}</title>",
        f'<rect class="box" width="{width}" height="{height}" rx="7" fill="{fill}" stroke="{stroke}"{dots}/>',
    ]
    top = 19 + (lines - len(label)) * _LINE_HEIGHT / 2
    for number, line in enumerate(label):
        parts.append(
            f'<text x="{width / 2}" y="{top + number * _LINE_HEIGHT}" fill="#16212c">{_text(line)}</text>'
        )
    if share is not None:
        bar = f'x="9" y="{height - 12}" height="4" rx="2" fill="{stroke}"'
        parts.append(
            f'<g class="share"><rect {bar} width="{width - 52}" opacity=".22"/>'
            f'<rect {bar} width="{(width - 52) * share:.1f}"/>'
            f'<text x="{width - 7}" y="{height - 6.5}" font-size="10.5" text-anchor="end" fill="#33475b">'
            f"{percent(share)}</text></g>"
        )
    return "".join(parts)


def _label(name: str) -> list[str]:
    """A name on at most three lines. Ids often join their words with underscores, so those break too."""
    text = printable(name)
    per_line = _LINE_LETTERS // 2 if _letters(text) > 1.5 * len(text) else _LINE_LETTERS
    wrapped = textwrap.wrap(text.replace("_", "_\t"), per_line, expand_tabs=False, replace_whitespace=False)
    lines = [line.replace("\t", "") for line in wrapped] or [""]
    return lines if len(lines) <= 3 else [*lines[:2], lines[2][: per_line - 1] + "…"]


def _letters(text: str) -> int:
    """Width in average Latin letters."""
    wide = sum(1 if east_asian_width(letter) in ("W", "F") else 0.3 * letter.isupper() for letter in text)
    return len(text) + round(wide)


def _text(text: str) -> str:
    return escape(printable(text))
