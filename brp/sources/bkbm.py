"""Asks NZFMA for BKBM, and records what became of each day."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date, datetime

from brp.core.calendars import Calendar
from brp.core.errors import Code, PlatformError
from brp.core.secrets import masking_errors
from brp.core.settings import Settings
from brp.core.text import Row
from brp.sources import bkbm_days
from brp.sources.bkbm_days import DayOutcome
from brp.sources.download import Download, Filler
from brp.sources.endpoint import Window
from brp.sources.fetching import FetchContext
from brp.sources.planning import Job, is_downloadable, plan_configured
from brp.sources.registry import NZFMA
from brp.sources.source import Document, Receipt
from brp.warehouse.schema import query
from brp.warehouse.session import Session, Warehouse


def plan_nzfma(settings: Settings) -> Job:
    if not is_downloadable(settings, NZFMA):
        raise PlatformError(Code.ENV_MISSING, "BKBM needs BRP_NZFMA_URL")
    return plan_configured(settings, NZFMA, "BRP_NZFMA_URL")


def origin(job: Job, day: date) -> str:
    return f"{job.origin} for {day}"


def find_days(warehouse: Warehouse, day: date) -> tuple[list[date], set[date]]:
    """List the days to ask for, and those that an earlier run has already tried."""
    with warehouse.reading() as session:
        days = bkbm_days.days_to_ask(day, published_days(session), recorded_days(session))
        return days, recorded_days(session, only_tried=True)


@masking_errors()
def fetch_fixing(job: Job, day: date, context: FetchContext) -> Document:
    """Ask for one day. A request that has no date of its own is given `date=YYYY-MM-DD`."""
    source, endpoint = job.source, job.source.endpoint
    if not endpoint.dated_url:
        source = replace(source, endpoint=endpoint.model_copy(update={"query": endpoint.query | {"date": "{date}"}}))
    filler = Filler(context.secret, Window(day, day))
    download = Download(source, filler, context.timeout_seconds, bkbm_days.nzfma_fault)
    data, _ = download.run(Receipt(request_key=""))
    return Document(job.source, origin(job, day), data or b"", is_download=True, is_whole=download.is_whole)


def settle_day(warehouse: Warehouse, day: date, is_invalid: bool, now: datetime) -> list[Row]:
    """Carry the last fixing into whatever the day lacks, unless its reply was invalid, and give the day's rates."""
    with warehouse.writing() as session:
        if is_invalid:
            record_days(session, [day], "invalid", now)
            return []
        return carry_forward(session, day, now)


def record_unfetched_days(warehouse: Warehouse, is_expected: bool, now: datetime) -> None:
    """Record the days that no run has dealt with, so that the alarm counts them."""
    with warehouse.writing() as session:
        days = bkbm_days.unfetched_days(published_days(session), recorded_days(session), is_expected, now)
        record_days(session, days, "not_fetched", now)


def read_carry_forward_count(warehouse: Warehouse) -> Row:
    with warehouse.reading() as session:
        return alarm(session)


def published_days(session: Session) -> set[date]:
    return {row["rate_date"] for row in session.rows(query("bkbm.published_days"))}


def recorded_days(session: Session, *, only_tried: bool = False) -> set[date]:
    """Give the days that have an outcome. With `only_tried`, an outcome of `not_fetched` does not count."""
    rows = session.rows(query("bkbm.recorded_days"))
    return {row["rate_date"] for row in rows if not (only_tried and row["outcome"] == "not_fetched")}


def record_days(session: Session, days: Iterable[date], outcome: DayOutcome, now: datetime) -> None:
    rows = [
        {"rate_date": day, "next_date": Calendar.NZ.after(day), "outcome": outcome, "written_at": now} for day in days
    ]
    session.append("bkbm_days", rows)


def carry_forward(session: Session, day: date, now: datetime) -> list[Row]:
    """Settle a day, so that any tenors it lacks come from the last fixing, and return the day's rates.

    If there is no fixing on or before the day, it is recorded as unavailable.
    """
    record_days(
        session, [day], "settled" if session.value(query("bkbm.has_fixing_by"), day=day) else "unavailable", now
    )
    return session.rows(query("bkbm.on_day"), day=day)


def alarm(session: Session) -> Row:
    """Read the alarm view's one row."""
    return session.rows(query("bkbm.alarm"))[0]
