"""Clusters of items whose answers say that they need the same KC.

There are two signs. *Covariation*: a student who does better than expected on one does so on the other, at
about the same time. *Transfer*: having practised one raises success on the other. Clusters merge
while the answers cannot tell them apart, and then misfits move.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy import sparse

from kcgraph.arrays import Bools, Floats, Ints, sigmoid
from kcgraph.data.log import Log
from kcgraph.naming.vectors import membership, renumbered

PHASES = 6
"""Each student's history is cut into this many equal parts."""
PHASE_DECAY = 0.6
"""How much of a residual carries over to the next part."""
PRIOR_WEIGHT = 50.0
"""A mean affinity is shrunk toward 0 as if this many more students had shown none."""
LEAST_RATIO = 0.4
"""Clusters merge only if their affinity is at least this share of the affinity within them."""
SAME_RATIO = 0.85
"""Above this share they are one KC, however many students show a difference."""
LEAST_LEAD = 1.5
"""Standard errors by which an item's own cluster must beat every other, for its place to be clear."""
_ROUNDS = 3
_SWEEPS = 10
_CELLS = 4_000_000


@dataclass(frozen=True, eq=False)
class Affinity:
    """Pairwise evidence that adds up over clusters of items. ``total / weight`` is like a correlation."""

    total: Floats
    """(items, items) With no relation, it has mean 0 and variance ``weight``."""
    weight: Floats
    """(items, items) The students who answered both. It is 0 on the diagonal."""
    agreement: float
    """How far two halves of the students agree on the pairs, as a z-score."""


def answer_residuals(log: Log) -> Floats:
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


def affinity_of(log: Log, residual: Floats, items: Ints, transfer: bool) -> Affinity:
    """Between the ``items`` with these indices, from covariation and, if asked, from transfer."""
    size, signs = len(items), 2 + transfer if log.ordered else 1
    sums = np.zeros((signs, 2, 2, size, size), np.float32)
    weight = np.zeros((size, size), np.float32)
    for half, residual_sums, counts in _student_batches(log, residual, items):
        rows = sparse.csr_array(residual_sums.reshape(-1, size)).T
        for sign, signal in enumerate(islice(_signals(residual_sums, counts), signs)):
            signal = signal.reshape(-1, size)
            sums[sign, half, 0] += rows @ signal
            sums[sign, half, 1] += rows.power(2) @ signal**2
        answered = (counts.sum(axis=1) > 0).astype(np.float32)
        weight += sparse.csr_array(answered).T @ answered
    np.fill_diagonal(weight, 0)
    return _combined(sums + sums.swapaxes(-1, -2), weight)


def _student_batches(log: Log, residual: Floats, items: Ints) -> Iterator[tuple[int, Floats, Floats]]:
    """A half of the students (0 or 1), and (students, phases, items) residuals and counts for some."""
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
            for values in (residual[answers], None)
        )
        for half in range(min(2, last - first)):
            yield half, sums[half::2], counts[half::2]


def _signals(sums: Floats, counts: Floats) -> Iterator[Floats]:
    """(students, phases, items) What a residual is set against: all residuals, nearby ones, then practice."""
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


@dataclass(frozen=True, eq=False)
class _PairSums:
    """Sums over the pairs of items in each pair of clusters. A pair within a cluster counts twice."""

    total: Floats
    weight: Floats
    bonus: Floats
    """The sum of the pairs' bonuses, which are not weighted."""
    size: Floats

    def merged(self, cluster: Ints) -> _PairSums:
        member = membership(cluster).T
        total, weight, bonus = (member @ (member @ sums).T for sums in (self.total, self.weight, self.bonus))
        return _PairSums(total, weight, bonus, member @ self.size)

    def closeness(self) -> Floats:
        pairs = np.outer(self.size, self.size) - np.diag(self.size)
        return self.total / (self.weight + PRIOR_WEIGHT) + self.bonus / np.maximum(pairs, 1)

    def may_merge(self) -> Bools:
        closeness = self.closeness()
        alike = closeness > LEAST_RATIO * _within(closeness, self.size)
        mean = self.total / np.maximum(self.weight, 1)
        within = _within(mean, self.size)
        variance = 1 / np.maximum(self.weight, 1)
        variance += (variance.diagonal()[:, None] + variance.diagonal()) / 2
        # The two clusters were picked from all ways to split their n items. Noise alone gives the best of
        # those splits a squared z-score of about n.
        bar = self.size[:, None] + self.size
        differ = (mean < SAME_RATIO * within) & ((within - mean) ** 2 > bar * variance)
        return alike & ~differ


def _within(means: Floats, size: Floats) -> Floats:
    """(clusters, clusters) What two clusters would have between them if they were one KC."""
    own = np.maximum(means.diagonal(), 0)
    single = size == 1
    return np.where(single[:, None] | single, own[:, None] + own, np.sqrt(np.outer(own, own)))


def cluster_items(affinity: Affinity, community: Ints, count: int | None) -> Ints:
    """(items,) Each item's cluster, with ``count`` clusters if it is given.

    Items of one ``community`` (-1 for none) get a bonus as large as the answers bear out.
    """
    items = _PairSums(
        affinity.total, affinity.weight, _bonus(affinity, community), np.ones(len(community), np.float32)
    )
    cluster: Ints = np.arange(len(community))
    for _ in range(_ROUNDS):
        cluster = _moved(items, _merged(items, cluster, count or 1, tested=True))
    if count is not None:
        cluster = _moved(items, _merged(items, cluster, count, tested=False))
    return cluster


