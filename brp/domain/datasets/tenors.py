"""Tenors, however they are spelled: `12M`, `1 year` and `1y` are all 1Y."""

import re
from collections.abc import Collection
from fractions import Fraction

import polars as pl

from brp.domain.datasets.rules import Rule
from brp.domain.errors import Code

_NAMED = {"ON": "ON", "OVERNIGHT": "ON", "TN": "TN", "TOMNEXT": "TN", "SN": "SN", "SPOTNEXT": "SN", "SW": "1W"}
_LENGTH = re.compile(
    r"(?:(?P<years>[0-9]{1,3}(?:\.[0-9]{1,2})?)(?:Y|YRS?|YEARS?))?(?:(?P<months>[0-9]{1,4})(?:M|MOS?|MTHS?|MONTHS?))?"
    r"|(?P<weeks>[0-9]{1,3})(?:W|WKS?|WEEKS?)|(?P<days>[0-9]{1,4})(?:D|DAYS?)"
)
_DAYS = {1: "ON", 7: "1W", **{30 * months: f"{months}M" for months in range(1, 7)}}


def canonical(text: str) -> str | None:
    text = re.sub(r"[\s/_]|(?<=\w)-", "", text.upper())
    if text in _NAMED:
        return _NAMED[text]
    if not text or not (length := _LENGTH.fullmatch(text)):
        return None
    if length["weeks"]:
        return f"{int(length['weeks'])}W"
    if length["days"]:
        return _DAYS.get(int(length["days"]), f"{int(length['days'])}D")
    months = Fraction(length["years"] or 0) * 12 + int(length["months"] or 0)
    if not months or months.denominator != 1:
        return None
    return f"{months}M" if months % 12 else f"{months / 12}Y"


def months(tenor: str) -> int:
    """Count the months in a canonical tenor, which must be in months or years, such as 3M or 2Y."""
    return int(tenor[:-1]) * (12 if tenor.endswith("Y") else 1)


def tidy_tenor(rows: pl.DataFrame) -> pl.DataFrame:
    """Replace `tenor` with its canonical form, or null if it is unreadable. `tenor_text` keeps what the file said."""
    spellings = {text: canonical(text) for text in rows["tenor"].drop_nulls().unique()}
    tenor = pl.col("tenor").replace_strict(spellings, default=None, return_dtype=pl.String)
    return rows.with_columns(tenor=tenor, tenor_text="tenor")


def is_among(tenors: Collection[str]) -> pl.Expr:
    """Say whether a row's tenor is one of `tenors`.

    An unreadable tenor counts as one of them, so that its row is rejected rather than skipped.
    """
    return pl.col("tenor").is_in(tenors).fill_null(True)


TENOR_RULES = [
    Rule(Code.PROVIDER_FIELD_MISSING, pl.col("tenor_text").is_null(), "tenor is empty"),
    Rule(Code.PROVIDER_BAD_TENOR, pl.col("tenor").is_null(), "'{}' is not a tenor such as 3M or 2Y", ("tenor_text",)),
]
