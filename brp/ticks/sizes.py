"""Judges whether a file's ticks are of their series' size, which those of another pair, or upside down, are not."""

import math
from datetime import timedelta
from decimal import Decimal

import polars as pl

from brp.core.errors import Code, PlatformError
from brp.core.text import Row, counted, minute
from brp.datasets.usual_sizes import roughly, usual_range
from brp.ticks.feeds import FX, Feed

FURTHEST = timedelta(days=31)
"""A known price says nothing of ticks that are further from it in time than this."""
_AT_ONCE, _IN_A_DAY = math.log(1.05), math.log(1.01)
"""An hour's median may differ from a known price by 5%, plus 1% times the square root of the days between them."""
_FEWEST_REFUSED = 5
"""Fewer ticks than this could be a spike, so they are flagged and do not stop their file."""
_HOUR = ["series", "hour"]


def prices(feed: Feed, ticks: pl.DataFrame) -> pl.DataFrame:
    return ticks.select(series=feed.series, time="timestamp", price=feed.price)


def by_hour(ticks: pl.DataFrame) -> pl.DataFrame:
    """Reduce ticks to the median time and price of each series' hours. No stored rate comes from these floats."""
    hours = ticks.group_by("series", hour=pl.col("time").dt.truncate("1h"))
    return hours.agg(pl.median("time"), pl.col("price").cast(pl.Float64).median(), ticks=pl.len())


def judge(feed: Feed, hours: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    """Give the hours whose size is wrong, or refuse the file if they have most of the ticks of a series.

    An hour is wrong if it is far from the known prices on both sides of it, so that a true jump is believed.
    A pair with no known price is judged by its usual range.
    """
    hours, known = hours.sort("time"), known.sort("time").with_columns(known_at="time")
    sides = pl.concat(
        hours.join_asof(
            known, on="time", by="series", strategy=side, tolerance=FURTHEST, suffix="_known", check_sortedness=False
        )
        for side in ("backward", "forward")
    )
    days_apart = (pl.col("time") - pl.col("known_at")).abs().dt.total_seconds() / 86_400
    excess = (pl.col("price") / pl.col("price_known")).log().abs() - _AT_ONCE - _IN_A_DAY * days_apart.sqrt()
    nearest = sides.with_columns(excess=excess).sort("excess", nulls_last=True).unique(_HOUR, keep="first")
    is_far = [row["excess"] > 0 if row["known_at"] else _is_unusual(feed, row) for row in nearest.iter_rows(named=True)]
    far = nearest.filter(pl.Series(is_far, dtype=pl.Boolean))
    totals = dict(hours.group_by("series").agg(pl.sum("ticks")).rows())
    for (name,), its in far.sort("series", "ticks").group_by("series", maintain_order=True):
        if (count := int(its["ticks"].sum())) >= max(_FEWEST_REFUSED, totals[name] / 2):
            raise _refusal(count, its.row(-1, named=True))
    return far.select(_HOUR)


def is_in_hours(feed: Feed, ticks: pl.DataFrame, hours: pl.DataFrame) -> pl.Series:
    keys = ticks.select(series=feed.series, hour=pl.col("timestamp").dt.truncate("1h"))
    marked = keys.join(hours.with_columns(is_in=True), on=_HOUR, how="left", maintain_order="left")
    return marked["is_in"].fill_null(False)


def _is_unusual(feed: Feed, hour: Row) -> bool:
    usual = usual_range((hour["series"][:3], hour["series"][3:])) if feed is FX else None
    return bool(usual and Decimal(hour["price"]) not in usual)


def _refusal(count: int, hour: Row) -> PlatformError:
    name = hour["series"]
    if hour["known_at"]:
        where = f"{hour['known_as']} had {roughly(Decimal(hour['price_known']), 5)} at {minute(hour['known_at'])}"
    else:
        where = f"it is usually {usual_range((name[:3], name[3:]))}"
    cause = f"{counted(count, 'tick')} of {name} are of another size: {roughly(Decimal(hour['price']), 5)}"
    return PlatformError(Code.TICKS_WRONG_SIZE, f"{cause} at {minute(hour['time'])}, where {where}")
