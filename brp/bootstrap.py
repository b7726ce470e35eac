"""Turns the settings into a `Platform`, which has one run's warehouse, databases and publishers.

Every entry point starts here, and nothing else chooses among the outside systems.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from pydantic import SecretStr, ValidationError

from brp.answers.inquiry import Inquiry, inquiring
from brp.changes.ledger import Signature
from brp.changes.policy import Policy, follow, is_stored_order, read_policy, wanted_policy
from brp.checks.limits import subject
from brp.core import process, setting_names
from brp.core.aws import Aws, AwsLogin
from brp.core.errors import Code, PlatformError
from brp.core.imports import require_extra
from brp.core.parameter_store import EVERYTHING, OWN_PATH
from brp.core.settings import EMBEDDED, NONE, Settings
from brp.core.telemetry import current_trace_id
from brp.core.text import listed
from brp.core.validation import describe, require_loopback
from brp.core.vocabulary import real_currencies
from brp.datasets.dataset import Context
from brp.delivery.credit import SWAP_GRID
from brp.delivery.declared import DeclaredMirror
from brp.delivery.mirror import AnyMirror, Bus, Mirror, R
from brp.delivery.targets import EmbeddedTarget, Target, read_write_backs, reference_ddl
from brp.delivery.write_back import Route
from brp.outbox.publishers import Publisher
from brp.outbox.recipients import AppriseAddress, Recipient, Topic
from brp.sources import secrets
from brp.sources.endpoint import secret_names
from brp.sources.secrets import look_up, names_in_use, remember_secrets
from brp.warehouse.embedded import DuckDBWarehouse
from brp.warehouse.session import Warehouse

if TYPE_CHECKING:
    from brp.changes.loading import Loader
    from brp.changes.path import Change, ChangeContext, Chooser, Outcome
    from brp.sources.source import Document, Source


class Policies(NamedTuple):
    wanted: Policy
    """The run's own settings ask for this."""
    stored: Policy
    followed: Policy
    """The run follows this, which is the stored policy as far as it can be followed."""


