"""Consume the tick topics into Iceberg, each tick once.

consume -> normalise -> validate -> flag -> store with the offsets
"""

import logging
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING

from prefect import flow

import expectations
from brp.bootstrap import Platform
from brp.core import locks
from brp.core.errors import TransientError
from brp.core.imports import require_extra
from brp.core.telemetry import metric
from brp.outbox.alerts import Alert, Condition, describe_alerts, stale_ticks
from brp.quality.scoring import is_unmonitored
from flows.runtime import command, this_run
from flows.runtime.command import until_stopped
from flows.runtime.loads import under_policy
from flows.runtime.summary import summarised
from flows.runtime.this_run import on_guarded_server
from tasks.alerting import raise_alerts
from tasks.retries import quietly

if TYPE_CHECKING:
    from brp.ticks.storing import TickStore

TIDY_SECONDS = 300
"""Each commit leaves a file and a snapshot, which cannot wait for the daily maintenance."""
_FILES_WORTH_MERGING = 20
WATCH_SECONDS = 20
"""The feeds' health is measured this often, so that a series which stops is reported soon after its five minutes."""


@on_guarded_server
@flow(name="tick_ingest", flow_run_name=this_run.run_name, persist_result=False)
def tick_ingest(seconds: float | None = None) -> None:
    """Consume the FX, bond and index topics into Iceberg. More runs share the partitions between them.

    Args:
        seconds: Stop after this long. With none, run until stopped.
    """
    with summarised() as summary, until_stopped(seconds) as is_stopping:
        platform, counts = under_policy(connect(), summary), Counter[str]()
        from brp.ticks import health, kafka
        from brp.ticks.storing import describe_batch, topics
        from tasks.ticks import compact, expire_snapshots, store_messages

        health.named_series(platform.settings)
        expectations.prepare()
        feeds, tidied, watched = topics(platform.settings), time.monotonic(), time.monotonic()
        told: list[Condition] = []
        with locks.in_use(platform.settings.tick_consumers), kafka.connected(platform.settings) as connection:
            store, lookup = _open_store(platform), _open_store(platform)
            reader = kafka.TickConsumer(
                connection, {name: lookup.tables[feeds[name].table] for name in feeds}, lookup.has
            )
            summary.add(*(f"Consuming {name}" + " once it exists" * (name not in connection.topics) for name in feeds))
            with closing(reader.batches(is_stopping)) as batches:
                for batch in batches:
                    summary.add(*_raise(platform, batch.alerts))
                    for topic, messages in batch.topics.items():
                        counts += quietly(store_messages)(store, topic, messages)
                    if time.monotonic() - watched > WATCH_SECONDS or is_stopping():
                        conditions, watched = _watch(store), time.monotonic()
                        try:
                            summary.add(*_raise(platform, [each for each in conditions if each not in told]))
                            told = conditions
                        except TransientError as error:  # Ticks can be stored while the warehouse is down.
                            logging.getLogger(__name__).warning("An alert about the ticks is put off: %s", error)
                    if time.monotonic() - tidied > TIDY_SECONDS:
                        for table in store.tables.values():
                            quietly(compact)(table, _FILES_WORTH_MERGING)
                            quietly(expire_snapshots)(table, platform.settings.snapshot_life)
                        tidied = time.monotonic()
        summary.add(describe_batch(counts))


def _watch(store: "TickStore") -> list[Condition]:
    """Export the metrics of each feed that Kafka supplies, and say which of its series are stale."""
    from brp.ticks.storing import topics
    from tasks.ticks import measure_feeds

    healths, conditions = quietly(measure_feeds)(store), []
    for topic, feed in topics(store.settings).items():
        if (health := healths.get(feed)) and health.lag_seconds is not None:
            metric("data_freshness_minutes", round(health.freshness_seconds / 60, 2), table=feed.table)
            metric("kafka_lag_seconds", health.lag_seconds, topic=topic)
            metric("data_completeness_pct", health.completeness_pct, table=feed.table)
            if not is_unmonitored(store.settings.unmonitored, feed.dataset):
                conditions.append(stale_ticks(feed.dataset, health.stale_series))
    return conditions


def _raise(platform: Platform, news: Sequence[Alert | Condition]) -> list[str]:
    if not news:
        return []
    return describe_alerts(raise_alerts(platform.warehouse, news, platform.alert_destinations, platform.now()))


def _open_store(platform: Platform) -> "TickStore":
    from brp.ticks.lake import open_tables
    from brp.ticks.storing import TickStore

    tables = open_tables(platform.settings, create=True)
    return TickStore(tables, platform.settings, platform.incoming_context, expectations.check_ticks)


def connect() -> Platform:
    require_extra("ticks")
    return this_run.connect("kafka_bootstrap_servers", "iceberg_catalog", "alert_topic_arn")


if __name__ == "__main__":
    command.main(tick_ingest, connect, seconds="Stop after this long. By default it runs until SIGTERM or Ctrl-C.")
