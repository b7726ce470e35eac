"""Reads a file of ticks: JSON lines, Parquet, or a table of FX quotes.

A table is recognised from its first rows, which show who wrote it, what each column is, and its time zone.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from io import BytesIO, StringIO
from itertools import islice

import polars as pl
import pyarrow as pa
from pyarrow import parquet

from brp.core.errors import Code, PlatformError, UsageError
from brp.core.text import decode
from brp.core.validation import required_pair
from brp.core.vocabulary import real_currencies
from brp.datasets.catalogue import FX_SPOT
from brp.datasets.fx_rules import PAIR_PATTERN
from brp.datasets.row_kinds import refuse_other_datasets
from brp.files.cells import DecimalMark, instants, plain_numbers, read_stamps
from brp.files.containers import (
    check_bytes,
    check_extent,
    has_a_checksum,
    is_workbook,
    is_zip,
    opened,
    read_member,
    unzip,
)
from brp.files.grids import Grid, read_delimited
from brp.files.row_shapes import as_whole
from brp.files.tables import Table, first_rows, headless_table_in, tables_in
from brp.ticks.feeds import FEEDS, FX, Feed
from brp.ticks.messages import Schemas, read_messages
from brp.ticks.rules import instant_of_count

_ROLES = {
    "currency_pair": "(currency|ccy)?pair|symbol|instrument|ticker",
    "date": "date|day",
    "time": "(gmt|utc|local)?(date)?(time|timestamp|ts)(gmt|utc|ms|msc)?",
    "bid": "bid(price|rate|px)?",
    "ask": "(ask|offer)(price|rate|px)?",
    "rate": "rate|mid(price|rate|px)?",
    "source": "source",
    "zone": "(time)?zone|tz",
    "volume": "askvol(ume)?",
    "tenor": "tenor|term",
}
"""This maps what a column holds to the pattern of its heading, in lower case and with only its letters."""

_BATCH = 100_000
_UNRECOGNISED = "the file is neither JSON Lines nor a table with a time, a bid and an ask"
_HEADINGS = "Head the columns time, bid and ask, and pair if there are several."

Part = tuple[Feed, pl.DataFrame]
"""A part is a feed and a batch of its ticks as text, like that of `read_messages`. `offset` is the line number."""

_PRICES = ("bid", "ask", "rate")
_QUOTE_ROLES = ("currency_pair", "date", "time", "zone", "source", *_PRICES)


@dataclass(frozen=True)
class Stated:
    """This holds what the user says of a file that does not say it itself."""

    pair: str | None = None
    timezone: str | None = None
    day_first: bool | None = None
    decimal_mark: DecimalMark | None = None
    is_for_several: bool = False
    """If this is set, the same was said of other files, and may not have been meant for this one."""


@dataclass(frozen=True)
class TickLayout:
    source: str
    columns: dict[str, int]
    """This maps what each column holds, such as `bid`, to its position."""
    width: int
    timezone: str | None = None
    """Times that name no zone are in this one, unless the user states another."""
    day_first: bool | None = None
    has_only_changes: bool = False
    """If this is set, an empty bid or ask means that it is as it was in the row before."""
    has_header: bool = False


_TRUEFX = TickLayout("truefx", {"currency_pair": 0, "time": 1, "bid": 2, "ask": 3}, 4, "UTC")
_HISTDATA = TickLayout("histdata", {"time": 0, "bid": 1, "ask": 2}, 4, "-05:00")
"""HistData keeps Eastern Standard Time all year."""


def layout_of(row: list[str]) -> TickLayout | None:
    """Find the layout that a header shows, or the first row of a file that has none."""
    if headed := _from_headings(row):
        return replace(headed, has_header=True)
    if len(row) >= 3 and re.fullmatch("[0-9]{8} [0-9]{9}", row[0]):
        return _HISTDATA
    return _TRUEFX if row[3:] and re.match(PAIR_PATTERN, row[0]) and re.search("[0-9]", row[1]) else None


def roles_of(headings: list[str]) -> list[str | None]:
    """Say what each column holds, by its heading. What stands in brackets, such as a zone, is left out."""
    words = [re.sub(r"\(.*\)|[^a-z]", "", heading.lower()) for heading in headings]
    return [next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, word)), None) for word in words]


def _from_headings(headings: list[str]) -> TickLayout | None:
    roles = roles_of(headings)
    columns = {role: at for at, role in enumerate(roles) if role}
    if not (columns.keys() & {"date", "time"} and ("rate" in columns or columns.keys() >= {"bid", "ask"})):
        return None
    for role in columns:
        if roles.count(role) > 1:
            both = " and ".join(heading for heading, its in zip(headings, roles, strict=True) if its == role)
            raise PlatformError(Code.FILE_AMBIGUOUS, f"{both} could each be the {role}", "Remove or rename one.")
    time_heading = headings[columns.get("time", columns.get("date", 0))].strip().lower()
    in_heading = re.search(r"(?:utc|gmt)(?: ?[+-][0-9:]+)?", time_heading)
    layout = TickLayout("file", columns, len(headings), in_heading[0].upper() if in_heading else None)
    if time_heading == "<time>":
        return replace(layout, source="metatrader", has_only_changes=True)
    is_plain = time_heading.isalpha() and "local" not in time_heading
    if roles[:4] == ["time", "ask", "bid", "volume"]:
        return replace(layout, source="dukascopy", day_first=True, timezone="UTC" if is_plain else layout.timezone)
    return _TRUEFX if columns == _TRUEFX.columns and is_plain and not any(headings[4:]) else layout


def read_ticks(data: bytes, name: str, stated: Stated) -> tuple[Iterator[Part], list[str]]:
    """Read a file in batches, and name what is left unread. Its `name` may give the pair, if no column does."""
    unpacked = _unpacked(data)
    if unpacked.startswith(b"PAR1"):
        grids = [_parquet(unpacked)]
    elif _is_json_lines(unpacked):
        if stated.pair:
            raise UsageError("each line of JSON names its own pair", "Leave out --pair.")
        return _json_lines(unpacked), []
    else:
        grids = read_delimited(unpacked, lambda rows: any(layout_of([c.strip() for c in row]) for row in rows))
    if not (layout := next(filter(None, (layout_of(row) for grid in grids for row in first_rows(grid))), None)):
        raise PlatformError(Code.FILE_UNRECOGNISED, _UNRECOGNISED, _HEADINGS)
    if layout.has_header:
        table: Table | None = tables_in(grids[0], lambda row: bool(_from_headings(row)), is_of_rates=False)[0]
    else:  # Whatever stands above the first row with a digit after its first cell is a title.
        table = headless_table_in(grids[0], lambda row: bool(re.search("[0-9]", "".join(row[1:4]))), layout.width)
    assert table
    table = replace(table, body=as_whole(table.body)) if has_a_checksum(data) else table
    refuse_other_datasets(FX_SPOT, table)
    parts = read_quotes(table, layout, name, stated).iter_slices(_BATCH)
    volumes = [index for index, cell in enumerate(table.header) if "vol" in cell.lower()]
    return ((FX, part) for part in parts), table.unread([*layout.columns.values(), *volumes])


def _unpacked(data: bytes) -> bytes:
    """Unpack a gzip or a zip. HistData's zips have a report beside the ticks, which is passed over."""
    if is_zip(data):
        with opened(data) as archive:
            names = sorted(archive.namelist())
            if len(names) == 2 and names[0].startswith("DAT_") and names[1] == names[0].replace(".csv", ".txt"):
                return read_member(archive, names[0])
    return unzip(data)


