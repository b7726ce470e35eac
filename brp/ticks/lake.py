"""Opens the Iceberg catalog, local or remote, and its tables: each feed's, the rejects and the retracted ticks."""

import os
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from botocore.exceptions import BotoCoreError, ClientError
from pyiceberg import exceptions
from pyiceberg.catalog import Catalog, load_catalog
from pyiceberg.partitioning import PartitionField, PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.table import Table
from pyiceberg.transforms import DayTransform, HourTransform, TimeTransform
from pyiceberg.types import (
    BinaryType,
    BooleanType,
    DecimalType,
    IcebergType,
    LongType,
    NestedField,
    StringType,
    TimestamptzType,
)
from sqlalchemy.exc import SQLAlchemyError

from brp.core import locks, process
from brp.core.errors import Code, PlatformError, TransientError
from brp.core.settings import Settings
from brp.core.validation import require_loopback, would_expose_a_secret
from brp.ticks.feeds import FEEDS, Feed

T = TypeVar("T")
NAMESPACE, REJECTS, RETRACTED, RESENT = "market_data", "rejected_ticks", "retracted_ticks", "resent_ticks"
VERSION = "source_version"
"""This column has the SHA-256 of the file that a tick was replayed from."""
ENVIRONMENT = "brp.environment"
"""This property names the one environment that may use a table."""
_RATE, _TEXT, _TIME = DecimalType(18, 8), StringType(), TimestamptzType()
_PLACE = {"origin": _TEXT, "partition": LongType(), "offset": LongType(), "ingested_at": _TIME}
SUSPECT = "is_suspect"
"""This column is null in the ticks of format 1, which were stored before any was judged."""

TIME_COLUMNS = {
    **dict.fromkeys([*(feed.table for feed in FEEDS), RETRACTED, RESENT], "timestamp"),
    REJECTS: "ingested_at",
}
_FOR_SPARK = {"read.parquet.vectorization.enabled": "false"}
"""Spark's vectorised reader fails on the encoding that Arrow gives to columns of booleans."""
_PROPERTIES = {
    **_FOR_SPARK,
    "commit.manifest-merge.enabled": "true",
    "commit.manifest.min-count-to-merge": "20",
    "write.metadata.delete-after-commit.enabled": "true",
    "write.metadata.previous-versions-max": "50",
}
_ATTEMPTS = 30
_PASSING = (
    *(OSError, SQLAlchemyError, BotoCoreError, ClientError),
    *(exceptions.RESTError, exceptions.CommitStateUnknownException),
)

_ASSUMED_TOKEN_SECONDS = 300
"""An OAuth2 token whose reply does not say how long it lasts is taken to last this long."""


def _columns(feed: Feed) -> dict[str, IcebergType]:
    return {
        feed.series: _TEXT,
        **dict.fromkeys((*feed.numbers, *feed.optional), _RATE),
        **dict.fromkeys(feed.labels, _TEXT),
        **{"timestamp": _TIME, "is_late": BooleanType(), **_PLACE, SUSPECT: BooleanType()},
        VERSION: _TEXT,
    }


_OF_ANY_FEED = {name: kind for feed in FEEDS for name, kind in _columns(feed).items()}
_COLUMNS: dict[str, dict[str, IcebergType]] = {
    **{feed.table: _columns(feed) for feed in FEEDS},
    REJECTS: {"feed": _TEXT, "error_code": _TEXT, "reason": _TEXT, "message": BinaryType(), **_PLACE},
    RETRACTED: {"feed": _TEXT, "retraction_id": _TEXT, "retracted_at": _TIME, **_OF_ANY_FEED},
    RESENT: {"feed": _TEXT, **_OF_ANY_FEED},
}
SCHEMAS = {
    name: Schema(*(NestedField(number, column, kind) for number, (column, kind) in enumerate(columns.items(), 1)))
    for name, columns in _COLUMNS.items()
}


