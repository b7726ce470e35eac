"""Wires the settings to the outside systems, and refuses unsafe combinations."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Literal

from blocks.loopback import require_loopback
from blocks.settings import EMBEDDED, NONE, Settings
from blocks.targets.embedded import EmbeddedTarget
from blocks.targets.table import Target
from blocks.telemetry import current_trace_id
from blocks.warehouse.database import Warehouse
from blocks.warehouse.on_duckdb import DuckDBWarehouse
from domain.delivery.mirror import Bus, Database, Mirror
from domain.errors import Code, PlatformError

Outlet = Bus | Literal["alert_topic_arn"]


@dataclass(frozen=True)
class Platform:
    """What one run works with. It holds no connection."""

    settings: Settings
    trace_id: str = field(default_factory=current_trace_id)

    def now(self) -> datetime:
        return self.settings.clock()

    def horizon(self) -> datetime:
        """The latest time that has come, even if BRP_NOW has turned the clock back."""
        return max(self.now(), datetime.now(UTC))

    @cached_property
    def warehouse(self) -> Warehouse:
        settings = self.settings
        settings.require()
        if not settings.uses_snowflake:
            return DuckDBWarehouse(settings.folder / "warehouse.duckdb", settings.clock)
        from blocks.snowflake.warehouse import SnowflakeWarehouse  # Seconds to import.

        return SnowflakeWarehouse(settings, query_tag=f"brp:{settings.env}:{self.trace_id}")

    def target(self, database: Database) -> Target:
        self.settings.require(f"{database}_dsn")
        dsn, setting = getattr(self.settings, f"{database}_dsn"), f"BRP_{database.upper()}_DSN"
        if dsn is None or dsn.get_secret_value().lower() == EMBEDDED:
            return EmbeddedTarget(self.settings.folder, database)
        from blocks.targets.postgres import PostgresTarget  # Most commands never need the driver.

        target = PostgresTarget(dsn.get_secret_value().strip(), setting)
        if self.settings.is_local:
            require_loopback(target.hosts, f"the database in {setting}")
        return target

    def outlet(self, setting: Outlet) -> str | None:
        """The bus or topic that a setting names."""
        name: str = (getattr(self.settings, setting) or NONE).strip()
        return None if name.lower() == NONE else name

    def destination(self, setting: Outlet) -> str | None:
        """What an outbox row is bound to. Two environments may have a bus of the same name."""
        return (name := self.outlet(setting)) and f"{self.settings.env}:{name}"

    def check(self, mirror: Mirror, *needs: str) -> None:
        """Refuse a write-back that is not set up safely, before anything is done."""
        self.settings.require(f"{mirror.database}_dsn", mirror.bus, *needs)
        if self.would_announce_embedded(mirror):
            raise PlatformError(
                Code.ENV_UNSAFE,
                f"BRP_{mirror.bus.upper()} would announce rows that are only in this machine's embedded database",
                f"Set BRP_{mirror.database.upper()}_DSN too, or unset the bus.",
            )

    def would_announce_embedded(self, mirror: Mirror) -> bool:
        return isinstance(self.target(mirror.database), EmbeddedTarget) and bool(self.outlet(mirror.bus))
