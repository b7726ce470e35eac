"""Manual FX rates: proposed by one person, approved by another."""

from secrets import token_hex

from brp.adapters.warehouse.decisions import decide
from brp.adapters.warehouse.session import Session
from brp.adapters.warehouse.statements import query
from brp.domain.approvals import require_second_person
from brp.domain.errors import Code, PlatformError
from brp.domain.rows import Row, as_text
from brp.domain.terms import Signature
from brp.domain.transitions import Decision, require_allowed


def propose(session: Session, proposal: Row, signed: Signature) -> str:
    row = {"override_id": token_hex(4), "reason": signed.reason, "proposed_by": signed.by, "written_at": signed.at}
    session.append("overrides", [proposal | row])
    return str(row["override_id"])


def approve(session: Session, override_id: str, signed: Signature) -> Row:
    """Approve an override. It supersedes any other override of the pair, in either direction."""
    override = require(session, override_id, "approved")
    require_second_person(override["proposed_by"], signed.by)
    pair = {"base": override["base_currency"], "quote": override["quote_currency"]}
    for other in session.rows(query("holds.overrides_of_pair"), **pair):
        decide(session, other["id"], "superseded", Signature(signed.by, f"by override {override_id}", signed.at))
    decide(session, override_id, "approved", signed)
    return override


def dismiss(session: Session, override_id: str, signed: Signature) -> Row:
    override = require(session, override_id, "dismissed")
    decide(session, override_id, "dismissed", signed)
    return override


def against_served(session: Session, row: Row) -> str:
    """Describe how far a rate is from the served one, or return an empty string if none is served."""
    served = session.rows(query("holds.served_rate"), base=row["base_currency"], quote=row["quote_currency"])
    return "".join(
        f" ({row['mid_rate'] / r['mid_rate'] - 1:+,.2%} from the served {as_text(r['mid_rate'])})" for r in served
    )


def require(session: Session, override_id: str, decision: Decision) -> Row:
    """Find an override, and raise if there is none or if its status does not allow this decision."""
    if not (found := session.rows(query("holds.override"), id=override_id)):
        raise PlatformError(Code.ID_NOT_FOUND, f"there is no override, hold or waiting change {override_id}")
    require_allowed("override", override_id, found[0]["status"], decision)
    return found[0]
