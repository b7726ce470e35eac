"""The tasks that take rates from the warehouse to the consumers."""

from prefect import task

import expectations
from brp.delivery import write_back
from brp.delivery.mirror import Dates, R
from brp.delivery.write_back import Route, WriteBack
from brp.outbox.messages import Emission
from tasks.retries import RETRIED


@task(**RETRIED)
def find_dates(route: Route[R]) -> Dates:
    """Find the dates on which a table of history differs from its view."""
    return write_back.dates_to_compare(route)


@task(**RETRIED)
def read_served(route: Route[R], dates: Dates) -> list[R]:
    """Read the rows that the consumer should have, from a view that is up to date."""
    return write_back.read_served(route.warehouse, route.mirror, dates)


@task(**RETRIED)
def validate_served(route: Route[R], rows: list[R]) -> None:
    """Gate the rows with Great Expectations before they are delivered."""
    expectations.check_view(route.mirror, rows, route.context())


@task(**RETRIED)
def upsert(route: Route[R], validated: list[R], dates: Dates) -> WriteBack:
    """Write the differences to the consumer's table in one transaction, and queue their events."""
    return write_back.upsert(route, validated, dates, expectations.check_view)


@task(**RETRIED)
def emit(route: Route[R], written: WriteBack | None) -> Emission:
    """Send the committed events that are waiting, oldest first."""
    return write_back.emit(route, written)
