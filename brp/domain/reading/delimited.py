"""Text files with separators, as grids of cells."""

import csv
from collections.abc import Callable, Iterator
from io import StringIO
from itertools import islice

import polars as pl

from brp.domain.errors import Code, PlatformError
from brp.domain.reading.grid import HEADER_DEPTH, Grid, numbered_rows
from brp.domain.reading.limits import check_extent, check_width
from brp.domain.reading.text import decode

_SEPARATORS = ",;\t|"
_CHUNK_CELLS = 1_000_000
_TOP_BYTES = 2**17


def read_delimited(data: bytes, has_header: Callable[[list[list[str]]], bool]) -> list[Grid]:
    """Read the file as one grid, with the first separator that reveals a header. Give no grid if none does."""
    for separator in _SEPARATORS:  # A file that is far too wide is refused before all of it is decoded.
        check_width(max(map(len, _top_rows(decode(data[:_TOP_BYTES]), separator)), default=0))
    text = decode(data)
    for separator in _SEPARATORS:
        if has_header(_top_rows(text, separator)):
            rows = _parsed(text, separator) if '"' in text else _split(text, separator)
            return [Grid(rows, separator=separator, ends_in_mid_line=text[-1] not in "\r\n")]
    return []


def likeliest_top_rows(data: bytes) -> list[list[str]]:
    """Give the first rows of a file whose header was not found, split at whichever separator gives most cells."""
    text = decode(data[:_TOP_BYTES])
    return max((_top_rows(text, separator) for separator in _SEPARATORS), key=lambda rows: sum(map(len, rows)))


def _top_rows(text: str, separator: str) -> list[list[str]]:
    rows = csv.reader(StringIO(text[:_TOP_BYTES], newline=None), delimiter=separator, skipinitialspace=True)
    return list(islice((row for row in rows if any(row)), HEADER_DEPTH))


def _split(text: str, separator: str) -> pl.DataFrame:
    """Split a text that has no quotation mark. Polars does that for all lines at once, ten times as fast as `csv`."""
    data = text.encode().replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    lines = pl.read_lines(data, name="raw_row", row_index_name="line", row_index_offset=1)
    separators = pl.col("raw_row").str.count_matches(separator, literal=True)
    lines = lines.filter(pl.col("raw_row") != "").with_columns(width=separators + 1)
    check_extent(lines.height, width := lines.select(pl.max("width")).item())
    cells = pl.col("raw_row").str.splitn(separator, width).struct.rename_fields(list(map(str, range(width))))
    return lines.select("line", "width", "raw_row", cells.struct.unnest())


def _parsed(text: str, separator: str) -> pl.DataFrame:
    records = _records(text, separator)
    chunk_rows = _CHUNK_CELLS // max(20, *map(len, _top_rows(text, separator)))
    chunks, height, width = [], 0, 0
    while chunk := list(islice(records, chunk_rows)):
        height, width = height + len(chunk), max(width, *(len(row) for _, row in chunk))
        check_extent(height, width)
        chunks.append(numbered_rows(chunk))
    return pl.concat(chunks, how="diagonal")


def _records(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row with the line that it starts on.

    Parsing is strict, because one stray quotation mark would otherwise swallow the rows after it.
    """
    reader = csv.reader(StringIO(text, newline=None), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            if row:
                yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise PlatformError(Code.FILE_DAMAGED, f"line {line} has a stray quotation mark or is cut ({error})") from error
