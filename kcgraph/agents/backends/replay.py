"""``replay:FILE``: a recorded run's replies, offline."""

import json
from collections.abc import Collection
from pathlib import Path

from pydantic import ValidationError

from kcgraph.agents.backends.backend import Reply, Request
from kcgraph.agents.transcript import parse_transcript
from kcgraph.errors import KcgraphError


class ReplayBackend:
    """Gives each question the outcome that it had, failures included.

    The file is read at once, so it may lie in the folder that the run will rewrite.
    """

    def __init__(self, file: str) -> None:
        self._path = Path(file).expanduser()
        if not self._path.is_file():
            raise KcgraphError(f"There is no transcript at {file}. Name a run's transcript.jsonl.")
        self.header, self._recorded = parse_transcript(self._path.read_bytes().splitlines(), self._path)
        self.name = f"replay of {self.header.backend}"

    def complete(self, request: Request) -> Reply:
        recorded = self._recorded.get(request.key)
        if recorded is None:
            raise self._mismatch(f"it has no line for {request.key}")
        if recorded.asked != request.prompt.digest:
            raise self._mismatch(f"it answers a different question at {request.key}")
        text = json.dumps(recorded.reply)
        if recorded.fallback is None:
            try:
                type(request.by_rule).model_validate_json(text, context=request.prompt.data)
            except ValidationError:
                raise self._mismatch(f"its reply to {request.key} is not valid") from None
        return Reply(
            text, recorded.input_tokens, recorded.output_tokens, recorded.fallback, calls=recorded.calls
        )

    def check_run(self, fingerprint: str, seed: int) -> None:
        """Refuse a run other than the recorded one."""
        if seed != self.header.seed:
            raise self._mismatch(f"it was recorded with --seed {self.header.seed}")
        if fingerprint != self.header.fingerprint:
            raise self._mismatch("it was recorded with other input or settings")

    def check_played(self, keys: Collection[str]) -> None:
        """Refuse a run that ended before the recorded one did."""
        for key in self._recorded:
            if key not in keys:
                raise self._mismatch(f"this run never asked {key}")

    def _mismatch(self, how: str) -> KcgraphError:
        return KcgraphError(f"The transcript {self._path} does not match this run: {how}.")
