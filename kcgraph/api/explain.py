"""All the evidence on one pair of KCs."""

from __future__ import annotations

from kcgraph.errors import KcgraphError
from kcgraph.files import PathLike
from kcgraph.graphs.lookup import KCLookup
from kcgraph.review.dossier import Dossier
from kcgraph.review.explanation import Explanation
from kcgraph.run import Run


def explain(run: Run | PathLike, a: str | int, b: str | int) -> Explanation:
    """Why ``a`` is or is not a prerequisite of ``b`` on a run's map, with the evidence in both directions.

    Each KC is given by its id or its name. The two need not be joined by an edge.
    """
    run = Run.of(run)
    graph = run.kc_graph
    lookup = KCLookup(list(graph.index), {kc.id: kc.name for kc in graph.kcs})
    first, second = lookup.find(str(a)), lookup.find(str(b))
    if first == second:
        raise KcgraphError(f"Both are {graph.kcs[first].name!r}. Give two different KCs.")
    dossier = Dossier(run, (first, second))
    return Explanation(dossier.direction((first, second)), dossier.direction((second, first)), dossier.notes)
