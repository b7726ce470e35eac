"""Puts alerts in the outbox, each once."""

import json
from datetime import datetime

from brp.adapters.warehouse import outbox
from brp.adapters.warehouse.session import Session
from brp.adapters.warehouse.statements import query
from brp.domain.alerts import Alert, Condition
from brp.domain.delivery.mirror import Message
from brp.domain.rows import as_text


def as_message(alert: Alert, destination: str | None, now: datetime) -> Message:
    detail = {"message": alert.message, "raised_at": as_text(now)}
    return Message(f"{alert.kind}:{alert.incident}", destination, alert.kind, detail)


def record(session: Session, news: Alert | Condition, destination: str | None, now: datetime) -> bool:
    """Put an alert in the outbox unless it is a repeat, and say whether it was new.

    An `Alert` is recorded once for each incident. A `Condition` is recorded whenever its state changes.
    """
    if isinstance(news, Alert):
        message = as_message(news, destination, now)
        if session.value(query("outbox.has_key"), key=message.idempotency_key):
            return False
    else:
        earlier = session.rows(query("outbox.about"), prefix=f"{news.subject}#")
        if news.state == (json.loads(earlier[-1]["detail"])["state"] if earlier else None):
            return False
        detail = {"message": news.message, "raised_at": as_text(now), "state": news.state}
        message = Message(f"{news.subject}#{len(earlier) + 1}:{as_text(now)}", destination, news.kind, detail)
    outbox.record_message(session, "alert", message, now)
    outbox.mark(session, [message.idempotency_key], "committed", now)
    return True
