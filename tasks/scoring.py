"""Scores every dataset by running its suite on what consumers see, and writes the Data Docs."""

from dataclasses import replace

import polars as pl

from brp.core import locks
from brp.core.errors import PlatformError
from brp.core.imports import is_installed
from brp.core.settings import Settings
from brp.datasets import own_tables
from brp.datasets.catalogue import DATASETS
from brp.datasets.dataset import Context, Dataset
from brp.datasets.own_tables import MonitoredTable
from brp.delivery.declared import DeclaredMirror
from brp.delivery.targets import read_write_backs
from brp.quality.scoring import Result, Score, is_unmonitored, unreadable
from brp.quality.watched import Watch, dataset_rows, table_rows
from brp.ticks.feeds import FEEDS
from brp.warehouse.session import Warehouse
from expectations.gate import Measure, documented
from expectations.monitoring import naming_the_late, table_suite, with_timeliness
from expectations.suites import SUITES


def score_everything(warehouse: Warehouse, settings: Settings, context: Context) -> list[Score]:
    mirrors = read_write_backs(settings).values()
    tables = {mirror.name: mirror.declaration.monitored for mirror in mirrors if isinstance(mirror, DeclaredMirror)}
    tables |= own_tables.monitored_tables(
        settings.monitored_tables, {*DATASETS, *tables, *(feed.dataset for feed in FEEDS)}
    )
    watch = Watch(settings.required_pairs, settings.unmonitored, settings.clock())
    with locks.exclusive(settings.data_docs), documented(settings.data_docs) as measure:
        return [
            *(_score_dataset(warehouse, dataset, watch, context, measure) for dataset in DATASETS.values()),
            *_score_ticks(warehouse, settings, measure),
            *(_score_table(warehouse, name, table, watch, measure) for name, table in tables.items()),
        ]


def _score_dataset(warehouse: Warehouse, dataset: Dataset, watch: Watch, context: Context, measure: Measure) -> Score:
    found = dataset_rows(warehouse, dataset, watch)
    if isinstance(found, pl.DataFrame):
        suite = with_timeliness(SUITES[dataset.name], found)
        found = naming_the_late(measure(dataset.name, suite, found, context), found)
    return Score("market", dataset.name, found)


def _score_table(warehouse: Warehouse, name: str, table: MonitoredTable, watch: Watch, measure: Measure) -> Score:
    found = table_rows(warehouse, table)
    if isinstance(found, pl.DataFrame):
        found = measure(name, table_suite(table, found.schema), found, Context(watch.now, frozenset()))
    return Score("registered", name, found)


def _score_ticks(warehouse: Warehouse, settings: Settings, measure: Measure) -> list[Score]:
    """Score each tick feed's health. With Kafka set, an FX feed that has never delivered fails too."""
    if not (settings.has_ticks and is_installed("ticks")):
        return []
    from brp.ticks.health import healths
    from expectations.ticks import HEALTH, figures_of

    try:
        found = {feed: each for feed, each in healths(settings, warehouse).items() if not each.is_only_history}
    except PlatformError as error:
        return [Score("ticks", feed.dataset, unreadable(error.cause)) for feed in FEEDS]
    scores = []
    for feed in FEEDS:
        rows, results = pl.DataFrame([figures_of(found[feed])] if feed in found else []), list[Result]()
        is_used = rows.height or (settings.kafka_bootstrap_servers and not found and feed is FEEDS[0])
        if is_used and not is_unmonitored(settings.unmonitored, feed.dataset):
            results = measure(feed.dataset, HEALTH, rows, Context(settings.clock(), frozenset()))
        detail = found[feed].summary if feed in found else "no tick has come"
        scores.append(Score("ticks", feed.dataset, [r if r.passed else replace(r, detail=detail) for r in results]))
    return scores
