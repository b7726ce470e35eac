"""Opens the Iceberg catalog, local or remote, and its tables: one for each feed, and one for the rejects."""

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
NAMESPACE, REJECTS = "market_data", "rejected_ticks"
_RATE, _TEXT, _TIME = DecimalType(18, 8), StringType(), TimestamptzType()
_PLACE = {"origin": _TEXT, "partition": LongType(), "offset": LongType(), "ingested_at": _TIME}
SUSPECT = "is_suspect"
"""This column is null in the ticks of format 1, which were stored before any was judged."""

TIME_COLUMNS = {**{feed.table: "timestamp" for feed in FEEDS}, REJECTS: "ingested_at"}
_NO_RETRY = {"commit.retry.num-retries": "0"}
"""The library's own retry would accept a batch that another writer has stored."""
_FOR_SPARK = {"read.parquet.vectorization.enabled": "false"}
"""Spark's vectorised reader fails on the encoding that Arrow gives to columns of booleans."""
_PROPERTIES = {
    **_NO_RETRY,
    **_FOR_SPARK,
    "commit.manifest-merge.enabled": "true",
    "commit.manifest.min-count-to-merge": "20",
    "write.metadata.delete-after-commit.enabled": "true",
    "write.metadata.previous-versions-max": "50",
}
_ATTEMPTS = 30
_PASSING = (
    *(OSError, SQLAlchemyError, BotoCoreError, ClientError),
    *(exceptions.RESTError, exceptions.CommitStateUnknownException, exceptions.CommitFailedException),
)

_ASSUMED_TOKEN_SECONDS = 300
"""An OAuth2 token whose reply does not say how long it lasts is taken to last this long."""


def _columns(feed: Feed) -> dict[str, IcebergType]:
    return {
        feed.series: _TEXT,
        **dict.fromkeys((*feed.numbers, *feed.optional), _RATE),
        **dict.fromkeys(feed.labels, _TEXT),
        **{"timestamp": _TIME, "is_late": BooleanType(), **_PLACE, SUSPECT: BooleanType()},
    }


_COLUMNS: dict[str, dict[str, IcebergType]] = {
    **{feed.table: _columns(feed) for feed in FEEDS},
    REJECTS: {"feed": _TEXT, "error_code": _TEXT, "reason": _TEXT, "message": BinaryType(), **_PLACE},
}
SCHEMAS = {
    name: Schema(*(NestedField(number, column, kind) for number, (column, kind) in enumerate(columns.items(), 1)))
    for name, columns in _COLUMNS.items()
}


def open_tables(settings: Settings, *, create: bool, folder: Path | None = None) -> dict[str, Table]:
    """Open the tables, and return them by name.

    If `create` is set, missing tables and columns are added. Otherwise a missing table is left out. A local
    catalog is in `folder`, if that is given, and else in this environment's.
    """
    settings.require("iceberg_catalog")
    lake = folder / settings.lake.name if folder else settings.lake
    is_local = settings.iceberg_catalog in (None, "local")
    if is_local and not create and not lake.exists():
        return {}
    with named_failures(), locks.exclusive(lake) if is_local else nullcontext():
        catalog = _local_catalog(lake) if is_local else _remote_catalog(settings)
        if create:
            catalog.create_namespace_if_not_exists(NAMESPACE)
        found = {name: _table(catalog, name, create) for name in _COLUMNS}
    return {name: table for name, table in found.items() if table}


def until_committed(table: Table, attempt: Callable[[], T]) -> T:
    """Run `attempt` on the refreshed table, and retry whenever another writer commits first."""
    with named_failures():
        for number in range(_ATTEMPTS):
            table.refresh()
            # This changes only our copy, so it holds whatever properties the table's owner has set.
            table.metadata = table.metadata.model_copy(update={"properties": table.properties | _NO_RETRY})
            with suppress(exceptions.CommitFailedException):
                return attempt()
            time.sleep(random.uniform(0, 0.05 * (number + 1)))
    raise TransientError(Code.ICEBERG_FAILED, f"other writers got to {table.name()[-1]} first, {_ATTEMPTS} times")


@contextmanager
def named_failures() -> Iterator[None]:
    """Turn a failure of the catalog or its storage into a transient ICEBERG_FAILED."""
    try:
        yield
    except _PASSING as error:
        raise TransientError(
            Code.ICEBERG_FAILED, f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
        ) from error


def _table(catalog: Catalog, name: str, create: bool) -> Table | None:
    try:
        table = catalog.load_table((NAMESPACE, name))
    except (exceptions.NoSuchTableError, exceptions.NoSuchNamespaceError):
        return _new_table(catalog, name) if create else None
    if create and _COLUMNS[name].keys() - table.schema().column_names:
        until_committed(table, lambda: _upgrade(table, _COLUMNS[name]))
    return table


def _new_table(catalog: Catalog, name: str) -> Table:
    is_hourly = any(feed.table == name and feed.partitioned_by == "hour" for feed in FEEDS)
    transform: TimeTransform[Any] = HourTransform() if is_hourly else DayTransform()
    field = PartitionField(SCHEMAS[name].find_field(TIME_COLUMNS[name]).field_id, 1000, transform, str(transform))
    return catalog.create_table_if_not_exists(
        (NAMESPACE, name), SCHEMAS[name], partition_spec=PartitionSpec(field), properties=_PROPERTIES
    )


def _upgrade(table: Table, columns: dict[str, IcebergType]) -> None:
    """Add the columns that a table of format 1, or one that was made elsewhere, lacks."""
    with table.transaction() as transaction:
        transaction.set_properties(_FOR_SPARK)
        with transaction.update_schema() as schema:
            for name, kind in columns.items():
                if name not in table.schema().column_names:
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
