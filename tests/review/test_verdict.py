"""The verdict on a proposed edge, and the students that would settle it."""

from pathlib import Path

import pytest

import kcgraph
from kcgraph.review.pairs import AnswerEvidence
from kcgraph.review.verdict import Reviewer, more_students
from tests.review.test_rates import planted, rates_of

QUIZZES = Path(__file__).parents[1] / "evidence" / "quizzes"


def finding(forward=0.0, backward=0.0, effect=0.0, students=300, twins=None):
    """With these log Bayes factors, and this true effect on the rates."""
    evidence = {
        (0, 1): AnswerEvidence(log_bayes_factor=forward),
        (1, 0): AnswerEvidence(log_bayes_factor=backward),
    }
    return Reviewer("abcdefgh", evidence, twins or {}, rates_of(planted(0, effect, students))).finding((0, 1))


@pytest.mark.parametrize(
    ("case", "verdict"),
    [
        ({"forward": 3.5}, "supported"),
        ({"forward": 2.5}, "cannot tell"),
        ({"forward": 3.5, "backward": 3.0}, "cannot tell"),
        ({"forward": 3.5, "students": 15}, "cannot tell"),
        ({"forward": 3.5, "twins": {(0, 1): "mutual"}}, "cannot tell"),
    ],
)
def test_a_proposed_edge_needs_odds_of_twenty_and_a_direction(case, verdict):
    assert finding(**case).verdict == verdict


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ({"effect": 0.3}, "go together beyond ability"),
        ({"students": 50}, "ability or chance could explain the gap"),
        ({"students": 5000}, "at equal ability, there is little or no gap"),
    ],
)
def test_the_reason_for_doubt_fits_the_rates_beside_it(case, words):
    doubted = finding(**case)
    assert doubted.gap > 0.05
    assert words in doubted.reason


def test_twice_the_error_takes_four_times_the_students():
    needed = [100 + more_students(AnswerEvidence(effect=1.5, error=error), 100) for error in (0.75, 1.5)]
    assert needed == pytest.approx([400, 1600], rel=0.35)


@pytest.mark.parametrize(
    "evidence",
    [AnswerEvidence(effect=0, error=0.1), AnswerEvidence(effect=2, error=0.1), AnswerEvidence()],
    ids=["no effect", "a plain link with another cause", "no data"],
)
def test_some_pairs_are_beyond_any_realistic_number_of_students(evidence):
    assert more_students(evidence, 1000) is None


def test_the_dates_of_quizzes_take_no_evidence_away():
    dated, undated = (
        len(
            kcgraph.audit(QUIZZES / "log.csv.gz", QUIZZES / "map.csv", unordered=flag).edges.filter(
                verdict="supported"
            )
        )
        for flag in (False, True)
    )
    assert dated >= undated >= 6


def test_a_large_course_with_no_prerequisites_confirms_hardly_any_edge():
    log = kcgraph.simulate(kcs=300, students=60, answers=600, mechanism="none").log
    kcs = sorted(log["kc"].unique())
    audited = kcgraph.audit(log, [(first, second) for first in kcs[3:] for second in kcs[:3]])
    assert len(audited.edges.filter(verdict="supported")) <= 3
