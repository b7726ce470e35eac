"""Raising alerts, and sending them."""

from collections.abc import Sequence
from datetime import datetime

from prefect import task

from brp.adapters.outlets import Outlet
from brp.adapters.warehouse.database import Warehouse
from brp.domain.alerts import Alert, Condition
from brp.domain.delivery.mirror import Message
from brp.domain.outcomes import Emission
from brp.services import messaging
from tasks.prefect_events import wake_alert_sender
from tasks.retries import RETRIED


@task(**RETRIED)
def raise_alerts(
    warehouse: Warehouse, news: Sequence[Alert | Condition], topic: Outlet, now: datetime, wake_sender: bool = True
) -> list[Alert | Condition]:
    """Record the alerts that are new, and give those."""
    raised = messaging.raise_alerts(warehouse, news, topic, now)
    if raised and wake_sender:
        wake_alert_sender()
    return raised


@task(**RETRIED)
def send_pending(warehouse: Warehouse, topic: Outlet, clock: messaging.Clock) -> Emission:
    """Publish the alerts that are waiting, oldest first."""
    return messaging.send_alerts(warehouse, topic, clock)


@task(**RETRIED)
def send_directly(topic: Outlet, alert: Message) -> None:
    """Publish one alert without the outbox."""
    messaging.send_alert(topic, alert)
