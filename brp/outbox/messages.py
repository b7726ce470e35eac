"""Keeps each event and alert in the warehouse until it has been delivered, and records each alert once."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from hashlib import sha256
from typing import Literal

from brp.core.text import as_text, counted
from brp.outbox.alerts import Alert, Condition, Message
from brp.outbox.recipients import Recipient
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
    sender: str | None = None,
) -> Emission:
    """Publish the messages that wait for this destination, oldest first, and mark each one delivered.

    One run at a time does so, under a lock that is named for the `sender`, or else for the kind. It is taken only if
    a message waits, which `is_due` may say beforehand.
    """

    def read_waiting() -> tuple[list[Message], list[Message]]:
        with warehouse.reading() as session:
            rows = session.rows(query("outbox.undelivered"), channel=channel)
        found = [Message(**row | {"detail": json.loads(row["detail"])}) for row in rows if kind in (None, row["kind"])]
        return found, [message for message in found if message.destination == destination]

    waiting, due = ([], []) if is_due else read_waiting()
    if due or is_due:
        with warehouse.lock(f"{sender or kind}-sender"):
            waiting, due = read_waiting()
            for message in due:
                publish(message)
                with warehouse.writing_to_outbox() as session:
                    mark(session, [message.idempotency_key], "delivered", clock())
    stranded = [message.destination or "" for message in waiting if message.destination != destination]
    return Emission(f"{kind} {channel}" if kind else channel, destination, sent=len(due), stranded=stranded)


def as_message(alert: Alert, now: datetime) -> Message:
    detail = {"message": alert.message, "raised_at": as_text(now), **({"page": alert.page} if alert.page else {})}
    return Message(_start_of_key(alert), None, alert.kind, detail)


def record_alert(session: Session, news: Alert | Condition, destinations: Sequence[str], now: datetime) -> bool:
    """Put an alert in the outbox unless it is a repeat, and say whether it was new.

    It has a row for each destination, so that each is delivered by itself. The rows share one number.
    """
    messages = new_alerts(session, [news], now)
    if not messages:
        return False
    (message,), seq = messages, session.next("outbox", "message_seq")
    key = message.idempotency_key
    rows = [replace(message, destination=next(iter(destinations), None))]
    rows += [replace(message, idempotency_key=f"{key} to {each}", destination=each) for each in destinations[1:]]
    for row in rows:
        record_message(session, "alert", row, now, seq)
    mark(session, [row.idempotency_key for row in rows], "committed", now)
    return True


def new_alerts(session: Session, news: Sequence[Alert | Condition], now: datetime) -> list[Message]:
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
            messages += [] if any(row["idempotency_key"] == start for row in its) else [as_message(each, now)]
        elif each.state != (json.loads(its[-1]["detail"])["state"] if its else None):
            detail = {"message": each.message, "raised_at": as_text(now), "state": each.state}
            messages.append(Message(f"{start}{len(its) + 1}:{as_text(now)}", None, each.kind, detail))
    return messages


def _start_of_key(news: Alert | Condition) -> str:
    return f"{news.kind}:{news.incident}" if isinstance(news, Alert) else f"{news.subject}#"


def raise_alerts(
    warehouse: Warehouse, news: Sequence[Alert | Condition], destinations: Sequence[str], now: datetime
) -> list[Alert | Condition]:
    """Record the alerts that are new, and give those. If all are repeats, no other writer is waited for."""
    with warehouse.reading() as session:
        if not new_alerts(session, news, now):
            return []
    with warehouse.writing() as session:
        return [item for item in news if record_alert(session, item, destinations, now)]


def send_alerts(warehouse: Warehouse, recipient: Recipient, clock: Clock) -> Emission:
    """Send one recipient the alerts that wait for it. Each has its own lock, so one that is down delays no other."""
    lock = f"alert-{sha256(recipient.destination.encode()).hexdigest()[:8]}"
    return send(warehouse, "alert", None, recipient.destination, recipient.send, clock, sender=lock)


def waiting_alerts(warehouse: Warehouse) -> list[str]:
    """List the destination of each alert that has not been delivered."""
    with warehouse.reading() as session:
        return [row["destination"] for row in session.rows(query("outbox.undelivered"), channel="alert")]


def hand_over(warehouse: Warehouse, gone: Sequence[str], destinations: Sequence[str], now: datetime) -> None:
    """Pass the alerts that wait for destinations which are no longer set to each one that has not had them."""
    with warehouse.writing() as session:
        for row in session.rows(query("outbox.undelivered"), channel="alert"):
            if row["destination"] not in gone:
                continue
            key, detail = row["idempotency_key"], json.loads(row["detail"])
            copies = session.rows(query("outbox.copies_of_alert"), key=key)
            for destination in sorted(set(destinations) - {copy["destination"] for copy in copies}):
                message = Message(f"{key} to {destination}", destination, row["kind"], detail)
                record_message(session, "alert", message, now, copies[0]["message_seq"])
                mark(session, [message.idempotency_key], "committed", now)
            mark(session, [key], "abandoned", now)


def describe_emission(emission: Emission) -> list[str]:
    lines = [f"Sent {counted(emission.sent, emission.noun)} to {emission.destination}"] if emission.sent else []
    for destination, count in Counter(emission.stranded).items():
        lines.append(f"Still waiting for {destination}, which this run does not use: {counted(count, emission.noun)}")
    return lines
