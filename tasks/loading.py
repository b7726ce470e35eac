"""The tasks that take rates from a source to the warehouse, BKBM's among them."""

from datetime import date, datetime

from prefect import task

import expectations
from brp.bootstrap import Platform
from brp.changes import loading
from brp.changes.loading import Loader
from brp.changes.outcomes import Load
from brp.core.text import Row
from brp.sources import backfill, bkbm, fetching
from brp.sources.fetching import FetchContext
from brp.sources.planning import Job
from brp.sources.source import Document, Publication
from brp.warehouse.session import Warehouse
from tasks.prefect_events import wake_alert_sender
from tasks.retries import RETRIED


@task(**RETRIED)
def plan_backfill(context: fetching.FetchContext, job: Job) -> backfill.Backfill:
    """List the loads that a job takes: one for each window of dates that is missing, or for each new object in S3."""
    return backfill.plan_backfill(context, job)


@task(**RETRIED)
def fetch(loader: Loader, job: Job) -> Document:
    """Read a file, download a source, or copy from a provider's share."""
    return fetching.fetch(job, loader.fetch_context)


@task(**RETRIED)
def normalise(loader: Loader, document: Document) -> Publication:
    """Turn a provider's text into exact, canonical rows, and set the bad ones aside."""
    return loading.normalise(loader, document)


@task(**RETRIED)
def validate(loader: Loader, publication: Publication) -> Publication:
    """Gate the rows with Great Expectations before they are stored."""
    return loading.validate(loader, publication, expectations.check_rates)


@task(**RETRIED)
def store(loader: Loader, job: Job, publication: Publication) -> Load:
    """Append what is new and hold what is suspect, in one transaction. A repeated download writes nothing."""
    load = loading.as_repeat(loader, job, publication) or loading.store(loader, job, publication, shows_effect=False)
    if load.holds or load.frozen:
        wake_alert_sender()
    return load


@task(**RETRIED)
def follow_policy(platform: Platform) -> Platform:
    """Adopt the settings as the policy if one person may, and give the platform under the policy in force."""
    return platform.under_policy(adopting=True)


@task(**RETRIED)
def find_days(warehouse: Warehouse, day: date) -> tuple[list[date], set[date]]:
    """List the days to ask for, and those that an earlier run has already tried."""
    return bkbm.find_days(warehouse, day)


@task(**RETRIED)
def fetch_fixing(job: Job, day: date, context: FetchContext) -> Document:
    """Ask NZFMA for one day's BKBM."""
    return bkbm.fetch_fixing(job, day, context)


@task(**RETRIED)
def settle_day(warehouse: Warehouse, day: date, is_invalid: bool, now: datetime) -> list[Row]:
    """Carry the last fixing into whatever the day lacks, unless its reply was invalid."""
    return bkbm.settle_day(warehouse, day, is_invalid, now)


@task(**RETRIED)
def record_unfetched_days(warehouse: Warehouse, is_expected: bool, now: datetime) -> None:
    """Record the business days that no run has dealt with."""
    bkbm.record_unfetched_days(warehouse, is_expected, now)


@task(**RETRIED)
def read_carry_forward_count(warehouse: Warehouse) -> Row:
    """Read how many business days in a row lack a published BKBM."""
    return bkbm.read_carry_forward_count(warehouse)
