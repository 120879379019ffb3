"""What the backends that talk to a server share: reading its replies, and never repeating a key."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from kcgraph.agents.backends.backend import Reply, Request
from kcgraph.agents.schema import json_schema
from kcgraph.errors import KcgraphError
from kcgraph.prompts.prompt import clipped

CHECK_SECONDS = 10
HOSTED_TOKENS = 8000
"""Far more than a reply needs, because a hosted model's reasoning counts too."""
CUT_OFF = "the reply was cut off"
REFUSED = "the model refused"


class Response(Protocol):
    """A response of ``httpx``, or of the SDKs' ``httpx2``."""

    @property
    def status_code(self) -> int: ...
    @property
    def headers(self) -> Mapping[str, str]: ...
    def json(self) -> Any: ...


@dataclass(frozen=True, repr=False)
class Server:
    """Where a model is, and the key to it."""

    address: str
    model: str
    key_variable: str
    key: str

    def reply(self, response: Response, read: Callable[[Any], Reply]) -> Reply:
        """The outcome of a call. ``read`` takes the JSON of a success, and may assume its shape."""
        if response.status_code >= 300:
            return self.failure(response)
        try:
            return read(response.json())
        except (ValueError, LookupError, TypeError, AttributeError):
            return Reply(failure="the server's reply was not a model's message")

    def failure(self, response: Response) -> Reply:
        """What an error status means."""
        status = response.status_code
        if status == 401:
            problem = "refused the key in" if self.key else "needs a key in"
            return Reply(failure=f"{self.address} {problem} {self.key_variable}", fatal=True)
        if status == 404:
            return Reply(failure=f"{self.address} does not serve {self.model} (HTTP 404)", fatal=True)
        busy = status in (408, 409, 429) or status >= 500
        wait = response.headers.get("retry-after", "")
        return Reply(
            failure=f"HTTP {status}{self._explanation(response)}",
            busy=busy,
            retry_after=float(wait) if wait.replace(".", "", 1).isdecimal() else 0,
            fatal=status in (402, 403) or status < 400,
        )

    def unreachable(self) -> Reply:
        """The outcome of a call that reached nothing."""
        return Reply(failure=f"{self.address} cannot be reached", busy=True)

    def refuse(self, problem: Reply) -> KcgraphError:
        """The error that stops a run before it starts."""
        return KcgraphError(f"Cannot use the model {self.model}: {problem.failure}.")

    def check(self, response: Response) -> None:
        """Stop if a response shows that the key or the model is wrong. A busy server may yet recover."""
        if response.status_code >= 300 and (problem := self.failure(response)).fatal:
            raise self.refuse(problem) from None

    def _explanation(self, response: Response) -> str:
        try:
            error = response.json()["error"]
            message = str(error["message"] if isinstance(error, dict) else error)
        except (ValueError, LookupError, TypeError):
            return ""
        return f" ({clipped(message.replace(self.key, '***') if self.key else message, 160)})"


def chat_arguments(model: str, request: Request, *, bounds: bool) -> dict[str, Any]:
    """The body of an OpenAI chat completion whose reply must follow the request's schema."""
    schema = json_schema(type(request.by_rule), bounds=bounds)
    return {
        "model": model,
        "messages": [
            {"role": "system", "content": request.system},
            {"role": "user", "content": request.prompt.user},
        ],
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": request.prompt.task, "strict": True, "schema": schema},
        },
    }


def read_chat(body: Any) -> Reply:
    """The reply in an OpenAI chat completion."""
    choice, usage = body["choices"][0], body.get("usage") or {}
    failure = {"length": CUT_OFF, "content_filter": REFUSED}.get(choice.get("finish_reason"))
    return Reply(
        str(choice["message"].get("content") or ""),
        int(usage.get("prompt_tokens") or 0),
        int(usage.get("completion_tokens") or 0),
        REFUSED if choice["message"].get("refusal") else failure,
    )
