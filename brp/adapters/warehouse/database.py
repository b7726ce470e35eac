"""What the rest of the platform asks of a warehouse. `on_duckdb` and `brp.adapters.snowflake` provide it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from brp.adapters.warehouse.session import Session


@dataclass(frozen=True)
class Upgrade:
    """An upgrade is the plan that would bring a warehouse up to this release. `apply` carries it out."""

    description: str
    apply: Callable[[], None]
    statements: tuple[str, ...] = ()


class Warehouse(Protocol):
    @property
    def is_embedded(self) -> bool:
        """Say whether the warehouse is a local file."""

    def identity(self) -> str:
        """Name whoever is running this process. No option or variable can supply the name."""

    def for_customer_data(self) -> "Warehouse":
        """Give the same warehouse under the role that may see customer data."""

    def plan_upgrade(self) -> Upgrade:
        """Work out what `brp deploy` should do to the warehouse, changing nothing."""

    def writing(self) -> AbstractContextManager[Session]:
        """Wait for any other writer, and open a session. Commit it, or roll it back if the block raises."""

    def writing_to_outbox(self) -> AbstractContextManager[Session]:
        """Open a session that only adds to the outbox, for a caller that holds the lock of a target or a sender.

        That lock is all the order that the outbox needs, so this waits for no turn where the engine allows it.
        """

    def catch_up(self) -> None:
        """Make sure that later sessions see everything that anyone has committed by now."""

    def reading(self) -> AbstractContextManager[Session]:
        """Open a session for reading. It is never committed."""

    def rehearsing(self) -> AbstractContextManager[Session]:
        """Open a session that may write, and roll it back at the end."""

    def close_moment(self, moment: datetime) -> None:
        """Make sure that no later transaction is stamped at or before this moment, if the moment has passed."""

    def check(self) -> str:
        """Describe the warehouse, or raise if it cannot be used. This changes nothing."""

    def lock(self, name: str) -> AbstractContextManager[object]:
        """Take the named lock, which has one holder at a time across all sessions."""
