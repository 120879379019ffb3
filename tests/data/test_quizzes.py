"""A series of quizzes, as schools keep it."""

import pytest

import kcgraph
from kcgraph.data.read import read_log
from kcgraph.errors import KcgraphError

FIRST = "Name,Class,Q1,Q2,Total\nAna Li,8A,1,0,1\nBo Ng,8B,abs,abs,\n"
SECOND = "Name,Class,Q1,Q2,Total\nBo Ng,8B,1,1,2\nAna Li,8A,0,0.5,0.5\n"
TAGS = "Quiz,Question,Skill\n{0},Q1,Sums\n{0},Q2,Halves\n{1},Q1,Angles\n{1},Q2,Halves\n"
EXPECTED = [
    ("Ana Li", 0, "Halves", 0),
    ("Ana Li", 0, "Sums", 1),
    ("Ana Li", 1, "Angles", 0),
    ("Ana Li", 1, "Halves", 0.5),
    ("Bo Ng", 1, "Angles", 1),
    ("Bo Ng", 1, "Halves", 1),
]


@pytest.fixture
def sittings(listing):
    """(student, the place of its time, KCs, result) for each answer of an ordered log."""

    def answers(log):
        assert log.ordered
        places = [sorted(set(log.time)).index(time) for time in log.time]
        return sorted(
            (who, at, kcs, mark) for (who, _, kcs, mark), at in zip(listing(log), places, strict=True)
        )

    return answers


@pytest.mark.parametrize(
    ("first", "second", "dated"),
    [
        ("week2", "week10", False),
        ("Y8 Week 2 (sums)", "Y8 Week 10 (angles)", False),
        ("2 sums", "10 angles", False),
        ("sums 2026-09-30", "angles 2026-10-01", True),
        ("quiz 30.09.2026", "quiz 01.10.2026", True),
        ("sums_20260930", "angles_20261001", True),
        ("pre", "post", False),
        ("28 Sept", "5 Oct", False),
    ],
)
def test_each_file_is_a_quiz_with_its_own_first_question(write, tmp_path, sittings, first, second, dated):
    write(FIRST, f"term/{first}.csv"), write(SECOND, f"term/{second}.csv")
    log = read_log(tmp_path / "term", qmatrix=write(TAGS.format(first, second), "term/tags.csv"))
    assert (sittings(log), log.dated) == (EXPECTED, dated)
    assert log.item_quizzes[f"{second}: Q1"] == second
    assert log.student_classes == {"Ana Li": "8A", "Bo Ng": "8B"}
    assert not any(name in " ".join(log.reading.notes) for name in ("Ana", "Bo ", "tags.csv"))


@pytest.mark.parametrize(
    "tags",
    [
        TAGS.format("Week 2", "Week 10"),
        TAGS.format("2", "10").replace("Q1", "1").replace("Q2", "2"),
        "Test,Q,Topic\nweek02,Question 1,Sums\n,Question 2,Halves\nweek10,Question 1,Angles\n"
        ",Question 2,Halves\n",
        "item,kc\n8A week2: Q1,Sums\n8A week2: Q2,Halves\n8A week10: Q1,Angles\n8A week10: Q2,Halves\n",
        "Quiz,Question,Sums,Halves,Angles\nweek2,Q1,x,,\nweek2,Q2,,x,\nweek10,Q1,,,x\nweek10,Q2,,x,\n",
    ],
)
def test_a_tag_sheet_may_name_the_quizzes_loosely_and_serves_one_or_all(write, sittings, tags):
    paths, qmatrix = [write(SECOND, "8A week10.csv"), write(FIRST, "8A week2.csv")], write(tags, "tags.csv")
    every, one = read_log(paths, qmatrix=qmatrix), read_log(paths[0], qmatrix=qmatrix)
    assert sittings(every) == EXPECTED
    assert (one.kcs, one.ordered) == (("Angles", "Halves"), False)
    assert set(one.items) < set(every.items)


