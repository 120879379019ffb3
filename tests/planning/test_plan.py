"""The plan's tables, through the function and the command."""

from datetime import date

import polars as pl
import pytest

from kcgraph import KcgraphError
from kcgraph.api import plan as api
from kcgraph.api.plan import plan
from kcgraph.cli.main import main
from kcgraph.data.log import log_frame
from kcgraph.data.read import read_log
from kcgraph.kt.proficiency import ProficiencyTracer
from kcgraph.kt.tables import mastery_table
from kcgraph.kt.tracer import FitOptions
from kcgraph.planning.lesson import TABLES
from kcgraph.simulator.courses import simulate_course
from kcgraph.simulator.spec import CourseSpec
from tests.planning.classes import CHAIN, pupils, sat, twelve
from tests.runs.handmade import graph_of, guess, run_of, saved_run, supported


def members(result):
    """Each group's KC and pupils' numbers."""
    groups = result.groups.group_by("group", "kc", maintain_order=True).agg("student")
    return [(kc, sorted(int(one[-2:]) for one in students)) for _, kc, students in groups.rows()]


def edges_of(result):
    return {(edge.prerequisite, edge.dependent) for edge in result.graph.edges}


def test_the_root_cause_is_retaught_first_and_not_the_lowest_score():
    skills = plan(twelve(), map=CHAIN).skills
    assert skills.select("kc", "weak", "start_here").rows() == [
        ("Adding", 5, 5),
        ("Multiplying", 7, 2),
        ("Dividing", 8, 1),
        ("Counting", 0, 0),
    ]
    assert skills.select("held_back", "holds_back").row(0) == (5, ["Multiplying"])
    assert skills["waits_for"][2].to_list() == ["Multiplying"]


def test_groups_share_a_root_cause_and_are_split_evenly():
    assert members(plan(twelve(), map=CHAIN)) == [
        ("Adding", [1, 2]),
        ("Adding", [3, 4, 5]),
        ("Multiplying", [6, 7]),
        ("Dividing", [8]),
    ]
    assert members(plan(twelve(), map=CHAIN, group_size=5))[0] == ("Adding", [1, 2, 3, 4, 5])


def test_a_slip_says_what_to_do_next_and_which_questions_to_retry():
    steps = plan(twelve(), map=CHAIN).next_steps
    assert steps["action"].to_list() == ["practise"] * 8 + ["extend"] * 4
    assert steps.select("kc", "group", "helps_with").row(5) == ("Multiplying", 3, ["Dividing"])
    assert steps["retry"][5].to_list() == [f"Week 1: Week 1 Multiplying {question}" for question in range(3)]


def test_with_no_map_each_skill_stands_alone_and_the_plan_says_how_to_get_one():
    result = plan(twelve())
    assert (result.skills["kc"][0], edges_of(result)) == ("Dividing", set())
    assert "kcgraph draft" in result.summary()
    assert "kcgraph learn" in result.summary()


def test_an_unquizzed_prerequisite_is_unknown_and_is_tested_first():
    result = plan(twelve(), map=[*CHAIN, ("Place value", "Adding"), ("Dividing", "Fractions")])
    unquizzed = result.students.filter(kc="Place value")
    assert unquizzed.select("state", "answers").rows() == [("unknown", 0)] * 12
    assert result.test_first.select("student", "kc", "may_explain").rows() == [
        (student, "Place value", ["Adding"]) for student in pupils(*range(5))
    ]
    # Whoever has mastered Adding needs no test of what it builds on.
    assert result.next_steps.select("action", "kc").row(-1) == ("test", "Fractions")


def test_a_cause_is_found_across_a_skill_that_was_not_quizzed():
    result = plan(twelve().filter(pl.col("kc") != "Multiplying"), map=CHAIN)
    assert dict(result.skills.select("kc", "start_here").rows()) == {
        "Adding": 5,
        "Dividing": 3,
        "Counting": 0,
    }
    assert edges_of(result) == set(CHAIN)


