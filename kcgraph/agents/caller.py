"""Asks a backend questions: counted, capped, retried, recorded, and answered by rule where it fails."""

import json
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from dataclasses import dataclass, replace
from functools import partial
from threading import Lock
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError

from kcgraph.agents.backends.backend import Backend, Reply, Request
from kcgraph.agents.backends.mock import MockBackend
from kcgraph.agents.backends.replay import ReplayBackend
from kcgraph.agents.background import in_background
from kcgraph.agents.journal import Journal
from kcgraph.agents.settings import DEFAULT_MAX_CALLS, call_timeout
from kcgraph.agents.transcript import Exchange, in_order
from kcgraph.errors import KcgraphError
from kcgraph.progress import Progress, silent
from kcgraph.prompts.prompt import Prompt, clipped

A = TypeVar("A", bound=BaseModel)
T = TypeVar("T")

ATTEMPTS = 3
FIRST_PAUSE = 0.5
"""Seconds before a busy server is tried again. It doubles each time."""
SIDE_BY_SIDE = 3
FAILURES_IN_A_ROW = 6
NOT_ASKED = "not asked: "


@dataclass(frozen=True)
class Question(Generic[A]):
    """One thing to ask. Its answer has the type of ``fallback``."""

    key: str
    """Unique within a run, such as ``name/7``. Keys sort in the order of asking."""
    prompt: Prompt
    fallback: A
    """The rule's answer, used when the model gives no valid one."""
    notes: Callable[[A], dict[str, Any]] | None = None
    """What the transcript shows its readers of the final answer."""

    def read(self, text: str) -> A:
        """The answer in a reply. Raises ``ValidationError`` if there is none."""
        return type(self.fallback).model_validate_json(text, context=self.prompt.data)


