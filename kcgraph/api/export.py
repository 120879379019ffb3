"""Write a graph for another tool."""

import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from kcgraph.data.limits import MAX_KCS
from kcgraph.errors import KcgraphError
from kcgraph.files import OutputFile, PathLike
from kcgraph.graphs.edge_list import EdgeSource, read_edges
from kcgraph.graphs.export import FORMATS, WRITERS
from kcgraph.graphs.graph import chosen_statuses
from kcgraph.graphs.tables import state_counts
from kcgraph.report.privacy import shareable_shares
from kcgraph.report.svg import draw
from kcgraph.run import Run
from kcgraph.wording import counted


@dataclass(frozen=True)
class Export:
    """A graph in another tool's format."""

    text: str
    format: str
    kcs: int
    edges: int
    path: Path | None

    def summary(self) -> str:
        """What was exported, and where to."""
        place = f" to {self.path}" if self.path else ""
        return (
            f"Exported {counted(self.kcs, 'KC')} and {counted(self.edges, 'edge')} as {self.format}{place}."
        )


def export(
    source: EdgeSource,
    out: PathLike | None = None,
    *,
    format: str | None = None,
    status: str | Collection[str] = (),
) -> Export:
    """A run, or any edge list, as ``graphml``, ``dot``, ``mermaid``, ``svg`` or ``matrix``.

    It is written to ``out`` if that is given, whose ending then stands in for ``format``. With ``status``,
    only edges of these statuses are kept.
    """
    path = None if out is None else Path(out)
    format, statuses = _format(format, path), chosen_statuses(status)
    output = OutputFile(out, "export", inputs=[source])
    if isinstance(source, Run) or (isinstance(source, str | os.PathLike) and Path(source).is_dir()):
        run = Run.of(source)
        graph = run.kc_graph
        shares = shareable_shares(state_counts(graph, run.mastery)) if format == "svg" else None
    else:
        graph, shares = read_edges(source).as_graph(), None
    if format in ("matrix", "svg") and len(graph.kcs) > MAX_KCS:
        raise KcgraphError(
            f"The map has {len(graph.kcs):,} KCs, and the limit for {format} is {MAX_KCS:,}. "
            "Choose graphml, dot or mermaid."
        )
    if statuses:
        graph = replace(graph, edges=tuple(edge for edge in graph.edges if edge.status in statuses))
    text = draw(graph, shares) if format == "svg" else WRITERS[format](graph)
    output.write(text)
    return Export(text, format, len(graph.kcs), len(graph.edges), path)


def _format(format: str | None, path: Path | None) -> str:
    ending = path.suffix.lower() if path else ""
    format = format or next((name for name, endings in FORMATS.items() if ending in endings), "")
    if format.lower() not in FORMATS:
        endings = ", ".join(endings[0] for endings in FORMATS.values())
        problem = f"There is no format {format!r}" if format else "No format is given"
        raise KcgraphError(
            f"{problem}. Choose --format from {', '.join(FORMATS)}, or end --out in {endings}."
        )
    return format.lower()
