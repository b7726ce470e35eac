"""Marks the rows of a view that are overdue, that lie beside a gap, or that are of a curve which has lost a tenor."""

from collections.abc import Collection
from datetime import datetime, timedelta

import polars as pl

from brp.domain.datasets.dataset import Dataset
from brp.domain.fx.crosses import Pair
from brp.domain.rows import Row

GAP_WINDOW = timedelta(days=14)
"""A gap older than this no longer halts consumers, since it may be impossible to fill."""


def mark_dated(dataset: Dataset, rows: pl.DataFrame, ignored: Collection[str], now: datetime) -> pl.DataFrame:
    """Add `watched`, `is_overdue`, `precedes_gap` and, for curves, `is_thinner`."""
    rows = rows.with_columns(watched=pl.col(dataset.watched))
    days = rows.group_by("watched", "rate_date").agg(pl.max("next_date")).sort("rate_date")
    is_gap = (pl.col("rate_date").shift(-1).over("watched") > pl.col("next_date")).fill_null(False)
    days = days.select("watched", "rate_date", precedes_gap=is_gap & (pl.col("next_date") >= (now - GAP_WINDOW).date()))
    is_newest = pl.col("rate_date") == pl.col("rate_date").max().over("watched")
    is_checked = ~pl.col("watched").str.to_uppercase().is_in([name.upper() for name in ignored])
    if curve := dataset.curve:
        rows = _mark_thinner(rows, curve).with_columns(is_thinner=is_checked & pl.col("is_thinner"))
    return rows.join(days, on=["watched", "rate_date"]).with_columns(
        is_overdue=is_checked & is_newest & (pl.col("stale_after").max().over("watched") < now),
        precedes_gap=is_checked & pl.col("precedes_gap"),
    )


def _mark_thinner(rows: pl.DataFrame, curve: tuple[str, ...]) -> pl.DataFrame:
    """Mark each newest curve that lacks a tenor which the one before it has."""
    dates = rows.group_by(*curve, "rate_date").agg("tenor").sort("rate_date")
    lacks_a_tenor = pl.col("tenor").shift().over(curve).list.set_difference("tenor").list.len() > 0
    is_newest = pl.col("rate_date") == pl.max("rate_date").over(curve)
    marks = dates.select(*curve, "rate_date", is_thinner=is_newest & lacks_a_tenor.fill_null(False))
    return rows.join(marks, on=[*curve, "rate_date"])


def mark_fx(rows: pl.DataFrame, gaps: list[Row], required: Collection[Pair], now: datetime) -> pl.DataFrame:
    """Add `watched`, `is_overdue` and `precedes_gap` to the rows of the FX spot view.

    The view keeps withdrawn currencies for ever, so only the required pairs must be fresh. If the view has none of the
    required pairs, one fresh pair of any kind is enough.
    """
    rows = rows.with_columns(watched=pl.concat_str("base_currency", "quote_currency", separator="/"))
    is_stale = pl.col("stale_after") < now
    recent = [gap["provider_id"] for gap in gaps if gap["missing_from"] >= (now - GAP_WINDOW).date()]
    is_required = pl.col("watched").is_in(list(map("/".join, required)))
    is_checked = is_required | ~is_required.any()
    return rows.with_columns(
        is_overdue=(is_stale & is_required) | (is_stale.all() & is_checked),
        precedes_gap=pl.col("provider_id").is_in(recent) & ~is_stale & is_checked,
    )
