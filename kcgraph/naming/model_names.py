"""Names written by a language model, from each KC's keywords and typical items."""

from dataclasses import replace
from typing import Annotated

from pydantic import AfterValidator, Field

from kcgraph.agents.caller import Caller, Question
from kcgraph.agents.schema import Answer
from kcgraph.naming.describe import NamedKC
from kcgraph.naming.phrases import distinct_names
from kcgraph.prompts.prompt import Prompt, clipped

LONGEST_NAME = 80
EXAMPLE_BYTES = 400


def _one_line(name: str) -> str:
    line = clipped(name, 4 * LONGEST_NAME)
    if "~~" in line or not any(character.isalpha() for character in line):
        raise ValueError("a name is a few words")
    return line


class WrittenName(Answer):
    """The model's reply."""

    name: Annotated[str, Field(max_length=LONGEST_NAME), AfterValidator(_one_line)]


def with_written_names(kcs: list[NamedKC], caller: Caller) -> list[NamedKC]:
    """The same KCs with the model's names. One keeps its name if the model gives none, or repeats itself."""
    asked = [kc for kc in kcs if kc.keywords]
    answers = caller.ask_all([_question(number, kc) for number, kc in enumerate(asked)])
    options = {kc.kc: [answer.name, kc.name] for kc, answer in zip(asked, answers, strict=True)}
    names = distinct_names(options, (kc.kc for kc in kcs))
    return [replace(kc, name=names.get(kc.kc, kc.name)) for kc in kcs]


def _question(number: int, kc: NamedKC) -> Question[WrittenName]:
    data = {"keywords": list(kc.keywords), "examples": [clipped(text, EXAMPLE_BYTES) for text in kc.examples]}
    return Question(f"name/{number}", Prompt("name", data), WrittenName(name=kc.name[:LONGEST_NAME]))
