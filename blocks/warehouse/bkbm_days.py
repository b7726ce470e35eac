"""What became of BKBM on each business day."""

from collections.abc import Iterable
from datetime import date, datetime, timedelta

from blocks.warehouse.session import Session
from blocks.warehouse.statements import query
from domain.bkbm import Outcome, business_days, last_due
from domain.calendars import Calendar
from domain.rows import Row


def published(session: Session) -> set[date]:
    return {row["rate_date"] for row in session.rows(query("bkbm.published_days"))}


def recorded(session: Session, *, only_tried: bool = False) -> set[date]:
    rows = session.rows(query("bkbm.recorded_days"))
    return {row["rate_date"] for row in rows if not (only_tried and row["outcome"] == "not_fetched")}


def record(session: Session, days: Iterable[date], outcome: Outcome, now: datetime) -> None:
    rows = [
        {"rate_date": day, "next_date": Calendar.NZ.after(day), "outcome": outcome, "written_at": now} for day in days
    ]
    session.append("bkbm_days", rows)


def carry_forward(session: Session, day: date, now: datetime) -> list[Row]:
    """Fill whichever tenors the day lacks from the last fixing, if there is one, and return its rates."""
    record(session, [day], "settled" if session.value(query("bkbm.has_fixing_by"), day=day) else "unavailable", now)
    return session.rows(query("bkbm.on_day"), day=day)


def alarm(session: Session, is_expected: bool, now: datetime) -> Row:
    """The alarm view's row, after noting the days that no run has fetched. `is_expected` even with no history."""
    known, fixed, due = recorded(session), published(session), last_due(now)
    first = max(fixed) + timedelta(days=1) if fixed else min(known, default=due if is_expected else date.max)
    record(session, [day for day in business_days(first, due) if day not in known], "not_fetched", now)
    return session.rows(query("bkbm.alarm"))[0]
