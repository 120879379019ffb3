"""Line charts of the search's history. Lines differ in dashes as well as colour."""

from collections.abc import Mapping

import polars as pl

from kcgraph.report.markup import Html, joined, tag

_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 508, 10, 170
_PENS = (("#24768f", "none"), ("#c2571a", "7 4"), ("#6b3fa0", "2 3"))


def line_chart(
    title: str, history: pl.DataFrame, labels: Mapping[str, str], span: tuple[float, float] | None = None
) -> Html:
    """The columns named in ``labels``, by generation. ``span`` fixes the ends of the vertical axis."""
    history = history.filter(pl.all_horizontal(pl.col(*labels).is_finite()))
    if len(history) < 2:
        return Html()
    values = [value for column in labels for value in history[column]]
    low, high = span or (min(values), max(values))
    if low == high:
        low, high = low - 1, high + 1
    first, last = history["generation"][0], history["generation"][-1]
    xs = [
        _LEFT + (_RIGHT - _LEFT) * (generation - first) / (last - first)
        for generation in history["generation"]
    ]
    lines, keys = [], []
    for (column, label), (colour, dashes) in zip(labels.items(), _PENS, strict=False):
        ys = (_BOTTOM - (_BOTTOM - _TOP) * (value - low) / (high - low) for value in history[column])
        pen = {"fill": "none", "stroke": colour, "stroke_width": 2, "stroke_dasharray": dashes}
        lines.append(
            tag("polyline", points=" ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True)), **pen)
        )
        keys.append(tag("li", tag("svg", tag("path", d="M0 5h26", **pen), width=26, height=10), label))
    drawing = tag(
        "svg", _axes(low, high, first, last), *lines, viewBox="0 0 520 196", role="img", aria_label=title
    )
    return tag("figure", tag("figcaption", title), drawing, tag("ul", *keys, class_="legend"), class_="chart")


def _axes(low: float, high: float, first: int, last: int) -> Html:
    parts = []
    for share in (0, 0.5, 1):
        y, value = _BOTTOM - (_BOTTOM - _TOP) * share, low + (high - low) * share
        label = f"{value:,.0f}" if high - low >= 20 else f"{value:,.1f}"
        parts.append(tag("path", d=f"M{_LEFT} {y}H{_RIGHT}", stroke="#dde3e9"))
        parts.append(tag("text", label, x=_LEFT - 8, y=y + 4, text_anchor="end"))
    for x, label in ((_LEFT, str(first)), ((_LEFT + _RIGHT) // 2, "generation"), (_RIGHT, str(last))):
        parts.append(tag("text", label, x=x, y=_BOTTOM + 18, text_anchor="middle"))
    return joined(parts)
