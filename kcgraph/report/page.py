"""``report.html``: one file that works offline, and tells nothing of any one student.

The reader's notes are left out of it, because a note may name a student.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, product
from typing import Any

import polars as pl

from kcgraph.graphs.graph import KC, SMALLEST_GROUP, Edge, KCGraph
from kcgraph.graphs.tables import bottlenecks, state_counts
from kcgraph.report import edge_words
from kcgraph.report.edge_words import SOURCE_NAMES, confidence_of, kind_of
from kcgraph.report.layout import linked_parts
from kcgraph.report.overview import (
    Overview,
    cautions,
    held_out_gain,
    how_it_searched,
    left_out,
    what_would_help,
)
from kcgraph.report.privacy import shareable, shareable_shares
from kcgraph.report.rendering import render
from kcgraph.report.svg import draw
from kcgraph.wording import percent

_BOTTLENECKS = 8
_CONFIDENCE_STEP = 10


@dataclass(frozen=True)
class _Skill:
    """A KC with the figures that may be shown."""

    kc: KC
    mastered: float | None
    unknown: int
    """Students whose answers are too few to tell. The mastered share leaves them out."""
    right: float | None
    """The share of all its answers."""


@dataclass(frozen=True)
class _Advice:
    """What follows from the likely edges that some settings of the filters leave."""

    filters: list[str]
    """Each setting: the least confidence, and ``+`` if only supported and required edges are shown."""
    bottlenecks: list[tuple[int, int, int]]
    """A KC's position, the students who are weak in it, and the KCs that build on it."""
    strands: list[list[list[int]]]
    """The teaching order: for each connected part of the map, the KCs of each step."""


def report_page(
    graph: KCGraph,
    overview: Overview,
    mastery: pl.DataFrame,
    history: pl.DataFrame,
    transcript: Sequence[dict[str, Any]],
) -> str:
    """The whole page."""
    graph = shareable(graph)
    counts = state_counts(graph, mastery)
    shares = shareable_shares(counts)
    skills = _skills(graph, mastery, shares, counts["unknown"])
    guesses = len(graph.edges) - len(graph.likely.edges)
    return render(
        "report.html",
        graph=graph,
        overview=overview,
        skills=skills,
        guesses=guesses,
        words=edge_words,
        smallest_group=SMALLEST_GROUP,
        threshold=percent(overview.settings.get("threshold", 0.5)),
        confidence_step=_CONFIDENCE_STEP,
        cautions=cautions(overview, graph),
        remedies=what_would_help(overview, graph),
        likely_map=draw(graph.likely, shares),
        whole_map=draw(graph, shares) if guesses else "",
        advice=_advice(graph, counts, shares),
        checks=[*left_out(overview.dropped), held_out_gain(overview)],
        search=how_it_searched(overview),
        history=history.filter(pl.all_horizontal(pl.selectors.float().is_finite())).to_dict(as_series=False),
        decisions=[line for line in transcript if "decision" in line],
        data=_script_data(graph, overview, skills),
    )


def _skills(
    graph: KCGraph, mastery: pl.DataFrame, shares: Sequence[float | None], unknowns: pl.Series
) -> list[_Skill]:
    answers = pl.col("answers")
    right = dict(mastery.group_by("kc").agg(answers.dot("success_rate") / answers.sum()).iter_rows())
    return [
        _Skill(kc, share, unknown, right.get(kc.id) if kc.students else None)
        for kc, share, unknown in zip(graph.kcs, shares, unknowns, strict=True)
    ]


def _advice(graph: KCGraph, counts: pl.DataFrame, shares: Sequence[float | None]) -> list[_Advice]:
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
        worst = bottlenecks(shown, counts).select("kc", "weak", "leads_to").iter_rows()
        rows = [
            (graph.index[kc], weak, behind)
            for kc, weak, behind in worst
            if shares[graph.index[kc]] is not None
        ]
        advice.append(_Advice(filters, rows[:_BOTTLENECKS], _strands(shown.likely)))
    return advice


def _strands(graph: KCGraph) -> list[list[list[int]]]:
    """Parts that no edge joins are kept apart, or every topic's first KC would stand in one first step."""
    place = {kc: at for at, kc in enumerate(graph.teaching_order())}
    parts = [sorted(part, key=place.__getitem__) for part in linked_parts(graph)]
    return [[list(kcs) for _, kcs in groupby(part, graph.depth.__getitem__)] for part in parts]


def _script_data(graph: KCGraph, overview: Overview, skills: Sequence[_Skill]) -> dict[str, object]:
    """KCs and edges are in the order of the drawing's."""
    number = {edge: place for place, edge in enumerate(graph.edges)}
    return {
        "kcs": [{"id": skill.kc.id, "name": skill.kc.name, "facts": _facts(skill)} for skill in skills],
        "edges": [_edge_data(edge, graph) for edge in graph.edges],
        "strongest": [number[edge] for edge in edge_words.strongest_first(graph)],
        "doubtful": [number[edge] for edge in edge_words.most_doubtful_first(graph)],
        "start": next((strand[0][0] for strand in _strands(graph.likely) or _strands(graph)), 0),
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
    if skill.right is None:
        facts = [f"Fewer than {SMALLEST_GROUP} students answered it, so no figures are shown."]
    else:
        facts = [
            f"{kc.students:,} students gave {kc.answers:,} answers, and {percent(skill.right)} were right."
        ]
        if skill.mastered is None:
            facts.append("Too few gave enough answers to tell who has mastered it.")
        elif skill.unknown:
            facts.append(
                f"For {skill.unknown:,} of them the answers are too few to tell. "
                f"Of the others, {percent(skill.mastered)} have mastered it."
            )
        else:
            facts.append(f"{percent(skill.mastered)} of the students have mastered it.")
    if kc.thin:
        facts.append("There is too little data to judge its prerequisites.")
    if kc.name != kc.id:
        facts.append(f"Its id is {kc.id}.")
    return facts
