"""Small classes whose right plan is plain to see."""

import polars as pl

CHAIN = [("Counting", "Adding"), ("Adding", "Multiplying"), ("Multiplying", "Dividing")]
SKILLS = ["Counting", "Adding", "Multiplying", "Dividing"]


def sat(quiz, marks, skills=SKILLS):
    """The answers to a quiz of three questions a skill. ``marks`` has each student's right ones by skill."""
    rows = [
        (student, quiz, f"{quiz} {skill} {question}", skill, int(question < int(right)))
        for student, by_skill in marks.items()
        for skill, right in zip(skills, by_skill, strict=True)
        for question in range(3 * (right != "-"))
    ]
    return pl.DataFrame(rows, ["student", "quiz", "item", "kc", "correct"], orient="row")


def pupils(*patterns):
    return {f"Pupil {number:02}": pattern for number, pattern in enumerate(patterns, 1)}


def twelve():
    """Five are stuck from Adding on, two from Multiplying on and one on Dividing. Four are not stuck."""
    return sat("Week 1", pupils(*["3000"] * 5, *["3300"] * 2, "3330", *["3333"] * 4))
