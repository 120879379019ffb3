"""Made-up files in the layouts of the platforms. In each, al has 1 and 0.5, and bo has 0 and 1."""

import pytest

from kcgraph.data.read import read_log
from kcgraph.errors import KcgraphError


def moodle(header, finished, day, average, mark="{}.00".format, half="1.00"):
    rows = [
        ("Li", "Al", "al@x", finished, f"{day} 11:00", f"{day} 11:30", "30", mark(3), mark(1), mark(2)),
        ("Li", "Al", "al@x", finished, f"{day} 9:00", f"{day} 9:30", "30", mark(2), mark(1), half),
        ("Ng", "Bo", "bo@x", finished, f"{day} 9:00", f"{day} 9:30", "30", mark(2), "-", mark(2)),
        ("Oh", "Cy", "cy@x", "...", f"{day} 9:00", "-", "-", "-", "-", "-"),
        (average, "", "", "", "", "", "", mark(2), mark(1), mark(1)),
    ]
    return header + "\n" + "".join(";".join(row) + "\n" for row in rows)


def in_commas(*arguments):
    return moodle(*arguments, "{},00".format, "1,00")


EXPORTS = {
    "moodle custom numbers": moodle(
        "Last name;First name;Email address;Status;Started;Completed;Duration;Grade/3.00;Q. 2a /1.00;"
        "Q. A1 /2.00",
        *("Finished", "3 May 2024", "Overall average"),
    ).replace(";-;2.00", ";'-0.33;2.00"),
    "moodle german": in_commas(
        "Nachname;Vorname;E-Mail-Adresse;Status;Begonnen;Beendet;Dauer;Bewertung/3,00;F 1 /1,00;F 2 /2,00",
        *("Beendet", "3. Mai 2024", "Gesamtdurchschnitt"),
    ),
    "moodle french": in_commas(
        "Nom;Prénom;Adresse de courriel;État;Commencé le;Terminé;Temps utilisé;Note/3,00;Q. 1 /1,00;Q. "
        "2 /2,00",
        *("Terminé", "3 février 2024", "Moyenne globale"),
    ),
    "moodle spanish": in_commas(
        "Apellido(s);Nombre;Dirección de correo;Estado;Comenzado el;Finalizado;Tiempo;Calificación/3,00;"
        "P. 1 /1,00;P. 2 /2,00",
        *("Finalizado", "3 de septiembre de 2024", "Promedio general"),
    ),
    "moodle russian": in_commas(
        "Фамилия;Имя;Почта;Состояние;Начат;Завершено;Время;Оценка/3,00;\u0412. 1 /1,00;\u0412. 2 /2,00",
        *("Завершено", "3 мая 2024", "Общее среднее"),
    ),
    "moodle japanese": moodle(
        "姓;名;メールアドレス;状態;開始日時;受験完了;所要時間;評点/3.00;Q. 1 /1.00;Q. 2 /2.00",
        *("終了", "2024年 05月 3日", "全平均"),
    ),
    "canvas-new-quiz": "Name,ID,SISID,Submitted,Attempt,ItemID,ItemType,Add,EarnedPoints,Status,ItemID,"
    "ItemType,"
    "Halve,EarnedPoints,Status,NumberOfCorrect,NoResponse\nAl Li,al@x,,2026-03-03 09:10:00 UTC,1,70,"
    "choice,Yes,"
    "1.0,Graded,71,essay,x,1.0,Graded,1,0\nBo Ng,bo@x,,2026-03-03 09:10:00 UTC,1,70,choice,No,0.0,Graded,71,"
    "essay,y,2.0,Graded,1,0\n",
    "canvas-gradebook split names": "LastName,FirstName,ID,Section,Add (101),Halve (102),Essay (103)\n"
    "    Points Possible,,,,10.00,4.00,10.00\nLi,Al,al@x,A,complete,2.00,B+\nNg,Bo,bo@x,A,0.00,5.00,F\n",
    "google-forms": "Timestamp,Username,Total score,Prime?,Prime? [Score],Prime? [Feedback],Why,Why [Score],"
    "Why [Feedback],Fun?,Fun? [Score],Fun? [Feedback]\n"
    "2026/03/03 9:10:00 AM GMT+1,al@x,2.00 / 3,No,1.00 / 1,,so,1.00 / 2,,Yes,-- / 0,\n"
    "2026/03/03 9:11:00 AM GMT+1,bo@x,2.00 / 3,Yes,0.00 / 1,,so,2.00 / 2,,No,-- / 0,\n"
    "2026/03/03 9:15:00 AM GMT+1,bo@x,3.00 / 3,No,1.00 / 1,,so,2.00 / 2,,No,-- / 0,\n",
    "google-forms german": "Zeitstempel;Nutzername;Gesamtpunktzahl;A;A [Punktzahl];A [Feedback];A;A "
    "[Punktzahl];"
    "A [Feedback]\n03.04.2026 09:10;al@x;2,00 / 3;Ja;1,00 / 1;;x;1,00 / 2;\n"
    "03.04.2026 09:10;bo@x;2,00 / 3;Nein;0,00 / 1;;x;2,00 / 2;\n",
    "microsoft-forms": "ID,Start time,Completion time,Email,Name,Total points,Quiz feedback,Prime?,"
    "Points - Prime?,"
    "Feedback - Prime?,Halve 8,Points - Halve 8,Feedback - Halve 8\n"
    "1,3/4/26 9:00:00,3/4/26 9:10:00,al@x,Al Li,2,,No,1,,3,1,\n"
    "2,3/4/26 9:01:00,3/4/26 9:11:00,bo@x,Bo Ng,2,,Yes,0,,4,2,\n",
    "microsoft-forms anonymous": "ID;Startzeit;E-Mail;Name;Gesamtpunktzahl;Your name;Punkte \u2013 Your name;"
    "Feedback \u2013 Your name;A;Punkte \u2013 A;Feedback \u2013 A;B;Punkte \u2013 B;Feedback \u2013 B\n"
    "1;3.4.26 9:00;anonymous;;2;al@x;;;Ja;1;;x;1;\n2;3.4.26 9:00;anonymous;;2;bo@x;;;Ja;0;;x;2;\n",
    "gradescope assignment": "Name,SID,Email,Total Score,Max Points,Status,View Count,Submission Count,"
    "1: Sums (1.0 pts),2.1: Proof (5.0 pts)\nAl Li,9,al@x,3.5,6,Graded,0,1,1.0,2.5\n"
    "Bo Ng,8,bo@x,5,6,Graded,1,1,0.0,5.0\nCy Oh,7,cy@x,,6,Missing,,,,\n",
    "gradescope course": "First Name,Last Name,Email,A,A - Max Points,B,B - Max Points\n"
    "Al,Li,al@x,10.0,10.0,10.0,20.0\nBo,Ng,bo@x,0.0,10.0,20.0,20.0\nTotal,,,10,20,30,40\n",
    "matrix of responses and scores": "Email,Q1,Q1 score,Q1 time,Q2,Q2 score,Q2 time\n"
    "al@x,T,1,1,F,0.5,12\nbo@x,F,0,1,T,1,1\n",
    "matrix with flags": "No,Email,EAL,Late,Q1,Q2 (2 marks),Q3,Correct\n1,al@x,Y,N,1,1,,2\n"
    "2,bo@x,N,N,0,2,,1\n",
    "matrix with topics above": "Topic,Sums,Halves\nMax,1,4\nName,1a,1b\nal@x,1,2\nbo@x,0,4\n",
    "matrix with unnamed full marks": "Name,Q1,Q2,Score /5\n,/1,/4,\nal@x,1,2,3\nbo@x,0,4,4\n",
    "matrix turned": "Question,Max,al@x,bo@x,c,d,e\nQ1,1,1,0,abs,abs,abs\nQ2,2,1,2,abs,abs,abs\n",
}


