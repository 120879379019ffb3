import pandas as pd
import pytest

from kcgraph.data.copies import COPY
from kcgraph.data.read import read_log
from kcgraph.errors import KcgraphError


def tabbed(*rows):
    return "".join(row.replace(",", "\t") + "\n" for row in rows)


def test_assistments_merges_on_order_id_and_keys_on_skill_id(write, listing):
    path = write(
        "order_id,user_id,problem_id,original,correct,skill_id,skill_name\n"
        "100,1,5,1,1,1,Ángulos\n100,1,5,1,1,1,Ángulos\n99,1,6,1,0,1_13,Ángulos\n"
        "101,1,7,0,0,1,Ángulos\n100,1,5,1,1,2,\n102,1,8,1,1,NA,NA\n",
        encoding="cp1252",
    )
    log = read_log(path)
    assert listing(log) == [("1", "6", "1~~13", 0), ("1", "5", "1~~2", 1)]
    assert (log.reading.format, log.ordered, log.kc_names) == ("assistments", True, {"1": "Ángulos"})
    assert log.reading.dropped == {"scaffolding step": 1, COPY: 2, "no KC": 1}


@pytest.mark.parametrize(
    "content",
    [
        "problem_log_id,skill,problem_id,user_id,start_time,correct,skill_id\n"
        "1,B,b,s,2012-09-28 15:11:27.5,0.5,b\n2,A,a,s,2012-09-28 15:11:20,1,a\n",
        "user_id,log_id,sequence_id,correct\ns,10,b,0.5\ns,9,a,1\n",
        "studentId,problemId,skill,startTime,correct\ns,b,b,20,0.5\ns,a,a,10,1\ns,c,noskill,30,1\n",
    ],
    ids=["2012", "2015", "2017"],
)
def test_later_assistments_sets_are_put_in_order(write, listing, content):
    log = read_log(write(content))
    assert (log.reading.format, listing(log)) == ("assistments", [("s", "a", "a", 1), ("s", "b", "b", 0.5)])


STEPS = tabbed(
    "Sample,Anon Student Id,Problem Name,Step Name,First Transaction Time,First Attempt,"
    "KC (Single-KC),KC (Mine)",
    "All,s,p,2,2020-01-01 10:00:09,correct,Single-KC,b~~a",
    "All,s,p,1,2020-01-01 10:00:01,hint,Single-KC,a",
    "Some,s,p,1,2020-01-01 10:00:01,hint,Single-KC,a",
)


@pytest.mark.parametrize("kdd", [False, True])
def test_datashop_steps_go_by_first_transaction_and_a_hint_is_wrong(write, listing, kdd):
    spelled = STEPS.replace("First Attempt", "Correct First Attempt").replace("KC (Mine", "KC(Default")
    log = read_log(write(spelled.replace("\tcorrect", "\t1").replace("hint", "0") if kdd else STEPS))
    assert listing(log) == [("s", "p / 1", "a", 0), ("s", "p / 2", "a~~b", 1)]


def test_datashop_transactions_keep_first_attempts_and_every_column_of_the_model(write, listing):
    path = write(
        tabbed(
            "Anon Student Id,Time,Problem Name,Step Name,Attempt At Step,Outcome,KC (A),KC (B),KC (B)",
            "s,2020-01-01 10:00:01,p,1,1,InCorrect,a,x,y",
            "s,2020-01-01 10:00:02,p,1,2,CORRECT,a,x,y",
            "s,2020-01-01 10:00:03,p,2,1,CORRECT,a,x,",
        )
    )
    for source in (path, pd.read_csv(path, sep="\t")):
        assert listing(read_log(source, kc_model="b")) == [("s", "p / 1", "x~~y", 0), ("s", "p / 2", "x", 1)]
    for model, message in ((None, "2 KC models"), ("C", "no KC model 'C'")):
        with pytest.raises(KcgraphError, match=f"{message}.*--kc-model NAME: 'A', 'B'"):
            read_log(path, kc_model=model)


def test_eedi_drops_lessons_and_retries(write, listing):
    log = read_log(
        write(
            "UserId,QuestionId,IsCorrect,ConstructId,Type,Timestamp\n1,5,0,9,Checkin,2022-03-01 01:00:00\n"
            "1,5,1,9,CheckinRetry,2022-03-01 01:01:00\n1,5,,9,Lesson,2022-03-01 01:02:00\n"
            "1,6,1,9,Checkout,2022-03-01 01:03:00\n"
        )
    )
    assert listing(log) == [("1", "5", "9", 0), ("1", "6", "9", 1)]
    assert log.reading.dropped == {"lesson": 1, "not a first attempt": 1}


