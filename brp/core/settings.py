"""Declares every setting, and the kinds of value that people type for them. docs/configuration.md describes each."""

import calendar
import os
import re
from collections.abc import Sequence
from dataclasses import fields
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AnyHttpUrl, AwareDatetime, BeforeValidator, Field, SecretStr
from pydantic_settings import BaseSettings, InitSettingsSource, NoDecode, PydanticBaseSettingsSource, SettingsConfigDict

from brp.core import process, setting_names
from brp.core.errors import Code, PlatformError, TransientError
from brp.core.parameter_store import EVERYTHING, ParameterStore
from brp.core.validation import CronLine, currency_pair, provider_name, read_close, read_schedule, table_name
from brp.core.vocabulary import Coverage, any_tenor, benchmark_name, country_code, curve_tenor

Size = Annotated[Decimal, Field(gt=0, le=10_000)]

Pair = Annotated[tuple[str, str], BeforeValidator(lambda pair: currency_pair(pair) if isinstance(pair, str) else pair)]

EMBEDDED = "embedded"
NONE = "none"
_INSTEAD = {
    "BRP_SNOWFLAKE_ACCOUNT": "Snowflake, BRP_WAREHOUSE=duckdb",
    "BRP_ALERT_TOPIC_ARN": "the topic, BRP_ALERT_URLS",
}


def _listed(value: Any) -> Any:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _currency(code: str) -> str:
    if not re.fullmatch("[A-Za-z]{3}", code):
        raise ValueError("a currency is three letters")
    return code.upper()


def split_addresses(text: str) -> list[str]:
    """List the addresses in a text. An address may hold commas, so one parts two only before a space or a scheme."""
    found = re.split(r"[,;]*\s[\s,;]*|[,;]+(?=\w+://|$)", text)
    return list(dict.fromkeys(filter(None, found)))


def _topic(arn: str) -> str:
    if not re.fullmatch(r"(?i)none|arn:aws[a-z-]*:sns:[a-z0-9-]+:[0-9]+:[\w.-]+", arn.strip()):
        raise ValueError("must be like arn:aws:sns:ap-southeast-2:123456789012:alerts, or none")
    return arn.strip()


def _site(url: str) -> str:
    if not re.fullmatch(r"(?i)https?://([\w.-]+|\[[0-9a-f:]+\])(:[0-9]+)?/?", url.strip()):
        raise ValueError("must start with https:// or http:// and have no path, as in https://rates.bank.example")
    return url.strip().rstrip("/").lower()


def _bucket_folder(text: str) -> str:
    if not re.fullmatch(r"(s3://)?[a-z0-9][a-z0-9.-]+(/\S*)?", text.strip()):
        raise ValueError("must be a bucket, or a folder such as s3://bucket/quality")
    return text.strip().removeprefix("s3://").rstrip("/")


def _identifier(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name.strip()):
        raise ValueError("must be a plain name of letters, digits and underscores")
    return name.strip()


def _schedules(value: Any) -> Any:
    """Parse entries such as `ecb=30 16 * * 1-5 Europe/Berlin`. Semicolons separate them, since cron uses commas."""
    if not isinstance(value, str):
        return value
    entries = (entry.partition("=") for entry in value.split(";") if entry.strip())
    return {provider_name(name): read_schedule(schedule) for name, _, schedule in entries}


def _month(value: Any) -> Any:
    """Take a month's name, or its first three letters, as its number."""
    names = [name.lower() for name in calendar.month_name]
    text = str(value).strip().lower()
    return next((number for number, name in enumerate(names) if text in (name, name[:3]) and name), value)


def _limits(value: Any) -> Any:
    """Parse a list of `SUBJECT=SIZE` entries. A size of `off` becomes None."""
    if not isinstance(value, str):
        return value
    entries = (entry.upper().partition("=") for entry in _listed(value))
    return {name.strip(): None if size.strip() == "OFF" else size.strip() for name, _, size in entries}


