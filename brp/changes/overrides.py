"""What people do to the board: a manual rate, which takes two of them, and a suspension, which takes one."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal, InvalidOperation
from secrets import token_hex
from typing import ClassVar

from brp.changes.ledger import decide, require_status
from brp.changes.path import Change, ChangeContext, NothingToDoError, is_same_person
from brp.core.errors import Code, PlatformError, UsageError
from brp.core.text import Row, as_text, listed, quoted
from brp.core.validation import required_pair
from brp.core.vocabulary import LATEST, Pair, real_currencies
from brp.datasets.catalogue import FX_SPOT
from brp.outbox.alerts import fx_suspended
from brp.outbox.messages import record_alert
from brp.rates.board import suspension_name
from brp.rates.board_store import suspended_names
from brp.warehouse.schema import query
from brp.warehouse.session import Session

LONGEST = timedelta(days=31)
_WIDEST_SPREAD = Decimal("0.2")
_SMALLEST = Decimal("0.00000001")


def read_override(
    pair: Pair, rate: str, sides: tuple[str | None, str | None], expires_at: datetime, now: datetime
) -> Row:
    """Check a manual rate as it was typed, with any bid and ask, and give its row."""
    _require_currencies(pair)
    mid, bid, ask = _read_rate(rate), *(_read_rate(side) if side else None for side in sides)
    if (bid or ask) and not (bid and ask and bid <= mid <= ask):
        raise UsageError("give both --bid and --ask, with the rate between them, or give neither")
    if bid and ask and ask - bid > _WIDEST_SPREAD * mid:
        raise UsageError(f"the bid and the ask are over {_WIDEST_SPREAD:.0%} of the rate apart", "Check their digits.")
    if not now < expires_at <= now + LONGEST:
        raise UsageError(f"an override must expire within the next {LONGEST.days} days")
    row = {"base_currency": pair[0], "quote_currency": pair[1], "mid_rate": mid, "expires_at": expires_at}
    return row | {"bid_rate": bid, "ask_rate": ask}


def read_suspension_name(text: str) -> str:
    """Read a currency or a pair as it was typed."""
    currencies = (text.strip().upper(),) if len(text.strip()) <= len("NZD") else required_pair(text)
    _require_currencies(currencies)
    return suspension_name(*currencies)


def _require_currencies(codes: Iterable[str]) -> None:
    if unknown := set(codes) - real_currencies():
        raise UsageError(f"{min(unknown)} is not a currency")


def _read_rate(text: str) -> Decimal:
    with suppress(InvalidOperation):
        if _SMALLEST <= (rate := Decimal(text)) < 10**8 and rate == round(rate, 8):
            return round(rate, 8)
    raise UsageError(f"{text} is not a rate above zero with a decimal point and up to eight places")


@dataclass
class Override(Change):
    """This serves a manual rate, in place of any other override of its pair."""

    kind = "override"
    rate: Row
    """This is a new rate from `read_override`, or the row of one that has been proposed."""

    def prepare(self, session: Session, context: ChangeContext) -> None:
        self.id_ = None if "id" in self.rate else token_hex(4)
        for other in session.rows(query("show.overrides")) if self.id_ else ():
            is_the_same = quoted(other) == quoted(self.rate) and is_same_person(other["proposed_by"], context.asker.by)
            if is_the_same and other["status"] == "proposed":
                waits = f"You have proposed {quoted(other)} already, as override {other['id']}, which waits."
                raise NothingToDoError(f"{waits} To change its other terms, dismiss it first.")
        self.subject, self.reach = self.id_ or self.rate["id"], {FX_SPOT.name: LATEST}
        bid, ask = self.rate.get("bid_rate"), self.rate.get("ask_rate")
        sides = f" (bid {as_text(bid)}, ask {as_text(ask)})" if bid else ""
        self.summary = f"{quoted(self.rate)}{sides}, until {as_text(self.rate['expires_at'])}"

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
            sides = {name: self.rate[name] for name in ("bid_rate", "ask_rate")}
            session.append("overrides", [{name: each for name, each in self.rate.items() if name not in sides} | row])
            session.append("override_sides", [sides | {"override_id": self.id_}] if sides["bid_rate"] else [])


@dataclass
class Withdrawal(Change):
    """This ends an override that is in force."""

    kind = "withdrawal"
    subject: str

    def prepare(self, session: Session, context: ChangeContext) -> None:
        override = find_override(session, self.subject)
        require_status("override", override["id"], override["status"], "approved")
        self.summary, self.reach = f"override {self.subject}: {quoted(override)}", {FX_SPOT.name: LATEST}

    def apply(self, session: Session, context: ChangeContext) -> list[str]:
        decide(session, self.subject, "dismissed", context.signed)
        return [f"Withdrew {self.summary}"]


@dataclass
class Suspension(Change):
    """This takes a currency or a pair off the board. It changes no other rate."""

    kind = "suspension"
    suspends: ClassVar[bool] = True
    subject: str

    def prepare(self, session: Session, context: ChangeContext) -> None:
        suspended = suspended_names(session)
        if (self.subject in suspended) == self.suspends:
            others = f" What is suspended is {listed(suspended)}." if suspended else ""
            raise NothingToDoError(
                f"{self.subject} is suspended already."
                if self.suspends
                else f"{self.subject} is not suspended.{others}"
            )
        self.summary, self.reach = self.subject, {FX_SPOT.name: LATEST}

    def apply(self, session: Session, context: ChangeContext) -> list[str]:
        row = {"name": self.subject, "is_suspended": self.suspends}
        number, signed = session.next("suspensions", "suspension_seq"), context.signed
        session.append("suspensions", [row | {"suspension_seq": number}])
        if self.suspends:
            alert = fx_suspended(self.subject, number, signed.by, signed.reason)
            record_alert(session, alert, context.alert_destinations, signed.at)
        said = [f"{self.subject} is {'off' if self.suspends else 'back on'} the board."]
        if self.suspends and "/" in self.subject:
            said.append("Crosses that use its quotes stay on it. To stop those too, suspend the currency.")
        return said


class Resumption(Suspension):
    """This puts a suspended currency or pair back on the board."""

    kind = "resumption"
    suspends = False


def find_override(session: Session, override_id: str) -> Row:
    if not (found := session.rows(query("holds.override"), id=override_id)):
        raise PlatformError(Code.ID_NOT_FOUND, f"there is no override, hold or waiting change {override_id}")
    return found[0]
