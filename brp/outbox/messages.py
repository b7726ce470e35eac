"""Keeps each event and alert in the warehouse until it has been delivered, and records each alert once."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from brp.core.text import as_text, counted
from brp.outbox.alerts import Alert, Condition, Message
from brp.outbox.publishers import Publisher, publish_alert
from brp.warehouse.schema import query
from brp.warehouse.session import Session, Warehouse

Channel = Literal["event", "alert"]
Mark = Literal["committed", "abandoned", "delivered"]

Clock = Callable[[], datetime]


@dataclass(frozen=True)
class Emission:
    """An emission records how many events or alerts were sent, and where."""

    noun: str
    destination: str | None
    sent: int
    stranded: list[str]
    """This lists the destination of each message that still waits because it is addressed somewhere else."""


def record_message(session: Session, channel: Channel, message: Message, now: datetime, seq: int | None = None) -> None:
    """Add a message to the outbox. It is not sent until it is marked committed."""
    row = vars(message) | {"channel": channel, "detail": json.dumps(message.detail), "written_at": now}
    session.append("outbox", [row | {"message_seq": seq or session.next("outbox", "message_seq")}])


def mark(session: Session, keys: Iterable[str], state: Mark, now: datetime) -> None:
    session.append("outbox_marks", [{"idempotency_key": key, "mark": state, "written_at": now} for key in keys])


def send(
    warehouse: Warehouse,
    channel: Channel,
    kind: str | None,
    destination: str | None,
    publish: Callable[[Message], None],
    clock: Callable[[], datetime],
    is_due: bool = False,
) -> Emission:
    """Publish the messages that wait for this destination, oldest first, and mark each one delivered.

    A lock lets only one sender work at a time. It is taken only if a message waits, which `is_due` may say beforehand.
    """

    def read_waiting() -> tuple[list[Message], list[Message]]:
        with warehouse.reading() as session:
            rows = session.rows(query("outbox.undelivered"), channel=channel)
        found = [Message(**row | {"detail": json.loads(row["detail"])}) for row in rows if kind in (None, row["kind"])]
        return found, [message for message in found if message.destination == destination]

    waiting, due = ([], []) if is_due else read_waiting()
    if due or is_due:
        with warehouse.lock(f"{kind or channel}-sender"):
            waiting, due = read_waiting()
            for message in due:
                publish(message)
                with warehouse.writing_to_outbox() as session:
                    mark(session, [message.idempotency_key], "delivered", clock())
    stranded = [message.destination or "" for message in waiting if message.destination != destination]
    return Emission(f"{kind} {channel}" if kind else channel, destination, sent=len(due), stranded=stranded)


def as_message(alert: Alert, destination: str | None, now: datetime) -> Message:
    detail = {"message": alert.message, "raised_at": as_text(now)}
    return Message(_start_of_key(alert), destination, alert.kind, detail)


def record_alert(session: Session, news: Alert | Condition, destination: str | None, now: datetime) -> bool:
    """Put an alert in the outbox unless it is a repeat, and say whether it was new."""
    messages = new_alerts(session, [news], destination, now)
    if not messages:
        return False
    (message,) = messages
    record_message(session, "alert", message, now)
    mark(session, [message.idempotency_key], "committed", now)
    return True


def new_alerts(
    session: Session, news: Sequence[Alert | Condition], destination: str | None, now: datetime
) -> list[Message]:
    """Give the messages for the alerts that are not repeats.

    An `Alert` is new once for each incident. A `Condition` is new whenever its state changes.
    """
    if not news:
        return []
    starts = {f"start{number}": _start_of_key(each) for number, each in enumerate(news)}
    matches = " OR ".join(f"POSITION(${name} IN idempotency_key) = 1" for name in starts)
    earlier = session.rows(query("outbox.alerts_like", matches=matches), **starts)
    messages = []
    for each, start in zip(news, starts.values(), strict=True):
        its = [row for row in earlier if row["idempotency_key"].startswith(start)]
        if isinstance(each, Alert):
            messages += (
                [] if any(row["idempotency_key"] == start for row in its) else [as_message(each, destination, now)]
            )
        elif each.state != (json.loads(its[-1]["detail"])["state"] if its else None):
            detail = {"message": each.message, "raised_at": as_text(now), "state": each.state}
            messages.append(Message(f"{start}{len(its) + 1}:{as_text(now)}", destination, each.kind, detail))
    return messages


def _start_of_key(news: Alert | Condition) -> str:
    return f"{news.kind}:{news.incident}" if isinstance(news, Alert) else f"{news.subject}#"


def raise_alerts(
    warehouse: Warehouse, news: Sequence[Alert | Condition], topic: Publisher, now: datetime
) -> list[Alert | Condition]:
    """Record the alerts that are new, and give those. If all are repeats, no other writer is waited for."""
    with warehouse.reading() as session:
        if not new_alerts(session, news, topic.destination, now):
            return []
    with warehouse.writing() as session:
        return [item for item in news if record_alert(session, item, topic.destination, now)]


def send_alerts(warehouse: Warehouse, topic: Publisher, clock: Clock) -> Emission:
    return send(warehouse, "alert", None, topic.destination, lambda alert: send_alert(topic, alert), clock)


def send_alert(topic: Publisher, alert: Message) -> None:

    publish_alert(topic, alert)


def describe_emission(emission: Emission) -> list[str]:
    lines = [f"Sent {counted(emission.sent, emission.noun)} to {emission.destination}"] if emission.sent else []
    for destination, count in Counter(emission.stranded).items():
        lines.append(f"Still waiting for {destination}, which this run does not use: {counted(count, emission.noun)}")
    return lines
