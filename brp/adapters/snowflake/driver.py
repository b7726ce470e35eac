"""Runs one statement through Snowflake's driver, and types what comes back."""

from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import polars as pl
from snowflake.connector import SnowflakeConnection
from snowflake.connector.constants import FIELD_ID_TO_NAME
from snowflake.connector.cursor import ResultMetadata

from brp.adapters.snowflake.login import named_failures
from brp.domain.rows import as_text

Reply = tuple[list[ResultMetadata], list[tuple[Any, ...]]]

_TYPES: dict[str, Any] = {
    "REAL": pl.Float64,
    "DATE": pl.Date,
    "BOOLEAN": pl.Boolean,
    "BINARY": pl.Binary,
    "TIME": pl.Time,
    "TIMESTAMP_NTZ": pl.Datetime("us"),
    **dict.fromkeys(["TIMESTAMP_LTZ", "TIMESTAMP_TZ"], pl.Datetime("us", "UTC")),
}


def execute(
    connection: SnowflakeConnection, sql: str, values: Sequence[object] = (), seconds: int | None = None
) -> Reply:
    """Run a statement, and cancel it after `seconds`. A decimal is bound as text, which casts exactly."""
    bound = [as_text(value) if isinstance(value, Decimal) else value for value in values]
    with named_failures(), connection.cursor() as cursor:
        cursor.execute(sql, bound or None, timeout=seconds)
        return cursor.description, [tuple(map(_in_utc, row)) for row in cursor.fetchall()]


def polars_type(column: ResultMetadata) -> Any:
    if (kind := FIELD_ID_TO_NAME[column.type_code]) == "FIXED":
        return pl.Decimal(column.precision or 38, column.scale) if column.scale else pl.Int64
    return _TYPES.get(kind, pl.String)


def _in_utc(value: object) -> object:
    return value.astimezone(UTC) if isinstance(value, datetime) and value.tzinfo else value
