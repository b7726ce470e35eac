"""Works out the unit of each row's number, from its mapping and from its own unit column."""

import re
from fractions import Fraction

import polars as pl

from brp.core.vocabulary import PAIR
from brp.datasets.fx_rules import tidy_pair
from brp.sources.headings import mentions_a_scale
from brp.sources.mapping import ProviderMapping, unit_size

_PLACES_TO_PERCENT = {None: 0, "percent": 0, "fraction": 2, "basis_points": -2}
_UNIT_WORDS = {"%|pct|percent(age)?": 0, "fraction|decimal": 2, "bps?|basispoints?": -2}
_A_YEAR = "pa|perannum|peryear"


def in_percent(mapping: ProviderMapping, rows: pl.DataFrame) -> pl.DataFrame:
    """Take an interest rate's unit from its row or, if that has none, from the mapping's `rate_unit`."""
    stated = _PLACES_TO_PERCENT[mapping.rate_unit]
    if not (mapping.rate_unit and "unit" in rows.columns):
        return rows.with_columns(shift=stated) if stated else rows
    cell = _unit_cell(mapping)
    unit = cell.str.to_lowercase().str.replace_all("[^a-z0-9%]", "").str.replace(f"({_A_YEAR})$", "")
    places = pl.coalesce(
        pl.when(unit.fill_null("") == "").then(stated),
        *(pl.when(unit.str.contains(f"^({words})$")).then(n) for words, n in _UNIT_WORDS.items()),
    )
    rows = _with_fault(rows, places.is_null(), "the unit '{}' is not per cent, a fraction or basis points", cell)
    if stated and _has_not_named_unit_column(mapping):
        # Vendors do head fractions with "%", and this mapping's author has said what the numbers are.
        reason = f"the unit column says '{{}}', but the mapping's rate_unit is {mapping.rate_unit}"
        rows = _with_fault(rows, places != stated, reason, cell)
    return rows.with_columns(shift=places)


def per_one_base_unit(mapping: ProviderMapping, rows: pl.DataFrame) -> pl.DataFrame:
    """Swap the names of a pair that is named backwards, and scale its rate. The number is never inverted."""
    base, quote = PAIR
    if mapping.direction == "base_per_quote":
        rows = rows.rename({base: quote, quote: base})
    if "unit" not in rows.columns and mapping.unit == 1 and not mapping.units:
        return rows
    by_currency = {currency.upper(): str(unit) for currency, unit in mapping.units.items()}
    overall = str(mapping.unit) if "unit" in mapping.model_fields_set else None
    stated = tidy_pair(rows.select(PAIR))[base].replace_strict(by_currency, default=overall, return_dtype=pl.String)
    cell = _unit_cell(mapping) if "unit" in rows.columns else pl.lit(None, pl.String)
    may_be_empty = "unit" in mapping.extract or "unit" not in {*mapping.columns, *mapping.constants}
    is_one = "unit" not in rows.columns or (mapping.columns and may_be_empty)
    rows = rows.with_columns(unit=pl.coalesce(cell, pl.lit(stated), pl.lit("1" if is_one else "")), stated_unit=stated)

    # A column that the mapping does not name may hold volumes, so it is believed only for a power of ten or a weight.
    texts, is_told = {*rows["unit"].unique(), *rows["stated_unit"].drop_nulls().unique()}, mapping.states_its_unit
    sizes = {
        text: each
        for text in texts
        if (each := unit_size(text)) and (is_told or text.isalpha() or _zeros(each) is not None)
    }
    size, stated_size = (
        _looked_up(name, {text: str(each) for text, each in sizes.items()}) for name in ("unit", "stated_unit")
    )
    unreadable = "the unit '{}' is not " + ("a number or a weight" if is_told else "1, 10, 100 and so on")
    rows = _with_fault(rows, size.is_null(), unreadable, pl.col("unit"))
    conflict = "the unit column says '{}', but the mapping says {}"
    rows = _with_fault(rows, size != stated_size, conflict, pl.col("unit"), pl.col("stated_unit"))
    zeros = {text: str(count) for text, each in sizes.items() if (count := _zeros(each)) is not None}
    rows = rows.with_columns(shift=-_looked_up("unit", zeros).cast(pl.Int64).fill_null(0))
    return (
        rows
        if len(zeros) == len(sizes)
        else rows.with_columns(per=pl.when(~pl.col("unit").is_in(list(zeros))).then(size))
    )


def _zeros(size: Fraction) -> int | None:
    """Count the zeros of a power of ten, by which a rate is scaled with no arithmetic."""
    return len(str(size)) - 1 if re.fullmatch("10*", str(size)) else None


def _looked_up(column: str, texts: dict[str, str]) -> pl.Expr:
    return pl.col(column).replace_strict(texts, default=None, return_dtype=pl.String)


def _has_not_named_unit_column(mapping: ProviderMapping) -> bool:
    return bool(mapping.columns) and "unit" not in mapping.named_fields


def _unit_cell(mapping: ProviderMapping) -> pl.Expr:
    """Give a row's unit. A vendor's column that merely has the usual heading counts only where it mentions a scale."""
    cell = pl.col("unit")
    return pl.when(mentions_a_scale(cell)).then(cell) if _has_not_named_unit_column(mapping) else cell


def _with_fault(rows: pl.DataFrame, broken: pl.Expr, reason: str, *shown: pl.Expr) -> pl.DataFrame:
    return rows.with_columns(fault=pl.coalesce("fault", pl.when(broken).then(pl.format(reason, *shown))))
