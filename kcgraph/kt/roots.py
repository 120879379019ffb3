"""The chance that a KC is a student's root cause: not learned, although all its prerequisites are.

Mastery alone cannot tell this. Wrong answers from before a prerequisite was learned say little about a KC,
and the last answer may have taught it. So the model is knowledge tracing with a *gate*: a KC is learned at
some answer, or never, and its gate opens once all its prerequisites are learned. The chance of learning, and
that of a right answer, depend on the gate. An edge counts with the probability of its confidence.

Belief propagation (Pearl 1988) passes messages about these moments along the edges, and EM fits the rates.
The messages are exact on a graph with no loops, except that they take no account of a KC being lost again.

A *record* is one student's answers on one KC, and a *link* joins it to their record on a prerequisite. A
record's *slots* are its start, its latest answers, and the end of the log; an exam's answers share one slot.
An axis named ``gate`` is (shut, open), and one named ``learned`` is (no, yes).

The figure is multiplied by the chance, from mastery, that the KC is lacking. A KC that few ever learn is
doubted, as the graph may lack one of its prerequisites.
"""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kcgraph.arrays import Floats, Ints, logit, sigmoid, spans, starts_of
from kcgraph.kt.practice import NEVER, Practice

_WINDOW = 8
"""A record has a slot for this many answers. Its start stands for any earlier ones."""
_ROUNDS, _FIT_ROUNDS = 3, 8
_SUREST = 0.99
"""No edge is trusted beyond this, so that contrary evidence can still be heard."""

_START, _LATE_START, _ANSWER, _EMPTY = range(4)
_RATES = np.array([[0.15, 0.45], [0.3, 0.8], [0.08, 0.25], [0, 0]], np.float32)
"""(kinds of slot, gate) The expected chance of learning in a slot."""
_LEVELS = np.array([[-1.4, 1.0], [-1.2, 2.0]], np.float32)
"""(gate, learned) The expected log odds of a right answer."""
_FORGETTING = 0.01
"""The expected chance that a learned KC is lost at an answer."""
_COURSE_PRIOR, _KC_PRIOR, _LEVEL_PRECISION = 10, 20, 3
"""A course's rates are shrunk to the expected ones, and a KC's to the course's, by this many cases."""


class Histories:
    """The records of a log, in the order of ``practice.first``, and the links between them."""

    def __init__(self, practice: Practice, ease: Floats, edges: Ints, chances: Floats) -> None:
        """``ease`` (places,) is the item's in log odds. ``edges`` (2, edges) run from the prerequisite."""
        log, first, counts = practice.log, practice.first, practice.counts
        self.kc, self.student = practice.kc[first], practice.student[first]
        window = min(_WINDOW, counts.max()) if log.ordered else 1
        self.shape = (window + 2, len(first))
        record = np.repeat(np.arange(len(first)), counts)
        slot = practice.step + window + 1 - counts[record] if log.ordered else np.ones_like(record)
        cell, held = slot * len(first) + record, slot > 0

        time = np.full(self.shape, -1, np.int32)
        if log.ordered:
            time.put(cell[slot >= 0], practice.answer[slot >= 0])
        time[-1] = len(log)
        self.kind = np.where(time[:-1] >= 0, _ANSWER, _EMPTY)
        self.kind[0] = np.where(time[0] >= 0, _LATE_START, _START)

        self.cell, self.correct, self.ease = cell[held], practice.correct[held], ease[held]
        """(tags in a slot,) A *cell* is a flat index into (slots, records)."""
        answer = practice.answer[held]
        self.shared = np.flatnonzero(np.diff(log.tag_start)[answer] > 1)
        """The tags whose item has other KCs too."""
        self.shared_answer = answer[self.shared]
        self._link(practice, edges, np.minimum(chances, _SUREST).astype(np.float32), time)

    def _link(self, practice: Practice, edges: Ints, chances: Floats, time: Ints) -> None:
        log, records = practice.log, len(self.kc)
        kc_start = starts_of(np.bincount(self.kc, minlength=len(log.kcs)))
        counts = np.diff(kc_start)[edges[1]]
        edge, child = np.repeat(np.arange(len(counts)), counts), spans(kc_start[edges[1]], counts)
        student = self.student[child]
        place = practice.latest(student, edges[0][edge], log.student_start[student + 1])
        met = place != NEVER
        self.unmet = child[~met], edges[0][edge[~met]], chances[edge[~met]]
        """For each prerequisite never attempted: the dependent's record, the KC and the edge's chance."""
        self.child, self.chance = child[met], chances[edge[met]]
        parent = np.searchsorted(practice.first, place[met], "right") - 1
        slot, then = np.ones((len(time), len(parent)), np.int8), time.take(self.child, axis=1)
        for answered in time[1:-1].take(parent, axis=1):
            slot += answered < then
        self.child_cell = np.arange(len(time))[:, None] * records + self.child
        self.parent_cell = slot.astype(np.intp) * records + parent
        """(slots, links) Each slot of the dependent, and the prerequisite's next slot at that moment."""

    def summed(self, cell: Ints, values: Floats) -> Floats:
        """(slots, records) Values added up by cell."""
        totals = np.bincount(cell.ravel(), values.ravel(), self.shape[0] * self.shape[1])
        return totals.astype(np.float32).reshape(self.shape)


