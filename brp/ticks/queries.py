"""Answers questions about the stored ticks: SQL, bars, counts, volatility and rejects.

A condition on a table's time decides which of its files are opened.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime, timedelta
from decimal import Decimal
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
from pyiceberg.types import TimestamptzType
from pyiceberg.utils.datetime import micros_to_timestamptz

from brp.core.errors import UsageError
from brp.core.text import Row
from brp.core.vocabulary import real_currencies
from brp.datasets.fx_rules import PAIR_PATTERN
from brp.ticks.appending import RETRACTIONS, read_stored, sound_between
from brp.ticks.feeds import BONDS, FX, INDICES, Feed
from brp.ticks.lake import NAMESPACE, RETRACTED, SCHEMAS, SUSPECT, TIME_COLUMNS, named_failures
from brp.ticks.rules import is_isin
from brp.warehouse import duckdb_file

_UNITS = {"s": "seconds", "m": "minutes", "min": "minutes", "h": "hours", "d": "days"}

ORDER = ("timestamp", "ingested_at", "offset")
_PAIR = "currency_pair"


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
    source: str | None = None,
) -> pl.DataFrame:
    """Give the open, high, low and close of each interval that has a tick, leaving out the suspect ticks.

    `series` is a pair, an ISIN or an index, and None means every pair. `period` has its start but not its end.
    A pair's bars include the ticks of its inverse.
    """
    feed, name = feed_of(series) if series else (FX, None)
    require_period(*period)
    if source and not feed.has_sources:
        raise UsageError(f"a {feed.noun} names no source", "Leave out --source.")
    limits: dict[str, object] = {
        "lower(source) = lower(?)": source,
        "timestamp >= ?": period[0],
        "timestamp < ?": period[1],
    }
    limits |= {f"list_contains(?, stored.{feed.series})": name and [name, feed.inverse(name)]}
    given = {condition: value for condition, value in limits.items() if value}
    price, spread, values = feed.price, "ask - bid", [_interval(every), *given.values()]
    if name and feed is FX:
        is_turned = f"stored.{feed.series} <> '{name}'"  # A pair's name is six capital letters.
        price = f"CASE WHEN {is_turned} THEN CAST(1 / rate AS DECIMAL(18, 8)) ELSE rate END"
        spread = f"CASE WHEN {is_turned} THEN 1 / bid - 1 / ask ELSE {spread} END"
    order = '(timestamp, ingested_at, "offset")'
    query = f"""
        SELECT {f"'{name}' AS " if name and feed is FX else ""}{feed.series},
            time_bucket(?, timestamp, TIMESTAMPTZ '1970-01-01 00:00Z') AS start,
            min_by({price}, {order}) AS open, max({price}) AS high,
            min({price}) AS low, max_by({price}, {order}) AS close, count(*) AS ticks
            {f", CAST(avg({spread}) AS DECIMAL(18, 8)) AS spread" if feed.optional else ""}
            {", count(DISTINCT source) AS sources" if feed.has_sources else ""}
        FROM {NAMESPACE}.{feed.table} AS stored
        WHERE {" AND ".join([f"{SUSPECT} IS NOT TRUE", *given])}
        GROUP BY 1, 2 ORDER BY 1, 2
    """
    with _connected(tables, [feed.table], as_of) as connection:
        return pl.DataFrame(duckdb_file.select_arrow(connection, query, values))


def require_period(*period: datetime | None) -> None:
    _require_zones(*period)
    if period[0] and period[1] and period[0] >= period[1]:
        raise UsageError("the period ends before it starts", "Check its two times.")


def feed_of(series: str) -> tuple[Feed, str]:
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
    then = as_of and f"TIMESTAMPTZ '{as_of.isoformat()}'"
    known_then = f"WHERE ingested_at <= {then}" if as_of else ""
    with named_failures(), duckdb_file.in_memory() as connection:
        connection.execute(f"CREATE SCHEMA {NAMESPACE}; SET search_path = '{NAMESPACE},main'")
        for name in {*names, RETRACTED} if as_of else names:
            empty = SCHEMAS[name].as_arrow().empty_table()
            connection.register(f"files_of_{name}", _files(tables[name], as_of) if name in tables else empty)
        for name in names:
            rows = f"FROM files_of_{name} {known_then}"
            if as_of and name == RETRACTED:
                rows += f" AND retracted_at <= {then}"
            elif as_of and name in tables and (ids := carried_out(tables[name])):
                columns = ", ".join(f'"{column}"' for column in SCHEMAS[name].column_names)
                rows = f"""{rows} UNION ALL BY NAME SELECT {columns} FROM files_of_{RETRACTED} {known_then}
                    AND retracted_at > {then} AND feed = '{name}' AND retraction_id IN {ids}"""
            connection.execute(f"CREATE VIEW {NAMESPACE}.{name} AS {rows}")
        yield connection


def carried_out(table: Table) -> list[str]:
    """List the ids of the retractions whose ticks have left a feed's table."""
    return re.findall("[0-9a-f]+", table.properties.get(RETRACTIONS, ""))


