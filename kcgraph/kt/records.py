"""What the ``proficiency`` tracer remembers of a student: a few sums, each updated in constant time.

``LogRecords`` gives those sums at any moments of a log, and ``LiveRecord`` keeps them for one student.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from kcgraph.arrays import Floats, Ints
from kcgraph.kt.practice import NEVER, Practice, running_sums

DECAY = 0.8
"""An answer counts this much of the next one on its KC."""
DAY = 86_400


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


class Records(Protocol):
    """What is known in some *cases*. A case is one KC of one student at one moment."""

    ordered: bool
    kc: Ints
    """(cases,)"""

    def form(self) -> Form:
        """The student's form in each case."""

    def own(self) -> tuple[OnKC, Floats, Floats]:
        """The sums on each case's KC, and the student's answers and days since they last practised it."""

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
    """Cases in a log. Each knows its student's part of the answers ``:before``."""

    def __init__(self, sums: LogSums, student: Ints, kc: Ints, before: Ints) -> None:
        self.sums, self.student, self.kc, self.before = sums, student, kc, before
        self.ordered = sums.ordered

    def form(self) -> Form:
        has_begun = self.before > self.sums.practice.log.student_start[self.student]
        return Form(*self.sums.form.take(np.where(has_begun, self.before - 1, NEVER), axis=1))

    def own(self) -> tuple[OnKC, Floats, Floats]:
        practice, now = self.sums.practice, self.before - 1
        place, time = practice.latest(self.student, self.kc, self.before), practice.log.time
        then = np.where(place == NEVER, now, practice.answer[place])
        days = (time[now] - time[then]) / DAY if time is not None and practice.log.dated else 0.0 * now
        return OnKC(*self.sums.on_kc.take(place, axis=1)), (now - then).astype(np.float32), days

    def other(self, case: Ints, kc: Ints) -> OnKC:
        place = self.sums.practice.latest(self.student[case], kc, self.before[case])
        return OnKC(*self.sums.on_kc.take(place, axis=1))
