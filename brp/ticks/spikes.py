"""Flags the ticks that are far from their neighbours. A flag is set when its tick is stored, and never changes.

The table's property RECENT holds a few of each series' ticks, so that a batch is judged beside the one before it.
"""

import math
from collections.abc import Mapping
from datetime import timedelta

import orjson
import polars as pl

from brp.ticks.feeds import Feed
from brp.ticks.lake import SUSPECT

RECENT = "brp.recent-ticks"
_SPIKE = math.log(1.1)
"""A tick is suspect if it is this far from the median of itself and the two ticks on each side."""
_WRONG_SCALE = math.log(1.5)
"""A tick is suspect if it is this far from its series' level. That catches a run of ticks, which is its own median."""
_LEVEL_LIFE_MS = timedelta(hours=1) // timedelta(milliseconds=1)
"""A level counts for this long, so that a change that lasts is believed in the end."""
_NEIGHBOUR_MS = timedelta(days=4) // timedelta(milliseconds=1)
"""Ticks that are further apart than this, which is a long weekend, say nothing about each other."""
_MOST_REMEMBERED = 10_000
_POINT = ("series", "ms", "price")
_RECENT_SCHEMA = pl.Schema({"series": pl.String, "ms": pl.Int64, "price": pl.Float64, "is_level": pl.Boolean})


def flagged(feed: Feed, properties: Mapping[str, str], rows: pl.DataFrame) -> pl.DataFrame:
    """Add the column that says whether each tick is suspect. `properties` are those of the feed's table."""
    recent, points = _recent(properties), _points(feed, rows)
    both = pl.concat([recent.select(_POINT), points])
    spreads = both.group_by("series").agg(spread=(pl.max("price") / pl.min("price")).log())
    if (wide := spreads.filter(pl.col("spread") > _SPIKE)).is_empty():
        return rows.with_columns(pl.lit(False).alias(SUSPECT))
    verdicts = _verdicts(both.join(wide, on="series", how="semi").unique(), recent.filter("is_level"))
    judged = points.join(verdicts, on=_POINT, how="left", maintain_order="left")
    return rows.with_columns(judged[SUSPECT].fill_null(False))


def remembered(feed: Feed, properties: Mapping[str, str], rows: pl.DataFrame) -> dict[str, str]:
    """Give the table's property RECENT once these flagged ticks are added: each series' last two, and its level.

    A series' level is its newest tick that is not suspect and that another tick agrees with.
    """
    if rows.is_empty():
        return {}
    recent, points = _recent(properties), _points(feed, rows)
    last = _newest(pl.concat([recent.select(_POINT), _newest(points, 2)]).unique(), 2)
    candidates = _newest(points.filter(~rows[SUSPECT]), 1)
    is_witness = (pl.col("ms") != pl.col("ms_right")) & (_distance("price", "price_right") <= _SPIKE)
    agreed = candidates.join(last, on="series").filter(is_witness).select(_POINT)
    levels = _newest(pl.concat([recent.filter("is_level").select(_POINT), agreed]), 1)
    kept = pl.concat([levels.with_columns(is_level=True), last.with_columns(is_level=False)])
    kept = kept.unique(_POINT, keep="first").sort("ms", "series", "price").tail(_MOST_REMEMBERED)
    return {RECENT: orjson.dumps(kept.rows()).decode()}


def _verdicts(points: pl.DataFrame, levels: pl.DataFrame) -> pl.DataFrame:
    """Judge each of some distinct points. Where a series has no stored level, its hour's median is the level."""
    points = points.sort(_POINT).join(levels, on="series", how="left", suffix="_level", maintain_order="left")
    starts_a_run = (pl.col("series") != pl.col("series").shift()) | (pl.col("ms").diff() > _NEIGHBOUR_MS)
    points = points.with_columns(run=starts_a_run.fill_null(True).cum_sum(), hour=pl.col("ms") // _LEVEL_LIFE_MS)
    logarithm = pl.col("price").log()
    has_level = (pl.col("ms") - pl.col("ms_level")).abs() <= _LEVEL_LIFE_MS
    points = points.with_columns(
        level=pl.when(has_level).then("price_level").otherwise(logarithm.median().over("series", "hour").exp())
    )
    is_off_scale = _distance("price", "level") > _WRONG_SCALE
    # A tick of the wrong scale is no neighbour, or a run of them would make the true tick beside it look wrong.
    in_scale = pl.when(~is_off_scale).then(logarithm)
    points = points.with_columns(around=in_scale.rolling_median(5, center=True, min_samples=1).over("run").exp())
    return points.select(*_POINT, (is_off_scale | (_distance("price", "around") > _SPIKE)).alias(SUSPECT))


def _distance(one: str, other: str) -> pl.Expr:
    return (pl.col(one) / pl.col(other)).log().abs()


def _points(feed: Feed, rows: pl.DataFrame) -> pl.DataFrame:
    """Reduce ticks to what they are judged by. No stored rate comes from these floats."""
    return rows.select(
        series=feed.series, ms=pl.col("timestamp").dt.epoch("ms"), price=pl.col(feed.price).cast(pl.Float64)
    )


def _newest(points: pl.DataFrame, count: int) -> pl.DataFrame:
    newest = points.group_by("series").agg(pl.col("ms", "price").top_k_by("ms", count))
    return newest.explode("ms", "price")


def _recent(properties: Mapping[str, str]) -> pl.DataFrame:
    return pl.DataFrame(orjson.loads(properties.get(RECENT, "[]")), schema=_RECENT_SCHEMA, orient="row")
