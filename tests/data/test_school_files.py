"""Mark sheets and logs as schools keep them, with the right reading of each."""

import zipfile

import pytest

from kcgraph import KcgraphError
from kcgraph.data import limits
from kcgraph.data.read import read_log

MARKS = "Ana,1,1\nBen,0,1\nCy,2,4\n"
SHEET = "Name,Q1,Q2,Q3\nAna,1,0,1\nBen,0,0,1\nCy,1,1,1\nDi,0,1,0\n"
LONG = "student,item,kc,correct"


def size(log):
    return len(log.students), len(log.items), len(log)


def first_items(log):
    return [log.items[item] for item in log.item[: log.student_start[1]]]


def class_sheet(*students):
    return "Name,Q1,Q2\n" + "".join(f"{name},1,0\n" for name in students)


@pytest.mark.parametrize(
    "top",
    [
        "Name,Q1 (2),Q2 (4)",
        "Name,Q1 [2],Q2 [4]",
        "Name,Q1/2,Q2/4",
        "Name,Q1 out of 2,Q2 out of 4",
        "Name,Aufgabe 1 (2 P.),Aufgabe 2 (4 P.)",
        "Name,Q1 - 2pts,Q2 - 4pts",
        "Name,Sums <Numeric MaxPoints:2>,Ratio <Numeric MaxPoints:4>",
        "Name,Q1,Q2\nPossible,2,4",
        "Name,Q1,Q2\nTotal marks,2,4",
        "Name,Q1,Q2\nMax,2,4",
        ",2,4\nName,Q1,Q2",
    ],
)
def test_full_marks_are_found(write, top):
    log = read_log(write(f"{top}\n{MARKS}"))
    assert size(log) == (3, 2, 6)
    assert log.correct.mean() == pytest.approx(0.5)


@pytest.mark.parametrize(
    "items", ["Shade 1/2,Shade 3/4", "Q1(1),Q1(2)", "28/09/2024,03/10/2024", "Time,Money", "Mean,Median"]
)
def test_a_header_that_only_looks_like_something_else_is_an_item(write, items):
    log = read_log(write(f"Name,{items}\nAna,1,1\nBen,1,0\n"))
    assert set(log.items) == set(items.split(","))
    assert log.correct.mean() == 0.75


@pytest.mark.parametrize(
    "rows",
    [
        "National average,0.61,0.4,0.3",
        "Difficulty,0.5,0.5,0.25",
        "Highest,1,1,1\nLowest,0,0,0",
        "Min,0,0,0\nMax,1,1,1",
        "Max,1,1,1\nMin,0,0,0",
        "Sum,2,2,3",
        "SUM,9,8,12\nAverage,0.5,0.5,0.75\nmin,0,0,0",
        "Count,4,4,4",
        "8A average,0.5,0,1\n\nName,Q1,Q2,Q3",
    ],
)
def test_statistics_are_no_students(write, rows):
    assert read_log(write(f"{SHEET}{rows}\n")).students == ("Ana", "Ben", "Cy", "Di")


@pytest.mark.parametrize(
    "text",
    [
        "Name,Q1,Q2\nAna,1,0\nMax,1,1\nBen,0,0\n",
        "Name,Q1,Q2\nAna,1,1\nSum,1,0\nBen,0,1\nSum,2,2\n",
        "Name,Q1,Q2\nAna,1,1\nSum,1,1\nMin,0,0\n",
        "Name,Q1,Q2\nAna,1,0\nBen,0,0\nMin,1,1\nAverage,0.67,0.33\n",
        "Name,ID,Q1,Q2\nAna,11,1,0\nBen,12,0,1\nSum,13,1,1\n",
        "Name,Q1,Q2\nDate,1,0\nEd,0,1\nTag,0,1\n",
        "Name,Q1,Q2\nSam Lee,1,1\nSam Lee,0,0\nAl Wu,1,0\n",
        "Name,Q1 (2),Q2 (2)\nAna,2,0\nBen,0,2\nMax,2,1\n",
        "Name,Q1,Q2\nAna,1,1\nBen,0,1\nMax,1,0.5\n",
        "Name,Q1,Q2\nMax,0,1\nAna,1,0\nBen,0,0\n",
        "Name,Q1,Q2\nOut of,4,4\nMax,2,3\nJo,4,1\nAna,0,2\n",
        "First name,Last name,Q1,Q2\nMax,Abel,1,1\nJo,Bo,0,1\nAna,Li,0,0\n",
        "Name,DNI,Q1,Q2\nSam,5101,1,1\nSam,5102,0,0\nAl,5103,1,0\n",
        "Name,Student #,Q1,Q2\nSam,101,1,1\nSam,102,0,0\nAl,103,1,0\n",
        "Name,ID,Q1,Q2\nJo,1.23457E+11,1,1\nSam,1.23457E+11,0,0\nAl,1.23458E+11,1,0\n",
        "Name,ID,Q1,Q2\nAna,11,1,0\nBen,12,0,0\nAna,11,1,0\nCy,13,½,1\n",
        f"{LONG}\nana,q1,A,1\n,q2,B,0\nben,q1,A,0\n,q2,B,0\ncy,q1,A,0\n,q2,B,0\n",
        f"{LONG}\n" + "".join(f"{who},q{n},A,1\n" for who in ("a", "b", "c", "Average") for n in (1, 2)),
        "Question,Topic,Max,Ana,Ben,Cy\n1a,Add,2,1,0,2\n1b,Sub,4,1,1,4\n",
    ],
)
def test_three_students_answer_two_items(write, text):
    assert size(read_log(write(text))) == (3, 2, 6)


