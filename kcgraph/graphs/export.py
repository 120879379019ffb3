"""The graph in the formats of other tools. In each, a name stays text whatever it holds."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from kcgraph.wording import printable

if TYPE_CHECKING:
    from kcgraph.graphs.graph import KCGraph

FORMATS = {
    "graphml": (".graphml",),
    "dot": (".dot", ".gv"),
    "mermaid": (".mmd", ".mermaid"),
    "svg": (".svg",),
    "matrix": (".csv",),
}
"""Each with the endings of file names that choose it. ``--help`` lists them, so the writers import late."""

_DOT_STYLES = {"supported": "solid", "suggested": "dashed", "required": "bold"}
_MERMAID_ARROWS = {"supported": "-->", "suggested": "-.->", "required": "==>"}


def graphml(graph: KCGraph) -> str:
    """For Gephi, yEd, Cytoscape and networkx, with every field as an attribute."""
    import networkx as nx

    network = graph.to_networkx()
    for _, attributes in network.nodes(data=True):
        attributes["label"] = attributes["name"]
    if not any(kc.answers for kc in graph.kcs):
        # The graph is a bare edge list, so its counts and grounds are only the fields' defaults.
        for *_, attributes in [*network.nodes(data=True), *network.edges(data=True)]:
            for field in attributes.keys() - {"name", "label", "status", "confidence"}:
                del attributes[field]
    text = "\n".join(['<?xml version="1.0" encoding="UTF-8"?>', *nx.generate_graphml(network)])
    # XML has no way to write these characters.
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f]", "\ufffd", text) + "\n"


def dot(graph: KCGraph) -> str:
    """For Graphviz."""

    def quoted(text: str) -> str:
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'

    lines = ["digraph prerequisites {", "  node [shape=box, style=rounded];"]
    # Graphviz reads HTML entities in a label.
    lines += [
        f"  {quoted(kc.id)} [label={quoted(printable(kc.name).replace('&', '&amp;'))}];" for kc in graph.kcs
    ]
    lines += [
        f"  {quoted(edge.prerequisite)} -> {quoted(edge.dependent)} "
        f"[style={_DOT_STYLES[edge.status]}, status={edge.status}, confidence={edge.confidence}];"
        for edge in graph.edges
    ]
    return "\n".join([*lines, "}\n"])


def mermaid(graph: KCGraph) -> str:
    """For Markdown on GitHub and elsewhere."""
    lines = ["flowchart TD"]
    for position, kc in enumerate(graph.kcs):
        label = re.sub(r"[\"#$%&*:;<>\\`]", lambda mark: f"#{ord(mark[0])};", printable(kc.name))
        lines.append(f'  kc{position}["{label}"]')
    for edge, (first, second) in zip(graph.edges, graph.pairs, strict=True):
        lines.append(f"  kc{first} {_MERMAID_ARROWS[edge.status]} kc{second}")
    return "\n".join(lines) + "\n"


def matrix(graph: KCGraph) -> str:
    """CSV with a 1 where the row's KC is a prerequisite of the column's."""
    import numpy as np
    import polars as pl

    from kcgraph.files import guarded

    cells = np.zeros((len(graph.kcs), len(graph.kcs)), np.int8)
    for first, second in graph.pairs:
        cells[first, second] = 1
    ids = pl.select(guarded(pl.lit(pl.Series(list(graph.index), dtype=pl.String)))).to_series()
    # The header is written as a row, since a KC may itself be called prerequisite.
    header = pl.DataFrame([["prerequisite", *ids]], orient="row")
    rows = pl.DataFrame(cells).insert_column(0, ids.alias("id"))
    return header.write_csv(include_header=False) + rows.write_csv(include_header=False)


WRITERS: dict[str, Callable[[KCGraph], str]] = {
    "graphml": graphml,
    "dot": dot,
    "mermaid": mermaid,
    "matrix": matrix,
}
"""The formats that need only the graph. The drawing, which also shows mastery, is in ``svg``."""
