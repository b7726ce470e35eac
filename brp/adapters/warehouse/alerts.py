"""Puts alerts in the outbox, each once."""

import json
from collections.abc import Sequence
from datetime import datetime

from brp.adapters.warehouse import outbox
from brp.adapters.warehouse.session import Session
from brp.adapters.warehouse.statements import query
from brp.domain.alerts import Alert, Condition
from brp.domain.delivery.mirror import Message
from brp.domain.rows import as_text


def as_message(alert: Alert, destination: str | None, now: datetime) -> Message:
    detail = {"message": alert.message, "raised_at": as_text(now)}
    return Message(_start_of_key(alert), destination, alert.kind, detail)


def record(session: Session, news: Alert | Condition, destination: str | None, now: datetime) -> bool:
    """Put an alert in the outbox unless it is a repeat, and say whether it was new."""
    messages = those_new(session, [news], destination, now)
    if not messages:
        return False
    (message,) = messages
    outbox.record_message(session, "alert", message, now)
    outbox.mark(session, [message.idempotency_key], "committed", now)
    return True


def those_new(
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
