"""What must hold of FX spot rates, both on their way in and on their way out."""

import polars as pl
from great_expectations.expectations import Expectation

from domain.datasets.dataset import Context
from expectations import checks
from expectations.gate import Suite

_KEY = ("base_currency", "quote_currency", "valid_at")


def _columns(context: Context) -> dict[str, pl.Expr]:
    base, quote, mid = pl.col("base_currency"), pl.col("quote_currency"), pl.col("mid_rate")
    return {
        "base_currency": base.cast(pl.Categorical),
        "quote_currency": quote.cast(pl.Categorical),
        "is_pair": (base != quote).cast(pl.Int64),
        "mid_rate": checks.scaled(mid),
        "bid_rate": checks.scaled(pl.coalesce("bid_rate", mid)),
        "ask_rate": checks.scaled(pl.coalesce("ask_rate", mid)),
        "valid_at": pl.col("valid_at").dt.epoch("us"),
        "stale_after": pl.col("stale_after").dt.epoch("us"),
        "key": checks.identity(*_KEY),
    }


def _expectations(context: Context) -> list[Expectation]:
    return [
        *checks.filled("base_currency", "quote_currency", "mid_rate", "valid_at", "stale_after"),
        *(checks.one_of(side, context.currencies, "a supported currency") for side in _KEY[:2]),
        checks.true("is_pair", "the two currencies differ"),
        checks.between("bid_rate", 1, checks.LARGEST, "rates are above zero"),
        checks.at_least("mid_rate", "bid_rate"),
        checks.at_least("ask_rate", "mid_rate"),
        checks.not_in_the_future("valid_at", context),
        checks.at_least("stale_after", "valid_at"),
        checks.unique("key", _KEY),
    ]


FX_SPOT = Suite(_columns, _expectations)
