"""Raising alerts, and sending them."""

from collections.abc import Sequence
from functools import partial

from blocks import signals
from blocks.platform import Platform
from blocks.warehouse import alerts, outbox
from domain.alerts import Alert, Condition
from domain.delivery.mirror import Message
from domain.outcomes import Emission
from tasks.step import step


@step
def raise_alerts(platform: Platform, news: Sequence[Alert | Condition], *, wake_sender: bool = True) -> list[str]:
    """Record those that are new, and return their messages."""
    destination = platform.destination("alert_topic_arn")
    with platform.warehouse.writing() as session:
        raised = [item for item in news if alerts.record(session, item, destination, platform.now())]
    if raised and wake_sender:
        signals.signal(signals.ALERT_RAISED, platform.settings.env, "alerts")
    return [f"Alert {item.kind}: {item.message}" for item in raised]


@step
def send_pending(platform: Platform) -> Emission:
    """Publish the alerts that are waiting, oldest first."""
    destination = platform.destination("alert_topic_arn")
    return outbox.send(platform.warehouse, "alert", None, destination, partial(_send, platform), platform.now)


@step
def send_directly(platform: Platform, alert: Message) -> None:
    """Publish one alert without the outbox."""
    _send(platform, alert)


def _send(platform: Platform, alert: Message) -> None:
    from blocks import sns  # Slow to import.

    topic = platform.outlet("alert_topic_arn")
    assert topic
    sns.publish(platform.settings, topic, alert)
