"""A session on Snowflake. Its appended rows wait in memory until they are committed, or a query needs them.

A few rows go in one statement for all of their tables. Many go through a staged Parquet file, whose stage must exist
already, since creating one would commit the transaction.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import polars as pl
import sqlglot
from snowflake.connector import SnowflakeConnection
from sqlglot import TokenType, exp

from brp.core.errors import Code, PlatformError
from brp.core.text import Row
from brp.warehouse.dialect import with_placeholders
from brp.warehouse.session import Result, Session, insert_statement
from brp.warehouse.snowflake import connection
from brp.warehouse.snowflake.connection import execute
from brp.warehouse.snowflake.objects import CUSTOMERS, DYNAMIC_TABLES, stage_for
from brp.warehouse.views import names_beneath, views

_JUST_NOW_SECONDS = 10

_WRITING_NODES = (exp.DML, exp.DDL, exp.Drop, exp.Alter, exp.Command, exp.Into, exp.Lock)
_READING_TABLE_FUNCTIONS = {"RESULT_SCAN", "SPLIT_TO_TABLE", "STRTOK_SPLIT_TO_TABLE", "GENERATOR", "FLATTEN"}

Borrow = Callable[[], AbstractContextManager[SnowflakeConnection]]

COMMIT_SECONDS = 120
"""The statement that commits is cancelled after this long, whatever the timeout for other statements."""
_MOST_BOUND_VALUES = 10_000
_MOST_BOUND_BYTES = 256 * 2**10

_Shape = tuple[str, tuple[str, ...]]
"""A shape is a table, and the columns that some rows give."""

# Without NULL_IF = (), a text of \N would be loaded as a null.
_COPY = """
COPY INTO {table} FROM @{stage}/{name}
FILE_FORMAT = (TYPE = PARQUET USE_LOGICAL_TYPE = TRUE BINARY_AS_TEXT = FALSE NULL_IF = ())
MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE ON_ERROR = ABORT_STATEMENT PURGE = TRUE
"""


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

    def execute(self, sql: str, values: Sequence[object] = ()) -> connection.Reply:
        """Run a statement, after sending any appended rows that it could read."""
        if (waiting := self.transaction.waiting_tables) and waiting & names_beneath(sql):
            self.transaction.send()
        return connection.execute(self._connection, sql, values)

    def frame(self, sql: str, **values: object) -> pl.DataFrame:
        columns, rows = self.execute(*_positional(sql, values))
        return pl.DataFrame(
            rows, schema={each.name.lower(): connection.polars_type(each) for each in columns}, orient="row"
        )

    def columns(self, table: str) -> dict[str, bool]:
        columns, _ = self.execute(f"SELECT * FROM {table} LIMIT 0")
        return {each.name: connection.polars_type(each) in (pl.Date, pl.Datetime) for each in columns}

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

    def up_to_date(self, view: str) -> str:
        return f"({views()[view]})"

    def _start_again(self) -> None:
        self.transaction.discard()

    def _insert(self, table: str, rows: list[Row]) -> None:
        self.transaction.add_rows(table, rows)

    def _insert_frame(self, table: str, rows: pl.DataFrame) -> None:
        self.transaction.add_frame(table, rows)


def _positional(sql: str, values: dict[str, object]) -> tuple[str, list[object]]:
    if not values:
        return sql, []
    positional, names = with_placeholders(sql)
    return positional, [values[name] for name in names]


def only_reads(sql: str) -> bool:
    """Say whether the text is one query that only reads. Raise sqlglot's error if it cannot be parsed."""
    statements = [statement for statement in sqlglot.parse(sql, read="snowflake") if statement]
    if len(statements) != 1 or not isinstance(statements[0], exp.Query):
        return False
    # To Snowflake, ->> starts another statement. sqlglot takes it for a JSON operator.
    if any(token.token_type is TokenType.DARROW for token in sqlglot.tokenize(sql, read="snowflake")):
        return False
    return all(map(_is_read, statements[0].walk()))


def _is_read(node: exp.Expr) -> bool:
    if isinstance(node, exp.CTE):
        return isinstance(node.this, exp.Query | exp.Values)
    if isinstance(node, exp.Anonymous):
        return not (node.name.upper().startswith("SYSTEM$") or _may_be_procedure(node))
    if isinstance(node, exp.Column):
        return not (node.table and node.name.upper() == "NEXTVAL")
    return not isinstance(node, _WRITING_NODES)


