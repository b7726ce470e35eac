"""The warehouse in a DuckDB file, which is migrated whenever it is opened.

Format 1 kept the bundled sample in the real warehouse. A home in which it is still served gets a copy of its
databases as the sample's own, and the real warehouse retracts it.
"""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar

from duckdb import DuckDBPyConnection

from brp.core import locks, process
from brp.core.text import Row
from brp.warehouse import duckdb_file, schema
from brp.warehouse.as_of import note_answer
from brp.warehouse.duckdb_file import open_file
from brp.warehouse.schema import query
from brp.warehouse.session import Result, Session, Upgrade, insert_statement
from brp.warehouse.views import views

if TYPE_CHECKING:
    import polars as pl

_HAS_LEDGER = "SELECT 1 FROM duckdb_tables() WHERE schema_name = 'market_raw' AND table_name = 'schema_migrations'"
_GUARDED = "SELECT DISTINCT schema_name || '.' || table_name FROM duckdb_triggers()"
# The triggers on UPDATE and DELETE keep a table append-only. They stop TRUNCATE and MERGE as well.
_TRIGGER = """
CREATE TRIGGER {name}_no_{verb} BEFORE {verb} ON {table} FOR EACH STATEMENT
INSERT INTO market_raw.refusals SELECT error('{table} is append-only')
"""
_ROWS_PER_STATEMENT = 1000
_FORMAT_1_MIGRATIONS = 4

T = TypeVar("T")

SAMPLE_FOLDER = "sample"


class _Use(Protocol):
    def __call__(self, work: Callable[[DuckDBPyConnection], T], /) -> T: ...


@dataclass(frozen=True)
class DuckDBWarehouse:
    """This warehouse opens its file only for the length of a session, so that other processes get their turn."""

    path: Path
    clock: Callable[[], datetime]
    is_embedded = True

    def is_yet_to_be_made(self) -> bool:
        return not self.path.exists()

    def identity(self) -> str:
        return process.this_account()

    def for_customer_data(self) -> DuckDBWarehouse:
        return self

    def for_deploying(self) -> DuckDBWarehouse:
        return self

    def plan_upgrade(self) -> Upgrade:
        def open_it() -> None:
            with self.writing():
                pass

        return Upgrade(f"DuckDB: migrate the warehouse in {self.path.parent}", open_it)

    @contextmanager
    def writing(self) -> Iterator[Session]:
        with open_file(self.path) as connection:
            session = self._begin(connection)
            session.remember_answers()
            yield session
            connection.commit()

    def writing_to_outbox(self) -> AbstractContextManager[Session]:
        return self.writing()

    def catch_up(self) -> None:
        """Do nothing, since each session opens the file afresh."""

    @contextmanager
    def reading(self) -> Iterator[Session]:
        if self.is_yet_to_be_made():
            with self.rolled_back() as session:
                yield session
        else:
            with duckdb_file.reading(self.path, self._begin) as reader:
                yield DuckDBSession(reader.use, self.clock)

    @contextmanager
    def rolled_back(self) -> Iterator[Session]:
        with _empty_warehouse(self.path) if self.is_yet_to_be_made() else open_file(self.path) as connection:
            yield self._begin(connection)

    def close_moment(self, moment: datetime) -> None:
        if not self.is_yet_to_be_made():
            with self.writing() as session:
                note_answer(session, moment)

    def check(self) -> str:
        if self.is_yet_to_be_made():
            return f"DuckDB, to be created at {self.path}"
        with open_file(self.path) as connection:
            _, version, _ = _latest_step(connection)
        schema.refuse_if_newer(version)
        return f"DuckDB at {self.path}, format {version}"

    def lock(self, name: str) -> AbstractContextManager[None]:
        return locks.exclusive(self.path.with_name(name))

    def _begin(self, connection: DuckDBPyConnection) -> Session:
        migrate(connection, self.path)
        connection.execute(f"SET VARIABLE now = '{self.clock().isoformat()}'")
        connection.begin()
        return DuckDBSession(lambda work: work(connection), self.clock)


