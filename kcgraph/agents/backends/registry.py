"""From ``--llm SPEC`` to a backend that is known to work."""

from kcgraph.agents.backends.backend import Backend
from kcgraph.agents.backends.mock import MockBackend
from kcgraph.agents.backends.replay import ReplayBackend
from kcgraph.agents.settings import call_timeout
from kcgraph.errors import KcgraphError


def open_backend(llm: str | Backend = "mock", base_url: str | None = None) -> Backend:
    """The backend for a spec, once its key, model and server have been checked. A backend is passed on."""
    if not isinstance(llm, str):
        return llm
    kind, _, argument = llm.partition(":")
    if llm != "mock" and not (argument and kind in ("openai", "anthropic", "local", "replay")):
        raise KcgraphError(
            f"--llm must be mock, openai:MODEL, anthropic:MODEL, local:MODEL or replay:FILE, not {llm!r}."
        )
    if kind == "replay":
        return ReplayBackend(argument)
    if base_url and kind != "local":
        raise KcgraphError("--base-url goes only with --llm local:MODEL, which never sends it a cloud key.")
    if kind == "mock":
        return MockBackend()
    call_timeout()  # A bad value is refused now rather than at the first call.
    if kind == "openai":
        from kcgraph.agents.backends.openai import OpenAIBackend

        return OpenAIBackend(argument)
    if kind == "anthropic":
        from kcgraph.agents.backends.anthropic import AnthropicBackend

        return AnthropicBackend(argument)
    if not base_url:
        raise KcgraphError(f"--llm {llm} needs --base-url, such as http://localhost:8080/v1.")
    from kcgraph.agents.backends.local import LocalBackend

    return LocalBackend(argument, base_url)
