"""What each agent's model replies. A reason comes before its verdict, so that a model thinks first."""

from functools import cache
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, create_model

from kcgraph.agents.question import Answer, Reason

MOST_PREREQUISITES = 6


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


D = TypeVar("D", bound=Decision)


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
    skills: list[Skill]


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
    pairs: list[Judgement]


class NegativeReply(Decision, _Judgements):
    """Which edges are right, backward or wrong."""


def with_length(reply: D, entries: int) -> D:
    """The same reply, in a type whose schema asks for so many entries. A small model runs on otherwise."""
    return _with_length(type(reply), entries).model_validate(dict(reply))


@cache
def _with_length(kind: type[D], entries: int) -> Any:
    length = Field(json_schema_extra={"minItems": entries, "maxItems": entries})
    lists: dict[str, Any] = {
        name: (field.annotation, length)
        for name, field in kind.model_fields.items()
        if name in ("skills", "pairs")
    }
    return create_model(kind.__name__, __base__=kind, **lists)
