"""What the rest of the platform asks of a warehouse. `on_duckdb` and `blocks.snowflake` provide it."""

from contextlib import AbstractContextManager
from datetime import datetime
from typing import Protocol

from blocks.warehouse.session import Session


class Warehouse(Protocol):
    def writing(self) -> AbstractContextManager[Session]:
        """Waits for any other writer. Commits if the block ends well, and otherwise leaves no trace."""

    def reading(self) -> AbstractContextManager[Session]:
        """Never commits."""

    def close_moment(self, moment: datetime) -> None:
        """Make sure that no later transaction is stamped at or before a moment that has come."""

    def check(self) -> str:
        """Raise if it cannot be used, and otherwise describe it. Changes nothing."""

    def lock(self, name: str) -> AbstractContextManager[object]:
        """One holder at a time, across sessions."""
