"""Times as numbers or dates, in the spellings that exports and spreadsheets use."""

import polars as pl

from kcgraph.data.distinct import mapped
from kcgraph.data.results import is_missing, number
from kcgraph.data.table import Table
from kcgraph.errors import KcgraphError

DATE_ORDERS = ("dmy", "mdy", "ymd")

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_ISO = ("%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%d")
_CLOCK = (
    r"^t?(?P<hour>\d{1,2}):(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d(?:[.,]\d+)?))?"
    r"\s*(?:(?P<half>[ap])\.?\s?m\.?)?\s*(?:z|utc|gmt|[ecmp][sd]t|ces?t|bst)?"
    r"\s*(?:(?P<sign>[+-])(?P<zone>\d\d):?(?P<zone_minute>\d\d)?)?$"
)
_NUMBER = r"^[+-]?(\d+([.,]\d+)?(e[+-]?\d+)?|\d{1,3}([.,'\s]\d{3})+([.,]\d+)?)$"
_FILLER = r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|\b(?:at|of)\b|(?:st|nd|rd|th)\b"
_DATE = r"^\W*(?P<a>\d+|[a-z]{3,})\W+(?P<b>\d+|[a-z]{3,})\W+(?P<c>\d+)\W*$"


def read_times(cells: pl.Series, rows: pl.Series, table: Table, date_order: str | None) -> pl.Series:
    """Numbers as they are and dates as seconds, with null for a blank. ``rows`` are for messages."""
    if cells.dtype != pl.String:
        return cells.cast(pl.Float64)
    grouping = "." if table.separator == ";" else ""
    if not grouping or not cells.str.contains(".", literal=True).any():
        times = _quickly(cells)
        if times is not None:
            return times
    text = pl.when(~is_missing(pl.col("cell"))).then(pl.col("cell").str.strip_chars().str.to_lowercase())
    frame = pl.DataFrame({"cell": cells, "row": rows}).with_columns(text=text)
    if frame["text"].str.contains(_NUMBER).sum() * 2 >= frame["text"].count():
        times, kind = _numbers(frame, table), "a number, as the other times are"
    else:
        times, kind = _dates(frame, table, date_order), "a date such as 2024-03-31 14:05"
    unread = ~times.is_finite().fill_null(False) & frame["text"].is_not_null()
    _refuse(frame.filter(unread), table, f"is not {kind}.")
    return times


def _quickly(cells: pl.Series) -> pl.Series | None:
    """The times of a column that holds only plain numbers, or ISO dates of one form."""
    times = cells.cast(pl.Float64, strict=False)
    if times.null_count() == cells.null_count():
        return times if times.is_finite().all() else None
    first = cells.drop_nulls().head(1)
    for form in _ISO if first.str.contains(r"^\d{4}-").all() else ():
        if first.str.to_datetime(form, strict=False).count():
            dates = cells.str.to_datetime(form, strict=False, time_unit="us", cache=False)
            return dates.dt.epoch("us") / 1e6 if dates.null_count() == cells.null_count() else None
    return None


def _refuse(faulty: pl.DataFrame, table: Table, fault: str) -> None:
    if len(faulty):
        raise KcgraphError(
            f"{table.name}, row {faulty['row'][0]}: the time {faulty['cell'][0][:40]!r} {fault}"
        )


