"""A class's next lesson, from its quizzes and the teacher's map."""

GROUP_SIZE = 4
"""The most students in a group, unless the user says otherwise."""
