"""A vendor's units, as the `shift` of the decimal point that makes them ours."""

import polars as pl

from domain.datasets.pairs import PAIR
from domain.sources.mapping import ProviderMapping

_PLACES_TO_PERCENT = {None: 0, "percent": 0, "fraction": 2, "basis_points": -2}
_UNIT_WORDS = {"(%|pct|percent(age)?)?(pa)?": 0, "fraction|decimal": 2, "bps?|basispoints?": -2}


def in_percent(mapping: ProviderMapping, rows: pl.DataFrame) -> pl.DataFrame:
    """A unit column wins over the mapping's own."""
    if not (mapping.rate_unit and "unit" in rows.columns):
        shift = _PLACES_TO_PERCENT[mapping.rate_unit]
        return rows.with_columns(shift=shift) if shift else rows
    unit = pl.col("unit").fill_null("").str.to_lowercase().str.replace_all("[^a-z%]", "")
    places = pl.coalesce(pl.when(unit.str.contains(f"^({words})$")).then(n) for words, n in _UNIT_WORDS.items())
    fault = pl.format("the unit '{}' is not per cent, a fraction or basis points", "unit")
    return rows.with_columns(shift=places, fault=pl.coalesce("fault", pl.when(places.is_null()).then(fault)))


def per_one_base_unit(mapping: ProviderMapping, rows: pl.DataFrame) -> pl.DataFrame:
    """A pair that is named backwards has its names swapped. The vendor's number is never inverted."""
    base, quote = PAIR
    if mapping.direction == "base_per_quote":
        rows = rows.rename({base: quote, quote: base})
    if "unit" not in rows.columns:
        if mapping.unit == 1 and not mapping.units:
            return rows
        units = {currency.upper(): str(unit) for currency, unit in mapping.units.items()}
        unit = pl.col(base).str.to_uppercase().replace_strict(units, default=str(mapping.unit))
        rows = rows.with_columns(unit=unit)
    zeros = pl.col("unit").str.extract("^1(0*)$").str.len_bytes().cast(pl.Int64)
    fault = pl.format("the unit '{}' is not 1, 10, 100 and so on", pl.col("unit").fill_null(""))
    return rows.with_columns(shift=-zeros, fault=pl.coalesce("fault", pl.when(zeros.is_null()).then(fault)))