@pytest.mark.parametrize("name", ["8{}_week{}.csv", "8{}/week{}.csv", "Class {} week {}.csv"])
def test_classes_share_their_quizzes_but_not_their_namesakes(write, tmp_path, name):
    for group, students in ((1, ("Ana", "Ben", "Cy", "Di")), (2, ("Ana", "Ed", "Flo", "Gus"))):
        for week in (1, 2, 10):
            write(class_sheet(*students), name.format(group, week))
    log = read_log(tmp_path)
    assert size(log) == (8, 6, 48)
    assert len(set(log.student_classes.values())) == 2
    assert [log.item_quizzes[item].strip("wek ") for item in first_items(log)[::2]] == ["1", "2", "10"]


def test_namesakes_in_two_tabs_of_one_test_are_two_students(workbook):
    tabs = {"8A": class_sheet("Ana", "Ben", "Cy", "Di"), "8B": class_sheet("Ana", "Ed", "Flo", "Gus")}
    assert size(read_log(workbook(tabs))) == (8, 2, 16)


def test_tiny_classes_may_be_half_namesakes_but_a_tiny_class_may_be_half_absent(workbook):
    first, second = class_sheet("Ana", "Ben"), class_sheet("Ana", "Cy", "Di")
    assert size(read_log(workbook({"8A": first, "8B": second}))) == (5, 2, 10)
    assert size(read_log(workbook({"week1": first, "week2": second}))) == (4, 4, 10)
    assert size(read_log(workbook({"1a": first, "1b": first}))) == (2, 4, 8)


def test_a_row_that_may_be_a_student_named_max_gets_a_note(write, notes):
    assert "Row 2, named Max" in notes(read_log(write("Name,Q1,Q2\nMax,1,1\nAna,1,0\nBen,0,0\n")))


def test_files_are_ordered_by_days_with_no_year(write, tmp_path):
    for name in ("3 Oct", "9_Jan", "quiz 28 Sep"):
        write(class_sheet("Ana", "Ben"), f"{name}.csv")
    log = read_log(tmp_path)
    assert [log.item_quizzes[item] for item in first_items(log)[::2]] == ["quiz 28 Sep", "3 Oct", "9_Jan"]


def test_a_second_download_counts_once(write, tmp_path, notes):
    for name in ("week1.csv", "week1 (1).csv", "week2.csv"):
        write(SHEET, name)
    log = read_log(tmp_path)
    assert size(log) == (4, 6, 24)
    assert "'week1 (1)' is a copy" in notes(log)


def test_a_lesson_is_the_quiz_where_each_has_its_own_first_question(write):
    rows = "L1,Q1,Add\nL1,Q2,Sub\nL2,Q1,Mul\nL2,Q2,Div\n"
    log = write("Lesson,item,kc,student,correct\n" + rows.replace("\n", ",a,1\n"))
    assert read_log(log).items == ("L1: Q1", "L1: Q2", "L2: Q1", "L2: Q2")
    quizzes = [write(class_sheet("Ana", "Ben"), f"L{n}.csv") for n in (1, 2)]
    assert len(read_log(quizzes, qmatrix=write("Lesson,Question,Skill\n" + rows, "q.csv")).tag_kc) == 8
    with pytest.raises(KcgraphError, match="add a Quiz column"):
        read_log(quizzes, qmatrix=write("Question,Skill\nQ1,Add\nQ2,Sub\nQ1,Mul\nQ2,Div\n", "q.csv"))


