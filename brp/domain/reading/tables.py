"""Finds the table in a file, wherever it starts and however it was saved."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import Self

import polars as pl

from brp.domain.errors import Code, PlatformError
from brp.domain.reading import containers
from brp.domain.reading.bloomberg import is_data_license, read_data_license
from brp.domain.reading.cut_numbers import cut_short, is_cut_amount, is_cut_rate
from brp.domain.reading.delimited import likeliest_top_rows, read_delimited
from brp.domain.reading.footnotes import MOST_FOOTNOTES, count_footnotes, has_numbers
from brp.domain.reading.grid import HEADER_DEPTH, Grid
from brp.domain.reading.limits import check_extent
from brp.domain.reading.workbooks import read_workbook
from brp.domain.rows import listed

PLACE = ("location", "raw_row", "fault")
"""These columns follow a row from its file to the warehouse. `fault` says why its cells cannot be trusted."""

_NO_VALUE = ["n/a", "na", "n.a.", "n.a", "#n/a", "#n/a n/a", "nd", "n.d.", "null", "nan"]
_NO_VALUE += [".", "..", "...", "-", "--", "\N{EN DASH}", "\N{EM DASH}"]
NO_VALUE = sorted({spell(text) for text in _NO_VALUE for spell in (str.lower, str.upper, str.title)} | {"NaN"})
"""In a series, each of these cells says that nothing was published."""
_SPLIT_NUMBER = r"(?:^|,)-?[0-9]{1,3},(?:[0-9]+(?:,|$)|[0-9]{3}\.)"
_PADDING = " \t\r\n\0\N{NO-BREAK SPACE}\N{ZERO WIDTH SPACE}\N{BYTE ORDER MARK}"


@lru_cache(maxsize=4096)
def label(text: str) -> str:
    """Strip a heading of its case, spacing and punctuation, so that `Mid Rate` and `mid_rate` are one label."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


@dataclass(frozen=True)
class Table:
    """A table holds a header, the rows above it, and the rows below it, all as text."""

    above: list[list[str]]
    header: list[str]
    body: pl.DataFrame
    """The body has the PLACE columns, and a column for each cell of the header, named by its index."""
    separator: str
    other_sheets: tuple[str, ...] = ()
    """These visible sheets of the workbook have no header of the kind that was looked for."""
    footnotes: tuple[str, ...] = ()
    """These are the locations of the notes under the table, which are not among its rows."""
    around: frozenset[int] = frozenset()
    """In JSON or XML, these columns come from around the records, and not from the records themselves."""
    is_of_series: bool = False
    """If true, the layout gives every series a place on every date, so an empty place only means no value."""

    @classmethod
    def of_records(cls, records: Sequence[Mapping[str, str | None]], header: list[str] | None = None) -> Self:
        """Make a table of rows that are given as cells by heading. Each also has its `location` and `raw_row`."""
        header = header or list(dict.fromkeys(name for record in records for name in record if name not in PLACE))
        check_extent(len(records), len(header))
        names = {**{name: name for name in PLACE}, **{str(index): name for index, name in enumerate(header)}}
        text = {column: [record.get(name) or None for record in records] for column, name in names.items()}
        return cls([], header, pl.DataFrame(text, schema=dict.fromkeys(text, pl.String)), ",")

    def find(self, *headings: str) -> int | None:
        """Find the index of the column with the first heading or, failing that, with any of the others."""
        for wanted in (set(map(label, headings[:1])), set(map(label, headings[1:]))):
            found = [index for index, cell in enumerate(self.header) if label(cell) in wanted]
            if len(found) > 1:
                names = " and ".join(self.header[index] for index in found)
                raise PlatformError(
                    Code.FILE_AMBIGUOUS, f"{names} could each be {headings[0]}", "Rename or remove one."
                )
            if found:
                return found[0]
        return None

    def select(self, fields: Mapping[str, int]) -> pl.DataFrame:
        """Give the PLACE columns and the columns at these indices, each named for its field."""
        return self.body.select(*PLACE, **{field: pl.col(str(index)) for field, index in fields.items()})

    def melt(self, fields: Mapping[str, int], series: Mapping[int, Mapping[str, str]], value: str) -> pl.DataFrame:
        """Give one row for each filled cell of the `series` columns, with the fields that its column stands for."""
        shared = {field: pl.col(str(index)) for field, index in fields.items()}
        body = self.body.lazy()
        return pl.concat(
            body.filter(_is_filled(index)).select(
                *PLACE,
                pl.col(str(index)).alias(value),
                **shared,
                **{field: pl.lit(text, pl.String) for field, text in identity.items()},
            )
            for index, identity in series.items()
        ).collect()

    def count(self, columns: list[int]) -> int:
        """Count the filled cells of these columns."""
        return sum(self.body.select(_is_filled(index).sum()).item() for index in columns)


