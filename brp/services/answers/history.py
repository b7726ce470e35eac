"""A pair's rates over a range of dates, and its figures for a period."""

from dataclasses import replace
from datetime import date

from brp.adapters.warehouse import worked_out
from brp.adapters.warehouse.as_known import session_at
from brp.adapters.warehouse.session import Session
from brp.adapters.warehouse.statements import query
from brp.domain.errors import Code, PlatformError, UsageError
from brp.domain.fx.crosses import Pair
from brp.domain.fx.currencies import HOME_CURRENCIES
from brp.domain.fx.periods import Period, PeriodRates
from brp.domain.rows import Row
from brp.services.answers import fx
from brp.services.answers.inquiry import Inquiry
from brp.services.answers.no_rate import no_rate

EARLIEST, LATEST = date(1900, 1, 1), date(2200, 1, 1)


def daily_query(
    inquiry: Inquiry, pair: Pair | None, first: date | None, last: date | None, provider: str | None
) -> tuple[str, Row]:
    """Give the query, and its values, for each publication day's rate. With no pair, it has NZD's and AUD's."""
    if first and last and first > last:
        raise UsageError(f"the range starts on {first}, after it ends on {last}")
    scope, values = _scope(first or EARLIEST, last or LATEST, pair, inquiry.provider_id(provider))
    return query("history.published_between", daily=worked_out.fx_daily(scope)), values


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
    return found


def live_rates(
    session: Session, period: Period, pair: Pair | None = None, provider_id: str | None = None
) -> list[PeriodRates]:
    """Work out a period's figures from the rates as they stand, whether or not it is closed."""
    scope, values = _scope(period.first_day, period.last_day, pair, provider_id)
    return _as_rates(period, session.rows(worked_out.fx_periods(scope), **values))


def rates_as_closed(session: Session, period: Period, pair: Pair | None = None) -> list[PeriodRates]:
    scope, values = _scope(period.first_day, period.last_day, pair, None)
    return _as_rates(period, session.rows(worked_out.fx_periods_as_closed(scope), **values))


def closes_in_force(session: Session) -> dict[Period, Row]:
    rows = session.rows(query("history.closes_in_force"))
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
        query("history.last_date"), first_day=first or EARLIEST, last_day=last or LATEST, base=pair[0], quote=pair[1]
    )
    is_too_small, unserved = fx.wider_search(inquiry, pair, day, inquiry.order(provider)) if day else (False, None)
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


def _scope(first: date, last: date, pair: Pair | None, provider_id: str | None) -> tuple[worked_out.FxScope, Row]:
    values: Row = {"first_day": first, "last_day": last}
    values |= {"base": pair[0], "quote": pair[1]} if pair else {}
    values |= {"provider_id": provider_id} if provider_id else {}
    return worked_out.FxScope(has_dates=True, has_pair=bool(pair), has_provider=bool(provider_id)), values


def _as_rates(period: Period, rows: list[Row]) -> list[PeriodRates]:
    rates = (PeriodRates(period=period.name, **row) for row in rows)
    return sorted(rates, key=lambda each: (each.base_currency, each.quote_currency))
