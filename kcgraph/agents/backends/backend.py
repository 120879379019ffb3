"""The one protocol that every backend follows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from pydantic import BaseModel

from kcgraph.agents.settings import DEFAULT_TIMEOUT, TIMEOUT_VARIABLE
from kcgraph.prompts.prompt import Prompt

MOCK = "mock"
DEFAULT_ROOM = 4096
HOSTED_ROOM = 32_000
REPLY_TOKENS = 1500
SILENCE = f"no reply in time ({TIMEOUT_VARIABLE} sets the seconds of silence allowed)"


@dataclass(frozen=True)
class Request:
    """One call to make."""

    key: str
    prompt: Prompt
    by_rule: BaseModel
    """The rule's answer, which no model is shown. A reply must be JSON of the same type."""
    timeout: float = DEFAULT_TIMEOUT
    """The seconds of silence after which the call is given up."""
    complaint: str | None = None
    """What went wrong with the last attempt, if this is not the first."""
    reply_tokens: int = REPLY_TOKENS
    """The most that the reply may take, apart from any reasoning."""
    temperature: float | None = None
    """None leaves the choice to the backend."""
    heard: Callable[[], None] = lambda: None
    """To be called as a reply streams in: it restarts the time limit, or raises if no one is waiting."""

    @property
    def system(self) -> str:
        """The instructions. A model that is told nothing new tends to repeat its mistake."""
        note = f"An earlier attempt failed: {self.complaint}\n" if self.complaint else ""
        return self.prompt.system + note


@dataclass(frozen=True)
class Reply:
    """What came back from one call."""

    text: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    failure: str | None = None
    """Why there is no text to use."""
    busy: bool = False
    """The failure is the server's, which should be left alone for a moment."""
    retry_after: float = 0
    """The seconds that the server asked for."""
    fatal: bool = False
    """The key, model or address is wrong, or there is no credit, so the run stops."""
    calls: int = 1
    """The calls to a model that this reply stands for."""
    outage: bool = False
    """The server may stay busy for a minute, as in a rate limit or a restart."""
    final: bool = False
    """Another attempt at this question would fail too."""

    @staticmethod
    def timed_out() -> Reply:
        """No reply came."""
        return Reply(failure=SILENCE, busy=True)


class Backend(Protocol):
    """Something that answers prompts. It is called from several threads at once.

    It may also have ``room`` (the tokens that a prompt and its reply should take), ``context`` (the most that
    they can), ``side_by_side`` (how many calls it takes at once) and ``instant`` (true if its calls are free,
    and need no thread or journal).
    """

    name: str
    """Shown in the summary and the transcript."""

    def complete(self, request: Request) -> Reply:
        """Make one call, with no retry. A failure is returned, not raised."""