def _files(table: Table, as_of: datetime | None) -> dataset.Dataset:
    """Give a table's current files as a dataset, each with the range of times that the table records for it."""
    assert isinstance(table.io, PyArrowFileIO)
    name, schema = table.name()[-1], table.schema().as_arrow()
    schema = pa.schema([*schema, *(each for each in SCHEMAS[name].as_arrow() if each.name not in schema.names)])
    tasks = list(table.scan(LessThanOrEqual("ingested_at", as_of.isoformat()) if as_of else AlwaysTrue()).plan_files())
    whole = [task.file for task in tasks if not task.delete_files]
    scheme, host, _ = table.io.parse_location(table.location())
    files = dataset.FileSystemDataset.from_paths(
        [table.io.parse_location(file.file_path)[2] for file in whole],
        schema=schema,
        format=dataset.ParquetFileFormat(),
        filesystem=table.io.fs_by_scheme(scheme, host),
        partitions=[_time_range(TIME_COLUMNS[name], time_bounds(table, file)) for file in whole],
    )
    if not (amended := [task for task in tasks if task.delete_files]):
        return files
    # Another engine has deleted rows from these files, and only Iceberg's own reader knows which.
    rest = ArrowScan(table.metadata, table.io, table.schema(), AlwaysTrue()).to_table(amended)
    rest = pa.concat_tables([schema.empty_table(), rest], promote_options="permissive").cast(schema)
    return dataset.dataset([files, dataset.dataset(rest)])


def time_bounds(table: Table, file: DataFile) -> list[datetime]:
    """Give the first and the last time in a data file, or nothing if the table does not record them."""
    field_id = table.schema().find_field(TIME_COLUMNS[table.name()[-1]]).field_id
    bounds: list[Any] = [(each or {}).get(field_id) for each in (file.lower_bounds, file.upper_bounds)]
    micros: list[Any] = [] if None in bounds else [from_bytes(TimestamptzType(), each) for each in bounds]
    return list(map(micros_to_timestamptz, micros))


def _time_range(column: str, bounds: list[datetime]) -> dataset.Expression:
    if not bounds:
        return dataset.scalar(True)
    first, last = (pa.scalar(each, pa.timestamp("us", "UTC")) for each in bounds)
    return (dataset.field(column) >= first) & (dataset.field(column) <= last)


def count(table: Table | None) -> int:
    snapshot = table.current_snapshot() if table else None
    return int(snapshot.summary["total-records"] or 0) if snapshot and snapshot.summary else 0


def volatility(table: Table | None, since: datetime, now: datetime) -> list[Row]:
    """Work out each pair's standard deviation and range, by pooling the figures of each data file.

    The results are statistics rather than rates, so floats are precise enough.
    """
    rate, n, mean = pl.col("rate").cast(pl.Float64), pl.col("n"), pl.col("mean")
    each = {
        "n": pl.len().cast(pl.Int64),
        "mean": rate.mean(),
        "squares": rate.var(ddof=0) * pl.len(),
        "low": pl.min("rate"),
        "high": pl.max("rate"),
    }
    if (parts := each_file(table, since, now, (_PAIR, "rate"), lambda rows: rows.group_by(_PAIR).agg(**each))) is None:
        return []
    overall = (n * mean).sum() / n.sum()
    variance = (pl.col("squares") + n * (mean - overall) ** 2).sum() / (n.sum() - 1)
    pooled = parts.group_by(_PAIR).agg(
        ticks=n.sum(),
        volatility=variance.sqrt().fill_nan(None),
        min_rate=pl.min("low"),
        max_rate=pl.max("high"),
        avg_rate=overall,
    )
    spread = (pl.col("max_rate") - pl.col("min_rate")).cast(pl.Float64) / pl.col("avg_rate") * 100
    pooled = pooled.with_columns(
        pl.col("volatility", "avg_rate").cast(pl.Decimal(18, 8)), range_pct=spread.cast(pl.Decimal(18, 4))
    )
    return pooled.sort("volatility", _PAIR, descending=[True, False], nulls_last=True).to_dicts()


def moves(table: Table | None, since: datetime, now: datetime, over_pct: Decimal) -> list[Row]:
    """List the hours in which a pair moved by more than `over_pct` from its first tick to its last, largest first."""

    def ends(rows: pl.DataFrame) -> pl.DataFrame:
        rows = rows.sort(ORDER).with_columns(hour=pl.col("timestamp").dt.truncate("1h"))
        return pl.concat(rows.unique([_PAIR, "hour"], keep=end) for end in ("first", "last"))

    if (parts := each_file(table, since, now, (_PAIR, "rate", *ORDER), ends)) is None:
        return []
    hours = (
        parts.sort(ORDER).group_by(_PAIR, "hour").agg(open_rate=pl.first("rate"), close_rate=pl.last("rate")).to_dicts()
    )
    moved = [(100 * (row["close_rate"] / row["open_rate"] - 1), row) for row in hours]
    return [
        row | {"move_pct": round(pct, 2)}
        for pct, row in sorted(moved, key=lambda each: -abs(each[0]))
        if abs(pct) > over_pct
    ]


def rejects(table: Table | None, most: int) -> list[Row]:
    newest: list[pl.DataFrame] = []
    with named_failures():
        for rows in read_stored(table, AlwaysTrue(), ["*"]) if table else ():
            newest = [pl.concat([*newest, rows]).sort("ingested_at", "offset", descending=[True, False]).head(most)]
    return [
        row | {"message": row["message"].decode(errors="backslashreplace")}
        for rows in newest
        for row in rows.to_dicts()
    ]


def each_file(
    table: Table | None, since: datetime, until: datetime, columns: Iterable[str], reduce: Any
) -> pl.DataFrame | None:
    """Apply `reduce` to each file's ticks in a period, and stack the results.

    Suspect ticks are left out. The result is None if no tick is left.
    """
    with named_failures():
        files = read_stored(table, sound_between(table, since, until), list(columns)) if table else ()
        parts = [reduce(rows) for rows in files if rows.height]
    return pl.concat(parts) if parts else None
