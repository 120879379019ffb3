"""One run of ``learn``, once its inputs are read and checked."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kcgraph.data.log import Log
from kcgraph.graphs.constraints import Constraints


@dataclass(frozen=True, eq=False)
class Job:
    """Everything that the graph depends on, apart from the language model."""

    log: Log
    names: Sequence[str]
    """For each KC."""
    descriptions: Sequence[str] | None
    constraints: Constraints
    tracer: str
    seed: int
    device: str
    repeats: int

    @cached_property
    def answers_digest(self) -> str:
        """The same for any two files that are read as the same answers. No student's id goes into it."""
        log = self.log
        digest = hashlib.sha256(json.dumps([log.kcs, log.ordered]).encode())
        for values in (log.student_start, log.item, log.tag_start, log.tag_kc):
            digest.update(np.ascontiguousarray(values, "<i4").data)
        digest.update(np.ascontiguousarray(log.correct, "<f4").data)
        if log.code is not None:
            digest.update(json.dumps(log.code.tolist()).encode())
        return digest.hexdigest()

    @property
    def fingerprint(self) -> str:
        """What a resumed or replayed run must share with the saved one."""
        parts = [self.answers_digest, self.names, self.descriptions, vars(self.constraints), self.tracer]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