@pytest.mark.parametrize(("name", "content"), EXPORTS.items(), ids=EXPORTS)
def test_an_export_gives_first_attempts_at_its_questions(write, listing, name, content):
    log = read_log(write(content))
    marks = [(student, mark) for _, (student, _, _, mark) in sorted(zip(log.row, listing(log), strict=True))]
    assert marks == [("al@x", 1), ("al@x", 0.5), ("bo@x", 0), ("bo@x", 1)]
    assert log.reading.format == name.split()[0]
    assert not any("@" in note for note in log.reading.notes)


def test_moodle_quizzes_go_by_their_dates_and_keep_their_item_names(write):
    english = EXPORTS["moodle custom numbers"]
    paths = [
        write(english.replace("May", month), f"{name}.csv") for name, month in (("a", "June"), ("b", "May"))
    ]
    log = read_log(paths)
    assert [log.item_quizzes[log.items[item]] for item in log.item[:4]] == ["b", "b", "a", "a"]
    assert (log.dated, log.student_names) == (True, {"al@x": "Al Li", "bo@x": "Bo Ng"})
    assert set(read_log(paths[0]).items) < set(log.items)


def test_moodle_knows_students_by_whatever_id_the_site_has(write):
    rows = "".join(f"Lee,Sam,7,{id},Finished,1.00\n" for id in (900, 901))
    assert read_log(write("Last name,First name,Year,Roll,State,Q. 1 /1.00\n" + rows)).students == (
        "900",
        "901",
    )


def test_a_question_that_awaits_marking_is_pointed_out_and_its_text_kept(write, notes):
    rows = "".join(f"Kid {at},{at},5,1.0,Because,0\n" for at in range(5))
    log = read_log(write("name,id,11: Add,1.0,12: Explain,5.0\n" + rows))
    assert "Everyone has 0 for '12: Explain'" in notes(log)
    assert log.item_texts == {"11: Add": "Add", "12: Explain": "Explain"}


@pytest.mark.parametrize("last", ["Keskiarvo,0.67,0.33", "Yhteensä,2,1", "Oikein,67%,33%", ",1,1"])
def test_a_row_of_sums_or_means_is_no_student_in_any_language(write, last):
    assert read_log(write(f"Nimi,Q1,Q2\na,1,0\nb,1,0\nc,0,1\n{last}\n")).students == ("a", "b", "c")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Timestamp,Score,Name,Prime?,Even?\n3/4/2026,1 / 2,Al,Yes,No\n", "no mark for each question"),
        ("Name,Q1,Q2,Q3\nAl,A,C,B\nBo,B,C,D\n", "a row named Key"),
        ("Surname,State,Grade/2.00,Response 1,Response 2\nLi,Finished,1.00,True,False\n", "Grades report"),
        ("Name,Town,Hobby,Pet,Walks?,Swims?\nAl,Ely,Art,Cat,Yes,No\nBo,Rye,Go,Dog,No,No\n", "no 'correct'"),
        ('{"subject_id": "u0", "responses": {"a": 0}}\n', "is JSON"),
        ("2\tal\tp0\tadd\n1\tal\tp1\tadd\n", "has no header"),
        ("7,1,0,1\n7,2,1,0\n7,3,1,1\n8,1,0,1\n", "has no header"),
    ],
)
def test_what_is_not_understood_is_refused(write, content, message):
    with pytest.raises(KcgraphError, match=message):
        read_log(write(content))
