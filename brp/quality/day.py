"""Gathers the risk officer's summary of one day in New Zealand: what went wrong, and who decided what."""

import json
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from brp.answers.inquiry import Inquiry
from brp.core.errors import UsageError
from brp.core.text import Row, minute
from brp.quality.attention import safe_summary
from brp.quality.scoring import failed_checks
from brp.sources.bkbm_days import ZONE, today
from brp.warehouse.schema import query


@dataclass(frozen=True)
class DaySummary:
    day: date
    is_over: bool
    scores: list[Row]
    halts: list[Row]
    breaks: list[Row]
    """These, like the holds and the overrides, stood at some time of the day. Each says what has become of it since."""
    holds: list[Row]
    overrides: list[Row]
    provider_changes: list[Row]
    changes: list[Row]


def start_of(day: date) -> datetime:
    """Give the moment at which a day starts in New Zealand."""
    return datetime.combine(day, time(0), ZoneInfo(ZONE)).astimezone(UTC)


def summarise_day(inquiry: Inquiry, day: date | None) -> DaySummary:
    """Summarise a day, which is by default today."""
    day, session = day or today(inquiry.now), inquiry.session
    if day > today(inquiry.now):
        raise UsageError(f"{day} has not come: it is {today(inquiry.now)} in New Zealand")
    since, until = start_of(day), start_of(day + timedelta(days=1))

    def of_the_day(name: str) -> list[Row]:
        return session.rows(query(f"day.{name}"), since=since, until=until)

    halts = [row | {"why": failed_checks([row])} for row in of_the_day("halts")]
    halts += [_lapse(row) for row in of_the_day("lapses") if row["overdue_at"] < inquiry.now]
    changes: list[Row] = [row | {"summary": safe_summary(row["kind"], row["summary"])} for row in of_the_day("changes")]
    moves = [(row["written_at"], json.loads(row["detail"])["message"]) for row in of_the_day("failovers")]
    orders = (row for row in changes if row["kind"] == "order" and row["status"] in ("applied", "approved"))
    set_at: list[tuple[datetime, str]] = [(row["decided_at"] or row["proposed_at"], row["summary"]) for row in orders]
    moves += [(at, f"The order was set: {summary}.") for at, summary in set_at if since <= at < until]
    return DaySummary(
        day,
        is_over=until <= inquiry.now,
        scores=session.rows(query("day.scores"), day=day),
        halts=halts,
        breaks=of_the_day("breaks"),
        holds=of_the_day("holds"),
        overrides=of_the_day("overrides"),
        provider_changes=[{"at": at, "what": what.partition(" Next: ")[0]} for at, what in sorted(moves)],
        changes=changes,
    )


def _lapse(row: Row) -> Row:
    until = f"until {minute(row['next_at'])}" if row["next_at"] else "again"
    why = f"The monitor was overdue, and did not run {until}"
    return {"dataset": "all", "why": why, "first_at": row["overdue_at"], "last_at": row["next_at"]}
