"""The chance of each root cause under the simulator's own model, from one student's answers alone.

It knows the true graph and every true parameter, the student's ability among them, so no method can do better
on average. A Gibbs sampler redraws one KC's whole history at a time, by forward filtering and backward
sampling. Growth must be sudden.
"""

from typing import NamedTuple

import numba
import numpy as np

from kcgraph.arrays import Floats, Ints
from kcgraph.kt.tracer import positions
from kcgraph.simulator.courses import Course

SWEEPS, BURN_IN = 110, 10


class _Student(NamedTuple):
    kcs: Ints
    """(answers, 2)"""
    correct: Floats
    offset: Floats
    """(answers,) The log odds of a right answer with no skill."""
    start: Floats
    rate: Floats
    """(KCs,) The chance of knowing each at first, and of learning it from an answer, behind an open gate."""
    parents: Ints
    """(KCs, most parents) Padded with a KC that is always known."""
    mechanism: str
    leak: float
    forget: float


def root_chances(course: Course, student: int) -> Floats:
    """(KCs,) In the order of the log's KCs."""
    log, cohort, spec = course.log, course.cohort, course.cohort.spec
    answers, ability = slice(*log.student_start[student : student + 2]), cohort.ability[student, 0]
    item = positions(log.items, course.item_ids)[log.item[answers]]
    known = _Student(
        cohort.item_kcs[item],
        log.correct[answers],
        0.3 * ability - 1.4 - cohort.difficulty[item],
        cohort.start_chance[student],
        np.minimum(cohort.rate * np.exp(0.3 * ability), 0.9) * log.ordered,
        cohort.parents,
        spec.mechanism,
        spec.leak,
        spec.forgetting / spec.kcs,
    )
    return _sample(known, student)[np.argsort(course.kc_ids)]


@numba.njit
def _sample(s: _Student, seed: int) -> Floats:
    np.random.seed(seed)
    kcs = len(s.rate)
    skill, roots = np.ones((len(s.correct) + 1, kcs + 1)), np.zeros(kcs)
    for sweep in range(SWEEPS):
        for kc in range(kcs):
            _redraw(s, skill, kc)
        for kc in range(kcs if sweep >= BURN_IN else 0):
            roots[kc] += (1 - skill[-1, kc]) * skill[-1][s.parents[kc]].min()
    return roots / (SWEEPS - BURN_IN)


@numba.njit
def _redraw(s: _Student, skill: Floats, kc: int) -> None:
    """Draw one KC's column of the (answers + 1, KCs + 1) skill, given all the others."""
    steps, gated = len(s.correct), s.mechanism == "gated"
    touches = np.array([other == kc or (s.parents[other] == kc).any() for other in range(len(s.rate))])
    filtered, learn = np.empty((steps + 1, 2)), np.zeros(steps)
    start = s.start[kc] * _gate(s, skill[0], kc, gated)
    belief = np.array([1 - start, start])
    for step in range(steps):
        first, second = s.kcs[step]
        for value in range(2 if step == 0 or touches[first] or touches[second] else 0):
            skill[step, kc] = value
            belief[value] *= _likelihood(s, skill, step, kc, gated)
        belief /= belief.sum()
        filtered[step] = belief
        learn[step] = s.rate[kc] * _gate(s, skill[step], kc, gated) if kc in (first, second) else 0.0
        belief[1] += belief[0] * learn[step]
        belief[0] = belief[0] * (1 - learn[step]) + belief[1] * s.forget
        belief[1] *= 1 - s.forget
    skill[steps, kc] = np.random.random() < belief[1]
    for step in range(steps - 1, -1, -1):
        later = skill[step + 1, kc]
        without = filtered[step, 0] * (learn[step] if later else 1 - learn[step])
        with_it = filtered[step, 1] * (1 if later else s.forget)
        skill[step, kc] = np.random.random() * (without + with_it) < with_it


@numba.njit
def _likelihood(s: _Student, skill: Floats, step: int, kc: int, gated: bool) -> float:
    """Of one answer, and of what the other KCs did at that step."""
    now, (first, second) = skill[step], s.kcs[step]
    right = 1 / (1 + np.exp(-3.6 * min(_usable(s, now, first), _usable(s, now, second)) - s.offset[step]))
    total = right if s.correct[step] else 1 - right
    for other in range(len(s.rate) if step == 0 else 0):
        start = s.start[other] * _gate(s, now, other, gated)
        total *= 1 if other == kc else start if now[other] else 1 - start
    for other in (first, second if second != first else kc):
        learn = s.rate[other] * _gate(s, now, other, gated)
        total *= 1 if other == kc or now[other] else learn if skill[step + 1, other] else 1 - learn
    return total


@numba.njit
def _gate(s: _Student, skill: Floats, kc: int, gated: bool) -> float:
    weakest = 1.0
    for parent in s.parents[kc]:
        weakest = min(weakest, skill[parent])
    return s.leak + (1 - s.leak) / (1 + np.exp(6 - 12 * weakest)) if gated else 1.0


@numba.njit
def _usable(s: _Student, skill: Floats, kc: int) -> float:
    usable = skill[kc]
    for parent in s.parents[kc]:
        if not skill[parent] and s.mechanism != "gated":
            usable = usable - 0.3 if s.mechanism == "additive" else 0.0
    return usable
