"""The record of who changed, proposed and decided what. `brp show changes` lists it."""

from dataclasses import dataclass
from datetime import datetime
from secrets import token_hex
from typing import Literal

from brp.core.errors import Code, PlatformError
from brp.core.text import Row
from brp.warehouse.schema import query
from brp.warehouse.session import Session

PLATFORM = "brp"
"""The platform signs its own decisions with this name."""
Decision = Literal["released", "dismissed", "superseded", "reopened", "approved"]


@dataclass(frozen=True)
class Signature:
    by: str
    reason: str
    at: datetime


def decide(session: Session, id_: str, decision: Decision, signed: Signature) -> int:
    """Record a decision about a hold, an override or a proposal, and give its number."""
    number = session.next("decisions", "decision_seq")
    row = {"decision_seq": number, "subject_id": id_, "decision": decision}
    session.append("decisions", [row | {"reason": signed.reason, "decided_by": signed.by, "written_at": signed.at}])
    return number


def record_change(
    session: Session,
    kind: str,
    subject: str,
    summary: str,
    signed: Signature,
    *,
    is_applied: bool,
    id_: str | None = None,
) -> str:
    """Record a change that one person has made, or else has proposed, and give its id."""
    row = {
        "change_id": id_ or token_hex(4),
        "kind": kind,
        "subject": subject,
        "summary": summary,
        "is_applied": is_applied,
        "after_decision_seq": 0 if is_applied else session.next("decisions", "decision_seq") - 1,
    }
    session.append("changes", [row | {"reason": signed.reason, "proposed_by": signed.by, "written_at": signed.at}])
    return str(row["change_id"])


def waiting_proposals(session: Session) -> list[Row]:
    """List the changes that wait for approval, oldest first."""
    return session.rows(query("changes.waiting"))


def find_change(session: Session, id_: str) -> Row | None:
    return next(iter(session.rows(query("changes.one"), id=id_)), None)


def permits(session: Session, kind: str, name: str) -> list[Row]:
    """List the permits of one kind for a write-back or a backup, whatever became of them, oldest first."""
    return session.rows(query("changes.permits"), kind=kind, name=name)


def require_status(what: str, row: Row, *statuses: str) -> Row:
    """Give a hold, an override or a proposal, or raise if it has been decided in a way that rules this out."""
    if row["status"] not in statuses:
        raise PlatformError(Code.ALREADY_DECIDED, f"{what} {row['id']} is {row['status']}")
    return row


def awaiting_approval(id_: str) -> str:
    return f'It takes effect when someone else runs: brp approve {id_} --reason "..."'
