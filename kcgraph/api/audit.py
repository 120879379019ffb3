"""Test an existing curriculum map against students' answers."""

from __future__ import annotations

from typing import Unpack

import networkx as nx

from kcgraph.api.guards import check_not_negative, check_output_file
from kcgraph.arrays import Pair
from kcgraph.data.log import Log
from kcgraph.data.read import LogOptions, LogSource, log_files, read_log
from kcgraph.data.sufficiency import require_enough
from kcgraph.errors import KcgraphError
from kcgraph.evidence.audit import Audit, Auditor, Finding
from kcgraph.evidence.effects import effects_and_mastery
from kcgraph.files import PathLike, write_csv
from kcgraph.graphs.constraints import Constraints
from kcgraph.graphs.edge_list import EdgeList, EdgeSource, ListedEdge, read_edges
from kcgraph.graphs.lookup import KCLookup
from kcgraph.inference import Job, infer
from kcgraph.progress import Progress, silent
from kcgraph.workers import open_workers


def audit(
    log: LogSource,
    graph: EdgeSource,
    out: PathLike | None = None,
    *,
    seed: int = 0,
    progress: Progress = silent,
    **options: Unpack[LogOptions],
) -> Audit:
    """Say of each edge of ``graph`` whether the answers support it, point the other way or cannot tell.

    The edges that the answers show and the map lacks follow. ``out`` is a CSV file for all findings.
    """
    check_not_negative(seed=seed)
    check_output_file(out, [*([] if isinstance(log, Log) else log_files(log)), graph, options.get("qmatrix")])
    mapped = read_edges(graph)
    progress("Reading the answers")
    answers = read_log(log, **options)
    require_enough(answers)
    located = _locate(mapped, answers)
    pairs = list(dict.fromkeys(place for place in located.values() if not isinstance(place, str)))

    with open_workers(None) as workers:
        job = Job(answers, answers.kcs, None, Constraints(include=tuple(pairs)), seed)
        shown = infer(job, workers, progress=progress).loss.answers
        lacking = _lacking(
            [pair for pair, support in shown.supported.items() if support.direction_known], pairs
        )
        effects, _ = effects_and_mastery(answers, None, pairs + lacking, workers)

    auditor = Auditor(shown)
    findings = []
    for edge, place in located.items():
        if isinstance(place, str):
            findings.append(Finding(edge.prerequisite, edge.dependent, "cannot tell", place))
        else:
            verdict, reason = auditor.judge(place, effects[place].students)
            findings.append(
                Finding(edge.prerequisite, edge.dependent, verdict, reason, **vars(effects[place]))
            )
    findings += [
        Finding(answers.kcs[a], answers.kcs[b], "missing", "a direct prerequisite", **vars(effects[a, b]))
        for a, b in lacking
    ]
    result = Audit(tuple(findings), dict(answers.kc_names))
    if out is not None:
        write_csv(result.edges, out)
    return result


def _locate(mapped: EdgeList, log: Log) -> dict[ListedEdge, Pair | str]:
    """Each edge as KC indices, or why it has none: a map often covers more than a log does."""
    lookup = KCLookup(log.kcs, log.kc_names)
    located: dict[ListedEdge, Pair | str] = {}
    for edge in mapped.edges:
        try:
            pair = lookup.find(edge.prerequisite), lookup.find(edge.dependent)
        except KcgraphError as error:
            located[edge] = f"in the log, {error}".strip()
        else:
            located[edge] = pair if pair[0] != pair[1] else "a KC cannot be its own prerequisite"
    if located and all(isinstance(place, str) for place in located.values()):
        edge, reason = next(iter(located.items()))
        raise KcgraphError(f"No edge of the map joins two KCs of the log. {edge.where}: {reason}")
    return located


def _lacking(learned: list[Pair], mapped: list[Pair]) -> list[Pair]:
    """The learned edges that no path of the map implies, and that it does not have reversed."""
    graph = nx.DiGraph(mapped)
    graph.add_nodes_from(kc for pair in learned for kc in pair)
    return [(a, b) for a, b in learned if not graph.has_edge(b, a) and not nx.has_path(graph, a, b)]