def find_tables(
    data: bytes,
    is_header: Callable[[list[str]], bool],
    wanted: str,
    has_percentages: bool = False,
    may_continue: bool = False,
    is_of_rates: bool = True,
) -> list[Table]:
    """Find the table in a text file, or in each sheet that has one. `wanted` describes the header to the user.

    With `may_continue`, a table may go on under a second header, as one with a column for each date does.
    Unless it `is_of_rates`, a row may be all prose, so none is taken for a footnote.
    """
    data = containers.unzip(data)
    grids = _grids(data, is_header, has_percentages)
    found = [(grid, _tables(grid, is_header, may_continue, is_of_rates)) for grid in grids]
    if not any(tables for _, tables in found):
        top = [row for grid in grids for row in _top_rows(grid.rows, grid)] if grids else likeliest_top_rows(data)
        headings = max(([cell.strip(_PADDING) for cell in row if cell] for row in top), key=len, default=[])
        cause = f"the file has no header row with {wanted}; its headings seem to be {listed(headings)}"
        remedy = "Check the file. Rename its headings, or write a mapping (with `across` for a column per series)."
        raise PlatformError(Code.FILE_UNRECOGNISED, cause, remedy)
    other_sheets = tuple(grid.sheet or "" for grid, tables in found if not tables)
    return [replace(table, other_sheets=other_sheets) for _, tables in found for table in tables]


def find_headless_table(data: bytes, is_row: Callable[[list[str]], bool]) -> Table | None:
    """Find a table with no header, from the first row that `is_row` accepts. Head its columns 1, 2 and so on."""
    for grid in _grids(containers.unzip(data), is_row, has_percentages=False):
        rows = _located(grid)
        top = _top_rows(rows, grid)
        if (at := next((index for index, row in enumerate(top) if is_row(row)), None)) is None:
            continue
        rows = rows.slice(at)
        is_short = rows["width"][-1] < rows["width"][0]
        if grid.ends_in_mid_line and (is_short or _ends_in_a_cut_number(rows, is_of_rates=False)):
            raise cut_short(rows["location"][-1])
        header = [str(number + 1) for number in range(len(grid.columns) if grid.sheet else rows["width"][0])]
        body = rows.with_columns(fault=_overflow(grid, header, rows["width"][0]))
        return Table(top[:at], header, body, grid.separator)
    return None


def _grids(data: bytes, is_wanted: Callable[[list[str]], bool], has_percentages: bool) -> list[Grid]:
    """Read a workbook's sheets, or a text file with the separator that reveals a wanted row."""
    if containers.is_workbook(data):
        return read_workbook(data, has_percentages)
    if kind := containers.other_kind(data):
        raise PlatformError(Code.FILE_UNRECOGNISED, f"the file is {kind}, not a table of rates")
    if is_data_license(data):
        return [read_data_license(data)]
    return read_delimited(data, lambda rows: any(is_wanted([c.strip(_PADDING) for c in row]) for row in rows))


def _is_filled(index: int) -> pl.Expr:
    cell = pl.col(str(index))
    return cell.is_not_null() & ~cell.is_in(NO_VALUE)


def _top_rows(rows: pl.DataFrame, grid: Grid, count: int = HEADER_DEPTH) -> list[list[str]]:
    return [list(row) for row in rows.head(count).select(pl.col(grid.columns).fill_null("")).rows()]


def _located(grid: Grid) -> pl.DataFrame:
    """Give the rows that are not empty, with their cells trimmed, their `location` and their `raw_row`."""
    cells = pl.col(grid.columns)
    place = f"sheet {grid.sheet}, row " if grid.sheet else "line "
    joined = pl.concat_str(cells.fill_null("") if grid.sheet else cells, separator=grid.separator, ignore_nulls=True)
    return grid.rows.with_columns(
        cells.str.strip_chars(_PADDING).replace("", None),
        location=pl.lit(place) + pl.col("line").cast(pl.String),
        raw_row=pl.col("raw_row") if "raw_row" in grid.rows.columns else joined,
    ).filter(pl.any_horizontal(cells.is_not_null()))


