"""The one interface of all knowledge tracers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from kcgraph.arrays import Floats
from kcgraph.data.log import Log
from kcgraph.progress import Progress, silent


@dataclass(frozen=True)
class FitOptions:
    """What every tracer is told when it is fitted."""

    seed: int = 0
    device: str = "cpu"
    progress: Progress = silent


@dataclass(frozen=True)
class Trace:
    """A tracer's reading of a log. Mastery runs from 0 to 1, and 0.5 or more counts as mastered."""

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
