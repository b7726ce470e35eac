"""From the warehouse to the consumers."""

from prefect import task

import expectations
from brp.adapters.outlets import Outlet
from brp.adapters.warehouse.database import Warehouse
from brp.domain.datasets.dataset import Context
from brp.domain.delivery.mirror import AnyMirror, Dates, Mirror, R
from brp.domain.outcomes import Emission, WriteBack
from brp.services import messaging, write_back
from tasks.retries import RETRIED


@task(**RETRIED)
def find_dates(route: write_back.Route[R]) -> Dates:
    """Find the dates on which a table of history differs from its view."""
    return write_back.dates_to_compare(route)


@task(**RETRIED)
def read_served(warehouse: Warehouse, mirror: Mirror[R], dates: Dates = None) -> list[R]:
    """Read the rows that the consumer should have, from a view that is up to date."""
    return write_back.refresh_and_read(warehouse, mirror, dates)


@task(**RETRIED)
def validate_served(mirror: Mirror[R], rows: list[R], context: Context) -> None:
    """Gate the rows with Great Expectations before they are delivered."""
    expectations.check_view(mirror, rows, context)


@task(**RETRIED)
def upsert(route: write_back.Route[R], validated: list[R], dates: Dates = None) -> WriteBack:
    """Write the differences to the consumer's table in one transaction, and queue their events."""

    def gate(rows: list[R]) -> None:
        expectations.check_view(route.mirror, rows, route.context())

    return write_back.write_back(route, validated, dates, gate)


@task(**RETRIED)
def emit(
    warehouse: Warehouse, mirror: AnyMirror, bus: Outlet, clock: messaging.Clock, written: WriteBack | None
) -> Emission:
    """Send the committed events that are waiting, oldest first."""
    return messaging.send_events(warehouse, mirror, bus, clock, written)