class _Posterior(NamedTuple):
    states: Floats
    """(gate, learned, slots, records) The chance of each state as a slot begins."""
    gains: Floats
    """(gate, slots - 1, records) The chance that the KC is learned in a slot."""
    losses: float
    """How many times a learned KC is expected to have been lost, in all."""
    likelihood: Floats
    """(records,)"""
    by_opening: Floats
    """(slots + 1, records) The likelihood, if the gate opens as each slot begins, or never."""


class _Beliefs:
    """The messages between the records of a log, which each ``update`` passes once."""

    def __init__(self, histories: Histories) -> None:
        self.histories, (slots, _) = histories, histories.shape
        self.downward = np.full((slots, len(histories.child)), 0.5, np.float32)
        """(slots, links) That the prerequisite is learned by then, leaving out what the dependent shows."""
        self.upward = np.ones((slots + 1, len(histories.child)), np.float32)
        """(slots + 1, links) The dependent's likelihood, if the prerequisite is learned then, or never."""
        self.others = np.full(len(histories.shared), 0.7, np.float32)
        """(shared tags,) That the item's other KCs are learned."""

    def read_answers(self, model: RootModel) -> None:
        """Take in a model's parameters."""
        histories = self.histories
        self.right = sigmoid(model.levels[:, :, None] + histories.ease)
        """(gate, learned, tags)"""
        rate = histories.kind * model.rates.shape[2] + histories.kc
        self.learn = np.array([model.rates[:, gate].take(rate) for gate in (0, 1)])
        self.lose = model.forgetting * (histories.kind == _ANSWER)
        child, kc, chance = histories.unmet
        blocks = chance * (1 - model.rates[_START, 1, kc])
        self.unmet = np.bincount(child, np.log1p(-blocks), len(histories.kc)).astype(np.float32)
        self._fit_answers()

    def _fit_answers(self) -> None:
        histories, right = self.histories, self.right.copy()
        shared, correct = histories.shared, histories.correct
        lacking = right[1, 0, shared]
        right[:, 1, shared] = lacking + self.others * (right[:, 1, shared] - lacking)
        self.tag_fit = correct * np.log(right) + (1 - correct) * np.log1p(-right)
        fit = np.array([[histories.summed(histories.cell, each) for each in gate] for gate in self.tag_fit])
        self.scale = fit.max(axis=(0, 1))
        self.fit = np.exp(np.maximum(fit - self.scale, -30))

    def update(self) -> _Posterior:
        """One round, on all records at once."""
        histories, chance = self.histories, self.histories.chance
        passes = 1 - chance * (1 - self.downward)
        gate = np.exp(histories.summed(histories.child_cell, np.log(passes)) + self.unmet)
        support = histories.summed(histories.parent_cell, np.log(self.upward[:-1] / self.upward[1:]))
        self.support = np.exp(np.array([-support, support]).clip(-30, 0))
        """(learned, slots, records) What the dependents say of each slot."""
        posterior = _forward_backward(self.fit * self.support, self.learn, self.lose, _steps(gate))
        learned = posterior.states[0, 1] + posterior.states[1, 1]

        downward = _running(_steps(learned.take(histories.parent_cell)) / self.upward)
        self.downward = downward[:-1] / downward[-1]
        # The gate opens when the prerequisite is learned, if the others are by then, and else when they are.
        others = gate.take(histories.child, axis=1) / passes
        upward = posterior.by_opening.take(histories.child, axis=1)
        later = _running((_steps(others) * upward)[::-1])[::-1]
        upward[:-1] = others * upward[:-1] + later[1:]
        self.upward = np.maximum(chance * upward + (1 - chance) * upward[0], 1e-6)
        if len(histories.shared):
            self._share_blame(learned)
        return posterior

    def log_likelihood(self) -> float:
        """Bethe's approximation: that of the records, less that of the links, which both ends count."""
        links = np.log((_steps(self.downward) * self.upward).sum(axis=0) / self.upward[-1]).sum()
        records = self.scale.sum() + np.log(self.update().likelihood).sum()
        return float(records - np.log(self.support[0]).sum() - links)

    def _share_blame(self, learned: Floats) -> None:
        histories, shared, answer = self.histories, self.histories.shared, self.histories.shared_answer
        own = self.tag_fit[1, 1, shared] - self.tag_fit[1, 0, shared]
        log_learned = -np.log1p(np.exp(own - logit(learned.take(histories.cell[shared]))))
        self.others = np.exp(np.bincount(answer, log_learned)[answer] - log_learned).astype(np.float32)
        self._fit_answers()