@pytest.mark.parametrize(
    "text",
    [
        "Name,28/09/2024,14/09/2024\nAna,1,0\n",
        "Name,03-Oct,12-Sep\nAna,1,0\n",
        "Name,Sums Jan 9,Ratio Dec 12\nAna,1,0\n",
        "Name,October,September\nAna,1,0\n",
        "Name,Month,Q1,Q2\nAna,Oct,1,1\nAna,Sep,,0\n",
        "Name,Sums 12 Sep 2024,Ratio 3 Sep 2024\nAna,1,0\n",
        "Name,Q1,Q1\nDate,2024-10-03,2024-09-03\nAna,1,0\nBen,1,1\n",
        f"{LONG},Date\na,q1,A,1,09-Jan\na,q2,B,0,28-Nov\n",
        f"{LONG},Completed\na,q1,A,1,45360.1\na,q2,B,0,45352.4\n",
        f"{LONG},time\na,q1,A,1,1709287200\na,q2,B,0,1709283600000\n",
    ],
)
def test_the_wrong_answer_came_first(write, text):
    log = read_log(write(text))
    assert log.ordered
    assert log.correct[:2].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("text", "advice", "options", "results"),
    [
        ("Name,Q1,Q2\nAna,T,T\nBen,F,F\n", "--right=T", {"right": "T"}, [1, 1, 0, 0]),
        ("Name,Is 7 odd?,Is 8 odd?\nAna,Yes,Yes\nBen,No,No\n", "--right=Yes", {"right": "Yes"}, [1, 1, 0, 0]),
        (
            f"{LONG},session\na,q,A,1,10\na,q,A,0,2\n",
            "time=session",
            {"columns": {"time": "session"}},
            [0, 1],
        ),
        ("Name,Q1,Q2\nAna,,1\nBen,1,\nCy,,1\n", "--missing=", {"missing": ""}, [1, 1, 1]),
        ("Name,Q1,Q2\nAna,,✓\nBen,✓,\nCy,,✓\n", "--wrong=", {"wrong": ""}, [0, 1, 1, 0, 0, 1]),
        (f"{LONG},Date\na,q,A,1,3 Oct\na,q,A,0,1 May\n", "--column time=", {"columns": {"time": ""}}, [1, 0]),
    ],
)
def test_a_doubt_is_raised_and_its_advice_settles_it(write, text, advice, options, results):
    with pytest.raises(KcgraphError, match=advice):
        read_log(write(text))
    assert read_log(write(text), **options).correct.tolist() == results


def test_rounded_ids_with_no_names_are_refused(write):
    with pytest.raises(KcgraphError, match="rounded the students' ids"):
        read_log(write(f"{LONG}\n1.23457E+11,q1,A,1\n1.23457E+11,q1,A,0\n"))


@pytest.mark.parametrize("small", [0, 1000])
def test_quotation_marks_mean_the_same_at_any_size(write, monkeypatch, small):
    monkeypatch.setattr("kcgraph.data.text.SMALL_BYTES", small)
    text = f'{LONG}\na,q1,5" ruler,1\na,q2, "B, C",0\na,q3,width 6",1\n'
    assert read_log(write(text)).kcs == ('5" ruler', "B, C", 'width 6"')
    with pytest.raises(KcgraphError, match="row 3: a quotation mark"):
        read_log(write(f'{LONG}\na,q1,A,1\na,q2,"B,0\na,q3,C,1\n'))


def test_a_far_cell_in_an_ods_sheet_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "far.ods", "w") as book:
        book.writestr(
            "content.xml",
            '<t:table xmlns:t="urn:oasis:names:tc:opendocument:xmlns:table:1.0">'
            '<t:table-row t:number-rows-repeated="999999"/><t:table-row>'
            '<t:table-cell t:number-columns-repeated="999"/><t:table-cell><p>x</p></t:table-cell>'
            "</t:table-row></t:table>",
        )
    with pytest.raises(KcgraphError, match="row 1,000,000 and column 1,000"):
        read_log(tmp_path / "far.ods")


def test_a_log_too_long_for_the_memory_is_refused(write, monkeypatch):
    monkeypatch.setattr(limits, "_memory", lambda: 1500)
    with pytest.raises(KcgraphError, match="the limit is 10 with this much memory"):
        read_log(write(LONG + "\na,q,k,1" * 20))
