"""Storing ticks, and the upkeep of their tables. Import this only once the extra `ticks` is known to be there."""

from collections import Counter
from datetime import datetime, timedelta

from prefect import task
from pyiceberg.table import Table

from brp.core.settings import Settings
from brp.ticks import health, retracting, upkeep
from brp.ticks.feeds import Feed, Health
from brp.ticks.kafka import Messages
from brp.ticks.lake import named_failures
from brp.ticks.storing import TickStore
from brp.warehouse.session import Warehouse
from tasks.retries import RETRIED


@task(**RETRIED)
def store_messages(store: TickStore, topic: str, messages: Messages) -> Counter[str]:
    """Normalise, validate and store one batch, together with its offsets."""
    return store.store_messages(topic, messages)


@task(**RETRIED)
def measure_feeds(store: TickStore) -> dict[Feed, Health]:
    """Measure each feed's freshness, lag and completeness."""
    with named_failures():
        return health.timeliness({name: table.refresh() for name, table in store.tables.items()}, store.settings)


@task(**RETRIED)
def carry_out_retractions(settings: Settings, warehouse: Warehouse) -> list[str]:
    """Finish any signed retraction of ticks that was cut short."""
    return list(retracting.finish_retractions(settings, warehouse))


@task(**RETRIED)
def delete_before(table: Table, moment: datetime) -> int:
    """Delete the ticks that are past their retention."""
    return upkeep.delete_before(table, moment)


@task(**RETRIED)
def compact(table: Table, least_files: int) -> int:
    """Merge the small files of each partition that has at least so many."""
    return upkeep.compact(table, least_files)


@task(**RETRIED)
def expire_snapshots(table: Table, life: timedelta) -> int:
    """Forget the table's old snapshots."""
    return upkeep.expire_snapshots(table, life)


@task(**RETRIED)
def remove_orphans(table: Table) -> int:
    """Delete the files that no snapshot has."""
    return upkeep.remove_orphans(table)
