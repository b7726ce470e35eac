"""Finds the table in a file, wherever it starts and however it was saved."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise
from typing import Self

import polars as pl

from brp.core.errors import Code, PlatformError
from brp.core.text import as_text, counted, listed
from brp.files import containers
from brp.files.cells import LIKE_A_RATE
from brp.files.containers import check_extent
from brp.files.grids import (
    HEADER_DEPTH,
    Grid,
    is_data_license,
    likeliest_top_rows,
    read_data_license,
    read_delimited,
    read_workbook,
)
from brp.files.row_shapes import with_faults

PLACE = ("location", "raw_row", "fault")
"""These columns follow a row from its file to the warehouse. `fault` says why its cells cannot be trusted."""

_NO_VALUE = ["n/a", "na", "n.a.", "n.a", "#n/a", "#n/a n/a", "nd", "n.d.", "null", "nan"]
_NO_VALUE += [".", "..", "...", "-", "--", "\N{EN DASH}", "\N{EM DASH}"]
NO_VALUE = sorted({spell(text) for text in _NO_VALUE for spell in (str.lower, str.upper, str.title)} | {"NaN"})
"""In a series, each of these cells says that nothing was published."""
_PADDING = " \t\r\n\0\N{NO-BREAK SPACE}\N{ZERO WIDTH SPACE}\N{BYTE ORDER MARK}"

MOST_FOOTNOTES = 50
_STARTS_LIKE_A_NOTE = r"(?i)[*†‡#©]|[(\[]\w{1,2}[)\]]|(sources?|notes?|disclaimer|copyright|end)\b"
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_MONTH_BANNER = rf"(?i)^\W*(?:{_MONTH}\W*(?:[0-9]{{2}}|[0-9]{{4}})?|[0-9]{{4}}\W+(?:{_MONTH}|[01][0-9]))\W*$"
_TWO_WORDS = r"\S\s+\S"

Reader = Callable[[bytes], Iterable[Mapping[str, object]]]
"""A reader takes a file's bytes, and gives each row as its cells by heading.

It may add `location`, `raw_row` and `fault` to a row.
"""
_MEND_IT = "Have it yield each row, or return a list of them."

_UNIT_HEADING = r".*(units?|unitmult|multiplier|nominal|quant(ity)?|qty|scale|factor)|unit(of)?measure|per|amount|uom"


@lru_cache(maxsize=4096)
def label(text: str) -> str:
    """Strip a heading of its case, spacing and punctuation, so that `Mid Rate` and `mid_rate` are one label."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


def position_name(index: int) -> str:
    """Name a column by its position, which counts from 1."""
    return f"column {index + 1}"


@dataclass(frozen=True)
class Table:
    """A table holds a header, the rows above it, and the rows below it, all as text."""

    above: list[list[str]]
    header: list[str]
    body: pl.DataFrame
    """The body has the PLACE columns, and a column for each cell of the header, named by its index."""
    separator: str
    sheet: str | None = None
    notes: tuple[str, ...] = ()
    """These notes name the parts of the file that have numbers and belong to no table."""
    ignored: frozenset[int] = frozenset()
    """The user has said that these columns are not to be read."""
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
        return self.melt_sets(fields, [(identity, {value: index}) for index, identity in series.items()])

    def melt_sets(
        self, fields: Mapping[str, int], series: Iterable[tuple[Mapping[str, str], Mapping[str, int]]]
    ) -> pl.DataFrame:
        """Do the same where a series has several columns, such as a bid and an ask. Each series gives them by field."""
        body = self.body.lazy()
        parts = (
            body.filter(pl.any_horizontal(map(_is_filled, values.values()))).select(
                *PLACE,
                **{field: _filled(index) if len(values) > 1 else pl.col(str(index)) for field, index in values.items()},
                **{field: pl.col(str(index)) for field, index in fields.items()},
                **{field: pl.lit(text, pl.String) for field, text in identity.items()},
            )
            for identity, values in series
        )
        return pl.concat(parts, how="diagonal").collect()

    def count(self, columns: list[int]) -> int:
        """Count the filled cells of these columns."""
        return sum(self.body.select(_is_filled(index).sum()).item() for index in columns)

    def unread(self, read: Collection[int]) -> list[str]:
        """Name every part of the table's file that has a cell like a rate, other than the columns that were `read`.

        Every reader ends with this, so that no number is left out in silence.
        """
        others = [name for name in self.body.columns if name.isdigit() and int(name) not in {*read, *self.ignored}]
        counts = self.body.select(pl.col(others).str.contains(LIKE_A_RATE).sum()).row(0) if others else ()
        unread = {int(name): count for name, count in zip(others, counts, strict=True) if count}
        names = (dict(enumerate(self.header)).get(index) or position_name(index) for index in unread)
        where = f" of sheet {self.sheet}" if self.sheet else ""
        note = f"Did not read {counted(sum(unread.values()), 'number')} in these columns{where}: {listed(names)}"
        return [*self.notes, note] if unread else list(self.notes)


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
    grids = read_grids(data, is_header, has_percentages)
    found = [(grid, tables_in(grid, is_header, may_continue, is_of_rates)) for grid in grids]
    if not any(tables for _, tables in found):
        top = (
            [row for grid in grids for row in _top_rows(grid.rows, grid)]
            if grids
            else likeliest_top_rows(containers.unzip(data))
        )
        headings = max(([cell.strip(_PADDING) for cell in row if cell] for row in top), key=len, default=[])
        cause = f"the file has no header row with {wanted}; its headings seem to be {listed(headings)}"
        remedy = "Check the file. Rename its headings, or write a mapping (with `across` for a column per series)."
        raise PlatformError(Code.FILE_UNRECOGNISED, cause, remedy)
    first, *others = (table for _, tables in found for table in tables)
    sheets = [grid.sheet or "" for grid, tables in found if not tables and _has_a_number(grid)]
    notes = [f"Did not read these sheets, which have no such header: {', '.join(sheets)}"] if sheets else []
    return [replace(first, notes=(*notes, *first.notes)), *others]


