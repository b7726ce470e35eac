"""Cells as a file holds them, before anyone knows which row is the header."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import polars as pl

HEADER_DEPTH = 50
"""The header is looked for in this many rows at the top of a file, not counting empty ones."""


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
