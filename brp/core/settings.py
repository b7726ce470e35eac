"""Declares every setting."""

import os
from collections.abc import Sequence
from dataclasses import fields
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AnyHttpUrl, AwareDatetime, Field, SecretStr
from pydantic_settings import BaseSettings, InitSettingsSource, PydanticBaseSettingsSource, SettingsConfigDict

from brp.core import process, setting_names
from brp.core.errors import Code, PlatformError, TransientError
from brp.core.imports import Extra, is_installed
from brp.core.parameter_store import EVERYTHING, ParameterStore
from brp.core.setting_types import (
    ANY_CASE,
    Benchmarks,
    BucketFolder,
    Countries,
    Currencies,
    CurveTenors,
    Identifier,
    Limits,
    Month,
    Names,
    Pairs,
    Ranges,
    Schedules,
    Site,
    Tenors,
    Texts,
    Topic,
    split_addresses,
)
from brp.core.validation import read_close, table_name
from brp.core.vocabulary import Coverage

EMBEDDED = "embedded"
NONE = "none"
_INSTEAD = {
    "BRP_SNOWFLAKE_ACCOUNT": "Snowflake, BRP_WAREHOUSE=duckdb",
    "BRP_ALERT_TOPIC_ARN": "the topic, BRP_ALERT_URLS",
}


