"""What the rest of the platform asks of a warehouse. `on_duckdb` and `brp.adapters.snowflake` provide it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from brp.adapters.warehouse.session import Session


@dataclass(frozen=True)
class Upgrade:
    """What would bring a warehouse up to this release."""

    description: str
    apply: Callable[[], None]
    statements: tuple[str, ...] = ()


class Warehouse(Protocol):
    @property
    def is_embedded(self) -> bool:
        """Say whether it is a file on this machine."""

    def identity(self) -> str:
        """Name whoever is running this process. No option or variable can say."""

    def for_customer_data(self) -> "Warehouse":
        """Give the same warehouse under the role that may see customer data."""

    def plan_upgrade(self) -> Upgrade:
        """Work out what `brp deploy` should do to it, changing nothing."""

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
