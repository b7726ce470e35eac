"""Finds the table in a file, wherever it starts and however it was saved."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import polars as pl

from brp.domain.errors import Code, PlatformError
from brp.domain.reading import containers
from brp.domain.reading.delimited import read_delimited
from brp.domain.reading.grid import HEADER_DEPTH, Grid
from brp.domain.reading.workbooks import read_workbook

PLACE = ("location", "raw_row", "fault")
"""These columns follow a row from its file to the warehouse. `fault` says why its cells cannot be trusted."""

_NO_VALUE = ["n/a", "na", "n.a.", "-", "..", "\N{EN DASH}", "\N{EM DASH}"]
_SPLIT_NUMBER = r"(?:^|,)-?[0-9]{1,3},(?:[0-9]+(?:,|$)|[0-9]{3}\.)"
_PADDING = " \t\r\n\0\N{NO-BREAK SPACE}\N{ZERO WIDTH SPACE}\N{BYTE ORDER MARK}"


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
    data: bytes, is_header: Callable[[list[str]], bool], wanted: str, has_percentages: bool = False
) -> list[Table]:
    """Find the table in a text file, or in each sheet that has one. `wanted` describes the header to the user."""
    data = containers.unzip(data)
    if containers.is_workbook(data):
        grids = read_workbook(data, has_percentages)
    elif kind := containers.other_kind(data):
        raise PlatformError(Code.FILE_UNRECOGNISED, f"the file is {kind}, not a table of rates")
    else:
        grids = read_delimited(data, lambda rows: any(is_header([c.strip(_PADDING) for c in row]) for row in rows))
    tables = [(grid, _table(grid, is_header)) for grid in grids]
    if not any(table for _, table in tables):
        cause = f"the file has no header row with {wanted}"
        remedy = "Check the file. Rename its headings, or write a mapping (with `across` for a column per series)."
        raise PlatformError(Code.FILE_UNRECOGNISED, cause, remedy)
    other_sheets = tuple(grid.sheet or "" for grid, table in tables if not table)
    return [replace(table, other_sheets=other_sheets) for _, table in tables if table]


def _is_filled(index: int) -> pl.Expr:
    cell = pl.col(str(index))
    return cell.is_not_null() & ~cell.is_in([*_NO_VALUE, *map(str.upper, _NO_VALUE)])


def _table(grid: Grid, is_header: Callable[[list[str]], bool]) -> Table | None:
    cells = pl.col(grid.columns)
    place = f"sheet {grid.sheet}, row " if grid.sheet else "line "
    rows = (
        grid.rows.with_columns(
            cells.str.strip_chars(_PADDING).replace("", None),
            location=pl.lit(place) + pl.col("line").cast(pl.String),
            raw_row=pl.concat_str(
                cells.fill_null("") if grid.sheet else cells, separator=grid.separator, ignore_nulls=True
            ),
        )
    ).filter(pl.any_horizontal(cells.is_not_null()))
    top = [list(row) for row in rows.head(HEADER_DEPTH).select(cells.fill_null("")).rows()]
    at = next((index for index, row in enumerate(top) if is_header(row)), None)
    if at is None:
        return None
    header, body = top[at], rows.slice(at + 1)
    if grid.ends_in_mid_line and body.height and body["width"][-1] < rows["width"][at]:
        raise PlatformError(
            Code.FILE_DAMAGED,
            f"the file ends in the middle of {body['location'][-1]}",
            "Download or export it again. If that row is complete, end it with a line break.",
        )
    body = _without_repeated_header(body, header).with_columns(fault=_overflow(grid, header, rows["width"][at]))
    return Table(top[:at], header, body, grid.separator)


def _without_repeated_header(body: pl.DataFrame, header: list[str]) -> pl.DataFrame:
    """Drop the repeats of the header that files have when they are joined end to end.

    A different header is refused, because every cell under it would be misread.
    """
    first = next(index for index, cell in enumerate(header) if cell)
    is_heading = pl.col(str(first)).str.to_lowercase().is_in([cell.lower() for cell in header if cell]).fill_null(False)
    for row in body.filter(is_heading).iter_rows(named=True):
        if any(label(row[str(index)] or "") != label(cell) for index, cell in enumerate(header)):
            raise PlatformError(
                Code.FILE_AMBIGUOUS,
                f"a second table with other columns starts at {row['location']}",
                "Give each table a file or a sheet of its own.",
            )
    return body.filter(~is_heading)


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
