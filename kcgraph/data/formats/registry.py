"""The formats that kcgraph reads. To add one, write its reader and list it here."""

from collections.abc import Callable

from kcgraph.data import names
from kcgraph.data.answers import Answers
from kcgraph.data.formats import matrix, platforms, research, sequences
from kcgraph.data.formats.plain import read_plain
from kcgraph.data.options import Settings
from kcgraph.data.table import Table

FORMATS: dict[str, Callable[[Table, Settings], Answers | None]] = {
    "sequences": sequences.read_lines,
    "pykt": sequences.read_lists,
    "datashop": research.read_datashop,
    "progsnap2": research.read_progsnap2,
    "eedi": research.read_eedi,
    "assistments": research.read_assistments,
    "moodle": platforms.read_moodle,
    "canvas-quiz": platforms.read_canvas_quiz,
    "canvas-new-quiz": platforms.read_canvas_new_quiz,
    "canvas-gradebook": platforms.read_canvas_gradebook,
    "google-forms": platforms.read_google_forms,
    "microsoft-forms": platforms.read_microsoft_forms,
    "gradescope": platforms.read_gradescope,
    "matrix": matrix.read_matrix,
}
"""The most particular first. Any other table is a plain log."""

KNOWN_COLUMNS = (
    *(*names.PERSON, *names.CLASS, *names.ITEM, *names.KC, *names.CORRECT, *names.TIME),
    *names.words("Problem Name, Step Name, First Attempt, EventType, Status, State, attempt, sequence_id"),
)
"""Names that mark the header row."""


def read_answers(table: Table, settings: Settings) -> Answers:
    """The answers in a table of any format."""
    for name, read in FORMATS.items():
        if (answers := read(table, settings)) is not None:
            answers.parts[0].format = name
            return answers
    return read_plain(table, settings)
