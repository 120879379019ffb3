"""The formats that kcgraph reads. To add one, write its module and list it here."""

from typing import Protocol

from kcgraph.data import names
from kcgraph.data.answers import Answers
from kcgraph.data.formats import (
    assistments,
    canvas_gradebook,
    canvas_quiz,
    datashop,
    eedi,
    matrix,
    moodle,
    plain,
    progsnap2,
    sequences,
)
from kcgraph.data.options import Settings
from kcgraph.data.table import Table


class Format(Protocol):
    """A module that reads one kind of file."""

    NAME: str

    @property
    def COLUMNS(self) -> tuple[str, ...]:
        """Names that mark the header row."""

    def matches(self, table: Table, settings: Settings) -> bool:
        """Whether the table is of this kind."""

    def read(self, table: Table, settings: Settings) -> Answers:
        """Its answers."""


FORMATS: tuple[Format, ...] = (
    sequences,
    datashop,
    progsnap2,
    eedi,
    assistments,
    moodle,
    canvas_quiz,
    canvas_gradebook,
    matrix,
    plain,
)
"""The most particular first. The last takes any table, and says which columns it lacks."""

KNOWN_COLUMNS = (*names.STUDENT, *(name for kind in FORMATS for name in kind.COLUMNS))


def format_of(table: Table, settings: Settings) -> Format:
    """The first format that recognises the table."""
    return next(kind for kind in FORMATS if kind.matches(table, settings))
