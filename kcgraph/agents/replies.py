"""What each agent's model replies. A reason comes before its verdict, so that a model thinks first."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from kcgraph.agents.schema import Answer, Reason

MOST_PREREQUISITES = 6
MOST_SKILLS, MOST_PAIRS = 16, 24
"""In one call. A longer list gets less care from a model, however much room it has."""


def _as_percent(number: Any) -> Any:
    return (
        round(number * 100 if number <= 1 else number)
        if isinstance(number, float) and 0 <= number <= 100
        else number
    )


# Local servers keep to the bounds of whole numbers only. A model that gives a fraction anyway is understood.
Percent = Annotated[int, Field(ge=0, le=100), BeforeValidator(_as_percent)]


class Decision(Answer):
    """What every reply has."""

    reason: Reason
    value: Percent
    """AP, PF or NF for the next generation."""


class GameReply(Decision):
    """How to spend the next calls."""

    share: Percent
    """What goes to the Positive Agent."""
    stop: bool


class Prerequisite(Answer):
    """One that a model names."""

    name: str = Field(json_schema_extra={"maxLength": 100})
    confidence: Percent


class Skill(Answer):
    """A KC and what it needs."""

    skill: str = Field(json_schema_extra={"maxLength": 100})
    reason: Reason
    prerequisites: Annotated[list[Prerequisite], AfterValidator(lambda named: named[:MOST_PREREQUISITES])] = (
        Field(json_schema_extra={"maxItems": MOST_PREREQUISITES})
    )


class _Skills(Answer):
    skills: list[Skill] = Field(json_schema_extra={"maxItems": MOST_SKILLS})


class PositiveReply(Decision, _Skills):
    """Prerequisites from anywhere in the course."""


class Judgement(Answer):
    """The verdict on one numbered pair."""

    pair: int
    reason: Reason
    # Anthropic's models may change the case of a choice.
    prerequisite: Annotated[
        Literal["first", "second", "neither", "unknown"], BeforeValidator(lambda word: str(word).lower())
    ]
    confidence: Percent


class _Judgements(Answer):
    pairs: list[Judgement] = Field(json_schema_extra={"maxItems": MOST_PAIRS})


class NegativeReply(Decision, _Judgements):
    """Which edges are right, backward or wrong."""