@pytest.mark.parametrize(
    ("on_submit", "code_table"), [(True, "CodeStates/CodeStates.csv"), (False, "CodeState.csv")]
)
def test_progsnap2_gives_one_answer_with_its_code_for_each_submission(write, listing, on_submit, code_table):
    events = "".join(
        f"{order},s,Submit,loop,{state},{score if on_submit else ''}\n{order + 1},s,Compile,loop,{state},\n"
        f"{order + 2},s,Run.Program,loop,{state},{score}\n"
        for order, state, score in ((10, "b", "1.0"), (5, "a", "0.75"))
    )
    path = write("Order,SubjectID,EventType,ProblemID,CodeStateID,Score\n" + events, "set/MainTable.csv")
    write('CodeStateID,Code\na,"  x = ""1""\n"\nb,pass\n', f"set/{code_table}")
    log = read_log(path.parent)
    assert listing(log) == [("s", "loop", "loop", 0), ("s", "loop", "loop", 1)]
    assert log.code.tolist() == ['  x = "1"\n', "pass"]
    assert "each item stands as its own KC" in log.reading.notes[0]
    assert read_log(path, qmatrix=write("item,kc\nloop,for\n", "q.csv")).kcs == ("for",)


def test_a_plain_log_may_have_code(write):
    log = read_log(write('student,item,correct,time,code\ns,q,1,2,"b\n  c"\ns,q,0,1,\n'))
    assert (log.code.tolist(), log.kcs) == (["", "b\n  c"], ("q",))


MOODLE = (
    "Last name,First name,Email address,Status,Started on,Grade/3.00,Q. 1 /1.00,Q. 2 /2.00\n"
    "Lee,Al,a@example.org,Finished,12 February 2021  1:03 PM,3.00,1.00,2.00\n"
    "Lee,Al,a@example.org,Finished,12 February 2021  11:03 AM,0.25,-0.25,0.50\n"
    "Lee,Al,b@example.org,Finished,12 February 2021  1:03 PM,-,-,Requires grading\n"
    "Ng,Bo,c@example.org,In progress,12 February 2021  1:03 PM,-,1.00,-\n"
    "Overall average,,,,,1.6,0.4,1.3\n"
)


def test_moodle_gives_first_attempts_out_of_the_maximum_in_the_header(write, listing):
    log = read_log(write(MOODLE), qmatrix=write("item,kc\nQ1,a\nQ. 2 /2.00,b\n", "q.csv"))
    assert sorted(listing(log)) == [
        ("a@example.org", "Q. 1", "a", 0),
        ("a@example.org", "Q. 2", "b", 0.25),
        ("b@example.org", "Q. 1", "a", 0),
    ]
    assert (log.reading.format, log.ordered) == ("moodle", False)
    reasons = {"unfinished attempt": 1, "not a student": 1, "not a first attempt": 1, "no result": 1}
    assert log.reading.dropped == reasons


def test_each_moodle_quiz_has_its_own_question_one(write):
    quizzes = [write(MOODLE, f"{name}/grades.csv") for name in "ab"]
    assert read_log(quizzes, need_kcs=False).items[::2] == ("a/grades: Q. 1", "b/grades: Q. 1")


def test_a_canvas_quiz_is_read_by_position(write, listing):
    path = write(
        'name,id,section,submitted,attempt,"11: Add\n1, 2",2.0,12: Halve,2.0,13: Survey,0.0,n correct,score\n'
        "Al,1,A,2021-02-13 10:00:00 UTC,2,3,2.0,x,2.0,ok,0.0,2,4.0\n"
        "Al,1,A,2021-02-12 10:00:00 UTC,1,4,1.0,,,ok,0.0,0,1.0\n"
        "Test Student,9,A,2021-02-11 10:00:00 UTC,1,3,2.0,x,2.0,ok,0.0,2,4.0\n"
        "Al,2,A,2021-02-11 10:00:00 UTC,1,,0.0,Total,2.0,ok,0.0,1,2.0\n"
    )
    qmatrix = write("item,kc\n11,add\nHalve,half\n", "q.csv")
    for source in (path, pd.read_csv(path)):
        log = read_log(source, qmatrix=qmatrix)
        assert sorted(listing(log)) == [
            ("1", "11: Add 1, 2", "add", 0.5),
            ("2", "11: Add 1, 2", "add", 0),
            ("2", "12: Halve", "half", 1),
        ]
        assert log.reading.format == "canvas-quiz"