def _is_json_lines(data: bytes) -> bool:
    """Say whether a file is JSON Lines rather than a table. Refuse a workbook or a single JSON document."""
    start = decode(data[: 2**16]).lstrip()
    if is_workbook(data) or re.match(r"\[|\{\s*\n", start):
        remedy = "Save them as JSON Lines, CSV or Parquet."
        raise PlatformError(Code.FILE_UNRECOGNISED, "ticks do not come as a workbook or one JSON document", remedy)
    return bool(re.search(r"(?m)^\s*\{.*\}\s*$", start)) or start.startswith("{")


def _json_lines(data: bytes) -> Iterator[Part]:
    """Read JSON Lines in batches. A line belongs to the feed whose series it names, and otherwise to FX."""
    lines = ((n, line.strip()) for n, line in enumerate(StringIO(decode(data), newline=None), 1) if line.strip())
    while batch := list(islice(lines, _BATCH)):
        rows = pl.DataFrame(batch, schema={"offset": pl.Int64, "line": pl.String}, orient="row")
        named = (pl.when(pl.col("line").str.contains(f'"{feed.series}"')).then(pl.lit(feed.name)) for feed in FEEDS)
        rows = rows.with_columns(feed=pl.coalesce(*named, pl.lit(FX.name)))
        for feed in FEEDS:
            if (mine := rows.filter(feed=feed.name)).height:
                messages = mine["line"].cast(pl.Binary).to_list()
                yield feed, read_messages(feed, messages, Schemas()).with_columns(mine["offset"])


