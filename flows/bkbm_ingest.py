"""Fetch BKBM from NZFMA, or carry the last published one forward."""

import datetime
from argparse import ArgumentParser

from blocks.exits import exiting
from blocks.platform import Platform
from domain import bkbm
from domain.calendars import Calendar
from domain.errors import Code, PlatformError, UsageError
from domain.rows import as_text
from domain.sources.source import Source
from flows.support import engine, measures
from flows.support.summary import Summary, summarised
from tasks.bkbm import fetch_fixing, find_days, origin, settle_day
from tasks.loading import log_failure, normalise, store
from tasks.ordering import check_order
from tasks.setup import connect, nzfma_source
from tasks.validation import validate

_NEEDS_A_PERSON = (Code.NZFMA_4XX, Code.NZFMA_PAYLOAD_INVALID)


@engine.platform_flow(timeout_minutes=60, needs=["alert_topic_arn"])
def bkbm_ingest(date: datetime.date | None = None) -> None:
    """Fetch BKBM or carry it forward, and catch up the business days that earlier runs missed.

    Args:
        date: The day to fetch. With none, today in New Zealand.
    """
    with summarised() as summary:
        platform = connect(needs=["alert_topic_arn"])
        with summary.going_on():
            check_order(platform)
        source, day = nzfma_source(platform), _day(platform, date)
        if not Calendar.NZ.is_open(day):
            summary.add(f"{day} is not a business day in New Zealand, so there is no BKBM.")
            return
        days, tried = find_days(platform, day)
        for asked in days:
            failure = _fetch(platform, summary, source, asked)
            faults = [failure] if failure and failure.code in _NEEDS_A_PERSON else []
            faults += _settle(platform, summary, asked, failure)
            if asked == day or asked not in tried:  # An earlier day's fault has been raised once already.
                summary.failures += faults


def _fetch(platform: Platform, summary: Summary, source: Source, day: datetime.date) -> PlatformError | None:
    """Fetch, normalise, validate, store."""
    reply = None
    try:
        document = fetch_fixing(platform, source, day)
        reply = normalise(platform, document)
        bkbm.check_reply(reply, day)
        reply = validate(platform, reply)
    except PlatformError as error:
        failure = error if error.code.name.startswith("NZFMA_") else bkbm.invalid(error.cause)
        log_failure(platform, source, origin(source, day), failure, reply)
        summary.add(f"No BKBM for {day}: {failure.code.name}: {failure.cause}")
        return failure
    summary.add(*store(platform, reply).lines())
    return None


def _settle(
    platform: Platform, summary: Summary, day: datetime.date, failure: PlatformError | None
) -> list[PlatformError]:
    is_invalid = failure is not None and failure.code is Code.NZFMA_PAYLOAD_INVALID
    rates = settle_day(platform, day, is_invalid)
    for flag, verb in (("PUBLISHED", "Published"), ("CARRIED_FORWARD", "Carried forward")):
        if flagged := [rate for rate in rates if rate["quality_flag"] == flag]:
            shown = (f"{rate['tenor']} {as_text(rate['rate'].normalize())}" for rate in flagged)
            summary.add(f"  {verb} for {day}: {', '.join(shown)}")
    measures.bkbm_day(day, rates, failure)
    if rates or is_invalid:
        return []
    return [PlatformError(Code.BKBM_NO_PRIOR_RATE, f"no provider that is served has a BKBM for {day} or before")]


def _day(platform: Platform, asked: datetime.date | None) -> datetime.date:
    today = bkbm.today(platform.now())
    if asked and asked > today:
        raise UsageError(f"{asked} has not come: it is {today} in New Zealand")
    return asked or today


if __name__ == "__main__":
    with exiting():
        parser = ArgumentParser(prog="python -m flows.bkbm_ingest", description=__doc__)
        parser.add_argument("--date", type=datetime.date.fromisoformat, metavar="YYYY-MM-DD", help="By default, today.")
        arguments = parser.parse_args()
        _day(connect(), arguments.date)
        engine.run(bkbm_ingest, date=arguments.date)
