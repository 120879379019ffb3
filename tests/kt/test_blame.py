import sys

import numpy as np
import polars as pl
import pytest

from kcgraph.data.build import build_log
from kcgraph.errors import KcgraphError
from kcgraph.kt.blame import assign_blame
from kcgraph.kt.labels import kc_scores, read_kc_labels
from kcgraph.kt.subsets import first_attempts, suspected_cheating
from kcgraph.kt.tables import blame_table
from kcgraph.kt.tracer import Trace

LOOP = "for i in range(n):\n    total += i\n"
RANGE = "if n >= 1 and n <= 9:\n    print(n)\n"


def log_of(*rows):
    return build_log(
        pl.DataFrame(rows, ["student", "item", "kc", "correct", "code"][: len(rows[0])], orient="row")
    )


def trace_of(log, before, after=None):
    return Trace(np.full(len(log), 0.5), np.array(before), np.array(after or before))


def labels_of(*rows):
    return pl.DataFrame(rows, ["student", "item", "kc", "demonstrated"], orient="row")


def test_without_code_the_weaker_kc_takes_the_blame():
    log = log_of(("s", "1", "a~~b", 0.0), ("s", "2", "a~~b", 1.0), ("s", "3", "a", 0.0))
    table = blame_table(log, assign_blame(log, trace_of(log, [0.75, 0.5, 0.5, 0.5, 0.5])))
    assert table.rows() == [("s", "1", 1, "b", 0.7143, "mastery"), ("s", "1", 1, "a", 0.3571, "mastery")]


@pytest.mark.parametrize("basis", ["syntax", "tokens"])
def test_the_kc_whose_part_of_the_solution_is_missing_takes_the_blame(basis, monkeypatch):
    if basis == "syntax":
        pytest.importorskip("tree_sitter")
    else:
        monkeypatch.setitem(sys.modules, "kcgraph.kt.deep.syntax", None)
    log = log_of(
        ("good", "sum", "loop", 1.0, LOOP),
        ("good", "digit", "range", 1.0, RANGE),
        ("good", "both", "loop~~range", 1.0, LOOP + RANGE),
        ("x", "both", "loop~~range", 0.0, LOOP + "if n > 1 or 9:\n    print(n)\n"),
        ("y", "both", "loop~~range", 0.0, "total += n\n" + RANGE),
        ("z", "unsolved", "loop~~range", 0.0, LOOP),
    )
    table = blame_table(log, assign_blame(log, trace_of(log, [0.5] * len(log.tag_kc))))
    assert table["kc"].to_list()[:4] == ["range", "loop", "loop", "range"]
    assert table["basis"].to_list() == [basis] * 4 + ["mastery"] * 2


def test_the_four_measures_match_a_count_by_hand():
    log = log_of(("s", "1", "a~~b", 0.0), ("s", "2", "a", 1.0), ("t", "1", "a~~b", 1.0), ("t", "2", "a", 0.0))
    trace = trace_of(log, before=[0.2, 0.3, 0.9, 0.5, 0.1, 0.4], after=[0.3, 0.1, 0.9, 0.8, 0.7, 0.2])
    shown = np.array([1, 0, 1, 1, 1, 0.0])
    scores = {row[:2]: row[2] for row in kc_scores(log, trace, 1 - shown, shown).rows()}
    assert scores == {
        ("correctness", "before"): 0.5,
        ("correctness", "after"): 1,
        ("KC", "before"): 0.5,
        ("KC", "after"): 1,
        ("adjusted KC", "before"): pytest.approx(0.6),
        ("adjusted KC", "after"): 1,
        ("KC, wrong multi-KC answers", "before"): 0,
        ("KC, wrong multi-KC answers", "after"): 1,
        ("KC, wrong multi-KC answers", "blame"): 1,
    }


def test_labels_go_to_first_attempts_and_strays_are_counted():
    log, notes = log_of(("s", "1", "a~~b", 0.0), ("s", "1", "a~~b", 1.0)), []
    shown = read_kc_labels(
        labels_of(("s", "1", "b", "TRUE"), ("s", "1", "a", "0"), ("t", "1", "a", "1")), log, notes
    )
    np.testing.assert_array_equal(shown, [0, 1, np.nan, np.nan])
    assert "1 of 3" in notes[0]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("s", "1", "a", "maybe")], "row .*'maybe'"),
        ([("s", "1", "a", "1"), ("s", "1", "a", "0")], "says otherwise"),
        ([("t", "1", "a", "1")], "No KC label matches"),
    ],
)
def test_bad_labels_are_refused(rows, message):
    with pytest.raises(KcgraphError, match=message):
        read_kc_labels(labels_of(*rows), log_of(("s", "1", "a", 0.0)), [])


def test_only_a_struggle_followed_by_a_streak_on_harder_items_is_suspected():
    wrong_tries = {
        "able": [0, 0, 0, 0, 0, 0],
        "fading 1": [0, 0, 3, 3, 3, 3],
        "fading 2": [0, 0, 3, 3, 3, 3],
        "fading 3": [0, 0, 3, 3, 3, 3],
        "slow start": [1, 1, 0, 0, 0, 0],
        "sudden": [3, 4, 0, 0, 0, 0],
    }
    log = log_of(
        *(
            (student, str(item), "a", result)
            for student, tries in wrong_tries.items()
            for item, wrong in enumerate(tries)
            for result in [0.0] * wrong + [1.0]
        )
    )
    assert np.array(log.students)[suspected_cheating(log)].tolist() == ["sudden"]
    assert log.of_answers(first_attempts(log)).correct[-6:].tolist() == [0, 0, 1, 1, 1, 1]
