"""A model behind HTTP: what is sent, how the stream is read, and what an error means."""

import json
import math
import re
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from email.utils import parsedate_to_datetime
from typing import Any

import httpx2

from kcgraph.agents.backends.backend import SILENCE, Reply, Request
from kcgraph.agents.question import json_schema
from kcgraph.agents.settings import TIMEOUT_VARIABLE
from kcgraph.errors import KcgraphError
from kcgraph.prompts.prompt import clipped

Body = dict[str, Any]

CHECK_SECONDS = 10
SECOND_CHANCE_SECONDS = 30
THINKING_TOKENS = 8000
"""Added to a reply's limit for a model that reasons, since that counts too."""
CUT_OFF = "the reply was too long, and was cut off"
REFUSED = "the model refused"

FEATURES = {
    "format": r"response_format|output_config|schema|json[_ ](object|mode)|structured output|grammar",
    "limit": r"max_(completion_)?tokens",
    "system": r"system\W+(role|message|prompt)|developer instruction|roles must alternate",
    "stream": r"\bstream(ing)?\b",
    "stream_options": r"stream_options|include_usage",
    "reasoning_effort": r"reasoning|think",
    "chat_template_kwargs": r"chat_template_kwargs",
    "return_progress": r"return_progress",
    "temperature": r"temperature",
    "store": r"\bstore\b",
}
"""What a request can do without, and the words by which a server's error blames it."""
SUSPECTS = (
    ("stream_options", "reasoning_effort", "chat_template_kwargs", "return_progress", "temperature", "store"),
    ("format",),
    ("stream",),
)
"""What is given up in turn when an error blames nothing."""

NO_CREDIT = r"insufficient[_ ](quota|credit|balance|funds)|credit balance|billing_|specified API usage limit"
WRONG_KEY = r"api[_ ]key[_ ](is )?(not valid|invalid)|(invalid|pass a valid)[_ ]api[_ ]key"
WRONG_MODEL = r"model_not_found|model\b.{0,80}(not found|not exist)|(invalid|not a valid|unknown) model"
BAD_PROMPT = r"context[_ ](size|length|window)|too long|content[_ ](filter|management)"


class Rejection(Exception):
    """A server's error, from a response's status or from within its body."""

    def __init__(self, status: int, text: str, headers: Mapping[str, str] | None = None) -> None:
        self.status, self.text, self._headers = status, text, headers or {}

    def says(self, pattern: str) -> bool:
        """Whether these words are anywhere in the error."""
        return re.search(pattern, self.text, re.IGNORECASE) is not None

    @property
    def message(self) -> str:
        """The part that is meant for people."""
        try:
            found = json.loads(self.text)
        except ValueError:
            return re.sub(r"<[^<>]*>", " ", self.text)
        found = found[0] if isinstance(found, list) and found else found
        for field in ("error", "message", "detail"):
            found = found.get(field, found) if isinstance(found, dict) else found
        return str(found or "")

    @property
    def retry_after(self) -> float:
        """The seconds that the server asks for. Gemini gives them only in the text."""
        header = self._headers.get("retry-after", "")
        with suppress(ValueError):
            return float(self._headers.get("retry-after-ms", "")) / 1000
        with suppress(ValueError):
            return float(header)
        with suppress(ValueError):
            return parsedate_to_datetime(header).timestamp() - time.time()
        in_text = re.search(r"(?:retry in|again in|retryDelay\W+) ?(\d+(?:\.\d+)?) ?s", self.text)
        return float(in_text[1]) if in_text else 0


