"""Runs SQL on the tick tables in DuckDB. A condition on a table's time decides which of its files are opened."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any

import duckdb
import polars as pl
import pyarrow as pa
from pyarrow import dataset
from pyiceberg.conversions import from_bytes
from pyiceberg.expressions import AlwaysTrue, LessThanOrEqual
from pyiceberg.io.pyarrow import ArrowScan, PyArrowFileIO
from pyiceberg.manifest import DataFile
from pyiceberg.table import Table
from pyiceberg.types import NestedField, TimestamptzType

from brp.adapters import duckdb_file
from brp.domain.datasets.pairs import PAIR_PATTERN
from brp.domain.errors import UsageError
from brp.domain.fx.currencies import real_currencies
from brp.ticks.feeds import BONDS, FX, INDICES, Feed
from brp.ticks.lake import NAMESPACE, SCHEMAS, SUSPECT, TIME_COLUMNS, named_failures
from brp.ticks.rules import is_isin

_UNITS = {"s": "seconds", "m": "minutes", "min": "minutes", "h": "hours", "d": "days"}


def select(tables: Mapping[str, Table], query: str, as_of: datetime | None) -> pa.Table:
    """Run a user's query, which must be one SELECT. With `as_of`, the tables have only what they had then."""
    named = [name for name in SCHEMAS if name in query.lower()]
    with _connected(tables, named or list(SCHEMAS), as_of) as connection:
        return duckdb_file.select_arrow(connection, query)


def bars(
    tables: Mapping[str, Table],
    series: str | None,
    every: str,
    period: tuple[datetime | None, datetime | None],
    as_of: datetime | None,
) -> pl.DataFrame:
    """Give the open, high, low and close of each interval that has a tick, leaving out the suspect ticks.

    `series` is a pair, an ISIN or an index, and None means every pair. `period` has its start but not its end.
    """
    feed, name = _feed_of(series) if series else (FX, None)
    _require_zones(*period)
    if period[0] and period[1] and period[0] >= period[1]:
        raise UsageError("the period ends before it starts", "Check its two times.")
    limits = {f"{feed.series} = ?": name, "timestamp >= ?": period[0], "timestamp < ?": period[1]}
    given = {condition: value for condition, value in limits.items() if value}
    order = '(timestamp, ingested_at, "offset")'
    query = f"""
        SELECT {feed.series}, time_bucket(?, timestamp, TIMESTAMPTZ '1970-01-01 00:00Z') AS start,
            min_by({feed.price}, {order}) AS open, max({feed.price}) AS high,
            min({feed.price}) AS low, max_by({feed.price}, {order}) AS close, count(*) AS ticks
        FROM {NAMESPACE}.{feed.table}
        WHERE {" AND ".join([f"{SUSPECT} IS NOT TRUE", *given])}
        GROUP BY 1, 2 ORDER BY 1, 2
    """
    values = [_interval(every), *given.values()]
    with _connected(tables, [feed.table], as_of) as connection:
        return pl.DataFrame(duckdb_file.select_arrow(connection, query, values))


def _feed_of(series: str) -> tuple[Feed, str]:
    """Find the feed that a series belongs to, and the series' name as it is stored."""
    name = series.strip().upper()
    letters = re.sub("[^A-Z]", "", name)
    if re.match(PAIR_PATTERN, name) and {letters[:3], letters[3:]} <= real_currencies():
        return FX, letters
    if re.fullmatch("[A-Z]{3}/[A-Z]{3}", name):
        raise UsageError(f"{name} is not a pair of known currencies", "Check its spelling.")
    return BONDS if is_isin(name) else INDICES, name


def _require_zones(*moments: datetime | None) -> None:
    for moment in moments:
        if moment is not None and not getattr(moment, "tzinfo", None):
            raise UsageError(f"{moment!r} is not a datetime with its zone", "Give a datetime that has a tzinfo.")


def _interval(text: str) -> timedelta:
    if not (found := re.fullmatch("([1-9][0-9]{0,3}) ?(s|m|min|h|d)", text.strip().lower())):
        raise UsageError(f"{text} is not the length of a bar", "Write it as 30s, 5m, 1h or 1d.")
    return timedelta(**{_UNITS[found[2]]: int(found[1])})


@contextmanager
def _connected(
    tables: Mapping[str, Table], names: list[str], as_of: datetime | None
) -> Iterator[duckdb.DuckDBPyConnection]:
    """Open a database in memory that has a view of each named table. A table that is not yet made is empty."""
    _require_zones(as_of)
    known_then = f"WHERE ingested_at <= TIMESTAMPTZ '{as_of.isoformat()}'" if as_of else ""
    with named_failures(), duckdb_file.in_memory() as connection:
        connection.execute(f"CREATE SCHEMA {NAMESPACE}; SET search_path = '{NAMESPACE},main'")
        for name in names:
            empty = SCHEMAS[name].as_arrow().empty_table()
            connection.register(f"files_of_{name}", _files(tables[name], as_of) if name in tables else empty)
            connection.execute(f"CREATE VIEW {NAMESPACE}.{name} AS FROM files_of_{name} {known_then}")
        yield connection


def _files(table: Table, as_of: datetime | None) -> dataset.Dataset:
    """Give a table's current files as a dataset, each with the range of times that the table records for it."""
    assert isinstance(table.io, PyArrowFileIO)
    name, schema = table.name()[-1], table.schema().as_arrow()
    schema = pa.schema([*schema, *(each for each in SCHEMAS[name].as_arrow() if each.name not in schema.names)])
    tasks = list(table.scan(LessThanOrEqual("ingested_at", as_of.isoformat()) if as_of else AlwaysTrue()).plan_files())
    whole, time = [task.file for task in tasks if not task.delete_files], table.schema().find_field(TIME_COLUMNS[name])
    scheme, host, _ = table.io.parse_location(table.location())
    files = dataset.FileSystemDataset.from_paths(
        [table.io.parse_location(file.file_path)[2] for file in whole],
        schema=schema,
        format=dataset.ParquetFileFormat(),
        filesystem=table.io.fs_by_scheme(scheme, host),
        partitions=[_time_range(file, time) for file in whole],
    )
    if not (amended := [task for task in tasks if task.delete_files]):
        return files
    # Another engine has deleted rows from these files, and only Iceberg's own reader knows which.
    rest = ArrowScan(table.metadata, table.io, table.schema(), AlwaysTrue()).to_table(amended)
    rest = pa.concat_tables([schema.empty_table(), rest], promote_options="permissive").cast(schema)
    return dataset.dataset([files, dataset.dataset(rest)])


def _time_range(file: DataFile, time: NestedField) -> dataset.Expression:
    bounds: list[Any] = [(each or {}).get(time.field_id) for each in (file.lower_bounds, file.upper_bounds)]
    if None in bounds:
        return dataset.scalar(True)
    first, last = (pa.scalar(from_bytes(TimestamptzType(), each), pa.timestamp("us", "UTC")) for each in bounds)
    return (dataset.field(time.name) >= first) & (dataset.field(time.name) <= last)
