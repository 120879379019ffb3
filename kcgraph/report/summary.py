"""The short text that ``learn`` prints."""

from kcgraph.graphs.graph import Edge, KCGraph
from kcgraph.report.edge_words import strongest_first
from kcgraph.report.overview import Overview, held_out_gain, how_it_searched, what_was_found, what_was_read
from kcgraph.wording import chance, counted, first_few, percent, printable

_SHOWN = 6


def summarise(graph: KCGraph, overview: Overview) -> str:
    """What was read, what was found, and how far to trust it."""
    found = [what_was_found(graph)]
    if overview.empty_reason:
        found.append(overview.empty_reason)
    trust = [held_out_gain(overview), *how_it_searched(overview)]
    if thin := [kc.name for kc in graph.kcs if kc.thin]:
        trust.insert(0, f"Too little data to judge {counted(len(thin), 'KC')}: {first_few(thin, 5)}.")
    paragraphs = [what_was_read(overview, graph), found + _strongest(graph), trust]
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
