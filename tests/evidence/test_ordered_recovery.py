"""Planted graphs are found, and what merely looks like a prerequisite is not."""

from dataclasses import replace
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest

from kcgraph.data.read import read_log
from kcgraph.evidence.answers.study import study
from kcgraph.graphs.comparison import compare_edges
from kcgraph.kt.tracer import FitOptions
from kcgraph.simulator.courses import demo_course, simulate_course
from kcgraph.simulator.spec import CourseSpec
from kcgraph.workers import Workers

SMALL = CourseSpec(kcs=10, students=1800, answers=100)


def supported(log):
    return [(log.kcs[a], log.kcs[b]) for a, b in study(log, (), FitOptions(), Workers()).findings.supported]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"mechanism": "weakest", "growth": "gradual"},
        {"order": "curriculum", "multi_kc": 0.3},
        {"order": "adaptive", "forgetting": 0.05},
        {"partial_credit": True},
        {"learning_rate": 0.1, "students": 4000},
        {"order": "curriculum", "answers": 40, "students": 4000},
    ],
    ids=str,
)
def test_a_planted_graph_is_found(settings):
    course = simulate_course(replace(SMALL, **settings), seed=5)
    assert compare_edges(supported(course.log), course.truth).f1 >= 0.8


@pytest.mark.parametrize(
    "settings",
    [
        {"order": "curriculum", "growth": "gradual"},
        {"order": "adaptive"},
        {"multi_kc": 0.7},
        {"order": "curriculum", "forgetting": 0.1, "partial_credit": True},
    ],
    ids=str,
)
def test_ability_order_and_shared_items_are_not_prerequisites(settings):
    assert supported(simulate_course(replace(SMALL, mechanism="none", **settings), seed=5).log) == []


def test_random_results_give_no_edge():
    log = simulate_course(SMALL).log
    assert supported(replace(log, correct=np.random.default_rng(0).permutation(log.correct))) == []


def test_a_hub_keeps_its_prerequisites_though_its_descendants_predict_it_better():
    hub = {"Subtraction", "Multiplication"}
    assert {first for first, second in supported(demo_course().log) if second == "Division"} == hub


@pytest.mark.parametrize("order", ["random", "curriculum"])
def test_a_kc_that_everyone_gets_right_has_no_edge(order):
    log = simulate_course(replace(SMALL, order=order, students=600), seed=5).log
    for kc in (0, 4):
        easy = replace(log, correct=np.maximum(log.correct, log.tag_kc == kc))
        assert supported(easy)
        assert not [edge for edge in supported(easy) if log.kcs[kc] in edge]


def test_forbidding_most_pairs_leaves_the_others_their_evidence():
    course = simulate_course(CourseSpec(kcs=6, students=300, answers=48, multi_kc=0.3), seed=1)
    allowed = {(0, 1), (2, 3)}
    forbidden = set(permutations(range(6), 2)) - allowed
    assert set(study(course.log, forbidden, FitOptions(), Workers()).findings.supported) == allowed


def test_dates_take_no_evidence_from_a_series_of_quizzes():
    log = read_log(Path(__file__).parent / "quizzes/log.csv.gz")
    assert log.ordered
    assert set(supported(log)) >= set(supported(replace(log, ordered=False))) != set()


def test_the_head_start_that_an_ancestor_gives_makes_no_twins():
    log = simulate_course(CourseSpec(learning_rate=0.15), seed=108).log
    assert not study(log, (), FitOptions(), Workers()).findings.twins


def test_a_small_class_does_not_confirm_its_own_flukes():
    courses = [simulate_course(CourseSpec(kcs=12, students=30, answers=120), seed) for seed in range(10)]
    assert sum(len(set(supported(course.log)) - set(course.truth)) for course in courses) <= 1
