"""Doubts the rows of a text file whose cells may stand under the wrong headings, and a last row that may be cut."""

import re
from collections.abc import Sequence

import polars as pl

from brp.files.grids import HEADER_DEPTH, Grid

REMARKS = "note|comment|remark|source"
CUT_SHORT = "the file ends in this row, whose last cell may be cut short; if it is whole, end it with a line break"
_TOO_MANY = "the row has more cells than the header; a number with a comma in it needs quotation marks"
_TOO_FEW = "the row has fewer cells than the header, so its cells may stand under the wrong headings"
_SPLIT_NUMBER = r"(?:^|,)-?[0-9]{1,3},(?:[0-9]+(?:,|$)|[0-9]{3}\.)"
_START_OF_A_DATE = r"[0-9]{4}([-/.])[0-9]+\1[1-3]|[0-9]{1,2}[-/. ]\w+[-/. ]20"
"""A date that ends like `2026-11-2` or `23/11/20` would still be a date with more digits."""
_SHORT_ROWS_OF_A_HABIT = 10


def with_faults(grid: Grid, rows: pl.DataFrame, header: Sequence[str], width: int, ends_the_file: bool) -> pl.DataFrame:
    """Add a `fault` to each row under a header, which is `width` cells wide. In a sheet, no cell can be out of line."""
    if grid.sheet or rows.is_empty():
        return rows.with_columns(fault=pl.lit(None, pl.String))
    headed = [index + 1 for index, cell in enumerate(header) if cell]
    needed = max((count for count in headed if not re.match(REMARKS, header[count - 1], re.IGNORECASE)), default=1)
    # An empty extra cell is usually a trailing separator, unless the row seems to have a number split at its comma.
    has_more = (pl.col("width") > width) & pl.col("raw_row").str.contains(_SPLIT_NUMBER) & (grid.separator == ",")
    has_more = pl.any_horizontal(has_more, *(pl.col(name).is_not_null() for name in grid.columns[headed[-1] :]))
    is_unended = (pl.col("line") == pl.max("line")) & pl.lit(ends_the_file and grid.ends_in_mid_line)
    has_fewer = pl.col("width") < needed
    lacks_a_cell = has_fewer & pl.lit(not _drops_empty_last_cells(rows, needed))
    fault = pl.when(has_more).then(pl.lit(_TOO_MANY)).when(lacks_a_cell).then(pl.lit(_TOO_FEW))
    *above, last = rows[str(min(rows["width"][-1], len(grid.columns)) - 1)].tail(HEADER_DEPTH)
    is_cut = has_fewer | pl.lit(is_cut_short(last, above))
    return rows.with_columns(fault=fault.when(is_unended & is_cut).then(pl.lit(CUT_SHORT)))


def _drops_empty_last_cells(rows: pl.DataFrame, needed: int) -> bool:
    """Say whether a file plainly leaves out its rows' empty last cells: it often does, and seldom keeps them.

    If only a few rows are short, the last number of each must also be more like its own column's than the next one's.
    """
    short = rows.filter(pl.col("width") < needed)
    if short.height < 2 or short.height <= int(rows[str(needed - 1)].is_null().sum()) - short.height:
        return False
    if short.height >= _SHORT_ROWS_OF_A_HABIT:
        return True
    numbers = rows.select("width", pl.col("^[0-9]+$").str.replace(",", ".").cast(pl.Float64, strict=False))
    usual = numbers.filter(pl.col("width") >= needed).drop("width").median().row(0)
    for width, *cells in numbers.filter(pl.col("width") < needed).rows():
        last, own, following = cells[width - 1], usual[width - 1], usual[width]
        if None not in (last, own, following) and abs(last - following) < abs(last - own):
            return False
    return True


def is_cut_short(last: str | None, above: Sequence[str | None]) -> bool:
    """Say whether the number or date that ends a file is shorter than all those above it.

    One that has as many decimal places as the longest is only a smaller number. With none above, only a date that could
    go on is doubted.
    """
    if last and not re.match(r"[-+(]?\$?[0-9]", last):
        return False
    if last and last.endswith((".", ",")):
        return True
    others = [cell for cell in above if cell]
    if not others:
        return bool(re.fullmatch(_START_OF_A_DATE, last or ""))
    if not last and len(others) < len(above):
        return False
    has_all_places = 0 < _places(last) >= max(map(_places, others))
    return len(last or "") < min(map(len, others)) and not has_all_places


def _places(cell: str | None) -> int:
    found = re.fullmatch(r"[^.]*[.,]([0-9]+%?)", cell or "")
    return len(found[1]) if found else 0


def as_whole(rows: pl.DataFrame) -> pl.DataFrame:
    """Trust the last row of a file whose length or checksum shows that none of it is missing."""
    return rows.with_columns(fault=pl.when(pl.col("fault") != CUT_SHORT).then("fault"))