def _has_a_number(grid: Grid) -> bool:
    return any(grid.rows[name].str.contains(f"{LIKE_A_RATE}|^[0-9]+$").any() for name in grid.columns)


def find_headless_table(data: bytes, is_row: Callable[[list[str]], bool]) -> Table | None:
    """Find a table with no header, from the first row that `is_row` accepts. Head its columns 1, 2 and so on."""
    return next(filter(None, (headless_table_in(grid, is_row) for grid in read_grids(data, is_row))), None)


def headless_table_in(grid: Grid, is_row: Callable[[list[str]], bool], width: int | None = None) -> Table | None:
    """Find such a table in a grid. Unless its `width` is known, it is as wide as its first row."""
    rows = _located(grid)
    top = _top_rows(rows, grid)
    if (at := next((index for index, row in enumerate(top) if is_row(row)), None)) is None:
        return None
    width = width or (len(grid.columns) if grid.sheet else rows["width"][at])
    header = [str(number + 1) for number in range(min(width, len(grid.columns)))]
    body = with_faults(grid, rows.slice(at), header, width, ends_the_file=True)
    return Table(top[:at], header, body, grid.separator, grid.sheet, _numbers_above(top[:at]))


def _numbers_above(above: list[list[str]]) -> tuple[str, ...]:
    rows = [" ".join(filter(None, row)) for row in above if any(re.match(LIKE_A_RATE, cell) for cell in row)]
    return (f"Did not read the numbers above the table: {listed(rows, 5)}",) if rows else ()


def read_grids(data: bytes, is_wanted: Callable[[list[str]], bool], has_percentages: bool = False) -> list[Grid]:
    """Read a workbook's sheets, or a text file with the separator that reveals a wanted row."""
    is_whole, data = containers.has_a_checksum(data), containers.unzip(data)
    if containers.is_workbook(data):
        return read_workbook(data, has_percentages)
    if kind := containers.other_kind(data):
        raise PlatformError(Code.FILE_UNRECOGNISED, f"the file is {kind}, not a table")
    if is_data_license(data):
        return [read_data_license(data)]
    grids = read_delimited(data, lambda rows: any(is_wanted([c.strip(_PADDING) for c in row]) for row in rows))
    return [replace(grid, ends_in_mid_line=grid.ends_in_mid_line and not is_whole) for grid in grids]


def _is_filled(index: int) -> pl.Expr:
    cell = pl.col(str(index))
    return cell.is_not_null() & ~cell.is_in(NO_VALUE)


def _filled(index: int) -> pl.Expr:
    return pl.when(_is_filled(index)).then(str(index))


def _top_rows(rows: pl.DataFrame, grid: Grid, count: int = HEADER_DEPTH) -> list[list[str]]:
    return [list(row) for row in rows.head(count).select(pl.col(grid.columns).fill_null("")).rows()]


def first_rows(grid: Grid) -> list[list[str]]:
    """Give the rows among which a header is looked for, each with only the cells that it has."""
    rows = _located(replace(grid, rows=grid.rows.head(100 * HEADER_DEPTH)))
    return [row[:width] for row, width in zip(_top_rows(rows, grid), rows["width"], strict=False)]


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


