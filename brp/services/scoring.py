"""Reads what consumers see of each dataset, ready for its suite to be run on it."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from brp.adapters.warehouse import quality
from brp.adapters.warehouse.database import Warehouse
from brp.domain.datasets.dataset import Dataset
from brp.domain.errors import PlatformError, TransientError
from brp.domain.fx.crosses import Pair
from brp.domain.quality import timeliness
from brp.domain.quality.results import Result, unreadable
from brp.domain.quality.tables import MonitoredTable

MOST_ROWS = 5_000_000


@dataclass(frozen=True)
class Watch:
    """What the monitor is asked to watch, and to leave out."""

    required_pairs: Collection[Pair]
    unmonitored: Collection[str]
    now: datetime


def dataset_rows(warehouse: Warehouse, dataset: Dataset, watch: Watch) -> pl.DataFrame | list[Result]:
    """Read a dataset's view with its timeliness marked. If there is nothing to check, give the results instead."""
    if dataset.name in map(str.lower, watch.unmonitored):
        return []
    with warehouse.reading() as session:  # It is not refreshed first: this is what consumers see.
        rows = quality.read_table(session, dataset.view)
        if rows.is_empty():
            left_out = ", ".join(quality.unserved(session, dataset.name))
            return [Result("a provider is served", False, f"`brp order` leaves out {left_out}")] if left_out else []
        if dataset.period == "instant":
            return timeliness.mark_fx(rows, quality.fx_gaps(session), watch.required_pairs, watch.now)
    return timeliness.mark_dated(dataset, rows, watch.unmonitored, watch.now)


def table_rows(warehouse: Warehouse, table: MonitoredTable) -> pl.DataFrame | list[Result]:
    """Read a registered table. If it cannot be read, give that as its one result."""
    try:
        with warehouse.reading() as session:
            rows = quality.read_table(session, table.table, table.columns, MOST_ROWS + 1)
    except TransientError:
        raise
    except PlatformError as error:
        return unreadable(error.cause)
    if rows.height > MOST_ROWS:
        return unreadable(f"it has over {MOST_ROWS:,} rows: register a view of the newest")
    return rows.select(pl.all().name.to_lowercase())
