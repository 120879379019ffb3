"""From ``--llm SPEC`` to a backend that is known to work."""

from pathlib import Path

from kcgraph.agents.backends.backend import MOCK, Backend, Reply, Request
from kcgraph.agents.backends.mock import open_mock
from kcgraph.agents.settings import call_timeout
from kcgraph.agents.transcript import Exchange, Header, parse_transcript
from kcgraph.errors import KcgraphError


class ReplayBackend:
    """``replay:FILE``: the caller gives each recorded question the outcome that it had, failures included.

    The file is read at once, so it may lie in the folder that the run will rewrite.
    """

    instant = True

    def __init__(self, file: str) -> None:
        self._path = Path(file).expanduser()
        if not self._path.is_file():
            raise KcgraphError(f"There is no transcript at {file}. Name a run's transcript.jsonl.")
        self._header, self._exchanges = parse_transcript(self._path.read_bytes().splitlines(), self._path)
        self.name = f"replay of {self._header.backend}"

    def recording_of(self, fingerprint: str) -> tuple[Header, list[Exchange]]:
        """What was recorded, if it is a run on this input."""
        if fingerprint != self._header.fingerprint:
            raise KcgraphError(
                f"The transcript {self._path} does not match this run: it had other input or settings."
            )
        return self._header, self._exchanges

    def complete(self, request: Request) -> Reply:
        return Reply(failure="the transcript has no answer to this question", calls=0)


def open_backend(llm: str | Backend = MOCK, base_url: str | None = None) -> Backend:
    """The backend for a spec, once its key, model and server have been checked. A backend is passed on."""
    if not isinstance(llm, str):
        return llm
    kind, _, argument = llm.partition(":")
    if llm != MOCK and not (argument and kind in (MOCK, "openai", "anthropic", "local", "replay")):
        raise KcgraphError(
            "--llm must be mock, openai:MODEL, anthropic:MODEL, local:MODEL, mock:FILE or replay:FILE, "
            f"not {llm!r}."
        )
    if kind == "replay":
        return ReplayBackend(argument)
    if base_url and kind != "local":
        raise KcgraphError("--base-url goes only with --llm local:MODEL, which never sends it a cloud key.")
    if kind == MOCK:
        return open_mock(argument)
    call_timeout()  # A bad value is refused now rather than at the first call.
    from kcgraph.agents.backends.providers import AnthropicBackend, LocalBackend, OpenAIBackend

    if kind != "local":
        return OpenAIBackend(argument) if kind == "openai" else AnthropicBackend(argument)
    if not base_url:
        raise KcgraphError(f"--llm {llm} needs --base-url, such as http://localhost:8080/v1.")
    return LocalBackend(argument, base_url)
