"""Consume the tick topics into Iceberg, each tick once.

consume -> normalise -> validate -> store with the offsets
"""

import time
from collections import Counter

from blocks.extras import require_extra
from domain.alerts import ticks_lost
from domain.outcomes import tick_counts
from flows.support import engine
from flows.support.stopping import until_stopped
from flows.support.summary import summarised
from tasks.alerting import raise_alerts
from tasks.setup import connect

_NEEDS = ["kafka_bootstrap_servers", "iceberg_catalog", "alert_topic_arn"]
TIDY_SECONDS = 300


@engine.platform_flow(timeout_minutes=None, needs=_NEEDS)
def tick_ingest(seconds: float | None = None) -> None:
    """Consume the FX and bond topics into Iceberg. More runs share the partitions between them.

    Args:
        seconds: Stop after this long. With none, run until stopped.
    """
    with summarised() as summary, until_stopped(seconds) as is_stopping:
        require_extra("ticks")
        from blocks.ticks import kafka, lake
        from tasks.ticks import store_messages, tidy_up, topics

        platform, counts = connect(needs=_NEEDS), Counter[str]()
        feeds, tidied = topics(platform.settings), time.monotonic()
        with kafka.connected(platform.settings) as (consumer, existing):
            tables = lake.open_tables(platform.settings, create=True)
            reader = kafka.Reader(consumer, {topic: tables[feed.table] for topic, feed in feeds.items()})
            summary.add(*(f"Consuming {topic}" + " once it exists" * (topic not in existing) for topic in feeds))
            while not is_stopping():
                batch = reader.batch(is_stopping)
                if reader.losses:
                    summary.add(*raise_alerts(platform, [ticks_lost(*each) for each in reader.losses]))
                    reader.losses.clear()
                for topic, messages in batch.items():
                    stored, next_offsets = store_messages(platform, tables, topic, messages)
                    reader.report(topic, next_offsets)
                    counts += stored
                if time.monotonic() - tidied > TIDY_SECONDS:
                    tidy_up(tables)
                    tidied = time.monotonic()
        summary.add(tick_counts(counts))


if __name__ == "__main__":
    engine.main(tick_ingest, seconds="Stop after this long. By default it runs until SIGTERM or Ctrl-C.", extra="ticks")