class Server(ABC):
    """A backend that speaks OpenAI's chat API, unless a subclass builds and reads otherwise.

    A request that is rejected for a feature costs nothing, and is sent again without it as part of the same
    call. Later calls leave that feature out.
    """

    name: str
    _limit_names: tuple[str, ...] = ("max_completion_tokens", "max_tokens")
    _schema_bounds = False
    _thinks = True

    def __init__(self, model: str, url: httpx2.URL, key_variable: str, key: str) -> None:
        self._model, self._key_variable, self._key = model, key_variable, key
        self._secrets = [secret for secret in (key, url.password) if secret]
        self._address = str(url.copy_with(userinfo=b"", query=None)).rstrip("/")
        self._given_up: Counter[str] = Counter()
        """For each feature, how many steps back from its best form the requests have gone."""
        self._has_replied = False
        self._deadline = 0.0
        """When the server is given up, from its first call until it shows a sign of life."""

    @abstractmethod
    def _post(self, body: Body, timeout: float) -> AbstractContextManager[httpx2.Response]:
        """Send a request, and give the response before its body is read. Errors are those of ``httpx2``."""

    def _extras(self, request: Request) -> Body:
        """Parameters that this kind of server may take. Each is one of ``FEATURES``."""
        return {}

    def complete(self, request: Request) -> Reply:
        """A server that has been silent from the start gets only a short second chance."""
        self._deadline = self._deadline or time.monotonic() + request.timeout + SECOND_CHANCE_SECONDS
        if (patience := min(request.timeout, self._deadline - time.monotonic())) > 0:
            reply = self._call(replace(request, timeout=patience))
            if reply.failure != SILENCE:
                self._deadline = math.inf
            if patience == request.timeout or self._deadline == math.inf:
                return reply
        return Reply(failure=self._never_answers(request.timeout), fatal=True)

    def _call(self, request: Request) -> Reply:
        given_up = self._given_up
        while True:
            try:
                with self._post(self._body(request, given_up), request.timeout) as response:
                    reply = self._read(self._heard(_events(response, request)))
            except Rejection as rejection:
                plainer = self._plainer(request, given_up, rejection)
                if plainer is None:
                    return self._failure(rejection)
                given_up = plainer
            except httpx2.TimeoutException:
                return Reply.timed_out()
            except httpx2.HTTPError as error:
                return Reply(failure=self._unreachable(error), busy=True, outage=self._has_replied)
            except (ValueError, LookupError, TypeError, AttributeError):
                return Reply(failure="the server's reply was not a model's message")
            else:
                self._given_up, self._has_replied = self._given_up | given_up, True
                return reply

    def _heard(self, events: Iterable[Any]) -> Iterator[Any]:
        """Other calls may be queueing behind a reply that streams slowly."""
        for event in events:
            self._deadline = math.inf
            yield event

    def _body(self, request: Request, given_up: Counter[str]) -> Body:
        schema = json_schema(type(request.by_rule), bounds=self._schema_bounds)
        strict = {"name": request.prompt.task, "strict": True, "schema": schema}
        formats = [{"type": "json_schema", "json_schema": strict}, {"type": "json_object"}]
        system, user = self._instructions(request, given_up), request.prompt.user
        turns = (
            [("user", f"{system}\n{user}")] if given_up["system"] else [("system", system), ("user", user)]
        )
        body: Body = {
            "model": self._model,
            "messages": [{"role": who, "content": text} for who, text in turns],
        }
        if given_up["format"] < len(formats):
            body["response_format"] = formats[given_up["format"]]
        if given_up["limit"] < len(self._limit_names):
            body[self._limit_names[given_up["limit"]]] = request.reply_tokens + THINKING_TOKENS * self._thinks
        extras = self._extras(request)
        if not given_up["stream"]:
            extras |= {"stream": True, "stream_options": {"include_usage": True}}
        return body | {name: value for name, value in extras.items() if not given_up[name]}

    def _instructions(self, request: Request, given_up: Counter[str]) -> str:
        """They spell out the schema if the server cannot enforce it, or may have ignored it."""
        if not (given_up["format"] or request.complaint):
            return request.system
        schema = json.dumps(json_schema(type(request.by_rule), bounds=True), separators=(",", ":"))
        return f"{request.system}Your reply must be valid under this JSON schema: {schema}\n"

    def _read(self, events: Iterable[Any]) -> Reply:
        """The reply in the chunks of a chat completion, or in a whole one."""
        text, reasoning, endings, usage = "", "", [], Body()
        for event in events:
            usage = event.get("usage") or usage
            for choice in event.get("choices") or []:
                part = choice.get("delta") or choice.get("message") or {}
                content = part.get("content") or ""
                text += content if isinstance(content, str) else text_of(content)
                reasoning += part.get("reasoning_content") or part.get("reasoning") or ""
                endings.append("content_filter" if part.get("refusal") else choice.get("finish_reason"))
        if not endings:
            raise ValueError("no choice")
        if "length" in endings and (reasoning or "<think" in text or not text.strip()):
            self._thinks = True
        return Reply(
            # LM Studio may file the whole reply as reasoning.
            text.strip() or reasoning,
            int(usage.get("prompt_tokens") or 0),
            int(usage.get("completion_tokens") or 0),
            REFUSED if "content_filter" in endings else CUT_OFF if "length" in endings else None,
        )

    def _plainer(self, request: Request, given_up: Counter[str], rejection: Rejection) -> Counter[str] | None:
        """What to do without in the next request, or None if that would not help."""
        invalid = rejection.status in (400, 422)
        if self._failure(rejection).fatal or not (invalid or rejection.status in (500, 501)):
            return None
        blamed = tuple(feature for feature, words in FEATURES.items() if rejection.says(words))
        if not invalid:
            blamed = () if self._has_replied else tuple({"format", "system"}.intersection(blamed))
        guess = invalid and not self._has_replied and not rejection.says(BAD_PROMPT)
        for features in (blamed, *(SUSPECTS if guess else ())):
            plainer = given_up + Counter(features)
            if self._body(request, plainer) != self._body(request, given_up):
                return plainer
        return None

    def _failure(self, rejection: Rejection) -> Reply:
        status = rejection.status
        said = clipped(self._without_secrets(rejection.message), 300).rstrip(".")
        error = f"HTTP {status}: {said}" if said else f"HTTP {status}"
        if status == 402 or rejection.says(NO_CREDIT):
            problem = "says that the account has no credit left"
        elif status == 401 or (status == 400 and rejection.says(WRONG_KEY)):
            problem = f"{'refused the key' if self._key else 'needs a key'} in {self._key_variable}"
        elif status == 404 or (status == 400 and rejection.says(WRONG_MODEL)):
            problem = f"does not serve {self._model}"
        elif status < 400:
            problem = "points to another address, which is not followed"
        elif status == 403 and not self._has_replied:
            problem = "forbids the call"
        else:
            busy = status in (408, 409, 429) or status >= 500
            outage = status in (429, 529) or (status in (502, 503, 504) and self._has_replied)
            wait = max(0, rejection.retry_after)
            return Reply(failure=error, busy=busy, retry_after=wait, outage=outage, final=not busy)
        return Reply(failure=f"{self._address} {problem} ({error})", fatal=True)

    def _unreachable(self, error: httpx2.HTTPError) -> str:
        cause = clipped(self._without_secrets(str(error)), 160) or type(error).__name__
        return f"{self._address} cannot be reached ({cause})"

    def _never_answers(self, seconds: float) -> str:
        return (
            f"{self._address} accepts calls, but has answered none in {seconds:.0f} s. Restart the server "
            f"or, if its model is just slow, raise {TIMEOUT_VARIABLE}"
        )

    def _without_secrets(self, text: str) -> str:
        """Servers quote a key whole, in part, or with stars for its middle."""
        pieces = {"***"} | {key[at : at + 8] for key in self._secrets for at in range(len(key) - 7)}
        for secret in self._secrets:
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text)
        return " ".join("***" if any(map(word.__contains__, pieces)) else word for word in text.split()[:200])

    def _refuse(self, why: str) -> KcgraphError:
        """The error that stops a run before it starts."""
        return KcgraphError(f"Cannot use the model {self._model}: {why}.")

    def _try_model(self, messages: list[Body], hint: str = "") -> None:
        """Ask for one token, and stop if that shows the key or the model to be wrong."""
        body = {"model": self._model, "messages": messages, self._limit_names[0]: 1}
        try:
            with self._post(body, CHECK_SECONDS) as response:
                raise_for_status(response)
        except Rejection as rejection:
            if (problem := self._failure(rejection)).fatal:
                raise self._refuse(f"{problem.failure}{hint}") from None
        except httpx2.HTTPError:
            return  # It has answered once, so it may only be loading the model.


def raise_for_status(response: httpx2.Response) -> None:
    """Raise a ``Rejection`` unless the response is a success."""
    if not response.is_success:
        response.read()
        raise Rejection(response.status_code, response.text, response.headers)


def text_of(blocks: list[Body]) -> str:
    """The text among a message's blocks, less any thinking."""
    return "".join(block["text"] for block in blocks if block["type"] == "text")


def _events(response: httpx2.Response, request: Request) -> Iterator[Any]:
    """The JSON of each event of a stream, or that of a plain response as one event."""
    raise_for_status(response)
    texts: Iterable[str]
    if response.headers.get("content-type", "").lower().startswith("text/event-stream"):
        texts = (event.data for event in httpx2.EventSource(response) if event.data)
    else:
        response.read()
        texts = [response.text]
    for number, text in enumerate(texts):
        if text == "[DONE]":
            return
        if number > 2 * (request.reply_tokens + THINKING_TOKENS):
            raise Rejection(500, "the reply does not end")
        request.heard()
        event = json.loads(text)
        if error := event.get("error"):
            code = error.get("code") if isinstance(error, dict) else None
            raise Rejection(code if isinstance(code, int) and code >= 400 else 500, text)
        yield event
