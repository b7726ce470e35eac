"""The warehouse in a DuckDB file, which is migrated whenever it is opened."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar

from duckdb import DuckDBPyConnection

from brp.adapters import duckdb_file, duckdb_reader, identity, locks
from brp.adapters.warehouse import schema
from brp.adapters.warehouse.as_known import note_answer
from brp.adapters.warehouse.database import Upgrade
from brp.adapters.warehouse.format_1 import move_sample_out
from brp.adapters.warehouse.session import Result, Session, insert_statement
from brp.adapters.warehouse.views import views
from brp.domain.rows import Row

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


class _Use(Protocol):
    def __call__(self, work: Callable[[DuckDBPyConnection], T], /) -> T: ...


@dataclass(frozen=True)
class DuckDBWarehouse:
    """This warehouse opens its file only for the length of a session, so that other processes get their turn."""

    path: Path
    clock: Callable[[], datetime]
    is_embedded = True

    def identity(self) -> str:
        return identity.this_account()

    def for_customer_data(self) -> DuckDBWarehouse:
        return self

    def plan_upgrade(self) -> Upgrade:
        def open_it() -> None:
            with self.writing():
                pass

        return Upgrade(f"DuckDB: migrate the warehouse in {self.path.parent}", open_it)

    @contextmanager
    def writing(self) -> Iterator[Session]:
        with duckdb_file.opened(self.path) as connection:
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
        with duckdb_reader.reading(self.path, self._begin) as reader:
            yield DuckDBSession(reader.use, self.clock)

    @contextmanager
    def rehearsing(self) -> Iterator[Session]:
        with duckdb_file.opened(self.path, create=False) as connection:
            yield self._begin(connection)

    def close_moment(self, moment: datetime) -> None:
        if self.path.exists():
            with self.writing() as session:
                note_answer(session, moment)

    def check(self) -> str:
        if not self.path.exists():
            return f"DuckDB, to be created at {self.path}"
        with duckdb_file.opened(self.path) as connection:
            _, version, _ = _latest_step(connection)
        schema.refuse_if_newer(version)
        return f"DuckDB at {self.path}, format {version}"

    def lock(self, name: str) -> AbstractContextManager[None]:
        return locks.turn(self.path.with_name(name))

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


def migrate(connection: DuckDBPyConnection, path: Path | None = None) -> None:
    """Apply the migrations that are missing and define the views afresh, all in one transaction."""
    step, version, defined = _latest_step(connection)
    schema.refuse_if_newer(version)
    wanted = len(schema.migrations()), schema.checksum((schema.migrations(), views()))
    if (version, defined) == wanted:
        return
    from brp.adapters.warehouse.dialect import in_duckdb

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
