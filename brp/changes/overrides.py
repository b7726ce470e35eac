"""Manual FX rates, which one person proposes and another approves."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from secrets import token_hex

from brp.changes.ledger import decide, require_status
from brp.changes.path import Change, ChangeContext
from brp.core.errors import Code, PlatformError, UsageError
from brp.core.text import Row, as_text, quoted
from brp.core.vocabulary import LATEST, Pair, real_currencies
from brp.datasets.catalogue import FX_SPOT
from brp.rates.crosses import SMALLEST_TO_CONTINUE
from brp.warehouse.schema import query
from brp.warehouse.session import Session

LONGEST = timedelta(days=31)
_SMALLEST = Decimal("0.00000001")


def read_override(pair: Pair, rate: str, expires_at: datetime, now: datetime) -> Row:
    """Check a manual rate as it was typed, and give its row."""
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


@dataclass
class Override(Change):
    """This serves a manual rate, in place of any other override of its pair."""

    kind = "override"
    rate: Row
    """This is a new rate from `read_override`, or the row of one that has been proposed."""

    def prepare(self, session: Session, context: ChangeContext) -> None:
        self.id_ = None if "id" in self.rate else token_hex(4)
        self.subject, self.reach = self.id_ or self.rate["id"], {FX_SPOT.name: LATEST}
        self.summary = f"{quoted(self.rate)}, until {as_text(self.rate['expires_at'])}"

    def apply(self, session: Session, context: ChangeContext) -> list[str]:
        self.keep_waiting(session, context)
        pair, signed = {"base": self.rate["base_currency"], "quote": self.rate["quote_currency"]}, context.signed
        for other in session.rows(query("holds.overrides_of_pair"), **pair):
            decide(session, other["id"], "superseded", replace(signed, reason=f"by override {self.subject}"))
        decide(session, self.subject, "approved", context.asker)
        return [f"Approved {self.summary}"]

    def keep_waiting(self, session: Session, context: ChangeContext) -> None:
        if self.id_:
            signed = context.signed
            row = {"override_id": self.id_, "reason": signed.reason, "proposed_by": signed.by, "written_at": signed.at}
            session.append("overrides", [self.rate | row])


@dataclass
class Withdrawal(Change):
    """This ends an override that is in force."""

    kind = "withdrawal"
    subject: str

    def prepare(self, session: Session, context: ChangeContext) -> None:
        override = require_status("override", find_override(session, self.subject), "approved")
        self.summary, self.reach = f"override {self.subject}: {quoted(override)}", {FX_SPOT.name: LATEST}

    def apply(self, session: Session, context: ChangeContext) -> list[str]:
        decide(session, self.subject, "dismissed", context.signed)
        return [f"Withdrew {self.summary}"]


def find_override(session: Session, override_id: str) -> Row:
    if not (found := session.rows(query("holds.override"), id=override_id)):
        raise PlatformError(Code.ID_NOT_FOUND, f"there is no override, hold or waiting change {override_id}")
    return found[0]
