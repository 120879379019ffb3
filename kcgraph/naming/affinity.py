"""How much the answers to two items say that they need the same KC.

There are two signs. *Covariation*: a student who does better than expected on one does so on the other, at
about the same time. *Transfer*: having practised one raises success on the other.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy import sparse

from kcgraph.arrays import Floats, Ints, sigmoid
from kcgraph.data.log import Log
from kcgraph.naming.vectors import membership

PHASES = 6
"""Each student's history is cut into this many equal parts."""
PHASE_DECAY = 0.6
"""How much of a surprise carries over to the next part."""
_CELLS = 4_000_000


@dataclass(frozen=True, eq=False)
class Affinity:
    """Pairwise evidence that adds up over groups of items. ``total / weight`` is like a correlation."""

    total: Floats
    """(items, items) With no relation, it has mean 0 and variance ``weight``."""
    weight: Floats
    """(items, items) The students who answered both. It is 0 on the diagonal."""
    agreement: float
    """How far two halves of the students agree on the pairs, as a z-score."""


def surprises(log: Log) -> Floats:
    """(answers,) Each result less what ability, the item and the stage of the course predict."""
    correct = log.correct
    ability = np.zeros(len(log.students))
    predicted = np.zeros(len(log), np.float32)
    terms = [(log.item, np.zeros(len(log.items))), (log.student, ability)]
    if log.ordered:
        terms.append((_phase(log, 4 * PHASES), np.zeros(4 * PHASES)))

    def step(index: Ints, values: Floats, factor: Floats | float, ridge: float) -> None:
        chance = sigmoid(predicted)
        slope = np.bincount(index, (correct - chance) * factor, len(values)) - ridge * values
        curve = np.bincount(index, chance * (1 - chance) * factor**2, len(values)) + ridge
        change = np.clip(slope / curve, -1.5, 1.5)
        values += change
        predicted[:] += change.astype(np.float32)[index] * factor

    for _ in range(4):
        for index, values in terms:
            step(index, values, 1.0, 0.5)
    # Without a slope for each item, all that tell strong students from weak would seem to share a KC.
    discrimination = np.zeros(len(log.items))
    for _ in range(2):
        step(log.item, discrimination, ability.astype(np.float32)[log.student], 5.0)
        step(*terms[0], 1.0, 0.5)
    return correct - sigmoid(predicted)


def _phase(log: Log, phases: int) -> Ints:
    start = log.student_start
    return (np.arange(len(log)) - start[log.student]) * phases // np.diff(start)[log.student]


def affinity_of(log: Log, surprise: Floats, items: Ints, transfer: bool) -> Affinity:
    """Between the ``items`` with these indices, from covariation and, if asked, from transfer."""
    size, signs = len(items), 2 + transfer if log.ordered else 1
    sums = np.zeros((signs, 2, 2, size, size), np.float32)
    weight = np.zeros((size, size), np.float32)
    for half, surprise_sums, counts in _blocks(log, surprise, items):
        rows = sparse.csr_array(surprise_sums.reshape(-1, size)).T
        for sign, signal in enumerate(islice(_signals(surprise_sums, counts), signs)):
            signal = signal.reshape(-1, size)
            sums[sign, half, 0] += rows @ signal
            sums[sign, half, 1] += rows.power(2) @ signal**2
        answered = (counts.sum(axis=1) > 0).astype(np.float32)
        weight += sparse.csr_array(answered).T @ answered
    np.fill_diagonal(weight, 0)
    return _combined(sums + sums.swapaxes(-1, -2), weight)


def _blocks(log: Log, surprise: Floats, items: Ints) -> Iterator[tuple[int, Floats, Floats]]:
    """A half of the students (0 or 1), and (students, phases, items) surprises and counts for some."""
    phases = PHASES if log.ordered else 1
    size = len(items)
    column = np.full(len(log.items), -1)
    column[items] = np.arange(size)
    cell = _phase(log, phases) * size + column[log.item]
    step = max(2, _CELLS // (phases * size))
    for first in range(0, len(log.students), step):
        last = min(first + step, len(log.students))
        answers = np.arange(log.student_start[first], log.student_start[last])
        answers = answers[column[log.item[answers]] >= 0]
        index = (log.student[answers] - first) * phases * size + cell[answers]
        sums, counts = (
            np.bincount(index, values, (last - first) * phases * size)
            .astype(np.float32)
            .reshape(-1, phases, size)
            for values in (surprise[answers], None)
        )
        for half in range(min(2, last - first)):
            yield half, sums[half::2], counts[half::2]


def _signals(sums: Floats, counts: Floats) -> Iterator[Floats]:
    """(students, phases, items) What a surprise is set against: all surprises, nearby ones, then practice."""
    phase = np.arange(sums.shape[1], dtype=np.float32)
    gap = phase[:, None] - phase
    scaled = sums / np.sqrt(np.maximum(counts.sum(axis=1, keepdims=True), 1))
    for decay in (1, PHASE_DECAY):
        yield decay ** np.abs(gap) @ scaled
    # Practice in the same phase came first half of the time.
    practised = np.minimum((np.sign(gap) + 1) / 2 @ counts, 1)
    practised -= practised.mean(axis=0)
    yield practised - practised.mean(axis=2, keepdims=True)


def _combined(sums: Floats, weight: Floats) -> Affinity:
    """Weigh the signs by how well each repeats between the halves, and scale the noise to 1.

    ``sums`` is (signs, halves, product or its variance, items, items).
    """
    known = weight > 0
    if not known.any():
        return Affinity(np.zeros_like(weight), weight, 0.0)
    scores = sums[:, :, 0] / np.sqrt(sums[:, :, 1].sum(axis=1, keepdims=True) + 1e-9)
    combined = np.zeros((2, *weight.shape), np.float32)
    # The first two signs are one covariation, for mastery that stays put and for mastery that changes.
    covariation = max(scores[:2], key=lambda halves: np.divide(*_shared_and_noise(halves[:, known])))
    for halves in (covariation, *scores[2:]):
        shared, noise = _shared_and_noise(halves[:, known])
        combined += halves * np.sqrt(max(shared, 1e-6)) / noise
    shared, noise = _shared_and_noise(combined[:, known])
    total = combined.sum(axis=0) / np.sqrt(noise) * np.sqrt(weight)
    return Affinity(total, weight, 2 * shared / (noise + 2 * abs(shared)) * np.sqrt(known.sum() / 2))


def _shared_and_noise(halves: Floats) -> tuple[float, float]:
    """The covariance of (2, pairs) scores from two halves, and the variance of the noise in their sum."""
    first, second = halves - halves.mean(axis=1, keepdims=True)
    return float(np.mean(first * second)), float(np.mean((first - second) ** 2)) + 1e-9


def closest_groups(log: Log, surprise: Floats, group: Ints) -> Ints:
    """(items,) For each item of group -1, the group whose surprises go best with its own."""
    by_item = sparse.csr_array((surprise, (log.item, log.student)), (len(group), len(log.students)))
    by_group = sparse.csr_array(by_item.T @ membership(group))
    by_group.data = np.tanh(by_group.data)
    closest = np.zeros(len(group), int)
    loose = np.flatnonzero(group < 0)
    for items in np.array_split(loose, 1 + len(loose) * by_group.shape[1] // _CELLS):
        own = by_item[items]
        score = (own @ by_group).toarray() / np.sqrt((own.power(2) @ by_group.power(2)).toarray() + 1e-9)
        closest[items] = np.where(np.bincount(group[group >= 0]) > 0, score, -np.inf).argmax(axis=1)
    return closest
