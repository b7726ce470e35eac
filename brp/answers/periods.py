"""Gives a pair's rates over a range of dates, and its figures for a month, a quarter or a year."""

import re
from calendar import monthrange
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

from brp.answers import fx
from brp.answers.fx import no_rate
from brp.answers.inquiry import Inquiry
from brp.changes.policy import read_policy
from brp.core.calendars import Calendar
from brp.core.errors import Code, PlatformError, UsageError
from brp.core.text import MINUTE_FORMAT, Row, listed
from brp.core.validation import read_close, require_range
from brp.core.vocabulary import EARLIEST, HOME_CURRENCIES, LATEST, Pair
from brp.warehouse import views
from brp.warehouse.as_of import session_at
from brp.warehouse.schema import query
from brp.warehouse.session import Session

_PERIOD = (
    r"(?P<financial>FY ?-?)?(?P<year>(?:19|20)[0-9]{2})(?:[-/ ]?Q(?P<quarter>[1-4])|[-/](?P<month>0?[1-9]|1[0-2]))?"
)


@dataclass(frozen=True)
class Period:
    name: str
    first_day: date
    last_day: date


@dataclass(frozen=True)
class PeriodRates:
    """These are one pair's figures for one period, all from one provider."""

    period: str
    first_day: date
    last_day: date
    base_currency: str
    quote_currency: str
    average_rate: Decimal
    """This is the mean of the provider's closing rate on each of its days."""
    end_rate: Decimal
    days: int
    first_date: date
    end_date: date
    """This is the date of `end_rate`."""
    provider_id: str
    is_derived: bool
    is_complete: bool
    """If false, the provider's rates stop before the period does, or have gaps."""
    has_gaps: bool
    closed_by: str | None = None
    closed_at: datetime | None = None
    is_restated: bool = False
    """If true, the rates have changed since the period was closed. The figures above are still those of the close."""
    restated_average_rate: Decimal | None = None
    restated_end_rate: Decimal | None = None
    restated_provider_id: str | None = None

    @property
    def figures(self) -> tuple[Decimal, Decimal, int, str]:
        """Give what a close fixes."""
        return self.average_rate, self.end_rate, self.days, self.provider_id


def read_period(text: str, year_end_month: int) -> Period:
    """Read `2026-03`, `2026-Q1`, `2026`, or `FY2026` for the financial year that ends in 2026."""
    found = re.fullmatch(_PERIOD, text.strip().upper())
    if not found or (found["financial"] and found["month"]):
        raise UsageError(f"{text[:40]} is not a period", "Write it as 2026-03, 2026-Q1, 2026 or FY2026.")
    year = int(found["year"])
    name = f"FY{year}" if found["financial"] else str(year)
    start, months = year * 12 + (year_end_month - 12 if found["financial"] else 0), 12
    if found["quarter"]:
        name, start, months = f"{name}-Q{found['quarter']}", start + 3 * (int(found["quarter"]) - 1), 3
    elif found["month"]:
        name, start, months = f"{name}-{int(found['month']):02}", start + int(found["month"]) - 1, 1
    (first_year, first_month), (last_year, last_month) = divmod(start, 12), divmod(start + months - 1, 12)
    last_day = date(last_year, last_month + 1, monthrange(last_year, last_month + 1)[1])
    return Period(name, date(first_year, first_month + 1, 1), last_day)


def daily_query(
    inquiry: Inquiry, pair: Pair | None, first: date | None, last: date | None, provider: str | None
) -> tuple[str, Row]:
    """Give the query, and its values, for each publication day's rate. With no pair, it has NZD's and AUD's."""
    require_range(first, last)
    scope, values = fx.scope_of(first or EARLIEST, last or LATEST, pair, inquiry.provider_id(provider))
    return query("periods.published_between", daily=views.fx_daily(scope, on_publication_days=True)), values


def period_rates(inquiry: Inquiry, period: Period, pair: Pair | None, provider: str | None = None) -> list[PeriodRates]:
    """Give a period's figures: those of its close if it has one, unless a provider is named."""
    if provider:
        found = live_rates(inquiry.session, period, pair, inquiry.provider_id(provider))
    elif pair and not set(pair) & set(HOME_CURRENCIES):
        found = _cross_as_closed(inquiry.session, period, pair)
    else:
        found = rates_as_closed(inquiry.session, period, pair)
    if pair and not found and live_rates(inquiry.session, period, (pair[1], pair[0]), inquiry.provider_id(provider)):
        raise no_rate(inquiry, pair, period.name, provider, is_too_small=True)
    if not found:
        raise nothing_between(inquiry, pair, period.name, period.first_day, period.last_day, provider)
    is_over = inquiry.now >= end_of(inquiry.session, period)
    return [replace(each, is_complete=each.is_complete and (is_over or bool(each.closed_at))) for each in found]


