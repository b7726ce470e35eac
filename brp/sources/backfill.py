"""Turns one planned job into the loads that it takes: one for each window of dates, or for each new object in S3."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

from brp.core.errors import NoRatesError, PlatformError
from brp.core.text import counted
from brp.sources import bucket, download_log, windows
from brp.sources.endpoint import Window
from brp.sources.fetching import FetchContext, receipt_for
from brp.sources.planning import Job


@dataclass(frozen=True)
class Backfill:
    """A backfill lists the loads that one source needs. Each is stored by itself, so it can be resumed."""

    jobs: list[Job]
    notes: list[str] = field(default_factory=list)
    """These lines say what is left out, and why."""
    needs_rates: bool = False
    """If true, the backfill fails unless one of its requests brings rates for the dates that it asked for."""


def is_absence(job: Job, error: BaseException) -> bool:
    """Say whether an error only means that the provider has no rates for a job's dates, as on a holiday."""
    return bool(job.window) and isinstance(error, NoRatesError)


def plan_backfill(context: FetchContext, job: Job) -> Backfill:
    endpoint = job.source.endpoint
    if job.file or not (endpoint.dated_url or endpoint.is_bucket):
        return Backfill([job])
    if endpoint.is_bucket:
        return _new_objects(context, job)
    return _dates_asked(context, job, job.window) if job.window else _routine(context, job)


def record_fruitless(context: FetchContext, job: Job) -> None:
    """Note a request that had no rates, or an object that cannot be read, so that every run does not try it again."""
    with suppress(PlatformError), context.warehouse.writing() as session:
        download_log.record(session, job.source.name, receipt_for(job), context.clock())


def _dates_asked(context: FetchContext, job: Job, wanted: Window) -> Backfill:
    source = job.source
    with context.warehouse.reading() as session:
        answers = [] if job.refetch else download_log.answers(session, source.name, receipt_for(job).request_key)
    whole, left = (windows.backfill(source.endpoint, source.cadence, wanted, known) for known in ([], answers))
    notes = [f"{source.name} does not publish on any day of {wanted}."] if not whole else []
    if left != whole:
        days = len(wanted.days) - len(set(wanted.days) - windows.settled_days(answers))
        notes = [f"{source.name} has {counted(days, 'day')} of {wanted} loaded already. --refetch asks for them again."]
    return Backfill([replace(job, window=window) for window in left], notes, needs_rates=left == whole)


def _routine(context: FetchContext, job: Job) -> Backfill:
    source, now = job.source, context.clock()
    with context.warehouse.reading() as session:
        answers = download_log.answers(session, source.name)
    jobs = [replace(job, window=window) for window in windows.scheduled(source.endpoint, source.cadence, answers, now)]
    notes = [] if jobs else [f"{source.name} does not publish today, and has missed no day."]
    return Backfill(jobs, notes, needs_rates=windows.is_overdue(source.cadence, answers, now))


def _new_objects(context: FetchContext, job: Job) -> Backfill:
    objects = bucket.objects_under(context.aws, job.origin)
    with context.warehouse.reading() as session:
        seen = set() if job.refetch else download_log.request_keys(session, job.source.name)
    jobs = [replace(job, file=each) for each in objects if each.fingerprint(job.source.reading) not in seen]
    return Backfill(jobs, [] if jobs else [f"No new file is under {job.origin}, which has {len(objects):,}."])


def describe_no_rates(origin: str) -> str:
    return f"No rates from {origin}"
