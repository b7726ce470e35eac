"""Apply the ticks' retention, compact their files, expire snapshots and remove orphans."""

from prefect import flow

from brp.bootstrap import Platform
from brp.core.imports import require_extra
from brp.core.text import counted
from brp.ticks.feeds import RETENTION
from flows.runtime import command, this_run
from flows.runtime.summary import summarised
from flows.runtime.this_run import on_guarded_server


@on_guarded_server
@flow(name="tick_maintenance", flow_run_name=this_run.run_name, timeout_seconds=180 * 60, persist_result=False)
def tick_maintenance() -> None:
    """Delete ticks over a year old, compact, expire snapshots and remove orphan files. Safe beside a consumer."""
    with summarised() as summary:
        platform = connect()
        from brp.ticks import lake
        from tasks.ticks import carry_out_retractions, compact, delete_before, expire_snapshots, remove_orphans

        with summary.going_on():
            summary.add(*carry_out_retractions(platform.settings, platform.warehouse))
        tables = lake.open_tables(platform.settings, create=False)
        for name, table in tables.items():
            with summary.going_on():
                deleted = delete_before(table, platform.now() - RETENTION)
                fewer, expired = compact(table, 2), expire_snapshots(table, platform.settings.snapshot_life)
                removed = remove_orphans(table)
                summary.add(
                    f"{name}: deleted {counted(deleted, 'old row')}, merged away {counted(fewer, 'file')}, "
                    f"expired {counted(expired, 'snapshot')}, removed {counted(removed, 'orphan')}"
                )
        summary.add(*["There are no tick tables yet."] * (not tables))


def connect() -> Platform:
    require_extra("ticks")
    return this_run.connect("iceberg_catalog")


if __name__ == "__main__":
    command.main(tick_maintenance, connect)
