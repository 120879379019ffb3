"""What answers that have no order say of every pair of KCs.

Gates between KCs give the map. But KCs of one topic go together too, and a gate between them predicts well,
so a link is supported only as far as no other cause fits it.

Sets of prerequisites score their gain in log-likelihood, for the rule of support. Ability and the
prerequisites' mastery come from the student's other answers, so a shared item cannot link two KCs. A link's
chance is then multiplied by the posterior that a gate made it, with the causes' shares learned from all
links.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from kcgraph.arrays import Floats, Ints, Pair, logit, sigmoid
from kcgraph.data.log import Log
from kcgraph.evidence.answers.exams import orders
from kcgraph.evidence.answers.exams.causes import weigh_causes
from kcgraph.evidence.answers.exams.families import Exam, Family
from kcgraph.evidence.answers.findings import Effects, Findings
from kcgraph.evidence.answers.support import SetGains, best_graph, find_support, fit_prior, padded
from kcgraph.graphs.dag import digraph, reachability, transitive_reduction
from kcgraph.kt.sitting_model import SittingCells
from kcgraph.kt.tracer import FitOptions
from kcgraph.optimizer.table import members

_SCREENED = 12
_CANDIDATES = 7
_MAX_PREREQUISITES = 4
_MISFIT_STUDENTS = 2000
"""With so many, the model's own faults add as much to an unrelated KC's gain as chance does."""
_LINKED = 0.1
"""The chance of an edge from which its other possible causes are weighed."""
_PROVEN = 0.85
"""The chance that a gate made a link, from which it stays supported."""
_UNPROVEN = 0.45
"""The chance that a link is an edge though another cause fits as well: worth drawing, but not likely."""

_SINGLE_ANSWERS = (
    "The answers alone show no prerequisite. That takes at least two questions that test only one skill, "
    "for most skills."
)
_OTHER_CAUSES = (
    "The answers alone show no prerequisite. Some skills go together, but general ability, a shared topic or "
    "one skill under two names explains that just as well."
)


def exam_findings(log: Log, forbidden: Collection[Pair], options: FitOptions) -> Findings:
    """The verdicts of answers that have no order."""
    options.progress("Weighing prerequisites")
    exam = Exam(SittingCells.of(log).sample(options.seed))
    effects = exam.effects()
    if _has_one_item_a_kc(exam):
        right, wrong = _answer_table(exam)
        log_odds = orders.order_log_odds(right, wrong, options.seed)
        return Findings({}, effects, log_odds, float(np.median(log_odds)), {}, _SINGLE_ANSWERS)
    candidates = _candidates(exam, effects, forbidden)
    gain = np.zeros((len(log.kcs), 2 ** max(map(len, candidates))))
    for kc, others in enumerate(candidates):
        if len(others):
            family = exam.family(kc, others)
            overdispersion = 1 + len(family.ability) / _MISFIT_STUDENTS
            gain[kc] = np.resize(_gains_of_sets(family), gain.shape[1]) / overdispersion
    evidence = SetGains(padded([own.tolist() for own in candidates]), gain, effects)
    return _less_other_causes(find_support(_of_direct_edges(evidence)), exam, options.seed)


def _is_repeated(exam: Exam, answers: Floats | Ints) -> bool:
    """Whether a typical KC has nearer two than one of these (cells,) answers a student."""
    return bool(np.median(exam.cells.kc_means(answers)) > 1.5)


def _has_one_item_a_kc(exam: Exam) -> bool:
    """Whether most students answered a single item on most KCs, and the KCs are few enough to order."""
    log = exam.cells.log
    filled = exam.unshared_answers.any(axis=0).sum() / (len(log.kcs) * len(log.students))
    return len(log.kcs) <= orders.MAX_KCS and filled > 0.5 and not _is_repeated(exam, exam.cells.answers)


def _answer_table(exam: Exam) -> Floats:
    """(2, kcs, students) The right and the wrong answers that have one KC."""
    cells = exam.cells
    table = np.zeros((2, len(cells.log.kcs), len(cells.log.students)))
    table[:, cells.kc, cells.student] = exam.unshared_answers
    return table


def _less_other_causes(findings: Findings, exam: Exam, seed: int) -> Findings:
    """Lower the chance of each link by the chance that something other than a gate made it."""
    chance = sigmoid(findings.log_odds)
    linked = (chance > _LINKED) & (findings.log_odds > np.float32(findings.prior_log_odds))
    causes = weigh_causes(exam, chance, linked, seed)
    repeated = _is_repeated(exam, exam.unshared_answers.sum(axis=0))
    gate = causes.gate * repeated
    supported = {
        pair: replace(support, chance=support.chance * float(gate[pair]))
        for pair, support in findings.supported.items()
        if gate[pair] > _PROVEN
    }
    same = chance * causes.one_skill * repeated
    twins = [(a, b) for a, b in np.argwhere(np.triu(same + same.T) > 0.9).tolist()]
    reason = (findings.reason or _OTHER_CAUSES) if repeated else _SINGLE_ANSWERS
    return replace(
        findings,
        supported=supported,
        log_odds=np.where(linked, logit(chance * (_UNPROVEN + (1 - _UNPROVEN) * gate)), findings.log_odds),
        twins=dict.fromkeys(twins, "same skill"),
        reason=None if supported else reason,
    )


def _candidates(exam: Exam, effects: Effects, forbidden: Collection[Pair]) -> list[Ints]:
    """Each KC's best single prerequisites, and the KCs that count it among their two best."""
    allowed, prevalence = np.isfinite(effects.error), exam.fitted.prevalence
    for first, second in forbidden:
        allowed[first, second] = False
        # An edge that the answers favour leaves an echo in its reverse, which must not take its place.
        allowed[second, first] &= prevalence[second] > prevalence[first]
    association = np.where(allowed, effects.effect / effects.error, -np.inf)
    best = [_highest(scores, _SCREENED, -np.inf) for scores in association.T]
    # Among many KCs a small gain could never pay, and its sets are not worth fitting.
    least_gain = max(0.0, np.log(len(best)) - 3)
    for kc, others in enumerate(best):
        if len(others):
            family = exam.family(kc, others)
            best[kc] = others[_highest(family.gains(family.mastery), _CANDIDATES - 1, least_gain)]
    candidates = [own.tolist() for own in best]
    for kc, own in enumerate(best):
        for other in own[:2]:
            if allowed[kc, other] and kc not in candidates[other]:
                candidates[other].append(kc)
    return [np.array(own[:_CANDIDATES], int) for own in candidates]