class Settings(BaseSettings):
    """Each field is set by the variable `BRP_` plus its name in capitals. An empty variable counts as unset.

    `scripts/reference` makes the manual's tables from the fields' docstrings, with one table for each comment.
    """

    model_config = SettingsConfigDict(env_prefix="BRP_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True)

    # General
    env: Annotated[Literal["local", "dev", "uat", "prod"], ANY_CASE] = "local"
    """The [environment](#environments): `local`, `dev`, `uat` or `prod`."""
    now: AwareDatetime | None = None
    """An ISO time with its zone that stands in for the clock, to replay old files in `local`. Nothing loads at a time
    over a day ahead."""
    warehouse: Annotated[Literal["duckdb", "snowflake"] | None, ANY_CASE] = None
    """`duckdb` or `snowflake`. The default is Snowflake, except in `local` with no Snowflake settings."""
    ssm: bool = True
    """`off` reads nothing from SSM, and stops `brp deploy` from writing to SSM or CloudWatch."""

    # Loading
    fx_sources: Names = ()
    """The sources that `fx_writeback` downloads."""
    ingest_sources: Names = ()
    """The sources that `ingest` downloads each hour."""
    source_schedules: Schedules = {}
    """Cron lines that override the mappings' `schedule`: `ecb=30 16 * * 1-5; rba-f1=0 9 * * * Australia/Sydney`."""
    providers: Path | None = None
    """A TOML file of [mappings](sources.md#mapping-a-vendor)."""
    currencies: Currencies = ()
    """The only currencies that may load. By default every real one may."""
    extra_curve_tenors: CurveTenors = ()
    """Curve tenors to keep [besides the defaults](sources.md#coverage)."""
    extra_forward_tenors: Tenors = ()
    """Further forward tenors."""
    extra_benchmarks: Benchmarks = ()
    """Further benchmarks."""
    extra_benchmark_tenors: Tenors = ()
    """Further benchmark tenors."""
    extra_jurisdictions: Countries = ()
    """Further countries."""
    http_timeout_seconds: float = Field(default=30, gt=0, le=3600)
    """The time for each connect or read. A whole download gets ten times as long."""

    # Serving and checking
    provider_order: Names = ()
    """A new warehouse's first [provider order](approvals.md#the-provider-order). By default all are equal."""
    required_pairs: Pairs = (("NZD", "AUD"), ("NZD", "USD"), ("AUD", "USD"))
    """The pairs that each summary shows, and whose absence raises an alert."""
    hold_limits: Limits = {}
    """How far a rate may move before it is [held](holds.md#limits)."""
    hold_ranges: Ranges = {}
    """Where a series' [first rate](holds.md#ranges) must lie."""
    second_person: bool | None = None
    """Whether changes need a [second person](approvals.md#the-second-person). By default they do outside `local`."""
    vendor_drops: Texts = ()
    """The inbox's folders whose files count as [fetched](approvals.md#fetched-or-by-hand)."""
    monitored_tables: Path | None = None
    """A TOML file of [other tables](quality.md#other-tables) to monitor."""
    unmonitored: Texts = ()
    """The datasets, curves and benchmarks that the monitor leaves out."""
    fx_close: Annotated[str, AfterValidator(lambda text: "{:%H:%M} {}".format(*read_close(text)))] | None = None
    """When an intraday feed's [daily rate](answers.md#a-dates-rate) is taken, such as `15:00 Pacific/Auckland`. The
    default is the day's last quote."""
    financial_year_end: Month = 6
    """The financial year's last month, by name or number."""

    # Delivery
    writebacks: Path | None = None
    """A TOML file of [your own write-backs](write-backs.md)."""
    swap_grid: bool = False
    """Whether to write back the swap rates' [monthly grid](answers.md#curves), whose table `brp ddl credit` then
    includes."""
    event_bus: str | None = None
    """The EventBridge bus for [events](contracts.md#events). Without one, they stay in the outbox."""
    platform_bus: str | None = None
    """The bus for `property_index_updated`."""
    alert_topic_arn: Topic | None = None
    """The SNS topic for alerts."""
    alert_urls: SecretStr | None = None
    """Other [places where alerts go](running.md#where-alerts-go), separated by spaces or commas. With neither setting,
    alerts stay in the outbox."""
    console_url: Site | None = None
    """The console's address, for links in alerts. A link opens by itself only if the console has sign-in."""
    data_docs_bucket: BucketFolder | None = None
    """The S3 bucket or folder for the [Data Docs](quality.md#data-docs), such as `s3://bucket/quality`."""

    # Sign-in
    oidc_issuer: str | None = None
    """The identity provider's address."""
    oidc_client_id: str | None = None
    """The console's id there."""
    oidc_client_secret: SecretStr | None = None
    """The console's secret there."""
    oidc_viewers: Texts = ()
    """The groups that may only look."""
    oidc_operators: Texts = ()
    """The groups that may also load, deliver, propose, and do what one person may."""
    oidc_approvers: Texts = ()
    """The groups that may also be the second person."""
    oidc_groups_claim: str | None = None
    """The claim that lists a person's groups, if it is not `groups`."""
    oidc_scopes: str = "openid profile email"
    """The scopes to ask for. Some providers need `groups` too."""
    oidc_session_minutes: float = Field(default=30, gt=0, le=12 * 60)
    """How long a session lasts. A person's groups are read at each sign-in."""

    # Snowflake
    snowflake_account: str | None = None
    """The account."""
    snowflake_user: str | None = None
    """The user."""
    snowflake_private_key: SecretStr | None = None
    """The user's key, in PEM form."""
    snowflake_private_key_file: Path | None = None
    """A file that holds that key."""
    snowflake_private_key_passphrase: SecretStr | None = None
    """The key's passphrase."""
    snowflake_personal: bool = False
    """Whether to log in through the browser instead. It opens only once if the account has `ALLOW_ID_TOKEN` on."""
    snowflake_database: Identifier | None = None
    """The database."""
    snowflake_warehouse: Identifier | None = None
    """The virtual warehouse that runs the queries."""
    snowflake_role: Identifier | None = None
    """The [ingest role](deployment.md#on-snowflake)."""
    snowflake_deploy_role: Identifier | None = None
    """The role that `brp deploy` uses. The default is `BRP_ENV_OWNER`, with the environment's name for `ENV`."""
    snowflake_reader_role: Identifier | None = None
    """The role that may read the views. The default is likewise `BRP_ENV_READER`."""
    snowflake_url: AnyHttpUrl | None = None
    """Another address for the account, such as a private link."""
    snowflake_timeout_seconds: int = Field(default=120, gt=0, le=3600)
    """The time for each statement."""

    # Ticks
    kafka_bootstrap_servers: Texts = ()
    """The brokers, as `host:port`."""
    kafka_group: str | None = None
    """The consumer group. The default is `brp-ticks` in `prod`, and `brp-ticks-ENV` elsewhere."""
    tick_series: Texts = ()
    """The pairs, ISINs and indices that must [keep ticking](ticks.md#health). An index needs its topic."""
    kafka_consumers: int = Field(default=1, ge=1, le=100)
    """How many runs `brp up`, or each worker, keeps going."""
    kafka_fx_topic: str = "market-rates-raw"
    """The topic of FX ticks."""
    kafka_bond_topic: str = "market-prices-raw"
    """The topic of bond prices."""
    kafka_index_topic: str | None = None
    """The topic of indices, which are not consumed until it is set."""
    kafka_fx_timestamps: Annotated[Literal["ms", "s"], ANY_CASE] = "ms"
    """The unit of the FX feed's timestamps, `ms` or `s`. It applies to a replayed JSON file too."""
    kafka_bond_timestamps: Annotated[Literal["ms", "s"], ANY_CASE] = "ms"
    """The same for bonds."""
    kafka_index_timestamps: Annotated[Literal["ms", "s"], ANY_CASE] = "ms"
    """The same for indices."""
    kafka_tls: bool | None = None
    """Whether to connect with TLS. By default it is on outside `local`, or with a CA file."""
    kafka_ca_file: Path | None = None
    """The certificate authority's PEM file."""
    kafka_certificate_file: Path | None = None
    """The client's PEM certificate, for mutual TLS."""
    kafka_key_file: Path | None = None
    """The client's PEM key, for mutual TLS."""
    kafka_sasl_mechanism: Annotated[Literal["plain", "scram-sha-256", "scram-sha-512", "aws-msk-iam"], ANY_CASE] = (
        "scram-sha-512"
    )
    """`scram-sha-512`, `scram-sha-256`, `plain` or `aws-msk-iam`, which logs in to MSK with the AWS credentials and
    `AWS_REGION`."""
    kafka_username: str | None = None
    """The SASL user."""
    kafka_password: SecretStr | None = None
    """The SASL password."""
    kafka_schema_files: Texts = ()
    """Avro schemas, as `.avsc` files. Each belongs to the feed whose first field it has."""
    kafka_registry_url: AnyHttpUrl | None = None
    """A schema registry with Confluent's API."""
    kafka_registry_username: str | None = None
    """The registry's user."""
    kafka_registry_password: SecretStr | None = None
    """The registry's password."""
    iceberg_catalog: Annotated[Literal["local", "rest", "glue"] | None, ANY_CASE] = None
    """`rest`, `glue` or `local`, which is the default in `local` only. The local one is SQLite, in `BRP_HOME/iceberg`,
    and you move it with `brp backup` and `brp restore`."""
    iceberg_uri: AnyHttpUrl | None = None
    """A REST catalog's address."""
    iceberg_warehouse: str | None = None
    """Where Iceberg keeps its files, such as `s3://bucket`."""
    iceberg_namespace: Annotated[str | None, Field(pattern="^[a-z][a-z0-9_]{0,99}$")] = None
    """The tables' namespace, which Glue calls a database. The default is `market_data`."""
    iceberg_token: SecretStr | None = None
    """A REST catalog's fixed token."""
    iceberg_client_id: str | None = None
    """The OAuth2 client for a REST catalog. Its token is renewed before it expires."""
    iceberg_client_secret: SecretStr | None = None
    """That client's secret."""
    iceberg_token_url: AnyHttpUrl | None = None
    """Where that client gets its token."""
    iceberg_scope: str | None = None
    """The scope that it asks for."""
    iceberg_sigv4_service: str | None = None
    """The AWS service for which to sign a REST catalog's requests, such as `glue` or `s3tables`."""
    iceberg_snapshot_minutes: int = Field(default=10, ge=0, le=366 * 24 * 60)
    """How long a replaced snapshot is kept. One is made every few seconds, and each slows later commits."""

    # Categorisation
    postings_table: Annotated[str, AfterValidator(table_name)] = "risk_customer.postings"
    """The warehouse table of postings. Setting it, even to the default, switches the flows on."""
    merchant_directory: Path | None = None
    """A CSV of chains, which adds to the starter chains and overrides them."""
    merchant_cdn_url: AnyHttpUrl | None = None
    """What goes in front of the paths of logos and maps. Without it there are no URLs."""
    merchant_bucket: str | None = None
    """The S3 bucket for maps, which needs `s3:PutObject`."""
    map_url: SecretStr | None = None
    """Where a map is fetched from, with `{latitude}` and `{longitude}` to be filled in."""
    snowflake_customer_role: Identifier | None = None
    """The Snowflake role with which these flows and commands use customer data."""
    snowflake_customer_reader_role: Identifier | None = None
    """The Snowflake role that may read the views of customer data."""

    # No variable of their own name sets the rest.
    dsns: dict[str, SecretStr] = Field(default={}, exclude=True)
    """This holds each consumer's connection string by its database: `payments` for BRP_PAYMENTS_DSN."""
    has_saved_snowflake_login: bool = Field(default=False, exclude=True)
    """If this is set, a Prefect block has the secret with which to log in."""
    # The parameter store fills in these three.
    stored_secrets: dict[str, SecretStr] = Field(default={}, exclude=True)
    stored_addresses: dict[str, SecretStr] = Field(default={}, exclude=True)
    store_faults: dict[str, str] = Field(default={}, exclude=True)
    # Under the second-person rule, the stored policy fills in these three. They then stand in for the files.
    policy_mappings: dict[str, Any] | None = Field(default=None, exclude=True)
    policy_write_backs: dict[str, Any] | None = Field(default=None, exclude=True)
    policy_addresses: dict[str, SecretStr] = Field(default={}, exclude=True)
    """This holds addresses by the name of their variable. An empty one stands for a variable that is not set."""

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return (
            init_settings,
            env_settings,
            InitSettingsSource(settings_cls, _dsns_in_environment()),
            ParameterStore(settings_cls),
        )

    @property
    def uses_snowflake(self) -> bool:
        """Say whether the settings describe a Snowflake warehouse. Only `bootstrap` chooses the engine by it."""
        named = self.snowflake_account or self.snowflake_user or self.snowflake_database
        return self.warehouse == "snowflake" or (not self.warehouse and bool(named or not self.is_local))

    @property
    def is_local(self) -> bool:
        return self.env == "local"

    @property
    def coverage(self) -> Coverage:
        return Coverage(**{each.name: getattr(self, f"extra_{each.name}") for each in fields(Coverage)})

    @property
    def needs_second_person(self) -> bool:
        """Say whether a change to a served rate waits for approval. By default it does everywhere but in `local`."""
        return not self.is_local if self.second_person is None else self.second_person

    @property
    def folder(self) -> Path:
        """Give the folder for this environment's files. Each environment has its own."""
        return process.home() if self.is_local else process.home() / self.env

    @property
    def inbox(self) -> Path:
        return self.folder / "inbox"

    @property
    def vendor_drop_folders(self) -> list[Path]:
        """List the folders of the inbox to which only a vendor can write, so that their files count as fetched."""
        return [(self.inbox / name).absolute() for name in self.vendor_drops]

    @property
    def alert_addresses(self) -> list[str]:
        return split_addresses(self.alert_urls.get_secret_value()) if self.alert_urls else []

    @property
    def data_docs(self) -> Path:
        return self.folder / "data_docs"

    @property
    def lake(self) -> Path:
        return self.folder / "iceberg"

    @property
    def consumer_group(self) -> str:
        """Name the Kafka group. Consumers in one group share the ticks out, so each environment has its own."""
        return self.kafka_group or ("brp-ticks" if self.env == "prod" else f"brp-ticks-{self.env}")

    @property
    def tick_consumers(self) -> Path:
        """Name the lock that each consumer of ticks shares for as long as it runs."""
        return self.folder / "tick-consumers"

    @property
    def snapshot_life(self) -> timedelta:
        return timedelta(minutes=self.iceberg_snapshot_minutes)

    @property
    def has_ticks(self) -> bool:
        return bool(self.kafka_bootstrap_servers or self.iceberg_catalog) or self.lake.exists()

    @property
    def has_postings(self) -> bool:
        """Say whether categorisation is on. Naming the postings table, even the default one, switches it on."""
        return "postings_table" in self.model_fields_set

    def wants(self, extra: Extra) -> bool:
        """Say whether an extra is installed or configured. Someone who wants only rates hears of no other."""
        return is_installed(extra) or {"ticks": self.has_ticks, "categorisation": self.has_postings}[extra]

    def clock(self) -> datetime:
        return (self.now or datetime.now(UTC)).astimezone(UTC)

    def address_setting(self, source: str) -> str:
        return setting_names.address_setting(source)

    def address_of(self, source: str) -> str | None:
        """Give the address that is set for a source. It is not a field, since any mapped provider may have one."""
        return self.variable(self.address_setting(source)) or None

    def variable(self, name: str) -> str:
        """Give an address or a secret by its name: from the policy, the environment or the parameter store."""
        if name in self.policy_addresses:
            return self.policy_addresses[name].get_secret_value()
        stored = self.stored_addresses.get(name.upper()) or self.stored_secrets.get(name.upper())
        return os.environ.get(name, "").strip() or (stored.get_secret_value().strip() if stored else "")

    def missing(self, *names: str) -> list[str]:
        """List the unset variables among `names` and among the settings that every run needs.

        In `local`, all of `names` have defaults. A setting that the store failed to read is not listed.
        """
        needed = [] if self.is_local else ["provider_order", *names]
        if self.uses_snowflake:
            key = () if self.snowflake_personal or self.snowflake_private_key_file else ["private_key"]
            login = () if self.has_saved_snowflake_login else ("user", *key)
            needed += [f"snowflake_{name}" for name in ("account", *login, "database", "warehouse", "role")]
        return [
            f"BRP_{name.upper()}"
            for name in dict.fromkeys(needed)
            if not (self._is_set(name) or name in self.store_faults)
        ]

    def _is_set(self, name: str) -> bool:
        if name.endswith("_dsn"):
            return name.removesuffix("_dsn") in self.dsns
        return bool(getattr(self, name) or (name == "alert_topic_arn" and self.alert_addresses))

    def require(self, *names: str, also: Sequence[str] = ()) -> None:
        """Raise one error that names every missing setting. `also` has further names to report as missing.

        A parameter store that cannot be read stops the run too, since it may hold any setting.
        """
        causes = [cause for name, cause in self.store_faults.items() if name in (EVERYTHING, *names)]
        fault = TransientError(Code.SSM_PARAM_READ_FAILED, "; ".join(causes)) if causes else None
        if missing := list(dict.fromkeys([*self.missing(*names), *also])):
            instead = "".join(f" (or, in place of {other})" for name, other in _INSTEAD.items() if name in missing)
            error = PlatformError(Code.ENV_MISSING, f"BRP_ENV={self.env} needs {', '.join(missing)}{instead}")
            error.others = [fault] if fault else []
            raise error
        if fault:
            raise fault


def _dsns_in_environment() -> dict[str, Any]:
    named = {setting_names.database_of(name): value for name, value in os.environ.items() if value.strip()}
    return {"dsns": {database: dsn for database, dsn in named.items() if database}}
