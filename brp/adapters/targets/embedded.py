"""The consumers' tables in a DuckDB file, for when no Postgres is set."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from brp.adapters import duckdb_file
from brp.adapters.targets.table import Table
from brp.domain.delivery.mirror import AnyMirror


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
            connection.begin()
            yield Table(mirror, connection.execute, "?")
            connection.commit()

    def check(self, mirror: AnyMirror) -> None:
        self.select(f"SELECT {', '.join(mirror.columns)} FROM {mirror.table} LIMIT 0")

    def select(self, sql: str) -> tuple[list[str], list[tuple[Any, ...]]]:
        with duckdb_file.opened(self.path, create=False) as connection:
            connection.begin()
            connection.execute(self.ddl)
            return duckdb_file.select(connection, sql)
