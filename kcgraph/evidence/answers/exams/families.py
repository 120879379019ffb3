"""The likelihood that almost nobody has a KC without its prerequisites.

A student who has them all masters the KC with chance ``sigmoid(level + slope * ability + class effect)``. For
any other student the *gate* is closed, and that chance is multiplied by a small *leak*. The smallness of the
leak gives an edge its direction.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kcgraph.arrays import Floats, Ints, logit, sigmoid, spans
from kcgraph.evidence.answers.findings import Effects
from kcgraph.evidence.pair_sums import pair_sums
from kcgraph.kt.sitting_model import ABILITIES, SittingCells, SittingModel, ability_posterior, row_totals

MAX_SLOPE = 1.0
"""Of ability, while prerequisites are sought. Left free, it would soak up the hierarchy itself."""

_USUAL_LEAK, _MAX_LEAK = 0.07, 0.5
# A gate's parameters are the level, the slope, and the log odds of the leak's share of its maximum.
_PRIOR_MEAN = np.array([0, 0, np.log(_USUAL_LEAK / (_MAX_LEAK - _USUAL_LEAK))], np.float32)
_PRIOR_PRECISION = np.array([0.25, 1.0, 1.0], np.float32)
_MAX_STEPS = 10
_SETTLED = 0.05
_SUREST = 7.0
"""No one student's answers count for more log odds than this."""
_CLASSMATES = 4
"""How many classmates it takes to move a class's effect halfway from none."""


@dataclass(frozen=True, eq=False)
class Family:
    """One KC and its candidate prerequisites, over the students who answered that KC.

    ``ability`` and ``mastery`` have not seen the KC's answers, so an item with two KCs cannot link them.
    """

    evidence: Floats
    """(students,) The chance of mastery that the KC's answers give, from even odds."""
    ability: Floats
    """(students,)"""
    class_effect: Floats
    """(students,)"""
    mastery: Floats
    """(candidates, students)"""
    unshared: Floats
    """(1 + candidates, students) Log likelihood ratios from the answers that have one KC, the KC's first."""

    def fit(self, opened: Floats, max_slope: float = MAX_SLOPE) -> Floats:
        """(gates,) The best penalised log-likelihood of the KC's answers behind each gate.

        ``opened`` (gates, students) is the chance that a student has all prerequisites of a gate.
        """
        opened, evidence = opened.astype(np.float32), self.evidence
        best = np.tile(_PRIOR_MEAN, (len(opened), 1))
        best[:, 0], best[:, 1] = logit((opened @ evidence + 1) / (opened.sum(axis=1) + 2), 0.05), 1.0
        fits, step = np.full(len(opened), -np.inf), np.zeros_like(best)
        moving = np.arange(len(opened))
        for _ in range(_MAX_STEPS):
            trial = best[moving] + step[moving]
            trial[:, 1] = np.minimum(trial[:, 1], max_slope)
            fit, onward, promise = self._newton(trial, opened[moving], max_slope)
            better = fit > fits[moving]
            improved = moving[better]
            step[moving] *= 0.4
            best[improved], fits[improved], step[improved] = trial[better], fit[better], onward[better]
            moving = moving[~better | (promise > _SETTLED)]
            if not len(moving):
                break
        return fits

    def gains(self, opened: Floats) -> Floats:
        """(gates,) What each gate adds to the fit with no gate."""
        fits = self.fit(np.vstack([np.ones_like(self.ability), opened]))
        return fits[1:] - fits[0]

    def _newton(self, point: Floats, opened: Floats, max_slope: float) -> tuple[Floats, Floats, Floats]:
        """For each gate: the fit at ``point``, a step from there, and what the step should add to the fit."""
        evidence = self.evidence
        chance = sigmoid(point[:, :1] + point[:, 1:2] * self.ability + self.class_effect)
        leak, closed = sigmoid(point[:, 2:]), 1 - opened
        passed = opened + _MAX_LEAK * leak * closed
        pull = chance * (2 * evidence - 1)
        likelihood = (1 - evidence) + passed * pull
        pull /= likelihood
        scores = np.empty((len(point), 3, len(evidence)), np.float32)
        np.multiply(pull * passed, 1 - chance, out=scores[:, 0])
        np.multiply(scores[:, 0], self.ability, out=scores[:, 1])
        np.multiply(pull * closed, _MAX_LEAK * leak * (1 - leak), out=scores[:, 2])
        offset = point - _PRIOR_MEAN
        fit = np.log(likelihood).sum(axis=1, dtype=float) - offset**2 @ _PRIOR_PRECISION / 2
        gradient = scores.sum(axis=2) - offset * _PRIOR_PRECISION
        information = scores @ scores.transpose(0, 2, 1) + np.diag(_PRIOR_PRECISION)
        information[(point[:, 1] >= max_slope) & (gradient[:, 1] > 0), 1, 1] = 1e12
        step = np.linalg.solve(information, gradient[..., None])[..., 0]
        promise = (step * gradient).sum(axis=1) / 2
        return fit, step / np.maximum(1, np.abs(step).max(axis=1, keepdims=True) / 1.5), promise


