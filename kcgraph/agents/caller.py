"""Asks a backend questions: counted, capped, retried, recorded, and answered by rule where it fails."""

import json
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from kcgraph.agents.backends.backend import DEFAULT_ROOM, MOCK, SILENCE, Backend
from kcgraph.agents.backends.registry import ReplayBackend, open_backend
from kcgraph.agents.question import MOST_CALLS, A, Question, Retrier, in_background
from kcgraph.agents.settings import DEFAULT_MAX_CALLS
from kcgraph.agents.transcript import Exchange, Header, Journal, rescue_replies
from kcgraph.errors import KcgraphError
from kcgraph.files import RECORDS, PathLike
from kcgraph.progress import Progress, silent
from kcgraph.wording import counted

SIDE_BY_SIDE = 3
FAILURES_IN_A_ROW = 6
SECONDS_A_MESSAGE = 15
"""At first. In a long run the messages grow rarer."""


class _Pace:
    """Tells a waiting user how far the calls have come, and how long the rest may take."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self.expected, self.done = progress, 0, 0
        self._waited = self._waited_for_done = self._told_at = 0.0

    def wait_for(self, outcome: Future[Exchange]) -> Exchange:
        """The outcome of a question that went to the model."""
        while not outcome.done():
            started = time.monotonic()
            wait([outcome], timeout=0.2)  # On Windows a wait without a timeout cannot be interrupted.
            self._waited += time.monotonic() - started
            if self._waited - self._told_at >= SECONDS_A_MESSAGE * (1 + self._told_at / 300):
                self._told_at = self._waited
                self._progress(f"  {self._news()}")
        self.done += 1
        self._waited_for_done = self._waited
        return outcome.result()

    def _news(self) -> str:
        if not self.done:
            return f"Waiting for the first reply ({self._waited:.0f} s)"
        rest = max(self.expected - self.done, 1)
        minutes = round(max(self._waited_for_done / self.done, self._waited / (self.done + 1)) * rest / 60)
        left = f"about {counted(minutes, 'minute')}" if minutes else "under a minute"
        return f"{self.done:,} of about {self.done + rest:,} questions asked, {left} left"


class Caller:
    """All of one run's dealings with a backend. Use it from one thread: ``ask_all`` calls side by side.

    The same model's replies in ``folder`` are reused. Each counts against ``max_calls`` as it did at first,
    so that a rerun takes the same course. A replay of another ``fingerprint`` is refused.
    """

    def __init__(
        self,
        backend: Backend,
        max_calls: int = DEFAULT_MAX_CALLS,
        progress: Progress = silent,
        *,
        fingerprint: str = "",
        folder: PathLike | None = None,
        temperature: float | None = None,
    ) -> None:
        if max_calls < 0:
            raise KcgraphError(f"--max-calls must be 0 or more, not {max_calls}.")
        if temperature is not None and not 0 <= temperature <= 2:
            raise KcgraphError(f"--temperature must be from 0 to 2, not {temperature}.")
        self.backend = backend
        self._progress = progress
        self._retrier = Retrier(backend, temperature, progress)
        self.journal = None
        if folder is not None and not self._retrier.instant:
            self.journal = Journal(Path(folder), backend.name, temperature)
        if isinstance(backend, ReplayBackend):
            self._header, recorded = backend.recording_of(fingerprint)
        else:
            latest, recorded = self.journal.load() if self.journal else (None, [])
            self._header = Header(
                backend=backend.name,
                temperature=temperature,
                max_calls=max_calls,
                room=self._room(latest),
                fingerprint=fingerprint,
            )
        if folder is not None:
            rescue_replies(Path(folder), self._header)
        self._recorded = {each.asked: each for each in recorded if each.sent is not None}
        self._lines: list[Exchange] = []
        self._settled: dict[str, Exchange] = {}
        """The outcome of each distinct question of this run, by its digest."""
        self._spent = 0
        self._failures_in_a_row = 0
        self._stopped: str | None = None
        self._pace = _Pace(progress)

    @property
    def has_model(self) -> bool:
        """False where the rules give every answer."""
        return self._header.backend != MOCK

    @property
    def max_calls(self) -> int:
        """The run's budget. A replay has that of the recorded run."""
        return self._header.max_calls

    @property
    def calls_left(self) -> int:
        """What is left of the budget: 0 with no model, or one that keeps failing."""
        return max(self.max_calls - self._spent, 0) if self.has_model and not self._stopped else 0

    @property
    def room(self) -> int:
        """The tokens that a prompt and its reply may take together. A rerun or replay has the same."""
        return self._header.room

    @property
    def earlier(self) -> list[Exchange]:
        """This model's answered exchanges from earlier runs."""
        return [each for _, each in sorted(self._recorded.items()) if each.reply is not None]

    def is_recorded(self, question: Question[A]) -> bool:
        """Whether an earlier run's record settles the question, so that asking it makes no call."""
        recorded = self._recorded.get(question.prompt.digest)
        if recorded is None or recorded.reply is None:
            return recorded is not None
        try:
            question.read(json.dumps(recorded.reply))
        except ValidationError:
            return False
        return True

    def announce(self, calls: int) -> None:
        """Say about how many calls are to come, if they may cost time or money."""
        if not self._retrier.instant and (calls := min(calls, self.calls_left)):
            reuse = f", less any of {len(self.earlier):,} saved replies that fit" if self.earlier else ""
            self._progress(f"Asking {self.backend.name}: about {counted(calls, 'call')}{reuse}")
            self._pace.expected = self._pace.done + calls

    def ask(self, question: Question[A]) -> A:
        """The model's answer, or else the rule's. A question that a run repeats has its first outcome."""
        return self.ask_all([question])[0]

    def ask_all(self, questions: Sequence[Question[Any]]) -> list[Any]:
        """The answers that asking one after another would give, though a few are asked at a time."""
        if self.has_model:
            self._settle_all(questions)
        return [self._answer(question) for question in questions]

    def require_answers(self) -> None:
        """Raise if a model was asked and answered nothing. Call it before any result is written."""
        outcomes = self._settled.values()
        failures = [each.fallback for each in outcomes if each.sent is not None]
        if failures and all(each.reply is None for each in outcomes):
            raise KcgraphError(f"{self.backend.name} answered none of its questions: {failures[-1]}.")

    @property
    def transcript(self) -> list[dict[str, Any]]:
        """The lines of ``transcript.jsonl``. Earlier replies that were not needed are kept at its end."""
        used = {asked for asked, each in self._settled.items() if each.sent is not None}
        spare = [each.labelled(None) for each in self.earlier if each.asked not in used]
        return [record.model_dump() for record in (self._header, *self._lines, *spare)]

    @property
    def model_use(self) -> dict[str, Any]:
        """What this run paid, the replies that it ``reused``, and its ``fallbacks`` to the rules.

        ``failure`` is the cause of the last question that failed, and ``stopped`` why the calls ended early.
        """
        outcomes = self._settled.values()
        paid = [each for each in outcomes if each is not self._recorded.get(each.asked)]
        failures = [each.fallback for each in outcomes if each.fallback and each.sent is not None]
        return {
            "backend": self.backend.name,
            "calls": sum(each.calls for each in paid),
            "input_tokens": sum(each.input_tokens for each in paid),
            "output_tokens": sum(each.output_tokens for each in paid),
            "reused": sum(bool(each.reply) for each in outcomes) - sum(bool(each.reply) for each in paid),
            "fallbacks": sum(each.reply is None for each in outcomes),
            "failure": failures[-1] if failures else None,
            "stopped": self._stopped,
        }

    def _answer(self, question: Question[A]) -> A:
        """The final answer, which gets a line of the transcript."""
        answer = question.fallback
        if not self.has_model:
            exchange = question.exchange(reply=answer.model_dump(mode="json"))
        else:
            exchange = self._settled[question.prompt.digest]
            if exchange.reply is not None:
                answer = question.read(json.dumps(exchange.reply))
            if any(line.asked == exchange.asked for line in self._lines):
                exchange = question.exchange(reply=exchange.reply)
        notes = question.notes(answer) if question.notes else {}
        self._lines.append(exchange.labelled(question.key, **notes))
        return answer

    def _settle_all(self, questions: Sequence[Question[Any]]) -> None:
        """Outcomes are taken in order, and a call starts only once the budget is sure to cover it."""
        running: deque[Exchange | Future[Exchange]] = deque()
        new = {each.prompt.digest: each for each in questions if each.prompt.digest not in self._settled}
        self._pace.expected = max(self._pace.expected, self._pace.done + min(len(new), self.calls_left))
        try:
            for question in new.values():
                while running and len(running) >= self._calls_at_once():
                    self._settle(running.popleft())
                running.append(self._start(question))
            while running:
                self._settle(running.popleft())
        except BaseException as error:
            self._retrier.cancelled.set()
            if isinstance(error, Exception):
                # Replies that are on their way have been paid for.
                wait([call for call in running if isinstance(call, Future)])
            if isinstance(error, KcgraphError) and self.journal and (saved := len(self.journal.load()[1])):
                raise KcgraphError(
                    f"{error} The replies so far ({saved:,}) are saved, and the same command will reuse them."
                ) from None
            raise

    def _calls_at_once(self) -> int:
        return min(getattr(self.backend, "side_by_side", SIDE_BY_SIDE), self.calls_left // MOST_CALLS)

    def _start(self, question: Question[Any]) -> Exchange | Future[Exchange]:
        if not self.calls_left:
            self._stop(f"the limit of {self.max_calls} calls was reached (--max-calls)")
            return question.exchange(fallback=f"not asked: {self._stopped}")
        if self.is_recorded(question):
            self._pace.expected -= 1
            return self._recorded[question.prompt.digest]
        consult = partial(self._consult, question, min(MOST_CALLS, self.calls_left))
        return consult() if self._retrier.instant else in_background(consult)

    def _settle(self, outcome: Exchange | Future[Exchange]) -> None:
        exchange = self._pace.wait_for(outcome) if isinstance(outcome, Future) else outcome
        self._settled[exchange.asked] = exchange
        self._spent += exchange.calls
        if exchange.reply is not None:
            self._failures_in_a_row = 0
        elif exchange.sent is not None:
            self._progress(f"No valid reply to {exchange.key}: {exchange.fallback}")
            self._failures_in_a_row += bool(exchange.calls)
            # Silence and an outage take minutes a question, so they get less patience.
            took_long = exchange.fallback == SILENCE or exchange.calls == MOST_CALLS
            if self._failures_in_a_row >= (2 if took_long else FAILURES_IN_A_ROW):
                self.require_answers()
                self._stop(
                    f"{self._failures_in_a_row} questions in a row failed, the last with: {exchange.fallback}"
                )

    def _stop(self, why: str) -> None:
        if self._stopped is None:
            self._stopped = why
            self._progress(f"The model is no longer called: {why}")

    def _consult(self, question: Question[Any], most_calls: int) -> Exchange:
        exchange = self._retrier.ask(question, most_calls)
        if self.journal and exchange.reply is not None:
            self.journal.add(self._header, [exchange])
        return exchange

    def _room(self, latest: Header | None) -> int:
        """An earlier run's room gives the same prompts again, so it holds as long as the server allows."""
        if latest:
            return min(latest.room, getattr(self.backend, "context", None) or latest.room)
        if not self._retrier.instant:
            self._progress(f"Getting {self.backend.name} ready")
        return getattr(self.backend, "room", DEFAULT_ROOM)


@contextmanager
def open_caller(
    llm: str | Backend = MOCK,
    base_url: str | None = None,
    max_calls: int = DEFAULT_MAX_CALLS,
    *,
    fingerprint: str = "",
    folder: PathLike | None = None,
    progress: Progress = silent,
    temperature: float | None = None,
) -> Iterator[Caller]:
    """The caller for ``--llm``. Write the results in the block, whose normal end deletes the journal."""
    backend = open_backend(llm, base_url)
    caller = Caller(
        backend, max_calls, progress, fingerprint=fingerprint, folder=folder, temperature=temperature
    )
    yield caller
    caller.require_answers()
    if caller.journal:
        caller.journal.remove()


@contextmanager
def open_file_caller(
    llm: str | Backend, base_url: str | None, max_calls: int, out: PathLike | None, progress: Progress
) -> Iterator[Caller]:
    """The caller of a command that writes one file. If it fails, its replies stay beside ``out``."""
    if isinstance(llm, str) and llm.startswith("replay:"):
        raise KcgraphError("--llm replay:FILE goes with learn and experiment, which keep transcripts.")
    folder = None if out is None else Path(out).parent / RECORDS / f"replies-{Path(out).name}"
    with open_caller(llm, base_url, max_calls, folder=folder, progress=progress) as caller:
        yield caller
