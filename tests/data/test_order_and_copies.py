import numpy as np
import polars as pl
import pytest

from kcgraph.data.log import log_frame
from kcgraph.data.read import read_log
from kcgraph.errors import KcgraphError
from kcgraph.simulator.courses import simulate_course
from kcgraph.simulator.spec import CourseSpec


@pytest.fixture(scope="module")
def log():
    return simulate_course(CourseSpec(kcs=12, students=20, answers=60, multi_kc=0.4), seed=3).log


@pytest.fixture(scope="module")
def frame(log):
    return log_frame(log)


def shuffled(frame):
    return frame.sample(fraction=1, shuffle=True, seed=1)


def per_kc(frame):
    return frame.with_columns(pl.col("kc").str.split("~~")).explode("kc")


def test_row_order_does_not_matter_when_there_is_a_time(log, frame, listing):
    mixed = shuffled(frame)
    read = read_log(mixed)
    assert listing(read) == listing(log)
    assert [read.items[item] for item in read.item[np.argsort(read.row)]] == mixed["item"].to_list()


def test_answers_at_one_time_follow_neither_the_rows_nor_the_ids(frame, listing):
    coarse = frame.with_columns(pl.col("time") // 20).unique(["student", "item", "time"], maintain_order=True)
    read = read_log(coarse)
    assert listing(read) == listing(read_log(shuffled(coarse)))
    assert 0.4 < np.mean(np.diff(read.item) > 0) < 0.6
    assert any("share their time" in note for note in read.reading.notes)


def test_without_a_time_row_order_is_time_and_a_note_says_so(log, frame, listing):
    for read in (read_log(frame.drop("time")), read_log(frame.with_columns(time=0), columns={"time": ""})):
        assert listing(read) == listing(log)
        assert read.ordered
        assert "row order is time" in " ".join(read.reading.notes)


def test_an_unordered_log_does_not_depend_on_its_rows(frame, listing):
    exam = frame.unique(["student", "item"], maintain_order=True)
    read = read_log(exam, unordered=True)
    assert not read.ordered
    assert listing(read) == listing(read_log(shuffled(exam), unordered=True))


SORTS = {
    "file by kc": lambda frame: frame.sort("kc", maintain_order=True),
    "each student by kc": lambda frame: frame.sort("student", "kc", descending=True),
    "each student by item": lambda frame: frame.sort("student", "item"),
    "each student by item number": lambda frame: frame.sort("student", "item").with_columns(
        pl.col("item").str.replace("q0", "q")
    ),
    "blocks of kcs in any order": lambda frame: frame.sort(pl.col("kc").hash(1)),
    "one order of items for all": lambda frame: (
        frame.select("student")
        .unique()
        .join(shuffled(frame.drop("student").unique("item")), how="cross", maintain_order="left_right")
    ),
}


@pytest.mark.parametrize("sort", SORTS.values(), ids=SORTS)
def test_rows_that_are_merely_sorted_are_not_time(frame, sort):
    read = read_log(sort(frame.drop("time")))
    assert not read.ordered
    assert "sorted by" in read.reading.notes[0]


def test_one_time_for_a_whole_exam_is_no_order(frame):
    assert not read_log(frame.with_columns(time=pl.col("student").rank("dense"))).ordered


def test_files_with_and_without_times_are_not_mixed(frame):
    with pytest.raises(KcgraphError, match="Frame 1 has times and Frame 2 has none"):
        read_log([frame, frame.drop("time")])


@pytest.mark.parametrize("without", [[], ["time"], ["item"]])
def test_an_answer_written_once_for_each_kc_is_one_answer(frame, listing, without):
    rows = per_kc(frame).drop(without)
    read = read_log(rows if "time" in without else shuffled(rows))
    assert listing(read) == listing(read_log(frame.drop(without)))
    assert sum(read.reading.dropped.values()) == len(rows) - len(frame) > 0


def test_a_q_matrix_does_not_bring_the_copies_back(frame):
    qmatrix = frame.select("item", "kc").unique()
    assert len(read_log(per_kc(frame), qmatrix=qmatrix)) == len(frame)


def test_repeated_attempts_stay_apart_and_in_order(write, listing):
    rows = "s,q,a,0,1\ns,q,b,0,1\n" * 2 + "s,q,a,1,1\ns,q,b,1,1\n"
    read = read_log(write("student,item,kc,correct,time\n" + rows))
    assert listing(read) == [("s", "q", "a~~b", 0), ("s", "q", "a~~b", 0), ("s", "q", "a~~b", 1)]


def test_different_answers_on_one_day_stay_apart(frame):
    days = frame.with_columns(pl.col("time") // 10)
    assert len(read_log(days.drop("item"))) == len(frame)
    assert len(read_log(days.with_columns(item=pl.lit("question 1")))) == len(frame)


def test_untagged_answers_are_kept_only_where_kcs_are_not_needed(write, listing):
    path = write("student,item,kc,correct,time\ns,q,a,1,1\nr,p, ~~ ,0,2\n")
    assert (listing(read_log(path)), read_log(path).reading.dropped) == ([("s", "q", "a", 1)], {"no KC": 1})
    assert listing(read_log(path, need_kcs=False)) == [("r", "p", "", 0), ("s", "q", "a", 1)]


def test_a_log_that_is_read_already_passes_through(log, frame):
    assert read_log(log) is log
    assert not read_log(log, unordered=True).ordered
    with pytest.raises(KcgraphError, match="qmatrix applies when a file is read"):
        read_log(log, qmatrix=frame)


def test_the_same_answer_in_the_same_second_counts_once(write, notes):
    log = read_log(write("student,item,kc,correct,time\n" + "s,q,a,1,2024-03-03 10:01:07\n" * 2))
    assert len(log) == 1
    assert "count once" in notes(log)


def test_a_log_whose_rows_were_all_exported_twice_counts_each_once(frame):
    assert len(read_log(pl.concat([frame, frame]))) == len(frame)
