"""Manual FX rates: proposed by one person, approved by another."""

from secrets import token_hex

from blocks.warehouse.decisions import Signature, decide
from blocks.warehouse.session import Session
from blocks.warehouse.statements import query
from domain.approvals import require_second_person
from domain.errors import Code, PlatformError
from domain.rows import Row


def propose(session: Session, proposal: Row, signed: Signature) -> str:
    row = {"override_id": token_hex(4), "reason": signed.reason, "proposed_by": signed.by, "written_at": signed.at}
    session.append("overrides", [proposal | row])
    return str(row["override_id"])


def approve(session: Session, override_id: str, signed: Signature) -> Row:
    """It takes the place of any other override of the pair, in either direction."""
    override = _require(session, override_id, "proposed")
    require_second_person(override["proposed_by"], signed.by)
    pair = {"base": override["base_currency"], "quote": override["quote_currency"]}
    for other in session.rows(query("holds.overrides_of_pair"), **pair):
        decide(session, other["id"], "superseded", Signature(signed.by, f"by override {override_id}", signed.at))
    decide(session, override_id, "approved", signed)
    return override


def dismiss(session: Session, override_id: str, signed: Signature) -> Row:
    override = _require(session, override_id, "proposed", "approved")
    decide(session, override_id, "dismissed", signed)
    return override


def _require(session: Session, override_id: str, *statuses: str) -> Row:
    if not (found := session.rows(query("holds.override"), id=override_id)):
        raise PlatformError(Code.ID_NOT_FOUND, f"there is no override, hold or waiting change {override_id}")
    if found[0]["status"] not in statuses:
        raise PlatformError(Code.ALREADY_DECIDED, f"override {override_id} is {found[0]['status']}")
    return found[0]
