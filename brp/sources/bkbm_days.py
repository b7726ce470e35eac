"""Which days need a BKBM, and what counts as one."""

from __future__ import annotations

from collections.abc import Collection
from datetime import date, datetime, time, timedelta
from typing import TYPE_CHECKING, Literal
from zoneinfo import ZoneInfo

from brp.core.calendars import Calendar
from brp.core.errors import Code, PlatformError

if TYPE_CHECKING:
    from brp.sources.source import Publication

DayOutcome = Literal["settled", "invalid", "unavailable", "not_fetched"]

ZONE = "Pacific/Auckland"
DUE_AT, CHECKED_AT = time(17, 30), time(18)
_LONGEST_CHECK = timedelta(minutes=15)
CATCH_UP = timedelta(days=90)


def today(now: datetime) -> date:
    return now.astimezone(ZoneInfo(ZONE)).date()


def last_due(now: datetime, at: time = DUE_AT) -> date:
    """Give the latest business day on which a time of day has passed. By default, it is the time when BKBM is due."""
    has_come = now.astimezone(ZoneInfo(ZONE)).time() >= at
    return Calendar.NZ.after(today(now) + timedelta(days=has_come), -1)


def last_check_due(now: datetime) -> datetime:
    """Give the time of the latest check that should have finished by now."""
    return datetime.combine(last_due(now - _LONGEST_CHECK, CHECKED_AT), CHECKED_AT, ZoneInfo(ZONE))


def nz_open_days(first: date, last: date) -> list[date]:
    days = (first + timedelta(days=offset) for offset in range((last - first).days + 1))
    return [day for day in days if Calendar.NZ.is_open(day)]


def days_to_ask(day: date, published: Collection[date], tried: Collection[date]) -> list[date]:
    """List the business days to ask NZFMA for: the earlier ones that still lack a fixing, and then `day`.

    The list goes back to the first day tried or the last day published, whichever is earlier, but no further than
    CATCH_UP.
    """
    last_published = max((earlier for earlier in published if earlier < day), default=day)
    first = max(min(last_published, day, *tried), day - CATCH_UP)
    return [other for other in nz_open_days(first, day) if other == day or other not in published]


def unfetched_days(
    published: Collection[date], recorded: Collection[date], is_expected: bool, now: datetime
) -> list[date]:
    """List the business days since the last fixing that are due and that no run has recorded.

    With no history at all, the last due day is listed only if `is_expected`.
    """
    due = last_due(now)
    first = max(published) + timedelta(days=1) if published else min(recorded, default=due if is_expected else date.max)
    return [day for day in nz_open_days(first, due) if day not in recorded]


def check_reply(reply: Publication, day: date) -> None:
    """Refuse a whole reply if it has a rejected row, has anything but BKBM, or lacks the day that was asked for."""
    for batch in reply.batches:
        if batch.rejects.height:
            first = batch.rejects.row(0, named=True)
            raise invalid(f"at {first['location']}, {first['reason']}")
        if batch.dataset.name != "benchmark_rates" or set(batch.rows["rate_name"]) != {"BKBM"}:
            raise invalid("it has no BKBM, or has other rates too")
        if day not in (days := set(batch.rows["rate_date"])):
            raise PlatformError(Code.NZFMA_UNAVAILABLE, f"asked for {day}, NZFMA gave the fixing of {max(days)}")


def invalid(cause: str) -> PlatformError:
    return PlatformError(Code.NZFMA_PAYLOAD_INVALID, f"NZFMA's reply cannot be used: {cause}")


def nzfma_fault(status: int | None) -> Code:
    """Choose the error code for an HTTP status. A status of None means that NZFMA did not answer."""
    if status is None or status < 400 or status == 408:
        return Code.NZFMA_UNAVAILABLE
    return Code.NZFMA_RATE_LIMIT if status == 429 else Code.NZFMA_4XX if status < 500 else Code.NZFMA_5XX
