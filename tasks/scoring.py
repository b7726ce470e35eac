"""Runs each dataset's suite on what its consumers see."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl

from blocks import files, locks
from blocks.extras import is_installed
from blocks.platform import Platform
from blocks.warehouse import quality
from blocks.warehouse.statements import query
from domain.datasets.dataset import Context
from domain.datasets.views import VIEWS
from domain.errors import PlatformError, TransientError
from domain.fx.currencies import real_currencies
from domain.quality import timeliness
from domain.quality.results import Result, Score
from domain.quality.tables import MonitoredTable
from domain.ticks.feeds import FEEDS
from tasks.step import step

if TYPE_CHECKING:
    from expectations.gate import Measure

MOST_ROWS = 5_000_000


@step
def score(platform: Platform) -> list[Score]:
    """Run every dataset's suite on its view, and write the Data Docs."""
    from expectations.gate import documented  # Slow to import.

    settings = platform.settings
    tables = files.monitored_tables(settings.monitored_tables, {*VIEWS, *(feed.dataset for feed in FEEDS)})
    with locks.turn(settings.data_docs), documented(settings.data_docs) as measure:
        return [
            *(Score("market", dataset, _score_dataset(platform, dataset, measure)) for dataset in VIEWS),
            *_score_ticks(platform, measure),
            *(Score("registered", name, _score_table(platform, name, each, measure)) for name, each in tables.items()),
        ]


def _score_dataset(platform: Platform, dataset: str, measure: Measure) -> list[Result]:
    from expectations.catalogue import SUITES
    from expectations.monitoring import naming_the_late, with_timeliness

    settings, now = platform.settings, platform.now()
    with platform.warehouse.reading() as session:  # Not refreshed first: this is what consumers see.
        rows = session.frame(f"SELECT * FROM {VIEWS[dataset]}")
        gaps = session.rows(query("quality.fx_gaps")) if dataset == "fx_spot" else []
        left_out = ", ".join(quality.unserved(session, dataset)) if rows.is_empty() else ""
    if dataset in map(str.lower, settings.unmonitored):
        return []
    if rows.is_empty():
        return [Result("a provider is served", False, f"`brp order` leaves out {left_out}")] if left_out else []
    if dataset == "fx_spot":
        rows = timeliness.mark_fx(rows, gaps, settings.required_pairs, now)
    else:
        rows = timeliness.mark_dated(dataset, rows, settings.unmonitored, now)
    context = Context(platform.horizon(), real_currencies() | frozenset(settings.currencies))
    return naming_the_late(measure(dataset, with_timeliness(SUITES[dataset], rows), rows, context), rows)


def _score_ticks(platform: Platform, measure: Measure) -> list[Score]:
    """With Kafka set, an FX feed that has never delivered fails too."""
    settings = platform.settings
    if not (settings.has_ticks and is_installed("ticks")):
        return []
    from blocks.ticks.questions import healths
    from expectations.ticks import HEALTH

    try:
        found = healths(settings)
    except PlatformError as error:
        return [Score("ticks", feed.dataset, _unreadable(error.cause)) for feed in FEEDS]
    scores = []
    for feed in FEEDS:
        rows = pl.DataFrame([vars(found[feed])] if feed in found else [])
        is_used = rows.height or (settings.kafka_bootstrap_servers and not found and feed is FEEDS[0])
        is_wanted = is_used and feed.dataset not in settings.unmonitored
        results = measure(feed.dataset, HEALTH, rows, Context(platform.now(), frozenset())) if is_wanted else []
        detail = found[feed].summary if feed in found else "no tick has come"
        scores.append(Score("ticks", feed.dataset, [r if r.passed else replace(r, detail=detail) for r in results]))
    return scores


def _score_table(platform: Platform, name: str, table: MonitoredTable, measure: Measure) -> list[Result]:
    from expectations.monitoring import table_suite

    try:
        with platform.warehouse.reading() as session:
            rows = session.frame(f"SELECT {', '.join(table.columns)} FROM {table.table} LIMIT {MOST_ROWS + 1}")
    except TransientError:
        raise
    except PlatformError as error:
        return _unreadable(error.cause)
    if rows.height > MOST_ROWS:
        return _unreadable(f"it has over {MOST_ROWS:,} rows: register a view of the newest")
    rows = rows.select(pl.all().name.to_lowercase())
    return measure(name, table_suite(table, rows.schema), rows, Context(platform.now(), frozenset()))


def _unreadable(cause: str) -> list[Result]:
    return [Result("the table can be read", False, cause)]