def _tables(grid: Grid, is_header: Callable[[list[str]], bool], may_continue: bool, is_of_rates: bool) -> list[Table]:
    rows = _located(grid)
    top = _top_rows(rows, grid)
    at = next((index for index, row in enumerate(top) if is_header(row)), None)
    if at is None:
        return []
    rows, footnotes = _without_footnotes(rows.slice(at), grid) if is_of_rates else (rows.slice(at), ())
    parts = _split_at_headers(rows, grid, is_header if may_continue else lambda row: False)
    last = parts[-1]
    is_short = last["width"][-1] < last["width"][0]
    if grid.ends_in_mid_line and not footnotes and (is_short or _ends_in_a_cut_number(last, is_of_rates)):
        raise cut_short(last["location"][-1])
    tables = list[Table]()
    for part in parts:
        (header,) = _top_rows(part, grid, 1)
        body = part.slice(1).with_columns(fault=_overflow(grid, header, part["width"][0]))
        tables.append(Table([] if tables else top[:at], header, body, grid.separator, footnotes=footnotes))
    return tables


def _ends_in_a_cut_number(rows: pl.DataFrame, is_of_rates: bool) -> bool:
    """Say whether a table's last cell looks cut, beside the cells just above it. The first row may be a header."""
    *above, last = rows[str(rows["width"][0] - 1)].slice(1).tail(HEADER_DEPTH).to_list() or [None]
    return is_cut_rate(last, above) if is_of_rates else is_cut_amount(last, above)


def _without_footnotes(rows: pl.DataFrame, grid: Grid) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """Take the notes from the end of a header and its rows, and give their locations."""
    body = rows.slice(1)
    last_rows = _top_rows(body.tail(MOST_FOOTNOTES), grid, MOST_FOOTNOTES)
    sample = [*_top_rows(body, grid), *last_rows]
    count = count_footnotes(last_rows, [row[0] for row in sample if has_numbers(row[1:])])
    return rows.head(rows.height - count), tuple(rows["location"].slice(rows.height - count))


def _split_at_headers(rows: pl.DataFrame, grid: Grid, continues: Callable[[list[str]], bool]) -> list[pl.DataFrame]:
    """Split a header and its rows wherever the table `continues` under another header.

    A repeat of the header, as files have when they are joined end to end, is dropped. Any other header is refused,
    because every cell under it would be misread.
    """
    (header,) = _top_rows(rows, grid, 1)
    first = next(index for index, cell in enumerate(header) if cell)
    is_heading = pl.col(str(first)).str.to_lowercase().is_in([cell.lower() for cell in header if cell]).fill_null(False)
    headers = rows.filter(is_heading)
    starts = [rows["line"][0]]
    for row, line, location in zip(_top_rows(headers, grid, headers.height), *headers["line", "location"], strict=True):
        if list(map(label, row)) == list(map(label, header)):
            continue
        if not continues(row):
            raise PlatformError(
                Code.FILE_AMBIGUOUS,
                f"a second table with other columns starts at {location}",
                "Give each table a file or a sheet of its own.",
            )
        header, starts = row, [*starts, line]
    line_number = pl.col("line")
    rows = rows.filter(~is_heading | line_number.is_in(starts))
    if len(starts) == 1:
        return [rows]
    bounds = pairwise([*starts, rows["line"][-1] + 1])
    return [rows.filter(line_number >= start, line_number < end) for start, end in bounds]


def _overflow(grid: Grid, header: list[str], width: int) -> pl.Expr:
    """Give a fault for each row of a text file that has cells beyond the header.

    In text, such a cell means that a stray separator has shifted the row. In a sheet it is only a note.
    """
    beyond = grid.columns[1 + max(index for index, cell in enumerate(header) if cell) :]
    if grid.sheet or not beyond:
        return pl.lit(None, pl.String)
    # An empty extra cell is usually a trailing separator, unless the row seems to have a number split at its comma.
    has_split_number = (
        (pl.col("width") > width) & pl.col("raw_row").str.contains(_SPLIT_NUMBER) & (grid.separator == ",")
    )
    reason = "the row has more cells than the header; a number with a comma in it needs quotation marks"
    return pl.when(pl.any_horizontal(pl.col(beyond).is_not_null()) | has_split_number).then(pl.lit(reason))
