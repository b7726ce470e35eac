"""The tick job as one would write it in Bytewax: parse, validate, batch, append to the same Iceberg table.

It does less than ours: no Great Expectations, no rejects, no dropping of resends, and no offsets in the commit.
"""

from datetime import UTC, datetime, timedelta
from typing import Any

import orjson
import polars as pl
from bytewax import operators
from bytewax.connectors.kafka import KafkaSource
from bytewax.dataflow import Dataflow
from bytewax.testing import run_main

from brp.core.settings import Settings
from brp.core.vocabulary import real_currencies
from brp.ticks.lake import open_tables


def run(settings: Settings) -> None:
    table, currencies = open_tables(settings, create=True)["fx_rates"], real_currencies()

    def parse(message: Any) -> Any:
        tick = orjson.loads(message.value)
        pair = tick["currency_pair"]
        return ("all", tick) if pair[:3] in currencies and pair[3:] in currencies and tick["rate"] > 0 else None

    def append(_step: str, batch: Any) -> None:
        instant = pl.from_epoch("timestamp", "ms").dt.cast_time_unit("us").dt.replace_time_zone("UTC")
        rows = pl.DataFrame(batch[1]).with_columns(
            instant, pl.col("rate").cast(pl.Decimal(18, 8)), ingested_at=datetime.now(UTC)
        )
        table.append(rows.to_arrow())

    flow = Dataflow("ticks")
    options = {"fetch.queue.backoff.ms": "20"}
    source = KafkaSource(
        settings.kafka_bootstrap_servers, [settings.kafka_fx_topic], tail=False, add_config=options, batch_size=10_000
    )
    ticks = operators.filter_map("parse", operators.input("read", flow, source), parse)
    operators.inspect("append", operators.collect("batch", ticks, timedelta(seconds=4), 100_000), append)
    run_main(flow)