def _ranges(value: Any) -> Any:
    """Parse a list of entries such as `NZD/USD=0.4..0.9`. A range of `off` becomes None."""
    if not isinstance(value, str):
        return value
    entries = (entry.upper().partition("=") for entry in _listed(value))
    ranges = {name.strip(): _bounds(text.strip()) for name, _, text in entries}
    if ranges.get("FX_SPOT"):
        raise ValueError("no one range fits every pair: name a pair, or write fx_spot=off")
    return ranges


def _bounds(text: str) -> tuple[Decimal, Decimal] | None:
    if text == "OFF":
        return None
    found = re.fullmatch(r"(-?[0-9]+(?:\.[0-9]+)?) *\.\. *(-?[0-9]+(?:\.[0-9]+)?)", text)
    if not found or Decimal(found[1]) >= Decimal(found[2]):
        raise ValueError("a range is a lowest and a highest value, such as NZD/USD=0.4..0.9, or off")
    return Decimal(found[1]), Decimal(found[2])


Identifier = Annotated[str, AfterValidator(_identifier)]
Names = Annotated[
    tuple[Annotated[str, AfterValidator(provider_name)], ...],
    NoDecode,
    BeforeValidator(_listed),
    AfterValidator(lambda names: tuple(dict.fromkeys(names))),
]
Currencies = Annotated[tuple[Annotated[str, AfterValidator(_currency)], ...], NoDecode, BeforeValidator(_listed)]

Pairs = Annotated[tuple[Pair, ...], NoDecode, BeforeValidator(_listed)]
CurveTenors = Annotated[tuple[Annotated[str, AfterValidator(curve_tenor)], ...], NoDecode, BeforeValidator(_listed)]
Tenors = Annotated[tuple[Annotated[str, AfterValidator(any_tenor)], ...], NoDecode, BeforeValidator(_listed)]
Benchmarks = Annotated[tuple[Annotated[str, AfterValidator(benchmark_name)], ...], NoDecode, BeforeValidator(_listed)]
Countries = Annotated[tuple[Annotated[str, AfterValidator(country_code)], ...], NoDecode, BeforeValidator(_listed)]
Schedules = Annotated[dict[str, CronLine], NoDecode, BeforeValidator(_schedules)]
Month = Annotated[int, Field(ge=1, le=12), BeforeValidator(_month)]
Texts = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_listed)]
Limits = Annotated[dict[str, Size | None], NoDecode, BeforeValidator(_limits)]
Ranges = Annotated[dict[str, tuple[Decimal, Decimal] | None], NoDecode, BeforeValidator(_ranges)]
Topic = Annotated[str, AfterValidator(_topic)]
ANY_CASE = BeforeValidator(_lower)


