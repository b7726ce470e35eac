"""Turns separated text, Excel workbooks and Bloomberg's Data License files into grids of cells."""

import csv
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from io import BytesIO, StringIO
from itertools import islice, zip_longest

import fastexcel
import polars as pl

from brp.core.errors import Code, PlatformError
from brp.core.text import decode
from brp.files import containers
from brp.files.containers import check_extent, check_width

HEADER_DEPTH = 50
"""The header is looked for in this many rows at the top of a file, not counting empty ones."""

_SEPARATORS = ",;\t|"
_CHUNK_CELLS = 1_000_000
_TOP_BYTES = 2**17

_FILLED_CELL = re.compile(rb"""<(?:\w{1,20}:)?c\s[^<>]{0,200}?\br=["']([A-Za-z]{1,7})(\d{1,12})["'][^<>/]{0,200}>""")
_MIDNIGHT = " 00:00:00"

Cells = dict[tuple[int, int], str]
"""This maps a row and a column, each counted from 0, to the cell's text."""

_Numbered = tuple[int, list[str]]
_MARKERS = ("START-OF-FIELDS", "END-OF-FIELDS", "START-OF-DATA", "END-OF-DATA", "END-OF-FILE")
_SLASHED_DATE = re.compile(r"^(\d\d)/(\d\d)/(\d{4})$")
_AS_ISO = {"mmddyyyy": r"\3-\1-\2", "ddmmyyyy": r"\3-\2-\1"}


@dataclass(frozen=True)
class Grid:
    """A grid holds the cells of one text file, or of one sheet of a workbook."""

    rows: pl.DataFrame
    """The columns are `line`, `width` (how many cells the row has), and text columns named 0, 1, 2 and so on.

    If there is a `raw_row` column, it has each row's own text.
    """
    sheet: str | None = None
    separator: str = ","
    ends_in_mid_line: bool = False

    @property
    def columns(self) -> list[str]:
        return [name for name in self.rows.columns if name.isdigit()]


def numbered_rows(numbered: Sequence[tuple[int, list[str]]]) -> pl.DataFrame:
    """Make the rows of a grid from each row's line number and cells."""
    lines, rows = zip(*numbered, strict=True)
    cells = (pl.Series(str(index), column, pl.String) for index, column in enumerate(zip_longest(*rows)))
    return pl.DataFrame([pl.Series("line", lines), pl.Series("width", map(len, rows)), *cells])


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


def percent_cells(data: bytes) -> dict[str, Cells]:
    """Find each sheet's cells that are formatted as percentages, and give each as text such as `3.15%`."""
    sheets: dict[str, Cells] = defaultdict(dict)
    for sheet, row, column, value, style in _xlsx_cells(data) if containers.is_zip(data) else _xls_cells(data):
        if "%" in re.sub(r'"[^"]*"|\\.', "", style):  # A quoted or escaped sign is only decoration.
            sheets[sheet][row, column] = f"{Decimal(f'{value:.15g}').scaleb(2):f}%"
    return sheets


def _xlsx_cells(data: bytes) -> Iterator[tuple[str, int, int, float, str]]:
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # openpyxl warns of features that it would drop on saving.
        for sheet in openpyxl.load_workbook(BytesIO(data), read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()
            for cell in (cell for row in sheet.iter_rows() for cell in row):
                if isinstance(cell.value, int | float) and cell.row and cell.column:
                    yield sheet.title, cell.row - 1, cell.column - 1, cell.value, cell.number_format


def _xls_cells(data: bytes) -> Iterator[tuple[str, int, int, float, str]]:
    import xlrd

    book = xlrd.open_workbook(file_contents=data, formatting_info=True, logfile=StringIO())
    for sheet in book.sheets():
        for row, cells in enumerate(sheet.get_rows()):
            for column, cell in enumerate(cells):
                if cell.ctype == xlrd.XL_CELL_NUMBER:
                    style = book.format_map[book.xf_list[cell.xf_index].format_key].format_str
                    yield sheet.name, row, column, cell.value, style or ""


def is_data_license(data: bytes) -> bool:
    return b"START-OF-FILE" in data[:64]


def read_data_license(data: bytes) -> Grid:
    """Read the reply to `getdata` or `gethistory`. The headings are IDENTIFIER, DATE for a history, and the fields."""
    lines = [line.strip() for line in decode(data).splitlines()]
    if absent := [marker for marker in _MARKERS if marker not in lines]:
        raise PlatformError(Code.FILE_DAMAGED, f"the Data License file has no {absent[0]} line")
    fields_from, fields_to, data_from, data_to = map(lines.index, _MARKERS[:4])
    options = dict(line.split("=", 1) for line in lines[:data_from] if "=" in line)
    fields = [line for line in lines[fields_from + 1 : fields_to] if line and not line.startswith("#")]
    separator = options.get("DELIMITER") or "|"
    rows = [
        (number, [cell.strip() for cell in line.removesuffix(separator).split(separator)])
        for number, line in enumerate(lines[:data_to], 1)
        if number > data_from + 1 and line and not line.startswith("#")
    ]
    header = ["IDENTIFIER", *(["DATE"] if options.get("PROGRAMNAME") == "gethistory" else []), *fields]
    is_vertical = any(cells[0] == "START SECURITY" for _, cells in rows)
    rows = _from_blocks(rows, fields) if is_vertical else list(_from_lines(rows, len(header)))
    if as_iso := _AS_ISO.get(options.get("DATEFORMAT", "mmddyyyy").lower().replace("/", "")):
        rows = [(number, [_SLASHED_DATE.sub(as_iso, cell) for cell in cells]) for number, cells in rows]
    check_extent(len(rows), len(header))
    return Grid(numbered_rows([(fields_from + 1, header), *rows]), separator=separator)


def _from_lines(rows: list[_Numbered], width: int) -> Iterator[_Numbered]:
    """Drop each line's return code and count of fields. A code other than 0 takes the place of the line's values."""
    for number, (identifier, *rest) in rows:
        code = rest[0] if rest else "missing"
        yield number, [identifier, *(rest[2:] if code == "0" else [f"return code {code}"] * (width - 1))]


def _from_blocks(rows: list[_Numbered], fields: list[str]) -> list[_Numbered]:
    """Join the blocks of a vertical history, which has one for each security and field, into a row for each date."""
    joined: dict[tuple[str, ...], tuple[int, dict[str, str]]] = {}
    field = ""
    for number, cells in rows:
        if cells[0] == "START SECURITY":
            field = cells[-1]
        elif cells[0] != "END SECURITY":
            joined.setdefault(tuple(cells[:2]), (number, {}))[1][field] = " ".join(cells[2:])
        elif cells[-1] != "0":
            joined[*cells[1:2], ""] = number, dict.fromkeys(fields, f"return code {cells[-1]}")
    return [(number, [*key, *(values.get(name, "") for name in fields)]) for key, (number, values) in joined.items()]
