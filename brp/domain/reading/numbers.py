"""Numbers as people write them, turned into text that casts to an exact decimal."""

from typing import Literal

import polars as pl

from brp.domain.errors import Code, PlatformError

DecimalMark = Literal["point", "comma"]

RATE = pl.Decimal(18, 8)
"""Casting text to this rounds once, half to even, and gives null for whatever is not a number that fits."""
WIDE = pl.Decimal(38, 24)
"""Arithmetic is done in this wider type, so that a result is rounded only once, when it is cast to RATE."""

_GROUP = "[ '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}]"
_UNUSUAL = f"[,(\N{MINUS SIGN}]|{_GROUP}"
_EXPONENT = r"(?:[eE][+-]?[0-9]{1,3})?"
_POINT = rf"^[+-]?(?:[0-9]*|[1-9][0-9]{{0,2}}(?:(?:,|{_GROUP})[0-9]{{3}})+)(?:\.[0-9]*)?{_EXPONENT}$"
_COMMA = rf"^[+-]?(?:[0-9]*|[1-9][0-9]{{0,2}}(?:(?:\.|{_GROUP})[0-9]{{3}})+)(?:,[0-9]*)?{_EXPONENT}$"


def plain_numbers(columns: pl.DataFrame, mark: DecimalMark | None, separator: str = ",") -> pl.DataFrame:
    """Rewrite each column's numbers with a decimal point and no thousands separators.

    A cell that is not a number in the file's spelling becomes null, either here or when it is cast. Unless `mark` is
    given, the cells that can be read only one way decide how to read `1,234` and `1.234`.
    """
    if mark != "comma" and separator != ";" and not any(each.str.contains(_UNUSUAL).any() for each in columns):
        return columns
    columns = columns.select(pl.all().str.replace("\N{MINUS SIGN}", "-", literal=True))
    columns = columns.select(pl.all().str.replace(r"^\(([0-9.,]+)\)$", "-$1"))  # Accountants write -5 as (5).
    cells = pl.concat(columns.get_columns())
    is_point, is_comma = cells.str.contains(_POINT), cells.str.contains(_COMMA)
    if mark != "comma" and separator != ";" and not cells.filter(is_point | is_comma).str.contains(f",|{_GROUP}").any():
        return columns
    points, commas = int((is_point & ~is_comma).sum()), int((is_comma & ~is_point).sum())
    either = cells.filter(is_point & is_comma & cells.str.contains("[.,]"))
    if mark is None and points == commas and (points or len(either)):
        example = either[0] if len(either) else cells.filter(is_comma & ~is_point)[0]
        raise PlatformError(
            Code.FILE_AMBIGUOUS,
            f"the file does not settle whether the mark in {example} is decimal or separates thousands",
            "Add --decimal-mark point or --decimal-mark comma (decimal_mark in a mapping).",
        )
    cell = pl.all()
    if (mark or ("comma" if commas > points else "point")) == "point":
        readable, plain = cell.str.contains(_POINT), cell.str.replace_all(f",|{_GROUP}", "")
        doubtful = cell.str.contains(_COMMA) & cell.str.contains(",") & (mark is None and commas > 0)
    else:
        is_grouped = not points and (is_comma & cells.str.contains(r"\..*,")).any()
        readable, plain = cell.str.contains(_COMMA), cell.str.replace_all(rf"\.|{_GROUP}", "").str.replace(",", ".")
        doubtful = cell.str.contains(_POINT) & cell.str.contains(r"\.") & (mark is None and not is_grouped)
    return columns.select(pl.when(readable & ~doubtful).then(plain))


def shifted(number: pl.Expr, places: pl.Expr) -> pl.Expr:
    """Multiply the text of `number` by ten to the power `places`. Only the exponent changes, so no digit is lost."""
    parts = number.str.extract_groups(r"^([^eE]+)(?:[eE]([+-]?[0-9]{1,3}))?$").struct
    exponent = parts.field("2").cast(pl.Int64).fill_null(0) + places
    return pl.concat_str(parts.field("1"), pl.lit("e"), exponent)