def test_the_map_may_spell_skills_in_another_case():
    given = [("COUNTING", "adding"), ("number bonds", "adding"), ("Number Bonds", "multiplying")]
    assert edges_of(plan(twelve(), map=given)) == {
        ("Counting", "Adding"),
        ("Number Bonds", "Adding"),
        ("Number Bonds", "Multiplying"),
    }


def test_a_quizzed_skill_that_the_map_misspells_is_pointed_out():
    (warning,) = plan(twelve(), map=[*CHAIN[:2], ("Multiplying", "Divding")]).warnings
    assert "Dividing (is it the map's 'Divding'?)" in warning


def test_only_the_likely_edges_of_a_run_count(tmp_path):
    run = run_of(graph_of([supported("Adding", "Multiplying"), guess("Counting", "Dividing")]))
    run = saved_run(run, tmp_path)
    for given in (run, tmp_path, tmp_path / "edges.csv"):
        assert edges_of(plan(twelve(), map=given)) == {("Adding", "Multiplying")}


def test_an_unlikely_edge_makes_no_cycle():
    rows = [("Adding", "Dividing", 0.9), ("Dividing", "Adding", 0.2)]
    given = pl.DataFrame(rows, ["prerequisite", "dependent", "confidence"], orient="row")
    assert edges_of(plan(twelve(), map=given)) == {("Adding", "Dividing")}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"map": [*CHAIN, ("dividing", "adding")]}, "cycle.*'Dividing'"),
        ({"map": [("Verbs", "Tenses")]}, "none of the quizzes' skills"),
        ({"group_size": 0}, "--group-size"),
        ({"threshold": 80}, "--threshold"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(options, message, tmp_path):
    with pytest.raises(KcgraphError, match=message):
        plan(twelve(), tmp_path / "plan", **options)
    assert list(tmp_path.iterdir()) == []


def test_too_many_students_are_refused(monkeypatch):
    monkeypatch.setattr(api, "MAX_STUDENTS", 11)
    with pytest.raises(KcgraphError, match="12 students"):
        plan(twelve())


def test_classes_have_their_own_groups_and_their_own_latest_quiz():
    log = pl.concat([twelve(), sat("Week 2", pupils("3000", "3000"))])
    log = log.with_columns(
        Class=pl.when(pl.col("student") < "Pupil 03").then(pl.lit("8A")).otherwise(pl.lit("8B"))
    )
    result = plan(log, map=CHAIN, group_size=10)
    assert members(result)[:2] == [("Adding", [1, 2]), ("Adding", [3, 4, 5])]
    assert not result.next_steps["missed_latest"].any()


def test_only_changes_beyond_luck_are_reported():
    before = pupils("0333", "3333", "1333", "1111", "0333", "0333")
    after = pupils("3333", "3330", "3333", "3333", "-333")
    result = plan(pl.concat([sat("Week 1", before), sat("Week 2", after)]))
    assert result.changes.select("student", "kc", "change", "right_before", "right").rows() == [
        ("Pupil 01", "Counting", "improved", 0, 3),
        ("Pupil 04", None, "improved", 4, 12),
        ("Pupil 02", "Dividing", "slipped", 3, 0),
    ]
    assert result.next_steps.filter("missed_latest")["student"].to_list() == ["Pupil 06"]


def test_small_gains_add_up_over_a_class():
    result = plan(pl.concat([sat("Week 1", pupils(*["1333"] * 12)), sat("Week 2", pupils(*["2333"] * 12))]))
    assert result.changes.select("student", "kc", "change").rows() == [(None, "Counting", "improved")]


def test_questions_go_by_their_quiz_and_the_most_missed_come_first(tmp_path):
    for week, marks in ((9, "1,1\nb,1,0"), (10, "0,1\nb,0,1")):
        (tmp_path / f"Y8-Week {week} grades.csv").write_text(f"Name,Q1,Q2\na,{marks}\n")
    result = plan(tmp_path)
    assert result.questions.select("question", "missed", "quizzes_ago").rows()[:2] == [
        ("Week 10: Q1", 2, 0),
        ("Week 9: Q2", 1, 1),
    ]
    assert "no skills" in result.warnings[0]


def test_a_log_that_names_no_questions_has_none_to_go_over(tmp_path):
    result = plan(twelve().drop("item", "quiz"), tmp_path, map=CHAIN)
    assert (len(result.questions), result.next_steps["retry"].count()) == (0, 0)
    assert "do not name the questions" in (tmp_path / "class.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("late", "names"),
    [(0, ["5 Oct 2026", "12 Oct 2026"]), (1, ["Week of 5 Oct 2026", "Week of 12 Oct 2026"])],
    ids=["in class", "as homework"],
)
def test_dates_stand_for_quizzes(late, names):
    delay = pl.duration(days=late * (pl.col("student") < "Pupil 05"))
    weeks = (twelve().drop("quiz").with_columns(date=date(2026, 10, day) + delay) for day in (5, 12))
    assert plan(pl.concat(weeks)).history["quiz"].unique(maintain_order=True).to_list() == names


@pytest.mark.parametrize("seed", range(3))
def test_a_long_log_has_the_mastery_of_every_other_command_and_sound_groups(seed):
    course = simulate_course(CourseSpec(kcs=8, students=25, answers=40, multi_kc=0.2), seed)
    log = read_log(log_frame(course.log))
    result = plan(log, map=course.truth, group_size=3, threshold=0.7)
    tracer = ProficiencyTracer.fit(log, FitOptions(edges=dict.fromkeys(course.truth, 1.0)))
    columns = ("student", "kc", "state", "mastery", "answers")
    expected = set(mastery_table(tracer, log, 0.7).select(columns).rows())
    assert set(result.students.filter(pl.col("answers") > 0).select(columns).rows()) == expected
    assert set(result.history.filter(quizzes_ago=0).select(columns).rows()) == expected
    assert result.history["quiz"].n_unique() == 6
    weak = {(student, kc) for student, kc, state, *_ in expected if state == "weak"}
    assert sorted(result.groups["student"]) == sorted({student for student, _ in weak})
    assert result.groups["group"].value_counts()["count"].max() == 3
    for _, kc, student in result.groups.rows():
        assert (student, kc) in weak
        assert not any((student, first) in weak for first, second in course.truth if second == kc)


def test_the_command_writes_every_table_and_can_be_run_again(tmp_path, capsys):
    log, given, out = tmp_path / "log.csv", tmp_path / "map.csv", tmp_path / "plan"
    twelve().with_columns(pl.col("student").replace("Pupil 01", "=1+1")).write_csv(log)
    given.write_text("prerequisite,dependent\n" + "".join(f"{a},{b}\n" for a, b in CHAIN))
    written = []
    for _ in range(2):
        assert main(["plan", str(log), "--map", str(given), "--out", str(out)]) == 0
        written.append({path.name: path.read_text(encoding="utf-8") for path in out.glob("[!.]*")})
    assert written[0] == written[1]
    assert set(written[0]) == {"class.html", *(f"{name}.csv" for name in TABLES)}
    assert written[0]["students.csv"].startswith("student,kc,state,mastery,answers,")
    assert written[0]["groups.csv"].startswith("group,kc,student\n1,Adding,'=1+1\n")
    assert "Reteach first: Adding (5 students)" in capsys.readouterr().out


def test_groups_that_the_teacher_edited_are_not_lost(tmp_path):
    plan(twelve(), tmp_path)
    (tmp_path / "groups.csv").write_text("my own groups")
    with pytest.raises(KcgraphError, match="edited"):
        plan(twelve(), tmp_path)