def test_tabs_are_quizzes_and_one_of_them_may_hold_the_tags(workbook, sittings, notes):
    others = {"Summary": "Name,Quiz 1,Quiz 2\nAna Li,1,0.5\n", "Pupils": "Name,Class\nAna Li,8A\n"}
    path = workbook({"Sums": FIRST, "Angles": SECOND, "Tags": TAGS.format("Sums", "Angles"), **others})
    for log in (read_log(path), read_log(path, qmatrix=path)):
        assert sittings(log) == EXPECTED
        assert "were not read: 'Summary', 'Pupils'" in notes(log)


def test_tags_may_have_a_tab_for_each_quiz(workbook, write, sittings):
    tags = workbook({"a": "Question,Skill\nQ1,Sums\nQ2,Halves", "b": "Question,Skill\nQ1,Angles\nQ2,Halves"})
    assert sittings(read_log([write(FIRST, "a.csv"), write(SECOND, "b.csv")], qmatrix=tags)) == EXPECTED


ONE_TABLE = {
    "a row for each answer": "Pupil,Class,Quiz,Question,Mark\nBo Ng,8B,week10,Q1,1\nBo Ng,8B,week10,Q2,1\n"
    "Ana Li,8A,week10,Q1,0\nAna Li,8A,week10,Q2,0.5\nAna Li,8A,week2,Q1,1\nAna Li,8A,week2,Q2,0\n",
    "a row for each sitting": "Name,Quiz,Q1,Q2\nBo Ng,week10,1,1\nAna Li,week10,0,0.5\nAna Li,week2,1,0\n",
    "side by side": ",week2,,week10,\nName,Q1,Q2,Q1,Q2\nAna Li,1,0,0,0.5\nBo Ng,,,1,1\n",
    "side by side with dates": "Quiz,week10,week10,week2,week2\nDate,2026-11-02,,2026-09-14,\n"
    "Name,Q1,Q2,Q1,Q2\nAna Li,0,0.5,1,0\nBo Ng,1,1,,\n",
}


@pytest.mark.parametrize("table", ONE_TABLE.values(), ids=ONE_TABLE)
def test_one_table_may_hold_the_series(write, sittings, table):
    qmatrix = write(TAGS.format("week2", "week10"), "tags.csv")
    assert sittings(read_log(write(table), qmatrix=qmatrix)) == EXPECTED
    assert len(read_log(write(table)).items) == 4


def test_long_files_with_their_own_question_one_are_quizzes_but_parts_of_one_log_are_not(write):
    rows = "student,item,kc,correct\nana,Q1,{},1\nana,Q2,halves,0\n"
    quizzes = read_log([write(rows.format("angles"), "w10.csv"), write(rows.format("sums"), "w2.csv")])
    assert [quizzes.item_quizzes[quizzes.items[item]] for item in quizzes.item] == ["w2", "w2", "w10", "w10"]
    assert read_log([write(rows.format("sums"), name) for name in ("a.csv", "b.csv")]).items == ("Q1", "Q2")


def test_dates_beat_names_wherever_they_stand(write, sittings):
    def dated(sheet, day):
        return sheet.replace("Class", "Date").replace("8A", day).replace("8B", day)

    tags = TAGS.format("q2", "q1")
    with_dates = (
        tags.replace("Quiz,", "Quiz,Date,").replace("q2,", "q2,3/9/26,").replace("q1,", "q1,14/9/26,")
    )
    for first, second, qmatrix in (
        (dated(FIRST, "03/09/2026"), dated(SECOND, "14/09/2026"), tags),
        ("Sat on 3 September 2026\n" + FIRST, "Date:,14/09/2026\n" + SECOND, tags),
        (FIRST, SECOND, with_dates),
    ):
        log = read_log([write(second, "q1.csv"), write(first, "q2.csv")], qmatrix=write(qmatrix, "tags.csv"))
        assert (sittings(log), log.time.max() - log.time.min(), log.dated) == (EXPECTED, 11 * 86400, True)


