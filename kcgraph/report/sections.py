"""The parts of the page below the map."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import polars as pl

from kcgraph.graphs.graph import Edge, KCGraph
from kcgraph.report.charts import line_chart
from kcgraph.report.edge_words import strongest_first
from kcgraph.report.markup import Html, joined, paragraphs, table, tag
from kcgraph.report.overview import Overview, held_out_gain, how_it_searched, what_was_read
from kcgraph.wording import chance, counted, percent

_BOTTLENECKS = 8
_AGENTS = {
    "game": ("Game", "AP"),
    "positive": ("Positive feedback", "PF"),
    "negative": ("Negative feedback", "NF"),
}


def bottlenecks(graph: KCGraph, shares: Sequence[float | None]) -> Html:
    """The KCs with the most students held back, times the KCs that lie behind them."""
    behind = graph.leads_to
    stuck = [
        round(kc.students * (1 - share)) if share is not None else 0
        for kc, share in zip(graph.kcs, shares, strict=True)
    ]
    blocking = [kc for kc in range(len(graph.kcs)) if stuck[kc] and behind[kc] and not graph.kcs[kc].thin]
    if not blocking:
        return tag("p", "None: no KC that others build on is holding students back.")
    rows = (
        (_kc_link(graph, kc), f"{stuck[kc]:,} of {graph.kcs[kc].students:,}", counted(behind[kc], "KC"))
        for kc in sorted(blocking, key=lambda kc: -stuck[kc] * behind[kc])[:_BOTTLENECKS]
    )
    return table("Bottlenecks", ("KC", "Students yet to master it", "Leads to"), rows)


def teaching_order(graph: KCGraph) -> Html:
    """Numbered steps. The KCs of a step need only those of earlier steps."""
    order = graph.teaching_order()
    if not order:
        return tag("p", "With no edges, the map sets no order.")
    steps = (tag("li", _kc_links(graph, list(kcs))) for _, kcs in groupby(order, graph.dag.depth.__getitem__))
    free = len(graph.kcs) - len(order)
    note = [tag("p", f"{counted(free, 'KC')} with no link can go anywhere.", class_="hint")] if free else []
    return joined([tag("div", tag("ol", *steps, class_="steps"), class_="scrolls"), *note])


def thin_kcs(graph: KCGraph) -> Html:
    """The KCs with too little data to judge."""
    rows = [
        (_kc_link(graph, position), f"{kc.students:,}", f"{kc.answers:,}")
        for position, kc in enumerate(graph.kcs)
        if kc.thin
    ]
    if not rows:
        return tag("p", "Every KC had enough answers to be judged.")
    advice = tag(
        "p", "These KCs have too few answers. A missing edge says nothing about them.", class_="hint"
    )
    return joined([advice, table("KCs with too little data", ("KC", "Students", "Answers"), rows)])


def edges(graph: KCGraph) -> Html:
    """Every edge, strongest first: the map in words, for printing and for screen readers."""
    if not graph.edges:
        return tag("p", "There are none.")
    number = {edge: place for place, edge in enumerate(graph.edges)}

    def row(edge: Edge) -> Sequence[object]:
        ends = f"{graph.name(edge.prerequisite)} → {graph.name(edge.dependent)}"
        return (
            tag("a", ends, href="#map", data_edge=number[edge]),
            edge.status + ("" if edge.direction_known else ", direction unclear"),
            "" if edge.status == "required" else chance(edge.confidence),
            *("" if rate is None else percent(rate) for rate in (edge.rate_with, edge.rate_without)),
            f"{edge.students:,}",
        )

    header = (
        "Prerequisite → dependent",
        "Status",
        "Confidence",
        "Right with it",
        "Right without it",
        "Students",
    )
    return table("All edges", header, map(row, strongest_first(graph)))


def search(overview: Overview, history: pl.DataFrame, transcript: Sequence[dict[str, Any]]) -> Html:
    """The loss, the three controls, and what the agents decided."""
    parts = [tag("p", " ".join(how_it_searched(overview)))]
    if len(history) > 1:
        losses = {"best_loss": "best graph", "mean_loss": "mean of all graphs"}
        controls = {"ap": "AP: share kept as superior", "pf": "PF: adding edges", "nf": "NF: removing edges"}
        charts = (
            line_chart("Loss (lower is better)", history, losses),
            line_chart("The agents' controls", history, controls, (0, 1)),
        )
        parts.append(tag("div", *charts, class_="columns"))
    if decisions := [_decision(line) for line in transcript if "decision" in line]:
        parts.append(tag("h3", "The agents' decisions"))
        parts.append(table("The agents' decisions", ("Generation", "Agent", "Set", "Reason"), decisions))
    return joined(parts)


def _decision(line: dict[str, Any]) -> Sequence[object]:
    agent, control = _AGENTS[line["agent"]]
    decision = line["decision"]
    remarks = []
    if named := decision.get("edges"):
        verb = "Promote" if line["agent"] == "positive" else "Remove"
        remarks.append(f"{verb}: {'; '.join(f'{first} → {second}' for first, second in named)}")
    if line.get("fallback"):
        remarks.append(f"Decided by rule, in the model's place: {line['fallback']}")
    reason = joined([decision["reason"], *(tag("div", remark, class_="hint") for remark in remarks)])
    return line["generation"], agent, f"{control}\N{NO-BREAK SPACE}{decision['value']:.2f}", reason


def data(overview: Overview, graph: KCGraph) -> Html:
    """What was read, and the test on held-out students."""
    return paragraphs([*what_was_read(overview, graph), held_out_gain(overview)])


def _kc_link(graph: KCGraph, position: int) -> Html:
    return tag("a", graph.kcs[position].name, href="#map", data_kc=position)


def _kc_links(graph: KCGraph, positions: Sequence[int]) -> Html:
    return Html(" ".join(_kc_link(graph, position) for position in positions))