def _steps(cumulative: Floats) -> Floats:
    """(slots + 1, ...) The chance that something happens in each slot, or never."""
    steps = np.ones((len(cumulative) + 1, *cumulative.shape[1:]), np.float32)
    steps[:-1] = cumulative
    steps[1:] -= cumulative
    return np.maximum(steps, 1e-7, out=steps)


def _running(values: Floats) -> Floats:
    """The running sum down the rows, in place. ``np.cumsum`` is several times slower on so few."""
    for before, row in pairwise(values):
        row += before
    return values


def _forward_backward(fit: Floats, learn: Floats, lose: Floats, opens: Floats) -> _Posterior:
    """From each slot's likelihoods, and its chances of learning, of losing and of the gate's opening."""
    slots, forward, shut = fit.shape[2], np.empty_like(fit), np.empty_like(fit[0])
    now = np.zeros_like(fit[:, :, 0])
    now[0, 0] = 1
    for slot in range(slots):
        shut[:, slot] = now[0]
        now[1] += opens[slot] * now[0]
        now *= fit[:, :, slot]
        forward[:, :, slot] = now
        if slot < slots - 1:
            gain = now[:, 0] * learn[:, slot] - now[:, 1] * lose[slot]
            now[:, 0] -= gain
            now[:, 1] += gain
    backward, by_opening = np.empty_like(fit), np.empty_like(opens)
    by_opening[-1] = now[0].sum(axis=0)
    now[0], now[1] = opens[-1], 1
    gains, losses = forward[:, 0, :-1] * learn, forward[:, 1, :-1] * lose
    for slot in reversed(range(slots)):
        if slot < slots - 1:
            gains[:, slot] *= now[:, 1]
            losses[:, slot] *= now[:, 0]
            rise = now[:, 1] - now[:, 0]
            now[:, 0] += learn[:, slot] * rise
            now[:, 1] -= lose[slot] * rise
        backward[:, :, slot] = now
        now *= fit[:, :, slot]
        by_opening[slot] = (shut[:, slot] * now[1]).sum(axis=0)
        now[0] += opens[slot] * now[1]
    total = np.maximum((by_opening * opens).sum(axis=0), 1e-35)
    return _Posterior(
        forward * backward / total, gains / total, (losses / total).sum(), total, by_opening / total
    )


