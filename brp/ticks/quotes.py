"""Reads a table of FX quotes, whose layout is known, as the text of ticks."""

import re
from datetime import timedelta
from zoneinfo import available_timezones

import polars as pl

from brp.domain.errors import Code, PlatformError, UsageError
from brp.domain.fx.currencies import real_currencies
from brp.domain.reading.dates import read_stamps
from brp.domain.reading.grid import Grid
from brp.domain.validation import required_pair
from brp.ticks.layouts import Layout, Stated
from brp.ticks.rules import INSTANT, instant_of_count

_PRICES = ("bid", "ask", "rate")
_ROLES = ("currency_pair", "date", "time", "zone", "source", *_PRICES)


def read_quotes(grid: Grid, layout: Layout, first_line: int, name: str, stated: Stated) -> pl.DataFrame:
    """Read the rows from `first_line` on, in the form that `read_messages` gives. `offset` is the line number."""
    cells = pl.col(grid.columns)
    rows = grid.rows.filter(pl.col("line") >= first_line).with_columns(
        cells.str.strip_chars().replace("", None),
        message=pl.concat_str(cells, separator=grid.separator, ignore_nulls=True).cast(pl.Binary),
    )
    rows = rows.filter(pl.any_horizontal(cells.is_not_null())).with_columns(
        **{
            role: pl.col(str(layout.columns[role])) if role in layout.columns else pl.lit(None, pl.String)
            for role in _ROLES
        }
    )
    rows = rows.with_columns(fault=_row_fault(grid, layout))
    if layout.has_only_changes:
        rows = _with_both_sides(rows)
    rows = _with_instants(_with_decimal_points(rows, grid.separator), layout, stated)
    return rows.select(
        *("message", "fault", "timestamp", "instant", *_PRICES),
        currency_pair=_pair(rows, layout, name, stated.pair),
        source=pl.col("source").fill_null(layout.source),
        offset="line",
    )


def _row_fault(grid: Grid, layout: Layout) -> pl.Expr:
    """Say why a row's shape cannot be trusted, if it cannot."""
    has_more = pl.any_horizontal(pl.lit(False), *(pl.col(name).is_not_null() for name in grid.columns[layout.width :]))
    is_short = pl.col("width") < layout.width
    last = next((role for role, at in layout.columns.items() if at == layout.width - 1), None)
    if last in _PRICES:
        # A last price with fewer places than the one beside it, or than the one above it, has lost some.
        other = {"bid": "ask", "ask": "bid"}.get(last)
        is_short |= _places(last) < (_places(other) if other in layout.columns else _places(last).shift())
    elif last in ("date", "time"):
        is_short |= pl.col(last).str.len_bytes() < pl.col(last).shift().str.len_bytes()
    is_cut = (pl.col("line") == pl.col("line").max()) & grid.ends_in_mid_line & is_short
    return (
        pl.when(has_more)
        .then(pl.lit(f"the row has over {layout.width} cells"))
        .when(is_cut)
        .then(pl.lit("the file ends in mid-row"))
    )


def _places(column: str) -> pl.Expr:
    """Count the decimal places of the numbers in a text column."""
    return pl.col(column).str.extract("[.,]([0-9]*)$").str.len_bytes().fill_null(0)


def _with_both_sides(rows: pl.DataFrame) -> pl.DataFrame:
    """Carry the side that did not change down from the row before. A row with neither side is a trade, not a quote."""
    sides = pl.col("bid", "ask")
    quotes = rows.filter(pl.any_horizontal(sides.is_not_null()) | pl.col("fault").is_not_null())
    return quotes.with_columns(sides.forward_fill())


def _with_decimal_points(rows: pl.DataFrame, separator: str) -> pl.DataFrame:
    """Turn decimal commas into points. If every comma could as well group thousands, refuse the file."""
    prices = pl.concat([rows[name] for name in _PRICES])
    if (commas := prices.filter(prices.str.contains("^[0-9]+,[0-9]+$"))).is_empty():
        return rows
    if separator != ";" and commas.str.contains("^[1-9][0-9]{0,2},[0-9]{3}$").all():
        cause = f"the comma in {commas[0]} could be a decimal mark, or could group thousands"
        raise PlatformError(Code.FILE_AMBIGUOUS, cause, "Save the prices with decimal points and no commas.")
    return rows.with_columns(pl.col(_PRICES).str.replace(",", "."))


