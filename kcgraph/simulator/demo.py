"""A small simulated maths course with readable names."""

from kcgraph.simulator.courses import Course, simulate_course
from kcgraph.simulator.spec import CourseSpec

PREREQUISITES: dict[str, list[str]] = {
    "Place value": [],
    "Addition": ["Place value"],
    "Subtraction": ["Addition"],
    "Multiplication": ["Addition"],
    "Division": ["Subtraction", "Multiplication"],
    "Negative numbers": ["Subtraction"],
    "Area of a rectangle": ["Multiplication"],
    "Factors and multiples": ["Division"],
    "Fractions": ["Division"],
    "Order of operations": ["Division"],
    "Equivalent fractions": ["Factors and multiples", "Fractions"],
    "Decimals": ["Fractions"],
    "Adding fractions": ["Equivalent fractions"],
    "Ratios": ["Equivalent fractions"],
    "Percentages": ["Decimals"],
    "Linear equations": ["Negative numbers", "Order of operations"],
}
"""In teaching order."""


def demo_course() -> Course:
    """600 students who are taught the course in order, and learn no KC before its prerequisites.

    Each KC has many items, so that none is much easier than its neighbours by chance.
    """
    spec = CourseSpec(
        kcs=len(PREREQUISITES),
        students=600,
        answers=192,
        order="curriculum",
        items_per_kc=20,
        learning_rate=0.4,
        leak=0,
    )
    return simulate_course(spec, seed=25, prerequisites=PREREQUISITES)
