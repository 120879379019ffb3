"""What a run holds on one pair of KCs, gathered for ``explain``."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import networkx as nx
import polars as pl

from kcgraph.arrays import Pair
from kcgraph.data.sufficiency import THIN_STUDENTS
from kcgraph.graphs.graph import SOURCES, Edge, Source
from kcgraph.report.edge_words import confidence_of, evidence, grounds, source_words
from kcgraph.review.explanation import Direction, SourceEvidence, Standing
from kcgraph.review.pairs import KEY, AnswerEvidence, answer_evidence
from kcgraph.review.rates import SuccessRates
from kcgraph.review.verdict import Finding, Reviewer
from kcgraph.run import Run
from kcgraph.wording import chance, percent

_LITTLE_WEIGHT = 0.3
_MOST_GUESSES = 4
"""A longer path with guesses in it joins almost any two KCs, and tells nothing."""
_CLEAR = 1.0
"""Log odds that make a clear difference."""
_SILENCES: dict[Source, str] = {
    "answers": "silent: too few students",
    "pathways": "silent: the log shows none",
    "names": "silent: they are codes",
    "prior": "none was given",
    "model": "none was asked",
}
_UNDIRECTED = "The data cannot tell which of the two comes first."
_OUTRANKED = (
    "It gave way to likelier arrows: with them it would make a shortcut or a long loop, or give the skill "
    "too many prerequisites."
)
_OLDER_RUN = (
    "This run is from an older kcgraph, which kept no evidence by source and none on pairs off the map. "
    "Learn again to see it all."
)
_NOT_KEPT = (
    "A run of so many skills keeps the evidence on each one's likeliest pairs, and this is not among them."
)


class Dossier:
    """Both directions of one pair in a run."""

    def __init__(self, run: Run, pair: Pair) -> None:
        graph, overview = run.kc_graph, run.overview
        self._graph, self._overview, self._ids = graph, overview, list(graph.index)
        self._edges = dict(zip(graph.pairs, graph.edges, strict=True))
        self._rows: dict[Pair, dict[str, Any]] = {}
        if run.pairs is None:
            answers = {
                edge: AnswerEvidence(True, own.direction_known)
                for edge, own in self._edges.items()
                if own.status == "supported"
            }
        else:
            is_own = pl.all_horizontal(pl.col(KEY).to_physical().is_in(pair))
            answers = answer_evidence(run.pairs.filter(is_own | pl.col("supported")))
            own_rows = run.pairs.filter(is_own).with_columns(pl.col(KEY).to_physical())
            self._rows = own_rows.rows_by_key(KEY, named=True, unique=True)
        twins = {(graph.index[first], graph.index[second]): kind for first, second, kind in overview.twins}
        rates = SuccessRates.of_mastery(run.mastery, self._ids, overview.settings["threshold"])
        self._reviewer = Reviewer(self._ids, answers, twins, rates)
        self.notes = [_OLDER_RUN] if run.pairs is None else [] if self._rows else [_NOT_KEPT]

    def direction(self, pair: Pair) -> Direction:
        """The case for and against one edge."""
        finding, edge = self._reviewer.finding(pair), self._edges.get(pair)
        standing, why = self._on_map(edge) if edge else self._off_map(pair, finding)
        return Direction(
            names=(self._graph.kcs[pair[0]].name, self._graph.kcs[pair[1]].name),
            edge=edge,
            standing=standing,
            why=why,
            path=[] if edge else [self._ids[kc] for kc in self._path(pair) or self._path(pair[::-1])],
            confidence=edge.confidence if edge else self._number(pair, "chance"),
            sources={source: self._source(source, pair, finding) for source in SOURCES if self._rows},
            finding=finding,
        )

    def _on_map(self, edge: Edge) -> tuple[Standing, str]:
        doubts = [] if edge.direction_known else [_UNDIRECTED]
        # An older run has no table of sources, so what its report says stands here instead.
        sentences = [grounds(edge), *(doubts if self._rows else evidence(edge, self._graph))]
        return "required" if edge.status == "required" else "edge", " ".join(sentences)

    def _off_map(self, pair: Pair, finding: Finding) -> tuple[Standing, str]:
        """The first reason that holds."""
        reverse = pair[::-1]
        if [finding.prerequisite, finding.dependent] in self._overview.settings.get("forbidden", ()):
            return "forbidden", "You ruled it out."
        if rival := self._edges.get(reverse):
            return _lost_to(rival)
        if twinship := self._reviewer.twinship(pair):
            return "twins", f"Neither comes first: {twinship}."
        confidence, bar = self._number(pair, "chance"), self._overview.settings.get("bar", 1.0)
        odds = ""
        if confidence is not None:
            odds = f" Its chance as a direct arrow is {chance(confidence)}; one needs over {chance(bar)}."
        if path := self._path(pair):
            return "implied", f"A path already implies it: {self._route(path)}.{odds}"
        if path := self._path(reverse):
            return "cycle", f"It would close a loop with {self._route(path)}.{odds}"
        if (confidence or 0) > bar:
            return "outranked", _OUTRANKED + odds
        if (finding.students or 0) < THIN_STUDENTS:
            return "too few students", f"Too few students answered both, and nothing makes up for it.{odds}"
        return "under the bar", f"The evidence is too weak.{odds}"

    def _path(self, pair: Pair) -> list[int]:
        """The shortest path of likely edges from the first KC to the second, or else a short one of any."""
        for graph, most_edges in ((self._graph.likely, None), (self._graph, _MOST_GUESSES)):
            if path := nx.single_source_shortest_path(graph.digraph, pair[0], most_edges).get(pair[1]):
                return path
        return []

    def _route(self, path: list[int]) -> str:
        route = " -> ".join(self._graph.kcs[kc].name for kc in path)
        is_likely = nx.is_path(self._graph.likely.digraph, path)
        return route if is_likely else f"{route} (part of which is only a guess)"

    def _number(self, pair: Pair, column: str) -> float | None:
        value = self._rows.get(pair, {}).get(column)
        return None if value is None else round(value, 3)

    def _source(self, source: Source, pair: Pair, finding: Finding) -> SourceEvidence:
        added, to_reverse = (self._number(way, f"from_{source}") for way in (pair, pair[::-1]))
        if added is None or to_reverse is None or (source == "answers" and finding.students is None):
            return SourceEvidence(_SILENCES[source])
        says, row = source_words(added), self._rows[pair]
        weight = max(self._overview.weights[source])
        if source == "answers" and row["supported"]:
            return SourceEvidence("they show it", added, weight)
        if added > 0 and to_reverse > added + _CLEAR:
            says = "for a link, but not this way"
        remark = "trusted little here" if weight < _LITTLE_WEIGHT else ""
        if source == "answers" and added < -_CLEAR < row["log_bayes_factor"]:
            says, remark = "little on this pair", "and few links at all"
        if source == "model":
            remark = ", ".join(filter(None, [_model_words(row), remark]))
        reason = row["model_reason"] if source == "model" else None
        return SourceEvidence(f"{says} ({remark})" if remark else says, added, weight, reason or "")


def _lost_to(reverse: Edge) -> tuple[Standing, str]:
    if reverse.status == "required":
        return "reverse required", "You required the opposite arrow."
    why = f"The map has the opposite arrow instead, with a chance of {confidence_of(reverse)}%."
    return "reverse won", why if reverse.direction_known else f"{why} {_UNDIRECTED}"


def _model_words(row: Mapping[str, Any]) -> str:
    if row["model_confidence"] is not None:
        return f"it said {percent(row['model_confidence'])}"
    return "it passed over it" if row["model_shown"] else "not asked"