class DuckDBSession(Session):
    dialect = "duckdb"

    def __init__(self, use: _Use, clock: Callable[[], datetime]) -> None:
        """Start a session. `use` runs some work on its connection, which a slow reader may change for another."""
        super().__init__(clock)
        self._use = use

    def _run(self, sql: str, values: dict[str, object]) -> Result:
        def fetch(connection: DuckDBPyConnection) -> Result:
            cursor = connection.execute(sql, values)
            return [column[0] for column in cursor.description], cursor.fetchall()

        return self._use(fetch)

    def frame(self, sql: str, **values: object) -> pl.DataFrame:
        import polars as pl  # Read-only commands never get here.

        return pl.DataFrame(self._use(lambda connection: connection.sql(sql, params=values).to_arrow_table()))

    def columns(self, table: str) -> dict[str, bool]:
        described = self._use(lambda connection: duckdb_file.describe(connection, table))
        return {name: kind.startswith(("DATE", "TIMESTAMP")) for name, kind in described.items()}

    def select(self, sql: str) -> Result:
        return self._use(lambda connection: duckdb_file.select(connection, sql))

    def refresh(self, *datasets: str) -> None:
        """Do nothing, since DuckDB's plain views are always up to date."""

    def _start_again(self) -> None:
        self._use(lambda connection: connection.rollback().begin())

    def _insert(self, table: str, rows: list[Row]) -> None:
        def insert(connection: DuckDBPyConnection) -> None:
            for start in range(0, len(rows), step):
                connection.execute(*insert_statement(table, rows[start : start + step]))

        has_bytes = any(isinstance(value, bytes) for value in rows[0].values())
        step = 1 if has_bytes else _ROWS_PER_STATEMENT  # DuckDB makes several copies of a statement's values.
        self._use(insert)

    def _insert_frame(self, table: str, rows: pl.DataFrame) -> None:
        def insert(connection: DuckDBPyConnection) -> None:
            connection.register("incoming", rows.to_arrow())
            connection.execute(f"INSERT INTO {table} BY NAME SELECT * FROM incoming")
            connection.unregister("incoming")

        self._use(insert)


@contextmanager
def _empty_warehouse(path: Path) -> Iterator[DuckDBPyConnection]:
    """Connect to a warehouse in memory, which stands in for a file that is yet to be made. Commit nothing to it."""
    with duckdb_file.named_failures(path), duckdb_file.another_connection(_migrated_in_memory()) as connection:
        yield connection


@cache
def _migrated_in_memory() -> DuckDBPyConnection:
    migrate(connection := duckdb_file.in_memory())
    return connection


def migrate(connection: DuckDBPyConnection, path: Path | None = None) -> None:
    """Apply the migrations that are missing and define the views afresh, all in one transaction."""
    step, version, defined = _latest_step(connection)
    schema.refuse_if_newer(version)
    wanted = len(schema.migrations()), schema.checksum((schema.migrations(), views()))
    if (version, defined) == wanted:
        return
    from brp.warehouse.dialect import in_duckdb

    if path and version == _FORMAT_1_MIGRATIONS:
        move_sample_out(connection, path)
    connection.begin()
    for statement in [*schema.CREATE_LEDGER, "CREATE TABLE IF NOT EXISTS market_raw.refusals (message VARCHAR)"]:
        connection.execute(statement)
    for statement in schema.pending_statements(dict(connection.execute(schema.APPLIED).fetchall())):
        connection.execute(in_duckdb(statement))
    guarded = {name for (name,) in connection.execute(_GUARDED).fetchall()}
    for table in {*schema.tables(), schema.LEDGER, schema.CHECKSUMS} - guarded:
        for verb in ("update", "delete"):
            connection.execute(_TRIGGER.format(table=table, name=table.partition(".")[2], verb=verb))
    for name, select in views().items():
        connection.execute(f"CREATE OR REPLACE VIEW {name} AS {in_duckdb(select)}")
    connection.execute(f"INSERT INTO {schema.LEDGER} VALUES (?, ?, ?)", [step + 1, *wanted])
    connection.commit()


def _latest_step(connection: DuckDBPyConnection) -> schema.Step:
    has_ledger = connection.execute(_HAS_LEDGER).fetchall()
    return connection.execute(schema.LATEST_STEP).fetchall()[0] if has_ledger else schema.EMPTY


def move_sample_out(connection: DuckDBPyConnection, path: Path) -> None:
    """Copy the databases into the sample's folder and retract the sample here, if it is still served.

    Call this on a warehouse of format 1, outside any transaction and before it is migrated.
    """
    if path.parent.name == SAMPLE_FOLDER or not connection.execute(query("format_1.live_sample")).fetchall():
        return
    connection.execute("CHECKPOINT")
    (path.parent / SAMPLE_FOLDER).mkdir(exist_ok=True)
    for database in path.parent.glob("*.duckdb"):
        shutil.copy(database, path.parent / SAMPLE_FOLDER)
    connection.begin()
    for step in ("empty_snapshot", "retract_sample"):
        connection.execute(query(f"format_1.{step}"))
    connection.commit()
