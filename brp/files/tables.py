"""Finds the table in a file, wherever it starts and however it was saved."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise
from typing import Self

import polars as pl

from brp.core.errors import Code, PlatformError
from brp.core.text import as_text, listed
from brp.files import containers
from brp.files.containers import check_extent
from brp.files.cut_numbers import cut_short, is_cut_amount, is_cut_rate
from brp.files.grids import (
    HEADER_DEPTH,
    Grid,
    is_data_license,
    likeliest_top_rows,
    read_data_license,
    read_delimited,
    read_workbook,
)

PLACE = ("location", "raw_row", "fault")
"""These columns follow a row from its file to the warehouse. `fault` says why its cells cannot be trusted."""

_NO_VALUE = ["n/a", "na", "n.a.", "n.a", "#n/a", "#n/a n/a", "nd", "n.d.", "null", "nan"]
_NO_VALUE += [".", "..", "...", "-", "--", "\N{EN DASH}", "\N{EM DASH}"]
NO_VALUE = sorted({spell(text) for text in _NO_VALUE for spell in (str.lower, str.upper, str.title)} | {"NaN"})
"""In a series, each of these cells says that nothing was published."""
_SPLIT_NUMBER = r"(?:^|,)-?[0-9]{1,3},(?:[0-9]+(?:,|$)|[0-9]{3}\.)"
_PADDING = " \t\r\n\0\N{NO-BREAK SPACE}\N{ZERO WIDTH SPACE}\N{BYTE ORDER MARK}"

MOST_FOOTNOTES = 50
_STARTS_LIKE_A_NOTE = r"(?i)[*†‡#©]|[(\[]\w{1,2}[)\]]|(sources?|notes?|disclaimer|copyright|end)\b"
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
