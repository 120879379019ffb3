"""What the ``proficiency`` tracer remembers of a student: a few sums, each updated in constant time.

``LogRecords`` gives those sums at any moments of a log, and ``LiveRecord`` keeps them for one student.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from kcgraph.arrays import Floats, Ints
from kcgraph.kt.practice import NEVER, Practice, running_sums

DECAY = 0.8
"""An answer counts this much of the next one on its KC."""


class OnKC(NamedTuple):
    """Sums over a student's answers on one KC. A field is a number, or an array of them."""

    answers: Any
    right: Any
    ease: Any
    """By how much the items' success rates were above the KC's."""
    excused: Any
    """The share of wrong answers that falls to the items' other KCs."""
    latest: Any
    """By how much the results were above the items' success rates, in the last two or three answers."""

    @classmethod
    def terms(cls, correct: Any, item_rate: Any, kc_rate: Any, tags: Any) -> OnKC:
        """What one answer adds. ``tags`` is the number of its KCs."""
        return cls(1, correct, item_rate - kc_rate, (1 - correct) * (1 - 1 / tags), correct - item_rate)


class Form(NamedTuple):
    """Sums over all of a student's answers, of by how much the results were above the items' rates."""

    answers: Any
    overall: Any
    recent: Any

    @classmethod
    def terms(cls, correct: Any, item_rate: Any) -> Form:
        """What one answer adds."""
        return cls(1, correct - item_rate, correct - item_rate)


KC_DECAYS = OnKC(1.0, DECAY, DECAY, DECAY, 0.4)
FORM_DECAYS = Form(1.0, 1.0, 0.85)


def decays(of: Sequence[float], ordered: bool) -> Sequence[float]:
    """Answers that have no order all count alike."""
    return of if ordered else (1.0,) * len(of)


def faded(answers: Floats, decay: float) -> Floats:
    """The weight of an answer after so many more. It stops short of the slow, subnormal floats."""
    return np.exp(math.log(decay) * np.minimum(answers, 80))


def total_weight(answers: Floats, decay: float) -> Floats:
    """The sum of the weights of so many answers."""
    return (1 - faded(answers, decay)) / (1 - decay)


def weighed(sums: OnKC, ordered: bool) -> tuple[Floats, OnKC]:
    """The weight of the answers on a KC, and their sums. Answers with no order share it evenly."""
    weight = total_weight(sums.answers, DECAY)
    if ordered:
        return weight, sums
    each = weight / np.maximum(sums.answers, 1)
    return weight, OnKC(sums.answers, *(each * total for total in sums[1:]))


class Records(Protocol):
    """What is known in some *cases*. A case is one KC of one student at one moment."""

    ordered: bool
    kc: Ints
    """(cases,)"""

    def form(self) -> Form:
        """The student's form in each case."""

    def own(self) -> tuple[OnKC, Floats, Floats]:
        """The sums on each case's KC, and the student's answers and seconds since they last practised it."""

    def other(self, case: Ints, kc: Ints) -> OnKC:
        """The sums on other KCs, for the student and moment of these cases."""


class LogSums:
    """The sums after every answer of a log, given the success rates of its items and KCs."""

    def __init__(self, practice: Practice, item_rate: Floats, kc_rate: Floats, ordered: bool) -> None:
        """``item_rate`` is (answers,)."""
        log, answer = practice.log, practice.answer
        self.practice, self.ordered = practice, ordered
        tags = np.diff(log.tag_start).astype(np.float32)[answer]
        terms = OnKC.terms(practice.correct, item_rate[answer], kc_rate[practice.kc], tags)
        self.on_kc = running_sums(terms, decays(KC_DECAYS, ordered), practice.step)
        self.form = running_sums(Form.terms(log.correct, item_rate), decays(FORM_DECAYS, ordered), log.place)


