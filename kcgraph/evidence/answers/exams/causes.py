"""The null model: what else, beside a gate, makes two KCs go together.

They may share a topic, skill in both may come by degrees, or they may be one skill under two labels.
"""

from __future__ import annotations

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from kcgraph.arrays import Bools, Floats, logit, sigmoid
from kcgraph.evidence.answers.exams.families import Exam, Family

_CAUSE_PRIOR = {"gate": 0.1, "one skill": 0.01, "degrees": 0.03, "weak topic": 0.02, "strong topic": 0.005}
"""Of a Dirichlet. Its sum is small, as the links of one exam tend to have one cause."""
_DRAWS = 5000
_TOPIC_LEAKS = (0.45, 0.25)
"""What a weak and a strong topic leave a student who lacks one of its KCs, of the chance of another."""
_SHAPE_STUDENTS = 60
"""With more, two peaks would outweigh the correlations, though they leave room for some skill by degrees."""


@dataclass(frozen=True, eq=False)
class Causes:
    """(kcs, kcs) twice: chances of what made the link between [prerequisite, dependent], if there is one."""

    gate: Floats
    one_skill: Floats


def weigh_causes(exam: Exam, chance: Floats, linked: Bools, seed: int) -> Causes:
    """The posterior of each ``linked`` pair's cause. ``chance`` is that of each edge, were all links gates.

    The causes' shares are learned from all links, so a doubtful link takes after the others, as in a local
    false discovery rate.
    """
    two_peaks = np.zeros(len(chance))
    for kc in np.flatnonzero((linked | linked.T).any(axis=0)).tolist():
        two_peaks[kc] = _two_peaks(exam.unshared_answers[:, exam.cells.of_kc(kc)[:_SHAPE_STUDENTS]])
    fits = np.zeros((len(_CAUSE_PRIOR), *chance.shape), np.float32)
    for kc in np.flatnonzero(linked.any(axis=0)).tolist():
        others = np.flatnonzero(linked[:, kc])
        family = exam.family(kc, others)
        gate, one_skill, *topics = _fits_of_mastery(family, chance[others, kc] > 0.5)
        steps = sigmoid(family.unshared + logit(exam.fitted.prevalence[[kc, *others], None]))
        # Where skill comes by degrees, scores correlate best as they are. Behind a gate only mastery counts.
        degrees = _correlation_gain(family, family.unshared) - _correlation_gain(family, steps)
        degrees -= (two_peaks[kc] + two_peaks[others]) / 2
        fits[1:, others, kc] = [one_skill - gate, degrees, *(topics - gate)]
    likelihood = np.exp(fits[:, linked] - fits[:, linked].max(axis=0), dtype=float)
    shares = np.random.default_rng(seed).dirichlet(list(_CAUSE_PRIOR.values()), _DRAWS) + 1e-9
    mixed = shares @ likelihood
    fit = np.log(mixed) @ chance[linked]
    posterior = likelihood * (shares.T * np.exp(fit - fit.max()) @ (1 / mixed))
    gates, same = np.zeros((2, *chance.shape), np.float32)
    gates[linked], same[linked] = posterior[:2] / posterior.sum(axis=0)
    return Causes(gates, same)


def _fits_of_mastery(family: Family, likely: Bools) -> list[Floats]:
    """(candidates,) The fit of the KC's answers if each is a gate, the same skill, or of either topic.

    The other ``likely`` candidates stay as gates, and ability is free to be as strong as it likes.
    """
    mastery = family.mastery
    others = np.exp((likely & ~np.eye(len(likely), dtype=bool)) @ np.log(mastery))
    opened = np.vstack([others * (leak + (1 - leak) * mastery) for leak in (0, 1, *_TOPIC_LEAKS)])
    gate, ability, weak, strong = family.fit(opened, max_slope=np.inf).reshape(-1, len(mastery))
    agreement = mastery * family.evidence + (1 - mastery) * (1 - family.evidence)
    return [gate, np.log(agreement).sum(axis=1), np.maximum(weak, ability), strong]


def _correlation_gain(family: Family, rows: Floats) -> Floats:
    """What the first row's correlation with each other, beyond ability and class, adds to a normal fit."""
    nuisance = np.column_stack([np.ones(len(family.ability)), family.ability, family.class_effect])
    rest = rows - (nuisance @ np.linalg.lstsq(nuisance, rows.T)[0]).T
    rest /= np.linalg.norm(rest, axis=1, keepdims=True) + 1e-6
    return -rest.shape[1] / 2 * np.log1p(-((rest[1:] @ rest[0]).clip(min=0) ** 2))


def _two_peaks(answers: Floats) -> float:
    """The log Bayes factor that (2, students) right and wrong answers come from two classes of student.

    The other hypothesis is a normal skill. Each is a grid of shapes: nine equally common success rates.
    Both fit any scores out of two, so a student counts from three answers on.
    """
    answers = answers[:, answers.sum(axis=0) > 2.5]
    scores, students = np.unique(answers, axis=1, return_counts=True)

    def evidence(shapes: Floats) -> float:
        rates, place = np.unique(shapes.round(2), return_inverse=True)
        fits = np.log([rates, 1 - rates]).T @ scores
        likelihood = np.exp(fits - fits.max(axis=0))[place.reshape(-1, 9)].mean(axis=1)
        fit = (np.log(likelihood + 1e-300) + fits.max(axis=0)) @ students
        return np.logaddexp.reduce(fit) - np.log(len(fit))

    ninths = np.arange(0.5, 9) / 9
    low, high, lacking, rank = np.ix_(
        np.linspace(0.05, 0.4, 6), np.linspace(0.65, 0.97, 6), ninths[1:], ninths
    )
    skills = np.array([NormalDist().inv_cdf(ninth) for ninth in ninths])
    guess, mean, spread, skill = np.ix_(
        np.array([0.02, 0.2]), np.linspace(-2, 2, 9), np.linspace(0.6, 1.8, 3), skills
    )
    by_degrees = guess + (0.98 - guess) * sigmoid(mean + spread * skill)
    return evidence(np.where(rank < lacking, low, high)) - evidence(by_degrees)
