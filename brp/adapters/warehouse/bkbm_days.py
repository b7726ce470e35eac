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


def alarm(session: Session) -> Row:
    """Read the alarm view's one row."""
    return session.rows(query("bkbm.alarm"))[0]