@dataclass(frozen=True)
class Platform:
    """A platform gives one run its settings and outside systems. `bootstrap` builds it. It holds no connection."""

    settings: Settings
    folder: Path
    """The embedded databases are kept in this folder."""
    choose_warehouse: Callable[[Settings, Path, str], Warehouse]
    aws: Aws
    feeds: Mapping[str, Callable[[Source, Warehouse], Document]]
    """These functions fetch the sources that an extra supplies, by the source's name."""
    trace_id: str = field(default_factory=current_trace_id)
    policies: Policies | None = None
    """If the second-person rule is on, `under_policy` fills this in."""
    signer: str | None = None
    """Changes are signed by this person, in place of whoever runs this process."""
    may_approve: bool = True
    _warehouses: dict[object, Warehouse] = field(default_factory=dict, repr=False)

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

    @property
    def chosen_warehouse(self) -> Warehouse:
        """Give the warehouse even if its settings are incomplete, as a dry run of a deploy needs.

        A copy of this platform shares it, and so its connection, unless the copy has another folder or clock.
        """
        if (place := (self.folder, self.settings.now)) not in self._warehouses:
            self._warehouses[place] = self.choose_warehouse(self.settings, self.folder, self.trace_id)
        return self._warehouses[place]

    @property
    def warehouse(self) -> Warehouse:
        self.settings.require()
        return self.chosen_warehouse

    @cached_property
    def mirrors(self) -> dict[str, AnyMirror]:
        """Give every write-back, built in or declared, by its name."""
        optional = {SWAP_GRID.name: SWAP_GRID} if self.settings.swap_grid else {}
        return read_write_backs(self.settings) | optional

    def target(self, database: str) -> Target:
        """Give a consumer's database: its Postgres if a connection string is set, or else an embedded one."""
        self.settings.require(f"{database}_dsn")
        dsn, setting = self.settings.dsns.get(database), f"BRP_{database.upper()}_DSN"
        if dsn is None or dsn.get_secret_value().lower() == EMBEDDED:
            return EmbeddedTarget(self.folder, database, reference_ddl(self.mirrors.values(), database))
        from brp.delivery.postgres import PostgresTarget  # Most commands never need the driver.

        target = PostgresTarget(dsn.get_secret_value().strip(), setting)
        if self.settings.is_local:
            require_loopback(target.hosts, f"the database in {setting}")
        return target

    def publisher(self, setting: Bus | Literal["alert_topic_arn"]) -> Publisher:
        """Give the bus or the topic that a setting names."""
        name: str = (getattr(self.settings, setting) or NONE).strip()
        return Publisher(None if name.lower() == NONE else name, self.settings.env, self.aws)

    @property
    def alert_topic(self) -> Publisher:
        return self.publisher("alert_topic_arn")

    @property
    def recipients(self) -> list[Recipient]:
        """List everywhere that alerts go."""
        settings, topic = self.settings, self.alert_topic
        addresses = (AppriseAddress(url, settings.env, settings.console_url) for url in settings.alert_addresses)
        return [*([Topic(topic, settings.console_url)] if topic.name else []), *addresses]

    @property
    def alert_destinations(self) -> list[str]:
        return [recipient.destination for recipient in self.recipients]

    def under_policy(self, *, adopting: bool = False) -> Platform:
        """Give this platform with the policy that is in force. With `adopting`, store its own if one person may."""
        wanted, stored = self.wanted_policy, Policy()
        if not self.warehouse.is_yet_to_be_made():
            with self.warehouse.reading() as session:
                stored = read_policy(session)
        in_force = wanted.in_place_of(stored) if (is_adopted := wanted.is_adopted_over(stored)) else stored
        if adopting and is_adopted and wanted.differences(stored):
            self._adopt()
        if not in_force.needs_second_person:
            return self
        settings, followed = follow(self.settings, wanted, in_force)
        return replace(self, settings=settings, policies=Policies(wanted, in_force, followed))

    @property
    def wanted_policy(self) -> Policy:
        return self.policies.wanted if self.policies else wanted_policy(self.settings)

    def policy_notice(self) -> list[str]:
        """Say so if this platform's own settings differ from the policy that it is under."""
        if not self.policies:
            return []
        wanted, stored, _ = self.policies
        if not (names := wanted.differences(stored) + ["a file that cannot be read"] * bool(wanted.unread)):
            return []
        return [
            f"The settings differ from the policy in force, in {listed(names, 6)}. "
            "This run is under the stored policy: `brp policy` shows the differences."
        ]

    def identity(self) -> str:
        return self.signer or self.warehouse.identity()

    def change_context(self, reason: str = "", by: str | None = None) -> ChangeContext:
        """Gather what a change needs. It is signed by `by`, or else with this platform's identity."""
        from brp.changes.path import ChangeContext  # It imports Polars.

        return ChangeContext(
            asker=Signature(by or self.identity(), reason, self.now()),
            trace_id=self.trace_id,
            alert_destinations=self.alert_destinations,
            wanted=self.wanted_policy,
            followed=self.policies.followed if self.policies else Policy(),
            first_order=self.settings.provider_order,
            may_approve=self.may_approve,
        )

    def make(self, change: Change | Chooser, reason: str = "", reviewed: str | None = None, **options: Any) -> Outcome:
        """Send a change down the path. With `reviewed`, it must still be what the dry run with that digest showed."""
        from brp.changes.path import make  # It imports Polars.

        return make(self.warehouse, change, replace(self.change_context(reason), reviewed=reviewed), **options)

    def require_stored_order(self) -> None:
        """Give a new warehouse BRP_PROVIDER_ORDER as its order. On any other, fail if that was never the order."""
        if self.settings.provider_order:
            with self.warehouse.reading() as session:
                is_stored = is_stored_order(session, self.settings.provider_order)
            if not is_stored:
                self._adopt()

    def _adopt(self) -> None:
        from brp.changes.decisions import Adoption  # It imports Polars, which a command that only reads never needs.

        self.make(Adoption())

    @property
    def loader(self) -> Loader:
        """Give what the steps of a load need."""
        from brp.changes.loading import Loader  # These import Polars, which a command that only reads never needs.
        from brp.sources.fetching import FetchContext

        settings = self.settings
        secret = partial(look_up, settings=settings, aws=self.aws)
        return Loader(
            FetchContext(settings.http_timeout_seconds, self.warehouse, self.feeds, self.now, secret, self.aws),
            row_context=self.incoming_context,
            change_context=self.change_context,
        )

    def route(self, mirror: Mirror[R]) -> Route[R]:
        """Give what the steps of a write-back need."""
        return Route(
            mirror,
            self.warehouse,
            self.target(mirror.database),
            bus=self.publisher(mirror.bus),
            change_context=self.change_context,
            trace_id=self.trace_id,
            clock=self.now,
            horizon=self.horizon,
            context=partial(self.view_context, mirror),
        )

    def inquiring(self, as_of: datetime | None = None) -> AbstractContextManager[Inquiry]:
        """Open the warehouse to answer a question, now or as it was known at a moment."""
        return inquiring(self.warehouse, self.settings, as_of)

    def require(self, *needs: str, mirror: AnyMirror | None = None) -> None:
        """Refuse, before anything is done, a run whose settings are incomplete or unsafe."""
        self.settings.require(*(mirror.needs if mirror else ()), *needs)
        if mirror and self.would_announce_embedded(mirror):
            raise PlatformError(
                Code.ENV_UNSAFE,
                f"BRP_{mirror.bus.upper()} would announce rows that are only in this machine's embedded database",
                f"Set BRP_{mirror.database.upper()}_DSN too, or unset the bus.",
            )
        if mirror and (bus := self.publisher(mirror.bus)).name:
            bus.client("events")
        if self.settings.is_local and "alert_topic_arn" in needs and self.alert_topic.name:
            self.alert_topic.client("sns")  # This refuses a real topic. A fault in AWS must not stop other recipients.

    def require_usable_recipients(self) -> None:
        """Refuse a faulty or unsafe address for alerts. A load does not ask this, since rates should go on."""
        for recipient in self.recipients:
            recipient.require_usable()

    def would_announce_embedded(self, mirror: AnyMirror) -> bool:
        """Say whether a write-back would send events about rows that are only in an embedded database."""
        return isinstance(self.target(mirror.database), EmbeddedTarget) and bool(self.publisher(mirror.bus).name)

    def why_no_target(self, mirror: AnyMirror) -> str | None:
        """Say why a write-back has nowhere safe to write, or give None if it has somewhere."""
        dsn = f"BRP_{mirror.database.upper()}_DSN"
        if not self.settings.is_local:
            return None if mirror.database in self.settings.dsns else f"{dsn} is not set"
        return f"BRP_{mirror.bus.upper()} is set, and {dsn} is not" if self.would_announce_embedded(mirror) else None


