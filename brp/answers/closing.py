"""Fixes a period's exchange rates as they stand, so that a later correction shows as a restatement."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal

import polars as pl

from brp.answers import periods
from brp.answers.periods import Period, PeriodRates, period_notes
from brp.changes.ledger import Signature
from brp.changes.path import Change, ChangeContext, NothingToDoError
from brp.core.errors import Code, PlatformError
from brp.core.text import as_text, counted, listed, minute
from brp.core.vocabulary import HOME_CURRENCIES, Pair
from brp.datasets.dataset import figure
from brp.rates.snapshots import read_order
from brp.sources.bkbm_days import today
from brp.warehouse import views
from brp.warehouse.as_of import note_answer
from brp.warehouse.schema import query
from brp.warehouse.session import Session

_STORED = ["base_currency", "quote_currency", "average_rate", "end_rate", "days", "first_date", "end_date"]
_STORED += ["provider_id", "is_derived", "is_complete", "has_gaps"]
_LEAST_DISAGREEMENT = Decimal("0.001")
_MOST_DISAGREEMENTS_SHOWN = 8


@dataclass(frozen=True)
class _Figures:
    """These are the figures that closing a period would fix."""

    period: Period
    rates: list[PeriodRates]
    changed: list[PeriodRates] | None
    """These figures of the period's last close would be replaced or added to. It is None if it has not been closed."""

    @property
    def digest(self) -> str:
        """Identify the figures, so that an approval covers exactly those that were proposed."""
        figures = [(each.base_currency, each.quote_currency, *each.figures) for each in self.rates]
        return hashlib.sha256(repr(figures).encode()).hexdigest()[:16]


@dataclass
class Close(Change):
    """This closes a period. To close it again changes figures that others may have booked, so that is guarded."""

    kind = "close"
    period: Period
    proposed_digest: str | None = None
    """An approval covers only the figures that were proposed."""
    _figures: _Figures = field(init=False)

    @classmethod
    def from_subject(cls, subject: str) -> "Close":
        name, first_day, last_day, digest = subject.split()
        return cls(Period(name, date.fromisoformat(first_day), date.fromisoformat(last_day)), digest)

    @property
    def case(self) -> str:
        return "first close" if self._figures.changed is None else self.kind

    def prepare(self, session: Session, context: ChangeContext) -> None:
        period = self.period
        self._figures = figures = _plan_close(session, period, context.signed.at)
        if self.proposed_digest not in (None, figures.digest):
            cause = f"the figures of {period.name} have changed since that was proposed"
            raise PlatformError(Code.ALREADY_DECIDED, cause, "Dismiss it, and propose the close again.")
        if figures.changed == []:
            raise NothingToDoError(f"{period.name} is closed already, and none of its figures has changed.")
        self.subject = f"{period.name} {period.first_day} {period.last_day} {figures.digest}"
        self.details = [self.subject]
        again = f" again, changing or adding {len(figures.changed):,} of" if figures.changed else ", with"
        self.summary = (
            f"{period.name} ({period.first_day} to {period.last_day}){again} {counted(len(figures.rates), 'pair')}"
        )

    def apply(self, session: Session, context: ChangeContext) -> list[str]:
        _record_close(session, self._figures, context.signed)
        lines, required = [f"Closed {self.summary}"], context.policy.setting("required_pairs")
        for each in self._figures.rates:
            if (pair := (each.base_currency, each.quote_currency)) in required:
                average = f"average {as_text(each.average_rate)} over {counted(each.days, 'day')}"
                lines.append(f"  {'/'.join(pair)}: {average}, end {as_text(each.end_rate)}, from {each.provider_id}")
        return [*lines, *period_notes(self._figures.rates), *_disagreements(session, self._figures, required)]


def _plan_close(session: Session, period: Period, now: datetime) -> _Figures:
    rates = periods.live_rates(session, period)
    if period.last_day >= today(now) and not (rates and all(each.is_complete for each in rates)):
        raise PlatformError(
            Code.PERIOD_NOT_OVER, f"{period.name} runs to {period.last_day}, and its rates are not all in"
        )
    if now < (end := periods.end_of(session, period)):
        raise PlatformError(Code.PERIOD_NOT_OVER, f"the last day of {period.name} does not close until {minute(end)}")
    dates = {"first_day": period.first_day, "last_day": period.last_day}
    if open_holds := [id_ for (id_,) in session.run(query("periods.open_holds_between"), **dates)[1]]:
        cause = f"{period.name} has rates that are still held, in {listed(open_holds)}"
        raise PlatformError(Code.PERIOD_NOT_OVER, cause, "Release or dismiss them first: `brp show holds`.")
    if not periods.close_of(session, period):
        if not rates:
            raise PlatformError(
                Code.RATE_NOT_FOUND, f"there are no NZD or AUD rates for {period.name}", "Load them first."
            )
        return _Figures(period, rates, None)
    if not rates:
        cause = f"every rate of {period.name} has been withdrawn since it was closed"
        raise PlatformError(Code.RATE_NOT_FOUND, cause, "Load the right rates, and then close it again.")
    closed = periods.rates_as_closed(session, period)
    return _Figures(period, rates, [each for each in closed if each.is_restated or not each.closed_at])


def _record_close(session: Session, closing: _Figures, signed: Signature) -> None:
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


def _disagreements(session: Session, figures: _Figures, required: Collection[Pair]) -> list[str]:
    """Say where another provider in the order has a different rate for an end date. The required pairs come first."""
    ends = {(each.base_currency, each.quote_currency, each.end_date): each for each in figures.rates}
    dates = {"first_day": min(day for *_, day in ends), "last_day": figures.period.last_day}
    order, found = read_order(session), []
    for row in session.rows(views.fx_by_provider(has_pair=False), **dates):
        pair = row["base_currency"], row["quote_currency"]
        closed = ends.get((*pair, row["rate_date"]))
        is_listed = pair in required or (pair[0] in HOME_CURRENCIES and pair[::-1] not in required)
        if closed and is_listed and order.allows("fx_spot", pair, row["provider_id"]):
            gap = row["mid_rate"] / closed.end_rate - 1
            if abs(gap) >= _LEAST_DISAGREEMENT:
                theirs = f"{row['provider_id']} has {figure(row['mid_rate'])} ({gap:+.2%})"
                line = f"  {'/'.join(pair)} ends at {figure(closed.end_rate)} from {closed.provider_id}, and {theirs}"
                found.append((pair not in required, -abs(gap), line))
    heading = [f"Providers disagree on {counted(len(found), 'end rate')}:"] if found else []
    return [*heading, *(line for *_, line in sorted(found)[:_MOST_DISAGREEMENTS_SHOWN])]
