"""Scripted models, and questions for them that do not depend on the agents."""

import json

from pydantic import Field

from kcgraph.agents.backends.backend import Reply
from kcgraph.agents.caller import Question
from kcgraph.agents.schema import Answer, Reason
from kcgraph.prompts.prompt import Prompt


class Verdict(Answer):
    reason: Reason
    value: float = Field(ge=0, le=100)


RULE = Verdict(reason="by rule", value=99)
VALID = '{"reason": "by the model", "value": 0.25}'


def question(number=0):
    return Question(f"test/{number}", Prompt("game", {"number": number}), RULE)


def echo(request):
    return json.dumps({"reason": "An echo.", "value": request.prompt.data["number"]})


class Scripted:
    """Replies with ``script(request)``, which gives a Reply or its text, and keeps the requests."""

    name = "scripted"

    def __init__(self, script=echo):
        self.script = script
        self.requests = []

    def complete(self, request):
        self.requests.append(request)
        reply = self.script(request)
        return Reply(reply, 100, 10) if isinstance(reply, str) else reply


def in_turn(*replies):
    """A backend that gives these replies, and then the last for ever."""
    queue = list(replies)
    return Scripted(lambda request: queue.pop(0) if len(queue) > 1 else queue[0])
