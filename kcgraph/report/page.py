"""``report.html``: one file that works offline, and tells nothing of any one student.

The reader's notes are left out of it, because a note may name a student.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, product
from typing import Any

import polars as pl

from kcgraph.graphs.graph import KC, Edge, KCGraph
from kcgraph.graphs.tables import mastered_shares
from kcgraph.report import edge_words
from kcgraph.report.edge_words import SOURCE_NAMES, confidence_of, kind_of
from kcgraph.report.overview import (
    Overview,
    cautions,
    held_out_gain,
    how_it_searched,
    left_out,
    what_would_help,
)
from kcgraph.report.privacy import SMALLEST_GROUP, shareable, shareable_figures
from kcgraph.report.rendering import render
from kcgraph.report.svg import draw
from kcgraph.wording import counted, percent

_BOTTLENECKS = 8
_CONFIDENCE_STEP = 10


@dataclass(frozen=True)
class _Skill:
    """A KC with the figures that may be shown."""

    kc: KC
    mastered: float | None
    right: float | None


@dataclass(frozen=True)
class _Advice:
    """What follows from the likely edges that some settings of the filters leave."""

    filters: list[str]
    """Each setting: the least confidence, and ``+`` if only supported and required edges are shown."""
    bottlenecks: list[tuple[int, int, int]]
    """A KC's position, the students yet to master it, and the KCs that build on it."""
    steps: list[list[int]]


def report_page(
    graph: KCGraph,
    overview: Overview,
    mastery: pl.DataFrame,
    history: pl.DataFrame,
    transcript: Sequence[dict[str, Any]],
) -> str:
    """The whole page."""
    graph = shareable(graph)
    shares = shareable_figures(graph, mastered_shares(graph, mastery))
    skills = list(map(_Skill, graph.kcs, shares, shareable_figures(graph, _right_shares(graph, mastery))))
    has_guesses = len(graph.likely.edges) < len(graph.edges)
    return render(
        "report.html",
        graph=graph,
        overview=overview,
        skills=skills,
        words=edge_words,
        smallest_group=SMALLEST_GROUP,
        threshold=percent(overview.settings.get("threshold", 0.5)),
        confidence_step=_CONFIDENCE_STEP,
        cautions=cautions(overview, graph),
        remedies=what_would_help(overview, graph),
        likely_map=draw(graph.likely, shares),
        whole_map=draw(graph, shares) if has_guesses else "",
        advice=_advice(graph, shares),
        checks=[*left_out(overview.dropped), held_out_gain(overview)],
        search=how_it_searched(overview),
        history=history.filter(pl.all_horizontal(pl.selectors.float().is_finite())).to_dict(as_series=False),
        decisions=[line for line in transcript if "decision" in line],
        data=_script_data(graph, overview, skills),
    )


def _right_shares(graph: KCGraph, mastery: pl.DataFrame) -> list[float | None]:
    answers = pl.col("answers")
    shares = dict(mastery.group_by("kc").agg(answers.dot("success_rate") / answers.sum()).iter_rows())
    return [shares.get(kc.id) for kc in graph.kcs]


def _advice(graph: KCGraph, shares: Sequence[float | None]) -> list[_Advice]:
    """For every setting of the filters, so that the page's script works out none of it."""
    settings: dict[tuple[Edge, ...], list[str]] = {}
    for least, only_supported in product(range(50, 100, _CONFIDENCE_STEP), ("", "+")):
        edges = tuple(
            edge
            for edge in graph.likely.edges
            if confidence_of(edge) >= least and not (only_supported and edge.status == "suggested")
        )
        settings.setdefault(edges, []).append(f"{least}{only_supported}")
    advice = []
    for edges, filters in settings.items():
        shown = KCGraph(graph.kcs, edges)
        steps = [list(kcs) for _, kcs in groupby(shown.teaching_order(), shown.depth.__getitem__)]
        advice.append(_Advice(filters, _bottlenecks(shown, shares), steps))
    return advice


def _bottlenecks(graph: KCGraph, shares: Sequence[float | None]) -> list[tuple[int, int, int]]:
    rows = [
        (position, round(kc.students * (1 - share)), behind)
        for position, (kc, share, behind) in enumerate(zip(graph.kcs, shares, graph.leads_to, strict=True))
        if share is not None
    ]
    return sorted((row for row in rows if row[1] * row[2]), key=lambda row: -row[1] * row[2])[:_BOTTLENECKS]


def _script_data(graph: KCGraph, overview: Overview, skills: Sequence[_Skill]) -> dict[str, object]:
    """KCs and edges are in the order of the drawing's."""
    number = {edge: place for place, edge in enumerate(graph.edges)}
    return {
        "kcs": [{"id": skill.kc.id, "name": skill.kc.name, "facts": _facts(skill)} for skill in skills],
        "edges": [_edge_data(edge, graph) for edge in graph.edges],
        "strongest": [number[edge] for edge in edge_words.strongest_first(graph)],
        "doubtful": [number[edge] for edge in edge_words.most_doubtful_first(graph)],
        "start": (graph.likely.teaching_order() or [0])[0],
        "settled": [
            [*pair, verdict]
            for setting, verdict in (("required", "accept"), ("forbidden", "reject"))
            for pair in overview.settings.get(setting, ())
        ],
    }


def _edge_data(edge: Edge, graph: KCGraph) -> dict[str, object]:
    return {
        "from": graph.index[edge.prerequisite],
        "to": graph.index[edge.dependent],
        "status": edge.status,
        "kind": kind_of(edge),
        "confidence": confidence_of(edge),
        "grounds": edge_words.grounds(edge),
        "sources": [
            [SOURCE_NAMES[source], edge_words.source_words(added), added]
            for source, added in edge.sources.items()
        ],
        "facts": edge_words.evidence(edge, graph),
    }


def _facts(skill: _Skill) -> list[str]:
    kc = skill.kc
    if skill.mastered is None or skill.right is None:
        facts = [f"Fewer than {SMALLEST_GROUP} students answered it, so no figures are shown."]
    else:
        facts = [
            f"{percent(skill.mastered)} of the {kc.students:,} students who tried it have mastered it.",
            f"{percent(skill.right)} of their {counted(kc.answers, 'answer')} were right.",
        ]
    if kc.thin:
        facts.append("That is too little data to judge its prerequisites.")
    if kc.name != kc.id:
        facts.append(f"Its id is {kc.id}.")
    return facts
