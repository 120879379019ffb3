"""The drawing of a graph, for the report, the notebook and ``export``."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from unicodedata import east_asian_width

from kcgraph.graphs.graph import KCGraph
from kcgraph.report.edge_words import kind_of
from kcgraph.report.layout import Route, lay_out
from kcgraph.report.rendering import render
from kcgraph.wording import printable

_LINES = 3
_LINE_LETTERS = 20
_LETTER_WIDTH = 7.2
_LINE_HEIGHT = 15


def draw(graph: KCGraph, shares: Sequence[float | None] | None = None) -> str:
    """An SVG document. ``shares`` are the KCs' mastered shares, from ``privacy.shareable_shares``."""
    labels = _labels([printable(kc.name) for kc in graph.kcs])
    letters = max((_letters(line) for label in labels for line in label), default=0)
    lines = max(map(len, labels), default=1)
    width = max(96, round(letters * _LETTER_WIDTH) + 16)
    box = complex(width, lines * _LINE_HEIGHT + (14 if shares is None else 25))
    layout = lay_out(graph, box)
    return render(
        "map.svg",
        graph=graph,
        layout=layout,
        box=box,
        labels=labels,
        lines=lines,
        line_height=_LINE_HEIGHT,
        shares=shares or [None] * len(graph.kcs),
        kinds=[kind_of(edge) for edge in graph.edges],
        paths=[_paths(layout.routes[pair]) for pair in graph.pairs],
    )


def _paths(route: Route) -> tuple[str, str]:
    """The path data of an edge's line, and of its arrowheads."""

    def written(*points: complex) -> str:
        return " ".join(f"{point.real:.1f} {point.imag:.1f}" for point in points)

    heads = (
        f"M{written(tip, base + (tip - base) * 0.38j, base - (tip - base) * 0.38j)}z"
        for base, tip in ((route.curve[-1], route.tip), (route.curve[0], route.back_tip))
        if tip is not None
    )
    return f"M{written(route.curve[0])}C{written(*route.curve[1:])}", "".join(heads)


def _labels(names: Sequence[str]) -> list[list[str]]:
    """Each name on a few lines. Long names are cut so that no two get the same label."""
    shared = dict.fromkeys(names, 0)
    for first, second in pairwise(sorted(shared)):
        shared[second] = next((at for at, letter in enumerate(first) if letter != second[at]), len(first))
        shared[first] = max(shared[first], shared[second])
    labels = [_label(name, shared[name]) for name in names]
    seen: Counter[str] = Counter()
    for label in labels:
        seen[text := "".join(label)] += 1
        if seen[text] > 1:
            label[-1] += f" ({seen[text]})"
    return labels


def _label(name: str, shared: int) -> list[str]:
    """``shared`` is the length of the longest start that the name has in common with another."""
    lines = _wrapped(name)
    if len(lines) > _LINES and shared > len(" ".join(lines[: _LINES - 1])):
        word = max(name.rfind(" ", 0, shared), name.rfind("_", 0, shared), shared - _LINE_LETTERS // 2) + 1
        lines = [lines[0] + "…", *_wrapped(name[word:])]
    return lines if len(lines) <= _LINES else [*lines[: _LINES - 1], lines[_LINES - 1] + "…"]


def _wrapped(text: str) -> list[str]:
    """Ids often join their words with underscores, so a line may end at one."""
    per_line = _LINE_LETTERS // 2 if _letters(text) > 1.5 * len(text) else _LINE_LETTERS
    wrapped = textwrap.wrap(text.replace("_", "_\t"), per_line, expand_tabs=False, replace_whitespace=False)
    return [line.replace("\t", "") for line in wrapped] or [""]


def _letters(text: str) -> int:
    """Width in average Latin letters."""
    wide = sum(1 if east_asian_width(letter) in ("W", "F") else 0.3 * letter.isupper() for letter in text)
    return len(text) + round(wide)
