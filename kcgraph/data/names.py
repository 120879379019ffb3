"""Common names for columns and rows, best first. Case, accents, spaces and punctuation do not count."""

import re
import unicodedata
from functools import lru_cache


@lru_cache(4096)
def key_of(name: str) -> str:
    """A name without letter case, accents, spaces or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", name).casefold())


def words(text: str) -> tuple[str, ...]:
    """The entries of a list that is written with commas."""
    return tuple(word.strip() for word in text.split(","))


def natural_key(name: str) -> str:
    """A name that sorts as a person would sort it, with week2 before week10."""
    return re.sub(r"[\W_]*(\d+)", lambda match: match[1].zfill(20), name.casefold())


STUDENT_ID = words("""student id, anon student id, user id, learner id, pupil id, participant id, person id,
    email address, email, student email, student number, student no, id number, candidate number, upn,
    admission number, roll number, roll no, username, login, e-mail-adresse, matrikelnummer, courriel,
    adresse de courriel, adresse e-mail, correo electrónico, dirección de correo, 学号, 学籍番号""")
STUDENT = words("""student, user, learner, pupil, examinee, participant, candidate, person, schüler,
    schülerin, élève, étudiant, alumno, estudiante, aluno, studente, leerling, elev, uczeń, ученик, 学生""")
"""Names of a column that may hold ids or people's names."""
OTHER_ID = words("sid, uid, id, subject id")
"""Names of an id that may be something else's."""
FULL_NAME = words("""student name, pupil name, learner name, full name, display name, your name, name, nom,
    nombre, nome, naam, namn, navn, 姓名, 氏名, 名前, 이름""")
FIRST_NAME = words("first name, forename, given name, vorname, prénom, voornaam, förnamn, imię, имя")
LAST_NAME = words("""last name, surname, family name, nachname, nom de famille, apellidos, apellido, cognome,
    sobrenome, achternaam, efternamn, nazwisko, фамилия""")
CLASS = words("""class, class name, class id, classroom, section, section name, section names, sections, form,
    tutor group, teaching group, homeroom, period, group, groups, cohort, klasse, classe, clase, grupo,
    groupe, gruppe, turma, klas, 班级""")
PERSON = (*STUDENT_ID, *STUDENT, *OTHER_ID, *FULL_NAME, *FIRST_NAME, *LAST_NAME)

QUIZ = words("""quiz, quiz name, quiz title, quiz id, quiz number, test, test name, assessment,
    assessment name, assignment, assignment name, exam, paper, homework, worksheet, week, woche, semaine,
    semana, prueba, examen, exam name, exam id, test id, assessment id, assignment id, assessment title,
    assignment title, test title""")
MAYBE_QUIZ = words("""activity, activity name, lesson, unit, module, chapter, session, round, set, task, file,
    sheet, tab, booklet""")
"""Names of a column that is the quiz only if each of its values has its own question 1."""
ITEM = words("""item, item id, question id, problem id, exercise id, task id, qid, question number,
    question no, question, problem, exercise, task, item name, problem name, question name, q, frage, aufgabe,
    pregunta, ejercicio, exercice, questão, domanda, vraag, 题目""")
ITEM_TEXT = words("question text, item text, problem text, question title, prompt, stem, text, question")
KC = words("""kc, kcs, kc id, skill id, skill, skills, concept id, concept, concepts, construct id,
    knowledge component, knowledge components, knowledge code, kc name, skill name, concept name, attribute,
    learning objective, objective, standard, standards, competency, topic, topics, topic id, tag, tags,
    kompetenz, thema, compétence, habilidad, competencia, tema, habilidade, argomento, onderwerp, 知识点""")
KC_NAME = words("kc name, skill name, concept name, construct name, topic name")
CORRECT = words("""correct, is correct, answered correctly, correctness, result, outcome, score, success,
    right, passed, grade, mark, marks, points, points earned, richtig, ergebnis, punkte, résultat, correcto,
    resultado, correto, corretto, resp, response""")
RESPONSE = words("response, answer, student answer, given answer, user answer, answer value, choice")
KEY = words("""key, answer key, correct answer, correct answers, right answer, answers, solution, solutions,
    mark scheme, lösung, corrigé, clave, gabarito""")
OUT_OF = words("""out of, max score, max points, max mark, max marks, points possible, possible points, max,
    maximum, maximum score, maximum points, maximum mark, maximum marks, marks available, full marks,
    höchstpunktzahl, max punkte, barème, máximo""")
TIME = words("""timestamp, datetime, time, answered at, date answered, submitted at, submitted, start time,
    started on, started, submission time, created at, date, zeitstempel, horodateur, marca temporal, datum,
    fecha, data, 日期, zeit, uhrzeit, heure, hora, ora, tijd, 时间""")
YEAR = words("year, jahr, année, año")
MONTH = words("month, monat, mois, mes")
DAY = words("day, jour, día")
ORDER = words("order id, order, sequence number, seq, position, trial, trial number, step number")
ATTEMPT = words("attempt, attempt number, attempt no, try, versuch, tentative, intento")
CODE = words("code, source code")

SUMMARY = (
    r"(?i)^((class|grand|group|overall|question|item|year) )?"
    r"(totals?|sum|averages?|avg|mean|median|facility|(% ?|percent(age)? |number )correct)"
    r"( (score|marks?|points))?[ :%()]*$"
    r"|^(gesamt\w*|summe|durchschnitt|mittelwert|moyenne.*|promedio.*|m[eé]dia|totale|totaal|gemiddelde)$"
)
"""A pattern for the name of a row or column that sums up the others."""
QUESTION_NUMBER = (
    r"(?i)^(?:q|qn|qu|question|item|no|nr|problem|task|f|frage|aufgabe|p|pregunta|vraag|domanda)?"
    r"[\s._#-]*0*(\d{1,3}(?:[.\s]?\(?[a-z]\)?|\.\d+)?)\.?$"
)
"""A pattern for a name that is only a place in a quiz, such as Q1 or 2b. Its group is the number."""
