"""From two screens of all pairs to each KC's likeliest prerequisite, its *leader*, and its candidates."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import add

import numpy as np

from kcgraph.arrays import Bools, Floats, Ints, Pair
from kcgraph.data.log import Log
from kcgraph.evidence.answers.gains import MAX_CANDIDATES, by_dependent, padded
from kcgraph.evidence.answers.ordered.nearness import nearness_log_odds
from kcgraph.evidence.answers.ordered.upstream import Forest
from kcgraph.evidence.answers.penalty import scatter
from kcgraph.graphs.constraints import Constraints

LEADER_GAIN = 4.0
"""The gain from which a KC's best candidate goes into the model that the others are tested against."""
BEST_BESIDE = 6
"""So many candidates are the best beside the leader. The rest are the best without it."""

Screen = Callable[[Ints], Floats]
"""Gives each (dependent, prerequisite) pair's signed gain, in a model that has these (kcs, width) parents."""


@dataclass(frozen=True, eq=False)
class Shortlist:
    """The arrays have a row for each KC, and KCs in them are padded with -1."""

    parents: Ints
    """The required prerequisites and the leader."""
    listed: Ints
    """The required prerequisites, then from column ``given`` on the candidates."""
    given: int
    is_below: Bools
    """Whether each listed KC builds on the row's, going by the parents."""
    head_start: Floats
    """What the teaching order adds to each candidate's log odds."""
    misfit: float
    """The scatter of the second screen."""
    first_screen: Floats
    first_leaders: list[Pair]

    @property
    def candidates(self) -> Ints:
        return self.listed[:, self.given :]


def shortlist(log: Log, constraints: Constraints, first: Floats, second: Screen) -> Shortlist:
    """``first`` is the screen with only the required edges. ``second`` screens with the leaders too."""
    everyone = np.arange(len(log.kcs))
    required = by_dependent(constraints.required, len(everyone))
    given = padded(required)
    ruled_out = _ruled_out(first, constraints)
    leaders = _leaders(first + ruled_out)
    first_leaders = [(leader, kc) for kc, own in enumerate(leaders) for leader in own]

    parents = padded(list(map(add, required, leaders)))
    # The second screen leaves descendants out of ability, so it would flatter them.
    beside = np.where(Forest(everyone, parents).is_below(), first, second(parents))
    misfit, nearness = scatter(beside), nearness_log_odds(log, leaders)
    alone, beside = first + nearness + ruled_out, beside + nearness + ruled_out

    # The first screen had to guess how prerequisites act here, so the second may find more leaders.
    late = _leaders(np.where(alone > alone.T, beside, -np.inf))
    leaders = [early or later for early, later in zip(leaders, late, strict=True)]
    parents = padded(list(map(add, required, leaders)))
    candidates = _candidates(leaders, alone, beside, constraints.include)
    listed = np.hstack([given, candidates])
    is_below = np.take_along_axis(Forest(everyone, parents).is_below(), listed, axis=1)
    head_start = np.take_along_axis(nearness, candidates, axis=1)
    return Shortlist(parents, listed, given.shape[1], is_below, head_start, misfit, first, first_leaders)


def _ruled_out(gain: Floats, constraints: Constraints) -> Floats:
    """Minus infinity for each pair that the user has settled, and zero for the others."""
    ruled_out = np.zeros_like(gain)
    for prerequisite, dependent in constraints.required:
        ruled_out[dependent, prerequisite] = ruled_out[prerequisite, dependent] = -np.inf
    for prerequisite, dependent in constraints.forbidden:
        ruled_out[dependent, prerequisite] = -np.inf
        # An edge that the answers favour leaves an echo in its reverse, which must not take its place.
        if gain[dependent, prerequisite] > max(gain[prerequisite, dependent], LEADER_GAIN):
            ruled_out[prerequisite, dependent] = -np.inf
    return ruled_out


def _leaders(gain: Floats) -> list[list[int]]:
    """For each KC its best candidate, if that is clear and beats the reverse edge."""
    forward = np.where(gain > gain.T, gain, 0)
    return [[int(row.argmax())] if row.max() > LEADER_GAIN else [] for row in forward]


def _candidates(leaders: list[list[int]], alone: Floats, beside: Floats, include: Sequence[Pair]) -> Ints:
    """(kcs, width) The leader, the pairs asked about, then the best beside the leader and without it."""
    included = by_dependent(include, len(leaders))
    best_beside, best_alone = (np.argsort(-z, kind="stable")[:, :MAX_CANDIDATES] for z in (beside, alone))
    rows = []
    for kc, leader in enumerate(leaders):
        ranked = dict.fromkeys([*leader, *included[kc], *best_beside[kc, :BEST_BESIDE], *best_alone[kc]])
        rows.append([other for other in ranked if np.isfinite(alone[kc, other])][:MAX_CANDIDATES])
    return padded(rows)
