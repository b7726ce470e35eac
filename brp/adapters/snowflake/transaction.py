"""The rows that a session has appended. They wait in memory until they are committed, or a query needs them."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress

import polars as pl
from snowflake.connector import SnowflakeConnection

from brp.adapters.snowflake.driver import execute
from brp.adapters.snowflake.inserts import insert_all
from brp.adapters.snowflake.objects import CUSTOMERS
from brp.adapters.snowflake.staging import StagedRows
from brp.domain.errors import PlatformError
from brp.domain.rows import Row

Borrow = Callable[[], AbstractContextManager[SnowflakeConnection]]

COMMIT_SECONDS = 120
"""The statement that commits is cancelled after this long, whatever the timeout for other statements."""
_MOST_BOUND_VALUES = 10_000
_MOST_BOUND_BYTES = 256 * 2**10


class Transaction:
    def __init__(self, connection: SnowflakeConnection, borrow_another: Borrow) -> None:
        self._connection, self._borrow_another = connection, borrow_another
        self._bound: list[tuple[str, list[Row]]] = []
        self._staged: list[StagedRows] = []
        self._is_begun = False
        self.tables: set[str] = set()
        """These are the tables that it has added rows to."""

    @property
    def waiting_tables(self) -> set[str]:
        return {table for table, _ in self._bound} | {each.table for each in self._staged}

    def add_rows(self, table: str, rows: list[Row]) -> None:
        size = sum(len(value) for row in rows for value in row.values() if isinstance(value, bytes))
        if size > _MOST_BOUND_BYTES or _needs_a_file(table, len(rows) * len(rows[0])):
            self._staged.append(StagedRows(table, pl.DataFrame(rows, infer_schema_length=None)))
        else:
            self._bound.append((table, rows))
        self.tables.add(table)

    def add_frame(self, table: str, rows: pl.DataFrame) -> None:
        if _needs_a_file(table, rows.height * rows.width):
            self._staged.append(StagedRows(table, rows))
            self.tables.add(table)
        else:
            self.add_rows(table, rows.to_dicts())

    def send(self) -> None:
        """Send the waiting rows inside an open transaction, so that this session's queries see them."""
        staged, self._staged = self._staged, []
        try:
            if staged:
                with self._borrow_another() if self._is_begun else nullcontext(self._connection) as uploader:
                    for each in staged:
                        each.upload(uploader)
            if not self._is_begun:
                self._is_begun = True
                execute(self._connection, "BEGIN")
            for each in staged:
                each.copy(self._connection)
        except BaseException:
            self.roll_back()
            for each in staged:
                each.remove(self._connection)
            raise
        self._insert()

    def commit(self, check: Callable[[], None]) -> None:
        """Commit every row. `check` may refuse at the last moment."""
        if self._is_begun or self._staged:
            self.send()
            check()
            execute(self._connection, "COMMIT", seconds=COMMIT_SECONDS)
        elif self._bound:  # One statement is a transaction of its own.
            check()
            self._insert(COMMIT_SECONDS)

    def roll_back(self) -> None:
        if self._is_begun:
            self._is_begun = False
            with suppress(PlatformError):
                execute(self._connection, "ROLLBACK")

    def _insert(self, seconds: int | None = None) -> None:
        if self._bound:
            bound, self._bound = self._bound, []
            execute(self._connection, *insert_all(bound), seconds)


def _needs_a_file(table: str, values: int) -> bool:
    """Say whether rows must be staged. Customer data always is, since query history shows bound values to others."""
    return table.startswith(CUSTOMERS) or values > _MOST_BOUND_VALUES
