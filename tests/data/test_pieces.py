"""A log that is read in pieces is the local one. Tasks run at once here; test_cluster.py has real workers."""

from concurrent.futures import Future
from dataclasses import fields
from datetime import datetime

import numpy as np
import polars as pl
import pytest

from kcgraph import KcgraphError
from kcgraph.data import limits, order, pieces, sampling
from kcgraph.data.digest import digest
from kcgraph.data.log import Log
from kcgraph.data.parquet import ParquetLog
from kcgraph.data.read import read_log

ROWS = 3000
ROW, STUDENT, ITEM, KC, TIME = (pl.col(name) for name in ("n", "student", "item", "kc", "time"))
DATES = pl.lit(datetime(2024, 3, 1)) + pl.duration(minutes=TIME)
LATE = ROW == ROWS - 7
"""A row that is in no excerpt, unless something sets it apart."""


def submit(_place, function, *values):
    def resolved(value):
        if isinstance(value, list):
            return [resolved(one) for one in value]
        return value.result() if isinstance(value, Future) else value

    future = Future()
    try:
        future.set_result(function(*map(resolved, values)))
    except Exception as error:
        future.set_exception(error)
    return future


def where(condition, value, column):
    return pl.when(condition).then(value).otherwise(pl.col(column)).alias(column)


def twice(frame, **changes):
    return pl.concat([frame, frame.filter(ROW % 3 == 0).with_columns(**changes)]).sort("n")


@pytest.fixture(autouse=True)
def short_excerpts(monkeypatch):
    for module in (order, pieces):
        monkeypatch.setattr(module, "ROWS_JUDGED", 200)


@pytest.fixture(scope="module")
def plain():
    rng = np.random.default_rng(0)
    numbers = {"student": rng.integers(40, size=ROWS), "item": rng.integers(12, size=ROWS)}
    frame = pl.DataFrame(
        numbers | {"correct": rng.integers(2, size=ROWS), "time": range(ROWS), "n": range(ROWS)}
    )
    return frame.with_columns(
        student=pl.format("u{}", STUDENT + 100), item=pl.format("i{}", ITEM), kc=pl.format("k{}", ITEM % 5)
    )