def open_tables(
    settings: Settings, *, create: bool, folder: Path | None = None, is_dry: bool = False
) -> dict[str, Table]:
    """Open the tables, and return them by name.

    If `create` is set, missing tables and columns are added, and a table that names no environment becomes this
    one's, unless `is_dry`. Otherwise a missing table is left out. A local catalog is in `folder`, or else in this
    environment's.
    """
    settings.require("iceberg_catalog")
    lake = folder / settings.lake.name if folder else settings.lake
    is_local = settings.iceberg_catalog in (None, "local")
    if is_local and not create and not lake.exists():
        return {}
    with named_failures(), locks.exclusive(lake) if is_local else nullcontext():
        catalog = _local_catalog(lake) if is_local else _remote_catalog(settings)
        _keep_files_of_refused_commits(catalog)
        namespace = namespace_of(settings)
        if create:
            catalog.create_namespace_if_not_exists(namespace)
        claim: dict[str, str] = {} if is_dry else {ENVIRONMENT: settings.env}
        found = {name: _table(catalog, (namespace, name), settings.env, claim if create else None) for name in _COLUMNS}
    return {name: table for name, table in found.items() if table}


def namespace_of(settings: Settings) -> str:
    return settings.iceberg_namespace or NAMESPACE


class _ConflictError(Exception):
    """The catalog has refused a commit, because the table had changed."""


def _keep_files_of_refused_commits(catalog: Catalog) -> None:
    """Hide a refused commit from pyiceberg, which would delete the commit's manifests or try it again by itself.

    If a reply is lost, a client or a gateway sends the commit again, and it then conflicts with itself. So a refusal
    does not show that those manifests are unused. Those that are unused are removed later, as orphans.
    """
    commit = catalog.commit_table

    def commit_table(*arguments: Any) -> Any:
        try:
            return commit(*arguments)
        except exceptions.CommitFailedException as error:
            raise _ConflictError(error) from error

    catalog.commit_table = commit_table  # type: ignore[method-assign, assignment]


def until_committed(table: Table, attempt: Callable[[], T]) -> T:
    """Run `attempt` on the refreshed table, and again if its commit is refused. That commit may have landed."""
    with named_failures():
        for number in range(_ATTEMPTS):
            table.refresh()
            with suppress(_ConflictError):
                return attempt()
            time.sleep(random.uniform(0, 0.05 * (number + 1)))
    raise TransientError(Code.ICEBERG_FAILED, f"other writers got to {table.name()[-1]} first, {_ATTEMPTS} times")


@contextmanager
def named_failures() -> Iterator[None]:
    """Turn a failure of the catalog or its storage into a transient ICEBERG_FAILED."""
    try:
        yield
    except (*_PASSING, _ConflictError) as error:
        raise TransientError(
            Code.ICEBERG_FAILED, f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
        ) from error


def _table(catalog: Catalog, identifier: tuple[str, str], env: str, claim: dict[str, str] | None) -> Table | None:
    """Open a table. If there is a `claim`, the table is made or upgraded, and is given those properties."""
    try:
        table = catalog.load_table(identifier)
    except (exceptions.NoSuchTableError, exceptions.NoSuchNamespaceError):
        if claim is None:
            return None
        table = _new_table(catalog, identifier, claim)
    _require_own(table, env)
    if claim is not None and (claim.keys() - table.properties or _missing_columns(table)):
        until_committed(table, lambda: _upgrade(table, env, claim))
    return table


def _require_own(table: Table, env: str) -> None:
    if (owner := table.properties.get(ENVIRONMENT, env)) != env:
        cause = f"the table {'.'.join(table.name())} belongs to {owner}, and BRP_ENV is {env}"
        raise PlatformError(Code.ENV_UNSAFE, cause, "Give this environment its own BRP_ICEBERG_NAMESPACE.")


def _new_table(catalog: Catalog, identifier: tuple[str, str], claim: dict[str, str]) -> Table:
    name = identifier[1]
    is_hourly = any(feed.table == name and feed.partitioned_by == "hour" for feed in FEEDS)
    transform: TimeTransform[Any] = HourTransform() if is_hourly else DayTransform()
    field = PartitionField(SCHEMAS[name].find_field(TIME_COLUMNS[name]).field_id, 1000, transform, str(transform))
    return catalog.create_table_if_not_exists(
        identifier, SCHEMAS[name], partition_spec=PartitionSpec(field), properties=_PROPERTIES | claim
    )


