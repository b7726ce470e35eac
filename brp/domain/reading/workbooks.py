"""Excel workbooks, as grids of cells."""

import re

import fastexcel
import polars as pl

from brp.domain.errors import Code, PlatformError
from brp.domain.reading import containers
from brp.domain.reading.grid import Grid
from brp.domain.reading.limits import check_extent
from brp.domain.reading.percentages import Cells, percent_cells

_FILLED_CELL = re.compile(rb"""<(?:\w{1,20}:)?c\s[^<>]{0,200}?\br=["']([A-Za-z]{1,7})(\d{1,12})["'][^<>/]{0,200}>""")
_MIDNIGHT = " 00:00:00"


def read_workbook(data: bytes, has_percentages: bool) -> list[Grid]:
    """Read each visible sheet as a grid.

    `has_percentages` adds a slower pass that finds the cells formatted as percentages.
    """
    if containers.is_zip(data):
        _check_extents(data)
    try:
        book = fastexcel.read_excel(data)
        shown = percent_cells(data) if has_percentages else {}
        return [grid for name in book.sheet_names if (grid := _grid(book, name, shown.get(name, {})))]
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in the Rust reader is not an Exception.
        cause = str(error).partition("\n")[0]
        raise PlatformError(Code.FILE_DAMAGED, f"the workbook cannot be read ({cause})") from error


def _check_extents(data: bytes) -> None:
    """Refuse a workbook with a sheet that spans too many cells.

    fastexcel allocates a sheet's whole rectangle, so one far cell in a tiny file would abort the process.
    """
    with containers.opened(data) as archive:
        for name in archive.namelist():
            columns, height = set(), 0
            for cell in _FILLED_CELL.finditer(containers.read_member(archive, name)):
                columns.add(cell[1].upper())
                height = max(height, int(cell[2]))
            check_extent(height, max(map(_column_number, columns), default=0))


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _grid(book: fastexcel.ExcelReader, name: str, percentages: Cells) -> Grid | None:
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    if sheet.visible != "visible" or not sheet.width:
        return None
    numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    columns: list[pl.Series] = []
    for about, text, number in zip(sheet.selected_columns, sheet.to_polars(), numbers, strict=True):
        shown = {row: cell for (row, column), cell in percentages.items() if column == about.absolute_index}
        typed = _as_typed(text, number).alias(str(len(columns)))
        columns.append(typed.scatter(list(shown), list(shown.values())) if shown else typed)
    cells = pl.DataFrame(columns)
    return Grid(cells.with_row_index("line", offset=1).with_columns(width=cells.width), sheet=name)


def _as_typed(text: pl.Series, number: pl.Series) -> pl.Series:
    """Undo what reading as text does: numbers are cut to nine places, and dates gain a time."""
    was_cut = ((text.cast(pl.Float64, strict=False) - number).abs() > 0).fill_null(False)
    # Excel itself keeps fifteen significant digits; beyond them is binary noise.
    text = text.scatter(was_cut.arg_true(), [f"{value:.15g}" for value in number.filter(was_cut)])
    stamps = text.filter(text.str.contains(r"^\d{4}-\d\d-\d\d \d\d:"))
    return text.str.strip_suffix(_MIDNIGHT) if stamps.str.ends_with(_MIDNIGHT).all() else text