class RootModel(NamedTuple):
    """The rates of a course."""

    rates: Floats
    """(kinds of slot, gate, KCs) The chance of learning."""
    levels: Floats
    """(gate, learned) The log odds of a right answer. All KCs share them, so learned means one thing."""
    forgetting: Floats
    """(1,) The chance that a learned KC is lost at an answer."""
    complete: Floats
    """(KCs,) See ``completeness``."""

    @classmethod
    def expected(cls, kcs: int) -> RootModel:
        """The model before any answer is seen."""
        forgetting = np.full(1, _FORGETTING, np.float32)
        return cls(_RATES[:, :, None].repeat(kcs, 2), _LEVELS, forgetting, np.ones(kcs, np.float32))

    @classmethod
    def fit(cls, histories: Histories, kcs: int) -> RootModel:
        """EM stays near its start, so it has two: a shut gate stops learning, or it caps success."""
        stops = cls.expected(kcs)
        caps = stops._replace(rates=stops.rates[:, [1, 1]], levels=_LEVELS.copy())
        caps.levels[0, 1] = _LEVELS[0, 0]
        _, model = max((start._refitted(histories) for start in (stops, caps)), key=lambda fit: fit[0])
        slots = np.bincount(histories.kind.ravel(), minlength=len(_RATES))
        return model._replace(complete=completeness(slots @ model.rates[:, 1]))

    def _refitted(self, histories: Histories) -> tuple[float, RootModel]:
        """The log likelihood and the model after EM, with one round of messages to each step."""
        model, beliefs = self, _Beliefs(histories)
        for _ in range(_FIT_ROUNDS):
            beliefs.read_answers(model)
            posterior = beliefs.update()
            model = model._replace(
                rates=_fit_rates(histories, posterior, len(self.complete)),
                levels=_fit_levels(model.levels, beliefs, posterior),
                forgetting=_fit_forgetting(histories, posterior),
            )
        return beliefs.log_likelihood(), model

    def of_kcs(self, kcs: Ints) -> RootModel:
        """The same model, with the KCs at these indices."""
        return self._replace(rates=self.rates[:, :, kcs], complete=self.complete[kcs])

    def root_chances(self, histories: Histories) -> Floats:
        """(records,) That the KC is not learned at the end of the log, while its gate is open."""
        beliefs = _Beliefs(histories)
        beliefs.read_answers(self)
        for _ in range(_ROUNDS):
            chance = beliefs.update().states[1, 0, -1]
        return doubted(np.minimum(chance, 1), self.complete[histories.kc], histories.student)


def _fit_rates(histories: Histories, posterior: _Posterior, kcs: int) -> Floats:
    key, size = (histories.kind * kcs + histories.kc).ravel(), len(_RATES) * kcs
    gained, tried = (
        np.stack([np.bincount(key, gate.ravel(), size).reshape(-1, kcs) for gate in each], axis=1)
        for each in (posterior.gains, posterior.states[:, 0, :-1])
    )
    course = (gained.sum(axis=2) + _COURSE_PRIOR * _RATES) / (tried.sum(axis=2) + _COURSE_PRIOR)
    rates = (gained + _KC_PRIOR * course[:, :, None]) / (tried + _KC_PRIOR)
    rates[:, 0] = rates.min(axis=1)
    return rates.astype(np.float32)


def _fit_forgetting(histories: Histories, posterior: _Posterior) -> Floats:
    held = (posterior.states[:, 1, :-1] * (histories.kind == _ANSWER)).sum()
    return np.full(1, (posterior.losses + 1) / (held + 1 / _FORGETTING), np.float32)


def _fit_levels(levels: Floats, beliefs: _Beliefs, posterior: _Posterior) -> Floats:
    """One Newton step. A shut gate never helps: where it would, both gates share a level."""
    histories, right, shared = beliefs.histories, beliefs.right, beliefs.histories.shared
    weight = posterior.states.reshape(2, 2, -1).take(histories.cell, axis=2)
    # Where another KC of the item is lacking, the answer says nothing of the level with this one learned.
    correct, best = histories.correct[shared], right[:, 1, shared]
    fit = best**correct * (1 - best) ** (1 - correct)
    weight[:, 1, shared] *= beliefs.others * fit / np.exp(beliefs.tag_fit[:, 1, shared])
    gradient = (weight * (histories.correct - right)).sum(axis=2) - _LEVEL_PRECISION * (levels - _LEVELS)
    information = (weight * right * (1 - right)).sum(axis=2) + _LEVEL_PRECISION
    levels = levels + (gradient / information).clip(-1, 1)
    return np.where(levels[0] > levels[1], np.average(levels, 0, information), levels)


def completeness(learning: Floats) -> Floats:
    """(KCs,) How far the graph seems to have all of a KC's prerequisites.

    ``learning`` says how readily each KC is learned behind an open gate. One that falls far short of the best
    tenth of KCs probably has a prerequisite that the graph lacks.
    """
    return np.minimum(learning / (0.6 * np.quantile(learning, 0.9)), 1).astype(np.float32)


def doubted(chance: Floats, complete: Floats, student: Ints) -> Floats:
    """(cases,) The chances of roots, allowing for missing edges.

    Left alone, a KC whose prerequisite the graph lacks would be every student's surest root. It is doubted
    only for a student with another root that could be behind it.
    """
    not_root = np.log1p(-_SUREST * chance * complete)
    another_root = 1 - np.exp(np.bincount(student, not_root)[student] - not_root)
    return chance * (1 - (1 - complete) * another_root)
