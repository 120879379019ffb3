"""Simulated courses, whose prerequisite graph and hidden mastery are known.

A KC has up to three prerequisites among the twelve taught before it. Students differ in ability, which moves
their start, their learning and their success. Ids are shuffled.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kcgraph.arrays import Bools, Floats, Ints, sigmoid, starts_of
from kcgraph.data.log import Log
from kcgraph.simulator.spec import CourseSpec

TOPIC_KCS = 6


@dataclass(frozen=True, eq=False)
class Course:
    """A log, and the truth behind it. Only evaluation may read more than ``log``."""

    log: Log
    truth: tuple[tuple[str, str], ...]
    """Direct (prerequisite, dependent) edges."""
    mastered: Bools
    """(students, kcs) The hidden state after each student's last answer, indexed as in the log."""
    cohort: Cohort
    """The true model, which numbers KCs in teaching order and items by their main KC."""
    kc_ids: list[str]
    item_ids: list[str]
    """The log's id of each of the cohort's KCs, and items."""


def simulate_course(
    spec: CourseSpec, seed: int = 0, prerequisites: dict[str, list[str]] | None = None
) -> Course:
    """Simulate a course on a random graph, or on given ``prerequisites`` listed in teaching order.

    Inside, KCs are numbered in teaching order. The ids in the log are shuffled, so they give nothing away.
    """
    rng = np.random.default_rng(seed)
    if prerequisites is None:
        names = rng.permutation(_ids("k", spec.kcs)).tolist()
        parents = _random_parents(spec.kcs, rng)
    else:
        names = list(prerequisites)
        parents = [[names.index(p) for p in prerequisites[name]] for name in names]
    if spec.mechanism == "none":
        parents = [[] for _ in names]
    item_kcs = _tag_items(spec, rng)
    cohort = Cohort(spec, parents, item_kcs, rng)
    item, correct = cohort.sit_exam() if spec.order == "sitting" else cohort.practise()
    item_ids = rng.permutation(_ids("q", len(item_kcs))).tolist()
    return Course(
        log=_as_log(item, correct, item_kcs, names, item_ids, spec.order != "sitting"),
        truth=tuple(sorted((names[p], names[k]) for k, ps in enumerate(parents) for p in ps)),
        mastered=cohort.skill[:, np.argsort(names)] >= 0.5,
        cohort=cohort,
        kc_ids=names,
        item_ids=item_ids,
    )


def _ids(prefix: str, count: int) -> tuple[str, ...]:
    width = len(str(count - 1))
    return tuple(f"{prefix}{i:0{width}d}" for i in range(count))


def _random_parents(kcs: int, rng: np.random.Generator) -> list[list[int]]:
    """Up to three parents each, from the KCs taught shortly before, with no edge that a path implies."""
    parents: list[list[int]] = [[]]
    ancestors: list[set[int]] = [set()]
    for kc in range(1, kcs):
        recent = np.arange(max(0, kc - 12), kc)
        count = min(rng.choice(4, p=[0.08, 0.5, 0.3, 0.12]), len(recent))
        drawn = set(rng.choice(recent, count, replace=False).tolist())
        implied = set().union(*(ancestors[p] for p in drawn))
        parents.append(sorted(drawn - implied))
        ancestors.append(drawn | implied)
    return parents


def _tag_items(spec: CourseSpec, rng: np.random.Generator) -> Ints:
    """(items, 2) Each item's main KC and a second one, which repeats the first on a single-KC item."""
    main = np.repeat(np.arange(spec.kcs), spec.items_per_kc)
    nearby = (main + rng.choice([-4, -3, -2, -1, 1, 2], len(main))) % spec.kcs
    return np.column_stack([main, np.where(rng.random(len(main)) < spec.multi_kc, nearby, main)])


