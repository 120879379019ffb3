"""An id beats a name, and nobody is merged, split or numbered without a note."""

import polars as pl
import pytest

from kcgraph.data.read import read_log


@pytest.mark.parametrize(
    "header",
    [
        "Student,Student ID",
        "Name,ID",
        "Pupil,Email",
        "Full name,UPN",
        "Schüler,Matrikelnummer",
        "Name,Roster code",
    ],
)
@pytest.mark.parametrize("rest", [("item,kc,correct", "q,a,1"), ("Q1,Q2", "1,0")], ids=["long", "wide"])
def test_two_students_with_one_name_are_told_apart_by_id(write, header, rest):
    people = ["Sam Lee,101", "Sam Lee,102", *(f"Kid {name},{200 + at}" for at, name in enumerate("ABCDEFG"))]
    log = read_log(write(f"{header},{rest[0]}\n" + "".join(f"{one},{rest[1]}\n" for one in people)))
    assert (len(log.students), log.student_names["101"], log.student_names["102"]) == (
        9,
        "Sam Lee",
        "Sam Lee",
    )


def test_an_id_that_counts_rows_or_subjects_is_no_student(write):
    rows = "".join(f"{at},7,{name},a,1\n" for at, name in enumerate(["Al", "Bo", "Al", "Bo"]))
    assert read_log(write("id,subject_id,student,kc,correct\n" + rows)).students == ("Al", "Bo")


SERIES = {
    "case and layout": (
        "Name\nAna Li\nBo Ng",
        'Name\n"LI, Ana"\nbo  ng',
        ("Ana Li", "Bo Ng"),
        "written differently",
    ),
    "a spreadsheet's numbers": ("ID\n007\n120", "ID\n7\n120.0", ("007", "120"), "written differently"),
    "an id in one file": (
        "Name,Email\nAna Li,a@x\nBo Ng,b@x",
        "Surname,First name\nLi,Ana\nNg,Bo",
        ("a@x", "b@x"),
        "by name",
    ),
    "row numbers": ("ID,Name\n1,Ana\n2,Bo", "ID,Name\n1,Bo\n2,Ana", ("Ana", "Bo"), "known by name"),
    "registers": (
        "ID,Name\n1,Ana\n2,Bo",
        "ID,Name\n1,Cy\n2,Di",
        ("1: 1", "1: 2", "2: 1", "2: 2"),
        "different people",
    ),
    "classes": (
        "ID,Class\n1,A\n2,A",
        "ID,Class\n1,B\n2,B",
        ("A: 1", "A: 2", "B: 1", "B: 2"),
        "several classes",
    ),
    "a move": ("Name,Class\nAna,A\nBo,A", "Name,Class\nAna,B\nBo,A", ("Ana", "Bo"), "counts once"),
    "bare numbers": ("ID\n1\n2", "ID\n1\n2", ("1", "2"), "add a class column"),
}


@pytest.mark.parametrize(("first", "second", "students", "note"), SERIES.values(), ids=SERIES)
def test_students_are_followed_from_file_to_file(write, notes, first, second, students, note):
    def sheet(people):
        header, *rows = people.splitlines()
        return f"{header},Q1,Q2\n" + "".join(f"{row},1,0\n" for row in rows)

    log = read_log([write(sheet(first), "1.csv"), write(sheet(second), "2.csv")])
    assert log.students == students
    assert note in notes(log)


def test_lookalikes_in_one_file_stay_apart_with_a_note(write, notes):
    log = read_log(write("student,kc,correct\n7,a,1\n007,a,1\n7.0,a,0\n"))
    assert len(log.students) == 3
    assert "count as different students" in notes(log)


def test_a_name_in_two_classes_of_one_sheet_is_two_students(write):
    path = write("Name,Class,Q1,Q2\nSam,8A,1,0\nSam,8B,0,0\nAna,8A,1,1\n")
    assert read_log(path).students == ("8A: Sam", "8B: Sam", "Ana")
    assert read_log(path, columns={"class": ""}).students == ("Ana", "Sam")


def test_a_section_of_the_course_splits_nobody(write):
    rows = "".join(f"{who},{part},{part}q,a,1\n" for who in (1, 2) for part in "xy")
    log = read_log(write("student,section,item,kc,correct\n" + rows))
    assert (log.students, log.student_classes) == (("1", "2"), {})


def test_sequences_keep_their_ids_or_say_that_they_have_none(write, notes):
    lines = "{}\n5,1,3\n2,1,2\n1,0,1\n"
    for firsts, students in (
        (("0,31", "1,7011", "2,1"), ("1", "31", "7011")),
        (("9,3", "8,3", "7,3"), ("7", "8", "9")),
    ):
        assert read_log(write("".join(map(lines.format, firsts)))).students == students
    assert "numbered from 1" in notes(read_log(write(lines.format(3) * 2)))


def test_a_sheet_that_is_named_after_a_student_is_not_named_in_the_notes(workbook, notes):
    sheets = {"Marks": "Name,Q1,Q2\nAna Li,1,0\n", "Ana": "Well done", "Plan": "Revise"}
    said = notes(read_log(workbook(sheets)))
    assert "not read: one named like a student, 'Plan'." in said
    assert "Ana" not in said


@pytest.mark.parametrize("ids", [[0, 3, 10], [-1, 3, 10], [2, None, 7], [3, 2**40, 10]], ids=str)
def test_ids_that_are_whole_numbers_are_read_as_their_text(ids, listing):
    frame = pl.DataFrame({"student": ids * 20, "kc": [5, 11] * 30, "correct": [0, 1, 1, 1] * 15})
    assert listing(read_log(frame)) == listing(read_log(frame.cast(pl.String)))
