"""A group of students' ordered answers, made ready for the sums of the evidence."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from kcgraph.arrays import Bools, Floats, Grouping, Ints, sigmoid
from kcgraph.data.log import Log
from kcgraph.evidence.timeline import Timeline
from kcgraph.kt.mastery import ABILITY_SCALE, PRIOR_ANSWERS, MasteryTracer
from kcgraph.kt.mastery_model import START, Beliefs, Cells
from kcgraph.kt.tracer import Tracer

NEED = 0.75
"""The share of its support that a KC loses with one prerequisite."""
MASTERY, PRACTICE = range(2)
"""A prerequisite's two signals: its traced mastery, and the mastery that its amount of practice implies."""
ABILITY, NOVELTY, SUPPORT = range(3)
"""The covariates of the model of a dependent KC. ``SUPPORT`` is the first of one for each signal."""


@dataclass(frozen=True, eq=False)
class Reader:
    """How groups are read."""

    model: MasteryTracer
    tracer: Tracer
    """Gives the mastery signal. It is ``model`` unless the user chose another."""
    looks_ahead: Bools
    """(kcs,) Where the mastery signal may draw on the KC's later answers too. That is much sharper, but
    not for a KC that shares items: those later answers would be the dependent KC's own."""


@dataclass(frozen=True, eq=False)
class Group:
    """The cells of some students, with the signals that prerequisites give and the rival explanations."""

    cells: Cells
    timeline: Timeline
    usual: Floats
    """(kcs,) The usual mastery at the start, from which the timeline counts."""
    rivals: Floats
    """(rivals, cells) What else could pass for a prerequisite, beside the cells' covariates: the place
    in the course, and mastery of all other KCs."""
    log_shares_items: bool

    @classmethod
    def of(cls, reader: Reader, log: Log) -> Group:
        """Read a shard of a log."""
        beliefs = reader.model.beliefs(log)
        cells, chains = beliefs.cells, beliefs.cells.chains
        parameters = reader.model.parameters_for(log)
        average = Beliefs(replace(cells, covariates=np.zeros_like(cells.covariates)), parameters)
        expected, practice = average.from_practice()
        usual = sigmoid(parameters.levels[START]).take(cells.kc)
        first, mastery = _mastery_signal(reader, log, beliefs, usual[: len(chains)])
        firsts = np.stack([first - usual[: len(chains)], np.zeros_like(first)])
        timeline = Timeline.of(log, cells, firsts, np.stack([mastery, practice]) - usual)

        partners = cells.with_partners(expected).partners
        surplus = cells.correct - average.guess - (average.know - average.guess) * expected * partners
        surplus = (np.bincount(cells.answer, surplus) / np.diff(log.tag_start)).astype(np.float32)
        novelty = 1 / (1 + chains.step.astype(np.float32) / 3) - 0.5
        covariates = np.stack([_ability_elsewhere(log, cells, surplus), novelty])

        own = np.empty_like(mastery)
        for now, earlier in chains.steps():
            own[now] = mastery[earlier] if now.start else first
        elsewhere = (timeline.total(MASTERY)[cells.answer] - (own - usual)) * 3 / len(log.kcs)
        position = np.log1p((cells.answer - log.student_start[log.student[cells.answer]]) / 10) - 2
        rivals = [position, elsewhere]
        return cls(
            replace(cells, covariates=covariates),
            timeline,
            sigmoid(parameters.levels[START]),
            np.array(rivals, np.float32),
            not reader.looks_ahead.all(),
        )

    def lack(self, kcs: Ints) -> Floats:
        """(signals, width, cells) At each cell, how far from mastered the KCs listed for its own KC are.

        ``kcs`` is (kcs, width). The padding, -1, lacks nothing.
        """
        lack = self.timeline.at(kcs, self.cells.kc, self.cells.answer)
        return np.subtract(self._usual_lack(kcs, self.cells.kc), lack, out=lack)

    def prepared(self, kcs: Ints, lack: Floats) -> Floats:
        """(kcs, width) How many students had met each listed KC by their last answer on the row's."""
        last = np.flatnonzero(self.cells.is_last)
        kc = self.cells.kc[last]
        has_met = lack[PRACTICE].take(last, axis=1) != self._usual_lack(kcs, kc)
        return Grouping(kc).sums(has_met.astype(np.float32), len(kcs)).T

    def _usual_lack(self, kcs: Ints, of: Ints) -> Floats:
        return np.append(1 - self.usual, np.float32(0))[kcs.T].take(of, axis=1)

    def supported_by(self, lack: Floats) -> Cells:
        """The cells, with their support as further covariates: 0 if no parent is lacking, down to -1."""
        support = (1 - NEED * lack).prod(axis=1) - 1
        return replace(self.cells, covariates=np.vstack([self.cells.covariates, support]))


def _mastery_signal(reader: Reader, log: Log, beliefs: Beliefs, usual: Floats) -> tuple[Floats, Floats]:
    """Mastery before each chain, and after each cell."""
    cells, after = beliefs.cells, beliefs.after
    if reader.tracer is not reader.model:
        return usual, reader.tracer.trace(log).after[cells.chains.tag].astype(np.float32)
    smoothed, pull = beliefs.hindsight
    looks_ahead = reader.looks_ahead.take(cells.kc)
    first = np.where(looks_ahead[: len(usual)], smoothed[: len(usual)], usual)
    return first, after + after * (1 - after) * pull * looks_ahead


def _ability_elsewhere(log: Log, cells: Cells, surplus: Floats) -> Floats:
    """(cells,) How far the student's answers on other KCs are above what their practice would lead to."""
    chains = cells.chains
    total = np.bincount(log.student, surplus)[chains.student] - np.bincount(
        chains.chain, surplus[cells.answer]
    )
    answers = np.diff(log.student_start)[chains.student] - chains.length
    return (ABILITY_SCALE * total / (answers + PRIOR_ANSWERS)).astype(np.float32)[chains.chain]
