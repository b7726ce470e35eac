"""Ticks in a file: JSON Lines of any feed, or a table of FX quotes as text or Parquet. Each may be zipped."""

import re
from collections.abc import Iterator
from io import BytesIO, StringIO
from itertools import islice

import polars as pl
import pyarrow as pa
from pyarrow import parquet

from brp.domain.errors import Code, PlatformError, UsageError
from brp.domain.reading.containers import is_workbook, is_zip, opened, read_member, unzip
from brp.domain.reading.delimited import read_delimited
from brp.domain.reading.grid import HEADER_DEPTH, Grid
from brp.domain.reading.limits import check_bytes, check_extent
from brp.domain.reading.text import decode
from brp.ticks.feeds import FEEDS, FX, Feed
from brp.ticks.layouts import Stated, layout_of, roles_of
from brp.ticks.messages import read_messages
from brp.ticks.quotes import read_quotes
from brp.ticks.schemas import Schemas

_BATCH = 100_000
_UNRECOGNISED = "the file is neither JSON Lines nor a table with a time, a bid and an ask"
_HEADINGS = "Head the columns time, bid and ask, and pair if there are several."

Part = tuple[Feed, pl.DataFrame]
"""A part is a feed and a batch of its ticks as text, like that of `read_messages`. `offset` is the line number."""


def read_ticks(data: bytes, name: str, stated: Stated) -> Iterator[Part]:
    """Read a file in batches. Its `name` may give the pair of a table that has no column for it."""
    data = _unpacked(data)
    if data.startswith(b"PAR1"):
        grid = _parquet(data)
    elif _is_json_lines(data):
        if stated.pair:
            raise UsageError("each line of JSON names its own pair", "Leave out --pair.")
        return _json_lines(data)
    elif grids := read_delimited(data, lambda rows: layout_of(rows) is not None):
        grid = grids[0]
    else:
        raise PlatformError(Code.FILE_UNRECOGNISED, _UNRECOGNISED, _HEADINGS)

    filled = grid.rows.filter(pl.any_horizontal(pl.col(grid.columns).str.strip_chars() != "")).head(HEADER_DEPTH)
    top = [[cell or "" for cell in row[:width]] for width, *row in filled.select("width", *grid.columns).rows()]
    if not (layout := layout_of(top)):
        raise PlatformError(Code.FILE_UNRECOGNISED, _UNRECOGNISED, _HEADINGS)
    first_line = filled["line"][layout.at] + layout.has_header
    return ((FX, part) for part in read_quotes(grid, layout, first_line, name, stated).iter_slices(_BATCH))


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
        names = [
            name for name, role in zip(file.schema_arrow.names, roles_of(file.schema_arrow.names), strict=True) if role
        ]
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