def tables_in(
    grid: Grid, is_header: Callable[[list[str]], bool], may_continue: bool = False, is_of_rates: bool = True
) -> list[Table]:
    """Find the tables in one grid, as `find_tables` does."""
    rows = _located(grid)
    top = _top_rows(rows, grid)
    at = next((index for index, row in enumerate(top) if is_header(row)), None)
    if at is None:
        return []
    rows, footnotes = _without_footnotes(rows.slice(at), grid) if is_of_rates else (rows.slice(at), ())
    notes = _numbers_above(top[:at]) + tuple(
        f"Did not read the notes under the table, from {each} on." for each in footnotes[:1]
    )
    last_line, tables = rows["line"][-1], list[Table]()
    for part in _split_at_headers(rows, grid, is_header if may_continue else lambda row: False):
        (header,) = _top_rows(part, grid, 1)
        body = _without_banners(part.slice(1), grid, top[:at]) if _may_have_banners(header) else part.slice(1)
        ends_the_file = not footnotes and last_line in body["line"].tail(1)
        body = with_faults(grid, body, header, part["width"][0], ends_the_file)
        above, notes = ([], ()) if tables else (top[:at], notes)
        tables.append(Table(above, header, body, grid.separator, grid.sheet, notes))
    return tables


def _may_have_banners(header: list[str]) -> bool:
    """Say whether a row with one cell can be a banner. Under a heading `month`, it dates the rows below it."""
    return sum(map(bool, header)) > 1 and "month" not in map(label, header)


def _without_banners(body: pl.DataFrame, grid: Grid, above: list[list[str]]) -> pl.DataFrame:
    """Drop the rows that only name a month, and those that repeat a title from above the header."""
    titles = [row for row in above if not has_numbers(row)]
    first_cells = [row[0] for row in titles if row[0]]
    is_lone = pl.sum_horizontal(pl.col(grid.columns).is_not_null()) == 1
    doubtful = body.filter(is_lone | pl.col("0").is_in(first_cells))
    lines = [
        line
        for line, row in zip(doubtful["line"], _top_rows(doubtful, grid, doubtful.height), strict=True)
        if row in titles or re.match(_MONTH_BANNER, "".join(row))
    ]
    return body.filter(~pl.col("line").is_in(lines)) if lines else body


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


def count_footnotes(last_rows: Sequence[Sequence[str]], first_cells: Iterable[str]) -> int:
    """Count the notes at the end of a table's `last_rows`. `first_cells` samples the first cell of its rows of data."""
    shapes = set(map(_shape, first_cells))
    return next((count for count, row in enumerate(reversed(last_rows)) if not _is_note(row, shapes)), len(last_rows))


def has_numbers(row: Sequence[str]) -> bool:
    return any(re.fullmatch(r"[-+(]?[0-9.,/: -]*[0-9][)%]?", cell) for cell in row)


def _is_note(row: Sequence[str], shapes: set[str]) -> bool:
    """Say whether a row is prose that could not be the start of a row like the others."""
    first = row[0] or next(filter(None, row), "")
    if re.match(_STARTS_LIKE_A_NOTE, first):
        return ":" in first or not (has_numbers(row) and _shape(first) in shapes)
    is_prose = re.search(_TWO_WORDS, first) and re.search(r"[^\W\d]{4}", first) and not has_numbers(row)
    is_whole_sentence = len(first.split()) > 3 or not any(row[1:])
    return bool(is_prose and is_whole_sentence) and not any(shape.startswith(_shape(first)) for shape in shapes)


def _shape(cell: str) -> str:
    """Reduce a cell to its pattern, so that `23 November 2026` and `1 May 2025` are both `9 a 9`."""
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", cell))


def reader_table(reader: Reader, name: str, data: bytes) -> Table:
    """Run a user's reader and make a table of its rows.

    If the reader raises its own exception, the file is reported as unrecognised.
    """
    try:
        rows = list(reader(data))
    except PlatformError:
        raise
    except (Exception, SystemExit) as error:
        cause = f"the reader {name} raised {type(error).__name__}: {error}"
        raise PlatformError(Code.FILE_UNRECOGNISED, cause, "Check the file, and then the reader.") from error
    if not all(isinstance(row, Mapping) for row in rows):
        raise PlatformError(Code.MAPPING_INVALID, f"the reader {name} must give a dictionary for each row", _MEND_IT)
    records = [{heading: _text(name, heading, cell) for heading, cell in row.items()} for row in rows]
    if not records:
        raise PlatformError(Code.FILE_UNRECOGNISED, f"the reader {name} found no row")
    for number, record in enumerate(records, 1):
        cells = ",".join(cell or "" for heading, cell in record.items() if heading not in PLACE)
        record |= {"location": record.get("location") or f"row {number}", "raw_row": record.get("raw_row") or cells}
    return Table.of_records(records)


def _text(name: str, heading: str, cell: object) -> str | None:
    if not isinstance(heading, str) or not isinstance(cell, str | int | Decimal | date | None):
        cause = f"the reader {name} gave a {type(cell).__name__} for {heading}"
        raise PlatformError(Code.MAPPING_INVALID, cause, "Give the provider's text as it is. A float is not exact.")
    return None if cell is None else as_text(cell).strip() or None


def is_unit_heading(heading: str) -> bool:
    return bool(re.fullmatch(_UNIT_HEADING, label(heading)))
