"""Cells as a file holds them, before anyone knows which row is the header."""

from dataclasses import dataclass

import polars as pl

HEADER_DEPTH = 50
"""How many rows that are not empty may be searched for the header."""


@dataclass(frozen=True)
class Grid:
    """One text file, or one sheet of a workbook."""

    rows: pl.DataFrame
    """`line`, `width` (how many cells the row has), and text columns named 0, 1, 2..."""
    sheet: str | None = None
    separator: str = ","
    ends_in_mid_line: bool = False

    @property
    def columns(self) -> list[str]:
        return [name for name in self.rows.columns if name.isdigit()]
