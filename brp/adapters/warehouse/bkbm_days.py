"""What became of BKBM on each business day."""

from collections.abc import Iterable
from datetime import date, datetime

from brp.adapters.warehouse.session import Session
from brp.adapters.warehouse.statements import query
from brp.domain.bkbm import Outcome
from brp.domain.calendars import Calendar
from brp.domain.rows import Row


def published(session: Session) -> set[date]:
    return {row["rate_date"] for row in session.rows(query("bkbm.published_days"))}


def recorded(session: Session, *, only_tried: bool = False) -> set[date]:
    """Give the days that have an outcome. With `only_tried`, an outcome of `not_fetched` does not count."""
    rows = session.rows(query("bkbm.recorded_days"))
    return {row["rate_date"] for row in rows if not (only_tried and row["outcome"] == "not_fetched")}


def record(session: Session, days: Iterable[date], outcome: Outcome, now: datetime) -> None:
    rows = [
        {"rate_date": day, "next_date": Calendar.NZ.after(day), "outcome": outcome, "written_at": now} for day in days
    ]
    session.append("bkbm_days", rows)


def carry_forward(session: Session, day: date, now: datetime) -> list[Row]:
    """Settle a day, so that any tenors it lacks come from the last fixing, and return the day's rates.

    If there is no fixing on or before the day, it is recorded as unavailable.
    """
    record(session, [day], "settled" if session.value(query("bkbm.has_fixing_by"), day=day) else "unavailable", now)
    return session.rows(query("bkbm.on_day"), day=day)


def alarm(session: Session) -> Row:
    """Read the alarm view's one row."""
    return session.rows(query("bkbm.alarm"))[0]