class Cohort:
    """All students' hidden skill, from 0 to 1, advanced one answer at a time."""

    def __init__(
        self, spec: CourseSpec, parents: list[list[int]], item_kcs: Ints, rng: np.random.Generator
    ) -> None:
        self.spec, self.item_kcs, self.rng = spec, item_kcs, rng
        self.everyone = np.arange(spec.students)
        # Missing parents point to an extra column of skill that is always 1.
        width = max(1, *map(len, parents))
        self.parents = np.array([ps + [spec.kcs] * (width - len(ps)) for ps in parents])
        self.ability = rng.normal(size=(spec.students, 1)).repeat(-(-spec.kcs // TOPIC_KCS), axis=1)
        """(students, topics)"""
        if spec.topics:
            self.ability += rng.normal(0, spec.topics, self.ability.shape)
        self.difficulty = rng.normal(0, 0.5, len(item_kcs))
        self.rate = spec.learning_rate * rng.uniform(0.6, 1.4, spec.kcs)
        self.skill = np.ones((spec.students, spec.kcs + 1))
        self.start_chance = np.empty((spec.students, spec.kcs))
        """That a KC is known from the start, if its prerequisites are."""
        head_start = (-0.2, 1.2) if spec.order == "sitting" else (-1.6, -0.4)
        for kc in range(spec.kcs):
            level = rng.uniform(*head_start) + 0.5 * self.ability[:, kc // TOPIC_KCS]
            if spec.order == "sitting" and spec.mechanism == "gated" and parents[kc]:
                level += 0.8
            self.start_chance[:, kc] = sigmoid(level)
            gate = self._gate(np.full(spec.students, kc))
            if spec.growth == "gradual":
                self.skill[:, kc] = gate * sigmoid(level + rng.normal(0, 1.2, spec.students))
            else:
                self.skill[:, kc] = rng.random(spec.students) < gate * sigmoid(level)
        self.start = self.skill.copy()

    def practise(self) -> tuple[Ints, Floats]:
        """(answers, students) items and results, in time order."""
        spec, rng = self.spec, self.rng
        item = np.empty((spec.answers, spec.students), np.int32)
        correct = np.empty(item.shape, np.float32)
        kc, frontier = np.zeros((2, spec.students), int)
        streak = np.zeros(spec.students, int)
        for step in range(spec.answers):
            if spec.order == "random":
                kc = rng.integers(spec.kcs, size=spec.students)
            elif spec.order == "adaptive":
                moves_on = (streak >= 3) | (rng.random(spec.students) < 0.08)
                frontier, streak = frontier + moves_on, streak * ~moves_on
                kc = np.where(moves_on, (frontier + rng.integers(-1, 2, spec.students)) % spec.kcs, kc)
            elif step % 3 == 0:
                place = spec.kcs * step / spec.answers + rng.normal(0, 3, spec.students)
                kc = np.clip(place, 0, spec.kcs - 1).astype(int)
            item[step] = kc * spec.items_per_kc + rng.integers(spec.items_per_kc, size=spec.students)
            correct[step] = self.answer(item[step])
            streak = (streak + 1) * (correct[step] > 0.5)
            self.learn(item[step])
        return item, correct

    def sit_exam(self) -> tuple[Ints, Floats]:
        """(items, students) Every item once, in an order of each student's own, with no learning."""
        item = self.rng.random((len(self.item_kcs), self.spec.students)).argsort(axis=0)
        return item, np.array([self.answer(step) for step in item], np.float32)

    def _ability(self, kc: Ints) -> Floats:
        return self.ability[self.everyone, kc // TOPIC_KCS]

    def _parent_skill(self, kc: Ints) -> Floats:
        return self.skill[self.everyone[:, None], self.parents[kc]]

    def _gate(self, kc: Ints) -> Floats:
        if self.spec.mechanism != "gated":
            return np.ones(len(kc))
        leak = self.spec.leak
        return leak + (1 - leak) * sigmoid(12 * (self._parent_skill(kc).min(axis=1) - 0.5))

    def _usable_skill(self, kc: Ints) -> Floats:
        own = self.skill[self.everyone, kc]
        if self.spec.mechanism == "weakest":
            return np.minimum(own, self._parent_skill(kc).min(axis=1))
        if self.spec.mechanism == "additive":
            return own - 0.3 * (1 - self._parent_skill(kc)).sum(axis=1)
        return own

    def answer(self, item: Ints) -> Floats:
        """(students,) Each student's result on an item of their own."""
        skill = np.minimum(*(self._usable_skill(kc) for kc in self.item_kcs[item].T))
        chance = sigmoid(
            3.6 * skill - 1.4 + 0.3 * self._ability(self.item_kcs[item, 0]) - self.difficulty[item]
        )
        parts = 4 if self.spec.partial_credit else 1
        return self.rng.binomial(parts, chance) / parts

    def learn(self, item: Ints) -> None:
        """Each student learns from the item that they have just answered."""
        main, second = self.item_kcs[item].T
        for kc, practised in ((main, True), (second, second != main)):
            gain = (
                np.minimum(self.rate[kc] * np.exp(0.3 * self._ability(kc)), 0.9) * self._gate(kc) * practised
            )
            self.skill[self.everyone, kc] += self._step(gain) * (1 - self.skill[self.everyone, kc])
        if self.spec.forgetting:
            faded = self.rng.integers(self.spec.kcs, size=self.spec.students)
            self.skill[self.everyone, faded] *= 1 - self._step(np.full(len(faded), self.spec.forgetting))

    def _step(self, size: Floats) -> Floats:
        """A change of this expected size: all or nothing where growth is sudden."""
        if self.spec.growth == "gradual":
            return np.minimum(size * self.rng.uniform(0, 2, len(size)), 1)
        return (self.rng.random(len(size)) < size).astype(float)


def _as_log(
    item: Ints, correct: Floats, item_kcs: Ints, names: list[str], item_ids: list[str], ordered: bool
) -> Log:
    answers, students = item.shape
    item = item.T.ravel()
    tags = np.sort(np.argsort(np.argsort(names))[item_kcs], axis=1).astype(np.int32)[item]
    is_tag = np.column_stack([np.ones(len(item), bool), tags[:, 0] != tags[:, 1]])
    return Log(
        students=_ids("s", students),
        items=tuple(sorted(item_ids)),
        kcs=tuple(sorted(names)),
        student=np.repeat(np.arange(students, dtype=np.int32), answers),
        item=np.argsort(np.argsort(item_ids)).astype(np.int32)[item],
        correct=correct.T.ravel(),
        tag_start=starts_of(is_tag.sum(axis=1)),
        tag_kc=tags[is_tag],
        row=np.arange(len(item)),
        ordered=ordered,
        time=np.tile(np.arange(answers, dtype=float), students) if ordered else None,
    )


PREREQUISITES: dict[str, list[str]] = {
    "Place value": [],
    "Addition": ["Place value"],
    "Subtraction": ["Addition"],
    "Multiplication": ["Addition"],
    "Division": ["Subtraction", "Multiplication"],
    "Negative numbers": ["Subtraction"],
    "Area of a rectangle": ["Multiplication"],
    "Factors and multiples": ["Division"],
    "Fractions": ["Division"],
    "Order of operations": ["Division"],
    "Equivalent fractions": ["Factors and multiples", "Fractions"],
    "Decimals": ["Fractions"],
    "Adding fractions": ["Equivalent fractions"],
    "Ratios": ["Equivalent fractions"],
    "Percentages": ["Decimals"],
    "Linear equations": ["Negative numbers", "Order of operations"],
}
"""In teaching order."""


def demo_course() -> Course:
    """600 students who are taught the course in order, and learn no KC before its prerequisites.

    Each KC has many items, so that none is much easier than its neighbours by chance.
    """
    spec = CourseSpec(
        kcs=len(PREREQUISITES),
        students=600,
        answers=192,
        order="curriculum",
        items_per_kc=20,
        learning_rate=0.4,
        leak=0,
    )
    return simulate_course(spec, seed=25, prerequisites=PREREQUISITES)
