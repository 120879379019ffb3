"""Edges in a teacher's words, for the terminal and the page alike."""

from kcgraph.graphs.graph import Edge, KCGraph, Status
from kcgraph.wording import chance, counted, percent

MEANINGS: dict[Status, str] = {
    "supported": "supported by the answers",
    "suggested": "only suggested",
    "required": "required by you",
}


def strongest_first(graph: KCGraph) -> list[Edge]:
    """Supported, then required, then suggested edges. Among the near certain, larger effects come first."""
    rank = {"supported": 0, "required": 1, "suggested": 2}

    def strength(edge: Edge) -> tuple[int, float, float]:
        effect = (edge.rate_with or 0) - (edge.rate_without or 0)
        return rank[edge.status], -min(edge.confidence, 0.95), -effect

    return sorted(graph.edges, key=strength)


def explain(edge: Edge, graph: KCGraph) -> list[str]:
    """Sentences on what stands behind an edge."""
    first, second = graph.name(edge.prerequisite), graph.name(edge.dependent)
    sentences = [_grounds(edge, first, second)]
    if edge.rate_with is not None and edge.rate_without is not None:
        sentences.append(
            f"With {first} mastered, {percent(edge.rate_with)} of answers on {second} were right. "
            f"Without it, {percent(edge.rate_without)} were."
        )
    sentences.append(f"{counted(edge.students, 'student')} answered both.")
    if not edge.direction_known:
        sentences.append("The data cannot tell which of the two comes first: the arrow is a best guess.")
    if edge.status != "required":
        sentences.append(
            f"The chance that this is a direct prerequisite, this way round, is {chance(edge.confidence)}."
        )
    if edge.recurrence is not None:
        sentences.append(f"It was found in {percent(edge.recurrence)} of the reruns on half of the students.")
    if edge.model_opinion is not None:
        view = "agrees" if edge.model_opinion > 0 else "disagrees" if edge.model_opinion < 0 else "is unsure"
        sentences.append(
            f"The language model {view} ({edge.model_opinion:+.1f}). {edge.model_reason}".strip()
        )
    return sentences


def _grounds(edge: Edge, first: str, second: str) -> str:
    if edge.status == "required":
        return "You required this edge, so it is there whatever the answers say."
    if edge.status == "supported":
        return f"The answers show that {second} builds on {first}."
    if edge.basis == "pathways":
        return (
            f"Students tend to reach {second} by way of {first}. That shows what is taught first, "
            "which may not be what is needed first. The answers do not confirm it."
        )
    if edge.basis == "model":
        return "A language model proposed this edge from the KCs' names. The answers do not confirm it."
    return "The answers point this way, but too weakly to rule out chance."
