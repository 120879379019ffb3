"""The choice between our own names and a language model's. The model's code loads only if it is asked for."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kcgraph.errors import KcgraphError
from kcgraph.naming.describe import NamedKC
from kcgraph.progress import Progress

if TYPE_CHECKING:
    from kcgraph.agents.backends.backend import Backend


class Namer:
    """Has the last word on names. A missing key or server is an error as soon as it is made."""

    def __init__(self, llm: str | Backend, base_url: str | None, max_calls: int, progress: Progress) -> None:
        self._caller = None
        if isinstance(llm, str) and llm.startswith("replay:"):
            raise KcgraphError("--llm replay:FILE goes only with learn: naming keeps no transcript.")
        if llm != "mock" or base_url:
            from kcgraph.agents.backends.registry import open_backend
            from kcgraph.agents.caller import Caller

            self._caller = Caller(open_backend(llm, base_url), max_calls, progress)

    def rename(self, kcs: list[NamedKC]) -> list[NamedKC]:
        """The KCs as the model names them, or as they are if there is no model."""
        if self._caller is None:
            return kcs
        from kcgraph.naming.model_names import with_written_names

        return with_written_names(kcs, self._caller)

    @property
    def notes(self) -> list[str]:
        """Sentences on how much the model was used."""
        if self._caller is None:
            return []
        use = self._caller.model_use
        tokens = use["input_tokens"] + use["output_tokens"]
        notes = [f"{use['backend']} wrote the names: {use['calls']:,} calls, {tokens:,} tokens."]
        if use["fallbacks"]:
            why = f": {use['stopped']}" if use["stopped"] else ""
            notes.append(
                f"It gave none for {use['fallbacks']:,} of the KCs, which are named from keywords{why}."
            )
        return notes
