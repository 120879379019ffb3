"""The record of what was asked and answered: a header line, then one line for each question."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from kcgraph.errors import KcgraphError

FORMAT_VERSION = 1


class Header(BaseModel):
    """The run that a transcript belongs to."""

    format_version: int
    backend: str
    max_calls: int
    seed: int
    fingerprint: str
    """A digest of the run's input and settings."""


class Exchange(BaseModel):
    """One question and what came of it. Further fields, such as ``decision``, are for readers."""

    model_config = ConfigDict(extra="allow")

    key: str
    asked: str
    """The prompt's digest."""
    sent: dict[str, Any] | None = None
    """The prompt's data, where it went to a model."""
    reply: dict[str, Any] | None = None
    """The model's valid reply."""
    fallback: str | None = None
    """Why there is none."""
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    retrying: bool = False
    """Only in a journal: the question is still open."""


def in_order(exchanges: Iterable[Exchange]) -> list[Exchange]:
    """Sorted by key, with numbers as numbers, so that the order of replies leaves no trace."""
    return sorted(exchanges, key=lambda each: re.sub(r"\d+", lambda number: number[0].zfill(9), each.key))


def transcript_lines(header: Header, exchanges: Iterable[Exchange]) -> list[dict[str, Any]]:
    """The lines of ``transcript.jsonl``."""
    return [header.model_dump(), *(each.model_dump(exclude={"retrying"}) for each in in_order(exchanges))]


def parse_transcript(lines: list[bytes], path: Path) -> tuple[Header, dict[str, Exchange]]:
    """The header, and the last line for each key. ``path`` is for messages."""
    number = 1
    try:
        first = json.loads(lines[0])
        if first["format_version"] > FORMAT_VERSION:
            raise KcgraphError(f"{path} was written by a newer kcgraph. Upgrade kcgraph to use it.")
        header, exchanges = Header.model_validate(first), {}
        for line in lines[1:]:
            number += 1
            if line.strip():
                exchange = Exchange.model_validate_json(line)
                exchanges[exchange.key] = exchange
    except (ValueError, LookupError, TypeError):
        raise KcgraphError(f"{path} is not a kcgraph transcript, or is damaged at line {number}.") from None
    return header, exchanges
