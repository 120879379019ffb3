"""Limits, keys and addresses, from the environment or from ``.env`` in the working folder."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from kcgraph.errors import KcgraphError

DEFAULT_MAX_CALLS = 240
DEFAULT_TIMEOUT = 300.0
"""Seconds of silence. A laptop may say nothing for minutes while it loads a model and reads a prompt."""
TIMEOUT_VARIABLE = "KCGRAPH_LLM_TIMEOUT"
ADDRESS_SUFFIXES = ("BASE_URL", "API_BASE", "API_URL")
"""The SDKs' name for a provider's address, then those that other tools give it."""


def setting(variable: str) -> str:
    """A variable's value, or "" if it has none. The environment takes precedence."""
    return os.environ.get(variable, "").strip() or _dotenv().get(variable, "")


def checked_key(variable: str, key: str) -> str:
    """A key that is fit for an HTTP header. A client's own complaint about an unfit one would quote it."""
    if not all("!" <= character <= "~" for character in key):
        raise KcgraphError(f"{variable} has a space or another character that no key has. Copy it again.")
    return key


def call_timeout() -> float:
    """The seconds for which a model may be silent."""
    text = setting(TIMEOUT_VARIABLE)
    try:
        seconds = float(text or DEFAULT_TIMEOUT)
    except ValueError:
        seconds = 0
    if not 0 < seconds <= 86_400:
        raise KcgraphError(f"{TIMEOUT_VARIABLE} must be a number of seconds, up to a day, not {text!r}.")
    return seconds


@contextmanager
def provider_settings(provider: str) -> Iterator[tuple[str, str | None]]:
    """The key of ``OPENAI`` or ``ANTHROPIC``, and the address beside it if there is one.

    An SDK also reads an organisation and extra headers from the environment. So within the block, the
    provider's variables there are only those that stand beside the key.
    """
    chosen, address = _place_of_key(provider)
    key = checked_key(f"{provider}_API_KEY", chosen[f"{provider}_API_KEY"])
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(f"{provider}_")}
    shown = {name: value for name, value in chosen.items() if name.startswith(f"{provider}_")}
    os.environ.update(shown)
    try:
        yield key, chosen.get(address or "")
    finally:
        for name in shown:
            del os.environ[name]
        os.environ.update(hidden)


def _place_of_key(provider: str) -> tuple[Mapping[str, str], str | None]:
    """The variables of the one place whose key is used, and the name of its address."""
    key, stray = f"{provider}_API_KEY", None
    places = {"the environment": _filled(os.environ)}
    places[".env"] = _dotenv()
    for place, variables in places.items():
        for address in (f"{provider}_{suffix}" for suffix in ADDRESS_SUFFIXES):
            if address in variables:
                if key in variables:
                    return variables, address
                stray = f"{address} is set in {place}"
    chosen = next((variables for variables in places.values() if key in variables), None)
    if chosen is None:
        raise KcgraphError(f"{key} is not set. Put it in the environment, or in .env in this folder.")
    if stray:
        raise KcgraphError(
            f"{stray}, but {key} is not. A key goes only to the address that stands beside it: "
            "set both in one place, or remove the address."
        )
    if f"AZURE_{provider}_ENDPOINT" in chosen and f"AZURE_{provider}_API_KEY" not in chosen:
        raise KcgraphError(
            f"{key} stands beside AZURE_{provider}_ENDPOINT, so it may be Azure's key. "
            f"Set {provider}_BASE_URL to the address that it is for."
        )
    return chosen, None


def _dotenv() -> dict[str, str]:
    if not Path(".env").is_file():
        return {}
    from dotenv.parser import parse_stream

    try:
        with Path(".env").open(encoding="utf-8-sig") as file:
            lines = list(parse_stream(file))
    except UnicodeDecodeError:
        raise KcgraphError(".env cannot be read. Save it as UTF-8.") from None
    for line in lines:
        # To skip a broken address would send the key beside it somewhere else.
        text = (line.original.string if line.error else line.key if line.value is None else "") or ""
        for suffix in ADDRESS_SUFFIXES:
            if f"OPENAI_{suffix}" in text.upper() or f"ANTHROPIC_{suffix}" in text.upper():
                raise KcgraphError(
                    f"The line of .env with a {suffix} cannot be read. Write it as NAME=value."
                )
    return _filled({line.key: line.value for line in lines if line.key and line.value is not None})


def _filled(variables: Mapping[str, str]) -> dict[str, str]:
    return {name.upper(): value.strip() for name, value in variables.items() if value.strip()}
