"""Announces each result as an event, and finds the days on which too few results were automatic."""

from collections.abc import Callable
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from brp.adapters.outlets import Outlet
from brp.adapters.warehouse import outbox
from brp.adapters.warehouse.database import Warehouse
from brp.adapters.warehouse.session import Session
from brp.adapters.warehouse.statements import query
from brp.categorisation import events
from brp.categorisation.categories import AUTOMATIC
from brp.categorisation.postings import ZONE
from brp.domain.alerts import Alert, categorisation_drift
from brp.domain.delivery.mirror import Message

_RESULTS_PER_MESSAGE = 500


def queue_events(session: Session, result_seqs: range, destination: str | None, now: datetime) -> None:
    """Put the events of some results in the outbox.

    Other roles can read the outbox, so a message holds only a range of result numbers and no customer data.
    """
    for first in result_seqs[::_RESULTS_PER_MESSAGE] if destination else ():
        detail = {"first_result_seq": first, "last_result_seq": min(first + _RESULTS_PER_MESSAGE, result_seqs.stop) - 1}
        message = Message(f"categorised:{first}", destination, events.DETAIL_TYPE, detail)
        outbox.record_message(session, "event", message, now)
        outbox.mark(session, [message.idempotency_key], "committed", now)


def announce(warehouse: Warehouse, bus: Outlet, clock: Callable[[], datetime]) -> int:
    """Send the events that are waiting, oldest first, and return how many were sent."""
    sent = 0

    def publish(message: Message) -> None:
        from brp.adapters import eventbridge  # Slow to import.

        nonlocal sent
        with warehouse.reading() as session:
            rows = session.rows(query("customers.results_between"), destination=message.destination, **message.detail)
        eventbridge.publish(bus, events.SOURCE, events.DETAIL_TYPE, list(map(events.event, rows)))
        sent += len(rows)

    if bus.name:
        outbox.send(warehouse, "event", events.DETAIL_TYPE, bus.destination, publish, clock)
    return sent


def find_drift(warehouse: Warehouse, now: datetime) -> list[Alert]:
    """Return alerts if too small a share of yesterday's transactions was categorised automatically."""
    yesterday = now.astimezone(ZoneInfo(ZONE)).date() - timedelta(days=1)
    with warehouse.reading() as session:
        days = session.rows(query("customers.metrics"), day=yesterday)
    return [categorisation_drift(day) for day in days if day["auto_count"] < AUTOMATIC * day["total_transactions"]]
