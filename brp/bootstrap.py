"""Wires the settings to the outside systems. Every entry point starts here, and nothing else chooses among them."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from pydantic import SecretStr

from brp.adapters import process
from brp.adapters.configured_secrets import remember_secrets
from brp.adapters.extras import require_extra
from brp.adapters.outlets import AwsLogin
from brp.adapters.platform import Platform
from brp.adapters.settings import Settings, read_settings
from brp.adapters.warehouse.database import Warehouse
from brp.adapters.warehouse.on_duckdb import DuckDBWarehouse

if TYPE_CHECKING:
    from brp.domain.sources.source import Document, Source


class SavedConnections(Protocol):
    """Connections that are kept apart from the settings, and override them. In a flow they are Prefect blocks."""

    def dsn(self, env: str, database: str) -> SecretStr | None: ...

    def snowflake_settings(self, env: str) -> dict[str, object]: ...

    def aws_login(self, env: str) -> AwsLogin | None: ...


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
        choose_warehouse=_snowflake if uses_snowflake else _duckdb,
        saved_aws_login=partial(saved.aws_login, settings.env) if saved else lambda: None,
        feeds={"ticks": partial(_newest_ticks, settings)},
    )


def _duckdb(settings: Settings, folder: Path, trace_id: str) -> Warehouse:
    return DuckDBWarehouse(folder / "warehouse.duckdb", settings.clock)


def _snowflake(settings: Settings, folder: Path, trace_id: str) -> Warehouse:
    from brp.adapters.snowflake.warehouse import SnowflakeWarehouse  # Slow to import.

    return SnowflakeWarehouse(settings, query_tag=f"brp:{settings.env}:{trace_id}")


def _newest_ticks(settings: Settings, source: Source) -> Document:
    require_extra("ticks")
    from brp.ticks.questions import newest_ticks

    return newest_ticks(settings, source)