class Exam:
    """A log as the cognitive diagnosis model reads it. Arrays go by cell: one student on one KC."""

    def __init__(self, cells: SittingCells) -> None:
        self.cells, self.fitted = cells, SittingModel.fit(cells)
        self.model = self.fitted.flattened(MAX_SLOPE)
        self._tag_ratio = self.fitted.beliefs(cells).log_ratio
        self.log_ratio = cells.total(self._tag_ratio)
        alone = np.diff(cells.log.tag_start)[cells.log.tag_answer] == 1
        self._unshared_ratio = cells.total(self._tag_ratio * alone)
        correct = cells.log.correct[cells.log.tag_answer]
        self.unshared_answers = np.array([cells.total(result * alone) for result in (correct, 1 - correct)])
        """(2, cells) How many of the answers that have one KC are right, and how many wrong."""
        self._cell_fit = self.model.given_ability(cells.kc, self.log_ratio)[1]
        self._student_fit = cells.by_student(self._cell_fit)
        ability = ability_posterior(self._student_fit.take(cells.student, axis=1) - self._cell_fit)
        self.expected = np.einsum("lc,lc->c", ability, self.model.prior.take(cells.kc, axis=1))
        """The chance of mastery from the student's other KCs."""
        self.class_effect = self._class_effect()
        shared_kc = cells.log.tag_kc[cells.shared.tags]
        self._shared_by_kc = np.argsort(shared_kc, kind="stable")
        self._shared_start = np.searchsorted(shared_kc[self._shared_by_kc], np.arange(len(cells.log.kcs) + 1))

    def effects(self) -> Effects:
        """What each KC's mastery adds to each other's log odds of a right answer, beyond ability and class.

        It is a regression of one KC's surprise on another's, scaled up by how little answers show of mastery.
        """
        cells, log = self.cells, self.cells.log
        prior = logit(self.expected) + self.class_effect
        surprise = sigmoid(prior + self.log_ratio) - sigmoid(prior)
        surprise -= cells.kc_means(surprise)[cells.kc]
        total, spread, students = (
            pair_sums(cells.student, cells.kc, values, len(log.kcs))
            for values in (surprise, surprise**2, np.ones_like(surprise))
        )
        np.fill_diagonal(spread, 0)
        known = spread > 0
        error = np.sqrt(spread)
        # Ability is read from the same KCs, which pulls unrelated pairs below 0, and by differing amounts.
        z = np.divide(total, error, out=np.zeros_like(total), where=known)
        shown = cells.kc_means(surprise**2) + 1e-6
        item_gap = np.diff(logit(self.model.rates), axis=0)[0]
        gap = cells.kc_means(cells.total(item_gap[log.item[log.tag_answer]]) / cells.answers)
        to_log_odds = (
            gap.clip(min=0.1) * cells.kc_means(self.expected * (1 - self.expected)).clip(min=1e-6) / shown
        )
        scale = (to_log_odds / shown[:, None] / np.maximum(students, 1)).astype(np.float32)
        width = max(1.0, float(np.sqrt((z.clip(max=0) ** 2).sum() / max(np.count_nonzero(z < 0), 1))))
        return Effects(z * error * scale, np.where(known, width * error * scale, np.inf), students)

    def family(self, kc: int, candidates: Ints) -> Family:
        """The family of a KC, with the candidates in the given order."""
        cells, own = self.cells, self.cells.of_kc(kc)
        place = np.full(len(cells.log.students), -1)
        place[cells.student[own]] = np.arange(len(own))
        fit = self._student_fit.take(cells.student[own], axis=1) - self._cell_fit.take(own, axis=1)
        touched, borrowed = self._borrowed(kc)
        _, own_fit = self.model.given_ability(cells.kc[touched], self.log_ratio[touched] - borrowed)
        fit += row_totals(own_fit - self._cell_fit[:, touched], place[cells.student[touched]], len(own))
        ability = ability_posterior(fit)
        # Students who did not answer the KC land in a spare last column.
        table = np.zeros((3, 1 + len(candidates), len(own) + 1), np.float32)
        for row, other in enumerate([kc, *candidates.tolist()]):
            theirs, shared = cells.of_kc(other), cells.kc[touched] == other
            columns = (self.log_ratio, self._unshared_ratio, self.class_effect)
            table[:, row, place[cells.student[theirs]]] = [column[theirs] for column in columns]
            table[0, row, place[cells.student[touched[shared]]]] -= borrowed[shared]
        ratios, unshared, effects = table[..., :-1]
        ratios, prior = ratios.clip(-_SUREST, _SUREST), self.model.prior[:, candidates, None]
        odds = np.exp(ratios[1:] + effects[1:]) * (prior / (1 - prior))
        mastery = np.einsum("los,ls->os", odds / (1 + odds), ability)
        return Family(sigmoid(ratios[0]), ABILITIES @ ability, effects[0], mastery, unshared)

    def _borrowed(self, kc: int) -> tuple[Ints, Floats]:
        """The cells of other KCs that share answers with this one, and the log ratio that those give them."""
        log, shared = self.cells.log, self.cells.shared
        owner = shared.owner[self._shared_by_kc[self._shared_start[kc] : self._shared_start[kc + 1]]]
        tags = spans(log.tag_start[shared.answers[owner]], shared.counts[owner])
        tags = tags[log.tag_kc[tags] != kc]
        touched, which = np.unique(self.cells.of_tag[tags], return_inverse=True)
        return touched, np.bincount(which, self._tag_ratio[tags]).astype(float)

    def _class_effect(self) -> Floats:
        """By how many log odds a student's classmates master the KC more often than their ability says."""
        cells, log = self.cells, self.cells.log
        if not log.student_classes:
            return np.zeros(len(cells.kc), np.float32)
        _, classes = np.unique([log.student_classes.get(s, "") for s in log.students], return_inverse=True)
        _, group = np.unique(classes[cells.student] * len(log.kcs) + cells.kc, return_inverse=True)

        def of_classmates(values: Floats) -> Floats:
            others = np.bincount(group, values)[group] - values + _CLASSMATES * self.expected
            return logit(others / (np.bincount(group)[group] - 1 + _CLASSMATES))

        mastery = sigmoid(logit(self.expected) + self.log_ratio)
        return (of_classmates(mastery) - of_classmates(self.expected)).astype(np.float32)
