"""Appends the rows that a table lacks, with the offsets that they came from, in one commit.

That makes each tick land once, whatever brings it back: a resend, a restart, or a consumer that has lost its partition.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial

import polars as pl
from pyiceberg.expressions import And, BooleanExpression, In
from pyiceberg.io.pyarrow import ArrowScan
from pyiceberg.manifest import DataFile
from pyiceberg.table import Table

from brp.ticks import resends, spikes
from brp.ticks.feeds import Feed
from brp.ticks.iceberg_internals import write_data_files
from brp.ticks.lake import until_committed

NEWEST, OLDEST, LAG = "brp.newest-tick", "brp.oldest-tick", "brp.lag-seconds"


def append_ticks(table: Table, rows: pl.DataFrame, feed: Feed, properties: Mapping[str, str]) -> pl.DataFrame:
    """Append the ticks that the table lacks and set `properties`, in one commit. Return the ticks that were new."""

    def with_summaries(rows: pl.DataFrame) -> dict[str, str]:
        return {**properties, **_extremes(table, rows), **spikes.remembered(feed, table.properties, rows)}

    return _append(
        table,
        rows.unique(feed.identity, keep="first", maintain_order=True),
        partial(resends.without_stored, table, feed),
        with_summaries,
    )


def append_rejects(table: Table, rows: pl.DataFrame) -> None:
    identity = ("origin", "partition", "offset", "message")
    near = And(In("origin", set(rows["origin"])), resends.between("offset", rows["offset"].min(), rows["offset"].max()))

    def without_stored(rows: pl.DataFrame) -> pl.DataFrame:
        for there in stored(table, near, identity):
            rows = resends.without(rows, there, identity)
        return rows

    _append(table, rows.unique(identity, keep="first", maintain_order=True), without_stored, lambda rows: {})


def stored(table: Table, where: BooleanExpression, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
    """Read the matching rows one file at a time, so that memory does not grow with the table."""
    scan = table.scan(where, selected_fields=tuple(columns))
    reader = ArrowScan(table.metadata, table.io, scan.projection(), where)
    return (pl.DataFrame(reader.to_table([task])) for task in scan.plan_files())


def write_files(table: Table, rows: pl.DataFrame) -> list[DataFile]:
    """Write rows as data files without committing them, so that a commit can be retried with the same files."""
    if rows.is_empty():
        return []
    schema = table.schema().as_arrow()
    columns = [pl.col(name) if name in rows.columns else pl.lit(None).alias(name) for name in schema.names]
    return write_data_files(table, rows.select(columns).to_arrow().cast(schema))


def _append(
    table: Table,
    rows: pl.DataFrame,
    without_stored: Callable[[pl.DataFrame], pl.DataFrame],
    properties_for: Callable[[pl.DataFrame], dict[str, str]],
) -> pl.DataFrame:
    """Append the rows that are not yet stored, and return them. Both functions are called again on each attempt."""
    files = list[DataFile]()

    def attempt() -> pl.DataFrame:
        nonlocal rows, files
        rows = without_stored(rows)
        if not ((properties := properties_for(rows)) or rows.height):
            return rows
        if sum(file.record_count for file in files) != rows.height:
            files = write_files(table, rows)
        with table.transaction() as transaction:
            with transaction.update_snapshot().merge_append() as append:
                for file in files:
                    append.append_data_file(file)
            transaction.set_properties(properties)
        return rows

    return until_committed(table, attempt)


def _extremes(table: Table, rows: pl.DataFrame) -> dict[str, str]:
    """Work out the table properties that give its oldest and newest tick once these rows are added."""
    if rows.is_empty():
        return {}
    times = [*rows.select(a=pl.min("timestamp"), b=pl.max("timestamp")).row(0)]
    times += [datetime.fromisoformat(table.properties[name]) for name in (OLDEST, NEWEST) if name in table.properties]
    return {OLDEST: min(times).isoformat(), NEWEST: max(times).isoformat()}