def _numbers(frame: pl.DataFrame, table: Table) -> pl.Series:
    """Each of comma and point either groups thousands or starts decimals, in the whole column."""
    text = frame["text"].str.replace_all(r"['\s]", "")
    for mark, other in (",.", ".,"):
        marked = text.filter(text.str.contains(mark, literal=True))
        could_group = marked.str.contains(rf"^[+-]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([{other}]\d+)?$").all()
        if not len(marked) or not could_group or text.str.contains(r"^[+-]?\d{4}").any():
            continue
        if marked.str.contains(r"[.,].*[.,]").any():
            text = text.str.replace_all(mark, "", literal=True)
            break
        if (mark == "," or table.separator == ";") and not text.str.contains(r"[.,].*[.,]").any():
            fault = (
                f"may have {mark!r} between thousands or before decimals. Write the times without grouping."
            )
            _refuse(frame.filter(text.str.contains(mark, literal=True)), table, fault)
    return text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def _dates(frame: pl.DataFrame, table: Table, date_order: str | None) -> pl.Series:
    """Days and times of day are read apart, since each has few distinct values."""
    days = frame["text"].str.replace(r"t?\d{1,2}:\d\d.*$", "")
    seconds = mapped(frame["text"].str.strip_prefix(days), _clock_seconds)
    if (days == "").all():
        return seconds
    distinct = frame.with_columns(day=days).unique("day", keep="first", maintain_order=True)
    order = date_order or _evident_order(distinct, table)
    return mapped(days, lambda cells: _day_seconds(cells, order)) + seconds


def _date_parts(days: pl.Expr) -> list[pl.Expr]:
    """The three numbers or words of a date, from left to right."""
    parts = days.str.replace_all(_FILLER, " ").str.replace_all("[年月日]", "-").str.extract_groups(_DATE)
    return [parts.struct[name] for name in "abc"]


def _evident_order(distinct: pl.DataFrame, table: Table) -> str:
    """Whether the day or the month comes first, where some day past the 12th shows it."""
    a, b, _ = (part.cast(pl.Int32, strict=False) for part in _date_parts(pl.col("day")))
    unclear = distinct.filter(a <= 31, b <= 31)
    day_first, month_first = unclear.filter(a > 12), unclear.filter(b > 12)
    if len(day_first) and len(month_first):
        other = f"row {day_first['row'][0]} has {day_first['cell'][0][:40]!r}"
        _refuse(month_first, table, f"has the month first, but {other}. Write all dates in one way.")
    if not len(day_first) and not len(month_first):
        fault = "could have the day or the month first. Say which with --date-order dmy or --date-order mdy."
        _refuse(unclear.filter(a != b), table, fault)
    return "mdy" if len(month_first) else "dmy"


def _day_seconds(days: pl.Expr, unclear_order: str) -> pl.Expr:
    """Seconds from 1970 to the start of each day. A four-digit year or a month's name shows the order."""
    a, b, c = _date_parts(days)
    order = (
        pl.when(a.str.contains(r"^\d{4}$"))
        .then(pl.lit("ymd"))
        .when(a.str.contains("[a-z]"))
        .then(pl.lit("mdy"))
        .when(b.str.contains("[a-z]"))
        .then(pl.lit("dmy"))
        .otherwise(pl.lit(unclear_order))
    )
    year = pl.when(order == "ymd").then(a).otherwise(c).cast(pl.Int32, strict=False)
    year = year + pl.when(year < 70).then(2000).when(year < 100).then(1900).otherwise(0)
    month = pl.when(order == "mdy").then(a).otherwise(b).str.head(3)
    month = month.replace({name: str(at) for at, name in enumerate(_MONTHS, 1)})
    day = pl.when(order == "ymd").then(c).when(order == "mdy").then(b).otherwise(a)
    return pl.format("{}-{}-{}", year, month, day).str.to_date("%Y-%m-%d", strict=False).dt.epoch("s")


def _clock_seconds(clocks: pl.Expr) -> pl.Expr:
    """Seconds after midnight in UTC: 0 for no time of day, and null for one that cannot be read."""
    parts = clocks.replace("", "0:00").str.extract_groups(_CLOCK).struct

    def value(part: str) -> pl.Expr:
        return number(parts[part]).fill_null(0)

    hour = number(parts["hour"])
    hour = pl.when(parts["half"].is_null()).then(hour).otherwise(hour % 12 + 12 * (parts["half"] == "p"))
    offset = (60 * value("zone") + value("zone_minute")) * pl.when(parts["sign"] == "-").then(-1).otherwise(1)
    return pl.when(hour <= 24).then(3600 * hour + 60 * (value("minute") - offset) + value("second"))
