"""A prompt is our instructions, from a file in this folder, and users' text, kept apart as data."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

NAME_BYTES = 90
DESCRIPTION_BYTES = 150
"""With these limits the longest prompt in English and its reply fit a local context of 4,096 tokens."""


@dataclass(frozen=True)
class Prompt:
    """What a model is asked."""

    task: str
    """The instructions are in ``TASK.txt``."""
    data: dict[str, Any]
    """Plain JSON values: aggregates and text about KCs, never anything about one student."""

    @property
    def system(self) -> str:
        """The instructions, which hold nothing that a user wrote."""
        return f"{_text(self.task)}\n{_text('data')}"

    @property
    def user(self) -> str:
        """The data. No text within it can close the tag."""
        data = json.dumps(self.data, ensure_ascii=False).replace("<", "\\u003c")
        return f"<data>\n{data}\n</data>"

    @property
    def digest(self) -> str:
        """Identifies the question. It leaves out the wording, so that rewording breaks no transcript."""
        return hashlib.sha256(json.dumps([self.task, self.data]).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Glossary:
    """What a model may know about each KC, by the KC's index."""

    names: Sequence[str]
    descriptions: Sequence[str] | None = None

    def name(self, kc: int) -> str:
        """The KC's name, cut to fit a prompt."""
        return clipped(self.names[kc], NAME_BYTES)

    def describe(self, pairs: Iterable[tuple[int, int]]) -> dict[str, str]:
        """The description, by name, of each KC in these pairs that has one."""
        if self.descriptions is None:
            return {}
        texts = {self.name(kc): self.descriptions[kc] for pair in pairs for kc in pair}
        return {name: clipped(text, DESCRIPTION_BYTES) for name, text in texts.items() if text}


def clipped(text: str, limit: int) -> str:
    """One printable line of at most ``limit`` bytes, which track tokens better than letters do."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text[: 4 * limit]).split())
    if len(line.encode()) <= limit:
        return line
    return line.encode()[: limit - 3].decode(errors="ignore") + "..."


@cache
def _text(name: str) -> str:
    return (files("kcgraph.prompts") / f"{name}.txt").read_text(encoding="utf-8")
