"""What must hold of each batch of ticks, and of a feed's health."""

import great_expectations.expectations as gxe
import polars as pl

from brp.ticks import health
from brp.ticks.feeds import BONDS, FX, HIGHEST_YIELD, LOWEST_YIELD
from expectations import checks
from expectations.gate import Suite

_TIMESTAMP = {"timestamp": pl.col("timestamp").dt.epoch("us")}


def _is_supported(at: int, currencies: frozenset[str]) -> pl.Expr:
    return pl.col("currency_pair").str.slice(at, 3).is_in(currencies).fill_null(False)


SUITES = {
    FX.table: Suite(
        lambda context: {
            "is_pair": (_is_supported(0, context.currencies) & _is_supported(3, context.currencies)).cast(pl.Int64),
            "rate": checks.scaled(pl.col("rate")),
            **_TIMESTAMP,
        },
        lambda context: [
            *checks.filled("rate", "timestamp"),
            checks.true("is_pair", "both currencies are supported"),
            checks.between("rate", 1, checks.LARGEST, "rate is above zero"),
            checks.not_in_the_future("timestamp", context),
        ],
    ),
    BONDS.table: Suite(
        lambda context: {
            "is_isin": pl.col("bond_isin").str.contains("^[A-Z]{2}[A-Z0-9]{9}[0-9]$").fill_null(False).cast(pl.Int64),
            **{name: checks.scaled(pl.col(name)) for name in ("price", "yield")},
            **_TIMESTAMP,
        },
        lambda context: [
            *checks.filled("price", "yield", "timestamp"),
            checks.true("is_isin", "bond_isin has the form of an ISIN"),
            checks.between("price", 1, checks.LARGEST, "price is above zero"),
            checks.between(
                "yield", LOWEST_YIELD * checks.UNIT + 1, HIGHEST_YIELD * checks.UNIT - 1, "yield is in its range"
            ),
            checks.not_in_the_future("timestamp", context),
        ],
    ),
}

HEALTH = Suite(
    lambda context: {
        name: pl.col(name).fill_null(0) for name in ("freshness_seconds", "lag_seconds", "completeness_pct")
    },
    lambda context: [
        checks.between("freshness_seconds", 0, health.FRESHNESS_SECONDS[1], "the newest tick is within 5 minutes"),
        checks.between("lag_seconds", 0, health.LAG_SECONDS[1], "ticks are stored within a minute of being sent"),
        gxe.ExpectColumnValuesToBeBetween(
            column="completeness_pct",
            min_value=health.COMPLETENESS_PCT[1],
            description="95% of the last hour has ticks",
        ),
    ],
)