def _with_instants(rows: pl.DataFrame, layout: Layout, stated: Stated) -> pl.DataFrame:
    """Add each row's `timestamp` as text, and its `instant`. A time that cannot be read is the row's fault."""
    time, date = pl.col("time"), pl.col("date")
    is_time_of_day = time.is_null() | time.str.contains("^[0-9]{1,2}:")
    whole = pl.when(is_time_of_day).then(pl.concat_str(date, time, separator=" ", ignore_nulls=True)).otherwise(time)
    rows = rows.with_columns(timestamp=whole)
    spelled = rows["timestamp"].str.replace(
        "^([0-9]{8} [0-9]{2})([0-9]{2})([0-9]{2})([0-9]{3})$", "${1}:${2}:${3}.${4}"
    )
    spelled = spelled.str.replace("^(20[0-9]{6}) ?([0-9]{2})([0-9]{2})([0-9]{2})$", "${1} ${2}:${3}:${4}")
    spelled = spelled.str.replace("(?i) ?(?:GMT|UTC)([+-][0-9:]+)$", "${1}")
    stamps = read_stamps(spelled, layout.day_first if stated.day_first is None else stated.day_first)
    stamps = stamps.with_columns(wall=pl.col("date").cast(pl.Datetime("us")) + pl.col("time"))

    zone = _zone(rows, layout, stated)
    if not zone and (unzoned := spelled.filter(stamps["wall"].is_not_null() & stamps["offset"].is_null())).len():
        remedy = "Give it, as in --timezone UTC, Pacific/Auckland or +02:00. MetaTrader's is the broker's server's."
        raise PlatformError(Code.FILE_AMBIGUOUS, f"the file does not say which time zone {unzoned[0]} is in", remedy)
    own = (pl.col("wall") - pl.col("offset")).cast(INSTANT)
    stamps = stamps.with_columns(rows["timestamp"]).with_columns(
        instant=pl.coalesce(own, _in_zone(pl.col("wall"), zone or "UTC"), instant_of_count(pl.col("timestamp")))
    )
    unread = (
        pl.when(pl.col("instant").is_not_null())
        .then(None)
        .when(pl.col("wall").is_not_null())
        .then(pl.lit(f"the clocks changed in {zone}, so that time came twice or never"))
        .otherwise(pl.lit("the time is not a date with a time of day, such as 2026-11-23 18:00:00.295"))
    )
    return rows.with_columns(stamps["instant"], fault=pl.coalesce("fault", stamps.select(unread).to_series()))


def _zone(rows: pl.DataFrame, layout: Layout, stated: Stated) -> str | None:
    """Choose the zone of the times that name none. The user may overrule a vendor's custom, but not the file itself."""
    written = rows["zone"].drop_nulls().unique(maintain_order=True).to_list()
    if written[1:]:
        raise PlatformError(
            Code.FILE_AMBIGUOUS, f"the file has both {written[0]} and {written[1]}", "Split it by zone."
        )
    own = written[0] if written else layout.timezone
    if own and stated.timezone and own.lower() != stated.timezone.strip().lower():
        cause = f"the file's times are in {own}, and --timezone says {stated.timezone}"
        if written or layout.source == "file":
            raise UsageError(cause, "Leave out --timezone.")
        if stated.is_for_several:
            raise UsageError(cause, "Replay this file alone, with --timezone only if its times have been converted.")
    return stated.timezone or own


def _in_zone(wall: pl.Expr, zone: str) -> pl.Expr:
    """Turn clock times into instants. `zone` is a name, such as Pacific/Auckland, or an offset, such as +02:00."""
    if found := re.fullmatch(r"(?i)(?:UTC|GMT)? ?([+-])(0?[0-9]|1[0-4])(?::?([0-5][0-9]))?", zone.strip()):
        offset = timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
        return (wall - offset if found[1] == "+" else wall + offset).cast(INSTANT)
    names = {name.lower(): name for name in available_timezones() - {"localtime", "Factory"}}
    if not (known := names.get(zone.strip().lower())):
        raise UsageError(f"{zone} is not a time zone", "Write it as UTC, Pacific/Auckland or +02:00.")
    return wall.dt.replace_time_zone(known, ambiguous="null", non_existent="null").dt.convert_time_zone("UTC")


def _pair(rows: pl.DataFrame, layout: Layout, name: str, stated: str | None) -> pl.Expr:
    """Take the pair from the file's column, the user or the file's name. Refuse the file if they disagree."""
    given = "".join(required_pair(stated)) if stated else None
    if "currency_pair" in layout.columns:
        letters = rows["currency_pair"].drop_nulls().unique().str.to_uppercase().str.replace_all("[^A-Z]", "")
        if given and (others := sorted(set(letters) - {given})):
            raise UsageError(f"the file has ticks of {others[0]}, and --pair says {given}", "Leave out --pair.")
        return pl.col("currency_pair")
    found = re.findall("(?<![A-Z])(?=([A-Z]{3})[-_ ]?([A-Z]{3})(?![A-Z]))", name.upper())
    named = {base + quote for base, quote in found if {base, quote} <= real_currencies()}
    if given and named and given not in named:
        raise UsageError(f"the file's name says {min(named)}, and --pair says {given}", "Correct one of them.")
    if not given and len(named) != 1:
        raise PlatformError(
            Code.FILE_AMBIGUOUS,
            "neither the file nor its name says which pair it has",
            "Give it, as in --pair NZD/USD.",
        )
    return pl.lit(given or named.pop())
