"""One question for a model: the shape of its answer, and the calls that it takes to get a valid one."""

import json
import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, wait
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from threading import Event, Thread
from typing import Annotated, Any, Generic, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from kcgraph.agents.backends.backend import REPLY_TOKENS, SILENCE, Backend, Reply, Request
from kcgraph.agents.settings import call_timeout
from kcgraph.agents.transcript import Exchange
from kcgraph.errors import KcgraphError
from kcgraph.progress import Progress
from kcgraph.prompts.prompt import Prompt, clipped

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


A = TypeVar("A", bound=BaseModel)
T = TypeVar("T")

ATTEMPTS = 3
MOST_CALLS = 6
"""For one question. Only an outage gets more than ``ATTEMPTS``, so that the pauses outlast a minute."""
FIRST_PAUSE = 0.5
"""Seconds before a busy server is tried again. It doubles each time. An outage gets four times as long."""
LONGEST_PAUSE = 300


@dataclass(frozen=True)
class Question(Generic[A]):
    """One thing to ask. Its answer has the type of ``fallback``."""

    key: str
    """A label for messages and the transcript, such as ``name/7``. The prompt identifies the question."""
    prompt: Prompt
    fallback: A
    """The rule's answer, used when the model gives no valid one."""
    notes: Callable[[A], dict[str, Any]] | None = None
    """What the transcript shows its readers of the final answer."""
    reply_tokens: int = REPLY_TOKENS
    """The most that a reply may take. A longer one is cut off, and fails."""

    def read(self, text: str) -> A:
        """The answer in a reply. Raises ``ValidationError`` if there is none."""
        return type(self.fallback).model_validate_json(text, context=self.prompt.data)

    def exchange(self, **outcome: Any) -> Exchange:
        """The record of this question."""
        return Exchange(key=self.key, task=self.prompt.task, asked=self.prompt.digest, **outcome)


@dataclass(frozen=True)
class Retrier:
    """Puts questions to a backend, from any thread."""

    backend: Backend
    temperature: float | None
    progress: Progress
    cancelled: Event = field(default_factory=Event)
    """Once it is set, no call is tried again."""

    @property
    def instant(self) -> bool:
        """Whether the backend's calls are free, and take no time."""
        return getattr(self.backend, "instant", False)

    def ask(self, question: Question[Any], most_calls: int) -> Exchange:
        """Call until there is a valid reply, or no cause to hope for one."""
        from tenacity import Retrying, retry_if_result, stop_after_attempt

        replies: list[Reply] = []

        def attempt() -> list[Reply]:
            complaint = next((reply.failure for reply in reversed(replies) if not reply.busy), None)
            replies.append(_validated(self._call(question, complaint), question))
            return replies

        Retrying(
            retry=retry_if_result(_worth_another_call),
            stop=stop_after_attempt(most_calls),
            wait=lambda _: _pause_after(replies),
            sleep=lambda seconds: self._pause(seconds, replies[-1]),
            retry_error_callback=lambda _: replies,
        )(attempt)
        last = replies[-1]
        return question.exchange(
            sent=question.prompt.data,
            reply=json.loads(last.text) if last.failure is None else None,
            fallback=last.failure,
            calls=sum(reply.calls for reply in replies),
            input_tokens=sum(reply.input_tokens for reply in replies),
            output_tokens=sum(reply.output_tokens for reply in replies),
        )

    def _call(self, question: Question[Any], complaint: str | None) -> Reply:
        request = Request(
            question.key,
            question.prompt,
            question.fallback,
            complaint=complaint,
            reply_tokens=question.reply_tokens,
            temperature=self.temperature,
        )
        reply = self.backend.complete(request) if self.instant else _unless_silent(self.backend, request)
        if reply.fatal or reply.retry_after > LONGEST_PAUSE:
            why = "" if reply.fatal else f"the server asks to wait {reply.retry_after / 60:,.0f} minutes: "
            raise KcgraphError(f"{self.backend.name}: {why}{reply.failure}.")
        return reply

    def _pause(self, seconds: float, cause: Reply) -> None:
        if seconds >= 2:
            self.progress(f"  Waiting {seconds:.0f} s for the server ({cause.failure})")
        if self.cancelled.wait(seconds):
            raise CancelledError


def in_background(work: Callable[[], T]) -> Future[T]:
    """Start some work. Unlike an executor's thread, this one never keeps the process from ending."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return future


def _unless_silent(backend: Backend, request: Request) -> Reply:
    """Make a call, and leave it once nothing has been heard for too long, whatever the backend does."""
    timeout, heard_at, left = call_timeout(), time.monotonic(), False

    def heard() -> None:
        nonlocal heard_at
        if left:
            raise CancelledError
        heard_at = time.monotonic()

    call = in_background(partial(backend.complete, replace(request, timeout=timeout, heard=heard)))
    while (patience := heard_at + timeout - time.monotonic()) > 0:
        if wait([call], timeout=patience).done:
            return call.result()
    left = True
    return Reply.timed_out()


def _worth_another_call(replies: list[Reply]) -> bool:
    last = replies[-1]
    if last.failure is None or last.final or not last.calls:
        return False
    faults = [reply.failure for reply in replies if not reply.outage]
    return len(faults) < ATTEMPTS and faults.count(SILENCE) < 2


def _pause_after(replies: list[Reply]) -> float:
    last = replies[-1]
    doubling = FIRST_PAUSE * 2 ** (len(replies) - 1) * (4 if last.outage else 1)
    return max(last.retry_after, doubling) if last.busy else 0


def _validated(reply: Reply, question: Question[Any]) -> Reply:
    """The reply with its last valid answer as plain JSON, or with a failure that says what is wrong."""
    if reply.failure is not None:
        return reply
    failure = "the reply was not a JSON object"
    for text in reversed(list(json_objects(reply.text))):
        try:
            return replace(reply, text=question.read(text).model_dump_json())
        except ValidationError as error:
            first = error.errors()[0]
            if first["type"] != "json_invalid":
                place = repr(".".join(map(str, first["loc"]))) if first["loc"] else "object"
                fault = first["msg"].removeprefix("Value error, ")
                failure = clipped(f"the reply had an invalid {place}: {fault}", 160)
    return replace(reply, failure=failure)
