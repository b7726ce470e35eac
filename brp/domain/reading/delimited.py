"""Text files with separators, as grids of cells."""

import csv
from collections.abc import Callable, Iterator
from io import StringIO
from itertools import islice, zip_longest

import polars as pl

from brp.domain.errors import Code, PlatformError
from brp.domain.reading.grid import HEADER_DEPTH, Grid
from brp.domain.reading.limits import check_extent
from brp.domain.reading.text import decode

_SEPARATORS = ",;\t|"
_CHUNK_ROWS = 50_000


def read_delimited(data: bytes, has_header: Callable[[list[list[str]]], bool]) -> list[Grid]:
    """Read the file as one grid, with the first separator that reveals a header. Give no grid if none does."""
    text = decode(data)
    for separator in _SEPARATORS:
        if has_header(_top_rows(text, separator)):
            return [_grid(text, separator)]
    return []


def _top_rows(text: str, separator: str) -> list[list[str]]:
    rows = csv.reader(StringIO(text[: 2**17], newline=None), delimiter=separator, skipinitialspace=True)
    return list(islice((row for row in rows if any(row)), HEADER_DEPTH))


def _grid(text: str, separator: str) -> Grid:
    records = _records(text, separator)
    chunks, height, width = [], 0, 0
    while chunk := list(islice(records, _CHUNK_ROWS)):
        lines, rows = zip(*chunk, strict=True)
        height, width = height + len(rows), max(width, *map(len, rows))
        check_extent(height, width)
        cells = (pl.Series(str(index), column, pl.String) for index, column in enumerate(zip_longest(*rows)))
        chunks.append(pl.DataFrame([pl.Series("line", lines), pl.Series("width", map(len, rows)), *cells]))
    return Grid(pl.concat(chunks, how="diagonal"), separator=separator, ends_in_mid_line=text[-1] not in "\r\n")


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
