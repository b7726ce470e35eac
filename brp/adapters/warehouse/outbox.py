"""The outbox, which tracks each write-back's change and each message from its planning to its delivery."""

import json
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any, Literal

from brp.adapters.warehouse.database import Warehouse
from brp.adapters.warehouse.session import Session
from brp.adapters.warehouse.statements import query
from brp.domain.delivery.evidence import Evidence
from brp.domain.delivery.mirror import AnyMirror, Change, Message
from brp.domain.outcomes import Emission

Channel = Literal["event", "alert"]
Mark = Literal["committed", "abandoned", "delivered"]


def record_change(
    session: Session, mirror: AnyMirror, target: str, change: Change[Any], evidence: Evidence, now: datetime
) -> None:
    row = {
        "refresh_id": change.refresh_id,
        "data_type": mirror.dataset,
        "target": target,
        "target_table": mirror.table,
        "provider_id": change.provider_id,
        "valid_at": change.valid_at,
        "row_count": len(change.upserts),
        "witness": json.dumps(evidence),
        "written_at": now,
    }
    session.append("writebacks", [row])


def record_message(session: Session, channel: Channel, message: Message, now: datetime) -> None:
    """Add a message to the outbox. It is not sent until it is marked committed."""
    row = vars(message) | {"channel": channel, "detail": json.dumps(message.detail), "written_at": now}
    session.append("outbox", [row | {"message_seq": session.next("outbox", "message_seq")}])


def mark(session: Session, keys: Iterable[str], state: Mark, now: datetime) -> None:
    session.append("outbox_marks", [{"idempotency_key": key, "mark": state, "written_at": now} for key in keys])


def unsettled(session: Session, mirror: AnyMirror, target: str) -> dict[str, Evidence]:
    """Find the changes that are not known to have committed or failed. Give their evidence by `refresh_id`."""
    rows = session.rows(query("outbox.unsettled"), target=target, target_table=mirror.table)
    return {row["refresh_id"]: json.loads(row["witness"]) for row in rows}


def issued_here(session: Session, refresh_ids: Iterable[str]) -> set[str]:
    """Pick out the refresh ids that this warehouse issued."""
    rows = session.rows(query("outbox.known_refresh_ids"), refresh_ids=" ".join(set(refresh_ids)))
    return {row["refresh_id"] for row in rows}


def send(
    warehouse: Warehouse,
    channel: Channel,
    kind: str | None,
    destination: str | None,
    publish: Callable[[Message], None],
    clock: Callable[[], datetime],
) -> Emission:
    """Publish the messages that wait for this destination, oldest first, and mark each one delivered.

    A lock lets only one sender work at a time.
    """

    def read_waiting() -> tuple[list[Message], list[Message]]:
        with warehouse.reading() as session:
            rows = session.rows(query("outbox.undelivered"), channel=channel)
        found = [Message(**row | {"detail": json.loads(row["detail"])}) for row in rows if kind in (None, row["kind"])]
        return found, [message for message in found if message.destination == destination]

    waiting, due = read_waiting()
    if due:
        with warehouse.lock(f"{kind or channel}-sender"):
            waiting, due = read_waiting()
            for message in due:
                publish(message)
                with warehouse.writing() as session:
                    mark(session, [message.idempotency_key], "delivered", clock())
    stranded = [message.destination or "" for message in waiting if message.destination != destination]
    return Emission(f"{kind} {channel}" if kind else channel, destination, sent=len(due), stranded=stranded)
