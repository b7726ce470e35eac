"""The consumers' tables in a DuckDB file, for when no Postgres is set."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection

from brp.adapters import duckdb_file, duckdb_reader
from brp.adapters.targets.table import Table
from brp.domain.delivery.mirror import AnyMirror
from brp.domain.errors import Code, PlatformError


@dataclass(frozen=True)
class EmbeddedTarget:
    """This target keeps a consumer's tables in DuckDB. Unlike in Postgres, the platform creates the tables."""

    folder: Path
    database: str
    ddl: str
    name: str = "embedded"

    @property
    def path(self) -> Path:
        # DuckDB names a catalogue after its file, and could not tell `payments` from the schema.
        return self.folder / f"{self.database}_db.duckdb"

    @contextmanager
    def locked(self, mirror: AnyMirror) -> Iterator[Table]:
        with duckdb_file.opened(self.path) as connection:
            connection.execute(self.ddl)
            self._require_columns(connection, mirror)
            connection.begin()
            yield Table(mirror, connection.execute, "?")
            connection.commit()

    @contextmanager
    def looking(self, mirror: AnyMirror) -> Iterator[Table]:
        with duckdb_file.opened(self.path, create=False) as connection:
            connection.begin()  # It is never committed, so a table that is created here does not last.
            connection.execute(self.ddl)
            self._require_columns(connection, mirror)
            yield Table(mirror, connection.execute, "?")

    def check(self, mirror: AnyMirror) -> None:
        with self.looking(mirror):
            pass

    def select(self, sql: str) -> tuple[list[str], list[tuple[Any, ...]]]:
        def prepare(connection: DuckDBPyConnection) -> None:
            connection.begin()
            connection.execute(self.ddl)

        with duckdb_reader.reading(self.path, prepare) as reader:
            return reader.use(lambda connection: duckdb_file.select(connection, sql))

    def _require_columns(self, connection: DuckDBPyConnection, mirror: AnyMirror) -> None:
        found = {column[0] for column in connection.execute(f"SELECT * FROM {mirror.table} LIMIT 0").description}
        if lacking := [name for name in mirror.columns if name not in found]:
            cause = f"the embedded table {mirror.table} has no column {', '.join(lacking)}"
            remedy = f"Add it with DuckDB's client, or move {self.path} away, and the next run will fill a new one."
            raise PlatformError(Code.TARGET_TABLE_MISMATCH, cause, remedy)