class SavedConnections(Protocol):
    """Connections that are kept apart from the settings, and override them. In a flow, Prefect's blocks make them."""

    def dsn(self, env: str, database: str) -> SecretStr | None: ...

    def snowflake_settings(self, env: str) -> dict[str, object]: ...

    def connect_to_snowflake(self, env: str, **options: Any) -> Any: ...

    def aws_login(self, env: str) -> AwsLogin: ...


def bootstrap(
    saved: SavedConnections | None = None, databases: Iterable[str] = (), *, allow_misspelt: bool = False
) -> Platform:
    """Read `.env` and the settings, and give the platform that they describe. It connects to nothing yet.

    `databases` names the consumers' databases that the run will use, so that only those are looked up in `saved`.
    """
    process.prepare()
    settings = read_settings(allow_misspelt=allow_misspelt)
    uses_snowflake = settings.uses_snowflake
    if saved:
        dsns = {name: dsn for name in databases if (dsn := saved.dsn(settings.env, name))}
        login = saved.snowflake_settings(settings.env) if uses_snowflake else {}
        settings = settings.model_copy(update={"dsns": settings.dsns | dsns, **login})
        remember_secrets(settings)
    return Platform(
        settings,
        settings.folder,
        choose_warehouse=partial(_snowflake, saved) if uses_snowflake else _duckdb,
        aws=Aws(settings.is_local, partial(saved.aws_login, settings.env) if saved else AwsLogin),
        feeds={"ticks": partial(_newest_ticks, settings)},
    )


