"""The short text that ``learn`` prints."""

from pathlib import Path

from kcgraph.graphs.edge_list import EDGES_FILE
from kcgraph.graphs.graph import Edge, KCGraph
from kcgraph.graphs.words import chance, counted, first_few, percent, printable, strongest_first
from kcgraph.report import findings
from kcgraph.runs.folder import MASTERY_FILE, REPORT_FILE
from kcgraph.runs.record import Record

_SHOWN = 6


def summarise(record: Record, folder: Path | None) -> str:
    """What was read, what was found, how far to trust it, and where the files are."""
    graph, overview = record.graph, record.overview
    found = [findings.what_was_found(graph)]
    if overview.empty_reason:
        found.append(overview.empty_reason)
    trust = [findings.held_out_gain(overview), *findings.how_it_searched(overview)]
    if thin := [kc.name for kc in graph.kcs if kc.thin]:
        trust.insert(0, f"Too little data to judge {counted(len(thin), 'KC')}: {first_few(thin, 5)}.")
    paragraphs = [findings.what_was_read(record), found + _strongest(graph), trust]
    if folder is not None:
        tables = f"Beside it are {EDGES_FILE}, the graph, and {MASTERY_FILE}, each student's mastery."
        paragraphs.append([f"Open {folder / REPORT_FILE} to explore the map.", tables])
    return "\n\n".join("\n".join(map(printable, lines)) for lines in paragraphs)


def _strongest(graph: KCGraph) -> list[str]:
    edges = strongest_first(graph)[:_SHOWN]
    if not edges:
        return []
    lines = ["The strongest (prerequisite -> what builds on it):"]
    for edge in edges:
        lines += [
            f"  {graph.name(edge.prerequisite)} -> {graph.name(edge.dependent)}",
            f"      {_gist(edge)}",
        ]
    return lines


def _gist(edge: Edge) -> str:
    parts = [
        f"{edge.status}, confidence {chance(edge.confidence)}" if edge.status != "required" else "required"
    ]
    if edge.rate_with is not None and edge.rate_without is not None:
        parts.append(
            f"{percent(edge.rate_with)} right with the prerequisite, {percent(edge.rate_without)} without"
        )
    parts.append(counted(edge.students, "student"))
    if not edge.direction_known:
        parts.append("direction unclear")
    return "; ".join(parts)
