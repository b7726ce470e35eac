"""Raises alerts, and sends the alerts and the events that wait in the outbox."""

from collections.abc import Callable, Sequence
from datetime import datetime

from brp.adapters.outlets import Outlet
from brp.adapters.warehouse import alerts, outbox
from brp.adapters.warehouse.database import Warehouse
from brp.domain.alerts import Alert, Condition
from brp.domain.delivery.mirror import AnyMirror, Message
from brp.domain.outcomes import Emission, WriteBack

Clock = Callable[[], datetime]


def raise_alerts(
    warehouse: Warehouse, news: Sequence[Alert | Condition], topic: Outlet, now: datetime
) -> list[Alert | Condition]:
    """Record the alerts that are new, and give those. If all are repeats, no other writer is waited for."""
    with warehouse.reading() as session:
        if not alerts.those_new(session, news, topic.destination, now):
            return []
    with warehouse.writing() as session:
        return [item for item in news if alerts.record(session, item, topic.destination, now)]


def send_alerts(warehouse: Warehouse, topic: Outlet, clock: Clock) -> Emission:
    return outbox.send(warehouse, "alert", None, topic.destination, lambda alert: send_alert(topic, alert), clock)


def send_alert(topic: Outlet, alert: Message) -> None:
    from brp.adapters import sns  # Slow to import.

    sns.publish(topic, alert)


def send_events(
    warehouse: Warehouse, mirror: AnyMirror, bus: Outlet, clock: Clock, written: WriteBack | None = None
) -> Emission:
    """Send a write-back's events. What has just been `written` may say already whether any is waiting."""
    if written and written.is_idle:
        return Emission(f"{mirror.detail_type} event", bus.destination, sent=0, stranded=[])

    def publish(event: Message) -> None:
        from brp.adapters import eventbridge  # Slow to import.

        eventbridge.publish(bus, mirror.event_source, event.kind, [event.detail])

    is_due = bool(written and (written.written or written.removed) and bus.destination)
    return outbox.send(warehouse, "event", mirror.detail_type, bus.destination, publish, clock, is_due)
