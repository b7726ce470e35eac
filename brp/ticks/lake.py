"""The Iceberg catalog and its three tables."""

import os
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any, TypeVar
from urllib.parse import urlsplit

from botocore.exceptions import BotoCoreError, ClientError
from pyiceberg import exceptions
from pyiceberg.catalog import Catalog, load_catalog
from pyiceberg.partitioning import PartitionField, PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.table import Table
from pyiceberg.transforms import DayTransform, HourTransform, TimeTransform
from pyiceberg.types import BinaryType, BooleanType, DecimalType, LongType, NestedField, StringType, TimestamptzType
from sqlalchemy.exc import SQLAlchemyError

from brp.adapters import locks
from brp.adapters.loopback import require_loopback
from brp.adapters.settings import Settings
from brp.domain.errors import Code, PlatformError, TransientError

T = TypeVar("T")
NAMESPACE, REJECTS = "market_data", "rejected_ticks"
_RATE, _TEXT, _TIME = DecimalType(18, 8), StringType(), TimestamptzType()
_PLACE = {"origin": _TEXT, "partition": LongType(), "offset": LongType(), "ingested_at": _TIME}
_TICK = {"timestamp": _TIME, "is_late": BooleanType(), **_PLACE}
_COLUMNS = {
    "fx_rates": {"currency_pair": _TEXT, "rate": _RATE, "bid": _RATE, "ask": _RATE, "source": _TEXT, **_TICK},
    "bond_prices": {"bond_isin": _TEXT, "price": _RATE, "yield": _RATE, **_TICK},
    REJECTS: {"feed": _TEXT, "error_code": _TEXT, "reason": _TEXT, "message": BinaryType(), **_PLACE},
}
TIME_COLUMNS = {"fx_rates": "timestamp", "bond_prices": "timestamp", REJECTS: "ingested_at"}
_PROPERTIES = {
    "commit.retry.num-retries": "0",  # The library's own retry would accept a batch that another writer has stored.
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


def open_tables(settings: Settings, *, create: bool) -> dict[str, Table]:
    """Open the tables, and return them by name. A missing table is made if `create` is set, or else left out."""
    settings.require("iceberg_catalog")
    is_local = settings.iceberg_catalog in (None, "local")
    if is_local and not create and not settings.lake.exists():
        return {}
    with named_failures(), locks.turn(settings.lake) if is_local else nullcontext():
        catalog = _local(settings) if is_local else _remote(settings)
        if create:
            catalog.create_namespace_if_not_exists(NAMESPACE)
        found = {name: _table(catalog, name, create) for name in _COLUMNS}
    return {name: table for name, table in found.items() if table}


def until_committed(table: Table, attempt: Callable[[], T]) -> T:
    """Run `attempt` on the refreshed table, and retry whenever another writer commits first."""
    with named_failures():
        for number in range(_ATTEMPTS):
            table.refresh()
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
    with suppress(exceptions.NoSuchTableError, exceptions.NoSuchNamespaceError):
        return catalog.load_table((NAMESPACE, name))
    if not create:
        return None
    schema = Schema(*(NestedField(n, column, kind) for n, (column, kind) in enumerate(_COLUMNS[name].items(), 1)))
    by = schema.find_field(TIME_COLUMNS[name]).field_id
    transform: TimeTransform[Any] = HourTransform() if name == "fx_rates" else DayTransform()
    field = PartitionField(by, 1000, transform, str(transform))
    return catalog.create_table_if_not_exists(
        (NAMESPACE, name), schema, partition_spec=PartitionSpec(field), properties=_PROPERTIES
    )


def _local(settings: Settings) -> Catalog:
    settings.lake.mkdir(parents=True, exist_ok=True)
    return load_catalog(
        "brp", type="sql", uri=f"sqlite:///{settings.lake}/catalog.db?timeout=60", warehouse=f"file://{settings.lake}"
    )


def _remote(settings: Settings) -> Catalog:
    is_rest, aws = settings.iceberg_catalog == "rest", os.environ.get("AWS_ENDPOINT_URL")
    if not (settings.iceberg_uri if is_rest else settings.iceberg_warehouse):
        raise PlatformError(Code.ENV_MISSING, f"that catalog needs BRP_ICEBERG_{'URI' if is_rest else 'WAREHOUSE'}")
    if settings.is_local:
        require_loopback(
            [urlsplit(str(each or "")).hostname for each in ([settings.iceberg_uri, aws] if is_rest else [aws])],
            "the catalog, or its S3,",
        )
    properties = {
        "type": settings.iceberg_catalog,
        "uri": settings.iceberg_uri and str(settings.iceberg_uri),
        "warehouse": settings.iceberg_warehouse,
        "token": settings.iceberg_token and settings.iceberg_token.get_secret_value(),
        "client.region": os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION"),
        **dict.fromkeys(["s3.endpoint", "glue.endpoint"], aws),
    }
    return load_catalog("brp", **{name: str(value) for name, value in properties.items() if value})
