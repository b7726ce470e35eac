"""One transaction on Snowflake. It begins with the first row that is appended."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

import polars as pl
import sqlglot
from snowflake.connector import SnowflakeConnection
from snowflake.connector.constants import FIELD_ID_TO_NAME
from snowflake.connector.cursor import ResultMetadata

from brp.adapters.snowflake.dynamic_tables import DYNAMIC_TABLES
from brp.adapters.snowflake.login import named_failures
from brp.adapters.snowflake.objects import stage_for
from brp.adapters.snowflake.reads import only_reads
from brp.adapters.warehouse.dialect import with_placeholders
from brp.adapters.warehouse.session import Result, Session, insert_statement
from brp.domain.errors import Code, PlatformError
from brp.domain.rows import Row, as_text

_MOST_BOUND_VALUES = 5_000
_COPY = """
COPY INTO {table} FROM @{stage}/{file}
FILE_FORMAT = (TYPE = PARQUET USE_LOGICAL_TYPE = TRUE BINARY_AS_TEXT = FALSE)
MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE ON_ERROR = ABORT_STATEMENT PURGE = TRUE
"""
_TYPES: dict[str, Any] = {
    "REAL": pl.Float64,
    "DATE": pl.Date,
    "BOOLEAN": pl.Boolean,
    "BINARY": pl.Binary,
    "TIME": pl.Time,
    "TIMESTAMP_NTZ": pl.Datetime("us"),
    **dict.fromkeys(["TIMESTAMP_LTZ", "TIMESTAMP_TZ"], pl.Datetime("us", "UTC")),
}


class SnowflakeSession(Session):
    dialect = "snowflake"

    def __init__(self, connection: SnowflakeConnection, clock: Callable[[], datetime], is_replay: bool) -> None:
        super().__init__(clock, keeps_engine_time=not is_replay)
        self._connection = connection
        self.appended: set[str] = set()
        """These are the tables that this transaction has added rows to."""

    def execute(self, sql: str, values: Sequence[object] = ()) -> tuple[list[ResultMetadata], list[tuple[Any, ...]]]:
        """Run a statement, and return its columns and rows. A decimal is bound as text, which casts exactly."""
        bound = [as_text(value) if isinstance(value, Decimal) else value for value in values]
        with named_failures(), self._connection.cursor() as cursor:
            cursor.execute(sql, bound or None)
            return cursor.description, [tuple(map(_in_utc, row)) for row in cursor.fetchall()]

    def run(self, sql: str, **values: object) -> Result:
        columns, rows = self.execute(*_positional(sql, values))
        return [column.name for column in columns], rows

    def frame(self, sql: str, **values: object) -> pl.DataFrame:
        columns, rows = self.execute(*_positional(sql, values))
        return pl.DataFrame(rows, schema={column.name.lower(): _type(column) for column in columns}, orient="row")

    def select(self, sql: str) -> Result:
        try:
            is_read = only_reads(sql)
        except sqlglot.errors.SqlglotError as error:
            raise PlatformError(Code.QUERY_FAILED, str(error).partition("\n")[0]) from error
        if not is_read:
            raise PlatformError(Code.QUERY_FAILED, "this command is read-only, and takes one query")
        try:
            columns, rows = self.execute(sql)
        except PlatformError as error:
            raise PlatformError(Code.QUERY_FAILED, error.cause) from error
        return [column.name for column in columns], rows

    def refresh(self, dataset: str) -> None:
        if dataset in DYNAMIC_TABLES:  # A declared write-back's view is refreshed by the module that owns it.
            self.execute(f"ALTER DYNAMIC TABLE {DYNAMIC_TABLES[dataset].name} REFRESH")

    def _insert(self, table: str, rows: list[Row]) -> None:
        has_bytes = any(isinstance(value, bytes) for value in rows[0].values())
        if has_bytes or len(rows) * len(rows[0]) > _MOST_BOUND_VALUES:
            self._copy(table, pl.DataFrame(rows, infer_schema_length=None))
        else:
            self._begin(table)
            self.execute(*insert_statement(table, rows))

    def _insert_frame(self, table: str, rows: pl.DataFrame) -> None:
        if rows.height * rows.width > _MOST_BOUND_VALUES:
            self._copy(table, rows)
        else:
            self._insert(table, rows.to_dicts())

    def _copy(self, table: str, rows: pl.DataFrame) -> None:
        """Load rows from a staged Parquet file. The stage must exist: creating one would commit the transaction."""
        self._begin(table)
        with TemporaryDirectory() as folder:
            file = Path(folder, f"{uuid4().hex}.parquet")
            rows.select(column for column in rows if column.dtype != pl.Null).write_parquet(file, compression="snappy")
            self.execute(f"PUT 'file://{file.as_posix()}' @{stage_for(table)} AUTO_COMPRESS = FALSE")
        copied = self.rows(_COPY.format(table=table, stage=stage_for(table), file=file.name).strip())
        if (count := sum(int(row.get("rows_loaded") or 0) for row in copied)) != rows.height:
            raise PlatformError(Code.SNOWFLAKE_QUERY_FAILED, f"{table} took {count:,} of {rows.height:,} rows")

    def _begin(self, table: str) -> None:
        if not self.appended:
            self.execute("BEGIN")
        self.appended.add(table)


def _positional(sql: str, values: dict[str, object]) -> tuple[str, list[object]]:
    if not values:
        return sql, []
    positional, names = with_placeholders(sql)
    return positional, [values[name] for name in names]


def _in_utc(value: object) -> object:
    return value.astimezone(UTC) if isinstance(value, datetime) and value.tzinfo else value


def _type(column: ResultMetadata) -> Any:
    if (kind := FIELD_ID_TO_NAME[column.type_code]) == "FIXED":
        return pl.Decimal(column.precision or 38, column.scale) if column.scale else pl.Int64
    return _TYPES.get(kind, pl.String)
