"""The evidence of answers that have no order: "nobody has B without A". See docs/sittings.md."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from kcgraph.arrays import Bools, Floats, Ints, Pair
from kcgraph.data.log import Log
from kcgraph.data.sufficiency import MIN_STUDENTS
from kcgraph.evidence.answers.exams.family import Sitting
from kcgraph.evidence.answers.exams.rivals import Gate, abilities_win
from kcgraph.evidence.answers.gains import (
    MAX_CANDIDATES,
    Evidence,
    best_within,
    by_dependent,
    members,
    padded,
)
from kcgraph.graphs.constraints import Constraints
from kcgraph.kt.sitting_model import SittingCells, SittingModel
from kcgraph.kt.tracer import FitOptions

_SCREENED = 12
_CANDIDATES = 6
_MAX_PREREQUISITES = 4


def sitting_evidence(
    log: Log, constraints: Constraints, options: FitOptions, model: SittingModel | None = None
) -> Evidence:
    """Score each KC's possible sets of prerequisites, under ``model`` or one that is fitted here.

    Required and forbidden pairs are never candidates, and the constraints's other pairs always are.
    Every gain is 0 where abilities explain the answers as well as prerequisites do.
    """
    kcs = len(log.kcs)
    penalty = float(np.log(max(kcs * (kcs - 1), 20))) + 1
    barred = {*constraints.required, *constraints.forbidden}
    included = by_dependent(sorted({*constraints.include} - barred), kcs)
    nothing = _as_evidence([asked[:MAX_CANDIDATES] for asked in included], [np.zeros(1)] * kcs, penalty)
    cells = SittingCells.of(log)
    measured = _measured(cells)
    if measured.sum() < 2:
        reason = "Too few students have several answers on a KC to tell a slip from a missing skill."
        return replace(nothing, refusal=reason)
    options.progress("Weighing prerequisites")
    cells = cells.sample(options.seed)
    sitting = Sitting(cells, model or SittingModel.fit(cells), by_dependent(constraints.required, kcs))
    # An edge that the answers favour leaves an echo in its reverse, which must not take its place.
    barred |= {(b, a) for a, b in constraints.forbidden if sitting.prevalence[a] > sitting.prevalence[b]}
    related = _related(sitting, measured, barred)
    candidates = _candidates(sitting, related, included, barred)
    gains = [_table(sitting, kc, others, measured) for kc, others in enumerate(candidates)]
    gates = [_best_gate(sitting, kc, related[kc], candidates[kc], gains[kc], penalty) for kc in range(kcs)]
    if abilities_win(sitting, [gate for gate in gates if len(gate.chosen)]):
        reason = "Abilities explain the answers as well as prerequisites do."
        return replace(nothing, refusal=reason)
    return _as_evidence([others.tolist() for others in candidates], gains, penalty)


def _measured(cells: SittingCells) -> Bools:
    """(kcs,) The KCs on which enough students have several answers for mastery to be told from luck."""
    repeated = cells.kc[np.diff(cells.start) > 1]
    return np.bincount(repeated, minlength=len(cells.log.kcs)) >= MIN_STUDENTS


def _best(scores: Floats, count: int, floor: float) -> Ints:
    """The places of the highest scores above the floor, best first."""
    order = np.argsort(-scores, kind="stable")[:count]
    return order[scores[order] > floor]


def _related(sitting: Sitting, measured: Bools, barred: set[Pair]) -> list[Ints]:
    """For each KC, the others that go with it most."""
    association = sitting.association()
    association[~measured], association[:, ~measured] = -np.inf, -np.inf
    for prerequisite, dependent in barred:
        association[dependent, prerequisite] = -np.inf
    return [_best(scores, _SCREENED, -np.inf) for scores in association]


def _candidates(
    sitting: Sitting, related: list[Ints], included: list[list[int]], barred: set[Pair]
) -> list[Ints]:
    """Each KC's candidates: those asked for, its own best, and the KCs that count it among their two best."""
    best = related.copy()
    for kc, others in enumerate(related):
        if len(others):
            family = sitting.family(kc, others)
            best[kc] = others[_best(family.gains(family.mastery), _CANDIDATES, 1.0)]
    turned = [(kc, int(other)) for kc, others in enumerate(best) for other in others[:2]]
    reverse = by_dependent([pair for pair in turned if pair not in barred], len(best))
    candidates = []
    for asked, own, theirs in zip(included, best, reverse, strict=True):
        width = min(len(asked) + _CANDIDATES + 1, MAX_CANDIDATES)
        candidates.append(np.array(list(dict.fromkeys([*asked, *own, *theirs]))[:width], int))
    return candidates


def _table(sitting: Sitting, kc: int, others: Ints, measured: Bools) -> Floats:
    """(2 ** others,) The gain of each set. A set that adds nothing to one of its parts is not enlarged."""
    gain = np.zeros(2 ** len(others))
    bits = [1 << c for c, other in enumerate(others) if measured[other] and measured[kc]]
    if not bits:
        return gain
    family = sitting.family(kc, others)
    growing = {0}
    for _ in range(_MAX_PREREQUISITES):
        larger = {mask | bit for mask in growing for bit in bits if not mask & bit}
        parts = {mask: [mask ^ bit for bit in bits if mask & bit] for mask in sorted(larger)}
        masks = [mask for mask in parts if growing.issuperset(parts[mask])]
        if not masks:
            break
        gain[masks] = family.gains(family.all_of(masks))
        growing = {mask for mask in masks if gain[mask] > gain[parts[mask]].max()}
    return gain


def _best_gate(sitting: Sitting, kc: int, related: Ints, others: Ints, gain: Floats, penalty: float) -> Gate:
    """The set of easier candidates that is most worth its penalty; it may be empty."""
    easier = np.union1d(related, others)
    easier = easier[sitting.prevalence[easier] > sitting.prevalence[kc]]
    member = members(len(others))
    worth = gain - member @ np.where(np.isin(others, easier), penalty, gain.max() + 1)
    return Gate(kc, easier, np.searchsorted(easier, others[member[worth.argmax()]]))


def _as_evidence(candidates: list[list[int]], gains: list[Floats], penalty: float) -> Evidence:
    """Pad the tables to one width. A set gains at least as much as any part of it."""
    width = max(map(len, candidates))
    gain = np.zeros((len(candidates), 2**width))
    for row, table in zip(gain, gains, strict=True):
        row[: len(table)] = table
    return Evidence(padded(candidates), best_within(gain), penalty)