def _duckdb(settings: Settings, folder: Path, trace_id: str) -> Warehouse:
    return DuckDBWarehouse(folder / "warehouse.duckdb", settings.clock)


def _snowflake(saved: SavedConnections | None, settings: Settings, folder: Path, trace_id: str) -> Warehouse:
    from brp.warehouse.snowflake.warehouse import SnowflakeWarehouse  # Slow to import.

    connect = partial(saved.connect_to_snowflake, settings.env) if saved else None
    return SnowflakeWarehouse(settings, f"brp:{settings.env}:{trace_id}", connect)


def _newest_ticks(settings: Settings, source: Source, warehouse: Warehouse) -> Document:
    require_extra("ticks")
    from brp.ticks.agreement import newest_ticks

    return newest_ticks(settings, source, warehouse)


def refuse_misspelt(settings: Settings) -> None:
    """Raise SETTING_INVALID if the environment, `.env` or SSM has a `BRP_` name that nothing reads."""
    given = [name for name, value in os.environ.items() if value] + list(settings.stored_addresses)
    real = [f"BRP_{name.upper()}" for name, field in Settings.model_fields.items() if not field.exclude]
    given += [f"BRP_{database.upper()}_DSN" for database in settings.dsns]
    databases = {mirror.database for mirror in read_write_backs(settings).values()}
    real += [f"BRP_{database.upper()}_DSN" for database in databases]
    real += secrets.names_in_use(settings.providers)
    is_store_unread = EVERYTHING in settings.store_faults  # It may name the mappings file.
    mapped = None if is_store_unread else secrets.mapped_providers(settings.providers)
    setting_names.refuse_unknown(given, real, mapped)


def read_settings(*, allow_misspelt: bool = False) -> Settings:
    """Read and check the settings. Only `brp doctor` allows a misspelt name, which it goes on to report."""
    try:
        settings = _with_subjects(_with_unused_parameters(Settings()))
    except ValidationError as error:
        raise PlatformError(Code.SETTING_INVALID, describe(error, lambda name: f"BRP_{name.upper()}")) from None
    remember_secrets(settings)
    if not allow_misspelt:
        refuse_misspelt(settings)
    if settings.now and not settings.is_local:
        raise PlatformError(
            Code.ENV_UNSAFE, f"BRP_NOW would make stale rates look fresh in {settings.env}", "Unset it."
        )
    return settings


def _with_unused_parameters(settings: Settings) -> Settings:
    """Note as a fault any stored parameter that is neither a setting nor a secret that a mapping names."""
    in_addresses = (
        name for each in settings.stored_addresses.values() for name in secret_names(each.get_secret_value())
    )
    named = (
        {name.upper() for name in (*names_in_use(settings.providers), *in_addresses)}
        if settings.stored_secrets
        else set()
    )
    if not (unused := settings.stored_secrets.keys() - named):
        return settings
    fault = f"/bank/{settings.env}/{OWN_PATH}/{min(unused)} is no setting: correct or delete it"
    used = {name: secret for name, secret in settings.stored_secrets.items() if name in named}
    return settings.model_copy(
        update={"stored_secrets": used, "store_faults": {EVERYTHING: fault} | settings.store_faults}
    )


def _with_subjects(settings: Settings) -> Settings:
    """Spell the subject of each hold limit and range as the checks look it up."""
    for setting in ("hold_limits", "hold_ranges"):
        try:
            spelled = {subject(name, settings.coverage): value for name, value in getattr(settings, setting).items()}
        except ValueError as error:
            raise PlatformError(Code.SETTING_INVALID, f"BRP_{setting.upper()}: {error}") from None
        settings = settings.model_copy(update={setting: spelled})
    return settings