def _bonus(affinity: Affinity, community: Ints) -> Floats:
    together = (community[:, None] == community) & (community >= 0)
    np.fill_diagonal(together, False)
    mean = affinity.total[together].sum() / (affinity.weight[together].sum() + PRIOR_WEIGHT)
    return together * np.float32(max(mean, 0))


def _merged(items: _PairSums, cluster: Ints, least: int, tested: bool) -> Ints:
    """Merge clusters that are each other's closest, until none may merge or ``least`` are left."""
    sums = items.merged(cluster)
    while (clusters := len(sums.size)) > least:
        closeness = np.where(sums.may_merge() if tested else True, sums.closeness(), -np.inf)
        np.fill_diagonal(closeness, -np.inf)
        closeness = np.minimum(closeness, closeness.T)
        closest, best = closeness.argmax(axis=1), closeness.max(axis=1)
        target: Ints = np.arange(clusters)
        mutual = np.flatnonzero((closest[closest] == target) & (closest < target) & np.isfinite(best))
        if not len(mutual):
            break
        # Near the count that was asked for, the closest pairs go first.
        mutual = mutual[np.argsort(-best[mutual], kind="stable")[: max(1, (clusters - least) // 4)]]
        target[mutual] = closest[mutual]
        target = renumbered(target)
        sums, cluster = sums.merged(target), target[cluster]
    return cluster


def _moved(items: _PairSums, cluster: Ints) -> Ints:
    """Move each item to the cluster whose shared skill it follows best. No cluster is emptied."""
    cluster = cluster.copy()
    everyone = np.arange(len(cluster))
    for _ in range(_SWEEPS):
        member = membership(cluster)
        size = member.sum(axis=0)
        closeness = items.total @ member / (items.weight @ member + PRIOR_WEIGHT)
        closeness += items.bonus @ member / np.maximum(size - member.toarray(), 1)
        # A tight cluster draws its neighbours' items too, so closeness is set against the cluster's own.
        cohesion = np.maximum(np.bincount(cluster, closeness[everyone, cluster]) / size, 0)
        fit = closeness / np.sqrt(cohesion + cohesion.mean() + 1e-6) * (size > 1)
        gain = (fit.max(axis=1) - fit[everyone, cluster]) * (size[cluster] > 1)
        touched = np.zeros(len(size), int)
        for item in np.argsort(-gain, kind="stable")[: np.count_nonzero(gain > 0)]:
            ends = [cluster[item], fit[item].argmax()]
            # Scores go stale as members change, so only a small share of a cluster moves in one sweep.
            if np.all(touched[ends] < size[ends] / 4):
                touched[ends] += 1
                cluster[item] = ends[1]
        if not touched.any():
            break
    return cluster


def clearly_placed(affinity: Affinity, cluster: Ints) -> Bools:
    """(items,) Whether the answers tie an item to its cluster beyond chance, and more than to any other."""
    total, weight = affinity.total @ membership(cluster), affinity.weight @ membership(cluster)
    own = np.arange(len(cluster)), cluster
    variance = 1 / (weight + PRIOR_WEIGHT)
    mean = total * variance
    lead = (mean[own][:, None] - mean) / np.sqrt(variance[own][:, None] + variance)
    lead[own] = np.inf
    lead[weight == 0] = np.inf
    # The members of a cluster move together, so one student's answers to many of them say less than many
    # students' would. Without this, a handful of students seem to sort hundreds of items.
    cohesion = np.bincount(cluster, total[own]) / np.maximum(np.bincount(cluster, weight[own]), 1)
    partners = weight[own] / np.maximum(affinity.weight.max(axis=1), 1)
    overlap = 1 + np.maximum(partners - 1, 0) * np.clip(cohesion, 0, 1)[cluster]
    # Each item chose its partners from all the others, so chance alone reaches sqrt(2 log n).
    beyond_chance = total[own] > np.sqrt(weight[own] * overlap) * (np.sqrt(2 * np.log(len(cluster))) + 1)
    return beyond_chance & (lead.min(axis=1) > LEAST_LEAD)


def closest_clusters(log: Log, residual: Floats, cluster: Ints) -> Ints:
    """(items,) For each item of cluster -1, the cluster whose residuals go best with its own."""
    by_item = sparse.csr_array((residual, (log.item, log.student)), (len(cluster), len(log.students)))
    by_cluster = sparse.csr_array(by_item.T @ membership(cluster))
    by_cluster.data = np.tanh(by_cluster.data)
    closest = np.zeros(len(cluster), int)
    loose = np.flatnonzero(cluster < 0)
    for items in np.array_split(loose, 1 + len(loose) * by_cluster.shape[1] // _CELLS):
        own = by_item[items]
        score = (own @ by_cluster).toarray() / np.sqrt((own.power(2) @ by_cluster.power(2)).toarray() + 1e-9)
        closest[items] = np.where(np.bincount(cluster[cluster >= 0]) > 0, score, -np.inf).argmax(axis=1)
    return closest
