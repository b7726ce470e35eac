"""The steps of a load, in order: fetch, normalise, validate and store. A dry run rolls the last one back."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from brp.changes import runs
from brp.changes.load_change import LoadChange
from brp.changes.outcomes import Load, describe_load
from brp.changes.path import ChangeContext, make
from brp.changes.storing import new_load, note_dates
from brp.core.errors import PAUSES_SECONDS, Code, NoRatesError, PlatformError, TransientError, named
from brp.core.secrets import mask_error, masked, masking_errors
from brp.core.text import counted
from brp.datasets.dataset import Context
from brp.rates.stored import compare
from brp.rates.versions import incoming_load
from brp.sources import download_log
from brp.sources.backfill import Backfill, describe_no_rates, is_absence, plan_backfill, record_fruitless
from brp.sources.bucket import StoredObject
from brp.sources.fetching import FetchContext, fetch
from brp.sources.planning import Job
from brp.sources.source import Document, Publication, read_document
from brp.warehouse.session import Warehouse

Gate = Callable[[str, pl.DataFrame, Context], tuple[str, ...]]
"""Checks a dataset's rows and names the checks that they passed, or raises. `expectations` has the real one."""
_LARGE_BYTES = 32 * 2**20
"""A larger file is kept first, in a transaction of its own, so that it and its rows are not in memory together."""

_FAILURES_IN_A_ROW = 3
"""A backfill stops after this many, since the fault is then unlikely to be that of one date."""


@dataclass(frozen=True)
class Loader:
    """A loader has what the steps of a load need from the platform."""

    fetch_context: FetchContext
    row_context: Callable[[], Context]
    """This gives what incoming rows are validated against at that moment."""
    change_context: Callable[[str, str | None], ChangeContext]

    @property
    def warehouse(self) -> Warehouse:
        return self.fetch_context.warehouse


@dataclass
class Attempt:
    """An attempt frames one load. It keeps what became of the load, and logs a failure in place of raising it."""

    loader: Loader
    job: Job
    publication: Publication | None = None
    """If a later step fails, these rows' rejects are still logged."""
    load: Load | None = None
    failure: PlatformError | None = None
    raised: Exception | None = None
    """This is the failure as it was raised, with its traceback."""
    absence: NoRatesError | None = None
    """The provider has no rates for the dates that were asked for, as on a holiday. That is not a failure."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, NoRatesError) and is_absence(self.job, error):
            mask_error(error)
            self.absence = error
            record_fruitless(self.loader.fetch_context, self.job)
        elif isinstance(error, Exception):
            self.raised, self.failure = error, log_failure(self.loader, self.job, error, self.publication)
        return isinstance(error, Exception)

    def lines(self) -> list[str]:
        """Say what became of the load."""
        if self.failure:
            return [f"Loaded nothing from {self.job.origin}: {self.failure.code.name}"]
        return describe_load(self.load) if self.load else [describe_no_rates(self.job.origin)]


def attempts(
    loader: Loader, job: Job, say: Callable[[str], None], plan: Callable[[FetchContext, Job], Backfill] = plan_backfill
) -> Iterator[Attempt]:
    """Yield an attempt for each load that a job takes, until its source is failing.

    The caller carries out each one that has not failed already. If no load fails, and yet none brings the rates that
    were due, a failed attempt comes last.
    """
    with Attempt(loader, job) as planning:
        backfill = plan(loader.fetch_context, job)
    if planning.failure:
        yield planning
        return
    made: list[Attempt] = []
    for each in backfill.jobs:
        if _is_failing(job, made):
            break
        made.append(Attempt(loader, each))
        yield made[-1]
    for line in backfill.notes:
        say(line)
    if left := len(backfill.jobs) - len(made):
        say(f"Stopped with {counted(left, 'load')} to go. The next run resumes.")
    if (
        backfill.needs_rates
        and made
        and all(each.absence or (each.load and each.load.is_of_other_dates) for each in made)
    ):
        why = next((each.absence.cause for each in reversed(made) if each.absence), "its rates are for other dates")
        cause = f"{job.source.name} gave no rates for any date that was asked for ({why})"
        error = PlatformError(Code.NO_GOOD_ROWS, cause, "Check the dates, and the address in the mapping.")
        yield Attempt(loader, job, failure=log_failure(loader, job, error, None))


def load_now(loader: Loader, job: Job, gate: Gate, on_step: Callable[[str], None] = lambda name: None) -> Load:
    """Make one whole load with no orchestrator, or raise its failure."""
    attempt = carry_out(Attempt(loader, job), gate, on_step)
    if error := attempt.failure or attempt.absence:
        raise error.at(job.origin)
    assert attempt.load
    return attempt.load


def carry_out(attempt: Attempt, gate: Gate, on_step: Callable[[str], None] = lambda name: None) -> Attempt:
    """Take every step of a load, with no orchestrator. After a transient error it starts again, twice at most."""
    with attempt:
        for pause in [*PAUSES_SECONDS, None]:
            try:
                validated = _read(attempt, gate, on_step)
                on_step("store")
                attempt.load = store(attempt.loader, attempt.job, validated)
                break
            except TransientError:
                if pause is None:
                    raise
                time.sleep(pause)
    return attempt


def _read(attempt: Attempt, gate: Gate, on_step: Callable[[str], None] = lambda name: None) -> Publication:
    on_step("fetch")
    attempt.publication = None
    document = fetch(attempt.job, attempt.loader.fetch_context)
    on_step("normalise")
    attempt.publication = normalise(attempt.loader, document)
    on_step("validate")
    return validate(attempt.loader, attempt.publication, gate)


@masking_errors()
def normalise(loader: Loader, document: Document) -> Publication:
    """Turn a provider's text into exact rows, and set the bad ones aside."""
    return read_document(document, loader.row_context()).with_masked_rejects(masked)


