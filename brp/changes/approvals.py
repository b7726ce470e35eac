"""Says who makes a change and who counts as a second person, and keeps the changes that wait for approval."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from secrets import token_hex
from typing import TYPE_CHECKING, Literal

from brp.checks.limits import Policy
from brp.core.errors import Code, PlatformError
from brp.core.text import Row
from brp.warehouse.schema import query
from brp.warehouse.session import Session

if TYPE_CHECKING:
    import polars as pl

PLATFORM = "brp"
"""The platform signs its own decisions with this name."""

Subject = Literal["hold", "override", "request"]
Decision = Literal["released", "dismissed", "superseded", "reopened", "approved"]

_ALLOWED_FROM: dict[tuple[Subject, Decision], tuple[str, ...]] = {
    ("hold", "released"): ("open", "superseded"),
    ("hold", "dismissed"): ("open",),
    ("override", "approved"): ("proposed",),
    ("override", "dismissed"): ("proposed", "approved"),
    ("request", "approved"): ("waiting",),
    ("request", "dismissed"): ("waiting",),
}
"""These are the decisions that a person makes. The platform supersedes an open hold, and reopens a released one."""


@dataclass(frozen=True)
class Signature:
    by: str
    reason: str
    at: datetime


@dataclass(frozen=True)
class ChangeContext:
    signed: Signature
    policy: Policy
    trace_id: str
    alert_destination: str | None
    first_order: tuple[str, ...] = ()
    """A new warehouse is given this provider order."""
    publishers: Collection[str] = ()
    """These providers have a feed or a file of their own, so a person can only correct their rates."""


@dataclass(frozen=True)
class Proposal:
    """A request is a change that one person has asked for and another must approve."""

    kind: Literal["release", "retraction", "order", "withdrawal", "write-back", "close", "removal"]
    subject: str
    """This is the id of a hold, a load or an override; a new order as JSON; or a digest of what would change."""
    summary: str


def is_same_person(one: str, other: str) -> bool:
    return one.lower() == other.lower()


def is_second_person(first: str, second: str) -> bool:
    """Say whether two identities are surely two people. One person may have both a login and an account."""
    return not is_same_person(first, second) and first.partition(":")[0] == second.partition(":")[0]


def require_second_person(proposed_by: str, approver: str) -> None:
    if is_same_person(proposed_by, approver):
        raise PlatformError(Code.SECOND_PERSON_NEEDED, f"{approver} proposed this change")
    if not is_second_person(proposed_by, approver):
        cause = f"{proposed_by} proposed it, and {approver} could be the same person"
        remedy = f"Approve it under another {proposed_by.partition(':')[0]} identity."
        raise PlatformError(Code.SECOND_PERSON_NEEDED, cause, remedy)


def rows_needing_approval(is_typed: bool, is_download: bool) -> pl.Expr | None:
    """Build the filter for the rows that wait for approval, in a load under a publisher's name.

    Every row of a person's own table waits. When a person supplies a publisher's file, only the rows that change a
    stored rate wait. A download comes straight from the publisher, so nothing waits and the result is None.
    """
    import polars as pl  # Commands that only decide never get here.

    if is_download:
        return None
    return pl.col("valid_at" if is_typed else "replaces").is_not_null()


def require_allowed(subject: Subject, id_: str, status: str, decision: Decision) -> None:
    if status not in _ALLOWED_FROM[subject, decision]:
        raise PlatformError(Code.ALREADY_DECIDED, f"{subject} {id_} is {status}")


def decide(session: Session, id_: str, decision: Decision, signed: Signature) -> None:
    row = {"decision_seq": session.next("decisions", "decision_seq"), "subject_id": id_, "decision": decision}
    session.append("decisions", [row | {"reason": signed.reason, "decided_by": signed.by, "written_at": signed.at}])


def ask(session: Session, request: Proposal, signed: Signature) -> str:
    """Record a request and give its id. If the same person's request is already waiting, give that one's id."""
    for earlier in waiting_for(session, request.subject):
        if is_same_person(earlier["requested_by"], signed.by):
            return str(earlier["id"])
    row = {"request_id": token_hex(4), "reason": signed.reason, "requested_by": signed.by, "written_at": signed.at}
    session.append("requests", [row | vars(request)])
    return str(row["request_id"])


def countersign(session: Session, request: Proposal, signed: Signature) -> Signature | None:
    """Approve another person's request for this change, if there is one, and give the signature of both."""
    waiting = waiting_for(session, request.subject)
    first = next((row for row in waiting if is_second_person(row["requested_by"], signed.by)), None)
    if not first:
        return None
    for row in waiting:
        decide(session, row["id"], "approved", signed)
    return Signature(f"{first['requested_by']} and {signed.by}", f"{first['reason']}; {signed.reason}", signed.at)


def find(session: Session, id_: str) -> Row | None:
    """Find a request by its own id, or a waiting one by the id of its hold or its load."""
    return next(iter(session.rows(query("requests.one"), id=id_) or waiting_for(session, id_)), None)


def about(session: Session, subject: str) -> list[Row]:
    """List every request about a subject, whatever became of it, oldest first."""
    return session.rows(query("requests.about"), subject=subject)


def of_write_back(session: Session, name: str) -> list[Row]:
    return session.rows(query("requests.of_write_back"), name=name)


def last_write_back(session: Session, dataset: str) -> str | None:
    """Give the id of the last change that a write-back committed."""
    return next((row["refresh_id"] for row in session.rows(query("requests.last_write_back"), dataset=dataset)), None)


def settle(session: Session, request: Row, decision: Decision, signed: Signature) -> None:
    require_allowed("request", request["id"], request["status"], decision)
    decide(session, request["id"], decision, signed)


def waiting_for(session: Session, subject: str) -> list[Row]:
    return [request for request in about(session, subject) if request["status"] == "waiting"]


def awaiting_approval(id_: str) -> str:
    return f'It takes effect when someone else runs: brp approve {id_} --reason "..."'
