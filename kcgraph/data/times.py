"""Times as numbers or dates, in the spellings that exports and spreadsheets use."""

import polars as pl

from kcgraph.data.results import is_missing
from kcgraph.data.table import Table
from kcgraph.errors import KcgraphError

DATE_ORDERS = ("dmy", "mdy", "ymd")

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_ISO = ("%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%d")
_CLOCK = (
    r"t?(?P<hour>\d{1,2}):(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d(?:[.,]\d+)?))?\s*(?:(?P<half>[ap])\.?m\.?)?"
    r"\s*(?:z|utc|gmt|[ecmp][sd]t|ces?t|bst)?\s*(?:(?P<sign>[+-])(?P<zone>\d\d):?(?P<zone_minute>\d\d)?)?"
)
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
    frame = pl.DataFrame({"cell": cells, "row": rows})
    distinct = frame.unique("cell", keep="first", maintain_order=True).filter(~is_missing(pl.col("cell")))
    distinct = distinct.with_columns(text=pl.col("cell").str.strip_chars().str.to_lowercase())
    is_number = distinct["text"].str.contains(
        r"^[+-]?(\d+([.,]\d+)?(e[+-]?\d+)?|\d{1,3}([.,'\s]\d{3})+([.,]\d+)?)$"
    )
    if is_number.sum() * 2 > len(distinct):
        times, kind = _numbers(distinct, table), "a number, as the other times are"
    else:
        times, kind = (
            _dates(distinct, table, date_order),
            "a date that kcgraph can read, such as 2024-03-31 14:05",
        )
    _refuse(distinct.filter(~times.is_finite().fill_null(False)), table, f"is not {kind}.")
    return cells.replace_strict(distinct["cell"], times, default=None, return_dtype=pl.Float64)


def _quickly(cells: pl.Series) -> pl.Series | None:
    """The times of a column that holds only plain numbers, or ISO dates of one form."""
    times = cells.cast(pl.Float64, strict=False)
    if times.null_count() == cells.null_count():
        return times if times.is_finite().all() else None
    for form in _ISO:
        if cells.drop_nulls().head(1).str.contains(r"^\d{4}-").all():
            first = cells.drop_nulls().head(1).str.to_datetime(form, strict=False)
            if not first.null_count():
                dates = cells.str.to_datetime(form, strict=False, time_unit="us", cache=False)
                return dates.dt.epoch("us") / 1e6 if dates.null_count() == cells.null_count() else None
    return None


def _refuse(faulty: pl.DataFrame, table: Table, fault: str) -> None:
    if len(faulty):
        raise KcgraphError(
            f"{table.name}, row {faulty['row'][0]}: the time {faulty['cell'][0][:40]!r} {fault}"
        )


def _numbers(distinct: pl.DataFrame, table: Table) -> pl.Series:
    """Each of comma and point either groups thousands or starts decimals, in the whole column."""
    text = distinct["text"].str.replace_all(r"['\s]", "")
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
            _refuse(distinct.filter(text.str.contains(mark, literal=True)), table, fault)
    return text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def _dates(distinct: pl.DataFrame, table: Table, date_order: str | None) -> pl.Series:
    text = pl.col("text")
    day_text = text.str.replace(_CLOCK, " ").str.replace_all(_FILLER, " ").str.replace_all("[年月日]", "-")
    parts = distinct.with_columns(
        text.str.extract_groups(_CLOCK).struct.unnest(), day_text.str.extract_groups(_DATE).struct.unnest()
    )
    if parts.select(day_text.str.contains(r"^\s*$").all()).item():
        return parts.select(_clock_seconds()).to_series()
    a, b, c = (pl.col(part).cast(pl.Int32, strict=False) for part in "abc")
    year_first = pl.col("a").str.contains(r"^\d{4}$")
    unclear = ~year_first & a.is_not_null() & b.is_not_null()
    order = pl.when(year_first).then(pl.lit("ymd")).when(a.is_null()).then(pl.lit("mdy"))
    order = order.when(b.is_null()).then(pl.lit("dmy"))
    order = order.otherwise(pl.lit(date_order or _evident_order(parts.filter(unclear), table)))
    year = pl.when(order == "ymd").then(a).otherwise(c)
    year = year + pl.when(year < 70).then(2000).when(year < 100).then(1900).otherwise(0)
    month = pl.when(order == "mdy").then(pl.col("a")).otherwise(pl.col("b"))
    month = month.str.head(3).replace({name: str(number) for number, name in enumerate(_MONTHS, 1)})
    day = pl.when(order == "ymd").then(c).when(order == "mdy").then(b).otherwise(a)
    date = pl.format("{}-{}-{}", year, month, day).str.to_date("%Y-%m-%d", strict=False)
    return parts.select(date.dt.epoch("s") + _clock_seconds()).to_series()


def _evident_order(unclear: pl.DataFrame, table: Table) -> str:
    """Whether the day or the month comes first, where some day past the 12th shows it."""
    a, b = pl.col("a").cast(pl.Int32), pl.col("b").cast(pl.Int32)
    day_first, month_first = unclear.filter(a > 12), unclear.filter(b > 12)
    if len(day_first) and len(month_first):
        other = f"row {day_first['row'][0]} has {day_first['cell'][0][:40]!r}"
        _refuse(month_first, table, f"has the month first, but {other}. Write all dates in one way.")
    if not len(day_first) and not len(month_first):
        fault = "could have the day or the month first. Say which with --date-order dmy or --date-order mdy."
        _refuse(unclear.filter(a != b), table, fault)
    return "mdy" if len(month_first) else "dmy"


def _clock_seconds() -> pl.Expr:
    """Seconds after midnight in UTC: 0 for a date with no time of day, null for an hour that is none."""

    def value(part: str) -> pl.Expr:
        return pl.col(part).str.replace(",", ".").cast(pl.Float64).fill_null(0)

    hour = value("hour")
    hour = pl.when(pl.col("half").is_null()).then(hour).otherwise(hour % 12 + 12 * (pl.col("half") == "p"))
    offset = (60 * value("zone") + value("zone_minute")) * pl.when(pl.col("sign") == "-").then(-1).otherwise(
        1
    )
    return pl.when(hour <= 24).then(3600 * hour + 60 * (value("minute") - offset) + value("second"))
