"""Changes that wait for a second person."""

from secrets import token_hex

from brp.adapters.warehouse.decisions import decide
from brp.adapters.warehouse.session import Session
from brp.adapters.warehouse.statements import query
from brp.domain.approvals import Request, is_same_person, is_second_person
from brp.domain.rows import Row
from brp.domain.terms import Signature
from brp.domain.transitions import Decision, require_allowed


def ask(session: Session, request: Request, signed: Signature) -> str:
    """Record a request and give its id. If the same person's request is already waiting, give that one's id."""
    for earlier in waiting_for(session, request.subject):
        if is_same_person(earlier["requested_by"], signed.by):
            return str(earlier["id"])
    row = {"request_id": token_hex(4), "reason": signed.reason, "requested_by": signed.by, "written_at": signed.at}
    session.append("requests", [row | vars(request)])
    return str(row["request_id"])


def countersign(session: Session, request: Request, signed: Signature) -> Signature | None:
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
