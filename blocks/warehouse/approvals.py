"""Changes that wait for a second person."""

from secrets import token_hex

from blocks.warehouse.decisions import Signature, decide
from blocks.warehouse.session import Session
from blocks.warehouse.statements import query
from domain.approvals import Request, is_same_person, is_second_person
from domain.errors import Code, PlatformError
from domain.rows import Row


def ask(session: Session, request: Request, signed: Signature) -> str:
    """Record a request and give its id. Asking again for the same change gives the same id."""
    for earlier in _waiting_for(session, request.subject):
        if is_same_person(earlier["requested_by"], signed.by):
            return str(earlier["id"])
    row = {"request_id": token_hex(4), "reason": signed.reason, "requested_by": signed.by, "written_at": signed.at}
    session.append("requests", [row | vars(request)])
    return str(row["request_id"])


def countersign(session: Session, request: Request, signed: Signature) -> Signature | None:
    """Approve another person's request for this change, if there is one, and give the signature of both."""
    waiting = _waiting_for(session, request.subject)
    first = next((row for row in waiting if is_second_person(row["requested_by"], signed.by)), None)
    if not first:
        return None
    for row in waiting:
        decide(session, row["id"], "approved", signed)
    return Signature(f"{first['requested_by']} and {signed.by}", f"{first['reason']}; {signed.reason}", signed.at)


def find(session: Session, id_: str) -> Row | None:
    """Find a request by its own id, or a waiting one by the id of its hold or its load."""
    return next(iter(session.rows(query("requests.one"), id=id_) or _waiting_for(session, id_)), None)


def require_waiting(request: Row) -> None:
    if request["status"] != "waiting":
        raise PlatformError(Code.ALREADY_DECIDED, f"request {request['id']} is {request['status']}")


def dismiss(session: Session, request: Row, signed: Signature) -> None:
    require_waiting(request)
    decide(session, request["id"], "dismissed", signed)


def _waiting_for(session: Session, subject: str) -> list[Row]:
    return session.rows(query("requests.waiting_for"), subject=subject)