def _may_be_procedure(call: exp.Anonymous) -> bool:
    """Say whether a call stands in `TABLE(...)`, where it may run a stored procedure, and is not Snowflake's own."""
    whole = call.parent if isinstance(call.parent, exp.Dot) else call
    if not isinstance(whole.parent, exp.TableFromRows | exp.Table):
        return False
    schema = whole.this.name.upper() if isinstance(whole, exp.Dot) else ""
    return schema != "INFORMATION_SCHEMA" and call.name.upper() not in _READING_TABLE_FUNCTIONS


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

    def discard(self) -> None:
        """Drop every row that was added. Unlike `roll_back`, it raises if it fails, since a commit may follow."""
        if self._is_begun:
            execute(self._connection, "ROLLBACK")
        self._bound, self._staged, self._is_begun, self.tables = [], [], False, set()

    def _insert(self, seconds: int | None = None) -> None:
        if self._bound:
            bound, self._bound = self._bound, []
            execute(self._connection, *insert_all(bound), seconds)


def _needs_a_file(table: str, values: int) -> bool:
    """Say whether rows must be staged. Customer data always is, since query history shows bound values to others."""
    return table.startswith(CUSTOMERS) or values > _MOST_BOUND_VALUES


def insert_all(appends: Sequence[tuple[str, list[Row]]]) -> tuple[str, list[object]]:
    """Give the statement and its values. Each append is a table and its rows.

    For several tables it is a multi-table INSERT, which is atomic. Its source has a `part` number for each table,
    and columns of its own for each, so that no column mixes types.
    """
    parts: dict[_Shape, list[Row]] = defaultdict(list)
    for table, rows in appends:
        parts[table, tuple(rows[0])] += rows
    if len(parts) == 1:
        (((table, _), rows),) = parts.items()
        return insert_statement(table, rows)

    aliases = [[f"p{part}_{name}" for name in names] for part, (_, names) in enumerate(parts)]
    targets, selects, values = [], [], list[object]()
    for part, ((table, names), rows) in enumerate(parts.items()):
        own = ", ".join(aliases[part])
        targets.append(f"WHEN part = {part} THEN INTO {table} ({', '.join(names)}) VALUES ({own})")
        columns = (name if other == part else f"NULL AS {name}" for other, some in enumerate(aliases) for name in some)
        tuples = ", ".join([f"({', '.join('?' * len(names))})"] * len(rows))
        selects.append(f"SELECT {part} AS part, {', '.join(columns)} FROM (VALUES {tuples}) AS given ({own})")
        values += [row[name] for row in rows for name in names]
    return "\n".join(["INSERT ALL", *targets, "\nUNION ALL ".join(selects)]), values


@dataclass(frozen=True)
class StagedRows:
    table: str
    rows: pl.DataFrame
    name: str = field(default_factory=lambda: f"{uuid4().hex}.parquet")

    def upload(self, connection: SnowflakeConnection) -> None:
        """Put the file on the stage. Use a connection with no open transaction, which a PUT might end."""
        with TemporaryDirectory() as folder:
            filled = self.rows.select(column for column in self.rows if column.dtype != pl.Null)
            filled.write_parquet(file := Path(folder, self.name), compression="snappy")
            execute(connection, f"PUT 'file://{file.as_posix()}' @{stage_for(self.table)} AUTO_COMPRESS = FALSE")

    def copy(self, connection: SnowflakeConnection) -> None:
        """Load the file, which also removes it from the stage."""
        sql = _COPY.format(table=self.table, stage=stage_for(self.table), name=self.name).strip()
        columns, files = execute(connection, sql)
        at = next((index for index, column in enumerate(columns) if column.name.lower() == "rows_loaded"), None)
        if (count := 0 if at is None else sum(int(file[at] or 0) for file in files)) != self.rows.height:
            cause = f"{self.table} took {count:,} of {self.rows.height:,} rows"
            raise PlatformError(Code.SNOWFLAKE_QUERY_FAILED, cause)

    def remove(self, connection: SnowflakeConnection) -> None:
        """Take the file off the stage after a failure. If that fails too, the first failure is what matters."""
        with suppress(PlatformError):
            execute(connection, f"REMOVE @{stage_for(self.table)}/{self.name}")
