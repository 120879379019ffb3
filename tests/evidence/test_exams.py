"""In an exam, hierarchies are found, and abilities, topics, classes and twin labels are not taken for one."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import kcgraph
from benchmarks.exams import SMALL, iita, iita_edges
from kcgraph.arrays import logit, sigmoid
from kcgraph.data.build import build_log
from kcgraph.data.read import read_log
from kcgraph.evidence.answers.exams.evidence import exam_findings
from kcgraph.graphs.comparison import compare_edges
from kcgraph.graphs.dag import transitive_reduction
from kcgraph.graphs.edge_list import read_edges
from kcgraph.kt.tracer import FitOptions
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


def findings(log, forbidden=()):
    return exam_findings(log, forbidden, FitOptions())


def supported(log):
    return set(findings(log).supported)


def drawn(found, least=0.2):
    """The map that these findings give by themselves."""
    odds = found.log_odds
    pairs = np.argwhere((odds > logit(np.array(least))) & (odds > odds.T)).tolist()
    return set(transitive_reduction(len(odds), map(tuple, pairs)))


def named(log, pairs):
    return [(log.kcs[a], log.kcs[b]) for a, b in pairs]


@pytest.fixture(scope="module")
def log():
    return exam(*hierarchy())


def test_a_hierarchy_is_found_with_its_directions_and_effects(log):
    found = findings(log)
    assert set(found.supported) == drawn(found, 0.5) == TRUTH
    assert found.reason is None
    assert not found.twins
    effect, error = found.effects.effect, found.effects.error
    assert 1 < effect[0, 1] < 3.4
    assert effect[0, 1] > 2 * error[0, 1]
    assert effect[1, 5] < error[1, 5]


@pytest.mark.parametrize(
    "settings",
    [{"tags": MIXED}, {"tags": MIXED, "additive": True}, {"parts": 4}, {"missing": 0.3}],
    ids=["conjunctive items", "additive items", "partial credit", "missing cells"],
)
def test_other_kinds_of_exam_show_the_hierarchy_too(settings):
    edges = supported(exam(*hierarchy(), **settings))
    assert len(edges & TRUTH) >= 7
    assert len(edges - TRUTH) <= 1


def test_a_simulated_exam_of_thirty_kcs_is_recovered():
    course = simulate_course(CourseSpec(order="sitting"), seed=21)
    assert compare_edges(named(course.log, supported(course.log)), course.truth).f1 >= 0.8


def test_one_class_can_support_edges():
    quizzes = read_log(Path(__file__).parent / "quizzes" / "log.csv.gz", unordered=True)
    truth = read_edges(Path(__file__).parent / "quizzes" / "map.csv").pairs
    comparison = compare_edges(named(quizzes, supported(quizzes)), truth)
    assert comparison.found == comparison.shared >= 5


@pytest.mark.parametrize("slope", [0.0, 1.0, 2.5])
@pytest.mark.parametrize("tags", [SINGLE, MIXED], ids=["single", "co-tagged"])
def test_ability_and_shared_items_support_no_edge(slope, tags):
    assert not supported(exam(*hierarchy([[]] * 8, slope=slope), tags))


@pytest.mark.parametrize(("kcs", "topics", "own"), [(3, 1, 0), (8, 1, 0), (12, 4, 0), (12, 3, 0.5)])
def test_skills_that_come_by_degrees_are_drawn_but_neither_supported_nor_likely(kcs, topics, own):
    rng = np.random.default_rng(2)
    ability = rng.normal(size=(1500, 1))
    topic = (0.7 * ability + 0.7 * rng.normal(size=(1500, topics)))[:, np.arange(kcs) % topics]
    skill = 0.5 + 0.3 * (topic + own * rng.normal(size=topic.shape) + rng.normal(size=kcs))
    found = findings(exam(skill, ability, np.repeat(np.eye(kcs), 5, axis=0), additive=True))
    assert drawn(found)
    assert not found.supported
    assert not drawn(found, 0.5)


def test_topics_support_no_edge_where_skill_is_gradual_but_scores_have_two_peaks():
    spec = CourseSpec(order="sitting", kcs=12, mechanism="none", growth="gradual", topics=5)
    assert not supported(simulate_course(spec, seed=0).log)


def test_items_that_two_kcs_share_do_not_link_them():
    tags = np.vstack([np.repeat(np.eye(4), [3, 0, 3, 3], axis=0), [[1, 1, 0, 0]] * 8])
    assert not drawn(findings(exam(*hierarchy([[]] * 4), tags, additive=True)))


@pytest.mark.parametrize("strength", [1.5, 2.5])
def test_topics_that_raise_the_chance_of_mastery_support_no_edge(strength):
    rng = np.random.default_rng(3)
    ability, topic = rng.normal(size=(1500, 1)), rng.normal(size=(1500, 4))[:, np.arange(12) % 4]
    skill = rng.random(topic.shape) < sigmoid(0.7 * ability + strength * topic + rng.normal(size=12))
    found = findings(exam(skill, ability, np.repeat(np.eye(12), 4, axis=0)))
    assert not found.supported
    assert "topic" in found.reason


def test_classes_that_stopped_at_different_points_look_like_a_chain_unless_the_log_names_them():
    skill, ability = hierarchy([[]] * 8, students=1000)
    reached = np.arange(1000)[:, None] // 25 % 3
    skill[:, :2] = np.random.default_rng(5).random((1000, 2)) < np.where(reached > [0, 1], 0.95, 0.03)
    unnamed = exam(skill, ability)
    assert supported(unnamed) == {(0, 1)}
    assert not supported(replace(unnamed, student_classes={s: str(int(s) // 25) for s in unnamed.students}))


def test_naming_the_classes_keeps_a_true_hierarchy(log):
    assert supported(replace(log, student_classes={s: str(int(s) // 25) for s in log.students})) == TRUTH


def test_two_labels_for_one_skill_are_reported_as_that():
    skill, ability = hierarchy([[]] * 8)
    found = findings(exam(skill[:, [0, 0, 1, 1, 2, 3, 4, 5]], ability))
    assert found.twins == {(0, 1): "same skill", (2, 3): "same skill"}
    assert not found.supported


def test_a_kc_that_everyone_gets_right_is_no_prerequisite():
    easy = exam(*hierarchy([[]] * 4, slope=5), SINGLE[:20, :4])
    easy = replace(easy, correct=np.where(easy.tag_kc == 0, 1, easy.correct).astype(np.float32))
    assert not [pair for pair in drawn(findings(easy)) if 0 in pair]


def test_kcs_with_identical_columns_are_not_linked():
    skill, ability = hierarchy()
    edges = supported(exam(np.hstack([skill, skill[:, 6:7]]), ability, np.hstack([SINGLE, SINGLE[:, 6:7]])))
    assert not edges & {(6, 8), (8, 6)}
    assert len(edges & TRUTH) >= 7


def test_strong_and_weak_students_support_no_edge_when_every_item_has_two_kcs():
    strong = np.arange(400)[:, None] % 2 * 1.0
    tags = np.repeat(np.eye(5) + np.roll(np.eye(5), 1, 1), 6, axis=0)
    assert not supported(exam(np.tile(strong, 5), strong, tags))


def test_with_one_item_of_its_own_a_kc_gets_a_map_but_no_support():
    found = findings(exam(*hierarchy(), FEW_SINGLE))
    assert drawn(found) == TRUTH
    assert not found.supported
    assert "two questions" in found.reason


def test_a_forbidden_edge_does_not_come_back_reversed():
    found = findings(exam(*hierarchy([[], [0], *[[]] * 6])), forbidden=[(0, 1)])
    assert not drawn(found)


@pytest.mark.parametrize("seed", range(12))
def test_any_tiny_exam_gives_finite_findings(seed):
    rng = np.random.default_rng(seed)
    kcs, students = rng.integers(2, 5), rng.integers(2, 15)
    tags = np.repeat(np.eye(kcs), rng.integers(1, 4), axis=0)
    tags[:, 0] = np.maximum(tags[:, 0], seed % 3 == 0)
    tiny = exam(
        rng.random((students, kcs)) < 0.6, rng.normal(0, 9, (students, 1)), tags, missing=seed % 4 / 6
    )
    # The training students may have no answer on some KC.
    found = findings(replace(tiny, kcs=(*tiny.kcs, "unanswered")[: len(tiny.kcs) + seed % 2]))
    assert np.isfinite([found.log_odds, found.effects.effect]).all()
    assert (found.effects.error > 0).all()
    assert not found.supported


def test_the_order_of_rows_changes_nothing(log):
    order = np.lexsort((np.random.default_rng(0).random(len(log)), log.student))
    mixed = replace(log, item=log.item[order], correct=log.correct[order], tag_kc=log.tag_kc[order])
    np.testing.assert_allclose(findings(log).log_odds, findings(mixed).log_odds, atol=0.01)


def test_a_small_exam_with_one_item_a_kc_is_ordered_better_than_by_item_tree_analysis():
    lead = []
    for case in (generate(seed) for generate in SMALL.values() for seed in (0, 1)):
        found = findings(case.log)
        assert not found.supported
        maps = named(case.log, drawn(found)), iita_edges(case.log, "minimized")
        ours, theirs = (compare_edges(edges, case.truth).reachability.f1 for edges in maps)
        lead.append(ours - theirs)
    assert np.mean(lead) > 0.01


@pytest.mark.parametrize("form", ["original", "corrected", "minimized"])
def test_item_tree_analysis_recovers_an_order_from_its_knowledge_states(form):
    states = np.array([[0, 0, 0, 0], [1, 0, 0, 0], [1, 1, 0, 0], [1, 0, 1, 0], [1, 1, 1, 0], [1, 1, 1, 1]])
    order = iita(np.repeat(states, 20, axis=0) > 0, form)
    assert np.argwhere(order & ~np.eye(4, dtype=bool)).tolist() == [[0, 1], [0, 2], [0, 3], [1, 3], [2, 3]]


@pytest.mark.skipif(not DATA.exists(), reason="needs the benchmark data")
def test_ecpe_gives_the_published_hierarchy():
    run = kcgraph.learn(DATA / "ecpe/responses.csv", qmatrix=DATA / "ecpe/qmatrix.csv")
    assert set(run.graph.edges) == {("skill3", "skill2"), ("skill2", "skill1")}
