"""A group of students' ordered answers, made ready for the sums of the evidence."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from kcgraph.arrays import Bools, Floats, GroupedSums, Ints, sigmoid
from kcgraph.data.log import Log
from kcgraph.evidence.answers.ordered.upstream import Forest, Surplus, mastery_upstream
from kcgraph.evidence.answers.timeline import Timeline
from kcgraph.kt.mastery import MasteryTracer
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
    surplus: Surplus
    place: Floats
    """(cells,) How far into the student's answers each one is, on a log scale."""
    log_shares_items: bool

    @classmethod
    def of(cls, reader: Reader, log: Log) -> Group:
        """Read a shard of a log."""
        beliefs = reader.model.beliefs(log)
        cells, chains = beliefs.cells, beliefs.cells.chains
        parameters = reader.model.parameters_for(log)
        average = Beliefs(replace(cells, covariates=np.zeros_like(cells.covariates)), parameters)
        expected, practice = average.from_practice()
        usual_of_kc = sigmoid(parameters.levels[START])
        usual = usual_of_kc.take(cells.kc)
        first, mastery = _mastery_signal(reader, log, beliefs, usual[: len(chains)])
        firsts = np.stack([first - usual[: len(chains)], np.zeros_like(first)])
        timeline = Timeline.of(log, cells, firsts, np.stack([mastery, practice]) - usual)

        expected *= cells.with_partners(expected).partners
        place = np.log1p(log.place[cells.answer] / 10) - 2
        return cls(
            cells,
            timeline,
            usual_of_kc,
            Surplus.of(log, cells, average.guess + (average.know - average.guess) * expected),
            place.astype(np.float32),
            not reader.looks_ahead.all(),
        )

    def ability(self, parents: Ints) -> Floats:
        """(cells,) The student's ability, on the KCs that these parents do not put below the cell's."""
        return self.surplus.ability(self.cells, Forest(self.timeline.kcs, parents))

    def other_mastery(self, parents: Ints) -> Floats:
        """(cells,) The student's mastery of those same KCs at the time."""
        total = mastery_upstream(self.cells, self.timeline, MASTERY, Forest(self.timeline.kcs, parents))
        return total * np.float32(3 / len(parents))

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
        return GroupedSums(kc).sums(has_met.astype(np.float32), len(kcs)).T

    def _usual_lack(self, kcs: Ints, of: Ints) -> Floats:
        return np.append(1 - self.usual, np.float32(0))[kcs.T].take(of, axis=1)

    def given(self, parents: Ints) -> Cells:
        """The cells, with the covariates of a model in which each KC has these (kcs, width) parents.

        Support runs from 0, where no parent is lacking, down toward -1.
        """
        novelty = 1 / (1 + self.cells.chains.step.astype(np.float32) / 3) - 0.5
        support = (1 - NEED * self.lack(parents)).prod(axis=1) - 1
        return replace(self.cells, covariates=np.vstack([self.ability(parents), novelty, support]))


def _mastery_signal(reader: Reader, log: Log, beliefs: Beliefs, usual: Floats) -> tuple[Floats, Floats]:
    """Mastery before each chain, and after each cell."""
    cells, after = beliefs.cells, beliefs.after
    if reader.tracer is not reader.model:
        return usual, reader.tracer.trace(log).after[cells.chains.tag].astype(np.float32)
    smoothed, pull = beliefs.hindsight
    looks_ahead = reader.looks_ahead.take(cells.kc)
    first = np.where(looks_ahead[: len(usual)], smoothed[: len(usual)], usual)
    return first, after + after * (1 - after) * pull * looks_ahead
