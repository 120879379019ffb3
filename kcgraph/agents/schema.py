"""The shape of a model's replies, as pydantic checks it, as providers accept it and as models wrap it."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from kcgraph.prompts.prompt import clipped

REASON_LENGTH = 160
MOST_BRACES = 1000
BOUNDS = {"minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"}

# A local server stops a reason at maxLength. Hosted models cannot be told to, and a long reason is no
# cause to throw a decision away.
Reason = Annotated[
    str,
    AfterValidator(lambda text: clipped(text, 2 * REASON_LENGTH)),
    Field(json_schema_extra={"maxLength": REASON_LENGTH}),
]


class Answer(BaseModel):
    """The base of every reply. Give no field a default: providers need all of them to be required.

    Validators get the prompt's data as their context.
    """

    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False)


def json_schema(answer: type[BaseModel], *, bounds: bool) -> dict[str, Any]:
    """A schema of closed objects. Hosted APIs refuse ``bounds``, which validation enforces anyway."""
    dropped = {"title", "description"} | (set() if bounds else BOUNDS)

    def portable(node: dict[str, Any]) -> dict[str, Any]:
        node = {word: value for word, value in node.items() if word not in dropped}
        for word in ("properties", "$defs"):
            if word in node:
                node[word] = {name: portable(child) for name, child in node[word].items()}
        if "anyOf" in node:
            node["anyOf"] = list(map(portable, node["anyOf"]))
        if "items" in node:
            node["items"] = portable(node["items"])
        return node | {"additionalProperties": False} if "properties" in node else node

    return portable(answer.model_json_schema())


def json_objects(reply: str) -> Iterator[str]:
    """The outermost JSON objects of a reply, amid prose or a code fence, less the drafts of a think block."""
    if not reply.lstrip().startswith("{"):
        reply = re.split(r"<think(?:ing)?>", re.split(r"</think(?:ing)?>", reply)[-1])[0]
    end = 0
    for opening in islice(re.finditer(r"\{", reply), MOST_BRACES):
        if opening.start() >= end:
            try:
                end = json.JSONDecoder().raw_decode(reply, opening.start())[1]
            except (ValueError, RecursionError):
                continue
            yield reply[opening.start() : end]
