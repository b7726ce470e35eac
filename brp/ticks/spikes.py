"""Flags the ticks that are far from their neighbours. A flag is set when its tick is stored, and never changes.

The table's property RECENT holds a few of each series' ticks, so that a batch is judged beside the one before it.
"""

import math
from collections.abc import Collection, Mapping
from datetime import datetime, timedelta

import orjson
import polars as pl

from brp.checks.measure import INTRADAY_MOVE, INTRADAY_STEP
from brp.datasets.usual_sizes import range_in_history
from brp.ticks.feeds import LONG_WEEKEND, Feed
from brp.ticks.lake import SUSPECT

RECENT = "brp.recent-ticks"
_STEP_MS = INTRADAY_STEP // timedelta(milliseconds=1)
_WIDEST = math.log(1.1)
"""A tick may lie as far from its neighbours as a new intraday feed may move in the time between them, up to this."""
_WRONG_SCALE = math.log(1.5)
"""A tick is suspect if it is this far from its series' level. That catches a run of ticks, which is its own median."""
LEVEL_LIFE = timedelta(hours=1)
"""A level counts for this long, so that a change that lasts is believed in the end."""
_LEVEL_LIFE_MS = LEVEL_LIFE // timedelta(milliseconds=1)
_NEIGHBOUR_MS = LONG_WEEKEND // timedelta(milliseconds=1)
"""Ticks that are further apart than this say nothing about each other."""
_MOST_REMEMBERED = 10_000
_POINT = ("series", "ms", "price")
_RECENT_SCHEMA = pl.Schema({"series": pl.String, "ms": pl.Int64, "price": pl.Float64, "is_level": pl.Boolean})


def flagged(feed: Feed, properties: Mapping[str, str], rows: pl.DataFrame) -> pl.DataFrame:
    """Add the column that says whether each tick is suspect. `properties` are those of the feed's table."""
    recent = _recent(properties)
    points = pl.concat([_points(feed, rows), recent.select(_POINT)]).with_row_index("row")
    extremes = points.group_by("series").agg(low=pl.min("price"), high=pl.max("price"))
    is_absurd = _is_absurd(feed, extremes["series"])
    is_suspect = points.with_columns(is_absurd.alias(SUSPECT))[SUSPECT]
    if (wide := extremes.filter(_distance("high", "low") > INTRADAY_MOVE)).height:
        sane = points.filter(pl.col("series").is_in(wide["series"].implode()) & ~is_suspect)
        is_suspect = is_suspect.scatter(_far_rows(sane, recent.filter("is_level")), True)
    return rows.with_columns(is_suspect.head(rows.height))


def behind(feed: Feed, properties: Mapping[str, str], rows: pl.DataFrame) -> dict[str, datetime]:
    """Give the first time of each series whose ticks are too long before its recent ones to be judged beside them."""
    newest = _recent(properties).group_by("series").agg(pl.max("ms"))
    firsts = rows.group_by(series=feed.series).agg(pl.min("timestamp")).join(newest, on="series")
    is_behind = pl.col("timestamp").dt.epoch("ms") < pl.col("ms") - _LEVEL_LIFE_MS
    return dict(firsts.filter(is_behind).select("series", "timestamp").rows())


def forgetting(properties: Mapping[str, str], series: Collection[str]) -> dict[str, str]:
    """Give the property RECENT without the ticks of some series."""
    return {RECENT: orjson.dumps(_recent(properties).filter(~pl.col("series").is_in(list(series))).rows()).decode()}


def remembered(feed: Feed, properties: Mapping[str, str], rows: pl.DataFrame) -> dict[str, str]:
    """Give the table's property RECENT once these flagged ticks are added: each series' last two, and its level.

    A series' level is its newest tick that is not suspect and that another tick agrees with.
    """
    if rows.is_empty():
        return {}
    recent, points = _recent(properties), _points(feed, rows)
    last = _newest(pl.concat([recent.select(_POINT), _newest(points, 2)]).unique(), 2)
    trusted = _newest(points.filter(~rows[SUSPECT]), 2)
    is_witness = (pl.col("ms") != pl.col("ms_right")) & (_distance("price", "price_right") <= _WIDEST)
    agreed = _newest(trusted, 1).join(pl.concat([last, trusted]), on="series").filter(is_witness).select(_POINT)
    levels = _newest(pl.concat([recent.filter("is_level").select(_POINT), agreed]), 1)
    kept = pl.concat([levels.with_columns(is_level=True), last.with_columns(is_level=False)])
    kept = kept.unique(_POINT, keep="first").sort("ms", "series", "price").tail(_MOST_REMEMBERED)
    return {RECENT: orjson.dumps(kept.rows()).decode()}


def _far_rows(points: pl.DataFrame, levels: pl.DataFrame) -> pl.Series:
    """Give the rows of the points that are far from their series' level, or from the median of five distinct points.

    Those are the point itself and the two on each side. Where a series has no stored level, its hour's median is.
    """
    by_number = pl.col("series").cast(pl.Enum(pl.concat([points["series"], levels["series"]]).unique())).to_physical()
    points, levels = points.with_columns(by_number).sort(_POINT), levels.with_columns(by_number)
    is_new = pl.any_horizontal(pl.col(_POINT).ne_missing(pl.col(_POINT).shift()))
    starts_a_run = pl.col("series").ne_missing(pl.col("series").shift()) | (pl.col("ms").diff() > _NEIGHBOUR_MS)
    logarithm, hour = pl.col("price").log(), pl.col("ms") // _LEVEL_LIFE_MS
    distinct = points.filter(is_new).join(levels, on="series", how="left", suffix="_level", maintain_order="left")
    distinct = distinct.with_columns(price=logarithm, run=starts_a_run.cum_sum().set_sorted())
    has_level = (pl.col("ms") - pl.col("ms_level")).abs() <= _LEVEL_LIFE_MS
    level = pl.when(has_level).then(pl.col("price_level").log()).otherwise(pl.median("price").over("series", hour))
    distinct = distinct.with_columns(is_off_scale=(pl.col("price") - level).abs() > _WRONG_SCALE)
    # A tick of the wrong scale is no neighbour, or a run of them would make the true tick beside it look wrong.
    around = pl.when(~pl.col("is_off_scale")).then("price").rolling_median(5, center=True, min_samples=1).over("run")
    gaps = (pl.when(pl.col("run").diff(each) == 0).then(pl.col("ms").diff(each).abs()) for each in (-2, -1, 1, 2))
    allowed = (INTRADAY_MOVE * (pl.max_horizontal(*gaps, 0) / _STEP_MS).sqrt()).clip(INTRADAY_MOVE, _WIDEST)
    is_far = distinct.select(pl.col("is_off_scale") | ((pl.col("price") - around).abs() > allowed)).to_series()
    return points.filter(pl.lit(is_far).gather(is_new.cum_sum() - 1))["row"]


def _is_absurd(feed: Feed, names: pl.Series) -> pl.Expr:
    """Test whether a point's price is of a size that its pair has never had. No point of another feed is."""
    ranges = {
        name: found
        for name in names
        if feed.series_kind == "pair" and (found := range_in_history((name[:3], name[3:])))
    }
    lows, highs = ({name: float(getattr(each, end)) for name, each in ranges.items()} for end in ("low", "high"))
    low, high = (pl.col("series").replace_strict(ends, default=None, return_dtype=pl.Float64) for ends in (lows, highs))
    return ~pl.col("price").is_between(low, high).fill_null(True)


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
