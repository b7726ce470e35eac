"""What must hold of each batch of ticks, and of a feed's health."""

from functools import partial

import great_expectations.expectations as gxe
import polars as pl

from brp.domain.datasets.dataset import Context
from brp.ticks import health
from brp.ticks.feeds import FEEDS, SERIES_PATTERNS, Feed
from expectations import checks
from expectations.gate import Suite


def _is_series(feed: Feed, context: Context) -> pl.Expr:
    series = pl.col(feed.series)
    if feed.series_kind == "pair":
        return series.str.head(3).is_in(context.currencies) & series.str.slice(3).is_in(context.currencies)
    return series.str.contains(SERIES_PATTERNS[feed.series_kind])


def _columns(feed: Feed, context: Context) -> dict[str, pl.Expr]:
    return {
        "is_series": _is_series(feed, context).fill_null(False).cast(pl.Int64),
        **{name: checks.scaled(pl.col(name)) for name in feed.numbers},
        "timestamp": pl.col("timestamp").dt.epoch("us"),
    }


def _expectations(feed: Feed, context: Context) -> list[gxe.Expectation]:
    return [
        *checks.filled(*feed.numbers, "timestamp"),
        checks.true("is_series", f"{feed.series} is a valid {feed.series_kind}"),
        checks.between(feed.price, 1, checks.LARGEST, f"{feed.price} is above zero"),
        *(
            checks.between(name, low * checks.UNIT + 1, high * checks.UNIT - 1, f"{name} is in its range")
            for name, low, high in feed.ranges
        ),
        checks.not_in_the_future("timestamp", context),
    ]


SUITES = {feed.table: Suite(partial(_columns, feed), partial(_expectations, feed)) for feed in FEEDS}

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
