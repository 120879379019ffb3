"""Edges in a teacher's words, for the terminal and the page alike."""

from collections import Counter
from typing import Literal

from kcgraph.graphs.graph import SMALLEST_GROUP, Edge, KCGraph, Source
from kcgraph.wording import counted, percent

Kind = Literal["supported", "required", "likely", "guess"]

MEANINGS: dict[Kind, str] = {
    "supported": "supported by the answers",
    "required": "required by you",
    "likely": "likely but not shown by the answers alone",
    "guess": "a guess: under 50% confidence",
}
SOURCE_NAMES: dict[Source, str] = {
    "answers": "Right and wrong answers",
    "pathways": "The order students work in",
    "names": "The skills' names",
    "prior": "Your rough map",
    "model": "The language model",
}

_STRENGTHS = ((2.5, "strongly "), (1.0, ""), (0.2, "a little "))
"""The least log odds that each word stands for."""


def kind_of(edge: Edge) -> Kind:
    """How far a reader may rely on the edge."""
    if not edge.likely:
        return "guess"
    return "likely" if edge.status == "suggested" else edge.status


def confidence_of(edge: Edge) -> int:
    """The percentage that is shown and filtered on. Rounding makes no guess likely, and nothing certain."""
    if edge.status == "required":
        return 100
    return max(1, min(round(100 * edge.confidence), 99 if edge.likely else 49))


def strongest_first(graph: KCGraph) -> list[Edge]:
    """By kind, then confidence, then effect among the near certain. Rates that run backward come last."""

    def strength(edge: Edge) -> tuple[bool, int, float, float]:
        effect = (edge.rate_with or 0) - (edge.rate_without or 0)
        return runs_backward(edge), list(MEANINGS).index(kind_of(edge)), -min(edge.confidence, 0.95), -effect

    return sorted(graph.edges, key=strength)


def most_doubtful_first(graph: KCGraph) -> list[Edge]:
    """Nearest to an even chance first, since a verdict on such an edge tells the most."""
    return sorted(graph.edges, key=lambda edge: abs(confidence_of(edge) - 50))


def what_was_found(graph: KCGraph) -> str:
    """The number of edges of each kind."""
    counts = Counter(map(kind_of, graph.edges))
    guesses = counts.pop("guess", 0)
    parts = [f"{counts[kind]:,} {meaning}" for kind, meaning in MEANINGS.items() if counts[kind]]
    found = f"Found {counted(counts.total(), 'prerequisite')}"
    if not counts:
        found = "Found no likely prerequisites." if guesses else "Found no prerequisites."
    elif len(counts) == 1:
        found += f", {'all ' if counts.total() > 1 else ''}{MEANINGS[next(iter(counts))]}."
    else:
        found += f": {', '.join(parts)}."
    if guesses:
        found += " There is 1 guess," if guesses == 1 else f" There are {guesses:,} guesses,"
        found += " on which no advice rests."
    return found


def grounds(edge: Edge) -> str:
    """Why the edge is on the map, and how sure it is."""
    if edge.status == "required":
        if edge.answers_support:
            return "You required it, and the answers alone support it too."
        return "You required it. The answers alone do not show it, which does not make it wrong."
    chance = f"The chance that it is a direct prerequisite, this way round, is {confidence_of(edge)}%."
    if not edge.likely:
        linked = (
            "The answers link the two skills, but this arrow is" if edge.status == "supported" else "It is"
        )
        return f"{linked} only a guess, so no advice rests on it. {chance}"
    if edge.status == "supported":
        return f"The answers alone show it. {chance}"
    return f"The evidence points to it, but the answers alone do not show it. {chance}"


def source_words(log_odds: float) -> str:
    """What a source that added this much says of an edge."""
    for least, adverb in _STRENGTHS:
        if abs(log_odds) >= least:
            return adverb + ("for" if log_odds > 0 else "against")
    return "neither way"


def runs_backward(edge: Edge) -> bool:
    """Whether the rates that are shown are no higher with the prerequisite than without."""
    if edge.rate_with is None or edge.rate_without is None:
        return False
    return round(edge.rate_with, 2) <= round(edge.rate_without, 2)


def evidence(edge: Edge, graph: KCGraph) -> list[str]:
    """Sentences on what was measured of an edge."""
    sentences = _rates(edge, graph.name(edge.prerequisite), graph.name(edge.dependent))
    if not edge.direction_known:
        sentences.append("The data cannot tell which of the two comes first, so the arrow may be backward.")
    if edge.basis == "pathways":
        sentences.append("It rests most on what is taught first, which may not be what is needed first.")
    if edge.recurrence is not None:
        sentences.append(f"It was found in {percent(edge.recurrence)} of the reruns on half of the students.")
    if edge.model_opinion is not None:
        view = "agrees" if edge.model_opinion > 0 else "disagrees" if edge.model_opinion < 0 else "is unsure"
        sentences.append(f"The language model {view}. {edge.model_reason}".strip())
    return sentences


def _rates(edge: Edge, first: str, second: str) -> list[str]:
    if edge.students < SMALLEST_GROUP:
        return [f"Fewer than {SMALLEST_GROUP} students answered both skills, so no rates are shown."]
    both = f"{counted(edge.students, 'student')} answered both skills."
    if edge.rate_with is None or edge.rate_without is None:
        return [f"{both} Too few tried the second with the first mastered, or without it, to compare rates."]
    sentences = [
        f"{both} With {first} mastered, {percent(edge.rate_with)} of answers on {second} were right. "
        f"Without it, {percent(edge.rate_without)} were."
    ]
    if runs_backward(edge):
        sentences.append(
            "These rates do not run the way that a prerequisite's should. They compare different students at "
            "different times, so they can mislead, but they are a reason to doubt the arrow."
        )
    return sentences