def days_behind(inquiry: Inquiry, period: Period, pair: Pair, provider: str | None) -> tuple[list[str], list[Row]]:
    """Give exactly the days behind a period's figures: its one provider's, as they were known at any close."""
    (figures,) = period_rates(inquiry, period, pair, provider)
    close = close_of(inquiry.session, period) if figures.closed_at else None
    sql, values = daily_query(inquiry, pair, period.first_day, period.last_day, figures.provider_id)
    return session_at(inquiry.session, close["known_at"] if close else None).table(sql, **values)


def end_of(session: Session, period: Period) -> datetime:
    """Give the time at which a period's last weekday closes: the policy's BRP_FX_CLOSE, or else its end in UTC."""
    day = Calendar.WEEKDAYS.after(period.last_day + timedelta(days=1), -1)
    if close := read_policy(session).setting("fx_close"):
        at, zone = read_close(close)
        return datetime.combine(day, at, ZoneInfo(zone))
    return datetime.combine(day + timedelta(days=1), time(0), UTC)


def live_rates(
    session: Session, period: Period, pair: Pair | None = None, provider_id: str | None = None
) -> list[PeriodRates]:
    """Work out a period's figures from the rates as they stand, whether or not it is closed."""
    scope, values = fx.scope_of(period.first_day, period.last_day, pair, provider_id)
    return _as_rates(period, session.rows(views.fx_periods(scope), **values))


def rates_as_closed(session: Session, period: Period, pair: Pair | None = None) -> list[PeriodRates]:
    scope, values = fx.scope_of(period.first_day, period.last_day, pair, None)
    return _as_rates(period, session.rows(views.fx_periods_as_closed(scope), **values))


def closes_in_force(session: Session) -> dict[Period, Row]:
    rows = session.rows(query("periods.closes_in_force"))
    return {Period(row["period"], row["first_day"], row["last_day"]): row for row in rows}


def close_of(session: Session, period: Period) -> Row | None:
    """Find the close in force for a period's dates, under whatever name it was made."""
    closes = closes_in_force(session).items()
    return next((row for each, row in closes if replace(each, name=period.name) == period), None)


def nothing_between(
    inquiry: Inquiry, pair: Pair | None, when: str, first: date | None, last: date | None, provider: str | None
) -> PlatformError:
    """Say why a range has no rates. A rate that is too small or is not served on its last date is the likely cause."""
    if not pair:
        return PlatformError(Code.RATE_NOT_FOUND, f"there are no NZD or AUD rates for {when}", "See `brp show runs`.")
    day = inquiry.session.value(
        query("periods.last_date"), first_day=first or EARLIEST, last_day=last or LATEST, base=pair[0], quote=pair[1]
    )
    is_too_small, unserved = fx.wider_search(inquiry, pair, day, provider) if day else (False, None)
    return no_rate(inquiry, pair, when, provider, is_too_small, unserved, (first or EARLIEST, last or LATEST))


def _cross_as_closed(session: Session, period: Period, pair: Pair) -> list[PeriodRates]:
    """Give a cross that a close does not store, from the rates as they were known at that close."""
    live, close = live_rates(session, period, pair), close_of(session, period)
    if not (close and (then := live_rates(session_at(session, close["known_at"]), period, pair))):
        return live
    closed = replace(then[0], closed_by=close["closed_by"], closed_at=close["written_at"])
    if live and live[0].figures == closed.figures:
        return [closed]
    if not live:
        return [replace(closed, is_restated=True)]
    (now,) = live
    restated = replace(closed, restated_average_rate=now.average_rate, restated_end_rate=now.end_rate)
    return [replace(restated, is_restated=True, restated_provider_id=now.provider_id)]


def _as_rates(period: Period, rows: list[Row]) -> list[PeriodRates]:
    rates = (PeriodRates(period=period.name, **row) for row in rows)
    return sorted(rates, key=lambda each: (each.base_currency, each.quote_currency))


def period_notes(found: Sequence[PeriodRates]) -> list[str]:
    """Say which of a period's figures are incomplete, closed or restated."""

    def pairs(chosen: Iterable[PeriodRates]) -> str:
        return listed((f"{each.base_currency}/{each.quote_currency}" for each in chosen), most=6)

    lines = []
    if gappy := [each for each in found if each.has_gaps]:
        lines.append(f"Incomplete: there are gaps in {pairs(gappy)}. With a pair, --days lists the days.")
    if short := [each for each in found if not (each.is_complete or each.has_gaps)]:
        ends = max(each.end_date for each in short)
        why = f"stop at {ends}, and the period runs to" if ends < short[0].last_day else "may change until the close of"
        lines.append(f"Incomplete: the rates of {pairs(short)} {why} {short[0].last_day}.")
    if closed := next((each for each in found if each.closed_at), None):
        lines.append(f"Closed by {closed.closed_by} at {closed.closed_at:{MINUTE_FORMAT}} UTC.")
    if restated := [each for each in found if each.is_restated]:
        lines.append(f"Restated since then: {pairs(restated)}. The closed figures stand until it is closed again.")
    return lines
