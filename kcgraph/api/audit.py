"""Test an existing curriculum map against students' answers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

import networkx as nx
import numpy as np

from kcgraph.arrays import Pair
from kcgraph.data.log import Log
from kcgraph.data.read import LogOptions, LogSource, read_log
from kcgraph.data.sufficiency import require_enough
from kcgraph.errors import KcgraphError, check_not_negative
from kcgraph.evidence.answers.findings import Findings
from kcgraph.evidence.answers.study import study
from kcgraph.files import OutputFile, PathLike
from kcgraph.graphs.dag import digraph
from kcgraph.graphs.edge_list import EdgeList, EdgeSource, ListedEdge, read_edges
from kcgraph.graphs.lookup import KCLookup
from kcgraph.kt.registry import MASTERED, check_threshold
from kcgraph.kt.tracer import FitOptions
from kcgraph.progress import Progress, silent
from kcgraph.review.audit import Audit
from kcgraph.review.pairs import answer_evidence, answer_table
from kcgraph.review.rates import SuccessRates
from kcgraph.review.verdict import Finding, Reviewer
from kcgraph.workers import open_workers


def audit(
    log: LogSource,
    graph: EdgeSource,
    out: PathLike | None = None,
    *,
    threshold: float = MASTERED,
    seed: int = 0,
    progress: Progress = silent,
    **options: Unpack[LogOptions],
) -> Audit:
    """Say of each edge of ``graph`` whether the answers support it, point the other way or cannot tell.

    The edges that the answers show and the map lacks follow. ``out`` is a CSV file for all findings.
    """
    check_not_negative(seed=seed)
    check_threshold(threshold)
    output = OutputFile(out, "audit", [log, graph, *options.values()])
    progress("Reading the answers")
    answers = read_log(log, **options)
    require_enough(answers)
    located = _locate(read_edges(graph, {*answers.kcs, *answers.kc_names.values()}), answers)
    pairs = [place for place in located.values() if not isinstance(place, str)]
    with open_workers(None) as workers:
        shown = study(answers, (), FitOptions(seed, progress=progress), workers).findings
    reviewer = _reviewer(answers, shown, pairs, threshold)

    findings = [
        Finding(prerequisite=edge.prerequisite, dependent=edge.dependent, verdict="cannot tell", reason=place)
        if isinstance(place, str)
        else replace(reviewer.finding(place), prerequisite=edge.prerequisite, dependent=edge.dependent)
        for edge, place in located.items()
    ]
    findings += [
        replace(reviewer.finding(pair), verdict="missing") for pair in _lacking(reviewer.shown, pairs)
    ]
    result = Audit(tuple(findings), dict(answers.kc_names))
    output.write(result.edges)
    return result


def _locate(mapped: EdgeList, log: Log) -> dict[ListedEdge, Pair | str]:
    """Each edge as KC indices, or why it has none: a map often covers more than a log does."""
    lookup = KCLookup(log.kcs, log.kc_names)
    known = mapped.located(lookup)
    located: dict[ListedEdge, Pair | str] = {}
    for edge in mapped.edges:
        try:
            first, second = (
                known[kc] if kc in known else lookup.find(kc) for kc in (edge.prerequisite, edge.dependent)
            )
        except KcgraphError as error:
            located[edge] = f"in the log, {error}".strip()
        else:
            located[edge] = (first, second) if first != second else "a skill cannot be its own prerequisite"
    if located and all(isinstance(place, str) for place in located.values()):
        edge, reason = next(iter(located.items()))
        raise KcgraphError(f"No edge of the map joins two KCs of the log. {edge.where}: {reason}")
    return located


def _reviewer(log: Log, findings: Findings, pairs: Sequence[Pair], threshold: float) -> Reviewer:
    kept = np.zeros(findings.log_odds.shape, bool)
    for pair in (*pairs, *findings.supported):
        kept[pair] = True
    evidence = answer_evidence(answer_table(findings, log.kcs, kept | kept.T))
    return Reviewer(log.kcs, evidence, findings.twins, SuccessRates.of_log(log, threshold))


def _lacking(shown: nx.DiGraph, mapped: Sequence[Pair]) -> list[Pair]:
    """The edges shown that no path of the map implies, and that it does not have reversed."""
    graph = digraph(len(shown), mapped)
    return [(a, b) for a, b in shown.edges if not graph.has_edge(b, a) and not nx.has_path(graph, a, b)]
