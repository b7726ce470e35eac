"""The currency pair of a row, however it is spelled."""

import polars as pl

from domain.datasets.dataset import Context, Rule, missing
from domain.errors import Code
from domain.fx.currencies import ALIASES

PAIR = ("base_currency", "quote_currency")
PAIR_PATTERN = r"^(?P<base_currency>[A-Za-z]{3})\s*[-/_.: ]?\s*(?P<quote_currency>[A-Za-z]{3})$"
PAIR_SYNONYMS = {"base_currency": ("base",), "quote_currency": ("quote",), "pair": ("currency_pair",)}


def split_pair(rows: pl.DataFrame, pattern: str = PAIR_PATTERN) -> pl.DataFrame:
    """Take whichever currencies are missing from the `pair` column."""
    if rows["pair"].is_null().all():
        return rows
    return rows.with_columns(
        pl.coalesce(side, pl.col("pair").str.extract_groups(pattern).struct.field(side))
        for side in PAIR
        if f"<{side}>" in pattern
    )


def tidy_pair(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(pl.col(PAIR).str.to_uppercase().replace(ALIASES))


def pair_rules(context: Context) -> list[Rule]:
    base, quote = map(pl.col, PAIR)
    unreadable = pl.col("pair").is_not_null() & (base.is_null() | quote.is_null())
    not_iso, not_supported = "'{}' is not a three-letter currency code", "{} is not a supported currency"
    return [
        Rule(Code.PROVIDER_BAD_CCY_PAIR, unreadable, "'{}' is not a currency pair", ("pair",)),
        *map(missing, PAIR),
        *(Rule(Code.PROVIDER_INVALID_ISO, ~pl.col(s).str.contains("^[A-Z]{3}$"), not_iso, (s,)) for s in PAIR),
        Rule(Code.PROVIDER_BAD_CCY_PAIR, base == quote, "{}/{} names one currency twice", PAIR),
        *(Rule(Code.PROVIDER_UNSUPPORTED_CCY, ~pl.col(s).is_in(context.currencies), not_supported, (s,)) for s in PAIR),
    ]
