"""Manual FX rates, which one person proposes and another approves."""

from datetime import datetime, timedelta
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from secrets import token_hex

from brp.changes.approvals import Decision, Signature, decide, require_allowed, require_second_person
from brp.core.errors import Code, PlatformError, UsageError
from brp.core.text import Row, as_text
from brp.core.vocabulary import Pair, real_currencies
from brp.rates.crosses import SMALLEST_TO_CONTINUE
from brp.warehouse.schema import query
from brp.warehouse.session import Session

LONGEST = timedelta(days=31)
_SMALLEST = Decimal("0.00000001")


def proposal(pair: Pair, rate: str, expires_at: datetime, now: datetime) -> Row:
    if unknown := set(pair) - real_currencies():
        raise UsageError(f"{min(unknown)} is not a currency")
    try:
        mid = Decimal(rate)
        is_rate = _SMALLEST <= mid < 10**8 and mid == round(mid, 8)
    except InvalidOperation:
        is_rate = False
    if not is_rate:
        raise UsageError(f"{rate} is not a rate above zero with a decimal point and up to eight places")
    if not now < expires_at <= now + LONGEST:
        raise UsageError(f"an override must expire within the next {LONGEST.days} days")
    inverse = Decimal(round(10**8 / Fraction(mid))).scaleb(-8)
    return {
        "base_currency": pair[0],
        "quote_currency": pair[1],
        "mid_rate": round(mid, 8),
        "inverse_rate": inverse if inverse >= SMALLEST_TO_CONTINUE else None,
        "expires_at": expires_at,
    }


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