class Settings(BaseSettings):
    """Each field is set by the variable `BRP_` plus its name in capitals. An empty variable counts as unset."""

    model_config = SettingsConfigDict(env_prefix="BRP_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True)

    env: Annotated[Literal["local", "dev", "uat", "prod"], ANY_CASE] = "local"
    now: AwareDatetime | None = None
    warehouse: Annotated[Literal["duckdb", "snowflake"] | None, ANY_CASE] = None

    fx_sources: Names = ()
    ingest_sources: Names = ()
    source_schedules: Schedules = {}
    provider_order: Names = ()
    providers: Path | None = None
    currencies: Currencies = ()
    required_pairs: Pairs = (("NZD", "AUD"), ("NZD", "USD"), ("AUD", "USD"))
    extra_curve_tenors: CurveTenors = ()
    extra_forward_tenors: Tenors = ()
    extra_benchmarks: Benchmarks = ()
    extra_benchmark_tenors: Tenors = ()
    extra_jurisdictions: Countries = ()
    hold_limits: Limits = {}
    hold_ranges: Ranges = {}
    second_person: bool | None = None
    vendor_drops: Texts = ()
    monitored_tables: Path | None = None
    unmonitored: Texts = ()
    fx_close: Annotated[str, AfterValidator(lambda text: "{:%H:%M} {}".format(*read_close(text)))] | None = None
    financial_year_end: Month = 6
    http_timeout_seconds: float = Field(default=30, gt=0, le=3600)

    writebacks: Path | None = None
    swap_grid: bool = False
    event_bus: str | None = None
    platform_bus: str | None = None
    alert_topic_arn: Topic | None = None
    alert_urls: SecretStr | None = None
    console_url: Annotated[str, AfterValidator(_site)] | None = None
    data_docs_bucket: Annotated[str, AfterValidator(_bucket_folder)] | None = None
    ssm: bool = True

    oidc_issuer: str | None = None
    oidc_client_id: str | None = None
    oidc_client_secret: SecretStr | None = None
    oidc_viewers: Texts = ()
    oidc_operators: Texts = ()
    oidc_approvers: Texts = ()
    oidc_groups_claim: str | None = None
    oidc_scopes: str = "openid profile email"
    oidc_session_minutes: float = Field(default=30, gt=0, le=12 * 60)

    snowflake_account: str | None = None
    snowflake_user: str | None = None
    snowflake_private_key: SecretStr | None = None
    snowflake_private_key_file: Path | None = None
    snowflake_private_key_passphrase: SecretStr | None = None
    snowflake_personal: bool = False
    snowflake_database: Identifier | None = None
    snowflake_warehouse: Identifier | None = None
    snowflake_role: Identifier | None = None
    snowflake_reader_role: Identifier | None = None
    snowflake_deploy_role: Identifier | None = None
    snowflake_customer_role: Identifier | None = None
    snowflake_customer_reader_role: Identifier | None = None
    snowflake_url: AnyHttpUrl | None = None
    snowflake_timeout_seconds: int = Field(default=120, gt=0, le=3600)

    kafka_bootstrap_servers: Texts = ()
    kafka_group: str | None = None
    tick_series: Texts = ()
    kafka_consumers: int = Field(default=1, ge=1, le=100)
    kafka_fx_topic: str = "market-rates-raw"
    kafka_bond_topic: str = "market-prices-raw"
    kafka_index_topic: str | None = None
    kafka_fx_timestamps: Annotated[Literal["ms", "s"], ANY_CASE] = "ms"
    kafka_bond_timestamps: Annotated[Literal["ms", "s"], ANY_CASE] = "ms"
    kafka_index_timestamps: Annotated[Literal["ms", "s"], ANY_CASE] = "ms"
    kafka_tls: bool | None = None
    kafka_ca_file: Path | None = None
    kafka_certificate_file: Path | None = None
    kafka_key_file: Path | None = None
    kafka_sasl_mechanism: Annotated[Literal["plain", "scram-sha-256", "scram-sha-512", "aws-msk-iam"], ANY_CASE] = (
        "scram-sha-512"
    )
    kafka_username: str | None = None
    kafka_password: SecretStr | None = None
    kafka_schema_files: Texts = ()
    kafka_registry_url: AnyHttpUrl | None = None
    kafka_registry_username: str | None = None
    kafka_registry_password: SecretStr | None = None
    iceberg_catalog: Annotated[Literal["local", "rest", "glue"] | None, ANY_CASE] = None
    iceberg_uri: AnyHttpUrl | None = None
    iceberg_warehouse: str | None = None
    iceberg_namespace: Annotated[str | None, Field(pattern="^[a-z][a-z0-9_]{0,99}$")] = None
    iceberg_token: SecretStr | None = None
    iceberg_client_id: str | None = None
    iceberg_client_secret: SecretStr | None = None
    iceberg_token_url: AnyHttpUrl | None = None
    iceberg_scope: str | None = None
    iceberg_sigv4_service: str | None = None
    iceberg_snapshot_minutes: int = Field(default=10, ge=0, le=366 * 24 * 60)

    postings_table: Annotated[str, AfterValidator(table_name)] = "risk_customer.postings"
    merchant_directory: Path | None = None
    merchant_cdn_url: AnyHttpUrl | None = None
    merchant_bucket: str | None = None
    map_url: SecretStr | None = None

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
