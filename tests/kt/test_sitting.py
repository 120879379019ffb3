"""The tracer of answers that have no order."""

from dataclasses import replace

import numpy as np

from kcgraph.kt import sitting_model
from kcgraph.kt.sitting import SittingTracer
from kcgraph.kt.tracer import FitOptions
from kcgraph.simulator.courses import simulate_course
from kcgraph.simulator.spec import CourseSpec

EXAM = CourseSpec(kcs=10, students=500, order="sitting")


def final_mastery(log):
    table = np.zeros((len(log.students), len(log.kcs)))
    table[log.student[log.tag_answer], log.tag_kc] = SittingTracer.fit(log, FitOptions()).trace(log).after
    return table


def test_mastery_matches_the_hidden_state_better_than_the_share_right():
    course = simulate_course(replace(EXAM, multi_kc=0.3), seed=1)
    log, balance = course.log, np.zeros(course.mastered.shape)
    np.add.at(balance, (log.student[log.tag_answer], log.tag_kc), log.correct[log.tag_answer] - 0.5)
    accuracy = ((final_mastery(log) >= 0.5) == course.mastered).mean()
    assert accuracy > max(0.88, ((balance >= 0) == course.mastered).mean())


def test_the_order_of_rows_does_not_change_mastery():
    log = simulate_course(EXAM, seed=1).log
    order = np.lexsort((log.item, log.student))
    by_item = replace(log, item=log.item[order], correct=log.correct[order], tag_kc=log.tag_kc[order])
    np.testing.assert_allclose(final_mastery(log), final_mastery(by_item), atol=2e-4)


def test_a_sample_keeps_every_student_of_a_rare_kc(monkeypatch):
    monkeypatch.setattr(sitting_model, "AMPLE_STUDENTS_PER_KC", 200)
    log = simulate_course(EXAM, seed=1).log
    rare = log.of_answers((log.tag_kc != 7) | (log.student < 50))
    sample = sitting_model.SittingCells.of(rare).sample(seed=0)
    assert len(sample.of_kc(7)) == 50
    assert 200 <= len(sample.log.students) <= 250
