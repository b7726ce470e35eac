"""Cells as a file holds them, before anyone knows which row is the header."""

from dataclasses import dataclass

import polars as pl

HEADER_DEPTH = 50
"""The header is looked for in this many rows at the top of a file, not counting empty ones."""


@dataclass(frozen=True)
class Grid:
    """A grid holds the cells of one text file, or of one sheet of a workbook."""

    rows: pl.DataFrame
    """The columns are `line`, `width` (how many cells the row has), and text columns named 0, 1, 2 and so on."""
    sheet: str | None = None
    separator: str = ","
    ends_in_mid_line: bool = False

    @property
    def columns(self) -> list[str]:
        return [name for name in self.rows.columns if name.isdigit()]
