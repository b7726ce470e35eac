"""Every setting. docs/configuration.md describes them."""

import os
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AwareDatetime, BeforeValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from blocks import process
from domain.errors import Code, PlatformError
from domain.validation import currency_pair, describe, provider_name

EMBEDDED = "embedded"
NONE = "none"


def _listed(value: Any) -> Any:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _currency(code: str) -> str:
    if not re.fullmatch("[A-Za-z]{3}", code):
        raise ValueError("a currency is three letters")
    return code.upper()


def _topic(arn: str) -> str:
    if not re.fullmatch(r"(?i)none|arn:aws[a-z-]*:sns:[a-z0-9-]+:[0-9]+:[\w.-]+", arn.strip()):
        raise ValueError("must be like arn:aws:sns:ap-southeast-2:123456789012:alerts, or none")
    return arn.strip()


Names = Annotated[
    tuple[Annotated[str, AfterValidator(provider_name)], ...],
    NoDecode,
    BeforeValidator(_listed),
    AfterValidator(lambda names: tuple(dict.fromkeys(names))),
]
Currencies = Annotated[tuple[Annotated[str, AfterValidator(_currency)], ...], NoDecode, BeforeValidator(_listed)]
Pair = Annotated[tuple[str, str], BeforeValidator(lambda pair: currency_pair(pair) if isinstance(pair, str) else pair)]


class Settings(BaseSettings):
    """Each is `BRP_` and its name in capitals. An empty one counts as unset."""

    model_config = SettingsConfigDict(env_prefix="BRP_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True)

    env: Annotated[Literal["local", "dev", "uat", "prod"], BeforeValidator(_lower)] = "local"
    now: AwareDatetime | None = None
    warehouse: Annotated[Literal["duckdb"] | None, BeforeValidator(_lower)] = None

    fx_sources: Names = ()
    ingest_sources: Names = ()
    provider_order: Names = ()
    providers: Path | None = None
    currencies: Currencies = ()
    required_pairs: Annotated[tuple[Pair, ...], NoDecode, BeforeValidator(_listed)] = (
        ("NZD", "AUD"),
        ("NZD", "USD"),
        ("AUD", "USD"),
    )
    http_timeout_seconds: float = Field(default=30, gt=0, le=3600)

    payments_dsn: SecretStr | None = None
    credit_dsn: SecretStr | None = None
    event_bus: str | None = None
    platform_bus: str | None = None
    alert_topic_arn: Annotated[str, AfterValidator(_topic)] | None = None

    @property
    def is_local(self) -> bool:
        return self.env == "local"

    @property
    def folder(self) -> Path:
        """Each environment keeps its own files."""
        return process.home() if self.is_local else process.home() / self.env

    @property
    def inbox(self) -> Path:
        return self.folder / "inbox"

    def clock(self) -> datetime:
        return (self.now or datetime.now(UTC)).astimezone(UTC)

    def address_setting(self, source: str) -> str:
        return f"BRP_{re.sub('[^A-Z0-9]', '_', source.upper())}_URL"

    def address_of(self, source: str) -> str | None:
        """Not a field, since any mapped provider may have one."""
        return os.environ.get(self.address_setting(source), "").strip() or None

    def require(self, *names: str) -> None:
        """Outside `local` nothing falls back to a default: report every one that is missing."""
        needed = () if self.is_local else ("warehouse", "provider_order", *names)
        if missing := [f"BRP_{name.upper()}" for name in needed if not getattr(self, name)]:
            raise PlatformError(Code.ENV_MISSING, f"BRP_ENV={self.env} needs {', '.join(missing)}")


def read_settings() -> Settings:
    process.prepare()
    try:
        settings = Settings()
    except ValidationError as error:
        raise PlatformError(Code.SETTING_INVALID, describe(error, lambda name: f"BRP_{name.upper()}")) from None
    if settings.now and not settings.is_local:
        raise PlatformError(
            Code.ENV_UNSAFE, f"BRP_NOW would make stale rates look fresh in {settings.env}", "Unset it."
        )
    return settings
