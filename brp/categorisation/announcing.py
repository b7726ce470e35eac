"""Announces each result as an event, and finds the days on which too few results were automatic."""

from collections.abc import Callable
from datetime import datetime, timedelta
from hashlib import sha256
from uuid import UUID
from zoneinfo import ZoneInfo

from brp.categorisation.categories import AUTOMATIC
from brp.categorisation.postings import ZONE
from brp.core.text import Row, as_text
from brp.outbox import messages
from brp.outbox.alerts import Alert, Message, categorisation_drift
from brp.outbox.publishers import Publisher, publish_events
from brp.warehouse.schema import query
from brp.warehouse.session import Session, Warehouse

SOURCE, DETAIL_TYPE = "bank.risk-platform", "transactions_categorised"
PAYLOAD = (
    *("posting_id", "customer_id", "jurisdiction", "merchant_name", "logo_url", "merchant_location_map_url", "mcc"),
    *("category_l1", "category_l2", "categorisation_confidence", "model_version"),
)
WHICH_AND_WHERE = ("merchant_id", "locality", "latitude", "longitude", "location_precision")
"""An event has these too, but its schema does not require them, since earlier events lack them."""

_RESULTS_PER_MESSAGE = 500


def event(row: Row) -> Row:
    """Build a result's event. Every field comes from the stored row, so a resend is the identical event."""
    key = sha256(f"{row['posting_id']}|{row['model_version']}".encode()).hexdigest()
    envelope = {
        "event_id": str(UUID(key[:32], version=4)),
        "event_time": as_text(row["categorised_at"]),
        "schema_version": "1.0",
    }
    envelope |= {"trace_id": str(UUID(row["trace_id"])), "idempotency_key": key}
    return envelope | {name: None if row[name] is None else as_text(row[name]) for name in (*PAYLOAD, *WHICH_AND_WHERE)}


def queue_events(session: Session, result_seqs: range, destination: str | None, now: datetime) -> None:
    """Put the events of some results in the outbox.

    Other roles can read the outbox, so a message holds only a range of result numbers and no customer data.
    """
    for first in result_seqs[::_RESULTS_PER_MESSAGE] if destination else ():
        detail = {"first_result_seq": first, "last_result_seq": min(first + _RESULTS_PER_MESSAGE, result_seqs.stop) - 1}
        message = Message(f"categorised:{first}", destination, DETAIL_TYPE, detail)
        messages.record_message(session, "event", message, now)
        messages.mark(session, [message.idempotency_key], "committed", now)


def announce(warehouse: Warehouse, bus: Publisher, clock: Callable[[], datetime]) -> int:
    """Send the events that are waiting, oldest first, and return how many were sent."""
    sent = 0

    def publish(message: Message) -> None:

        nonlocal sent
        with warehouse.reading() as session:
            rows = session.rows(query("customers.results_between"), destination=message.destination, **message.detail)
        publish_events(bus, SOURCE, DETAIL_TYPE, list(map(event, rows)))
        sent += len(rows)

    if bus.name:
        messages.send(warehouse, "event", DETAIL_TYPE, bus.destination, publish, clock)
    return sent


def find_drift(warehouse: Warehouse, now: datetime) -> list[Alert]:
    """Return alerts if too small a share of yesterday's transactions was categorised automatically."""
    yesterday = now.astimezone(ZoneInfo(ZONE)).date() - timedelta(days=1)
    with warehouse.reading() as session:
        days = session.rows(query("customers.metrics"), day=yesterday)
    return [categorisation_drift(day) for day in days if day["auto_count"] < AUTOMATIC * day["total_transactions"]]
