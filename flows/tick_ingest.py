"""Consume the tick topics into Iceberg, each tick once.

consume -> normalise -> validate -> flag -> store with the offsets
"""

import time
from collections import Counter
from contextlib import closing
from typing import TYPE_CHECKING

from prefect import flow

import expectations
from brp.bootstrap import Platform
from brp.core import locks
from brp.core.imports import require_extra
from brp.outbox.alerts import describe_alerts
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


@on_guarded_server
@flow(name="tick_ingest", flow_run_name=this_run.run_name, persist_result=False)
def tick_ingest(seconds: float | None = None) -> None:
    """Consume the FX, bond and index topics into Iceberg. More runs share the partitions between them.

    Args:
        seconds: Stop after this long. With none, run until stopped.
    """
    with summarised() as summary, until_stopped(seconds) as is_stopping:
        platform, counts = under_policy(connect(), summary), Counter[str]()
        from brp.ticks import kafka
        from brp.ticks.storing import describe_batch, topics
        from tasks.ticks import compact, expire_snapshots, store_messages

        feeds, tidied = topics(platform.settings), time.monotonic()
        with locks.in_use(platform.settings.tick_consumers), kafka.connected(platform.settings) as connection:
            store, lookup = _open_store(platform), _open_store(platform)
            reader = kafka.TickConsumer(
                connection, {name: lookup.tables[feeds[name].table] for name in feeds}, lookup.has
            )
            summary.add(*(f"Consuming {name}" + " once it exists" * (name not in connection.topics) for name in feeds))
            with closing(reader.batches(is_stopping)) as batches:
                for batch in batches:
                    if batch.alerts:
                        raised = raise_alerts(
                            platform.warehouse, batch.alerts, platform.alert_destinations, platform.now()
                        )
                        summary.add(*describe_alerts(raised))
                    for topic, messages in batch.topics.items():
                        counts += quietly(store_messages)(store, topic, messages)
                    if time.monotonic() - tidied > TIDY_SECONDS:
                        for table in store.tables.values():
                            quietly(compact)(table, _FILES_WORTH_MERGING)
                            quietly(expire_snapshots)(table, platform.settings.snapshot_life)
                        tidied = time.monotonic()
        summary.add(describe_batch(counts))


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
