import networkx as nx
import numpy as np
import pytest

import kcgraph
from kcgraph.data.read import read_log
from kcgraph.simulator.courses import demo_course, simulate_course
from kcgraph.simulator.spec import CourseSpec


@pytest.mark.parametrize("order", ["random", "curriculum", "adaptive"])
def test_the_written_log_reads_back_as_the_course(order, tmp_path):
    settings = {
        "kcs": 12,
        "students": 40,
        "answers": 60,
        "order": order,
        "multi_kc": 0.3,
        "partial_credit": True,
    }
    kcgraph.simulate(tmp_path, seed=2, **settings)
    made, read = simulate_course(CourseSpec(**settings), 2).log, read_log(tmp_path / "log.csv")
    for field in ("student", "item", "correct", "tag_start", "tag_kc"):
        assert np.array_equal(getattr(made, field), getattr(read, field))


def test_the_truth_is_direct_and_its_ids_give_no_order_away():
    graph = nx.DiGraph(list(simulate_course(CourseSpec(kcs=100, students=1, answers=1)).truth))
    assert set(nx.transitive_reduction(graph).edges) == set(graph.edges)
    assert 0.35 < np.mean([a < b for a, b in graph.edges]) < 0.65


def test_a_gated_kc_is_rarely_mastered_without_its_prerequisite():
    course = simulate_course(CourseSpec(kcs=6, students=1000, answers=30))
    for edge in course.truth:
        before, after = (course.mastered[:, course.log.kcs.index(kc)] for kc in edge)
        assert after[~before].mean() < 0.6 * after[before].mean()


def test_in_the_demo_fewer_students_master_a_kc_than_its_prerequisite():
    course = demo_course()
    shares = dict(zip(course.log.kcs, course.mastered.mean(axis=0), strict=True))
    assert min(shares[first] - shares[second] for first, second in course.truth) > 0.03


def test_all_bad_settings_are_named_together():
    with pytest.raises(kcgraph.KcgraphError, match=r"kcs must be at least 2.*multi_kc must be from 0 to 1"):
        kcgraph.simulate(kcs=1, multi_kc=2)


@pytest.mark.parametrize("name", ["log.csv", "truth.csv"])
def test_a_simulation_replaces_another_but_not_a_real_file(tmp_path, name):
    for mechanism in ("none", "gated", "none"):
        kcgraph.simulate(tmp_path, students=3, mechanism=mechanism)
    (tmp_path / name).write_text("student,kc,correct\nana,Fractions,1\n")
    with pytest.raises(kcgraph.KcgraphError, match="would be lost"):
        kcgraph.simulate(tmp_path, students=3)
    assert "ana" in (tmp_path / name).read_text()