class LogRecords:
    """Cases in a log, just before some answers or, if those are ``seen``, just after them."""

    def __init__(self, sums: LogSums, kc: Ints, answer: Ints, seen: bool) -> None:
        self.sums, self.kc, self.answer = sums, kc, answer
        self.student, self.before = sums.practice.log.student[answer], answer + seen
        self.ordered = sums.ordered

    def form(self) -> Form:
        has_begun = self.before > self.sums.practice.log.student_start[self.student]
        return Form(*self.sums.form.take(np.where(has_begun, self.before - 1, NEVER), axis=1))

    def own(self) -> tuple[OnKC, Floats, Floats]:
        practice, log = self.sums.practice, self.sums.practice.log
        place = practice.latest(self.student, self.kc, self.before)
        then = np.where(place == NEVER, self.before - 1, practice.answer[place])
        answers = (self.before - 1 - then).astype(np.float32)
        seconds = (
            log.time[self.answer] - log.time[then] if log.dated and log.time is not None else 0 * answers
        )
        return OnKC(*self.sums.on_kc.take(place, axis=1)), answers, seconds

    def other(self, case: Ints, kc: Ints) -> OnKC:
        place = self.sums.practice.latest(self.student[case], kc, self.before[case])
        return OnKC(*self.sums.on_kc.take(place, axis=1))


@dataclass
class LiveRecord:
    """One student's sums, kept up to date. A KC's end with the number and time of its last answer."""

    ordered: bool
    form: list[float] = field(default_factory=lambda: [0.0] * len(Form._fields))
    on_kc: dict[int, list[float]] = field(default_factory=dict)
    time: float | None = None
    """Of the last answer that had one, in seconds."""

    @classmethod
    def checked(cls, ordered: bool, form: Any, on_kc: Mapping[int, Any], time: Any) -> LiveRecord:
        """A record from stored values. It raises ValueError or TypeError if they cannot be one."""
        rows = np.array([*on_kc.values(), _UNTOUCHED], float)
        form = np.array(form, float).reshape(len(Form._fields))
        sums = OnKC(*rows.T[:-2])
        finite = np.isfinite([*rows.ravel(), *form, float(time or 0)]).all()
        if not (finite and form[0] >= 0 and np.all((sums.right >= 0) & (sums.right <= sums.answers))):
            raise ValueError("its sums are impossible")
        return cls(
            bool(ordered), form.tolist(), dict(zip(on_kc, rows.tolist(), strict=False)), time and float(time)
        )

    def add(
        self, kc_rates: Mapping[int, float], correct: float, item_rate: float, time: float | None
    ) -> None:
        """Take in one answer. ``kc_rates`` has the success rate of each of its KCs."""
        self.time = self.time if time is None else time
        self.form = _added(self.form, Form.terms(correct, item_rate), decays(FORM_DECAYS, self.ordered))
        for kc, rate in kc_rates.items():
            terms = OnKC.terms(correct, item_rate, rate, len(kc_rates))
            sums = _added(self.on_kc.get(kc, _UNTOUCHED), terms, decays(KC_DECAYS, self.ordered))
            self.on_kc[kc] = [*sums, self.form[0], self.time or 0.0]


_UNTOUCHED = [0.0] * (len(OnKC._fields) + 2)


def _added(sums: Sequence[float], terms: Sequence[float], decays: Sequence[float]) -> list[float]:
    return [decay * total + term for total, term, decay in zip(sums, terms, decays, strict=False)]


class LiveRecords:
    """Cases of one student as they stand: one for each of these KCs."""

    def __init__(self, record: LiveRecord, kc: Ints) -> None:
        self.record, self.kc, self.ordered = record, kc, record.ordered

    def form(self) -> Form:
        return Form(*np.array(self.record.form)[:, None].repeat(len(self.kc), axis=1))

    def own(self) -> tuple[OnKC, Floats, Floats]:
        *sums, number, time = self._rows(self.kc)
        seconds = np.where(time, (self.record.time or 0) - time, 0)
        return OnKC(*sums), self.record.form[0] - number, seconds

    def other(self, case: Ints, kc: Ints) -> OnKC:
        return OnKC(*self._rows(kc)[:-2])

    def _rows(self, kcs: Ints) -> Floats:
        rows = [self.record.on_kc.get(kc, _UNTOUCHED) for kc in kcs.tolist()]
        return np.array(rows).reshape(-1, len(_UNTOUCHED)).T
