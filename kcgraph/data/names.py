"""Common names for the columns of a log, best first. Letter case, spaces and punctuation do not count."""

STUDENT = (
    *("student", "student id", "anon student id", "user id", "user", "learner", "learner id", "pupil"),
    *("pupil id", "subject id", "uid", "sid", "examinee", "participant", "participant id", "person id"),
    *("person", "username", "email", "email address", "student number", "student name"),
)
ITEM = (
    *("item", "item id", "question id", "problem id", "exercise id", "task id", "qid", "question", "problem"),
    *("exercise", "task", "item name", "problem name", "question name", "question number"),
)
KC = (
    *(
        "kc",
        "kcs",
        "kc id",
        "skill id",
        "skill",
        "skills",
        "concept id",
        "concept",
        "concepts",
        "construct id",
    ),
    *("knowledge component", "knowledge components", "kc name", "skill name", "concept name", "attribute"),
    *("learning objective", "objective", "standard", "competency", "topic", "topic id", "tag", "tags"),
)
KC_NAME = ("kc name", "skill name", "concept name", "construct name", "topic name")
CORRECT = (
    *("correct", "is correct", "answered correctly", "correctness", "result", "outcome", "score", "success"),
    *("right", "passed", "grade", "mark", "marks", "points", "resp", "response"),
)
OUT_OF = ("out of", "max score", "max points", "max mark", "max marks", "points possible", "maximum")
TIME = (
    *("timestamp", "datetime", "time", "answered at", "date answered", "submitted at", "submitted"),
    *("start time", "created at", "date", "order id", "order"),
)
CODE = ("code", "source code")
