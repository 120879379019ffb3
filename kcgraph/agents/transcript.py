"""The record of what a model was asked and what it answered: a header line, then a line for each question.

A finished run publishes it as a transcript. Until then its replies are kept in a journal of the same format.
"""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any

from pydantic import BaseModel, ConfigDict

from kcgraph.agents.backends.backend import MOCK
from kcgraph.errors import KcgraphError

FORMAT_VERSION = 2
TRANSCRIPT_FILE = "transcript.jsonl"
UNFINISHED = ".unfinished"


class Header(BaseModel):
    """The run that a transcript belongs to."""

    format_version: int = FORMAT_VERSION
    backend: str
    temperature: float | None
    max_calls: int
    room: int
    """The tokens that a prompt and its reply could take, which shaped the questions."""
    fingerprint: str
    """A digest of the run's input and settings."""

    @property
    def model(self) -> tuple[str, float | None]:
        """What two runs must share for one to reuse the other's replies."""
        return self.backend, self.temperature


class Exchange(BaseModel):
    """One question and what came of it. Further fields, such as ``decision``, are notes for readers."""

    model_config = ConfigDict(extra="allow")

    key: str | None
    """The question's label. None marks a reply that an earlier run paid for and this one did not need."""
    task: str
    asked: str
    """The prompt's digest, by which a reply is found again."""
    sent: dict[str, Any] | None = None
    """The prompt's data, where it went to a model."""
    reply: dict[str, Any] | None = None
    """The model's valid reply."""
    fallback: str | None = None
    """Why there is none."""
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0

    def labelled(self, key: str | None, **notes: Any) -> "Exchange":
        """The same exchange under another label, with these notes in place of its own."""
        fields = self.model_dump(include=set(Exchange.model_fields))
        return Exchange.model_validate(fields | notes | {"key": key})


def parse_transcript(lines: list[bytes], path: Path) -> tuple[Header, list[Exchange]]:
    """The header and the exchanges. ``path`` is for messages."""
    number, exchanges = 1, []
    try:
        first = json.loads(lines[0])
        if first["format_version"] > FORMAT_VERSION:
            raise KcgraphError(f"{path} was written by a newer kcgraph. Upgrade kcgraph to use it.")
        if first["format_version"] < FORMAT_VERSION:
            raise KcgraphError(
                f"{path} cannot be replayed: it is from kcgraph 0.1, whose agents asked other questions. "
                f"Run once with --llm {first['backend']} to record a new one. The old run still opens."
            )
        header = Header.model_validate(first)
        for line in lines[1:]:
            number += 1
            if line.strip():
                exchanges.append(Exchange.model_validate_json(line))
    except (ValueError, LookupError, TypeError):
        raise KcgraphError(f"{path} is not a kcgraph transcript, or is damaged at line {number}.") from None
    return header, exchanges


class Journal:
    """One model's replies in an output folder, saved as they arrive so that none is paid for twice."""

    def __init__(self, folder: Path, backend: str, temperature: float | None) -> None:
        self._model = (backend, temperature)
        name = hashlib.sha256(json.dumps(self._model).encode()).hexdigest()[:12]
        self._path = folder / UNFINISHED / f"journal-{name}.jsonl"
        self._transcript = folder / TRANSCRIPT_FILE
        self._lock = Lock()

    def load(self) -> tuple[Header | None, list[Exchange]]:
        """This model's latest header, and its replies from the finished run and from unfinished ones."""
        latest, replies = None, dict[str, Exchange]()
        for path in (self._transcript, self._path):
            header, found = _saved_replies(path)
            if header and header.model == self._model:
                latest = header
                replies |= {each.asked: each for each in found}
        return latest, list(replies.values())

    def add(self, header: Header, replies: list[Exchange]) -> None:
        """Force replies to the disk."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._lock, self._path.open("ab") as file:
            # The line break comes first, so that a line torn by a kill spoils no other.
            for record in replies if file.tell() else [header, *replies]:
                file.write(b"\n" + record.model_dump_json().encode())
            file.flush()
            os.fsync(file.fileno())

    def remove(self) -> None:
        """Delete the journal, once the run's results are written. Those of other models stay."""
        self._path.unlink(missing_ok=True)
        with suppress(OSError):
            self._path.parent.rmdir()


def rescue_replies(folder: Path, coming: Header) -> None:
    """Before another model's run replaces a transcript, copy its paid replies to their model's journal."""
    header, replies = _saved_replies(folder / TRANSCRIPT_FILE)
    if header and replies and header.model != coming.model and header.backend.partition(":")[0] != MOCK:
        Journal(folder, *header.model).add(header, replies)


def _saved_replies(path: Path) -> tuple[Header | None, list[Exchange]]:
    """A file's header and its model's replies. A line that is damaged, or of format 1, is passed over."""
    header, exchanges = None, []
    for line in path.read_bytes().splitlines() if path.is_file() else []:
        with suppress(ValueError):
            if header:
                exchanges.append(Exchange.model_validate_json(line))
            else:
                header = Header.model_validate_json(line)
    return header, [each for each in exchanges if each.sent is not None and each.reply is not None]
