"""Before the search, a model may judge candidate pairs by what the KCs mean."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator

from kcgraph.agents.caller import Caller, Question
from kcgraph.agents.schema import Answer, Reason
from kcgraph.arrays import Pair
from kcgraph.progress import Progress
from kcgraph.prompts.prompt import Glossary, Prompt

BATCH = 8


@dataclass(frozen=True)
class Opinion:
    """What a model thinks of one directed edge."""

    strength: float
    """From -1 (certainly not a prerequisite) to 1."""
    reason: str


class Verdict(Answer):
    """A model's judgement of one numbered pair."""

    pair: int = Field(ge=1, le=BATCH)
    reason: Reason
    # Anthropic's models may change the case of a choice.
    prerequisite: Annotated[
        Literal["first", "second", "neither", "unknown"], BeforeValidator(lambda word: str(word).lower())
    ]
    confidence: float = Field(ge=0, le=1)


class Verdicts(Answer):
    """The reply to one batch. A pair that it leaves out gets no opinion."""

    opinions: list[Verdict] = Field(max_length=BATCH)

    @field_validator("opinions")
    @classmethod
    def _each_shown_pair_once(cls, opinions: list[Verdict], info: ValidationInfo) -> list[Verdict]:
        numbers = {verdict.pair for verdict in opinions}
        if info.context and (
            len(numbers) < len(opinions) or max(numbers, default=0) > len(info.context["pairs"])
        ):
            raise ValueError("give one opinion for each pair that is listed")
        return opinions


def judge_pairs(
    caller: Caller, pairs: Sequence[Pair], glossary: Glossary, progress: Progress
) -> dict[Pair, Opinion]:
    """Opinions on both directions of each pair, by (prerequisite, dependent).

    Only as many of the first pairs are judged as half of the calls allow, which leaves calls for the search.
    """
    # The order within a pair must not tell the model which way the answers lean.
    unordered = list(dict.fromkeys((int(min(pair)), int(max(pair))) for pair in pairs))
    chosen = unordered[: BATCH * ((caller.max_calls + 1) // 2)]
    batches = [chosen[start : start + BATCH] for start in range(0, len(chosen), BATCH)]
    if batches:
        progress(f"Asking {caller.backend.name} about {len(chosen):,} of {len(unordered):,} pairs of KCs")
    questions = [
        Question(f"judge/{number}", _prompt(batch, glossary), Verdicts(opinions=[]))
        for number, batch in enumerate(batches, 1)
    ]
    opinions = {}
    for batch, answer in zip(batches, caller.ask_all(questions), strict=True):
        for verdict in answer.opinions:
            if verdict.prerequisite != "unknown" and verdict.confidence > 0:
                first, second = batch[verdict.pair - 1]
                for choice, edge in (("first", (first, second)), ("second", (second, first))):
                    sign = 1 if verdict.prerequisite == choice else -1
                    opinions[edge] = Opinion(sign * verdict.confidence, verdict.reason)
    return opinions


def _prompt(batch: Sequence[Pair], glossary: Glossary) -> Prompt:
    pairs = [
        {"pair": number, "first": glossary.name(first), "second": glossary.name(second)}
        for number, (first, second) in enumerate(batch, 1)
    ]
    return Prompt("judge", {"pairs": pairs, "descriptions": glossary.describe(batch)})
