"""Queries on the stored ticks: counts, health, newest rates, volatility, large moves and rejects."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

import polars as pl
from pyiceberg.expressions import AlwaysTrue, And, EqualTo, GreaterThanOrEqual, IsNull, LessThanOrEqual, Or
from pyiceberg.table import Table

from brp.adapters.settings import Settings
from brp.domain.cadence import INTRADAY_LIFE
from brp.domain.errors import Code, PlatformError
from brp.domain.rows import Row
from brp.domain.sources.share import as_csv
from brp.domain.sources.source import Document, Source
from brp.domain.sources.ticks import HEADINGS
from brp.ticks import health
from brp.ticks.appending import LAG, NEWEST, OLDEST, stored
from brp.ticks.feeds import FEEDS, FX, Feed
from brp.ticks.lake import NAMESPACE, SUSPECT, named_failures, open_tables

_ORDER = ("timestamp", "ingested_at", "offset")
_PAIR = "currency_pair"


def count(table: Table | None) -> int:
    snapshot = table.current_snapshot() if table else None
    return int(snapshot.summary["total-records"] or 0) if snapshot and snapshot.summary else 0


def healths(settings: Settings) -> dict[Feed, health.Health]:
    """Measure the health of each feed that has any ticks."""
    tables, required = open_tables(settings, create=False), list(map("".join, settings.required_pairs))
    return {
        feed: _health(feed, tables[feed.table], required, settings.clock())
        for feed in FEEDS
        if count(tables.get(feed.table))
    }


def newest_ticks(settings: Settings, source: Source) -> Document:
    """Return the newest fresh tick of each pair as a CSV document, to be loaded like any other source."""
    now, table = settings.clock(), open_tables(settings, create=False).get(FX.table)
    since = health.last_open_minutes(FX, now, INTRADAY_LIFE // timedelta(minutes=1))[-1]
    columns = (_PAIR, "rate", "bid", "ask", *_ORDER)
    parts = _each_file(table, since, now, columns, lambda rows: rows.sort(_ORDER).unique(_PAIR, keep="last"))
    if parts is None:
        raise PlatformError(
            Code.NO_FRESH_RATES, "no FX tick is fresh", "Check that tick_ingest is running: `brp ticks stats`."
        )
    newest = parts.sort(_ORDER).unique(_PAIR, keep="last").select(columns[:5])
    return Document(source, f"{NAMESPACE}.{FX.table}", as_csv(HEADINGS, newest.rows()), is_download=True, copied_at=now)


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
        for rows in stored(table, AlwaysTrue(), ["*"]) if table else ():
            newest = [pl.concat([*newest, rows]).sort("ingested_at", "offset", descending=[True, False]).head(most)]
    return [
        row | {"message": row["message"].decode(errors="backslashreplace")}
        for rows in newest
        for row in rows.to_dicts()
    ]


def _health(feed: Feed, table: Table, required: list[str], now: datetime) -> health.Health:
    oldest, newest = (datetime.fromisoformat(table.properties[name]) for name in (OLDEST, NEWEST))
    # The last whole minute's ticks may still be on their way.
    minutes = health.last_open_minutes(feed, now - timedelta(minutes=1), health.WINDOW_MINUTES)
    series, minute = feed.series, pl.col("timestamp").dt.truncate("1m")
    present = _each_file(
        table, minutes[-1], now, (series, "timestamp"), lambda rows: rows.select(series, minute).unique()
    )
    share = health.completeness_pct(
        [] if present is None else present.rows(), [m for m in minutes if m >= oldest], required
    )
    lag = table.properties.get(LAG)
    return health.Health(newest, health.freshness_seconds(feed, newest, now), int(lag) if lag else None, share)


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
        parts = [reduce(rows) for rows in stored(table, where, list(columns)) if rows.height] if table else []
    return pl.concat(parts) if parts else None
