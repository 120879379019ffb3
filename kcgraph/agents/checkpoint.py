"""LangGraph's SQLite checkpoint, made small and safe to load."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver

THREAD: RunnableConfig = {"configurable": {"thread_id": "search"}}


class LatestSaver(SqliteSaver):
    """Keeps only the latest checkpoint."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        # By default LangGraph imports and calls whatever a checkpoint names.
        super().__init__(connection, serde=JsonPlusSerializer(allowed_msgpack_modules=None))

    def put(self, *args: Any, **kwargs: Any) -> RunnableConfig:
        saved = super().put(*args, **kwargs)
        with self.cursor() as cursor:
            latest = saved["configurable"]["checkpoint_id"]
            cursor.execute("DELETE FROM checkpoints WHERE checkpoint_id != ?", (latest,))
        return saved

    def put_writes(self, *args: Any, **kwargs: Any) -> None:
        """Keep nothing of a half-done step: its replies are in the journal, and the rest is quick to redo."""


@contextmanager
def open_checkpoint(path: Path) -> Iterator[LatestSaver]:
    """The checkpoint at ``path``. A damaged one is dropped, since the journal leads to the same place."""
    if not _is_readable(path):
        for file in path.parent.glob(f"{path.name}*"):
            file.unlink()
    with _connect(path) as connection:
        # A commit then waits for no disk. A power cut may lose the last steps, but breaks nothing.
        connection.executescript("PRAGMA synchronous=NORMAL; PRAGMA wal_autocheckpoint=200;")
        yield LatestSaver(connection)


def _connect(path: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(path, check_same_thread=False))


def _is_readable(path: Path) -> bool:
    try:
        with _connect(path) as connection:
            LatestSaver(connection).get_tuple(THREAD)
    except (sqlite3.DatabaseError, ValueError, NotImplementedError):
        return False
    return True
