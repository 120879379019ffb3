"""Names written by a language model, from each KC's keywords and typical items."""

from dataclasses import replace
from typing import Annotated

from pydantic import AfterValidator, Field

from kcgraph.agents.caller import Caller, Question
from kcgraph.agents.question import Answer
from kcgraph.data.log import KC_SEPARATOR
from kcgraph.naming.keywords import NamedKC, distinct_names
from kcgraph.prompts.prompt import Prompt, clipped
from kcgraph.wording import counted

LONGEST_NAME = 80
EXAMPLE_BYTES = 400
REPLY_TOKENS = 60


def _one_line(name: str) -> str:
    line = clipped(name, 4 * LONGEST_NAME)
    if KC_SEPARATOR in line or not any(character.isalpha() for character in line):
        raise ValueError("a name is a few words")
    return line


class WrittenName(Answer):
    """The model's reply."""

    name: Annotated[str, Field(max_length=LONGEST_NAME), AfterValidator(_one_line)]


def with_written_names(kcs: list[NamedKC], caller: Caller) -> tuple[list[NamedKC], list[str]]:
    """The same KCs with the model's names, if there is a model, and notes on its use.

    A KC keeps its name if the model gives none, or repeats itself. It is an error if no KC gets one.
    """
    if not caller.has_model:
        return kcs, []
    asked = [kc for kc in kcs if kc.keywords]
    caller.announce(len(asked))
    answers = caller.ask_all([_question(number, kc) for number, kc in enumerate(asked)])
    caller.require_answers()
    options = {kc.kc: [answer.name, kc.name] for kc, answer in zip(asked, answers, strict=True)}
    names = distinct_names(options, (kc.kc for kc in kcs))
    return [replace(kc, name=names.get(kc.kc, kc.name)) for kc in kcs], _notes(caller)


def _question(number: int, kc: NamedKC) -> Question[WrittenName]:
    data = {"keywords": list(kc.keywords), "examples": [clipped(text, EXAMPLE_BYTES) for text in kc.examples]}
    # The name from keywords may be one that a model would not be allowed.
    fallback = WrittenName.model_construct(name=kc.name)
    return Question(f"name/{number}", Prompt("name", data), fallback, reply_tokens=REPLY_TOKENS)


def _notes(caller: Caller) -> list[str]:
    use = caller.model_use
    tokens = use["input_tokens"] + use["output_tokens"]
    notes = [
        f"Asked {use['backend']} for names: {counted(use['calls'], 'call')}, {counted(tokens, 'token')}."
    ]
    if use["fallbacks"]:
        why = use["stopped"] or use["failure"]
        notes.append(
            f"It gave none for {use['fallbacks']:,} of the KCs, which are named from keywords: {why}."
        )
    return notes
