"""The map of an exam with one item a KC: a posterior over partial orders, by Gibbs sampling.

One answer cannot tell a slip from a missing skill, but a student's answers on all the other KCs can. So the
graph, every student's knowledge state, and each KC's slip and guess are drawn together.
"""

from __future__ import annotations

import numpy as np

from kcgraph.arrays import Bools, Floats, logit, sigmoid

MAX_KCS = 100

_CHAINS, _SWEEPS, _BURN_IN = 4, 20, 5
"""A chain soon settles near one order, so several short ones see more than a long one."""
_CHAIN_STUDENTS = 150
"""With more, a chain keeps to the first order that it finds."""
_PATH_BONUS = 4.0
"""Over the number of KCs, the prior log odds that each path earns: most of an exam's KCs are related."""
_LEVELS = np.linspace(-2.5, 4, 10)
"""The log odds of mastering a KC, for an average student who has its prerequisites."""
_LEVEL_PRIOR = -((_LEVELS - 1.2) ** 2) / 2
_ABILITY_SPREAD = 0.7
"""In log odds of mastery. Left free, it would soak up the order itself."""
_ABILITIES = _ABILITY_SPREAD * np.linspace(-2.5, 2.5, 9)
_LEAK = 0.04
_USUAL_ERRORS = np.array([0.1, 0.15])
"""Slip and guess."""
_EXAM_ANSWERS, _KC_ANSWERS = 300, 50
"""How many answers move the exam's errors halfway from the usual ones, and a KC's from the exam's."""
_CLEAR_GAP = 0.04
"""Each such gap between two KCs' success rates adds 1 to the log odds that the easier comes first."""
_TRUST = 0.75
"""Short chains are too sure of an edge: on simulated exams this share of its chance holds."""
_DRAWN, _NOT_DRAWN = 0.35, 0.1
"""The least chance given to an edge of the best order, and the most given to any other pair."""


def order_log_odds(right: Floats, wrong: Floats, seed: int) -> Floats:
    """(kcs, kcs) The log odds of each direct edge, from (kcs, students) counts of answers.

    The best order has the paths that the posterior and "easier first" favour between them. Among KCs of like
    difficulty no one edge is likely, though some path is, so the chances are moved to draw that order.
    """
    paths, direct = _posterior(right, wrong, seed)
    rate = (right.sum(axis=1) + 0.5) / ((right + wrong).sum(axis=1) + 1)
    paths = (paths + sigmoid((rate[:, None] - rate) / _CLEAR_GAP)) / 2
    earliness = paths.sum(axis=1) - paths.sum(axis=0)
    best = _direct(_paths((paths > 0.55) & (earliness[:, None] > earliness)))
    direct *= _TRUST
    return logit(np.where(best, direct.clip(min=_DRAWN), direct.clip(max=_NOT_DRAWN)), 0.02)


def _posterior(right: Floats, wrong: Floats, seed: int) -> Floats:
    """(2, kcs, kcs) The chance of a path from each KC to each other, and of a direct edge."""
    counts = np.zeros((2, len(right), len(right)))
    for rng in np.random.default_rng(seed).spawn(_CHAINS):
        students = rng.permutation(right.shape[1])[:_CHAIN_STUDENTS]
        chain = _Chain(right[:, students], wrong[:, students], rng)
        for sweep in range(_SWEEPS):
            chain.sweep()
            if sweep >= _BURN_IN:
                paths = _paths(chain.edges)
                counts += [paths, _direct(paths)]
    return counts / (_CHAINS * (_SWEEPS - _BURN_IN))


def _paths(edges: Bools) -> Bools:
    """The transitive closure, by squaring. It is needed at every step, where a graph library is too slow."""
    while ((longer := edges | _two_steps(edges)) > edges).any():
        edges = longer
    return edges


def _direct(paths: Bools) -> Bools:
    return paths & ~_two_steps(paths)


def _two_steps(edges: Bools) -> Bools:
    steps = edges.astype(np.float32)
    return steps @ steps > 0


