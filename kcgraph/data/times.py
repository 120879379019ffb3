"""Times as numbers or dates, in the spellings that exports and spreadsheets use."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import takewhile
from typing import NoReturn

import polars as pl

from kcgraph.data.cells import is_blank, mapped, number
from kcgraph.data.names import words
from kcgraph.errors import KcgraphError

DATE_ORDERS = ("dmy", "mdy", "ymd")
DATE = (
    r"\b\d{1,4}([-/.]) ?\d\d?[-/.] ?\d{2,4}|\b\d{4}\D{1,2}\d\d?\D{1,2}\d"
    r"|\d\d?\D{1,14}\b(19|20)\d\d\b|\d\d?-\w{3}-\d\d"
)
"""A pattern that is found in a date."""
MONTHS = words("""january, february, march, april, may, june, july, august, september, october, november,
    december""")
_FOREIGN_MONTHS = words("""januar, februar, märz, mrz, mai, juni, juli, oktober, dezember, janvier, février,
    mars, avril, juin, juillet, août, septembre, octobre, novembre, décembre, enero, febrero, marzo, abril,
    mayo, junio, julio, agosto, septiembre, octubre, noviembre, diciembre""")
_MONTH = "|".join(dict.fromkeys(name[:size] for size in (10, 4, 3) for name in MONTHS + _FOREIGN_MONTHS))
MONTH_ALONE = rf"(?i)^(({_MONTH})\.?([ -]\d{{4}}|-\d\d)?|(19|20)\d\d-(0[1-9]|1[0-2]))$"
"""A pattern for a month with no day, such as September, Sep-24 or 2024-09."""
DAY_IN_TITLE = re.compile(
    rf"(?i)(?<![^\W_])(\d\d?(?:st|nd|rd|th|\.)?[ -]?)?(?:{_MONTH})"
    r"(?(1)|(?:[ -]\d{4}|[ -]?\d\d?)?)(?![^\W_])"
)
"""A day with no year, or a month, among other words."""
DATE_IN_TITLE = re.compile(
    r"\b(\d{4}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{2,4}"
    r"|\d\d?\w{0,2}\.? [^\W\d]{3,} \d{4}|[^\W\d]{3,} \d\d?, \d{4})"
)
"""A whole date among other words."""
DAY = 86_400
YEAR = 366 * DAY

_ISO = ("%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%d")
_CLOCK = (
    r"(?:(?P<before>[上下]午|午[前後]|오[전후])\s*)?(?P<hour>\d{1,2})[:h](?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-6]\d(?:[.,]\d+)?))?(?:\s*(?P<after>[ap])\.?\s?m\b\.?)?"
)
_BARE_CLOCK = re.sub(r"P<\w+>", ":", _CLOCK)
"""Without its groups, which are slow to capture in every row."""
_AFTERNOON = ("p", "下午", "午後", "오후")
_NUMBER = r"^[+-]?(\d+([.,]\d+)?(e[+-]?\d+)?|\d{1,3}([.,'\s]\d{3})+([.,]\d+)?)$"
_NUMBERED = r"^[^\d:]+(\d+)$"
_NUMERIC_DAY = re.compile(r"\D*(\d{1,4})\D+(\d\d?)\D+(\d{1,4})\D*")
_YEARLESS = r"^(\p{L}+,? )?(\d\d?\p{L}{0,2}[ .-]*\p{L}{3,}\.?|\p{L}{3,}\.?[ -]?\d\d?\p{L}{0,2})$"
_POINT_AFTER_DATE = r"(\d,? )(?:klo |kl\.? |um |at )?(\d\d?)\.([0-5]\d)(?:\.([0-5]\d))?(\D*)$"
_UNIX_TIMES = (8e8, 2.2e9)
_NO_YEAR = (
    "has no year, and the dates do not show which comes first. Add the years, or leave the times out with "
    "--column time=."
)


@dataclass(frozen=True)
class TimeReader:
    """Reads a column of times."""

    place: Callable[[int], str]
    """Where the cell with this index is, for a message."""
    date_order: str | None = None
    points_may_group: bool = False
    """Whether 1.234 may be over a thousand, as in a file with semicolons."""

    def read(self, cells: pl.Series) -> tuple[pl.Series, bool]:
        """Numbers as they are and dates as seconds, with null for a blank; and whether they are dates."""
        return self.read_plain(cells) or self.read_spelled(cells)

    def read_plain(self, cells: pl.Series) -> tuple[pl.Series, bool] | None:
        """As ``read``, if the cells are typed, or are all plain numbers or ISO dates of one form."""
        if cells.dtype.is_temporal():
            return cells.dt.epoch("us") / 1e6, True
        if cells.dtype.is_numeric():
            return _with_kind(cells.set(~cells.is_finite(), None) if cells.dtype.is_float() else cells)
        cells = cells.cast(pl.String)
        quick = quick_reading(pl.lit(cells), cells.head(1000).drop_nulls(), self.points_may_group)
        if quick is not None:
            with suppress(pl.exceptions.PolarsError):
                return self.read_plain(pl.select(quick).to_series())
        return None

    def read_spelled(self, cells: pl.Series) -> tuple[pl.Series, bool]:
        """As ``read``, for text in any spelling. Each cell is read in the light of the others."""
        cells = cells.cast(pl.String)
        text = pl.when(~is_blank(pl.col("cell"))).then(pl.col("cell").str.strip_chars().str.to_lowercase())
        frame = pl.DataFrame({"cell": cells}).with_row_index("at").with_columns(text=text)
        first = frame["text"].drop_nulls().head(1000)
        if 2 * first.str.contains(_NUMBER).sum() >= len(first):
            (times, dated), kind = _with_kind(self._numbers(frame)), "a number, as the other times are"
        elif first.str.contains(_NUMBERED).all() and first.str.replace(r"\s*\d+$", "").n_unique() == 1:
            times, dated = frame["text"].str.extract(_NUMBERED).cast(pl.Float64), False
            kind = "numbered, as the other times are"
        else:
            (times, dated), kind = self._dates(frame), "a date such as 2024-03-31 14:05"
        unread = frame.filter(~times.is_finite().fill_null(False) & frame["text"].is_not_null())
        if len(unread):
            self._refuse(unread, f"is not {kind}. Correct it, or leave the times out with --column time=.")
        return times, dated

    def _refuse(self, faulty: pl.DataFrame, fault: str) -> NoReturn:
        raise KcgraphError(f"{self.place(faulty['at'][0])}: the time {faulty['cell'][0][:40]!r} {fault}")

    def _numbers(self, frame: pl.DataFrame) -> pl.Series:
        """Each of comma and point either groups thousands or starts decimals, in the whole column."""
        text = frame["text"].str.replace_all(r"['\s]", "")
        for mark, other in (",.", ".,"):
            marked = text.filter(text.str.contains(mark, literal=True))
            grouped = marked.str.contains(rf"^[+-]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([{other}]\d+)?$").all()
            if not len(marked) or not grouped or text.str.contains(r"^[+-]?\d{4}").any():
                continue
            if marked.str.contains(r"[.,].*[.,]").any():
                text = text.str.replace_all(mark, "", literal=True)
                break
            if (mark == "," or self.points_may_group) and not text.str.contains(r"[.,].*[.,]").any():
                self._refuse(
                    frame.filter(text.str.contains(mark, literal=True)),
                    f"may have {mark!r} between thousands or before decimals. Write it without grouping.",
                )
        return text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)

    def _dates(self, frame: pl.DataFrame) -> tuple[pl.Series, bool]:
        """The day, the clock and the zone are read apart, since each has few distinct values."""
        if frame["text"].head(1000).str.contains(_POINT_AFTER_DATE).any():
            frame = frame.with_columns(with_colons(pl.col("text"), _POINT_AFTER_DATE))
        clocks = mapped(frame["text"].str.extract(_BARE_CLOCK, 0), _clock_seconds).fill_null(0)
        around = (
            frame["text"].str.replace(f"(?:\\Bt)?{_BARE_CLOCK}", "\0").str.splitn("\0", 2).struct.unnest()
        )
        before, after = pl.col("field_0").str.strip_chars(), pl.col("field_1").fill_null("").str.strip_chars()
        # The clock may stand before the day, or before its year.
        is_day = (before == "") | after.str.contains(r"(^|\s)(19|20)\d\d$")
        day = pl.when(is_day).then(pl.format("{} {}", before, after).str.strip_chars()).otherwise(before)
        frame = frame.hstack(around.select(day=day, zone=pl.when(is_day).then(pl.lit("")).otherwise(after)))
        if (frame["day"] == "").all():
            return clocks.set(frame["text"].is_null(), None), False
        distinct = frame.drop_nulls("day").unique("day", keep="first", maintain_order=True)
        written = distinct["day"]
        distinct = distinct.with_columns(day=_with_first_days(written))
        if yearless := _days_of_a_year(distinct["day"]):
            days = _from_first_day(yearless) or self._refuse(distinct, _NO_YEAR)
        else:
            days = self._days(distinct)
        days = dict(zip(written, map(days.get, distinct["day"]), strict=True))
        zones = {zone: _offset(zone) for zone in frame["zone"].drop_nulls().unique().head(100)}
        starts, offsets = (
            frame[part].replace_strict(seconds, default=None, return_dtype=pl.Float64)
            for part, seconds in (("day", days), ("zone", zones))
        )
        return starts + offsets + clocks, not yearless

    def _days(self, distinct: pl.DataFrame) -> dict[str, float | None]:
        """The start of each day. Those after one that cannot be read may be left out."""
        numeric = {day: match.groups() for day in distinct["day"] if (match := _NUMERIC_DAY.fullmatch(day))}
        unclear = {day: parts for day, parts in numeric.items() if len(parts[0]) < 4}
        readings = {
            order: {day: _numeric_day(parts, order) for day, parts in unclear.items()}
            for order in DATE_ORDERS
        }
        days = dict(readings[self.date_order or self._evident_order(readings, distinct)])
        for day in distinct["day"]:
            if day not in days:
                days[day] = _numeric_day(numeric[day], "ymd") if day in numeric else _parsed(day)
            if days[day] is None:
                break
        return days

    def _evident_order(self, readings: dict[str, dict[str, float | None]], distinct: pl.DataFrame) -> str:
        """The one order of day, month and year that fits all the dates."""

        def rows(days: list[str]) -> pl.DataFrame:
            return distinct.filter(pl.col("day").is_in(days))

        spans = {order: _span(days) for order, days in readings.items() if None not in days.values()}
        if not spans:
            dmy, mdy = readings["dmy"], readings["mdy"]
            day_first = rows([day for day in dmy if dmy[day] and not mdy[day]])
            month_first = rows([day for day in dmy if mdy[day] and not dmy[day]])
            if len(day_first) and len(month_first):
                other = (
                    f"{self.place(day_first['at'][0]).rpartition(', ')[2]} has {day_first['cell'][0][:40]!r}"
                )
                self._refuse(month_first, f"has the month first, but {other}. Write all dates in one way.")
            return "mdy" if len(month_first) else "dmy"
        if "ymd" in spans and len(spans) > 1:
            # With days for years, the dates of a term would spread over decades.
            year_last = min(span for order, span in spans.items() if order != "ymd")
            if year_last > max(300 * DAY, 4 * spans["ymd"]):
                return "ymd"
            if not year_last or spans["ymd"] > max(300 * DAY, 4 * year_last):
                del spans["ymd"]
        first, *others = spans
        if differing := [
            day for day, start in readings[first].items() if any(readings[o][day] != start for o in others)
        ]:
            flags = " or ".join(f"--date-order {order}" for order in spans)
            self._refuse(rows(differing), f"could be more than one day. Say which with {flags}.")
        return first


def quick_reading(cells: pl.Expr, first: pl.Series, points_may_group: bool) -> pl.Expr | None:
    """If a column starts with plain numbers, or ISO dates of one form, a reading that fails on any other."""
    if not len(first):
        return None
    if first.str.contains(r"^\d{1,18}$").all():
        return cells.cast(pl.Int64)
    if not points_may_group and first.str.contains(r"^\d+(\.\d+)?$").all():
        return cells.cast(pl.Float64)
    for form in _ISO if first.str.contains(r"^\d{4}-").all() else ():
        if first.str.to_datetime(form, strict=False).count() == len(first):
            return _iso_dates(cells, form)
    return None


def _iso_dates(cells: pl.Expr, form: str) -> pl.Expr:
    """Polars reads a form of fixed length several times as fast, so whole seconds are read apart."""
    is_whole = cells.str.len_bytes() == len("2024-03-31 14:05:00")
    forms = [(is_whole, form.removesuffix("%.f")), (~is_whole, form)]
    return pl.coalesce(
        pl.when(fits).then(cells).str.to_datetime(own, time_unit="us", cache=False) for fits, own in forms
    )


def _with_kind(times: pl.Series) -> tuple[pl.Series, bool]:
    """The times, and whether they are Unix times. Among those, some files' may be in milliseconds."""
    first, last = pl.Series([times.min(), times.max()], dtype=pl.Float64).fill_null(0)
    if all(_UNIX_TIMES[0] <= time <= _UNIX_TIMES[1] for time in (first, last / 1000)):
        return (times / 1000).zip_with(times > _UNIX_TIMES[1], times.cast(pl.Float64)), True
    return times, _UNIX_TIMES[0] <= first and last <= _UNIX_TIMES[1]


