"""Works out what goes back on hold when the load that released a hold is retracted."""

from collections.abc import Iterator
from datetime import timedelta

import polars as pl

from brp.domain.holds.history import Series
from brp.domain.holds.limits import Point
from brp.domain.holds.screen import Screen

_AN_INSTANT = timedelta(microseconds=1)


def rows_to_withdraw(screen: Screen, stored: pl.DataFrame) -> pl.DataFrame:
    """Pick the hold's own rows, and the later rates that were accepted only because they followed on from them.

    The screen has the hold's rows. `stored` has the provider's rows from the hold's first on, oldest first.
    """
    dataset, version = screen.dataset, [*screen.dataset.key, *screen.dataset.values]
    own = stored.join(screen.rows, on=version, how="semi", nulls_equal=True)
    others = stored.join(own, on="row_id", how="anti", maintain_order="left")
    suspects = screen.rows.filter("is_suspect").sort("valid_at")
    ids = own.join(suspects, on=version, how="semi", nulls_equal=True)["row_id"].to_list()
    for series, held in suspects.group_by(dataset.series_key):
        ids += _following_on(screen, series, held, others)
    # A later curve goes whole, as its own load brought it.
    whole = stored.join(stored.filter(pl.col("row_id").is_in(ids)), on=["load_seq", *dataset.held_together], how="semi")
    return pl.concat([own, whole]).unique("row_id").with_columns(is_suspect=pl.col("row_id").is_in(ids))


def _following_on(screen: Screen, series: Series, held: pl.DataFrame, others: pl.DataFrame) -> Iterator[int]:
    """Give the ids of the rates that stay at the held level, and far from the rate that was accepted before it."""
    if not (limit := screen.limit(series)):
        return
    dataset, value = screen.dataset, screen.dataset.values[0]
    first_at, last = held["valid_at"][0], Point(held["valid_at"][-1], held[value][-1])
    before = [each.point for each in screen.own_rates(series, first_at - _AN_INSTANT) if each.point.at < first_at]
    later = others.filter(
        pl.col("valid_at") >= first_at,
        (pl.col("valid_at") > last.at) | (pl.col("load_seq") > held["load_seq"].min()),
        **dict(zip(dataset.series_key, series, strict=True)),
    )
    for row_id, at, rate in later.select("row_id", "valid_at", value).rows():
        point = Point(at, rate)
        is_back = any(not limit.is_far(point, each, limit.steps(first_at, each.at)) for each in before)
        if is_back or limit.is_far(point, last):
            return
        yield row_id
        last = point
