"""In one sitting, hierarchies are found, and abilities, topics and shared items are not taken for one."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import kcgraph
from kcgraph.arrays import sigmoid
from kcgraph.data.build import build_log
from kcgraph.evidence.answers.exams.scores import sitting_evidence
from kcgraph.graphs.comparison import compare_edges
from kcgraph.graphs.constraints import Constraints
from kcgraph.graphs.dag import transitive_reduction
from kcgraph.kt import sitting_cells
from kcgraph.kt.sitting import SittingTracer
from kcgraph.kt.steps import mastery_table
from kcgraph.kt.tracer import FitOptions
from kcgraph.optimizer.search import TableSearch
from kcgraph.optimizer.table import LossTable
from kcgraph.simulator.courses import simulate_course
from kcgraph.simulator.spec import CourseSpec

DATA = Path(__file__).parents[3] / "shared" / "data"
PARENTS = [[], [0], [0], [1], [1, 2], [2], [4], [3, 5]]
TRUTH = {(parent, kc) for kc, parents in enumerate(PARENTS) for parent in parents}
SINGLE = np.repeat(np.eye(8), 5, axis=0)
MIXED = np.vstack([np.repeat(np.eye(8), 3, axis=0), *[np.eye(8) + np.roll(np.eye(8), n, 1) for n in (1, 3)]])
FEW_SINGLE = np.vstack([np.eye(8), *[np.eye(8) + np.roll(np.eye(8), n, 1) for n in (1, 2, 3)]])


def exam(skill, ability, tags=SINGLE, *, additive=False, parts=1, missing=0.0):
    """Every student on every item. ``skill`` is (students, KCs) and ``tags`` (items, KCs)."""
    rng = np.random.default_rng(1)
    ready = skill @ tags.T / tags.sum(axis=1)
    ready = ready if additive else ready == 1
    chance = sigmoid(3.4 * ready - 1.5 + 0.4 * ability + rng.normal(0, 0.4, len(tags)))
    student, item = np.nonzero(rng.random(chance.shape) >= missing)
    names = np.array(["~~".join(f"k{kc:02d}" for kc in np.flatnonzero(row)) for row in tags])
    correct = rng.binomial(parts, chance[student, item]) / parts
    columns = {"student": student.astype(str), "item": item.astype(str), "kc": names[item]}
    return build_log(pl.DataFrame({**columns, "correct": correct}), ordered=False)


def hierarchy(parents=PARENTS, students=1500, slope=0.7):
    rng = np.random.default_rng(0)
    ability = rng.normal(size=(students, 1))
    skill = rng.random((students, len(parents))) < sigmoid(1.1 + slope * ability)
    for kc, own in enumerate(parents):
        skill[:, kc] &= skill[:, own].all(axis=1) | (rng.random(students) < 0.03)
    return skill, ability


def evidence_of(log, **question):
    return sitting_evidence(log, Constraints(**question), FitOptions())


def best_edges(evidence, required, seed):
    return TableSearch(LossTable(evidence.candidates, evidence.loss(), tuple(required)), seed).run().edges


def found(log):
    return set(transitive_reduction(len(log.kcs), best_edges(evidence_of(log), [], 0)))


@pytest.fixture(scope="module")
def log():
    return exam(*hierarchy())


def test_a_hierarchy_is_found_with_its_directions(log):
    assert found(log) == TRUTH


@pytest.mark.parametrize(
    "settings",
    [
        {"tags": MIXED},
        {"tags": MIXED, "additive": True},
        {"tags": FEW_SINGLE},
        {"parts": 4},
        {"missing": 0.3},
    ],
    ids=["conjunctive items", "additive items", "one single-KC item each", "partial credit", "missing cells"],
)
def test_other_kinds_of_exam_show_the_hierarchy_too(settings):
    edges = found(exam(*hierarchy(), **settings))
    assert len(edges & TRUTH) >= 7
    assert len(edges - TRUTH) <= 1


def test_a_simulated_exam_of_thirty_kcs_is_recovered():
    course = simulate_course(CourseSpec(order="sitting"), seed=21)
    edges = [(course.log.kcs[a], course.log.kcs[b]) for a, b in found(course.log)]
    assert compare_edges(edges, course.truth).f1 >= 0.8


@pytest.mark.parametrize("slope", [0.0, 1.0, 2.5])
@pytest.mark.parametrize("tags", [SINGLE, MIXED], ids=["single", "co-tagged"])
def test_ability_and_shared_items_give_no_edge(slope, tags):
    assert found(exam(*hierarchy([[]] * 8, slope=slope), tags)) == set()


@pytest.mark.parametrize(
    ("kcs", "topics", "own"), [(3, 1, 0), (8, 1, 0), (12, 4, 0), (12, 3, 0.5), (8, 4, 0)]
)
def test_one_or_several_correlated_abilities_give_no_edge(kcs, topics, own):
    rng = np.random.default_rng(2)
    ability = rng.normal(size=(1500, 1))
    topic = (0.7 * ability + 0.7 * rng.normal(size=(1500, topics)))[:, np.arange(kcs) % topics]
    skill = 0.5 + 0.3 * (topic + own * rng.normal(size=topic.shape) + rng.normal(size=kcs))
    assert found(exam(skill, ability, np.repeat(np.eye(kcs), 5, axis=0), additive=True)) == set()


def test_strong_and_weak_students_give_no_edge_when_every_item_has_two_kcs():
    strong = np.arange(400)[:, None] % 2 * 1.0
    tags = np.repeat(np.eye(5) + np.roll(np.eye(5), 1, 1), 6, axis=0)
    assert found(exam(np.tile(strong, 5), strong, tags)) == set()


def test_kcs_with_identical_columns_are_not_linked():
    skill, ability = hierarchy()
    twinned = exam(np.hstack([skill, skill[:, 6:7]]), ability, np.hstack([SINGLE, SINGLE[:, 6:7]]))
    edges = found(twinned)
    assert not edges & {(6, 8), (8, 6)}
    assert len(edges & TRUTH) >= 7


def test_one_answer_for_each_kc_supports_nothing_and_says_why():
    single = exam(*hierarchy(), np.eye(8))
    evidence = sitting_evidence(single, Constraints(include=((0, 1),)), FitOptions())
    assert not evidence.gain.any()
    assert evidence.candidates[1].tolist() == [0]
    assert "several answers" in evidence.refusal


def test_the_question_decides_what_is_a_candidate(log):
    evidence = evidence_of(log, required=((1, 4),), forbidden=((0, 2),), include=((7, 0), (0, 2)))
    assert 1 not in evidence.candidates[4]
    assert 0 not in evidence.candidates[2]
    assert 7 in evidence.candidates[0]
    assert (2, 4) in best_edges(evidence, [(1, 4)], 0)


def test_gains_are_beyond_the_required_prerequisites(log):
    def gain_of_grandparent(**question):
        evidence = evidence_of(log, include=((0, 3),), **question)
        return evidence.gain[3, 1 << evidence.candidates[3].tolist().index(0)]

    assert gain_of_grandparent(required=((1, 3),)) < gain_of_grandparent() / 4


def test_the_order_of_rows_changes_neither_evidence_nor_mastery():
    first = exam(*hierarchy(students=400), MIXED)
    order = np.lexsort((np.random.default_rng(0).random(len(first)), first.student))
    tags = np.concatenate([np.arange(*first.tag_start[a : a + 2]) for a in order])
    starts = np.append(0, np.cumsum(np.diff(first.tag_start)[order]))
    second = replace(
        first,
        item=first.item[order],
        correct=first.correct[order],
        tag_start=starts,
        tag_kc=first.tag_kc[tags],
    )
    one, other = evidence_of(first), evidence_of(second)
    assert one.gain.any()
    np.testing.assert_array_equal(one.candidates, other.candidates)
    np.testing.assert_allclose(one.gain, other.gain, atol=1e-3)
    tables = [mastery_table(x, SittingTracer.fit(x, FitOptions()).trace(x)) for x in (first, second)]
    np.testing.assert_allclose(tables[0]["mastery"], tables[1]["mastery"], atol=2e-4)


def test_mastery_matches_the_hidden_state():
    course = simulate_course(CourseSpec(kcs=10, students=500, order="sitting", multi_kc=0.3), seed=1)
    table = mastery_table(course.log, SittingTracer.fit(course.log, FitOptions()).trace(course.log))
    truth = course.mastered.ravel()
    accuracy, by_rate = (
        ((table[name] >= 0.5).to_numpy() == truth).mean() for name in ("mastery", "success_rate")
    )
    assert accuracy > max(0.88, by_rate)


def test_a_sample_keeps_every_student_of_a_rare_kc(log, monkeypatch):
    monkeypatch.setattr(sitting_cells, "AMPLE_STUDENTS_PER_KC", 200)
    rare = log.of_answers((log.tag_kc != 7) | (log.student < 50))
    sample = sitting_cells.SittingCells.of(rare).sample(seed=0)
    assert len(sample.of_kc(7)) == 50
    assert 200 <= len(sample.log.students) <= 250


@pytest.mark.skipif(not DATA.exists(), reason="needs the benchmark data")
def test_ecpe_gives_the_published_hierarchy():
    run = kcgraph.learn(DATA / "ecpe/responses.csv", qmatrix=DATA / "ecpe/qmatrix.csv")
    assert set(run.graph.edges) == {("skill3", "skill2"), ("skill2", "skill1")}
