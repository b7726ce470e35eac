"""What must hold of each batch of ticks, and of a feed's health."""

from functools import partial

import great_expectations.expectations as gxe
import polars as pl

from brp.datasets.dataset import Context
from brp.ticks import feeds
from brp.ticks.feeds import FEEDS, SERIES_PATTERNS, Feed, Health
from expectations import gate
from expectations.gate import Suite


def _is_series(feed: Feed, context: Context) -> pl.Expr:
    series = pl.col(feed.series)
    if feed.series_kind == "pair":
        return series.str.head(3).is_in(context.currencies) & series.str.slice(3).is_in(context.currencies)
    return series.str.contains(SERIES_PATTERNS[feed.series_kind])


def _columns(feed: Feed, context: Context) -> dict[str, pl.Expr]:
    return {
        "is_series": _is_series(feed, context).fill_null(False).cast(pl.Int64),
        **{name: gate.scaled(pl.col(name)) for name in feed.numbers},
        "timestamp": pl.col("timestamp").dt.epoch("us"),
    }


def _expectations(feed: Feed, context: Context) -> list[gxe.Expectation]:
    return [
        *gate.filled(*feed.numbers, "timestamp"),
        gate.true("is_series", f"{feed.series} is a valid {feed.series_kind}"),
        gate.between(feed.price, 1, gate.LARGEST, f"{feed.price} is above zero"),
        *(
            gate.between(name, low * gate.UNIT + 1, high * gate.UNIT - 1, f"{name} is in its range")
            for name, low, high in feed.ranges
        ),
        gate.not_in_the_future("timestamp", context),
    ]


SUITES = {feed.table: Suite(partial(_columns, feed), partial(_expectations, feed)) for feed in FEEDS}

_FIGURES = ("freshness_seconds", "lag_seconds", "completeness_pct")


def figures_of(health: Health) -> dict[str, float]:
    """Give the one row that the suite HEALTH checks."""
    return {name: getattr(health, name) or 0 for name in _FIGURES} | {"disputes": len(health.disputes)}


HEALTH = Suite(
    lambda context: {name: pl.col(name) for name in (*_FIGURES, "disputes")},
    lambda context: [
        gate.between("freshness_seconds", 0, feeds.FRESHNESS_SECONDS[1], "the newest tick is within 5 minutes"),
        gate.between("disputes", 0, 0, "no source is disputed"),
        gate.between("lag_seconds", 0, feeds.LAG_SECONDS[1], "ticks are stored within a minute of being sent"),
        gxe.ExpectColumnValuesToBeBetween(
            column="completeness_pct",
            min_value=feeds.COMPLETENESS_PCT[1],
            description="95% of the last hour has ticks",
        ),
    ],
)
