"""Fixes a period's exchange rates as they stand, so that a later correction shows as a restatement."""

import hashlib
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from brp.answers import periods
from brp.answers.periods import Period, PeriodRates
from brp.changes.approvals import Signature
from brp.core.errors import Code, PlatformError
from brp.sources.bkbm_days import today
from brp.warehouse.as_of import note_answer
from brp.warehouse.session import Session

_STORED = ["base_currency", "quote_currency", "average_rate", "end_rate", "days", "first_date", "end_date"]
_STORED += ["provider_id", "is_derived", "is_complete", "has_gaps"]


@dataclass(frozen=True)
class Closing:
    """A closing is what closing a period would fix."""

    period: Period
    rates: list[PeriodRates]
    changed: list[PeriodRates] | None
    """These figures of the period's last close would be replaced or added to. It is None if it has not been closed."""

    @property
    def digest(self) -> str:
        """Identify the figures, so that an approval covers exactly those that were proposed."""
        figures = [(each.base_currency, each.quote_currency, *each.figures) for each in self.rates]
        return hashlib.sha256(repr(figures).encode()).hexdigest()[:16]


def plan_close(session: Session, period: Period, now: datetime) -> Closing:
    rates = periods.live_rates(session, period)
    if period.last_day >= today(now) and not (rates and all(each.is_complete for each in rates)):
        raise PlatformError(
            Code.PERIOD_NOT_OVER, f"{period.name} runs to {period.last_day}, and its rates are not all in"
        )
    if not periods.close_of(session, period):
        if not rates:
            raise PlatformError(
                Code.RATE_NOT_FOUND, f"there are no NZD or AUD rates for {period.name}", "Load them first."
            )
        return Closing(period, rates, None)
    if not rates:
        cause = f"every rate of {period.name} has been withdrawn since it was closed"
        raise PlatformError(Code.RATE_NOT_FOUND, cause, "Load the right rates, and then close it again.")
    closed = periods.rates_as_closed(session, period)
    return Closing(period, rates, [each for each in closed if each.is_restated or not each.closed_at])


def record_close(session: Session, closing: Closing, signed: Signature) -> None:
    """Store a close. Whatever is loaded next is stamped after it, so any other cross can be worked out as it stood."""
    period, close_seq = closing.period, session.next("period_closes", "close_seq")
    close = {"close_seq": close_seq, "period": period.name, "first_day": period.first_day, "last_day": period.last_day}
    session.append(
        "period_closes", [close | {"closed_by": signed.by, "reason": signed.reason, "written_at": signed.at}]
    )
    rows = [{"close_seq": close_seq, **{name: getattr(each, name) for name in _STORED}} for each in closing.rates]
    session.append_frame("period_close_rates", pl.DataFrame(rows))
    stored = periods.close_of(session, period)
    assert stored
    note_answer(session, stored["known_at"])
