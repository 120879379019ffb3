"""``report.html``: one file that works offline, and holds nothing about any one student."""

import json
from collections.abc import Sequence
from importlib.resources import files
from string import Template
from typing import Any

import polars as pl

from kcgraph import __version__
from kcgraph.graphs.graph import KC, KCGraph, Status
from kcgraph.graphs.tables import mastered_shares
from kcgraph.report import sections
from kcgraph.report.edge_words import MEANINGS, explain, strongest_first
from kcgraph.report.markup import Html, joined, tag
from kcgraph.report.overview import Overview, what_was_found, what_was_read
from kcgraph.report.svg import MASTERY_BANDS, arrow, draw
from kcgraph.wording import counted, percent


def report_page(
    graph: KCGraph,
    overview: Overview,
    mastery: pl.DataFrame,
    history: pl.DataFrame,
    transcript: Sequence[dict[str, Any]],
) -> str:
    """The whole page."""
    shares = mastered_shares(graph, mastery)
    return Template(_asset("page.html")).substitute(
        style=_asset("page.css"),
        script=_asset("viewport.js") + _asset("page.js"),
        version=__version__,
        lead=joined([what_was_read(overview, graph)[0], " ", what_was_found(graph)]),
        notice=tag("p", overview.empty_reason, class_="notice") if overview.empty_reason else "",
        drawing=draw(graph, shares),
        legend=_legend(graph),
        bottlenecks=sections.bottlenecks(graph, shares),
        teaching_order=sections.teaching_order(graph),
        edges=sections.edges(graph),
        thin=sections.thin_kcs(graph),
        data=sections.data(overview, graph),
        search=sections.search(overview, history, transcript),
        graph_json=_graph_json(graph, shares),
    )


def _asset(name: str) -> str:
    return files("kcgraph.report").joinpath(name).read_text(encoding="utf-8")


def _legend(graph: KCGraph) -> Html:
    def line(status: Status, meaning: str, two_way: bool = False) -> Html:
        sample = Html(arrow(status, [(1, 6), (41, 6)], sideways=True, two_way=two_way))
        return tag("li", tag("svg", sample, width=42, height=12), meaning)

    def swatch(meaning: str, style: str) -> Html:
        return tag("li", tag("span", class_="swatch", style=style), meaning)

    statuses = {edge.status for edge in graph.edges}
    lines = [line(status, meaning) for status, meaning in MEANINGS.items() if status in statuses]
    if not all(edge.direction_known for edge in graph.edges):
        lines.append(line("supported", "direction unclear", two_way=True))
    boxes = [
        swatch(band, f"background:{fill};border-color:{stroke}")
        for band, (_, fill, stroke) in MASTERY_BANDS.items()
    ]
    if any(kc.thin for kc in graph.kcs):
        boxes.append(swatch("too little data", "border-style:dotted"))
    return joined(
        tag("ul", *keys, class_="legend")
        for keys in (lines, [tag("li", "Students who mastered it:"), *boxes])
    )


def _graph_json(graph: KCGraph, shares: Sequence[float | None]) -> str:
    """What the script needs, in the order of the drawing's KCs and edges."""
    number = {edge: place for place, edge in enumerate(graph.edges)}
    content = {
        "kcs": [
            {"id": kc.id, "name": kc.name, "facts": _facts(kc, share)}
            for kc, share in zip(graph.kcs, shares, strict=True)
        ],
        "edges": [
            {
                "from": a,
                "to": b,
                "status": edge.status,
                "confidence": edge.confidence,
                "facts": explain(edge, graph),
            }
            for edge, (a, b) in zip(graph.edges, graph.dag.edges, strict=True)
        ],
        "strongest": [number[edge] for edge in strongest_first(graph)[:6]],
        "start": graph.teaching_order()[:1],
    }
    # With no "<" left, no name can close the script element.
    return json.dumps(content, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def _facts(kc: KC, share: float | None) -> list[str]:
    facts = [f"{counted(kc.students, 'student')} gave {counted(kc.answers, 'answer')} on it."]
    if share is not None:
        facts[0] += f" {percent(share)} of them have mastered it."
    if kc.thin:
        facts.append("That is too little data to judge its links.")
    if kc.name != kc.id:
        facts.append(f"Its id is {kc.id}.")
    return facts
