"""The one interface of all knowledge tracers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from kcgraph.arrays import Floats
from kcgraph.data.log import Log
from kcgraph.progress import Progress, silent

MASTERED = 0.5
"""A KC counts as mastered from this probability up."""


@dataclass(frozen=True)
class FitOptions:
    """What every tracer is told when it is fitted."""

    seed: int = 0
    device: str = "cpu"
    progress: Progress = silent


@dataclass(frozen=True)
class Trace:
    """A tracer's reading of a log. Mastery runs from 0 to 1."""

    predicted: Floats
    """(answers,) The chance of a right answer, from that student's earlier answers only."""
    before: Floats
    """(tags,) Mastery of the tag's KC before the answer is seen."""
    after: Floats
    """(tags,) Mastery of the tag's KC once the answer is seen."""


class Tracer(ABC):
    """A fitted model of mastery. It matches items and KCs by id, so it reads logs of new students."""

    items: tuple[str, ...]
    """The items that it was fitted on."""
    kcs: tuple[str, ...]
    """The KCs that it was fitted on."""

    @classmethod
    @abstractmethod
    def fit(cls, log: Log, options: FitOptions) -> Self:
        """Fit to a log. The same log and seed give the same model."""

    @abstractmethod
    def trace(self, log: Log) -> Trace:
        """Read every answer of a log."""

    @abstractmethod
    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Everything needed to rebuild the model: JSON values, and arrays."""

    @classmethod
    @abstractmethod
    def from_state(cls, settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        """Rebuild a model from its ``state``."""

    def steps(self, log: Log) -> Floats:
        """(answers + 1, KCs of the log) Mastery before the first answer of one student, and after each.

        Unless a model knows better, a KC keeps its mastery until it is next practised.
        """
        mastery = np.empty((len(log) + 1, len(log.kcs)), np.float32)
        mastery[0] = self.trace(_newcomers(log)).before
        mastery[log.tag_answer + 1, log.tag_kc] = self.trace(log).after
        last_practice = np.zeros(mastery.shape, np.int32)
        last_practice[log.tag_answer + 1, log.tag_kc] = log.tag_answer + 1
        return np.take_along_axis(mastery, np.maximum.accumulate(last_practice), axis=0)


def mean_over_tags(log: Log, values: Floats) -> Floats:
    """(answers, ...) The mean of (tags, ...) values over each answer's KCs."""
    if len(values) == len(log):
        return values
    counts = np.diff(log.tag_start).astype(values.dtype)
    return (np.add.reduceat(values, log.tag_start[:-1]).T / counts).T


def _newcomers(log: Log) -> Log:
    """One new student for each KC of a log, whose only answer is to an unknown item of that KC."""
    each = np.arange(len(log.kcs), dtype=np.int32)
    return replace(
        log,
        students=log.kcs,
        items=("",),
        student=each,
        item=np.zeros_like(each),
        correct=np.zeros(len(each), np.float32),
        tag_start=np.arange(len(each) + 1),
        tag_kc=each,
        row=each,
        time=None if log.time is None else np.zeros(len(each)),
        code=None,
    )
