"""The DuckDB warehouse."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from blocks import duckdb_file
from blocks.warehouse.schema import migrate
from blocks.warehouse.session import Session


@dataclass(frozen=True)
class Warehouse:
    """Open only for the length of a session, so that other processes get their turn."""

    path: Path

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """Commits if the block ends well, and otherwise leaves no trace."""
        with duckdb_file.opened(self.path) as connection:
            migrate(connection)
            connection.begin()
            yield Session(connection)
            connection.commit()

    @contextmanager
    def reading(self) -> Iterator[Session]:
        """Never commits."""
        with duckdb_file.opened(self.path, create=False) as connection:
            migrate(connection)
            connection.begin()
            yield Session(connection)

    def lock(self, name: str) -> AbstractContextManager[None]:
        """One holder at a time, across sessions."""
        return duckdb_file.turn(self.path.with_name(name))