class Caller:
    """All of one run's dealings with a backend."""

    def __init__(
        self, backend: Backend, max_calls: int = DEFAULT_MAX_CALLS, progress: Progress = silent
    ) -> None:
        if max_calls < 0:
            raise KcgraphError(f"--max-calls must be 0 or more, not {max_calls}.")
        self.backend = backend
        self.max_calls = max_calls
        self.exchanges: dict[str, Exchange] = {}
        self._progress = progress
        self._journal: Journal | None = None
        self._cancelled: Future[None] = Future()
        self._stop_untold = Lock()

    def keep(self, journal: Journal, saved: dict[str, Exchange]) -> None:
        """Save each reply in a journal from now on, and ask nothing again that it has ``saved``."""
        self._journal = journal
        self.exchanges |= saved

    def ask(self, question: Question[A], among: Sequence[str] = ()) -> A:
        """The model's answer, or else the rule's.

        ``among`` has the keys of all questions that are asked side by side, this one included. They share
        the remaining calls by position, so that the outcome does not depend on which reply comes first.
        """
        self.pause(0)
        exchange = self.exchanges.get(question.key)
        if exchange is None or exchange.retrying:
            exchange = self._consult(question, among or [question.key])
            if question.notes:
                exchange = exchange.model_copy(update=question.notes(_answer(question, exchange)))
            self._save(exchange)
        elif exchange.asked != question.prompt.digest:
            raise KcgraphError(
                f"Cannot resume: the unfinished run took another course at {question.key}. "
                "Leave out --resume to start afresh."
            )
        return _answer(question, exchange)

    def ask_all(self, questions: Sequence[Question[A]]) -> list[A]:
        """The answers to many questions, which are asked a few at a time."""

        def ask_together(group: Sequence[Question[A]]) -> list[A]:
            keys = [question.key for question in group]
            asked = [in_background(partial(self.ask, question, keys)) for question in group]
            wait(asked)
            return [answer.result() for answer in asked]

        answers: list[A] = []
        for start in range(0, len(questions), SIDE_BY_SIDE):
            answers += self.supervise(partial(ask_together, questions[start : start + SIDE_BY_SIDE]))
            if len(answers) % (4 * SIDE_BY_SIDE) == 0:
                self._progress(f"  {len(answers)} of {len(questions)} questions done")
        return answers

    def supervise(self, work: Callable[[], T]) -> T:
        """Do work that asks questions from several threads, so that Ctrl-C need not wait for replies."""
        running = in_background(work)
        try:
            # On Windows a wait without a timeout cannot be interrupted.
            while not wait([running], timeout=0.2).done:
                continue
        except BaseException:
            self._cancelled.set_result(None)
            wait([running])
            raise
        return running.result()

    def pause(self, seconds: float) -> None:
        """Wait within supervised work, which ends here after Ctrl-C."""
        if wait([self._cancelled], timeout=seconds).done:
            raise CancelledError

    @property
    def model_use(self) -> dict[str, Any]:
        """``backend``, ``calls``, ``input_tokens``, ``output_tokens``, ``fallbacks`` and ``stopped``."""
        exchanges = in_order(self.exchanges.values())
        fallbacks = [each.fallback for each in exchanges if each.fallback]
        stops = [why.removeprefix(NOT_ASKED) for why in fallbacks if why.startswith(NOT_ASKED)]
        return {
            "backend": self.backend.name,
            "calls": sum(each.calls for each in exchanges),
            "input_tokens": sum(each.input_tokens for each in exchanges),
            "output_tokens": sum(each.output_tokens for each in exchanges),
            "fallbacks": len(fallbacks),
            "stopped": stops[0] if stops else None,
        }

    def _consult(self, question: Question[A], among: Sequence[str]) -> Exchange:
        request = Request(question.key, question.prompt, question.fallback)
        exchange = self.exchanges.get(question.key, Exchange(key=question.key, asked=question.prompt.digest))
        if isinstance(self.backend, MockBackend | ReplayBackend):
            return _with_reply(exchange, question, self.backend.complete(request))
        earlier = in_order(e for e in list(self.exchanges.values()) if e.calls and e.key not in among)
        left = self.max_calls - sum(each.calls for each in earlier)
        attempts = min(ATTEMPTS, len(range(among.index(question.key), left, len(among))))
        latest = earlier[-FAILURES_IN_A_ROW:]
        if sum(each.reply is None for each in latest) == FAILURES_IN_A_ROW:
            why = f"{FAILURES_IN_A_ROW} questions in a row failed, the last with: {latest[-1].fallback}"
        elif attempts == 0:
            why = f"the limit of {self.max_calls} calls was reached (--max-calls)"
        else:
            return self._call(question, request, exchange, attempts)
        if self._stop_untold.acquire(blocking=False):
            self._progress(f"The model is no longer called: {why}")
        return exchange.model_copy(update={"fallback": NOT_ASKED + why})

    def _call(self, question: Question[A], request: Request, exchange: Exchange, attempts: int) -> Exchange:
        """Try until there is a valid reply, or the attempts or the time run out."""
        timeout = call_timeout()
        deadline = time.monotonic() + 2 * timeout
        while True:
            allowed = min(timeout, deadline - time.monotonic())
            reply = self._attempt(replace(request, timeout=allowed, complaint=exchange.fallback))
            if reply.fatal and not any(each.reply for each in list(self.exchanges.values())):
                raise KcgraphError(f"{self.backend.name}: {reply.failure}.")
            exchange = _with_reply(exchange, question, reply)
            if exchange.reply is not None:
                return exchange
            pause = max(reply.retry_after, FIRST_PAUSE * 2 ** (exchange.calls - 1)) if reply.busy else 0
            if reply.fatal or exchange.calls >= attempts or time.monotonic() + pause >= deadline:
                self._progress(f"No valid reply to {question.key}: {exchange.fallback}")
                return exchange
            self._save(exchange.model_copy(update={"retrying": True}))
            self.pause(pause)

    def _attempt(self, request: Request) -> Reply:
        """One call. The time limit is kept here, since a client's own restarts with every byte received."""
        call = in_background(partial(self.backend.complete, request))
        either: list[Future[Any]] = [call, self._cancelled]
        wait(either, timeout=request.timeout, return_when=FIRST_COMPLETED)
        if call.done():
            return call.result()
        self.pause(0)
        return Reply.timed_out()

    def _save(self, exchange: Exchange) -> None:
        if self._journal:
            self._journal.add(exchange)
        self.exchanges[exchange.key] = exchange


def _answer(question: Question[A], exchange: Exchange) -> A:
    return question.fallback if exchange.reply is None else question.read(json.dumps(exchange.reply))


def _with_reply(exchange: Exchange, question: Question[A], reply: Reply) -> Exchange:
    """The exchange after one more reply."""
    answer, failure = None, reply.failure
    if failure is None:
        try:
            answer = question.read(reply.text).model_dump(mode="json")
        except ValidationError as error:
            failure = _complaint(error)
    return Exchange(
        key=exchange.key,
        asked=exchange.asked,
        sent=question.prompt.data if reply.calls else None,
        reply=answer,
        fallback=failure,
        calls=exchange.calls + reply.calls,
        input_tokens=exchange.input_tokens + reply.input_tokens,
        output_tokens=exchange.output_tokens + reply.output_tokens,
    )


def _complaint(error: ValidationError) -> str:
    first = error.errors()[0]
    if not first["loc"]:
        return "the reply was not a JSON object"
    field, fault = ".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")
    return clipped(f"the reply had an invalid {field!r}: {fault}", 160)
