"""Replies are saved as they arrive, so that a run that is killed pays for none of them twice."""

import os
from pathlib import Path
from threading import Lock

from pydantic import BaseModel

from kcgraph.agents.transcript import Exchange, Header, parse_transcript
from kcgraph.errors import KcgraphError
from kcgraph.files import replacing


class Journal:
    """A transcript that grows a line at a time. A later line replaces an earlier one with its key."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = Lock()

    def start(self, header: Header, saved: dict[str, Exchange]) -> None:
        """Begin a new journal, with what is already known."""
        with replacing(self._path) as scratch:
            scratch.write_bytes(b"".join(map(_line, [header, *saved.values()])))

    def load(self, header: Header) -> dict[str, Exchange] | None:
        """What an unfinished run with this header saved, or None. A torn last line is cut off."""
        content = self._path.read_bytes() if self._path.exists() else b""
        whole_lines = content[: content.rfind(b"\n") + 1]
        if not whole_lines:
            return None
        earlier, saved = parse_transcript(whole_lines.splitlines(), self._path)
        _refuse_changes(earlier, header)
        os.truncate(self._path, len(whole_lines))
        return saved

    def add(self, exchange: Exchange) -> None:
        """Save a line. One that cost a call is forced to the disk."""
        with self._lock, self._path.open("ab") as file:
            file.write(_line(exchange))
            if exchange.calls:
                file.flush()
                os.fsync(file.fileno())


def finished_exchanges(transcript: Path | None, header: Header) -> dict[str, Exchange]:
    """Those of a published transcript, if it is this run's: a kill may come after the last write."""
    if transcript is None or not transcript.is_file():
        return {}
    earlier, exchanges = parse_transcript(transcript.read_bytes().splitlines(), transcript)
    return exchanges if earlier == header else {}


def _line(record: BaseModel) -> bytes:
    return record.model_dump_json().encode() + b"\n"


def _refuse_changes(earlier: Header, now: Header) -> None:
    differences = {
        f"used --llm {earlier.backend}": earlier.backend != now.backend,
        f"used --max-calls {earlier.max_calls}": earlier.max_calls != now.max_calls,
        f"used --seed {earlier.seed}": earlier.seed != now.seed,
        "had other input or settings": earlier.fingerprint != now.fingerprint,
    }
    for difference, found in differences.items():
        if found:
            raise KcgraphError(
                f"Cannot resume: the unfinished run {difference}. "
                "Repeat its command, or leave out --resume to start afresh."
            )
