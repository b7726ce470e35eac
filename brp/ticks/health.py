"""Measures how fresh and how complete each series of a feed is, and lists its holes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

import polars as pl
from pyiceberg.table import Table

from brp.core.errors import Code, PlatformError, UsageError
from brp.core.settings import Settings
from brp.core.text import Row
from brp.ticks import agreement, feeds
from brp.ticks.appending import LAG, NEWEST, OLDEST, Spans, is_live, series_spans, widened
from brp.ticks.feeds import FEEDS, FRESHNESS_SECONDS, INDICES, RETENTION, WINDOW_MINUTES, Feed, Health
from brp.ticks.lake import named_failures, open_tables
from brp.ticks.queries import count, each_file, feed_of, require_period
from brp.warehouse.session import Warehouse

_ON_ITS_WAY = timedelta(minutes=1)
"""The ticks of the last whole minute may not have been stored yet."""
_ANY_SERIES = "any series"


def healths(settings: Settings, warehouse: Warehouse) -> dict[Feed, Health]:
    """Measure the health of each feed that has any ticks, with the disputes between its sources."""
    tables = open_tables(settings, create=False)
    found = timeliness(tables, settings)
    for feed in (each for each in found if each.has_sources):
        compared = agreement.comparisons(feed, tables[feed.table], warehouse, settings)
        disputed = agreement.disputed(compared)
        differing = {(each.series, each.source) for each in compared if not each.agrees} - disputed
        found[feed] = replace(found[feed], disputes=_worded(disputed), differences=_worded(differing))
    return found


def _worded(sources: set[tuple[str, str]]) -> tuple[str, ...]:
    return tuple(f"{source} on {series}" for series, source in sorted(sources))


def timeliness(tables: Mapping[str, Table], settings: Settings) -> dict[Feed, Health]:
    """Measure the freshness, the lag and the completeness of each feed that has any ticks."""
    with named_failures():
        return {feed: _health(feed, tables[feed.table], settings) for feed in FEEDS if count(tables.get(feed.table))}


def _health(feed: Feed, table: Table, settings: Settings) -> Health:
    now, spans = settings.clock(), _spans_either_way(feed, table)
    oldest, newest = (datetime.fromisoformat(table.properties[name]) for name in (OLDEST, NEWEST))
    minutes = feeds.last_open_minutes(feed, now - _ON_ITS_WAY, WINDOW_MINUTES)
    present = _minutes_with_ticks(feed, table, minutes[-1], now)
    present[_ANY_SERIES] = set[datetime]().union(*present.values())
    times = [time for span in spans.values() for time in span] or [oldest]
    began, spans[_ANY_SERIES] = min(times), (min(times), max(times))
    freshness, completeness = {}, {}
    for name in _expected(feed, spans, settings) or [_ANY_SERIES]:
        first, last = spans.get(name, (began, began))
        freshness[name] = feeds.freshness_seconds(feed, last, now)
        completeness[name] = feeds.completeness_pct(present[name], [each for each in minutes if each >= first])
    lag = table.properties.get(LAG)
    return Health(
        newest,
        max(freshness.values()),
        int(lag) if lag else None,
        min(completeness.values()),
        stale_series=tuple(name for name in freshness if freshness[name] > FRESHNESS_SECONDS[1]),
        incomplete_series=tuple(name for name in completeness if completeness[name] < feeds.COMPLETENESS_PCT[0]),
        is_only_history=not is_live(table) and newest < minutes[-1],
    )


def _expected(feed: Feed, spans: Spans, settings: Settings) -> list[str]:
    """Name the series that must keep ticking: those of BRP_TICK_SERIES, or else the required pairs that have ticked."""
    named = [name for its_feed, name in named_series(settings) if its_feed is feed]
    return feed.one_way(named or sorted(spans.keys() & map("".join, settings.required_pairs)))


def named_series(settings: Settings) -> list[tuple[Feed, str]]:
    """Read BRP_TICK_SERIES. Any misspelt name would pass for an index, so an index needs its topic to be set."""
    try:
        named = list(map(feed_of, settings.tick_series))
    except UsageError as error:
        raise PlatformError(Code.SETTING_INVALID, f"BRP_TICK_SERIES: {error.cause}") from error
    if not settings.kafka_index_topic and (indices := [name for feed, name in named if feed is INDICES]):
        cause = f"BRP_TICK_SERIES: {indices[0]} is not a pair or an ISIN, and BRP_KAFKA_INDEX_TOPIC is not set"
        raise PlatformError(Code.SETTING_INVALID, cause)
    return named


def _spans_either_way(feed: Feed, table: Table) -> Spans:
    spans = series_spans(table, feed)
    return widened(spans, {feed.inverse(name): span for name, span in spans.items()})


def _minutes_with_ticks(feed: Feed, table: Table, start: datetime, end: datetime) -> dict[str, set[datetime]]:
    def distinct(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.select(feed.series, pl.col("timestamp").dt.truncate("1m")).unique()

    present, found = defaultdict(set), each_file(table, start, end, (feed.series, "timestamp"), distinct)
    for name, minute in () if found is None else found.rows():
        present[name].add(minute)
        present[feed.inverse(name)].add(minute)
    return present


def gaps(
    tables: Mapping[str, Table], settings: Settings, series: str | None, period: Sequence[datetime | None]
) -> list[Row]:
    """List each series' runs of whole minutes of open market that have no sound tick.

    By default the period is the last day, which for a feed that is only history is the day up to its newest tick.
    """
    require_period(*period)
    asked_feed, asked = feed_of(series) if series else (None, "")
    rows: list[Row] = []
    for feed, health in timeliness(tables, settings).items():
        if asked_feed not in (None, feed):
            continue
        table, latest = (
            tables[feed.table],
            health.newest_at if health.is_only_history else settings.clock() - _ON_ITS_WAY,
        )
        end = min(period[1] or latest, settings.clock())
        start = period[0] or end - timedelta(days=1)
        if end - start > RETENTION:
            raise UsageError(f"the period is longer than the {RETENTION.days} days for which ticks are kept")
        with named_failures():
            spans = _spans_either_way(feed, table)
        present, minutes = _minutes_with_ticks(feed, table, start, end), feeds.open_minutes_between(feed, start, end)
        for name in [asked] if asked else sorted(feed.one_way([*_expected(feed, spans, settings), *present])):
            # Unless the period's start was given, a series has no hole before its first tick.
            first = period[0] or min([*present[name], *spans.get(name, ())], default=start)
            for hole in feeds.holes(present[name], [minute for minute in minutes if minute >= first]):
                rows.append({"series": name, **dict(zip(("start", "end", "open_minutes"), hole, strict=True))})
    return rows