def test_a_canvas_gradebook_leaves_out_totals_excused_work_and_the_test_student(write, listing):
    path = write(
        "Student,ID,Section,Quiz 1 (11),Essay (12),Tests (2) Current Score,Final Score\n"
        ",,,Manual Posting,,,\n    Points Possible,,,10.00,4.00,(read only),(read only)\n"
        '"Lee, Al",1,A,12.00,EX,90,90\n"Ng, Bo",2,A,N/A,1.00,25,25\n"Student, Test",9,A,1.00,1.00,9,9\n'
    )
    log = read_log(path, need_kcs=False)
    assert listing(log) == [("1", "Quiz 1 (11)", "", 1), ("2", "Essay (12)", "", 0.25)]
    assert log.reading.dropped == {"not a student": 2, "test student": 1, "no result": 2}


def test_three_line_files_have_a_student_in_each_three_lines(write, listing):
    log = read_log(write("3\n7,1_2,7,\n0,1,1,\n\n1\n2\n0\n"))
    assert listing(log) == [
        ("1", "7", "7", 0),
        ("1", "1~~2", "1~~2", 1),
        ("1", "7", "7", 1),
        ("2", "2", "2", 0),
    ]
    assert (log.reading.format, log.ordered) == ("sequences", True)


def test_four_line_files_have_items_and_may_write_an_answer_for_each_kc(write, listing):
    log = read_log(write("4\n30,30,31,32\n1,2,1,1\n1,1,0,1\n"))
    assert listing(log) == [("1", "30", "1~~2", 1), ("1", "31", "1", 0), ("1", "32", "1", 1)]


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("2\n1,2\n", "row 5: the last student"),
        ("2\n1,2\n1\n", "row 4: .*do not agree"),
        ("2\n1,2\n1,7\n", "row 6: '7'"),
    ],
)
def test_a_broken_research_file_names_its_row(write, rest, message):
    with pytest.raises(KcgraphError, match=message):
        read_log(write("3\n1,2,3\n0,1,1\n" + rest))


def test_assistments_2017_counts_the_first_action_on_a_problem(write, listing):
    rows = "s,a,p,10,0,1\ns,a,p,11,0,1\ns,a,p,12,1,2\ns,a,q,13,1,1\n"
    log = read_log(write("studentId,skill,problemId,startTime,correct,attemptCount\n" + rows))
    assert listing(log) == [("s", "p", "a", 0), ("s", "q", "a", 1)]


def test_datashop_from_r_has_points_for_brackets_and_a_study_trial_is_no_answer(write, listing):
    log = read_log(write("Anon.Student.Id,Problem.Name,Outcome,KC..Default.\ns,p,STUDY,a\ns,p,CORRECT,a\n"))
    assert (listing(log), log.reading.dropped) == ([("s", "p", "a", 1)], {"study trial": 1})


def test_eedi_2020_has_no_order(write):
    log = read_log(write("QuestionId,UserId,AnswerId,IsCorrect,AnswerValue\n4,3,34,0,2\n1,3,9,1,2\n"))
    assert (log.reading.format, log.ordered, len(log)) == ("eedi", False, 2)


def test_progsnap2_may_score_each_test_and_keep_code_in_folders(write, listing):
    events = (
        "Submit,1,s,p,a,,\nRun.Test,2,s,p,a,1,1\nRun.Test,3,s,p,a,1,0\nSubmit,4,s,p,b,,\n"
        "Run.Test,5,s,p,b,4,1\n"
    )
    path = write(
        "EventType,Order,SubjectID,ProblemID,CodeStateID,ParentEventID,Score\n" + events, "MainTable.csv"
    )
    write("x = 1", "CodeStates/a/main.py"), write("x = 2", "CodeStates/b/main.py")
    log = read_log(path.parent)
    assert (log.correct.tolist(), log.code.tolist()) == ([0, 1], ["x = 1", "x = 2"])


@pytest.mark.parametrize(
    "content",
    [
        "70,3\n1,2,3\n4,5_6,4\n1,0,1\nNA\nNA\n",
        "70,3\n3,2,1\n4,5_6,4\n1,0,1\n30,20,10\n5,5,5\n",
        'fold,uid,questions,concepts,responses\n0,70,"1,2,3,-1","4,5_6,4,-1","1,0,1,-1"\n',
        'uid,questions,concepts,responses,is_repeat\n70,"1,2,2,3","4,5,6,4","1,0,0,1","0,0,1,0"\n',
    ],
)
def test_pykt_has_several_layouts(write, listing, content):
    assert listing(read_log(write(content))) == [
        ("70", "1", "4", 1),
        ("70", "2", "5~~6", 0),
        ("70", "3", "4", 1),
    ]


def test_sequences_that_are_sorted_by_kc_keep_their_order_within_each(write, listing):
    log = read_log(write("4\n1,1,2,2\n0,1,1,0\n" * 12))
    first = listing(log)[:4]
    assert log.ordered
    assert [[mark for _, _, kcs, mark in first if kcs == kc] for kc in "12"] == [[0, 1], [1, 0]]
