from datetime import UTC, datetime

import polars as pl
import pytest

from kcgraph.data.read import read_log
from kcgraph.errors import KcgraphError

MOMENT = datetime(2021, 2, 13, 13, 3, tzinfo=UTC)


def times(*cells, **options):
    return read_log(
        pl.DataFrame({"student": "s", "kc": "k", "correct": 1, "time": cells}), **options
    ).time.tolist()


@pytest.mark.parametrize(
    "cell",
    [
        "2021-02-13 13:03:00",
        "2021-02-13T13:03",
        "2021-02-13T13:03:00.000Z",
        "2021-02-13T14:33:00+01:30",
        "2021-02-13 08:03:00 -0500",
        "2021-02-13 13:03:00 UTC",
        "2021/2/13 13:03",
        "13/02/2021 13:03",
        "2/13/21 1:03 PM",
        "13.02.2021, 13:03",
        "13 February 2021  1:03 PM",
        "13-Feb-21 13:03",
        "Saturday, February 13th, 2021 at 1:03 p.m.",
        "2021年2月13日 13:03",
        MOMENT,
        MOMENT.replace(tzinfo=None),
    ],
)
def test_a_date_has_many_spellings(cell):
    assert times(cell) == [MOMENT.timestamp()]


def test_spellings_may_be_mixed_and_twelve_am_is_midnight():
    first, *rest = times("2021-02-13", "13 Feb 2021 12:01 AM", "2021-02-13 12:00 PM")
    assert [time - first for time in rest] == [60, 12 * 3600]


def test_day_and_month_are_never_guessed():
    with pytest.raises(KcgraphError, match=r"row 1: the time '01/02/2021'.*--date-order"):
        times("01/02/2021", "02/01/2021")
    assert times("01/02/2021", date_order="dmy") == times("2021-02-01")
    assert times("01/02/2021", date_order="mdy") == times("2021-01-02")
    assert times("01/02/2021", "13/02/2021") == times("2021-02-01", "2021-02-13")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (("13/02/2021", "02/14/2021"), "row 2.*month first, but row 1"),
        (("2021-02-13", "2021-02-30"), "row 2: the time '2021-02-30'"),
        (("2021-02-13 10:00", "2021-02-13 27:00"), "row 2"),
        (("900", "1,350"), "row 2.*thousands"),
    ],
)
def test_an_unclear_time_is_refused(cells, message):
    with pytest.raises(KcgraphError, match=message):
        times(*cells)


def test_numbers_sort_as_numbers():
    assert times("10", "9", "1e2") == [9, 10, 100]
    assert times("1,5", "1,25") == [1.25, 1.5]
    assert times("1,000,000", "2,000", "3") == [3, 2000, 1_000_000]


def test_a_date_column_and_a_time_column_make_one_time(write):
    log = read_log(write("student,kc,correct,date,time\ns,a,1,2021-02-14,09:00\ns,b,1,2021-02-13,13:03\n"))
    assert (log.time[0], log.row.tolist()) == (MOMENT.timestamp(), [1, 0])


def test_an_answer_with_no_time_is_dropped_unless_none_has_one(write):
    assert read_log(write("student,kc,correct,time\ns,a,1,1\ns,b,1,\n")).reading.dropped == {"no time": 1}
    assert read_log(write("student,kc,correct,time\ns,a,1,\ns,b,1,\n")).time is None
