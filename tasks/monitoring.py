"""Scoring, reconciling, and recording both."""

from __future__ import annotations

from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING

import polars as pl

from blocks import duckdb_file, files, signals
from blocks.extras import is_installed
from blocks.platform import Platform
from blocks.targets.embedded import EmbeddedTarget
from blocks.warehouse import alerts as outbox_alerts
from blocks.warehouse import mirrored, quality
from blocks.warehouse.statements import query
from domain import alerts
from domain.datasets.dataset import Context
from domain.datasets.views import VIEWS
from domain.delivery.mirror import Mirror
from domain.errors import PlatformError, TransientError
from domain.fx.currencies import real_currencies
from domain.quality import breaks, timeliness
from domain.quality.results import TOLERANCE, Result, Score, Survey
from domain.quality.tables import MonitoredTable
from domain.rows import Row
from domain.ticks.feeds import FEEDS
from tasks.step import step

if TYPE_CHECKING:
    from expectations.gate import Measure

MOST_ROWS = 5_000_000
_RECENT = timedelta(days=5)


@step
def score(platform: Platform) -> list[Score]:
    """Run every dataset's suite on its view, and write the Data Docs."""
    from expectations.gate import documented  # Slow to import.

    settings = platform.settings
    tables = files.monitored_tables(settings.monitored_tables, {*VIEWS, *(feed.dataset for feed in FEEDS)})
    with duckdb_file.turn(settings.data_docs), documented(settings.data_docs) as measure:
        return [
            *(Score("market", dataset, _score_dataset(platform, dataset, measure)) for dataset in VIEWS),
            *_score_ticks(platform, measure),
            *(Score("registered", name, _score_table(platform, name, each, measure)) for name, each in tables.items()),
        ]


@step
def reconcile(platform: Platform, mirror: Mirror) -> Survey:
    """Compare a consumer's table with the warehouse, under the write-back's own lock."""
    target = platform.target(mirror.database)
    with platform.warehouse.reading() as session:
        has_written = session.value(query("quality.has_written_to"), target_table=mirror.table, target=target.name)
        is_used = has_written or (not isinstance(target, EmbeddedTarget) and mirrored.read_view(session, mirror))
    if not is_used:
        return Survey(mirror.dataset, mirror.table, [])
    with target.locked(mirror) as table, platform.warehouse.reading() as session:
        session.refresh(mirror.dataset)
        wanted, tolerance = mirror.by_key(mirrored.read_view(session, mirror)), quality.configured(session, TOLERANCE)
        return Survey(
            mirror.dataset,
            mirror.table,
            list(breaks.reconcile(mirror, wanted, table.read(), tolerance, platform.now())),
        )


@step
def compare_providers(platform: Platform) -> Survey:
    """Find FX providers that disagree, and live feeds that have stopped moving."""
    now = platform.now()
    with platform.warehouse.reading() as session:
        recent = session.rows(query("quality.recent_fx"), since=(now - _RECENT).date())
    return Survey("fx_spot", "providers", [*breaks.divergences(recent, now), *breaks.frozen(recent, now)])


@step
def record_findings(platform: Platform, scores: list[Score], surveys: list[Survey]) -> tuple[list[Row], list[str]]:
    """Record the run with its alerts, in one transaction. Returns the scores, and the alerts' messages."""
    now, topic = platform.now(), platform.destination(platform.outlet("alert_topic_arn"))
    with platform.warehouse.writing() as session:
        opened = quality.record_breaks(session, surveys, now)
        seq = quality.record_scores(session, scores, now)
        rows = quality.scores(session, now)
        news: list[alerts.Alert | alerts.Condition] = [
            alerts.quality([r["dataset"] for r in rows if r["halt_required"]])
        ]
        news += [alerts.new_breaks(seq, opened)] if opened else []
        raised = [item for item in news if outbox_alerts.record(session, item, topic, now)]
    if raised:
        signals.signal(signals.ALERT_RAISED, platform.settings.env, "alerts")
    return rows, [f"Alert {item.kind}: {item.message}" for item in raised]


def _score_dataset(platform: Platform, dataset: str, measure: Measure) -> list[Result]:
    from expectations.catalogue import SUITES
    from expectations.monitoring import naming_the_late, with_timeliness

    settings, now = platform.settings, platform.now()
    with platform.warehouse.reading() as session:  # Not refreshed first: this is what consumers see.
        rows = session.frame(f"SELECT * FROM {VIEWS[dataset]}")
        gaps = session.rows(query("quality.fx_gaps")) if dataset == "fx_spot" else []
    if rows.is_empty() or dataset in map(str.lower, settings.unmonitored):
        return []
    if dataset == "fx_spot":
        rows = timeliness.mark_fx(rows, gaps, settings.required_pairs, now)
    else:
        rows = timeliness.mark_dated(dataset, rows, settings.unmonitored, now)
    context = Context(platform.horizon(), real_currencies() | frozenset(settings.currencies))
    return naming_the_late(measure(dataset, with_timeliness(SUITES[dataset]), rows, context), rows)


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
        return [Score("ticks", feed.dataset, [Result("the table can be read", False, error.cause)]) for feed in FEEDS]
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
        return [Result("the table can be read", False, error.cause)]
    if rows.height > MOST_ROWS:
        return [
            Result("the table can be read", False, f"it has over {MOST_ROWS:,} rows: register a view of the newest")
        ]
    rows = rows.select(pl.all().name.to_lowercase())
    return measure(name, table_suite(table, rows.schema), rows, Context(platform.now(), frozenset()))
