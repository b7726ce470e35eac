"""Keeps a declared write-back from making a jump or a removal until a person has approved it."""

from datetime import datetime
from hashlib import sha256

from brp.adapters.warehouse import alerts, approvals
from brp.adapters.warehouse.database import Warehouse
from brp.adapters.warehouse.decisions import decide
from brp.adapters.warehouse.session import Session
from brp.domain.alerts import listed, write_back_held
from brp.domain.approvals import Request
from brp.domain.delivery.declared import DeclaredMirror
from brp.domain.delivery.mirror import Plan, R
from brp.domain.errors import Code, PlatformError
from brp.domain.terms import PLATFORM, Signature


def require_approval(
    warehouse: Warehouse, mirror: DeclaredMirror, plan: Plan[R], alert_destination: str | None, now: datetime
) -> None:
    """Go on if a plan raises no doubt, or if exactly this plan has been approved. Otherwise ask, and fail.

    A request's subject names the write-back, the table's last change and the plan, so an approval serves only once.
    """
    summary = f"in {mirror.table}, {listed(plan.doubts, '; ')}"
    with warehouse.reading() as session:
        if not (plan.doubts or _obsolete_requests(session, mirror, plan)):
            return
    with warehouse.writing() as session:
        subject = _subject(_table_state(session, mirror), plan)
        for obsolete in _obsolete_requests(session, mirror, plan):
            decide(session, obsolete, "superseded", Signature(PLATFORM, f"{mirror.view} has moved on", now))
        earlier = [request for request in approvals.about(session, subject) if request["status"] != "superseded"]
        if not plan.doubts or any(request["status"] == "approved" for request in earlier):
            return
        if earlier:
            request_id, status = earlier[-1]["id"], earlier[-1]["status"]
        else:
            asked = Signature(PLATFORM, "past max_change, or a removal", now)
            request_id, status = approvals.ask(session, Request("write-back", subject, summary), asked), "waiting"
            alerts.record(session, write_back_held(request_id, summary), alert_destination, now)
    remedy = f'Mend {mirror.view}, or run: brp approve {request_id} --reason "..."'
    if status != "waiting":
        remedy = f"This change was dismissed. Mend {mirror.view}."
    raise PlatformError(Code.WRITE_BACK_HELD, f"nothing was written, since {summary}", remedy)


def _obsolete_requests(session: Session, mirror: DeclaredMirror, plan: Plan[R]) -> list[str]:
    """List each request for another plan that still waits, or that was approved and never carried out."""
    table_state, obsolete = _table_state(session, mirror), []
    for request in approvals.of_write_back(session, mirror.name):
        is_unused = request["status"] == "approved" and request["subject"].startswith(table_state)
        if request["subject"] != _subject(table_state, plan) and (request["status"] == "waiting" or is_unused):
            obsolete.append(request["id"])
    return obsolete


def _table_state(session: Session, mirror: DeclaredMirror) -> str:
    return f"{mirror.name}:{approvals.last_write_back(session, mirror.dataset)}:"


def _subject(table_state: str, plan: Plan[R]) -> str:
    return table_state + sha256(plan.figures.encode()).hexdigest()[:16]