class _Chain:
    """One draw of every unknown. It starts with no edges, and takes the answers at face value."""

    def __init__(self, right: Floats, wrong: Floats, rng: np.random.Generator) -> None:
        self.right, self.wrong, self.rng = right, wrong, rng
        kcs, students = right.shape
        self.edges, self.mastered = np.zeros((kcs, kcs), bool), right > wrong
        self.level, self.ability = np.zeros(kcs), np.zeros(students)
        self.mean_errors = _USUAL_ERRORS
        self.errors = np.tile(_USUAL_ERRORS[:, None], kcs)
        """(2, kcs) Slips and guesses."""

    def sweep(self) -> None:
        """Draw everything once more."""
        slip, guess = self.errors[..., None]
        ratio = np.exp(self.right * np.log((1 - slip) / guess) + self.wrong * np.log(slip / (1 - guess)))
        for kc in self.rng.permutation(len(ratio)).tolist():
            self._draw_kc(kc, ratio[kc] * self._ratio_from_dependents(kc))
        self._draw_ability()
        self._draw_places_and_errors()

    def _ratio_from_dependents(self, kc: int) -> Floats:
        """(students,) How many times likelier the states of a KC's dependents are if it is mastered."""
        later = np.flatnonzero(self.edges[kc])
        chance = sigmoid(self.level[later, None] + self.ability)
        if_open = np.where(self.mastered[later], 1 / _LEAK, (1 - chance) / (1 - _LEAK * chance))
        lacking = self.edges.T[later] @ (1.0 - self.mastered)
        return if_open.prod(axis=0, where=lacking == ~self.mastered[kc])

    def _draw_kc(self, kc: int, ratio: Floats) -> None:
        """Draw a KC's prerequisites and level with its own mastery summed out, and then that mastery.

        Each prerequisite in turn is kept, replaced or dropped, and then one may be added.
        """
        chances = sigmoid(_LEVELS[:, None] + self.ability)
        excess = chances * (ratio - 1)
        closed = np.log1p(_LEAK * excess)
        if_open, if_closed = (np.log1p(excess) - closed).T, closed.sum(axis=1) + _LEVEL_PRIOR
        parents, kcs = self.edges[:, kc].copy(), len(self.edges)
        self.edges[:, kc] = False
        reach = _paths(self.edges) | np.eye(kcs, dtype=bool)
        # For each KC, the paths that it would gain by leading to this one.
        gained = (~reach[:, reach[kc]]).sum(axis=1) * (_PATH_BONUS / kcs)
        for dropped in [*np.flatnonzero(parents), kc]:
            parents[dropped] = False
            prior = (gained * ~reach[:, parents].any(axis=1)) @ reach + 0.5 - np.log(kcs)
            prior[reach[kc] | parents] = -np.inf
            # The KC's own row stands for adding nothing.
            others = self.mastered[parents].all(axis=0)
            opened = self.mastered & others
            opened[kc], prior[kc] = others, 0
            fit = opened @ if_open + if_closed + prior[:, None]
            added, level = np.unravel_index(self._choose(fit.ravel()), fit.shape)
            parents[added] = added != kc
        self.edges[:, kc], self.level[kc] = parents, _LEVELS[level]
        chance = chances[level] * np.where(opened[added], 1, _LEAK)
        self.mastered[kc] = self.rng.random(len(chance)) * (1 + chance * (ratio - 1)) < chance * ratio

    def _draw_ability(self) -> None:
        chance = sigmoid(self.level + _ABILITIES[:, None])
        failed = ~self.mastered
        closed = self.edges.T @ failed
        fit = np.log(chance) @ self.mastered + np.log(1 - chance) @ (failed & ~closed)
        fit += np.log(1 - _LEAK * chance) @ (failed & closed)
        self.ability = _ABILITIES[self._choose(fit - (_ABILITIES[:, None] / _ABILITY_SPREAD) ** 2 / 2)]

    def _draw_places_and_errors(self) -> None:
        """Let linked KCs trade places in the graph, with their errors summed out, and then draw the errors.

        No change to one KC's prerequisites could turn an edge round in the middle of a path.
        """
        from scipy.special import betaln

        has, lacks = self.mastered.T, ~self.mastered.T
        # Both are (slip or guess, KC, place).
        errors = np.array([self.wrong @ has, self.right @ lacks])
        others = np.array([self.right @ has, self.wrong @ lacks])
        expected = _KC_ANSWERS * self.mean_errors[:, None, None]
        alpha, beta = errors + expected, others + _KC_ANSWERS - expected
        fit, place = betaln(alpha, beta).sum(axis=0), np.arange(len(self.edges))
        for a, b in self.rng.permutation(np.argwhere(self.edges | self.edges.T)):
            loss = fit[a, place[a]] + fit[b, place[b]] - fit[a, place[b]] - fit[b, place[a]]
            if loss < self.rng.exponential():
                place[a], place[b] = place[b], place[a]
        self.edges, self.mastered = self.edges[np.ix_(place, place)], self.mastered[place]
        self.level = self.level[place]
        own = np.s_[:, range(len(place)), place]
        self.errors = self.rng.beta(alpha[own], beta[own]).clip(0.001, 0.999)
        answers = (errors + others)[own].sum(axis=1) + _EXAM_ANSWERS
        self.mean_errors = (errors[own].sum(axis=1) + _EXAM_ANSWERS * _USUAL_ERRORS) / answers

    def _choose(self, log_weights: Floats) -> np.ndarray:
        """An index along the first axis, drawn in proportion to the weights."""
        return (log_weights + self.rng.gumbel(size=log_weights.shape)).argmax(axis=0)
