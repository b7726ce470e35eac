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
    """A line of a file is split around the rate's value, if it is the rate's line and has that value once."""

    number: int | None
    is_the_rate_s: bool
    before: str
    value: str = ""
    after: str = ""


def excerpt(data: bytes, location: str, value: Decimal) -> list[Line]:
    """Give the line at a location with its neighbours and the file's first line, or nothing if it cannot be shown."""
    data = containers.unzip(data)
    if len(data) > (LARGEST_WORKBOOK if containers.is_workbook(data) else LARGEST_TEXT):
        return []
    if containers.is_workbook(data):
        place = re.match(r"sheet (.+?), row ([0-9]+)", location)
        return _near(_rows_of_sheet(data, place[1]), int(place[2]), value) if place else []
    text = decode(data)
    if place := re.match(r"line ([0-9]+)", location):
        return _near(dict(enumerate(re.split("\r\n|\r|\n", text), 1)), int(place[1]), value)
    # A record of JSON or XML has no line of its own, so it is found by its value.
    line = _split(None, masked(text), value)
    return [line._replace(before=line.before[-_AROUND:], after=line.after[:_AROUND])] if line.value else []


def _rows_of_sheet(data: bytes, sheet: str) -> dict[int, str]:
    grids = (grid for grid in read_workbook(data, False) if grid.sheet == sheet)
    rows = (row for grid in grids for row in grid.rows.select("line", *grid.columns).iter_rows())
    return {number: " | ".join(cell or "" for cell in cells).rstrip(" |") for number, *cells in rows}


def _near(lines: dict[int, str], wanted: int, value: Decimal) -> list[Line]:
    first = next((number for number, text in lines.items() if text.strip()), wanted)
    numbers = (number for number in sorted({first, wanted - 1, wanted, wanted + 1}) if lines.get(number))
    return [
        _shortened(
            _split(number, masked(lines[number]), value)
            if number == wanted
            else Line(number, False, masked(lines[number]))
        )
        for number in numbers
    ]


def _split(number: int | None, text: str, value: Decimal) -> Line:
    digits = re.escape(shown(value)).replace(r"\.", "[.,]") + ("0*" if value % 1 else r"(?:\.0+)?")
    parts = re.split(rf"(?<![0-9.])({digits})(?![0-9.])", text, maxsplit=2)
    return Line(number, True, *parts) if len(parts) == 3 else Line(number, True, text)


def _shortened(line: Line) -> Line:
    """Cut a long line to its start, and to what lies around its value."""
    before, after = line.before, line.after
    if len(before) > _LONGEST_LINE:
        before = f"{before[: _LONGEST_LINE - _AROUND]} ... {before[-_AROUND:] if line.value else ''}"
    return line._replace(before=before, after=after if len(after) <= _LONGEST_LINE else f"{after[:_AROUND]} ...")
