"""The teacher's map, on the KCs of a log."""

from dataclasses import replace
from difflib import get_close_matches

import networkx as nx
import numpy as np

from kcgraph.data.log import Log
from kcgraph.errors import KcgraphError
from kcgraph.graphs.edge_list import EdgeList, EdgeSource, ListedEdge, read_edges
from kcgraph.graphs.graph import KC, LIKELY, KCGraph
from kcgraph.graphs.lookup import KCLookup
from kcgraph.wording import counted, first_few, listed, percent

_HOW_TO_GET_A_MAP = (
    "Write one in a spreadsheet with the columns prerequisite and dependent, have one drafted with "
    "`kcgraph draft`, or learn one from a larger log with `kcgraph learn`. Then add `--map FILE`."
)
_NAMES_SHOWN = 6


def read_curriculum(source: EdgeSource | None, log: Log) -> tuple[KCGraph, list[str]]:
    """The log's and the map's KCs in teaching order, with the likely edges; and warnings for the teacher."""
    given = EdgeList(()) if source is None else read_edges(source, {*log.kcs, *log.kc_names.values()})
    ids = _ids_in(log, given)
    edges: dict[tuple[str, str], ListedEdge] = {}
    for edge in filter(_is_likely, given.edges):
        pair = ids[edge.prerequisite], ids[edge.dependent]
        edges.setdefault(pair, replace(edge, prerequisite=pair[0], dependent=pair[1]))
    names = {kc: kc for kc in (*log.kcs, *ids.values())}
    names |= {ids[kc]: name for kc, name in given.names.items() if name != kc}
    graph = EdgeList(tuple(edges.values()), names | dict(log.kc_names)).as_graph()
    kcs = _in_teaching_order(graph, log)
    if edges:
        return KCGraph(kcs, graph.edges), _left_off(graph, log, set(ids.values()))
    cause = "There is no map of which skills build on which"
    if source is not None:
        cause = f"The map has no prerequisite that is at least {percent(LIKELY)} likely"
    return KCGraph(kcs, ()), [f"{cause}, so each skill is judged on its own. {_HOW_TO_GET_A_MAP}"]


def _is_likely(edge: ListedEdge) -> bool:
    return edge.status == "required" or edge.confidence is None or edge.confidence >= LIKELY


def _ids_in(log: Log, given: EdgeList) -> dict[str, str]:
    """For each KC of the map, its id in the log, or else one spelling of its own."""
    located = given.located(KCLookup(log.kcs, log.kc_names))
    if given.edges and not located:
        raise KcgraphError(
            f"The map has none of the quizzes' skills. It has {listed(given.kcs, 3)}, and they have "
            f"{listed(log.kcs, 3)}. Spell them alike, or give the questions' skills with --qmatrix."
        )
    spellings: dict[str, str] = {}
    return {
        kc: log.kcs[located[kc]] if kc in located else spellings.setdefault(kc.casefold(), kc)
        for kc in given.kcs
    }


def _in_teaching_order(graph: KCGraph, log: Log) -> tuple[KC, ...]:
    """Prerequisites first, and otherwise as they come in the files."""
    first_row = np.full(len(log.kcs), log.row.max())
    np.minimum.at(first_row, log.tag_kc, log.row[log.tag_answer])
    rows = dict(zip(log.kcs, first_row.tolist(), strict=True))
    order = nx.lexicographical_topological_sort(graph.digraph, lambda kc: rows.get(graph.kcs[kc].id, -1))
    return tuple(graph.kcs[kc] for kc in order)


def _left_off(graph: KCGraph, log: Log, mapped: set[str]) -> list[str]:
    """A warning about the quizzed KCs that the map lacks, which are often only spelled another way."""
    lacking = [graph.name(kc) for kc in log.kcs if kc not in mapped]
    if not lacking:
        return []
    unquizzed = sorted(graph.name(kc) for kc in mapped.difference(log.kcs))
    for at, name in enumerate(lacking[:_NAMES_SHOWN]):
        if close := get_close_matches(name, unquizzed, 1, cutoff=0.85):
            lacking[at] += f" (is it the map's {close[0]!r}?)"
    return [
        f"The map links nothing to {counted(len(lacking), 'quizzed skill')}: "
        f"{first_few(lacking, _NAMES_SHOWN)}."
    ]