def _parquet(data: bytes) -> Grid:
    """Read the columns that matter as a grid of text. Its headings are line 0, so that a line is a row's number."""
    try:
        file = parquet.ParquetFile(BytesIO(data))
        headings = file.schema_arrow.names
        names = [name for name, role in zip(headings, roles_of(headings), strict=True) if role]
        check_extent(file.metadata.num_rows, len(names))
        groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
        check_bytes(sum(group.total_byte_size for group in groups), "the file, unpacked,")
        cells = pl.DataFrame(file.read(names)).cast(pl.String)
    except (OSError, pa.ArrowException, pl.exceptions.PolarsError) as error:
        raise PlatformError(Code.FILE_DAMAGED, f"the Parquet file cannot be read ({error})") from error
    if not names:
        raise PlatformError(Code.FILE_UNRECOGNISED, _UNRECOGNISED, _HEADINGS)
    rows = pl.concat([pl.DataFrame({name: [name] for name in names}), cells])
    rows.columns = list(map(str, range(len(names))))
    return Grid(rows.with_columns(line=pl.int_range(pl.len()), width=len(names)))


def read_quotes(table: Table, layout: TickLayout, name: str, stated: Stated) -> pl.DataFrame:
    """Read a table's rows in the form that `read_messages` gives. `offset` is the line number."""
    present = {role: at for role, at in layout.columns.items() if str(at) in table.body.columns}
    cells = {role: pl.col(str(present[role])) if role in present else pl.lit(None, pl.String) for role in _QUOTE_ROLES}
    rows = table.body.select("fault", "line", message=pl.col("raw_row").cast(pl.Binary), **cells)
    # A price has no thousands to group, so in a file with semicolons a comma is its decimal mark.
    has_commas = any(rows[each].str.contains(",", literal=True).any() for each in _PRICES)
    mark = stated.decimal_mark or (
        None if has_commas and table.separator != ";" else "comma" if has_commas else "point"
    )
    numbers = plain_numbers(rows.select(_PRICES), mark)
    rows = _with_instants(rows.with_columns(numbers[each].fill_null(rows[each]) for each in _PRICES), layout, stated)
    if layout.has_only_changes:
        rows = _with_both_sides(rows)
    return rows.select(
        *("message", "fault", "timestamp", "instant", *_PRICES),
        currency_pair=_pair(rows, layout, name, stated.pair),
        source=pl.col("source").fill_null(layout.source),
        offset="line",
    )


def _with_both_sides(rows: pl.DataFrame) -> pl.DataFrame:
    """Carry the side that did not change down from the last good row. A row with neither side is a trade."""
    quotes = rows.filter(pl.any_horizontal(pl.col("bid", "ask").is_not_null()) | pl.col("fault").is_not_null())
    last, filled = ["", ""], []
    for bid, ask, fault in quotes.select("bid", "ask", "fault").iter_rows():
        filled.append(sides := [bid or last[0], ask or last[1]])
        if not fault and _could_be_a_quote(*sides):
            last = sides
    both = pl.DataFrame(filled, dict.fromkeys(["bid", "ask"], pl.String), orient="row")
    return quotes.with_columns(both.select(pl.all().replace("", None)))


def _could_be_a_quote(bid: str, ask: str) -> bool:
    """Say whether the sides that are known so far pass the rules of FX spot."""
    try:
        return 0 < float(bid or ask) <= float(ask or bid) <= 2 * float(bid or ask) < math.inf
    except ValueError:
        return False


def _with_instants(rows: pl.DataFrame, layout: TickLayout, stated: Stated) -> pl.DataFrame:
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
    try:
        instant = instants((zone or "UTC").strip())
    except ValueError:
        raise UsageError(f"{zone} is not a time zone", "Write it as UTC, Pacific/Auckland or +02:00.") from None
    stamps = stamps.with_columns(rows["timestamp"]).with_columns(
        instant=pl.coalesce(instant, instant_of_count(pl.col("timestamp")))
    )
    unread = (
        pl.when(pl.col("instant").is_not_null())
        .then(None)
        .when(pl.col("wall").is_not_null())
        .then(pl.lit(f"the clocks changed in {zone}, so that time came twice or never"))
        .otherwise(pl.lit("the time is not a date with a time of day, such as 2026-11-23 18:00:00.295"))
    )
    return rows.with_columns(stamps["instant"], fault=pl.coalesce("fault", stamps.select(unread).to_series()))


def _zone(rows: pl.DataFrame, layout: TickLayout, stated: Stated) -> str | None:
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


def _pair(rows: pl.DataFrame, layout: TickLayout, name: str, stated: str | None) -> pl.Expr:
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
