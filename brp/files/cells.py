"""Reads the numbers, dates and times in a file's cells, however people have spelled them."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

import polars as pl

from brp.core.errors import Code, PlatformError
from brp.core.validation import zone_name

Epoch = Literal["s", "ms"]

DecimalMark = Literal["point", "comma"]

RATE = pl.Decimal(18, 8)
"""Casting text to this rounds once, half to even, and gives null for whatever is not a number that fits."""
WIDE = pl.Decimal(38, 24)
"""Arithmetic is done in this wider type, so that a result is rounded only once, when it is cast to RATE."""

LIKE_A_RATE = r"^[-+]?(?:[0-9]{1,3}(?:[,. ][0-9]{3})*|[0-9]*)[.,](?:[0-9]{2,}|[1-9])%?$"
"""A cell looks like a rate if it has decimal places. A whole number is more often a count, a year or a code."""

_GROUP = "[ '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}]"
_UNUSUAL = f"[,(\N{MINUS SIGN}]|{_GROUP}"
_EXPONENT = r"(?:[eE][+-]?[0-9]{1,3})?"
_POINT = rf"^[+-]?(?:[0-9]*|[1-9][0-9]{{0,2}}(?:(?:,|{_GROUP})[0-9]{{3}})+)(?:\.[0-9]*)?{_EXPONENT}$"
_COMMA = rf"^[+-]?(?:[0-9]*|[1-9][0-9]{{0,2}}(?:(?:\.|{_GROUP})[0-9]{{3}})+)(?:,[0-9]*)?{_EXPONENT}$"

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:size]: str(number) for number, name in enumerate(_MONTHS.split(), 1) for size in (3, 4, 9)}
_STAMP = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?(?P<day>.+?)"
    r"(?:(?:t|,?\s+)(?P<hour>[0-9]{1,2}):(?P<minute>[0-5][0-9])(?::(?P<second>[0-5][0-9])(?:[.,](?P<fraction>[0-9]+))?)?"
    r"\s*(?:(?P<half>[ap])\.?m\.?)?\s*(?P<zone>z|utc|gmt|nz[sd]t|ae[sd]t|[+-](?:0[0-9]|1[0-4])(?::?[0-5][0-9])?)?)?$"
)
_ZONES = {"z": "+00", "utc": "+00", "gmt": "+00", "nzst": "+12", "nzdt": "+13", "aest": "+10", "aedt": "+11"}
_YEAR = r"(?P<y>[0-9]{4}|[0-9]{2})"
_UNAMBIGUOUS = (
    r"^(?P<y>[0-9]{4})[-/. ](?P<m>[0-9]{1,2}|[a-z]+)[-/. ](?P<d>[0-9]{1,2})$",
    r"^(?P<y>[0-9]{4})m?(?P<m>[0-9]{2})d?(?P<d>[0-9]{2})$",
    rf"^(?P<d>[0-9]{{1,2}})(?:st|nd|rd|th)?[-/. ]*(?P<m>[a-z]+)[-/., ]*{_YEAR}$",
    rf"^(?P<m>[a-z]+)[-/. ]+(?P<d>[0-9]{{1,2}})(?:st|nd|rd|th)?[-/., ]+{_YEAR}$",
)
_EITHER_ORDER = rf"^(?P<a>[0-9]{{1,2}})[-/.](?P<b>[0-9]{{1,2}})[-/.]{_YEAR}$"


@dataclass(frozen=True)
class Spelling:
    """A spelling says how a file writes dates and numbers.

    A field that is None is worked out from the file, which is refused if it is ambiguous.
    """

    day_first: bool | None = None
    decimal_mark: DecimalMark | None = None
    epoch: Epoch | None = None
    """If this is set, times are counts of this unit since 1970."""


def plain_numbers(columns: pl.DataFrame, mark: DecimalMark | None, separator: str = ",") -> pl.DataFrame:
    """Rewrite each column's numbers with a decimal point and no thousands separators.

    A cell that is not a number in the file's spelling becomes null, either here or when it is cast. Unless `mark` is
    given, the cells that can be read only one way decide how to read `1,234` and `1.234`.
    """
    if mark != "comma" and separator != ";" and not any(each.str.contains(_UNUSUAL).any() for each in columns):
        return columns
    columns = columns.select(pl.all().str.replace("\N{MINUS SIGN}", "-", literal=True))
    columns = columns.select(pl.all().str.replace(r"^\(([0-9.,]+)\)$", "-$1"))  # Accountants write -5 as (5).
    cells = pl.concat(columns.get_columns())
    is_point, is_comma = cells.str.contains(_POINT), cells.str.contains(_COMMA)
    if mark != "comma" and separator != ";" and not cells.filter(is_point | is_comma).str.contains(f",|{_GROUP}").any():
        return columns
    points, commas = int((is_point & ~is_comma).sum()), int((is_comma & ~is_point).sum())
    either = cells.filter(is_point & is_comma & cells.str.contains("[.,]"))
    if mark is None and points == commas and (points or len(either)):
        example = either[0] if len(either) else cells.filter(is_comma & ~is_point)[0]
        raise PlatformError(
            Code.FILE_AMBIGUOUS,
            f"the file does not settle whether the mark in {example} is decimal or separates thousands",
            "Add --decimal-mark point or --decimal-mark comma (decimal_mark in a mapping).",
        )
    cell = pl.all()
    if (mark or ("comma" if commas > points else "point")) == "point":
        readable, plain = cell.str.contains(_POINT), cell.str.replace_all(f",|{_GROUP}", "")
        doubtful = cell.str.contains(_COMMA) & cell.str.contains(",") & (mark is None and commas > 0)
    else:
        is_grouped = not points and (is_comma & cells.str.contains(r"\..*,")).any()
        readable, plain = cell.str.contains(_COMMA), cell.str.replace_all(rf"\.|{_GROUP}", "").str.replace(",", ".")
        doubtful = cell.str.contains(_POINT) & cell.str.contains(r"\.") & (mark is None and not is_grouped)
    return columns.select(pl.when(readable & ~doubtful).then(plain))


def shifted(number: pl.Expr, places: pl.Expr) -> pl.Expr:
    """Multiply the text of `number` by ten to the power `places`. Only the exponent changes, so no digit is lost."""
    parts = number.str.extract_groups(r"^([^eE]+)(?:[eE]([+-]?[0-9]{1,3}))?$").struct
    exponent = parts.field("2").cast(pl.Int64).fill_null(0) + places
    return pl.concat_str(parts.field("1"), pl.lit("e"), exponent)


def read_stamps(text: pl.Series, day_first: bool | None) -> pl.DataFrame:
    """Split each text into `date`, `time` since midnight and `offset` from UTC.

    A part that is absent or unreadable is null.
    """
    stamps = text.str.to_lowercase().str.extract_groups(_STAMP).struct.unnest()
    day = pl.col("day")
    either = day.str.extract_groups(_EITHER_ORDER).struct
    order = "ab" if _is_day_first(stamps["day"], day_first) else "ba"
    spellings = [day.str.extract_groups(pattern).struct for pattern in _UNAMBIGUOUS]
    dates = [_date(parts.field("y"), parts.field("m"), parts.field("d")) for parts in spellings]
    date = pl.coalesce(*dates, _date(either.field("y"), either.field(order[1]), either.field(order[0])))

    hour, half = pl.col("hour").cast(pl.Int64), pl.col("half")
    is_hour = (hour <= pl.when(half.is_null()).then(23).otherwise(12)).fill_null(True)
    zone = pl.col("zone").replace(_ZONES).str.replace(":", "").str.pad_end(5, "0")
    offset_minutes = zone.str.slice(1, 2).cast(pl.Int64) * 60 + zone.str.slice(3).cast(pl.Int64)
    return stamps.select(
        date=pl.when(is_hour).then(date),
        time=pl.duration(
            hours=pl.when(half.is_null()).then(hour).otherwise(hour % 12 + (half == "p") * 12),
            minutes=pl.col("minute").cast(pl.Int64),
            seconds=pl.col("second").cast(pl.Int64).fill_null(0),
            microseconds=pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0),
        ),
        offset=pl.duration(minutes=pl.when(zone.str.starts_with("-")).then(-offset_minutes).otherwise(offset_minutes)),
    )


def instants(zone: str) -> pl.Expr:
    """Give the instants of `read_stamps`'s columns. A time with no offset is in `zone`, which is a name or an offset.

    A time that came twice or never, because the clocks changed, is null.
    """
    wall = pl.col("date").cast(pl.Datetime("us")) + pl.col("time")
    offset = pl.col("offset")
    if found := re.fullmatch(r"(?i)(?:UTC|GMT)? ?([+-])(0?[0-9]|1[0-4])(?::?([0-5][0-9]))?", zone):
        offset = offset.fill_null(timedelta(hours=int(found[2]), minutes=int(found[3] or 0)) * int(f"{found[1]}1"))
    in_zone = wall.dt.replace_time_zone("UTC" if found else zone_name(zone), ambiguous="null", non_existent="null")
    return pl.coalesce((wall - offset).dt.replace_time_zone("UTC"), in_zone.dt.convert_time_zone("UTC"))


def read_quarters(text: pl.Series, day_first: bool | None) -> pl.DataFrame:
    """Read each text as `read_stamps` does, but give a quarter's last day for any way of naming that quarter.

    `2023-Q3`, `3Q23`, `Sep-23`, `September Quarter 2023`, `2023-09` and `2023-09-01` are all 2023-09-30. So is
    `2023-07-01`, unless the file has the first days of other months too, and so is monthly.
    """
    text = text.str.replace(r"(?i)\s*\b(quarter|qtr)\b\.?\s*", " ").str.strip_chars()
    for quarter, end in enumerate(["03-31", "06-30", "09-30", "12-31"], 1):
        name = f"(?:q{quarter}|{quarter}q|{_MONTHS.split()[quarter * 3 - 1][:3]}[a-z]*)"
        named = rf"(?i)^(?:([0-9]{{4}})[-/.: ]*{name}|{name}[-/.' ]*([0-9]{{4}}|[0-9]{{2}}))$"
        text = text.str.replace(named, f"{end[3:]} {_MONTHS.split()[quarter * 3 - 1]} ${{1}}${{2}}")
        text = text.str.replace(rf"^([0-9]{{4}})[-/M]{end[:2]}$", f"${{1}}-{end}")
    stamps, date = read_stamps(text, day_first), pl.col("date")
    is_first, place_in_quarter = date.dt.day() == 1, (date.dt.month() - 1) % 3
    starts_quarter = is_first & (place_in_quarter == 0) & ~(is_first & (place_in_quarter != 0)).any()
    names_quarter = starts_quarter | (is_first & (place_in_quarter == 2))
    last_day = date.dt.truncate("1q").dt.offset_by("2mo").dt.month_end()
    return stamps.with_columns(date=pl.when(names_quarter).then(last_day).otherwise(date))


def as_iso(text: str, date_format: str) -> str | None:
    """Rewrite a date or a time that is in a `strptime` format, or give None if it is not."""
    try:
        stamp = datetime.strptime(text, date_format)  # noqa: DTZ007  A zone is applied later, if it has none.
    except (ValueError, re.error):
        return None
    return stamp.isoformat() if re.search("%[HI]", date_format) else stamp.date().isoformat()


def in_english(text: pl.Expr, language: str) -> pl.Expr:
    """Replace the names of months in another language, such as `es` or `pt_BR`, with their English names."""
    from babel.dates import get_month_names  # Slow to import, and seldom needed.

    numbers = {
        name.lower().rstrip("."): number
        for context in ("format", "stand-alone")
        for width in ("wide", "abbreviated")
        for number, name in get_month_names(width, context, language).items()
    }
    names = sorted(numbers, key=len, reverse=True)
    english = [_MONTHS.split()[numbers[name] - 1] for name in names]
    return text.str.to_lowercase().str.replace_many(names, english, leftmost=True)


def _date(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
    century = pl.when(year.str.len_bytes() == 4).then(pl.lit("")).when(year < "69").then(20).otherwise(19)
    text = pl.concat_str(century + year, month.replace(_MONTH_NUMBERS), day, separator="-")
    date = text.str.to_date("%Y-%m-%d", strict=False)
    return pl.when(date.dt.year().is_between(1900, 2200)).then(date)


def _is_day_first(days: pl.Series, stated: bool | None) -> bool:
    """Decide whether 01/02/2026 is in February, from what the user says and from dates that read only one way."""
    parts = days.str.extract_groups(_EITHER_ORDER).struct.unnest().with_columns(text=days).drop_nulls()
    a, b = pl.col("a").cast(pl.Int64), pl.col("b").cast(pl.Int64)
    day_first = parts.filter(a.is_between(13, 31), b <= 12)["text"]
    month_first = parts.filter(b.is_between(13, 31), a <= 12)["text"]
    either = parts.filter(a <= 12, b <= 12, a != b)["text"]
    if stated is not None:
        agree, disagree = (day_first, month_first) if stated else (month_first, day_first)
        if len(disagree) <= len(agree):
            return stated
        cause = f"the date {disagree[0]} does not have the {'day' if stated else 'month'} first"
    elif len(day_first) and len(month_first):
        cause = f"the file has both {day_first[0]} and {month_first[0]}"
    elif len(day_first) or len(month_first) or not len(either):
        return not len(month_first)
    else:
        cause = f"the date {either[0]} could have the day or the month first"
    raise PlatformError(Code.FILE_AMBIGUOUS, cause, "Add --day-first or --month-first (day_first in a mapping).")
