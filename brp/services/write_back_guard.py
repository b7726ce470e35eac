"""Keeps a declared write-back from making a jump or a removal until a person has approved it."""

from datetime import datetime
from hashlib import sha256

from brp.adapters.warehouse import alerts, approvals
from brp.adapters.warehouse.database import Warehouse
from brp.domain.alerts import listed, write_back_held
from brp.domain.approvals import Request
from brp.domain.delivery.mirror import AnyMirror
from brp.domain.errors import Code, PlatformError
from brp.domain.terms import PLATFORM, Signature


def require_approval(
    warehouse: Warehouse, mirror: AnyMirror, doubts: list[str], alert_destination: str | None, now: datetime
) -> None:
    """Go on if exactly these changes have been approved since the table last changed. Otherwise ask, and fail."""
    summary = f"in {mirror.table}, {listed(doubts, '; ')}"
    with warehouse.writing() as session:
        last_change = approvals.last_write_back(session, mirror.dataset)
        subject = f"{mirror.name}:{sha256(repr((last_change, doubts)).encode()).hexdigest()[:16]}"
        earlier = approvals.about(session, subject)
        if any(request["status"] == "approved" for request in earlier):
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
