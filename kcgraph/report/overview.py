"""The overview of a run, and the sentences on it that are shared by the terminal's summary and the page."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from kcgraph.evidence.held_out import HeldOut
from kcgraph.graphs.graph import SMALLEST_GROUP, KCGraph
from kcgraph.wording import counted

_FEW_STUDENTS = 100


@dataclass(frozen=True)
class Overview:
    """What was read, how the search went, and with what settings."""

    format: str
    students: int
    answers: int
    ordered: bool
    dropped: dict[str, int]
    notes: list[str]
    """Sentences on how the input was read."""
    stop: str
    """Why the search ended: ``converged`` or ``budget``."""
    generations: int
    evaluations: int
    loss: float
    held_out: HeldOut | None
    """None where there were too few students to hold some out."""
    empty_reason: str | None
    """Why no edge is supported, where none is."""
    model_use: dict[str, Any]
    """``backend``, ``calls``, ``input_tokens``, ``output_tokens``, ``reused``, ``fallbacks``, ``failure``
    (the last one's cause) and ``stopped`` (why the model was no longer called). The last two may be None."""
    settings: dict[str, Any]
    provenance: dict[str, Any]
    """The version of kcgraph and a digest of the answers."""
    twins: list[list[str]] = field(default_factory=list)
    """Two KC ids, then ``same skill`` if they behave as one, or ``mutual`` if each helps the other."""
    weights: dict[str, list[float]] = field(default_factory=dict)
    """How far each source was trusted: on which pairs are linked, and on which way round."""


def left_out(dropped: Mapping[str, int]) -> list[str]:
    """A sentence for each reason that rows were dropped."""
    return [f"Left out {counted(rows, 'row')}: {why}." for why, rows in dropped.items()]


def cautions(overview: Overview, graph: KCGraph) -> list[str]:
    """What this map cannot tell. Empty where the students were many and most edges are likely."""
    sentences = [overview.empty_reason] if overview.empty_reason else []
    if median(kc.students for kc in graph.kcs) < _FEW_STUDENTS:
        sentences.append(
            f"Answers by under {_FEW_STUDENTS} students on a skill show how they are doing, "
            "but reveal only the strongest prerequisites."
        )
    if sentences or 2 * len(graph.likely.edges) <= len(graph.edges):
        sentences.append("The map is incomplete: a missing arrow means not known, rather than not needed.")
    return sentences


def what_would_help(overview: Overview, graph: KCGraph) -> dict[str, str]:
    """The sources of evidence that the run lacked, each with the way to give it."""
    heard = {*overview.weights, *(source for edge in graph.edges for source in edge.sources)}
    remedies = {}
    if "prior" not in heard:
        remedies["a rough map of your own"] = "--prior FILE"
    if "model" not in heard:
        remedies["a language model"] = "--llm MODEL"
    return remedies | {"more students, such as other classes or years": ""}


def held_out_gain(overview: Overview) -> str:
    """How much the graph helps to predict students that it was not learned from."""
    held_out = overview.held_out
    if held_out is None or held_out.students < SMALLEST_GROUP:
        return "There were too few students to test the graph on held-out ones."
    without, with_graph = held_out.log_loss_without, held_out.log_loss_with
    gain = 1 - with_graph / without if without else 0.0
    if round(gain, 4) == 0 or round(with_graph, 4) == round(without, 4):
        verdict = "no better than no graph"
    else:
        verdict = f"{abs(gain):.2%} {'better' if gain > 0 else 'worse'} than no graph"
    return (
        f"The graph predicts the answers of {counted(held_out.students, 'held-out student')} {verdict} "
        f"(log loss {with_graph:.4f} against {without:.4f})."
    )


def how_it_searched(overview: Overview) -> list[str]:
    """Why the search stopped, and what use it made of a language model."""
    ending = "converged" if overview.stop == "converged" else "used up its budget, without converging,"
    use = overview.model_use
    sentences = [
        f"The search {ending} after {counted(overview.generations, 'generation')} "
        f"and {counted(overview.evaluations, 'evaluation')}."
    ]
    if overview.generations <= 1 and overview.stop == "converged":
        sentences = ["The search converged at once: the evidence left no choice to weigh."]
    if use["backend"] == "mock":
        return [*sentences, "No language model was called: the agents run on rules (mock)."]
    sentences.append(
        f"The agents used {use['backend']}: {counted(use['calls'], 'call')}, "
        f"{use['input_tokens']:,} input and {use['output_tokens']:,} output tokens, "
        f"{counted(use['fallbacks'], 'fallback')} to the rules."
    )
    if reused := use.get("reused"):
        sentences.append(f"{counted(reused, 'answer')} of the model came from an earlier run, at no cost.")
    if use["stopped"]:
        sentences.append(f"The model was no longer called: {use['stopped'].rstrip('.')}.")
    return sentences
