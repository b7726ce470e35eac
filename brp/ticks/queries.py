"""Answers questions about the stored ticks: SQL, bars, counts, health, newest rates, volatility and rejects.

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
from pyiceberg.expressions import AlwaysTrue, And, EqualTo, GreaterThanOrEqual, IsNull, LessThanOrEqual, Or
from pyiceberg.io.pyarrow import ArrowScan, PyArrowFileIO
from pyiceberg.manifest import DataFile
from pyiceberg.table import Table
from pyiceberg.types import NestedField, TimestamptzType

from brp.core.errors import Code, PlatformError, UsageError
from brp.core.settings import Settings
from brp.core.text import Row
from brp.core.vocabulary import real_currencies
from brp.datasets.cadence import INTRADAY_LIFE
from brp.datasets.fx_rules import PAIR_PATTERN
from brp.sources.registry import HEADINGS
from brp.sources.source import Document, Source, as_csv
from brp.ticks import feeds
from brp.ticks.appending import LAG, NEWEST, OLDEST, read_stored
from brp.ticks.feeds import BONDS, FEEDS, FX, INDICES, Feed
from brp.ticks.lake import NAMESPACE, SCHEMAS, SUSPECT, TIME_COLUMNS, named_failures, open_tables
from brp.ticks.rules import is_isin
from brp.warehouse import duckdb_file

_UNITS = {"s": "seconds", "m": "minutes", "min": "minutes", "h": "hours", "d": "days"}

_ORDER = ("timestamp", "ingested_at", "offset")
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


def count(table: Table | None) -> int:
    snapshot = table.current_snapshot() if table else None
    return int(snapshot.summary["total-records"] or 0) if snapshot and snapshot.summary else 0


def healths(settings: Settings) -> dict[Feed, feeds.Health]:
    """Measure the health of each feed that has any ticks."""
    tables, required = open_tables(settings, create=False), list(map("".join, settings.required_pairs))
    return {
        feed: _health(feed, tables[feed.table], required, settings.clock())
        for feed in FEEDS
        if count(tables.get(feed.table))
    }


def newest_ticks(settings: Settings, source: Source) -> Document:
    """Return the newest fresh tick of each pair as a CSV document, to be loaded like any other source.

    Ticks from Kafka come first. If there are only replayed ones, the document has come by hand.
    """
    now, table = settings.clock(), open_tables(settings, create=False).get(FX.table)
    since = feeds.last_open_minutes(FX, now, INTRADAY_LIFE // timedelta(minutes=1))[-1]
    columns, is_live = (
        tuple(dict.fromkeys((_PAIR, "rate", "bid", "ask", *_ORDER, "origin"))),
        pl.col("origin") == settings.kafka_fx_topic,
    )
    parts = _each_file(table, since, now, columns, lambda rows: rows.sort(is_live, *_ORDER).unique(_PAIR, keep="last"))
    if parts is None:
        raise PlatformError(
            Code.NO_FRESH_RATES, "no FX tick is fresh", "Check that tick_ingest is running: `brp ticks stats`."
        )
    live = parts.filter(is_live)
    newest = (live if live.height else parts).sort(_ORDER).unique(_PAIR, keep="last").select(columns[:5])
    return Document(
        source,
        f"{NAMESPACE}.{FX.table}",
        as_csv(HEADINGS, newest.rows()),
        is_download=True,
        copied_at=now,
        has_come_by_hand=live.is_empty(),
    )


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
    if (parts := _each_file(table, since, now, (_PAIR, "rate"), lambda rows: rows.group_by(_PAIR).agg(**each))) is None:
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
        rows = rows.sort(_ORDER).with_columns(hour=pl.col("timestamp").dt.truncate("1h"))
        return pl.concat(rows.unique([_PAIR, "hour"], keep=end) for end in ("first", "last"))

    if (parts := _each_file(table, since, now, (_PAIR, "rate", *_ORDER), ends)) is None:
        return []
    hours = (
        parts.sort(_ORDER)
        .group_by(_PAIR, "hour")
        .agg(open_rate=pl.first("rate"), close_rate=pl.last("rate"))
        .to_dicts()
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


def _health(feed: Feed, table: Table, required: list[str], now: datetime) -> feeds.Health:
    oldest, newest = (datetime.fromisoformat(table.properties[name]) for name in (OLDEST, NEWEST))
    # The last whole minute's ticks may still be on their way.
    minutes = feeds.last_open_minutes(feed, now - timedelta(minutes=1), feeds.WINDOW_MINUTES)
    series, minute = feed.series, pl.col("timestamp").dt.truncate("1m")
    present = _each_file(
        table, minutes[-1], now, (series, "timestamp"), lambda rows: rows.select(series, minute).unique()
    )
    share = feeds.completeness_pct(
        [] if present is None else present.rows(), [m for m in minutes if m >= oldest], required
    )
    lag = table.properties.get(LAG)
    return feeds.Health(newest, feeds.freshness_seconds(feed, newest, now), int(lag) if lag else None, share)


def _each_file(
    table: Table | None, since: datetime, until: datetime, columns: Iterable[str], reduce: Any
) -> pl.DataFrame | None:
    """Apply `reduce` to each file's ticks in a period, and stack the results.

    Suspect ticks are left out. The result is None if no tick is left.
    """
    where = And(GreaterThanOrEqual("timestamp", since.isoformat()), LessThanOrEqual("timestamp", until.isoformat()))
    if table and SUSPECT in table.schema().column_names:
        where = And(where, Or(IsNull(SUSPECT), EqualTo(SUSPECT, False)))
    with named_failures():
        parts = [reduce(rows) for rows in read_stored(table, where, list(columns)) if rows.height] if table else []
    return pl.concat(parts) if parts else None
