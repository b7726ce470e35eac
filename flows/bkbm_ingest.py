"""Fetch BKBM from NZFMA, or carry the last published one forward."""

import datetime

from prefect import flow

from brp.bootstrap import Platform, bootstrap
from brp.changes.loading import Attempt, log_failure
from brp.core.calendars import Calendar
from brp.core.errors import Code, PlatformError, UsageError
from brp.core.process import exiting
from brp.core.text import as_text
from brp.sources import bkbm_days
from brp.sources.bkbm import origin, plan_nzfma
from brp.sources.planning import Job
from flows.runtime import command, outcomes, this_run
from flows.runtime.loads import report, under_policy, wake_write_backs_of
from flows.runtime.summary import Summary, summarised
from flows.runtime.this_run import on_guarded_server
from tasks.loading import fetch_fixing, find_days, normalise, read_carry_forward_count, settle_day, store, validate

_NEEDS_A_PERSON = (Code.NZFMA_4XX, Code.NZFMA_PAYLOAD_INVALID)


@on_guarded_server
@flow(name="bkbm_ingest", flow_run_name=this_run.run_name, timeout_seconds=60 * 60, persist_result=False)
def bkbm_ingest(date: datetime.date | None = None) -> None:
    """Fetch BKBM or carry it forward, and catch up the business days that earlier runs missed.

    Args:
        date: The day to fetch. With none, today in New Zealand.
    """
    with summarised() as summary:
        platform = under_policy(connect(), summary)
        job, day = plan_nzfma(platform.settings), _day(platform, date)
        if not Calendar.NZ.is_open(day):
            summary.add(f"{day} is not a business day in New Zealand, so there is no BKBM.")
            return
        days, tried = find_days(platform.warehouse, day)
        for asked in days:
            failure = _fetch(platform, summary, job, asked)
            faults = [failure] if failure and failure.code in _NEEDS_A_PERSON else []
            faults += _settle(platform, summary, asked, failure, is_last=asked == day)
            if asked == day or asked not in tried:  # An earlier day's fault has been raised once already.
                summary.failures += faults


def connect() -> Platform:
    return this_run.connect("alert_topic_arn")


def _fetch(platform: Platform, summary: Summary, job: Job, day: datetime.date) -> PlatformError | None:
    """Fetch, normalise, validate and store one day's fixing, and give the failure if there is one."""
    loader, reply = platform.loader, None
    try:
        document = fetch_fixing(job, day, loader.fetch_context)
        reply = normalise(loader, document)
        bkbm_days.check_reply(reply, day)
        reply = validate(loader, reply)
    except PlatformError as error:
        failure = error if error.code.name.startswith("NZFMA_") else bkbm_days.invalid(error.cause)
        log_failure(loader, job, failure, reply, origin(job, day))
        summary.add(f"No BKBM for {day}: {failure.code.name}: {failure.cause}")
        return failure
    attempt = Attempt(loader, job, load=store(loader, job, reply))
    wake_write_backs_of(summary, attempt)
    report(summary, attempt)
    return None


def _settle(
    platform: Platform, summary: Summary, day: datetime.date, failure: PlatformError | None, is_last: bool
) -> list[PlatformError]:
    is_invalid = failure is not None and failure.code is Code.NZFMA_PAYLOAD_INVALID
    rates = settle_day(platform.warehouse, day, is_invalid, platform.now())
    for flag, verb in (("PUBLISHED", "Published"), ("CARRIED_FORWARD", "Carried forward")):
        if flagged := [rate for rate in rates if rate["quality_flag"] == flag]:
            shown = (f"{rate['tenor']} {as_text(rate['rate'].normalize())}" for rate in flagged)
            summary.add(f"  {verb} for {day}: {', '.join(shown)}")
    # An earlier day may yet be followed by a fixing, and a day that is not due may yet have one.
    may_alarm = is_last and day <= bkbm_days.last_due(platform.now())
    outcomes.bkbm_day(day, rates, failure, may_alarm and read_carry_forward_count(platform.warehouse)["alarm"])
    if rates or is_invalid:
        return []
    return [PlatformError(Code.BKBM_NO_PRIOR_RATE, f"no provider that is served has a BKBM for {day} or before")]


def _day(platform: Platform, asked: datetime.date | None) -> datetime.date:
    today = bkbm_days.today(platform.now())
    if asked and asked > today:
        raise UsageError(f"{asked} has not come: it is {today} in New Zealand")
    return asked or today


if __name__ == "__main__":
    with exiting():
        parser = command.parser_for(bkbm_ingest)
        parser.add_argument("--date", type=datetime.date.fromisoformat, metavar="YYYY-MM-DD", help="By default, today.")
        arguments = parser.parse_args()
        _day(bootstrap(), arguments.date)  # Wrong usage need not wait for a server.
        command.run(bkbm_ingest, connect, date=arguments.date)
