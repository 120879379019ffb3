"""Numbers, names and lists as people read them, in messages and pages alike."""

import re
from collections.abc import Iterable, Sequence

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ufffe\uffff]+")


def printable(text: str) -> str:
    """One line with no control characters, which XML forbids and a terminal would obey."""
    return _UNPRINTABLE.sub(" ", text)


def counted(number: int, noun: str) -> str:
    """``1 edge``, ``1,200 edges``."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(share: float) -> str:
    """A share as a whole percentage."""
    return f"{share:.0%}"


def chance(probability: float) -> str:
    """An estimated probability as a percentage, which rounding never turns into a certainty."""
    return percent(min(max(probability, 0.01), 0.99))


def first_few(texts: Sequence[str], most: int = 8) -> str:
    """The first few, and a count of the rest."""
    rest = len(texts) - most
    return ", ".join(texts[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def listed(names: Iterable[str], most: int = 12) -> str:
    """The first few of some names, quoted and cut short, for a message."""
    return first_few([repr(name[:50]) for name in names], most)
