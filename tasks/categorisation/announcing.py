"""What others are told: each result, and a day on which too few were automatic."""

from datetime import timedelta
from zoneinfo import ZoneInfo

from blocks.platform import Platform
from blocks.warehouse.statements import query
from domain.alerts import Alert, categorisation_drift
from domain.categorisation import events
from domain.categorisation.categories import AUTOMATIC
from domain.categorisation.postings import ZONE

_EVENTS_PER_MARK = 500


def announce(platform: Platform) -> int:
    """Send some of the events that are waiting, oldest first, and say how many."""
    if not (bus := platform.outlet("event_bus")):
        return 0
    from blocks import eventbridge  # Slow to import.

    destination = platform.destination("event_bus")
    with platform.warehouse.reading() as session:
        rows = session.rows(query("customers.undelivered", most=str(_EVENTS_PER_MARK)), destination=destination)
    if rows:
        eventbridge.publish(platform.settings, bus, events.SOURCE, events.DETAIL_TYPE, list(map(events.event, rows)))
        with platform.warehouse.writing() as session:
            mark = {"destination": destination, "result_seq": rows[-1]["result_seq"], "written_at": platform.now()}
            session.append("risk_customer.deliveries", [mark])
    return len(rows)


def drift(platform: Platform) -> list[Alert]:
    yesterday = platform.now().astimezone(ZoneInfo(ZONE)).date() - timedelta(days=1)
    with platform.warehouse.reading() as session:
        days = session.rows(query("customers.metrics"), day=yesterday)
    return [categorisation_drift(day) for day in days if day["auto_count"] < AUTOMATIC * day["total_transactions"]]