def _span(days: dict[str, float | None]) -> float:
    starts = [start or 0.0 for start in days.values()]
    return max(starts, default=0) - min(starts, default=0)


def with_colons(cells: pl.Expr, clock: str) -> pl.Expr:
    """Clocks such as 9.05 as 9:05. The groups are what leads, the hour, minute, second, and what follows."""
    return cells.str.replace(clock, "$1$2:$3:$4$5").str.replace(r"(:\d\d):(\D|$)", "$1$2")


def day_in_title(title: str) -> str | None:
    """A whole date; or else, in a title with no other year, a day or a month."""
    if date := DATE_IN_TITLE.search(title):
        return date[0]
    day = DAY_IN_TITLE.search(title)
    return day[0] if day and not re.search(r"\d{4}", title.replace(day[0], "")) else None


def days_in_titles(titles: Sequence[str]) -> list[float]:
    """The order of titles such as ``Quiz 12 Sep``, as numbers; none unless all have a day that shows it."""
    days = [day_in_title(title.replace("_", " ")) for title in titles]
    if all(days) and len(set(days)) == len(days):
        with suppress(KcgraphError):
            return TimeReader(str).read(pl.Series(days))[0].to_list()
    return []


def _with_first_days(days: pl.Series) -> pl.Series:
    """Each month as its first day. Sep-24 is a month if such numbers are as close as a course's years."""
    numbers = days.str.extract(r"^\p{L}+-(\d\d)$").cast(pl.Int32).drop_nulls().to_list()
    if not days.str.contains(MONTH_ALONE).all() or (numbers and max(numbers) - min(numbers) > 3):
        return days
    named = days.str.replace(r"^(\D+)-(\d\d)$", "$1 20$2").str.replace(r"^(\D)", "1 $1")
    return named.str.replace(r"^\d{4}-\d\d$", "$0-01")


