"""Finding the KC that a user means, by its id or its name."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from difflib import get_close_matches

from kcgraph.errors import KcgraphError


class KCLookup:
    """The position of a KC among ``ids``. An id wins over another KC's name."""

    def __init__(self, ids: Sequence[str], names: Mapping[str, str]) -> None:
        self._ids = ids
        self._positions: dict[str, list[int]] = defaultdict(list)
        for position, kc in enumerate(ids):
            self._positions[names.get(kc, kc)].append(position)
        self._positions.update({kc: [position] for position, kc in enumerate(ids)})

    def find(self, text: str, where: str = "") -> int:
        """The KC with this id or name. ``where`` says, for the error message, where the user wrote it."""
        prefix = f"{where}: " if where else ""
        if text not in self._positions:
            raise KcgraphError(
                f"{prefix}there is no KC {text!r}. {did_you_mean(text, list(self._positions))}"
            )
        found = self._positions[text]
        if len(found) > 1:
            ids = ", ".join(repr(self._ids[position]) for position in found)
            raise KcgraphError(f"{prefix}several KCs are named {text!r}. Use one of their ids: {ids}.")
        return found[0]


def did_you_mean(text: str, known: Sequence[str]) -> str:
    """A sentence that offers the closest of the known ids or, if none is close, a few of them."""
    # Spreadsheets drop leading zeros, and people change letter case.
    plain = {label.casefold().lstrip("0"): label for label in known}
    close = [plain[match] for match in get_close_matches(text.casefold().lstrip("0"), plain)]
    if close:
        return f"Did you mean {' or '.join(map(repr, close))}?"
    return f"There are, for example, {', '.join(map(repr, known[:3]))}."