def test_an_order_that_only_the_alphabet_gives_is_asked_for(write, tmp_path):
    write(FIRST, "term/pre.csv"), write(SECOND, "term/post.csv")
    with pytest.raises(KcgraphError, match="names do not show their order"):
        read_log(tmp_path / "term")
    assert not read_log(tmp_path / "term", unordered=True).ordered


def test_one_test_in_two_classes_has_one_set_of_items(write):
    log = read_log([write("Name,Q1,Q2\nAna,1,0\n", "8A.csv"), write("Name,Q1,Q2\nBo,0,1\n", "8B.csv")])
    assert (log.items, log.student_classes, log.ordered) == (("Q1", "Q2"), {"Ana": "8A", "Bo": "8B"}, False)


def test_tags_with_no_quiz_serve_only_the_same_test_sat_again(write, notes):
    paths, qmatrix = [write(FIRST, "1.csv"), write(SECOND, "2.csv")], write("item,kc\nQ1,a\nQ2,b\n", "q.csv")
    assert "the same test, sat again" in notes(read_log(paths, qmatrix=qmatrix))
    with pytest.raises(KcgraphError, match="add a Quiz column"):
        read_log([*paths, write("Name,Q1,Q2,Q3\nAna Li,1,1,0\n", "3.csv")], qmatrix=qmatrix)


def test_the_template_of_a_series_serves_it(write, tmp_path):
    paths = [write(FIRST, "quiz1.csv"), write(SECOND, "quiz2.csv")]
    kcgraph.check(paths, template=tmp_path / "q.csv")
    filled = (
        (tmp_path / "q.csv").read_text(encoding="utf-8").replace("1,\n", "1,a\n").replace("2,\n", "2,b\n")
    )
    assert kcgraph.check(paths, qmatrix=write(filled, "q.csv")).answers == 6


def test_a_tag_sheet_may_give_full_marks_and_text(write, listing):
    qmatrix = write("Question,Question text,Marks,Skill\nQ1,Add up,4,Sums\nQ2,Halve,2,Halves\n", "q.csv")
    log = read_log(write("Name,Q1,Q2,Effort\nAna,3,1,5\n"), qmatrix=qmatrix)
    assert sorted(listing(log)) == [("Ana", "Q1", "Sums", 0.75), ("Ana", "Q2", "Halves", 0.5)]
    assert log.item_texts == {"Q1": "Add up", "Q2": "Halve"}


def test_with_no_tags_a_heading_is_one_skill_in_every_quiz(write, notes):
    log = read_log([write("Name,Sums,Q1\nAna,1,0\n", name) for name in ("1.csv", "2.csv")])
    assert log.kcs == ("1: Q1", "2: Q1", "Sums")
    assert "each item stands as its own KC" in notes(log)


def test_what_a_folder_holds_is_read_or_named(write, tmp_path, notes):
    for name in ("term/1.csv", "term/old/2.csv", "term/.hidden/3.csv", "term/scan.pdf"):
        write(FIRST, name)
    write("Remember the calculators\n", "term/notes.txt")
    said = notes(read_log(tmp_path / "term"))
    assert "not read: 'notes.txt'" in said
    assert "not read: 'old/', 'scan.pdf'." in said


def test_the_tags_of_one_quiz_do_not_serve_another(write):
    qmatrix = write("Quiz,Question,Skill\nquiz1,Q1,a\nquiz1,Q2,b\n", "tags.csv")
    assert read_log(write(FIRST, "marks.csv"), qmatrix=qmatrix).kcs == ("a", "b")
    with pytest.raises(KcgraphError, match="A quiz goes by its file's or sheet's name"):
        read_log(write(FIRST, "quiz2.csv"), qmatrix=qmatrix)


def test_a_grid_of_tags_in_the_folder_is_no_class(write, tmp_path):
    write(FIRST, "test/marks.csv"), write("item,a,b,c,d,e\nQ1,1,1,1,0,0\nQ2,0,1,0,1,1\n", "test/q-matrix.csv")
    log = read_log(tmp_path / "test")
    assert (log.students, len(log.kcs)) == (("Ana Li",), 5)
