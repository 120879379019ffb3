"""Why the answers support no edge."""

from statistics import median

from kcgraph.data.log import Log
from kcgraph.data.sufficiency import AMPLE_STUDENTS
from kcgraph.graphs.graph import KCGraph

FEW_ANSWERS = 3
"""With fewer answers for each student and KC, mastery is hard to tell from luck."""


def empty_reason(log: Log, graph: KCGraph, refusal: str | None) -> str | None:
    """The likeliest reason, in a sentence or two. None where an edge is supported."""
    if any(edge.status == "supported" for edge in graph.edges):
        return None
    met = [kc for kc in graph.kcs if kc.students]
    students, answers = int(median(kc.students for kc in met)), median(kc.answers / kc.students for kc in met)
    if students < AMPLE_STUDENTS:
        return (
            f"The answers support no edge, and may be too few to show one: a typical KC was answered by "
            f"{students:,} students, and most prerequisites need about {AMPLE_STUDENTS}."
        )
    if refusal:
        return f"The answers support no edge. {refusal}"
    if answers < FEW_ANSWERS:
        return (
            f"The answers support no edge. A student gave only {answers:.1f} answers on a typical KC, "
            "which is too few to tell a missing skill from a slip."
        )
    rivals = "general ability, practice and the order of the course" if log.ordered else "general ability"
    return (
        f"The answers support no edge: beyond {rivals}, no KC goes clearly better with another mastered. "
        "There may be no prerequisites, or students may rarely have tried a KC without them."
    )
