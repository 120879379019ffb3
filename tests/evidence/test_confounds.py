"""Each rival of a prerequisite is needed: a confound that it keeps out gets in without it."""

from dataclasses import replace

import numpy as np
import polars as pl

from kcgraph.arrays import sigmoid
from kcgraph.data.read import read_log
from kcgraph.evidence.answers.ordered import causes, sets
from kcgraph.evidence.answers.ordered.model import Model
from kcgraph.evidence.answers.ordered.visits import ABILITY, Norms
from kcgraph.evidence.answers.study import study
from kcgraph.kt.tracer import FitOptions
from kcgraph.workers import Workers

KCS, ANSWERS = 8, 10


def practise(
    order, *, seed=0, students=700, needs=None, same=(), transfer=(), topics=0.0, days=0.0, class_size=1
):
    """Skills are learned all at once. ``needs`` gives a KC's prerequisite, and a topic has two KCs."""
    rng, everyone = np.random.default_rng(seed), np.arange(students)
    skill, gate, helped = np.arange(KCS), np.full(KCS, KCS), np.arange(KCS)
    gate[list(needs or {})] = list((needs or {}).values())
    for first, second in same:
        skill[second] = first
    for first, second in transfer:
        helped[[first, second]] = second, first
    by_topic = rng.normal(0, topics, (students, KCS // 2))[everyone // class_size].repeat(2, axis=1)
    ability, form = rng.normal(0, 0.6, (students, 1)) + by_topic, np.zeros(students)
    mastered = np.column_stack([rng.random(ability.shape) < sigmoid(ability - 2), np.ones(students, bool)])
    plan = np.tile(np.arange(KCS).repeat(ANSWERS), (students, 1))
    plan, steps = rng.permuted(plan, axis=1) if order == "random" else plan, []
    for time, kc in enumerate(plan.T):
        form = rng.normal(0, days, students) if time % ANSWERS == ANSWERS // 2 else form
        chance = sigmoid(3.2 * mastered[everyone, skill[kc]] - 1.2 + 0.6 * ability[everyone, kc] + form)
        correct = (rng.random(students) < chance).astype(int)
        steps.append(pl.DataFrame({"student": everyone, "kc": kc, "correct": correct, "time": time}))
        rate = sigmoid(ability[everyone, kc] - 1.7) * np.where(mastered[everyone, gate[kc]], 1, 0.05)
        learns = rng.random(students) < rate
        mastered[everyone, skill[kc]] |= learns
        mastered[everyone, helped[kc]] |= learns & (rng.random(students) < 0.5)
    return pl.concat(steps)


def findings(answers):
    log = read_log(answers) if isinstance(answers, pl.DataFrame) else answers
    return study(log, (), FitOptions(), Workers()).findings


def without_lone(monkeypatch, rival):
    monkeypatch.setitem(causes.LONE_SDS, rival, 1e-3)


def test_a_topic_ability_is_no_prerequisite(monkeypatch):
    assert not findings(practise("blocks", topics=1.3)).supported
    answers = practise("random", topics=1.3, students=1500)
    found = findings(answers)
    assert not found.supported
    assert found.log_odds.max() < -1
    monkeypatch.setattr(causes, "TRAIT_SDS", causes.TRAIT_SDS[:1])
    monkeypatch.setattr(causes, "TWIN_VARIANCE", 1e9)
    without_lone(monkeypatch, sets.RESULTS)
    assert findings(answers).log_odds.max() > 0


def test_prerequisites_show_through_topics_and_bad_days():
    needs = {2: 0, 3: 1, 5: 2, 6: 3}
    courses = (
        practise("blocks", seed=seed, needs=needs, topics=0.5, days=0.7, students=1500) for seed in range(4)
    )
    found = [edge for answers in courses for edge in findings(answers).supported]
    assert set(found) <= {(first, second) for second, first in needs.items()}
    assert len(found) >= 4 * 3


def test_a_bad_day_is_put_down_to_the_day():
    def slope(log):
        return Model.without_edges(log, [Norms.of(log).shard(log)]).parameters.slopes[:2, ABILITY + 2].mean()

    steady, moody = (read_log(practise("random", days=days)) for days in (0, 1.3))
    assert slope(moody) > slope(steady) + 0.3
    assert not findings(practise("blocks", days=1.3, students=1500)).supported


def test_a_column_of_classes_takes_away_what_a_class_shares():
    log = read_log(practise("random", topics=1.3, class_size=35))
    in_classes = replace(log, student_classes={student: str(int(student) // 35) for student in log.students})
    same_topic = np.arange(0, KCS, 2), np.arange(1, KCS, 2)
    unknown, known = (findings(each).effects.effect[same_topic].mean() for each in (log, in_classes))
    assert abs(known) < unknown / 2


def test_links_that_run_both_ways_are_twins_and_not_edges(monkeypatch):
    answers = practise("random", same=[(0, 1), (2, 3)], transfer=[(4, 5)], students=1500)
    found = findings(answers)
    assert not found.supported
    assert found.twins == {(0, 1): "same skill", (2, 3): "same skill", (4, 5): "mutual"}
    monkeypatch.setattr(causes, "TWIN_VARIANCE", 1e9)
    assert findings(answers).supported


def test_mastery_that_carries_over_is_no_prerequisite(monkeypatch):
    answers = practise("blocks", same=[(0, 1), (2, 3), (4, 5)], students=1500)
    found = findings(answers)
    assert not found.supported
    assert set(found.twins) == {(0, 1), (2, 3), (4, 5)}
    without_lone(monkeypatch, sets.CARRY_OVER)
    assert not findings(answers).twins


def test_copies_of_students_are_no_evidence(monkeypatch):
    answers = practise("random", students=100)
    copies = pl.concat(answers.with_columns(pl.col("student") + 100 * copy) for copy in range(8))
    assert not findings(copies).supported
    error = np.median(findings(answers).effects.error)
    assert np.median(findings(copies).effects.error) > 0.7 * error
    monkeypatch.setattr(causes.EmpiricalNull, "of", lambda coefficient, error: causes.EmpiricalNull(1.0, 0.0))
    assert np.median(findings(copies).effects.error) < 0.5 * error
