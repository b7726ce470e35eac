"""Finds the stored ticks that a batch is judged beside. Usually the table's properties have them."""

from collections.abc import Iterator
from datetime import datetime

import polars as pl
from pyiceberg.table import Table

from brp.ticks import spikes
from brp.ticks.appending import NEWEST, stored
from brp.ticks.feeds import Feed
from brp.ticks.lake import SUSPECT, named_failures
from brp.ticks.resends import between


def flagged(feed: Feed, table: Table, rows: pl.DataFrame) -> pl.DataFrame:
    """Add the column that says whether each tick is suspect.

    The table itself is read for ticks that fill in the past, and if it is of format 1, which kept no recent ticks.
    """
    with named_failures():
        properties = dict(table.refresh().properties)
        if spikes.RECENT not in properties and NEWEST in properties:
            newest = datetime.fromisoformat(properties[NEWEST])
            for there in _around(feed, table, newest, newest):
                properties |= spikes.remembered(feed, properties, spikes.flagged(feed, properties, there))
        if firsts := spikes.behind(feed, properties, rows):
            properties |= spikes.forgetting(properties, firsts)
            first = pl.col(feed.series).replace_strict(firsts, default=None, return_dtype=rows.schema["timestamp"])
            is_near = (pl.col("timestamp") - first).abs() <= spikes.LEVEL_LIFE
            for there in _around(feed, table, min(firsts.values()), max(firsts.values())):
                properties |= spikes.remembered(feed, properties, there.filter(is_near))
    return spikes.flagged(feed, properties, rows)


def _around(feed: Feed, table: Table, first: datetime, last: datetime) -> Iterator[pl.DataFrame]:
    near = between("timestamp", (first - spikes.LEVEL_LIFE).isoformat(), (last + spikes.LEVEL_LIFE).isoformat())
    for rows in stored(table, near, (feed.series, "timestamp", feed.price, SUSPECT)):
        yield rows.with_columns(pl.col(SUSPECT).fill_null(False))
