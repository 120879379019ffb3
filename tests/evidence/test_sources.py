"""Pathways and names score what they should, and nothing that only looks like it."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

from kcgraph.data.build import build_log
from kcgraph.evidence import pair_sums
from kcgraph.evidence.names import name_features
from kcgraph.evidence.source import fitted_defaults
from kcgraph.simulator.courses import simulate_course
from kcgraph.simulator.spec import CourseSpec
from tests.evidence.handmade import loss_of, mapped

TAUGHT = [3, 0, 5, 1, 4, 2]
CHAIN = set(pairwise(TAUGHT))


def log_of(paths, *, step=1.0, ordered=True, items=1):
    """One list of KCs, or of tuples of KCs, for each student. Answers are ``step`` seconds apart."""
    rng = np.random.default_rng(0)
    rows = [
        (
            str(student),
            f"{kcs}/{rng.integers(items)}",
            "~~".join(f"k{k:02d}" for k in np.ravel(kcs)),
            n * step,
        )
        for student, path in enumerate(paths)
        for n, kcs in enumerate(path)
    ]
    frame = pl.DataFrame(rows, schema=["student", "item", "kc", "time"], orient="row")
    return build_log(frame.with_columns(correct=rng.integers(2, size=len(rows)) * 1.0), ordered=ordered)


def pairs(log):
    return set(mapped(loss_of(log)))


def test_a_timetable_suggests_its_steps_as_guesses():
    loss = loss_of(log_of([np.repeat(TAUGHT, 4)] * 40, items=3))
    assert set(mapped(loss)) == CHAIN
    assert loss.chance.max() < 0.5


def test_review_of_earlier_kcs_does_not_hide_a_curriculum_that_has_no_time():
    rng = np.random.default_rng(0)
    paths = [[kc for n in range(6) for kc in (TAUGHT[n], rng.choice(TAUGHT[: n + 1]))] for _ in range(60)]
    chance = loss_of(replace(log_of(paths, items=3), time=None)).chance
    assert {(int(chance[:, kc].argmax()), kc) for kc in TAUGHT[1:]} == CHAIN


def test_a_curriculum_is_found_when_students_join_it_anywhere():
    paths = [np.repeat(np.arange(start, start + 5) % 12, 3) for start in range(12)] * 20
    edges = pairs(log_of(paths, items=3))
    assert len(edges) == 11
    assert edges < {(kc, (kc + 1) % 12) for kc in range(12)}


def test_a_file_sorted_by_a_hidden_key_is_no_curriculum():
    assert pairs(replace(log_of([np.repeat(TAUGHT, 4)] * 40, items=3), time=None)) == set()


def test_one_sequence_of_items_is_an_exam_within_a_day_and_a_course_over_weeks():
    assert pairs(log_of([TAUGHT] * 40, step=60)) == set()
    assert pairs(log_of([TAUGHT] * 40, step=7 * 86_400)) == CHAIN


def test_an_exam_is_no_curriculum_when_some_students_skip_ahead():
    log = simulate_course(CourseSpec(kcs=6, students=200, order="sitting"), seed=0).log
    place = log.tag_kc + np.random.default_rng(0).normal(0, 0.5, len(log))
    order = np.lexsort((place, log.student))
    assert pairs(replace(log, item=log.item[order], tag_kc=log.tag_kc[order], ordered=True)) == set()


def test_answers_with_one_time_have_no_order():
    log = log_of([np.repeat(TAUGHT, 4)] * 40, items=3)
    assert pairs(replace(log, time=np.zeros(len(log)))) == set()


@pytest.mark.parametrize("ordered", [True, False])
def test_random_practice_suggests_nothing_though_kcs_and_students_differ_in_how_much(ordered):
    rng = np.random.default_rng(0)
    popularity = 1 / np.arange(1, 13) ** 1.3
    lengths = 2 + rng.lognormal(2.3, 1.1, 1500).astype(int)
    paths = [rng.choice(12, length, p=popularity / popularity.sum()) for length in lengths]
    assert pairs(log_of(paths, ordered=ordered, items=3)) == set()


@pytest.mark.parametrize("ordered", [True, False])
def test_co_tagged_kcs_suggest_nothing(ordered):
    rng = np.random.default_rng(0)
    kinds = [0, (0, 1), (0, 1), 2, (2, 3), (2, 3), 4, 5]
    paths = [[kinds[n] for n in rng.integers(8, size=4)] for _ in range(1500)]
    assert pairs(log_of(paths, ordered=ordered, items=3)) == set()


@pytest.mark.parametrize("ordered", [True, False])
def test_kcs_that_unlock_others_are_suggested(ordered):
    rng = np.random.default_rng(0)
    children = {0: [1, 2, 3], 1: [4, 5], 2: [6], 3: [7, 8], 6: [9], 7: [10, 11]}

    def walk(kc):
        opened = [child for child in rng.permutation(children.get(kc, [])) if rng.random() < 0.6]
        return [kc, kc, *(later for child in opened for later in walk(child))]

    truth = {(kc, child) for kc, own in children.items() for child in own}
    loss = loss_of(log_of([walk(0) for _ in range(1500)], ordered=ordered, items=3))
    assert len(truth & set(sorted(mapped(loss), key=lambda edge: -loss.chance[edge])[:8])) >= 7


@pytest.mark.parametrize("sparse", [False, True])
def test_pair_sums_equal_the_product_of_the_whole_table(sparse, monkeypatch):
    monkeypatch.setattr(pair_sums, "_CHEAP", -np.inf if sparse else np.inf)
    monkeypatch.setattr(pair_sums, "_BLOCK_CELLS", 64)
    rng = np.random.default_rng(0)
    table = rng.normal(size=(50, 7)) * (rng.random((50, 7)) < 0.4)
    student, kc = np.nonzero(table)
    np.testing.assert_allclose(
        pair_sums.pair_sums(student, kc, table[student, kc], 7), table.T @ table, atol=1e-4
    )


def name_chances(*names):
    return name_features(names).scores(fitted_defaults()).chance()


OTHERS = ("Rounding", "Probability", "Symmetry", "Histograms", "Decimals", "Bearings", "Volume", "Surds")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Fractions", "Adding fractions"),
        ("equations_1", "equations_2"),
        ("Equations 2", "Equations 10"),
        ("solveEquations", "solve_equations_2"),
        ("Дроби", "Сложение дроби"),
        ("分数", "分数的加法"),
        ("भिन्न", "भिन्न का जोड़"),
    ],
)
def test_a_name_leads_to_one_that_extends_it_in_any_language(first, second):
    chance = name_chances(second, first, *OTHERS)
    assert np.unravel_index(chance.argmax(), chance.shape) == (1, 0)


def test_a_series_links_neighbours_only():
    chance = name_chances("Angles 1", "Angles 2", "Angles 3", *OTHERS)
    assert min(chance[0, 1], chance[1, 2]) > chance[0, 2]


@pytest.mark.parametrize("pattern", ["k{:02d}", "Skill {}", "{}", "Q{}", "6.RP.A.{}"])
def test_ids_say_nothing(pattern):
    assert name_features([pattern.format(number) for number in range(8)]) is None