def _highest(scores: Floats, count: int, floor: float) -> Ints:
    """The places of the highest scores above the floor, best first."""
    order = np.argsort(-scores, kind="stable")[:count]
    return order[scores[order] > floor]


def _gains_of_sets(family: Family) -> Floats:
    """(2 ** candidates,) The gain of each set, or of its best part. Only sets that gain are enlarged."""
    member = members(len(family.mastery))
    size, contains = member.sum(axis=1), ~(~member @ member.T)
    gain, idle = np.zeros(len(member)), np.zeros(len(member), bool)
    for count in range(1, _MAX_PREREQUISITES + 1):
        tried = (size == count) & ~(contains @ idle)
        if tried.any():
            gains = family.gains(np.exp(member[tried] @ np.log(family.mastery)))
            idle[tried] = gains <= gain[tried]
            gain[tried] = gains
            gain = (contains * gain).max(axis=1)
    return gain


def _of_direct_edges(evidence: SetGains) -> SetGains:
    """Credit the best graph's direct edges with their ancestors' gain.

    Answers on a prerequisite's own prerequisites show better whether it is mastered, so they gain too.
    Uncredited, it could lose its place to one of them.
    """
    candidates, (kcs, width) = evidence.candidates, evidence.candidates.shape
    direct = np.zeros((kcs, kcs), bool)
    for pair in (edges := transitive_reduction(kcs, best_graph(evidence, fit_prior(evidence)))):
        direct[pair] = True
    reach = reachability(digraph(kcs, edges))
    is_parent = np.take_along_axis(direct.T, candidates, axis=1)
    sets = (
        members(width)
        | (members(width) & is_parent[:, None]) @ reach[candidates[:, None], candidates[:, :, None]]
    )
    return replace(evidence, gain=np.take_along_axis(evidence.gain, sets @ 2 ** np.arange(width), axis=1))
