"""How long work tells its caller what it is doing."""

from collections.abc import Callable

Progress = Callable[[str], None]
"""Receives one short line for each step."""


def silent(message: str) -> None:
    """Discard a progress line: the default in Python."""
