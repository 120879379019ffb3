"""``anthropic:MODEL``"""

from functools import partial
from typing import Any

import anthropic

from kcgraph.agents.backends.backend import Reply, Request
from kcgraph.agents.backends.hosted import Hosted
from kcgraph.agents.backends.server import CUT_OFF, HOSTED_TOKENS, REFUSED
from kcgraph.agents.schema import json_schema

FAILURES = {"end_turn": None, "max_tokens": CUT_OFF, "refusal": REFUSED}


class AnthropicBackend(Hosted):
    """Messages with a JSON schema as the output format. ``client_options`` go to the SDK's client."""

    def __init__(self, model: str, **client_options: Any) -> None:
        make_client = partial(anthropic.Anthropic, open_telemetry=False, **client_options)
        super().__init__(anthropic, make_client, model)

    def complete(self, request: Request) -> Reply:
        schema = json_schema(type(request.by_rule), bounds=False)
        return self._send(
            self._client.messages,
            _read_message,
            model=self._server.model,
            system=request.system,
            messages=[{"role": "user", "content": request.prompt.user}],
            output_config={"format": {"type": "json_schema", "schema": schema}},
            max_tokens=HOSTED_TOKENS,
            timeout=request.timeout,
        )


def _read_message(body: Any) -> Reply:
    return Reply(
        "".join(block["text"] for block in body["content"] if block["type"] == "text"),
        int(body["usage"]["input_tokens"]),
        int(body["usage"]["output_tokens"]),
        FAILURES.get(body["stop_reason"], "the model did not finish its reply"),
    )
