"""Ticks in a file: JSON Lines of either feed, or TrueFX's CSV."""

import re
from collections.abc import Iterator
from io import StringIO
from itertools import islice

import polars as pl

from brp.domain.datasets.pairs import PAIR_PATTERN
from brp.domain.errors import Code, PlatformError
from brp.domain.reading.containers import is_workbook, unzip
from brp.domain.reading.dates import read_stamps
from brp.domain.reading.delimited import read_delimited
from brp.domain.reading.grid import Grid
from brp.domain.reading.text import decode
from brp.ticks.feeds import BONDS, FX, Feed
from brp.ticks.messages import read_messages

_BATCH = 100_000
_TRUEFX = {"0": "currency_pair", "1": "time", "2": "bid", "3": "ask"}

Part = tuple[Feed, pl.DataFrame]
"""A part is a feed and a batch of its ticks as text, like that of `read_messages`. `offset` is the line number."""


def is_json_lines(data: bytes) -> bool:
    """Say whether a file is JSON Lines rather than CSV. Refuse a workbook or a single JSON document."""
    start = decode((data := unzip(data))[: 2**16]).lstrip()
    if is_workbook(data) or re.match(r"\[|\{\s*\n", start):
        raise PlatformError(
            Code.FILE_UNRECOGNISED, "ticks come as text, one to a line", "Save them as JSON Lines or CSV."
        )
    return bool(re.search(r"(?m)^\s*\{.*\}\s*$", start)) or start.startswith("{")


def json_lines(data: bytes) -> Iterator[Part]:
    """Read JSON Lines in batches. A line that has `bond_isin` is a bond price, and any other is an FX tick."""
    lines = ((n, line.strip()) for n, line in enumerate(StringIO(decode(unzip(data)), newline=None), 1) if line.strip())
    while batch := list(islice(lines, _BATCH)):
        for feed in (FX, BONDS):
            if mine := [(n, line) for n, line in batch if ('"bond_isin"' in line) == (feed is BONDS)]:
                text = read_messages(feed, [line.encode() for _, line in mine])
                yield feed, text.with_columns(offset=pl.Series([n for n, _ in mine]))


def truefx(data: bytes) -> Iterator[Part]:
    """Read TrueFX's CSV in batches. It has no header, and its columns are the pair, UTC time, bid and ask."""
    grids = read_delimited(
        unzip(data), lambda rows: any(row[3:] and re.match(PAIR_PATTERN, row[0].strip()) for row in rows)
    )
    if not grids:
        cause = "the file is neither JSON Lines nor CSV with a pair, a time, a bid and an ask"
        raise PlatformError(Code.FILE_UNRECOGNISED, cause)
    rows = _truefx_text(grids[0])
    yield from ((FX, part) for part in rows.iter_slices(_BATCH))


def _truefx_text(grid: Grid) -> pl.DataFrame:
    cells = pl.col(grid.columns)
    rows = grid.rows.with_columns(
        cells.str.strip_chars().replace("", None),
        message=pl.concat_str(cells, separator=grid.separator, ignore_nulls=True).cast(pl.Binary),
    )
    # Whatever stands above the first row with a digit after its first cell is a title or a header.
    rows = rows.filter(
        pl.any_horizontal(cells.is_not_null()),
        pl.any_horizontal(pl.col("1", "2", "3").str.contains("[0-9]")).fill_null(False).cum_sum() > 0,
    )
    is_cut = (pl.col("line") == pl.col("line").max()) & grid.ends_in_mid_line & (_places("3") < _places("2"))
    has_more = pl.any_horizontal(pl.lit(False), *(pl.col(name).is_not_null() for name in grid.columns[4:]))
    fault = (
        pl.when(has_more)
        .then(pl.lit("the row has over four cells"))
        .when(is_cut)
        .then(pl.lit("the file ends in mid-row"))
    )
    rows = rows.with_columns(fault=fault).rename(_TRUEFX)

    # TrueFX never groups thousands, so where commas do not separate the cells, one is a decimal mark.
    stamps, numbers = read_stamps(rows["time"], None), rows.select(pl.col("bid", "ask").str.replace(",", "."))
    instant = (
        pl.col("date").cast(pl.Datetime("us")) + pl.col("time") - pl.col("offset").fill_null(pl.duration(minutes=0))
    )
    milliseconds = stamps.select(instant.dt.epoch("ms").cast(pl.String)).to_series()
    untimed = pl.when(pl.lit(milliseconds).is_null()).then(pl.lit("the time is not like 20130101 22:00:00.295"))
    return rows.with_columns(fault=pl.coalesce("fault", untimed)).select(
        *("currency_pair", "message", "fault"),
        *numbers,
        timestamp=milliseconds,
        source=pl.lit("truefx"),
        offset="line",
    )


def _places(column: str) -> pl.Expr:
    """Count the decimal places of the numbers in a text column."""
    return pl.col(column).str.extract("[.,]([0-9]*)$").str.len_bytes().fill_null(0)
