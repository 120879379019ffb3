"""The one interface of all knowledge tracers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from kcgraph.arrays import Floats, Ints, logit, sigmoid
from kcgraph.data.log import AnyLog, Log
from kcgraph.data.sampling import total
from kcgraph.kt.practice import NEVER, Practice
from kcgraph.progress import Progress, silent

STATES = ("weak", "mastered", "unknown")
ENOUGH_ANSWERS = 3
"""From this many answers on a KC, the spread no longer keeps it from a verdict."""
_LACKING = -0.4
"""In log odds. A KC holds others back only from a little under the threshold: by default, from even odds."""
UNSEEN = -1
"""As an index it picks the last row, so a model can keep its values for unseen ids there."""


@dataclass(frozen=True)
class FitOptions:
    """What every tracer is told when it is fitted."""

    seed: int = 0
    device: str = "cpu"
    progress: Progress = silent
    edges: Mapping[tuple[str, str], float] = field(default_factory=dict)
    """The chance of each (prerequisite, dependent) edge, by KC id. It may name KCs that the log lacks."""
    root_causes: bool = False
    """Whether ``root_chances`` will be wanted."""


@dataclass(frozen=True)
class Trace:
    """A tracer's reading of a log. Mastery runs from 0 to 1."""

    predicted: Floats
    """(answers,) The chance of a right answer, from that student's earlier answers only."""
    before: Floats
    """(tags,) Mastery of the tag's KC before the answer is seen."""
    after: Floats
    """(tags,) Mastery of the tag's KC once the answer is seen."""


class Estimate(NamedTuple):
    """Mastery in some cases."""

    mastery: Floats
    spread: Floats
    """The standard deviation of what it estimates."""

    @property
    def rounded(self) -> Floats:
        """Mastery as it is shown, and as it is compared with a threshold."""
        return self.mastery.astype(np.float64).round(4)

    def states(self, answers: Ints, share_right: Floats, threshold: float) -> Ints:
        """An index into ``STATES`` for each case.

        One or two answers on the KC give a verdict only where the threshold lies beyond the spread. Nor is
        there one that no answer bears out, as when four right answers fall short of a high threshold.
        """
        distance = self.rounded - threshold
        in_doubt = (answers < ENOUGH_ANSWERS) & (np.abs(distance) < self.spread)
        borne_out = (answers > 0) & np.where(distance >= 0, share_right > 1e-6, share_right < 1 - 1e-6)
        return np.where(in_doubt | ~borne_out, STATES.index("unknown"), distance >= 0)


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

    def final(self, practice: Practice, student: Ints, kc: Ints) -> Estimate:
        """The mastery of these students on these KCs, once all their answers are seen.

        Unless a model knows better, it is the chance of a hidden state, as of the last answer on the KC.
        """
        log = practice.log
        place = practice.latest(student, kc, log.student_start[student + 1])
        mastery = self.trace(log).after[practice.tag[place]]
        if np.any(place == NEVER):
            mastery = np.where(place == NEVER, self.trace(_newcomers(log)).before[kc], mastery)
        return Estimate(mastery, np.sqrt(np.maximum(mastery * (1 - mastery), 0)))

    def root_chances(self, practice: Practice) -> Floats | None:
        """For each of ``practice.first``, the chance that the KC is a root cause, if the model can tell."""
        return None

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


def chance_above(mastery: Floats, threshold: float, margin: float = _LACKING) -> Floats:
    """The chance that a student's true success rate is above the threshold by ``margin``, in log odds.

    The error of mastery, which estimates it, is taken as logistic with a standard deviation of 0.6.
    """
    return sigmoid(3 * (logit(mastery) - float(logit(np.array(threshold))) - margin))


def positions(ids: Sequence[str], known: Sequence[str]) -> Ints:
    """(ids,) The index of each id in ``known``, or ``UNSEEN``.

    ``positions(log.items, tracer.items)[log.item]`` is the model's item for every answer.
    """
    index = {name: position for position, name in enumerate(known)}
    return np.array([index.get(name, UNSEEN) for name in ids], np.int32)


def unseen(ids: Sequence[str], known: Sequence[str]) -> list[str]:
    """The ids that are not in ``known``, sorted."""
    return sorted(set(ids).difference(known))


def mean_over_tags(log: Log, values: Floats) -> Floats:
    """(answers, ...) The mean of (tags, ...) values over each answer's KCs."""
    if len(values) == len(log):
        return values
    counts = np.diff(log.tag_start).astype(values.dtype)
    return (np.add.reduceat(values, log.tag_start[:-1]).T / counts).T


def kc_totals(log: AnyLog) -> Floats:
    """(2, KCs) The answers on each KC, and the right ones."""
    return _totals(log, len(log.kcs), lambda part: (part.tag_kc, part.correct[part.tag_answer]))


def item_totals(log: AnyLog, kc_rate: Floats) -> Floats:
    """(3, items) The answers to each item, the right ones, and the right ones that its KCs' rates predict."""
    return _totals(
        log,
        len(log.items),
        lambda part: (part.item, part.correct, mean_over_tags(part, kc_rate[part.tag_kc])),
    )


def _totals(log: AnyLog, size: int, columns: Callable[[Log], tuple[np.ndarray, ...]]) -> Floats:
    """(columns, size) The count of each value of the first column, and the sums of the others by it."""

    def of_part(part: Log) -> Floats:
        key, *values = columns(part)
        return np.array([np.bincount(key, value, size) for value in (None, *values)])

    return total(log, of_part)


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
