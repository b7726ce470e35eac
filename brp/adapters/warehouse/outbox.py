"""The outbox, which tracks each write-back's change and each message from its planning to its delivery."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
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
_PROGRESS = ("load_seq", "decision_seq", "order_seq", "retractions")


@dataclass(frozen=True)
class Unfinished:
    """This is what earlier runs of a write-back have left to do."""

    in_doubt: dict[str, Evidence]
    """These changes are not known to have committed or failed. Their evidence is given by `refresh_id`."""
    has_events: bool
    next_seq: int
    """This numbers its next event. Messages of other kinds may share the number."""
    progress: dict[str, int] = field(default_factory=dict)
    """This says how far the loads and the decisions had come. A change records it, to tell what came later."""


def record_change(
    session: Session, mirror: AnyMirror, target: str, change: Change[Any], witness: Mapping[str, object], now: datetime
) -> None:
    row = {
        "refresh_id": change.refresh_id,
        "data_type": mirror.dataset,
        "target": target,
        "target_table": mirror.table,
        "provider_id": change.provider_id,
        "valid_at": change.valid_at,
        "row_count": len(change.upserts),
        "witness": json.dumps(witness),
        "written_at": now,
    }
    session.append("writebacks", [row])


def record_message(session: Session, channel: Channel, message: Message, now: datetime, seq: int | None = None) -> None:
    """Add a message to the outbox. It is not sent until it is marked committed."""
    row = vars(message) | {"channel": channel, "detail": json.dumps(message.detail), "written_at": now}
    session.append("outbox", [row | {"message_seq": seq or session.next("outbox", "message_seq")}])


def mark(session: Session, keys: Iterable[str], state: Mark, now: datetime) -> None:
    session.append("outbox_marks", [{"idempotency_key": key, "mark": state, "written_at": now} for key in keys])


def unfinished(session: Session, mirror: AnyMirror, target: str) -> Unfinished:
    rows = session.rows(query("outbox.unfinished"), kind=mirror.detail_type, target=target, target_table=mirror.table)
    in_doubt = {row["refresh_id"]: json.loads(row["witness"]) for row in rows if row["is_in_doubt"]}
    has_events = any(row["is_in_doubt"] is False for row in rows)
    return Unfinished(in_doubt, has_events, rows[0]["last_seq"] + 1, {name: rows[0][name] for name in _PROGRESS})


def first_unwritten_change(session: Session, mirror: AnyMirror, target: str, recently: datetime) -> datetime | None:
    """Say when the view may first have changed since the table's last change.

    A decision may be about any dataset, so it counts only if it was made `recently` or later.
    """
    last = session.rows(query("outbox.last_witness"), target=target, target_table=mirror.table)
    progress = json.loads(last[0]["witness"]).get("progress") if last else None
    values = dict.fromkeys(_PROGRESS, 0) | (progress or {})
    first: datetime | None = session.value(
        query("outbox.first_change_since"), dataset=mirror.dataset, recently=recently, **values
    )
    return first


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
