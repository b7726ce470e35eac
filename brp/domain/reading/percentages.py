"""Finds the cells of a workbook that hold 0.0315 and show 3.15%, since fastexcel does not see formats."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from io import BytesIO, StringIO

from brp.domain.reading import containers

Cells = dict[tuple[int, int], str]
"""This maps a row and a column, each counted from 0, to the cell's text."""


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
