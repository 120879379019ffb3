"""``openai:MODEL``"""

from functools import partial
from typing import Any

import openai

from kcgraph.agents.backends.backend import Reply, Request
from kcgraph.agents.backends.hosted import Hosted
from kcgraph.agents.backends.server import HOSTED_TOKENS, chat_arguments, read_chat


class OpenAIBackend(Hosted):
    """Chat completions with a strict JSON schema. ``client_options`` go to the SDK's client."""

    def __init__(self, model: str, **client_options: Any) -> None:
        super().__init__(openai, partial(openai.OpenAI, **client_options), model)

    def complete(self, request: Request) -> Reply:
        return self._send(
            self._client.chat.completions,
            read_chat,
            **chat_arguments(self._server.model, request, bounds=False),
            max_completion_tokens=HOSTED_TOKENS,
            store=False,
            timeout=request.timeout,
        )
