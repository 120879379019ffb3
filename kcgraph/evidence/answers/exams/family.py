"""What the answers of one sitting say about a KC, and about its possible prerequisites apart from it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kcgraph.arrays import Floats, Ints, sigmoid, spans
from kcgraph.evidence.answers.exams.gates import USUAL_LIMITS, Limits, gate_fits
from kcgraph.evidence.answers.gains import members
from kcgraph.evidence.pair_sums import pair_sums
from kcgraph.kt.sitting_model import ABILITIES, SittingCells, SittingModel, ability_posterior, row_totals

_SUREST_EVIDENCE = 7.0
"""No one student's answers count for more log odds than this."""


@dataclass(frozen=True, eq=False)
class Family:
    """One KC and some others, over the students who answered that KC.

    Only ``evidence`` has seen the KC's answers, so an item that carries two KCs cannot link them.
    """

    evidence: Floats
    """(students,) The chance of mastery that the KC's answers give, from even odds."""
    ability: Floats
    """(students,)"""
    support: Floats
    """(others, students) The log likelihood ratio of having mastered another KC; 0 if not attempted."""
    mastery: Floats
    """(others, students)"""
    known: Floats
    """(students,) The chance of having all prerequisites that the user requires."""

    def all_of(self, masks: Sequence[int]) -> Floats:
        """(masks, students) The chance of having all the other KCs whose bits are set."""
        return np.exp(members(len(self.mastery))[list(masks)].astype(np.float32) @ np.log(self.mastery))

    def gains(self, opened: Floats, limits: Limits = USUAL_LIMITS) -> Floats:
        """(gates,) What each gate, (gates, students), adds to the log-likelihood of the KC's answers."""
        fits = gate_fits(self.evidence, np.vstack([self.known, self.known * opened]), self.ability, limits)
        return fits[1:] - fits[0]


class Sitting:
    """A log as a fitted model reads it, with each KC's required prerequisites."""

    def __init__(self, cells: SittingCells, model: SittingModel, required: list[list[int]]) -> None:
        self.cells, self.model, self.required = cells, model.flattened(USUAL_LIMITS.slope), required
        self.prevalence = model.prevalence
        self.tag_support = model.beliefs(cells).log_ratio
        self.support = cells.total(self.tag_support)
        _, self.cell_fit = self.model.given_ability(cells.kc, self.support)
        self.student_fit = cells.by_student(self.cell_fit)
        shared_kc = cells.log.tag_kc[cells.shared.tags]
        self._shared_by_kc = np.argsort(shared_kc, kind="stable")
        self._shared_start = np.searchsorted(shared_kc[self._shared_by_kc], np.arange(len(cells.log.kcs) + 1))

    def association(self) -> Floats:
        """(kcs, kcs) A z score of two KCs going together beyond ability; -inf if nobody answered both."""
        cells, kcs = self.cells, len(self.cells.log.kcs)
        ability = ability_posterior(self.student_fit.take(cells.student, axis=1) - self.cell_fit)
        expected = np.einsum("lc,lc->c", ability, self.model.prior.take(cells.kc, axis=1))
        evidence = sigmoid(self.support)
        surprise = expected * evidence / (expected * evidence + (1 - expected) * (1 - evidence)) - expected
        surprise -= (np.bincount(cells.kc, surprise, kcs) / (np.bincount(cells.kc, None, kcs) + 1))[cells.kc]
        total, spread = (pair_sums(cells.student, cells.kc, v, kcs) for v in (surprise, surprise**2))
        np.fill_diagonal(spread, 0)
        return np.divide(total, np.sqrt(spread), out=np.full_like(total, -np.inf), where=spread > 0)

    def family(self, kc: int, others: Ints) -> Family:
        """The family of a KC, with ``others`` in the given order."""
        cells, own = self.cells, self.cells.of_kc(kc)
        asked, others = len(others), np.array([*others, *self.required[kc]], int)
        place = np.full(len(cells.log.students), -1)
        place[cells.student[own]] = np.arange(len(own))
        fit = self.student_fit.take(cells.student[own], axis=1) - self.cell_fit.take(own, axis=1)
        touched, borrowed = self._borrowed(kc)
        _, own_fit = self.model.given_ability(cells.kc[touched], self.support[touched] - borrowed)
        fit += row_totals(own_fit - self.cell_fit[:, touched], place[cells.student[touched]], len(own))
        ability = ability_posterior(fit)
        # Students who did not answer the KC land in a spare last column.
        support = np.zeros((len(others), len(own) + 1), np.float32)
        for row, other in zip(support, others.tolist(), strict=True):
            theirs, shared = cells.of_kc(other), cells.kc[touched] == other
            row[place[cells.student[theirs]]] = self.support[theirs]
            row[place[cells.student[touched[shared]]]] -= borrowed[shared]
        support = np.clip(support[:, :-1], -_SUREST_EVIDENCE, _SUREST_EVIDENCE)
        prior = self.model.prior[:, others, None]
        odds = np.exp(support) * (prior / (1 - prior))
        mastery = np.einsum("los,ls->os", odds / (1 + odds), ability)
        evidence = sigmoid(np.clip(self.support[own], -_SUREST_EVIDENCE, _SUREST_EVIDENCE))
        known = mastery[asked:].prod(axis=0)
        return Family(
            evidence.astype(np.float32), ABILITIES @ ability, support[:asked], mastery[:asked], known
        )

    def _borrowed(self, kc: int) -> tuple[Ints, Floats]:
        """The cells of other KCs that share answers with this one, and the support that those give them."""
        log, shared = self.cells.log, self.cells.shared
        owner = shared.owner[self._shared_by_kc[self._shared_start[kc] : self._shared_start[kc + 1]]]
        tags = spans(log.tag_start[shared.answers[owner]], shared.counts[owner])
        tags = tags[log.tag_kc[tags] != kc]
        touched, which = np.unique(self.cells.of_tag[tags], return_inverse=True)
        return touched, np.bincount(which, self.tag_support[tags]).astype(float)
