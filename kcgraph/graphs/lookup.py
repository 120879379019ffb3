"""Finding the KC that a user means, by its id or its name."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from difflib import get_close_matches

from kcgraph.errors import KcgraphError


class KCLookup:
    """The position of a KC among ``ids``. An id wins over a name, and either over another letter case."""

    def __init__(self, ids: Sequence[str], names: Mapping[str, str]) -> None:
        self._ids = ids
        self._exact: dict[str, list[int]] = defaultdict(list)
        self._loose: dict[str, list[int]] = defaultdict(list)
        for position, kc in enumerate(ids):
            self._exact[names.get(kc, kc)].append(position)
            for text in {_loosely(kc), _loosely(names.get(kc, kc))}:
                self._loose[text].append(position)
        self._exact.update({kc: [position] for position, kc in enumerate(ids)})

    def get(self, text: str) -> int | None:
        """The KC with this id or name, or None unless there is exactly one."""
        found = self._matches(text)
        return found[0] if len(found) == 1 else None

    def find(self, text: str, where: str = "") -> int:
        """As ``get``, with an error in place of None. ``where`` says where the user wrote the text."""
        prefix, found = f"{where}: " if where else "", self._matches(text)
        if not found:
            raise KcgraphError(f"{prefix}there is no KC {text!r}. {did_you_mean(text, list(self._exact))}")
        if len(found) > 1:
            ids = ", ".join(repr(self._ids[position]) for position in found)
            raise KcgraphError(f"{prefix}several KCs are named {text!r}. Use one of their ids: {ids}.")
        return found[0]

    def _matches(self, text: str) -> list[int]:
        return self._exact.get(text) or self._loose.get(_loosely(text), [])


def _loosely(text: str) -> str:
    return " ".join(text.casefold().replace("_", " ").split())


def did_you_mean(text: str, known: Sequence[str]) -> str:
    """A sentence that offers the closest of the known ids or, if none is close, a few of them."""
    # Spreadsheets drop leading zeros, and people change letter case.
    plain = {label.casefold().lstrip("0"): label for label in known}
    close = [plain[match] for match in get_close_matches(text.casefold().lstrip("0"), plain)]
    if close:
        return f"Did you mean {' or '.join(map(repr, close))}?"
    return f"There are, for example, {', '.join(map(repr, known[:3]))}."
