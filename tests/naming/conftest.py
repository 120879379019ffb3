import polars as pl
import pytest

QUESTIONS = {
    "k1": [
        "Add the fractions 1/2 and 1/3 using a common denominator.",
        "Rewrite both fractions with a common denominator, then simplify.",
        "Mia eats two slices. Which common denominator suits the fractions?",
    ],
    "k2": [
        "What is the slope of the straight line through the origin?",
        "A straight line rises two units in each step. Give its slope and intercept.",
        "Graph the straight line whose slope is negative.",
    ],
    "k3": [
        "Find the area of a circle with radius 3.",
        "A circle has diameter 10. What is its area?",
        "A round pond is a circle. Estimate its area from the radius.",
    ],
}


@pytest.fixture
def item_text():
    rows = [
        (f"{kc}-{number}", kc, f"Homework exercise: {text}")
        for kc, texts in QUESTIONS.items()
        for number, text in enumerate(texts)
    ]
    return pl.DataFrame(rows, ["item", "kc", "text"], orient="row")
