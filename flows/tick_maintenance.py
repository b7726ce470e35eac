"""Apply the ticks' retention, compact their files, expire snapshots and remove orphans."""

from blocks.extras import require_extra
from domain.rows import counted
from domain.ticks.feeds import RETENTION
from flows.support import engine
from flows.support.summary import summarised
from tasks.setup import connect
from tasks.step import step


@engine.platform_flow(timeout_minutes=180, needs=["iceberg_catalog"])
def tick_maintenance() -> None:
    """Delete ticks over a year old, compact, expire snapshots and remove orphan files. Safe beside a consumer."""
    with summarised() as summary:
        require_extra("ticks")
        from blocks.ticks import lake, upkeep

        platform = connect()
        tables = lake.open_tables(platform.settings, create=False)
        for name, table in tables.items():
            with summary.going_on():
                deleted = step(upkeep.delete_before)(table, platform.now() - RETENTION)
                fewer, expired = step(upkeep.compact)(table, 2), step(upkeep.expire_snapshots)(table)
                removed = step(upkeep.remove_orphans)(table)
                summary.add(
                    f"{name}: deleted {counted(deleted, 'old row')}, merged away {counted(fewer, 'file')}, "
                    f"expired {counted(expired, 'snapshot')}, removed {counted(removed, 'orphan')}"
                )
        summary.add(*["There are no tick tables yet."] * (not tables))


if __name__ == "__main__":
    engine.main(tick_maintenance, extra="ticks")
