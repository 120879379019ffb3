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
        "13.2.2021 klo 13.03.00",
        "13/02/2021 1.03 pm",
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


ORDERS = {
    "a duration beside a timestamp": "time,submitted_at\n45,2024-03-01 10:05\n60,2024-03-01 10:09\n"
    "12,2024-03-01 10:00",
    "a timestamp under another name": "time_taken,time_done\n5,1420000000200000\n3,1420000000300000\n"
    "9,1420000000100000",
    "any name": "dob,logged\n2010-01-01,2024-03-02 08:00\n2010-01-01,2024-03-02 09:00\n"
    "2010-01-01,2024-03-01 10:00",
    "a date that never changes": "term start,time\n2024-01-08,2\n2024-01-08,3\n2024-01-08,1",
    "a clock in another language": "Datum,Uhrzeit\n14.03.2024,9:00\n14.03.2024,10:00 Uhr\n13.03.2024,11:00",
    "a clock under any name": "day,at\n2024-03-14,9:00 am\n2024-03-14,1:00 pm\n2024-03-13,11:00 pm",
    "a date and a stopwatch": "date,time\n2024-03-14,00:00:50\n2024-03-15,00:00:20\n2024-03-13,00:01:00",
    "a day as a number": "date,time\n20240314,09:00\n20240314,10:00\n20240313,11:00",
    "a date in three columns": "year,month,day\n2024,2,1\n2024,2,9\n2024,1,30",
    "a day and a count": "date,order\n2024-03-14,2\n2024-03-14,10\n2024-03-14,1",
    "seconds under any name": "evt\n1700000200\n1700000300\n1700000100",
    "the year after the clock": "time\nFri Mar 1 10:00:00 2024\nSat Mar 2 09:00:00 2024\n"
    "Sun Dec 3 11:00:00 2023",
    "numbered weeks": "time\nweek2\nweek10\nWeek 1",
    "a column of weeks": "week\nW2\nW10\nW1",
    "the year first in two digits": "time\n24-04-02\n24-05-01\n24-03-28",
    "zones by name": "time\n2024-11-03 01:10 EST\n2024-11-03 01:20 EST\n2024-11-03 01:50 EDT",
    "months in french": "date\n2 février 2024\n1 août 2024\n30 décembre 2023",
    "months alone": "Month\nOctober\nJanuary\nSeptember",
    "months under any name": "taken\nOkt\nDez\nSep",
    "months as excel shows them": "month\nOct-23\nSep-24\nSep-23",
    "months after their years": "month\n2023-10\n2024-09\n2023-09",
    "months and years": "month,year\n10,2023\n9,2024\n9,2023",
    "months and days": "month,day,year\n10,3,8\n10,20,8\n9,28,8",
    "months beside a finer time": "month,trial\nSep,2\nSep,3\nJan,1",
    "clocks with points": "Date,Time\n13.3.2024,10.3\n13.3.2024,14\n13.3.2024,9.05",
    "clocks with points and halves": "Date,Time\n13.3.2024,11.30am\n13.3.2024,1.15pm\n13.3.2024,9.05am",
    "clocks with points beside days as numbers": "Date,Time\n45364,10.30\n45364,14.00\n45364,9.05",
    "clocks of four digits": "Date,Time\n2024-03-13,1005\n2024-03-13,1405\n2024-03-13,905",
    "korean afternoons": "time\n2024. 3. 4. 오후 1:00\n2024. 3. 4. 오후 2:00\n2024. 3. 4. 오전 9:00",
}


@pytest.mark.parametrize("columns", ORDERS.values(), ids=ORDERS)
def test_the_true_order_is_found(write, columns):
    starts = ("student,kc,correct", "s,k,0.5", "s,k,1", "s,k,0")
    path = write(
        "".join(f"{start},{rest}\n" for start, rest in zip(starts, columns.splitlines(), strict=True))
    )
    log = read_log(path)
    assert (log.correct.tolist(), log.ordered) == ([0, 0.5, 1], True)


@pytest.mark.parametrize("months", ["Sep Sep Oct", "Sep Oct Jan Mar May Sep", "Sep Dec Mar Jun Jun"])
def test_rows_that_follow_the_months_keep_their_order(write, months):
    rows = "".join(f"s,k{-at % 3},1,{month}\n" for at, month in enumerate(months.split()))
    log = read_log(write("student,kc,correct,month\n" + rows))
    assert (log.ordered, log.time, log.row.tolist()) == (True, None, list(range(len(log))))


def test_months_all_round_the_year_need_their_years():
    with pytest.raises(KcgraphError, match="'March' has no year"):
        times("March", "December", "June", "September")


@pytest.mark.parametrize("spent", [("9.05", "12.75", "8.40"), ("1.30", "0.45", "2.10")])
def test_a_duration_beside_a_date_is_no_clock(write, spent):
    rows = "".join(f"s,k,1,2021-02-13,{one}\n" for one in spent)
    assert set(read_log(write("student,kc,correct,date,time\n" + rows)).time % 86_400) == {0}


@pytest.mark.parametrize("form", ["{}", "0:{:02}", "{}.5"])
def test_a_time_that_may_be_a_duration_is_asked_about_and_both_answers_work(write, form):
    rows = "".join(f"s,k,{at / 10},{form.format(spent)}\n" for at, spent in enumerate((45, 58, 12, 8, 30)))
    path = write("student,kc,correct,time\n" + rows)
    with pytest.raises(KcgraphError, match=r"time spent.*--column time= .*--column time=time"):
        read_log(path)
    assert read_log(path, columns={"time": ""}).row.tolist() == [0, 1, 2, 3, 4]
    assert read_log(path, columns={"time": "time"}).row.tolist() == [3, 2, 4, 0, 1]


def test_newest_first_rows_turn_the_attempts_of_one_day_round_too(write):
    rows = "s,k,1,2024-03-02\ns,k,0.5,2024-03-01\ns,k,0,2024-03-01\n"
    assert read_log(write("student,kc,correct,date\n" + rows)).correct.tolist() == [0, 0.5, 1]


def test_a_time_of_zero_throughout_leaves_the_order_to_the_rows(write):
    log = read_log(write("student,kc,correct,timestamp\ns,b,1,0\ns,a,0,0\ns,b,0,0\n"))
    assert (log.ordered, log.row.tolist()) == (True, [0, 1, 2])


def test_one_file_settles_the_dates_of_another(write):
    rows = "student,kc,correct,date\ns,k,1,{}\n"
    log = read_log([write(rows.format("01/03/2024"), "a.csv"), write(rows.format("13/02/2024"), "b.csv")])
    assert log.row.tolist() == [1, 0]


def test_with_no_time_attempts_that_count_down_show_that_the_newest_come_first(write):
    rows = "s,q,k,1,3\ns,q,k,0.5,2\ns,q,k,0,1\n"
    assert read_log(write("student,item,kc,correct,attempt\n" + rows)).correct.tolist() == [0, 0.5, 1]


def test_iso_dates_may_have_fractions_of_a_second_in_some_rows():
    times = ["2024-03-01 10:00:00", "2024-03-01 10:00:01.5", "2024-03-01 10:00:01"]
    log = read_log(pl.DataFrame({"student": "a", "kc": ["x", "y", "z"], "correct": 1, "time": times}))
    assert (log.time - 1_709_287_200).tolist() == [0, 1, 1.5]
