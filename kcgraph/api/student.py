"""One student, live: mastery after each answer, and what to do next."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cached_property
from numbers import Real
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from kcgraph.arrays import Floats, Ints, logit, sigmoid
from kcgraph.data.log import KC_SEPARATOR
from kcgraph.diagnosis.causes import trust
from kcgraph.diagnosis.next_steps import NextStep, next_steps
from kcgraph.errors import KcgraphError
from kcgraph.files import PathLike
from kcgraph.graphs.lookup import KCLookup
from kcgraph.kt.history import HistoryTracer
from kcgraph.kt.proficiency import ProficiencyTracer
from kcgraph.kt.records import LiveRecord, LiveRecords, weighed
from kcgraph.kt.tracer import STATES, Estimate
from kcgraph.run import Run

FORMAT_VERSION = 1

Id = str | int


class Student:
    """A student who starts with no answers, on the graph and model of a run or its folder.

    Given the answers of one of the run's students, it has their figures in ``mastery.csv``. Students who
    share one ``Run`` share its model, so each further one costs microseconds. A KC is given by id or name.
    """

    def __init__(self, run: Run | PathLike) -> None:
        run = Run.of(run)
        if run not in _COURSES:
            _COURSES[run] = _Course(run)
        self._course = _COURSES[run]
        self._record = LiveRecord(self._course.model.ordered)

    def update(
        self,
        kc: Id | Iterable[Id],
        correct: float,
        item: Id | None = None,
        time: datetime | float | None = None,
    ) -> None:
        """Take in one answer, in constant time. An item with several KCs gives them all, as a list.

        ``correct`` is from 0 to 1. ``time``, a datetime or Unix seconds, lets old success fade.
        """
        kc_rates = self._course.kc_rates(kc)
        self._record.add(kc_rates, _credit(correct), self._course.item_rate(item, kc_rates), _seconds(time))

    def mastery(self) -> dict[str, float]:
        """By KC id, the chance of a right answer on a typical item. Every KC of the run has one."""
        return dict(zip(self._course.ids, self._estimate().rounded.tolist(), strict=True))

    def states(self) -> dict[str, str]:
        """By KC id: ``mastered``, ``weak`` or ``unknown``."""
        return dict(zip(self._course.ids, (STATES[state] for state in self._standing()[2]), strict=True))

    def predict(self, kc: Id | Iterable[Id], item: Id | None = None) -> float:
        """The chance of a right answer to an item. One that the run never saw is taken as typical."""
        kc_rates = self._course.kc_rates(kc)
        mastery = self._estimate(np.array(list(kc_rates))).mastery
        standing = np.mean(logit(mastery) - logit(np.array(list(kc_rates.values()))))
        return float(sigmoid(standing + logit(np.array(self._course.item_rate(item, kc_rates)))))

    def next(self, goal: Id | None = None) -> list[NextStep]:
        """The KCs to practise or test, best first, on the way to ``goal`` or through the whole course.

        It is empty once the goal, or every KC, is mastered.
        """
        course = self._course
        target = None if goal is None else course.position(goal)
        return next_steps(course.graph, *self._standing(), course.threshold, target)

    def to_json(self) -> str:
        """The student's state: a few numbers for each KC attempted. It names no student and no item."""
        record = self._record
        state = {
            "format_version": FORMAT_VERSION,
            "ordered": record.ordered,
            "time": record.time,
            "form": _rounded(record.form),
            "kcs": {self._course.ids[kc]: _rounded(sums) for kc, sums in record.on_kc.items()},
        }
        return json.dumps(state, separators=(",", ":"))

    @classmethod
    def from_json(cls, run: Run | PathLike, text: str | bytes) -> Student:
        """The student that ``to_json`` described. The run may be a later one, if it still has their KCs."""
        student = cls(run)
        try:
            state = json.loads(text)
            if state["format_version"] > FORMAT_VERSION:
                raise KcgraphError(
                    f"This student's state has format version {state['format_version']}, "
                    f"and this kcgraph reads up to {FORMAT_VERSION}. Update kcgraph."
                )
            on_kc = {student._course.position(kc): sums for kc, sums in state["kcs"].items()}
            student._record = LiveRecord.checked(state["ordered"], state["form"], on_kc, state["time"])
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise KcgraphError(f"This is not a student's state as to_json wrote it: {error!r}.") from error
        return student

    def _estimate(self, kcs: Ints | None = None) -> Estimate:
        kcs = np.arange(len(self._course.ids)) if kcs is None else kcs
        return self._course.model.estimate(LiveRecords(self._record, kcs))

    def _standing(self) -> tuple[Floats, Ints, Ints]:
        """(KCs,) Mastery, the number of answers, and the state."""
        records = LiveRecords(self._record, np.arange(len(self._course.ids)))
        estimate = self._course.model.estimate(records)
        weight, own = weighed(records.own()[0], records.ordered)
        answers, share_right = own.answers.astype(int), own.right / np.maximum(weight, 1)
        return estimate.rounded, answers, estimate.states(answers, share_right, self._course.threshold)


