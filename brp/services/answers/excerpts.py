"""Shows the part of a provider's file that a rate was read from."""

import re
from decimal import Decimal
from typing import NamedTuple

from brp.adapters.masking import masked
from brp.domain.holds.limits import shown
from brp.domain.reading import containers
from brp.domain.reading.text import decode
from brp.domain.reading.workbooks import read_workbook

LARGEST_TEXT, LARGEST_WORKBOOK = 32 * 2**20, 2 * 2**20
"""A larger file would take too long to open while someone waits."""
_LONGEST_LINE, _AROUND = 600, 160


class Line(NamedTuple):
    number: int | None
    text: str
    is_the_rate_s: bool = False


def excerpt(data: bytes, location: str, value: Decimal) -> list[Line]:
    """Give the line at a location with its neighbours and the file's first line, or nothing if it cannot be shown."""
    data = containers.unzip(data)
    if len(data) > (LARGEST_WORKBOOK if containers.is_workbook(data) else LARGEST_TEXT):
        return []
    if containers.is_workbook(data):
        place = re.fullmatch(r"sheet (.+), row ([0-9]+)", location)
        return _near(_rows_of_sheet(data, place[1]), int(place[2]), value) if place else []
    text = decode(data)
    if place := re.fullmatch(r"line ([0-9]+)", location):
        return _near(dict(enumerate(re.split("\r\n|\r|\n", text), 1)), int(place[1]), value)
    # A record of JSON or XML has no line of its own, so it is found by its value.
    found = list(re.finditer(rf"(?<![0-9.]){re.escape(shown(value))}0*(?![0-9.])", text := masked(text)))
    if len(found) != 1:
        return []
    return [Line(None, text[max(0, found[0].start() - _AROUND) : found[0].end() + _AROUND], is_the_rate_s=True)]


def _rows_of_sheet(data: bytes, sheet: str) -> dict[int, str]:
    grids = (grid for grid in read_workbook(data, False) if grid.sheet == sheet)
    rows = (row for grid in grids for row in grid.rows.select("line", *grid.columns).iter_rows())
    return {number: " | ".join(cell or "" for cell in cells).rstrip(" |") for number, *cells in rows}


def _near(lines: dict[int, str], wanted: int, value: Decimal) -> list[Line]:
    first = next((number for number, text in lines.items() if text.strip()), wanted)
    numbers = (number for number in sorted({first, wanted - 1, wanted, wanted + 1}) if lines.get(number))
    return [Line(number, _shortened(masked(lines[number]), value), number == wanted) for number in numbers]


def _shortened(text: str, value: Decimal) -> str:
    """Cut a long line to its start and, if the value is further on, to what lies around that."""
    if len(text) <= _LONGEST_LINE:
        return text
    at = text.find(shown(value), _LONGEST_LINE - _AROUND)
    return f"{text[:_LONGEST_LINE]} ..." + (f" {text[at - _AROUND : at + _AROUND]} ..." if at > 0 else "")