def _days_of_a_year(days: pl.Series) -> dict[str, float | None]:
    """The start of each day in a leap year, if all are such as 28-Nov."""
    if not days.str.contains(_YEARLESS).all():
        return {}
    starts = dict(takewhile(lambda pair: pair[1], ((day, _parsed(f"{day} 2000")) for day in days)))
    return starts if len(starts) == len(days) else {}


def _from_first_day(starts: dict[str, float | None]) -> dict[str, float | None]:
    """Days with no year, in seconds from the first; nothing if it is unclear which that is.

    The first is the one after a plain gap in the calendar or, if several are listed as the calendar goes, the
    first listed.
    """
    listed = list(dict.fromkeys(filter(None, starts.values())))
    calendar = sorted(listed)
    gaps = sorted(((now - calendar[at - 1]) % YEAR, now) for at, now in enumerate(calendar))
    has_gap = len(gaps) == 1 or gaps[-1][0] >= 2.5 * gaps[-2][0]
    first = gaps[-1][1] if has_gap else listed[0]
    if not has_gap and (len(listed) < 4 or listed != sorted(listed, key=lambda day: (day - first) % YEAR)):
        return {}
    return {day: start and (start - first) % YEAR for day, start in starts.items()}


def _numeric_day(parts: tuple[str, ...], order: str) -> float | None:
    year = "%Y" if len(parts[order.index("y")]) == 4 else "%y"
    form = " ".join(year if letter == "y" else f"%{letter}" for letter in order)
    try:
        return datetime.strptime(" ".join(parts), form).replace(tzinfo=UTC).timestamp()
    except ValueError:
        return None


def _parsed(text: str) -> float | None:
    """A date in words, in any language. With no zone it is taken as UTC."""
    import dateparser

    settings = {"PARSERS": ["absolute-time"], "STRICT_PARSING": True, "DATE_ORDER": "DMY", "TIMEZONE": "UTC"}
    moment = dateparser.parse(text[:100], settings=settings)
    return moment and moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _offset(zone: str) -> float | None:
    """The seconds to add to a clock in this zone, to have UTC. A place, such as Europe/Rome, adds none."""
    if re.fullmatch(r"|z|utc|h|uhr|uur|[a-z]+/[a-z_/]+", zone):
        return 0.0
    return _parsed(f"1 January 1970 00:00 {zone.upper()}")


def _clock_seconds(clocks: pl.Expr) -> pl.Expr:
    """Seconds after midnight, and NaN past the end of the day."""
    parts = clocks.str.extract_groups(_CLOCK).struct
    hour, half = number(parts["hour"]), pl.coalesce(parts["after"], parts["before"])
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * half.is_in(_AFTERNOON))
    seconds = 3600 * hour + 60 * number(parts["minute"]) + number(parts["second"]).fill_null(0)
    return pl.when(hour > 24).then(float("nan")).otherwise(seconds)
