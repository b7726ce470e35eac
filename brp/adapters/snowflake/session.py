"""A session on Snowflake."""

import time
from collections.abc import Callable, Sequence
from datetime import datetime

import polars as pl
import sqlglot
from snowflake.connector import SnowflakeConnection

from brp.adapters.snowflake import driver
from brp.adapters.snowflake.dynamic_tables import DYNAMIC_TABLES
from brp.adapters.snowflake.reads import only_reads
from brp.adapters.snowflake.transaction import Borrow, Transaction
from brp.adapters.warehouse.dialect import with_placeholders
from brp.adapters.warehouse.session import Result, Session
from brp.adapters.warehouse.views import names_beneath
from brp.domain.errors import Code, PlatformError
from brp.domain.rows import Row

_JUST_NOW_SECONDS = 10


class SnowflakeSession(Session):
    dialect = "snowflake"

    def __init__(
        self,
        connection: SnowflakeConnection,
        borrow_another: Borrow,
        clock: Callable[[], datetime],
        is_replay: bool,
        refreshed_at: dict[str, float],
    ) -> None:
        """Start a session. `refreshed_at` says when this run last refreshed each dataset, and its sessions share it."""
        super().__init__(clock, keeps_engine_time=not is_replay)
        self._connection, self._refreshed_at = connection, refreshed_at
        self.transaction = Transaction(connection, borrow_another)

    def execute(self, sql: str, values: Sequence[object] = ()) -> driver.Reply:
        """Run a statement, after sending any appended rows that it could read."""
        if (waiting := self.transaction.waiting_tables) and waiting & names_beneath(sql):
            self.transaction.send()
        return driver.execute(self._connection, sql, values)

    def frame(self, sql: str, **values: object) -> pl.DataFrame:
        columns, rows = self.execute(*_positional(sql, values))
        return pl.DataFrame(
            rows, schema={each.name.lower(): driver.polars_type(each) for each in columns}, orient="row"
        )

    def columns(self, table: str) -> dict[str, bool]:
        columns, _ = self.execute(f"SELECT * FROM {table} LIMIT 0")
        return {each.name: driver.polars_type(each) in (pl.Date, pl.Datetime) for each in columns}

    def select(self, sql: str) -> Result:
        try:
            is_read = only_reads(sql)
        except sqlglot.errors.SqlglotError as error:
            raise PlatformError(Code.QUERY_FAILED, str(error).partition("\n")[0]) from error
        if not is_read:
            raise PlatformError(Code.QUERY_FAILED, "this command is read-only, and takes one query")
        try:
            return self._run(sql, {})
        except PlatformError as error:
            raise PlatformError(Code.QUERY_FAILED, error.cause) from error

    def refresh(self, *datasets: str) -> None:
        """Refresh Dynamic Tables, unless this run has just done so. Any other writer refreshes them too.

        A declared write-back's view is refreshed by the module that owns it.
        """
        recent = {name for name, at in self._refreshed_at.items() if time.monotonic() - at < _JUST_NOW_SECONDS}
        if due := [name for name in datasets if name in DYNAMIC_TABLES and name not in recent]:
            self.execute(f"ALTER DYNAMIC TABLE {', '.join(DYNAMIC_TABLES[name].name for name in due)} REFRESH")
            self._refreshed_at |= dict.fromkeys(due, time.monotonic())

    def _run(self, sql: str, values: dict[str, object]) -> Result:
        columns, rows = self.execute(*_positional(sql, values))
        return [column.name for column in columns], rows

    def _insert(self, table: str, rows: list[Row]) -> None:
        self.transaction.add_rows(table, rows)

    def _insert_frame(self, table: str, rows: pl.DataFrame) -> None:
        self.transaction.add_frame(table, rows)


def _positional(sql: str, values: dict[str, object]) -> tuple[str, list[object]]:
    if not values:
        return sql, []
    positional, names = with_placeholders(sql)
    return positional, [values[name] for name in names]
