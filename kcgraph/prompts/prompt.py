"""A prompt is our instructions, from a file in this folder, and users' text, kept apart as data."""

from __future__ import annotations

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

from kcgraph.errors import KcgraphError
from kcgraph.files import PathLike

AGENT_TASKS = ("game", "positive", "negative")
NAME_BYTES = 90
DESCRIPTION_BYTES = 150


@dataclass(frozen=True)
class Prompt:
    """What a model is asked."""

    task: str
    """The instructions are in ``TASK.txt``."""
    data: dict[str, Any]
    """Plain JSON values: aggregates and text about KCs, never anything about one student."""
    instructions: str | None = None
    """The user's own, in place of the task's."""
    glossary: Glossary | None = field(default=None, compare=False)
    """It is not sent. It tells ``mock:FILE`` which KC a name stands for."""

    @property
    def system(self) -> str:
        """The instructions, which hold nothing from a course's files."""
        return f"{self.instructions or _text(self.task)}\n{_text('data')}"

    @property
    def user(self) -> str:
        """The data. No text within it can close the tag."""
        data = json.dumps(self.data, ensure_ascii=False).replace("<", "\\u003c")
        return f"<data>\n{data}\n</data>"

    @cached_property
    def digest(self) -> str:
        """Identifies the question. It leaves out our own wording, so that rewording breaks no transcript."""
        parts = [self.task, self.data, *filter(None, [self.instructions])]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


@dataclass(frozen=True, eq=False)
class Glossary:
    """What a model may know about each KC, by the KC's index."""

    ids: Sequence[str]
    names: Sequence[str]
    descriptions: Sequence[str] | None = None

    @cached_property
    def labels(self) -> list[str]:
        """The names as prompts give them: cut to fit, and numbered where two would read the same."""
        seen: Counter[str] = Counter()
        labels = []
        for name in self.names:
            label = clipped(name, NAME_BYTES)
            seen[_key(label)] += 1
            labels.append(label if seen[_key(label)] == 1 else f"{label} (no. {seen[_key(label)]})")
        return labels

    @cached_property
    def _index(self) -> dict[str, int]:
        return {_key(label): kc for kc, label in enumerate(self.labels)}

    def find(self, label: str) -> int | None:
        """The KC that a model means. It may have changed the case or the spacing."""
        return self._index.get(_key(label))

    def find_all(self, labels: Iterable[str]) -> set[int]:
        """The KCs that these labels stand for."""
        return {kc for kc in map(self.find, labels) if kc is not None}

    def describe(self, kcs: Iterable[int]) -> dict[str, str]:
        """The description, by label, of each of these KCs that has one."""
        texts = self.descriptions
        return {self.labels[kc]: clipped(texts[kc], DESCRIPTION_BYTES) for kc in kcs if texts and texts[kc]}


def read_instructions(folder: PathLike | None) -> Mapping[str, str]:
    """A user's replacement prompts, by task."""
    if folder is None:
        return {}
    paths = {task: Path(folder, f"{task}.txt") for task in AGENT_TASKS}
    try:
        texts = {task: path.read_text(encoding="utf-8-sig") for task, path in paths.items() if path.is_file()}
    except UnicodeDecodeError:
        raise KcgraphError(f"A prompt in {folder} cannot be read. Save it as UTF-8.") from None
    if not texts:
        raise KcgraphError(f"{folder} holds no prompt. It needs game.txt, positive.txt or negative.txt.")
    return texts


def tokens(text: str) -> int:
    """A cautious guess, with no tokenizer: three Latin letters or spaces, or one other byte, are a token."""
    letters = len(re.findall("[A-Za-z ]", text))
    return -(-letters // 3) + len(text.encode()) - letters


def clipped(text: str, limit: int) -> str:
    """One printable line of at most ``limit`` bytes, which track tokens better than letters do."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text[: 4 * limit]).split())
    if len(line.encode()) <= limit:
        return line
    return line.encode()[: limit - 3].decode(errors="ignore") + "..."


def _key(label: str) -> str:
    return " ".join(label.casefold().replace("_", " ").split())


@cache
def _text(name: str) -> str:
    return (files("kcgraph.prompts") / f"{name}.txt").read_text(encoding="utf-8")
