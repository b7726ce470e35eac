"""From a source to the warehouse."""

from prefect import task

import expectations
from brp.adapters.platform import Platform
from brp.adapters.warehouse.database import Warehouse
from brp.domain.datasets.dataset import Context
from brp.domain.outcomes import Load
from brp.domain.sources.source import Document, Publication
from brp.domain.terms import Terms
from brp.services import courses, fetching, first_order, loading, repeats
from brp.services.planning import Job
from tasks.prefect_events import wake_alert_sender
from tasks.retries import RETRIED


@task(**RETRIED)
def plan_course(platform: Platform, job: Job) -> courses.Course:
    """List the loads that a job takes: one for each window of dates that is missing, or for each new object in S3."""
    return courses.plan_course(platform, job)


@task(**RETRIED)
def fetch(job: Job, inlets: fetching.Inlets) -> Document:
    """Read a file, download a source, or copy from a provider's share."""
    return fetching.fetch(job, inlets)


@task(**RETRIED)
def normalise(document: Document, context: Context) -> Publication:
    """Turn a provider's text into exact, canonical rows, and set the bad ones aside."""
    return loading.normalise(document, context)


@task(**RETRIED)
def validate(publication: Publication, context: Context) -> Publication:
    """Gate the rows with Great Expectations before they are stored."""
    return loading.validate(publication, context, expectations.check_rates)


@task(**RETRIED)
def store(warehouse: Warehouse, publication: Publication, terms: Terms) -> Load:
    """Append what is new and hold what is suspect, in one transaction. A repeated download writes nothing."""
    load = repeats.as_repeat(warehouse, publication, terms) or loading.store(warehouse, publication, terms)
    if load.holds:
        wake_alert_sender()
    return load


@task(**RETRIED)
def check_order(warehouse: Warehouse, terms: Terms) -> None:
    """Give a new warehouse its first provider order. On any other, fail if the setting was never its order."""
    first_order.adopt_or_check(warehouse, terms)
