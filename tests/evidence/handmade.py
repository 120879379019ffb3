"""Losses made by hand, so that their tests do not depend on what the answers' statistics find."""

import numpy as np

from kcgraph.evidence.answers.findings import Effects, Findings, Support
from kcgraph.evidence.edges import direct_edges
from kcgraph.evidence.loss import Evidence, Loss
from kcgraph.evidence.source import fitted_defaults
from kcgraph.graphs.constraints import Constraints
from kcgraph.optimizer.search import TableSearch
from kcgraph.workers import Workers


def findings(kcs, chances=None):
    """The answers give these edges these chances, and support those of 0.9 or more."""
    log_odds, nothing = np.full((kcs, kcs), -12, np.float32), np.zeros((kcs, kcs), np.float32)
    for pair, chance in (chances or {}).items():
        log_odds[pair] = np.log(chance / (1 - chance))
    supported = {pair: Support(chance, True) for pair, chance in (chances or {}).items() if chance >= 0.9}
    return Findings(supported, Effects(nothing, nothing + np.inf, nothing), log_odds, -12, {}, None)


def loss_of(log, names=None):
    """That of a log whose answers show nothing."""
    evidence = Evidence.of(log, names or log.kcs, findings(len(log.kcs)), {}, Workers())
    return Loss.of(evidence, Constraints(), fitted_defaults())


def answers_loss(kcs, chances=None, prior=None, **constraints):
    """That of the answers alone, and perhaps a rough map."""
    evidence = Evidence(findings(kcs, chances), None, 0, None, prior or {})
    return Loss.of(evidence, Constraints(**constraints), fitted_defaults())


def mapped(loss):
    return direct_edges(loss, TableSearch(loss.table()).run().edges)


def tree(kcs, seed=0):
    """Each KC but one has one prerequisite. Numbers say nothing of the order."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(kcs).tolist()
    return [(order[rng.integers(max(0, place - 6), place)], order[place]) for place in range(1, kcs)]
