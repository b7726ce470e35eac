"""The record of who changed, proposed and decided what. `brp show changes` lists it."""

from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from secrets import token_hex
from typing import Literal

from brp.core.errors import Code, PlatformError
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


@dataclass(frozen=True)
class RecordedChange:
    """This is a row of `market.v_changes`. While its status is `waiting`, it is a proposal."""

    id: str
    kind: str
    subject: str
    summary: str
    status: str
    reason: str
    proposed_by: str
    proposed_at: datetime
    approved_by: str | None = None
    decided_by: str | None = None
    decided_at: datetime | None = None
    decision_reason: str | None = None

    @property
    def subject_ids(self) -> set[str]:
        """These are the ids that the subject has, such as those of the holds to be released."""
        return set(self.subject.split())


@dataclass(frozen=True)
class Hold:
    """This is a row of `market.v_holds`."""

    id: str
    dataset: str
    provider_id: str
    series: str
    rate_date: date
    valid_at: datetime
    held_value: Decimal
    accepted_value: Decimal | None
    cause: str
    reason: str
    rows_held: int
    status: str
    held_at: datetime
    run_id: str
    source_version: str
    decided_by: str | None
    decided_at: datetime | None
    decision_reason: str | None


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


def waiting_proposals(session: Session) -> list[RecordedChange]:
    """List the changes that wait for approval, oldest first."""
    return [RecordedChange(**row) for row in session.rows(query("changes.waiting"))]


def find_change(session: Session, id_: str) -> RecordedChange | None:
    return next((RecordedChange(**row) for row in session.rows(query("changes.one"), id=id_)), None)


def permits(session: Session, kind: str, name: str) -> list[RecordedChange]:
    """List the permits of one kind for a write-back or a backup, whatever became of them, oldest first."""
    return [RecordedChange(**row) for row in session.rows(query("changes.permits"), kind=kind, name=name)]


def require_status(what: str, id_: str, status: str, *allowed: str) -> None:
    """Raise if a hold, an override or a proposal has been decided in a way that rules something out."""
    if status not in allowed:
        raise PlatformError(Code.ALREADY_DECIDED, f"{what} {id_} is {status}")


def awaiting_approval(id_: str) -> str:
    return f'It takes effect when someone else runs: brp approve {id_} --reason "..."'