@masking_errors()
def validate(loader: Loader, publication: Publication, gate: Gate) -> Publication:
    """Gate a file's rows, and note the checks that they passed."""
    publication.require_rows()
    context = loader.row_context()
    batches = [
        replace(batch, checks=gate(batch.dataset.name, batch.rows, context)) if batch.rows.height else batch
        for batch in publication.batches
    ]
    return replace(publication, batches=batches)


@masking_errors()
def store(
    loader: Loader, job: Job, publication: Publication, *, shows_effect: bool = True, is_dry_run: bool = False
) -> Load:
    """Append what is new and hold what is suspect, as one change.

    Nobody reads a scheduled run, so it need not show the effect of what it fetches.
    """
    if len(publication.document.data) > _LARGE_BYTES and not is_dry_run:
        with loader.warehouse.writing() as session:
            runs.keep_bytes(session, publication.document, runs.past_of(session, publication.document))
    change = LoadChange(job, publication, shows_effect)
    context = replace(loader.change_context(job.reason, job.asked_by), reviewed=job.reviewed)
    return change.described(make(loader.warehouse, change, context, is_dry_run=is_dry_run))


def _is_failing(job: Job, made: list[Attempt]) -> bool:
    last = [each.failure for each in made[-_FAILURES_IN_A_ROW:]]
    if last and isinstance(last[-1], TransientError):
        return True
    is_of_files = job.source.endpoint.is_bucket  # One bad file says nothing about the next.
    return not is_of_files and len(last) == _FAILURES_IN_A_ROW and all(last)


def log_failure(
    loader: Loader, job: Job, error: Exception, publication: Publication | None, origin: str | None = None
) -> PlatformError:
    """Log a load that failed, and give its error. If the warehouse is down too, the first error is what matters."""
    failure = named(error)
    mask_error(failure)
    if failure.code is Code.CHANGED_SINCE_REVIEW:  # Nothing is wrong with the file or its provider.
        return failure
    if isinstance(failure, NoRatesError):
        failure = PlatformError(failure.code, failure.cause, failure.remedy)
    if isinstance(job.file, StoredObject) and failure.code.name.startswith(("FILE_", "NO_GOOD", "VENDOR_", "PAGES_")):
        record_fruitless(loader.fetch_context, job)
    with suppress(PlatformError):
        context = loader.change_context(job.reason, job.asked_by)
        with loader.warehouse.writing() as session:
            run = runs.new_run(session, job.source, origin or job.origin, context.trace_id, context.signed.at)
            runs.log_failed_run(session, run, failure, publication, context.signed, job.is_fetched)
    return failure


@masking_errors()
def dry_run(loader: Loader, job: Job, gate: Gate) -> tuple[Publication, Load]:
    """Make a load in a transaction that is rolled back, and give its rows and what it did."""
    publication = _read(Attempt(loader, job), gate)
    return publication, store(loader, job, publication, is_dry_run=True)


def as_repeat(loader: Loader, job: Job, publication: Publication) -> Load | None:
    """Describe a download as a repeat of an earlier load, or give None if it must be stored.

    It is a repeat if the same request brought the same bytes today, and they still hold nothing new or newly rejected.
    """
    document, now = publication.document, loader.fetch_context.clock()
    if not document.may_repeat or job.reason:
        return None
    today = document.source.cadence.today
    with loader.warehouse.reading() as session:
        earlier = download_log.same_download(session, document)
        if not earlier or today(earlier[0]["written_at"]) != today(now):
            return None
        first_load = {"load_seq": earlier[0]["first_load_seq"], "is_retracted": False}
        incoming = incoming_load(earlier[0], publication, [first_load], job.is_fetched)
        batches = [compare(session, incoming, batch) for batch in publication.batches]
    rejected = sorted((each.batch.dataset.name, each.batch.rejects.height) for each in batches)
    if any(each.different.height for each in batches) or rejected != sorted(
        (r["dataset"], r["rejected"]) for r in earlier
    ):
        return None
    load = new_load(incoming, publication)
    load.is_repeat, load.counts = True, [each.counts() for each in batches]
    load.outdated = sum(each.outdated for each in batches)
    note_dates(publication, load, now)
    return load
