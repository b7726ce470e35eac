"""The outside systems that one run works with, and the combinations of them that are refused as unsafe."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from brp.adapters.loopback import require_loopback
from brp.adapters.outlets import AwsLogin, Outlet
from brp.adapters.settings import EMBEDDED, NONE, Settings
from brp.adapters.targets.ddl import reference_ddl
from brp.adapters.targets.embedded import EmbeddedTarget
from brp.adapters.targets.table import Target
from brp.adapters.telemetry import current_trace_id
from brp.adapters.warehouse.database import Warehouse
from brp.adapters.write_backs import read_write_backs
from brp.domain.datasets.dataset import Context
from brp.domain.delivery.declared import DeclaredMirror
from brp.domain.delivery.mirror import AnyMirror, Bus
from brp.domain.delivery.swap_grid import SWAP_GRID
from brp.domain.errors import Code, PlatformError
from brp.domain.fx.currencies import real_currencies
from brp.domain.holds.policy import Policy
from brp.domain.terms import Signature, Terms

if TYPE_CHECKING:
    from brp.domain.sources.source import Document, Source


@dataclass(frozen=True)
class Platform:
    """A platform gives one run its settings and outside systems. `bootstrap` builds it. It holds no connection."""

    settings: Settings
    folder: Path
    """The embedded databases are kept in this folder."""
    choose_warehouse: Callable[[Settings, Path, str], Warehouse]
    saved_aws_login: Callable[[], AwsLogin | None]
    feeds: Mapping[str, Callable[[Source], Document]]
    """These functions fetch the sources that an extra supplies, by the source's name."""
    trace_id: str = field(default_factory=current_trace_id)

    def now(self) -> datetime:
        return self.settings.clock()

    def horizon(self) -> datetime:
        """Give the later of the platform's time and the real time, since BRP_NOW may have turned the clock back."""
        return max(self.now(), datetime.now(UTC))

    def incoming_context(self) -> Context:
        """Give the time, the currencies and the coverage against which incoming rows are validated."""
        return Context(self.now(), frozenset(self.settings.currencies) or real_currencies(), self.settings.coverage)

    def stored_context(self) -> Context:
        """Give the time and the currencies against which stored rows are validated.

        They are wide enough that neither a narrower setting nor a replay makes a stored row invalid.
        """
        return Context(self.horizon(), real_currencies() | frozenset(self.settings.currencies), is_for_stored_rows=True)

    def view_context(self, mirror: AnyMirror) -> Context:
        """Give the context for a write-back's gate. A declared view's freshness is judged by the platform's time."""
        return self.incoming_context() if isinstance(mirror, DeclaredMirror) else self.stored_context()

    @cached_property
    def chosen_warehouse(self) -> Warehouse:
        """Give the warehouse even if its settings are incomplete, as a dry run of a deploy needs."""
        return self.choose_warehouse(self.settings, self.folder, self.trace_id)

    @property
    def warehouse(self) -> Warehouse:
        self.settings.require()
        return self.chosen_warehouse

    @cached_property
    def mirrors(self) -> dict[str, AnyMirror]:
        """Give every write-back, built in or declared, by its name."""
        optional = {SWAP_GRID.name: SWAP_GRID} if self.settings.swap_grid else {}
        return read_write_backs(self.settings.writebacks) | optional

    def target(self, database: str) -> Target:
        """Give a consumer's database: its Postgres if a connection string is set, or else an embedded one."""
        self.settings.require(f"{database}_dsn")
        dsn, setting = self.settings.dsns.get(database), f"BRP_{database.upper()}_DSN"
        if dsn is None or dsn.get_secret_value().lower() == EMBEDDED:
            return EmbeddedTarget(self.folder, database, reference_ddl(self.mirrors.values(), database))
        from brp.adapters.targets.postgres import PostgresTarget  # Most commands never need the driver.

        target = PostgresTarget(dsn.get_secret_value().strip(), setting)
        if self.settings.is_local:
            require_loopback(target.hosts, f"the database in {setting}")
        return target

    def outlet(self, setting: Bus | Literal["alert_topic_arn"]) -> Outlet:
        """Give the bus or the topic that a setting names."""
        name: str = (getattr(self.settings, setting) or NONE).strip()
        return Outlet(None if name.lower() == NONE else name, self.settings.env, self.saved_aws_login)

    @property
    def alert_topic(self) -> Outlet:
        return self.outlet("alert_topic_arn")

    def terms(self, reason: str = "", by: str | None = None) -> Terms:
        """Gather the terms on which a change is made, signed by `by` or else by whoever runs this process."""
        settings = self.settings
        return Terms(
            signed=Signature(by or self.warehouse.identity(), reason, self.now()),
            policy=Policy(settings.hold_limits, settings.hold_ranges, settings.needs_second_person),
            trace_id=self.trace_id,
            alert_destination=self.alert_topic.destination,
            first_order=settings.provider_order,
        )

    def require(self, *needs: str, mirror: AnyMirror | None = None) -> None:
        """Refuse, before anything is done, a run whose settings are incomplete or unsafe."""
        self.settings.require(*(mirror.needs if mirror else ()), *needs)
        if mirror and self.would_announce_embedded(mirror):
            raise PlatformError(
                Code.ENV_UNSAFE,
                f"BRP_{mirror.bus.upper()} would announce rows that are only in this machine's embedded database",
                f"Set BRP_{mirror.database.upper()}_DSN too, or unset the bus.",
            )
        if mirror and (bus := self.outlet(mirror.bus)).name:
            bus.client("events")
        if "alert_topic_arn" in needs and self.alert_topic.name:
            self.alert_topic.client("sns")

    def would_announce_embedded(self, mirror: AnyMirror) -> bool:
        """Say whether a write-back would send events about rows that are only in an embedded database."""
        return isinstance(self.target(mirror.database), EmbeddedTarget) and bool(self.outlet(mirror.bus).name)

    def why_no_target(self, mirror: AnyMirror) -> str | None:
        """Say why a write-back has nowhere safe to write, or give None if it has somewhere."""
        dsn = f"BRP_{mirror.database.upper()}_DSN"
        if not self.settings.is_local:
            return None if mirror.database in self.settings.dsns else f"{dsn} is not set"
        return f"BRP_{mirror.bus.upper()} is set, and {dsn} is not" if self.would_announce_embedded(mirror) else None
