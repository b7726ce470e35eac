"""Appends the rows that a table lacks, with the offsets that they came from, in one commit.

That makes each tick land once, whatever brings it back: a resend, a restart, or a consumer that has lost its partition.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import reduce
from typing import Any

import polars as pl
from pyiceberg.expressions import And, BooleanExpression, GreaterThanOrEqual, In, LessThanOrEqual, Or
from pyiceberg.io.pyarrow import ArrowScan
from pyiceberg.manifest import DataFile
from pyiceberg.table import Table

from brp.ticks.iceberg_internals import write_data_files
from brp.ticks.lake import until_committed

NEWEST, OLDEST, LAG = "brp.newest-tick", "brp.oldest-tick", "brp.lag-seconds"
_MOST_RANGES = 48


def offset_property(topic: str, partition: int) -> str:
    """Name the table property that holds a partition's next offset. A snapshot's property would expire with it."""
    return f"brp.next-offset.{topic}.{partition}"


def append_ticks(table: Table, rows: pl.DataFrame, identity: Sequence[str], properties: Mapping[str, str]) -> int:
    """Append the ticks that the table lacks and set `properties`, in one commit. Return how many ticks were new."""
    hour = pl.col("timestamp").dt.truncate("1h").alias("hour")
    hours = rows.group_by(hour).agg(a=pl.min("timestamp"), b=pl.max("timestamp"))
    ranges = hours.select("a", "b") if hours.height <= _MOST_RANGES else hours.select(pl.min("a"), pl.max("b"))
    near = [_between("timestamp", a.isoformat(), b.isoformat()) for a, b in ranges.rows()]
    return _append(table, rows, identity, near, properties)


def append_rejects(table: Table, rows: pl.DataFrame) -> int:
    near = And(In("origin", set(rows["origin"])), _between("offset", rows["offset"].min(), rows["offset"].max()))
    return _append(table, rows, ("origin", "partition", "offset", "message"), [near], {})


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
    return write_data_files(table, rows.select(schema.names).to_arrow().cast(schema))


def _append(
    table: Table,
    rows: pl.DataFrame,
    identity: Sequence[str],
    near: list[BooleanExpression],
    properties: Mapping[str, str],
) -> int:
    """Append the rows whose `identity` is not yet stored, and count them. `near` limits the search for duplicates."""
    rows, files = rows.unique(identity, keep="first", maintain_order=True), list[DataFile]()

    def attempt() -> int:
        nonlocal rows, files
        for there in stored(table, reduce(Or, near), identity) if near else ():
            rows = rows.join(there, on=identity, how="anti", nulls_equal=True)
        if not (rows.height or properties):
            return 0
        if sum(file.record_count for file in files) != rows.height:
            files = write_files(table, rows)
        with table.transaction() as transaction:
            with transaction.update_snapshot().merge_append() as append:
                for file in files:
                    append.append_data_file(file)
            transaction.set_properties({**properties, **_extremes(table, rows)})
        return rows.height

    return until_committed(table, attempt)


def _extremes(table: Table, rows: pl.DataFrame) -> dict[str, str]:
    """Work out the table properties that give its oldest and newest tick once these rows are added."""
    if "timestamp" not in rows.columns or rows.is_empty():
        return {}
    times = [*rows.select(a=pl.min("timestamp"), b=pl.max("timestamp")).row(0)]
    times += [datetime.fromisoformat(table.properties[name]) for name in (OLDEST, NEWEST) if name in table.properties]
    return {OLDEST: min(times).isoformat(), NEWEST: max(times).isoformat()}


def _between(column: str, first: Any, last: Any) -> BooleanExpression:
    return And(GreaterThanOrEqual(column, first), LessThanOrEqual(column, last))
