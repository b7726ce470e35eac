"""Reads what the monitor checks: each dataset's view, with its late rows marked, and any registered table."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

import polars as pl

from brp.core.errors import PlatformError, TransientError
from brp.core.vocabulary import Pair
from brp.datasets.dataset import Dataset
from brp.datasets.own_tables import MonitoredTable
from brp.quality import record
from brp.quality.scoring import Result, is_unmonitored, unreadable
from brp.warehouse.session import Warehouse

GAP_WINDOW = timedelta(days=14)
"""A gap older than this no longer halts consumers, since it may be impossible to fill."""

MOST_ROWS = 5_000_000


def mark_dated(dataset: Dataset, rows: pl.DataFrame, ignored: Collection[str], now: datetime) -> pl.DataFrame:
    """Add `watched`, `is_overdue`, `precedes_gap` and, for curves, `is_thinner`."""
    rows = rows.with_columns(watched=pl.col(dataset.watched))
    days = rows.group_by("watched", "rate_date").agg(pl.max("next_date")).sort("rate_date")
    is_gap = (pl.col("rate_date").shift(-1).over("watched") > pl.col("next_date")).fill_null(False)
    days = days.select("watched", "rate_date", precedes_gap=is_gap & (pl.col("next_date") >= (now - GAP_WINDOW).date()))
    is_newest = pl.col("rate_date") == pl.col("rate_date").max().over("watched")
    is_checked = ~pl.col("watched").is_in([name for name in days["watched"].unique() if is_unmonitored(ignored, name)])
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


def mark_fx(rows: pl.DataFrame, with_gaps: Collection[str], required: Collection[Pair], now: datetime) -> pl.DataFrame:
    """Add `watched`, `is_overdue` and `precedes_gap` to the rows of the FX spot view.

    The view keeps withdrawn currencies for ever, so only the required pairs must be fresh. If the view has none of the
    required pairs, one fresh pair of any kind is enough.
    """
    rows = rows.with_columns(watched=pl.concat_str("base_currency", "quote_currency", separator="/"))
    is_stale = pl.col("stale_after") < now
    is_required = pl.col("watched").is_in(list(map("/".join, required)))
    is_checked = is_required | ~is_required.any()
    return rows.with_columns(
        is_overdue=(is_stale & is_required) | (is_stale.all() & is_checked),
        precedes_gap=pl.col("provider_id").is_in(list(with_gaps)) & ~is_stale & is_checked,
    )


@dataclass(frozen=True)
class Watch:
    """What the monitor is asked to watch, and to leave out."""

    required_pairs: Collection[Pair]
    unmonitored: Collection[str]
    now: datetime


def dataset_rows(warehouse: Warehouse, dataset: Dataset, watch: Watch) -> pl.DataFrame | list[Result]:
    """Read a dataset's view with its timeliness marked. If there is nothing to check, give the results instead."""
    if is_unmonitored(watch.unmonitored, dataset.name):
        return []
    with warehouse.reading() as session:  # It is not refreshed first: this is what consumers see.
        rows = record.read_table(session, dataset.view)
        if rows.is_empty():
            left_out = ", ".join(record.unserved(session, dataset.name))
            return [Result("a provider is served", False, f"`brp order` leaves out {left_out}")] if left_out else []
        if dataset.period == "instant":
            with_gaps = record.fx_gaps(session, (watch.now - GAP_WINDOW).date(), watch.required_pairs)
            return mark_fx(rows, with_gaps, watch.required_pairs, watch.now)
    return mark_dated(dataset, rows, watch.unmonitored, watch.now)


def table_rows(warehouse: Warehouse, table: MonitoredTable) -> pl.DataFrame | list[Result]:
    """Read a registered table. If it cannot be read, give that as its one result."""
    try:
        with warehouse.reading() as session:
            rows = record.read_table(session, table.table, table.columns, MOST_ROWS + 1)
    except TransientError:
        raise
    except PlatformError as error:
        return unreadable(error.cause)
    if rows.height > MOST_ROWS:
        return unreadable(f"it has over {MOST_ROWS:,} rows: register a view of the newest")
    return rows.select(pl.all().name.to_lowercase())