@pytest.fixture
def save(tmp_path):
    """Save a frame's consecutive rows as three files, or several frames as one each."""

    def saved(frames):
        frames = frames if isinstance(frames, list) else frames.iter_slices(len(frames) // 3 + 1)
        for number, frame in enumerate(frames):
            frame.drop("n", strict=False).write_parquet(tmp_path / f"month{number}.parquet")
        return tmp_path

    return saved


def read_apart(folder, **options):
    lines = []
    return ParquetLog.of(folder, options).read(2, submit, lines.append), lines


def assert_same(log, other):
    for field in fields(Log):
        mine, theirs = getattr(log, field.name), getattr(other, field.name)
        if isinstance(mine, np.ndarray):
            np.testing.assert_array_equal(mine, theirs, field.name, strict=True)
        else:
            assert repr(mine) == repr(theirs)


CASES = {
    "by month": lambda log: log,
    "by student": lambda log: log.sort("student", "time"),
    "newest first": lambda log: log.reverse(),
    "no items": lambda log: log.drop("item"),
    "no KCs": lambda log: log.drop("kc"),
    "no time": lambda log: log.drop("time"),
    "sorted by KC": lambda log: log.sort("kc", "n").drop("time"),
    "an exam sorted by item": lambda log: (
        log.unique(["student", "item"]).sort("item", "student").drop("time")
    ),
    "sorted by KC but for one student": lambda log: log.sort(where(STUDENT == "u139", None, "kc"), "n").drop(
        "time"
    ),
    "dates, one missing": lambda log: log.with_columns(time=pl.when(~LATE).then(DATES)),
    "ISO dates": lambda log: log.with_columns(time=DATES.dt.to_string("%FT%T")),
    "some milliseconds": lambda log: log.with_columns(time=(TIME + 1_700_000_000) * (1 + 999 * LATE)),
    "many ties": lambda log: log.with_columns(time=DATES.dt.truncate("1h")),
    "one sitting": lambda log: log.with_columns(time=DATES.dt.truncate("1mo")),
    "copies": lambda log: twice(log),
    "copies, and seconds in one row": lambda log: twice(
        log.with_columns(time=DATES.dt.truncate("1h") + pl.duration(seconds=LATE.cast(int)))
    ),
    "a row for each KC": lambda log: twice(log, kc=pl.lit("k9")),
    "a row for each KC, and no time": lambda log: twice(log, kc=pl.lit("k9")).drop("time"),
    "an order column": lambda log: twice(log.with_columns(time=DATES.dt.date(), order_id=ROW)),
    "a list of KCs in one row": lambda log: log.with_columns(where(LATE, pl.lit("k1;k2"), "kc")),
    "students with no KC": lambda log: log.with_columns(where(STUDENT < "u115", None, "kc")),
    "an item only in rows with no time": lambda log: log.with_columns(
        where(ROW % 500 == 499, pl.lit("rare"), "item"), where(ROW % 1000 == 499, None, "time")
    ),
    "marks": lambda log: log.with_columns(correct=ROW % 4 * (ROW % 7 > 0), out_of=4 * (ROW % 7)),
    "two spellings of an id": lambda log: log.with_columns(
        where(ROW >= 2002, STUDENT.str.to_uppercase(), "student")
    ),
    "names, classes and text": lambda log: log.with_columns(
        pl.format("8{}", STUDENT.str.tail(1)).alias("class"),
        name=pl.format("Pupil {}", STUDENT),
        question_text=pl.format("Add {}", ROW // 70 % 2),
    ),
    "quizzes": lambda log: log.with_columns(quiz=pl.format("Week {}", ROW // 400)),
    "code": lambda log: log.with_columns(code=pl.format('print("{}")', ROW)),
    "an empty file, and one that is no log": lambda log: [log[:0], log[:900], log.select(x="kc"), log[900:]],
}


@pytest.mark.parametrize("case", CASES)
def test_pieces_make_the_local_log(plain, save, case):
    folder = save(CASES[case](plain))
    remote, lines = read_apart(folder)
    assert (len(remote.pieces), lines) == (4, [])
    assert_same(remote.whole(), read_log(folder))


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda log: [log], "it is one file"),
        (lambda log: [log, log[:0]], "one file has all the answers"),
        (lambda log: log.with_columns(time=where(LATE, pl.lit("n/a"), "time")), "the times are text"),
        (
            lambda log: log.with_columns(time=ROW.rank().over("student")).sort(ROW * 37 % 101),
            "may be durations",
        ),
        (lambda log: log.drop("time").with_columns(quiz=pl.format("Week {}", ROW // 400)), "the quizzes"),
        (
            lambda log: log.with_columns((ROW % 2).alias("class"), student=STUDENT.str.tail(2)),
            "several classes",
        ),
        (lambda log: [pl.DataFrame({"student": ["a", "b"], "Q1": [0, 1], "Q2": [1, 0]})] * 2, "each item"),
    ],
)
def test_one_worker_reads_what_only_all_rows_can_settle(plain, save, spoil, reason):
    folder = save(spoil(plain))
    remote, (line,) = read_apart(folder)
    assert line.startswith("One worker reads")
    assert reason in line
    assert_same(remote.whole(), read_log(folder))


def test_a_second_download_is_left_out(plain, save):
    folder = save(plain)
    (folder / "month1 (1).parquet").write_bytes((folder / "month1.parquet").read_bytes())
    assert len(read_apart(folder)[0]) == ROWS


def test_excerpts_that_miss_a_telling_row_are_caught(plain, save, monkeypatch):
    monkeypatch.setattr(pieces, "_telling_rows", lambda _: [[0]])
    folder = save(CASES["a list of KCs in one row"](plain))
    remote, (line,) = read_apart(folder)
    assert "cannot be understood apart" in line
    assert_same(remote.whole(), read_log(folder))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ([where(LATE, 5, "correct")], "month2.parquet, row 992: '5'"),
        ([where(LATE, pl.lit("soon"), "time"), where(ROW == 9, 5, "correct")], "row 992: the time 'soon'"),
        ([where(ROW >= 2002, None, "time")], "has times and"),
        ([pl.lit("~~").alias("kc")], "None of the answers has a KC"),
    ],
)
def test_errors_are_the_local_ones(plain, save, changes, cause):
    folder, messages = save(plain.with_columns(changes)), set()
    for read in (read_log, read_apart):
        with pytest.raises(KcgraphError, match=cause) as caught:
            read(folder)
        messages.add(str(caught.value))
    assert len(messages) == 1


def test_the_limit_is_on_all_pieces_together_whatever_the_memory_here(plain, save, monkeypatch):
    folder = save(plain)
    monkeypatch.setattr(limits, "_memory", lambda: 150 * ROWS // 2)
    assert len(read_apart(folder)[0]) == ROWS
    monkeypatch.setattr(limits, "MAX_ANSWERS", ROWS - 1)
    with pytest.raises(KcgraphError, match="The log has too many rows"):
        read_apart(folder)


@pytest.mark.parametrize("case", ["a row for each KC", "names, classes and text", "code"])
def test_groups_and_parts_are_the_local_ones(plain, save, monkeypatch, case):
    folder = save(CASES[case](plain))
    local, (remote, _) = read_log(folder), read_apart(folder)
    whole = digest(local)
    for students in ([31, 2, 17, 2], [3, 4, 5], range(8, 33), []):
        chosen = np.array(students, int)
        assert_same(remote.of_students(chosen), local.of_students(chosen))
        assert_same(local.of_students(chosen), local.of_answers(np.isin(local.student, chosen)))
    monkeypatch.setattr(sampling, "PART_ANSWERS", 700)
    assert list(sampling.parts(remote, len)) == list(sampling.parts(local, len)) != [len(local)]
    assert digest(remote) == digest(local) == whole
