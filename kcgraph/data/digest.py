"""A checksum of a log's answers. Transcripts store it, so the bytes that go into it must not change."""

import hashlib
import json
from operator import attrgetter

import numpy as np

from kcgraph.data.log import AnyLog, Log
from kcgraph.data.sampling import parts


def digest(log: AnyLog) -> str:
    """The SHA-256 of the KCs and of each column in turn. No student's id goes into it."""
    checksum = hashlib.sha256(json.dumps([log.kcs, log.ordered]).encode())

    def add(values: np.ndarray, dtype: str = "<i4") -> None:
        checksum.update(np.ascontiguousarray(values, dtype).data)

    add(log.student_start)
    for item in parts(log, attrgetter("item")):
        add(item)
    add(tags := np.zeros(1, int))
    for tag_start in parts(log, attrgetter("tag_start")):
        add(tags := tags[-1] + tag_start[1:])
    for tag_kc in parts(log, attrgetter("tag_kc")):
        add(tag_kc)
    for correct in parts(log, attrgetter("correct")):
        add(correct, "<f4")
    if log.of_students(np.zeros(0, int)).code is not None:
        checksum.update(f"[{', '.join(parts(log, _code_as_json))}]".encode())
    return checksum.hexdigest()


def _code_as_json(log: Log) -> str:
    """The members of the list, without its brackets."""
    return json.dumps(np.asarray(log.code).tolist())[1:-1]