class _Course:
    """What the students of one run share. KCs are in the order of the run's graph."""

    def __init__(self, run: Run) -> None:
        self.graph = run.kc_graph.likely
        self.threshold = float(run.overview.settings["threshold"])
        self.ids = tuple(self.graph.index)
        model = _model(run)
        self.model = model.aligned(model.items, self.ids)
        self._kc_rates = self.model.kc_rate.tolist()
        rates = zip(model.items, model.item_rate.tolist(), strict=False)
        self._item_rates = {item: rate for item, rate in rates if not math.isnan(rate)}
        # Where the run's log had no items, each set of KCs stood as one.
        self._kcs_are_items = all(
            self.graph.index.keys() >= set(item.split(KC_SEPARATOR)) for item in model.items
        )

    @cached_property
    def _lookup(self) -> KCLookup:
        return KCLookup(list(self.ids), {kc.id: kc.name for kc in self.graph.kcs})

    def position(self, kc: Id) -> int:
        found = self.graph.index.get(str(kc))
        return self._lookup.find(str(kc)) if found is None else found

    def kc_rates(self, kc: Id | Iterable[Id]) -> dict[int, float]:
        """The success rate of each KC of an item, by position."""
        given = kc if not isinstance(kc, str) and isinstance(kc, Iterable) else str(kc).split(KC_SEPARATOR)
        if rates := {position: self._kc_rates[position] for position in map(self.position, given)}:
            return rates
        raise KcgraphError("An item needs at least one KC.")

    def item_rate(self, item: Id | None, kc_rates: dict[int, float]) -> float:
        if item is None and self._kcs_are_items:
            item = KC_SEPARATOR.join(sorted(self.ids[kc] for kc in kc_rates))
        rate = None if item is None else self._item_rates.get(str(item))
        return sum(kc_rates.values()) / len(kc_rates) if rate is None else rate


_COURSES: WeakKeyDictionary[Run, _Course] = WeakKeyDictionary()


def _model(run: Run) -> ProficiencyTracer:
    """The run's own model or, if it was made with another tracer, one from its KCs' success rates."""
    tracer = run.tracer.mastery if isinstance(run.tracer, HistoryTracer) else run.tracer
    if isinstance(tracer, ProficiencyTracer):
        return tracer
    right = pl.col("answers") * pl.col("success_rate")
    totals = run.mastery.group_by("kc").agg(pl.sum("answers"), right=right.sum()).sort("kc")
    edges = {(edge.prerequisite, edge.dependent): trust(edge) for edge in run.kc_graph.likely.edges}
    counts = totals["answers"].to_numpy(), totals["right"].to_numpy()
    return ProficiencyTracer.from_counts(totals["kc"].to_list(), *counts, edges, ordered=True)


def _credit(correct: float) -> float:
    try:
        if 0 <= correct <= 1:
            return float(correct)
    except TypeError:
        pass
    raise KcgraphError(f"correct must be True, False or a number from 0 to 1, not {correct!r}.")


def _seconds(time: datetime | float | None) -> float | None:
    """A datetime with no zone is taken as UTC, as in a log."""
    if isinstance(time, datetime):
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    if time is None or (isinstance(time, Real) and math.isfinite(time)):
        return None if time is None else float(time)
    raise KcgraphError(f"time must be a datetime or a number of seconds, not {time!r}.")


def _rounded(values: list[float]) -> list[float]:
    return [round(value, 7) for value in values]
