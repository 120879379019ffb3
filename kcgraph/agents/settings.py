"""Limits and keys, from the environment or from ``.env`` in the working folder."""

import os
from pathlib import Path

from kcgraph.errors import KcgraphError

DEFAULT_MAX_CALLS = 240
DEFAULT_TIMEOUT = 60.0
TIMEOUT_VARIABLE = "KCGRAPH_LLM_TIMEOUT"


def setting(variable: str) -> str:
    """A variable's value, or "" if it has none. The process's environment is left as it is."""
    value = os.environ.get(variable)
    if not value and Path(".env").is_file():
        from dotenv import dotenv_values

        try:
            value = dotenv_values(".env", encoding="utf-8-sig", interpolate=False).get(variable)
        except UnicodeDecodeError:
            raise KcgraphError(".env cannot be read. Save it as UTF-8.") from None
    return (value or "").strip()


def api_key(variable: str, *, required: bool = True) -> str:
    """A key that is fit for an HTTP header. A client's own complaint about an unfit one would quote it."""
    key = setting(variable)
    if required and not key:
        raise KcgraphError(f"{variable} is not set. Put it in the environment, or in .env in this folder.")
    if not all("!" <= character <= "~" for character in key):
        raise KcgraphError(f"{variable} has a space or another character that no key has. Copy it again.")
    return key


def call_timeout() -> float:
    """The seconds that one call may take."""
    text = setting(TIMEOUT_VARIABLE)
    try:
        seconds = float(text or DEFAULT_TIMEOUT)
    except ValueError:
        seconds = 0
    if not 0 < seconds <= 86_400:
        raise KcgraphError(f"{TIMEOUT_VARIABLE} must be a number of seconds, up to a day, not {text!r}.")
    return seconds