def _missing_columns(table: Table) -> dict[str, IcebergType]:
    return {name: kind for name, kind in _COLUMNS[table.name()[-1]].items() if name not in table.schema().column_names}


def _upgrade(table: Table, env: str, claim: dict[str, str]) -> None:
    """Add the environment and the columns that a table of an earlier format, or one that was made elsewhere, lacks."""
    _require_own(table, env)
    with table.transaction() as transaction:
        transaction.set_properties(_FOR_SPARK | claim)
        with transaction.update_schema() as schema:
            for name, kind in _missing_columns(table).items():
                schema.add_column(name, kind)


def _local_catalog(lake: Path) -> Catalog:
    lake.mkdir(parents=True, exist_ok=True)
    return load_catalog("brp", type="sql", uri=f"sqlite:///{lake}/catalog.db?timeout=60", warehouse=f"file://{lake}")


def _remote_catalog(settings: Settings) -> Catalog:
    is_rest, aws = settings.iceberg_catalog == "rest", os.environ.get("AWS_ENDPOINT_URL")
    if not (settings.iceberg_uri if is_rest else settings.iceberg_warehouse):
        raise PlatformError(Code.ENV_MISSING, f"that catalog needs BRP_ICEBERG_{'URI' if is_rest else 'WAREHOUSE'}")
    if settings.is_local:
        require_loopback(
            [urlsplit(str(each or "")).hostname for each in ([settings.iceberg_uri, aws] if is_rest else [aws])],
            "the catalog, or its S3,",
        )
    region = process.aws_region()
    properties = {
        "type": settings.iceberg_catalog,
        "uri": settings.iceberg_uri and str(settings.iceberg_uri),
        "warehouse": settings.iceberg_warehouse,
        "client.region": region,
        **dict.fromkeys(["s3.endpoint", "glue.endpoint"], aws),
        **(_rest_login(settings, region) if is_rest else {}),
    }
    given: dict[str, Any] = {name: value for name, value in properties.items() if value}
    return load_catalog("brp", **given)


def _rest_login(settings: Settings, region: str | None) -> dict[str, Any]:
    """Give the properties by which a REST catalog is logged in to. OAuth2 and SigV4 renew themselves."""
    login: dict[str, Any] = {"token": settings.iceberg_token and settings.iceberg_token.get_secret_value()}
    if settings.iceberg_client_id or settings.iceberg_client_secret or settings.iceberg_token_url:
        login = {"auth": {"type": "oauth2", "oauth2": _oauth(settings)}}
    if service := settings.iceberg_sigv4_service:
        if not region:
            raise PlatformError(Code.ENV_MISSING, "BRP_ICEBERG_SIGV4_SERVICE needs AWS_REGION")
        login |= {"rest.sigv4-enabled": "true", "rest.signing-name": service, "rest.signing-region": region}
    return login


def _oauth(settings: Settings) -> dict[str, Any]:
    secret, url = settings.iceberg_client_secret, settings.iceberg_token_url
    if not (settings.iceberg_client_id and secret and url):
        needed = "BRP_ICEBERG_CLIENT_ID, BRP_ICEBERG_CLIENT_SECRET and BRP_ICEBERG_TOKEN_URL"
        raise PlatformError(Code.ENV_MISSING, f"OAuth2 needs all of {needed}")
    if settings.is_local:
        require_loopback([urlsplit(str(url)).hostname], "the catalog's token address")
    if would_expose_a_secret(str(url)):
        raise PlatformError(Code.SETTING_INVALID, "BRP_ICEBERG_TOKEN_URL is not https, and would be sent a secret")
    return {
        "client_id": settings.iceberg_client_id,
        "client_secret": secret.get_secret_value(),
        "token_url": str(url),
        "scope": settings.iceberg_scope,
        "expires_in": _ASSUMED_TOKEN_SECONDS,
    }
