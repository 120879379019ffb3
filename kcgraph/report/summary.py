"""The short text that ``learn`` prints."""

from kcgraph.graphs.graph import Edge, KCGraph
from kcgraph.report.edge_words import confidence_of, kind_of, runs_backward, strongest_first, what_was_found
from kcgraph.report.overview import (
    Overview,
    cautions,
    held_out_gain,
    how_it_searched,
    left_out,
    what_would_help,
)
from kcgraph.wording import counted, first_few, percent, printable

_SHOWN = 6
_TWINS = {"same skill": "These behave as one skill", "mutual": "These help each other both ways"}


def summarise(graph: KCGraph, overview: Overview) -> str:
    """What was read, what was found, and how far to trust it."""
    found = [what_was_found(graph), *_doubts(graph, overview), *_strongest(graph), *_twins(graph, overview)]
    trust = [held_out_gain(overview), *how_it_searched(overview)]
    if (failure := overview.model_use.get("failure")) and failure not in (
        overview.model_use["stopped"] or ""
    ):
        trust.append(f"The model's last failure: {failure.rstrip('.')}.")
    if thin := [kc.name for kc in graph.kcs if kc.thin]:
        trust.insert(0, f"Too little data to judge {counted(len(thin), 'KC')}: {first_few(thin, 5)}.")
    return "\n\n".join("\n".join(map(printable, lines)) for lines in (_read(graph, overview), found, trust))


def _read(graph: KCGraph, overview: Overview) -> list[str]:
    kind = "" if overview.format == "log" else f" (format: {overview.format})"
    return [
        f"Read {counted(overview.answers, 'answer')} by {counted(overview.students, 'student')} "
        f"on {counted(len(graph.kcs), 'KC')}{kind}.",
        *overview.notes,
        *left_out(overview.dropped),
    ]


def _doubts(graph: KCGraph, overview: Overview) -> list[str]:
    lines = cautions(overview, graph)
    if lines:
        remedies = (
            f"{what} ({how})" if how else what for what, how in what_would_help(overview, graph).items()
        )
        lines.append(f"What would help: {'; '.join(remedies)}.")
    if required := [edge for edge in graph.edges if edge.status == "required"]:
        shown = [_ends(edge, graph) for edge in required if edge.answers_support]
        count = f"The answers alone support {len(shown) or 'none'} of the {len(required):,} that you required"
        lines.insert(0, f"{count}: {first_few(shown, 3)}." if shown else f"{count}.")
    return lines


def _strongest(graph: KCGraph) -> list[str]:
    edges = strongest_first(graph.likely)[:_SHOWN]
    lines = ["The strongest (prerequisite -> what builds on it):"] if edges else []
    for edge in edges:
        lines += [f"  {_ends(edge, graph)}", f"      {_gist(edge)}"]
    return lines


def _ends(edge: Edge, graph: KCGraph) -> str:
    return f"{graph.name(edge.prerequisite)} -> {graph.name(edge.dependent)}"


def _gist(edge: Edge) -> str:
    parts = [
        "required" if edge.status == "required" else f"{kind_of(edge)}, confidence {confidence_of(edge)}%"
    ]
    if edge.rate_with is not None and edge.rate_without is not None:
        rates = f"{percent(edge.rate_with)} right with the prerequisite, {percent(edge.rate_without)} without"
        parts.append(f"{rates}, which speaks against it" if runs_backward(edge) else rates)
    parts.append(counted(edge.students, "student"))
    if not edge.direction_known:
        parts.append("direction unclear")
    return "; ".join(parts)


def _twins(graph: KCGraph, overview: Overview) -> list[str]:
    lines = []
    for relation, words in _TWINS.items():
        if pairs := [
            f"{graph.name(a)} / {graph.name(b)}" for a, b, kind in overview.twins if kind == relation
        ]:
            lines.append(f"{words}: {first_few(pairs, 3)}.")
    return lines
