"""The steps that follow a fetch: normalise, validate and store. Flows run each as a task; `brp ingest` calls them."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import polars as pl

from brp.adapters import files
from brp.adapters.bucket import StoredObject
from brp.adapters.masking import mask_error, masked, masking_errors
from brp.adapters.platform import Platform
from brp.adapters.warehouse import runs
from brp.adapters.warehouse.database import Warehouse
from brp.domain.datasets.dataset import Context
from brp.domain.errors import PAUSES_SECONDS, NoRatesError, PlatformError, TransientError, named
from brp.domain.outcomes import Load
from brp.domain.sources.source import Document, Publication, read_document
from brp.domain.terms import Terms
from brp.services import first_order, storing
from brp.services.courses import is_absence, record_fruitless
from brp.services.fetching import fetch, inlets_of
from brp.services.planning import Job

Gate = Callable[[str, pl.DataFrame, Context], tuple[str, ...]]
"""Checks a dataset's rows and names the checks that they passed, or raises. `expectations` has the real one."""
_LARGE_BYTES = 32 * 2**20
"""A larger file is kept first, in a transaction of its own, so that it and its rows are not in memory together."""


def terms_of(platform: Platform, job: Job) -> Terms:
    """Sign a load, and say which providers are publishers."""
    return replace(platform.terms(job.reason, job.asked_by), publishers=files.publishers(platform.settings.providers))


@masking_errors()
def normalise(document: Document, context: Context) -> Publication:
    return read_document(document, context).with_masked_rejects(masked)


@masking_errors()
def validate(publication: Publication, context: Context, gate: Gate) -> Publication:
    """Gate a file's rows, and note the checks that they passed."""
    publication.require_rows()
    batches = [
        replace(batch, checks=gate(batch.dataset.name, batch.rows, context)) if batch.rows.height else batch
        for batch in publication.batches
    ]
    return replace(publication, batches=batches)


@masking_errors()
def store(warehouse: Warehouse, publication: Publication, terms: Terms) -> Load:
    if len(publication.document.data) > _LARGE_BYTES:
        with warehouse.writing() as session:
            runs.keep_bytes(session, publication.document, runs.past_of(session, publication.document))
    with warehouse.writing() as session:
        first_order.adopt_if_new(session, terms)
        return storing.store(session, publication, terms)


def record_failure(
    platform: Platform, job: Job, error: Exception, publication: Publication | None, origin: str | None = None
) -> PlatformError:
    """Log a load that failed, and give its error. If the warehouse is down too, the first error is what matters.

    A NoRatesError is given only for dates on which the provider may have no rates, which is not a failure.
    """
    failure = named(error)
    mask_error(failure)
    if is_absence(job, failure):
        record_fruitless(platform, job)
        return failure
    if isinstance(failure, NoRatesError):
        failure = PlatformError(failure.code, failure.cause, failure.remedy)
    if isinstance(job.file, StoredObject) and failure.code.name.startswith(("FILE_", "NO_GOOD", "VENDOR_", "PAGES_")):
        record_fruitless(platform, job)
    with suppress(PlatformError):
        signed = platform.terms(job.reason, job.asked_by).signed
        with platform.warehouse.writing() as session:
            run = runs.new_run(session, job.source, origin or job.origin, platform.trace_id, signed.at)
            runs.log_failure(session, run, failure, publication, signed)
    return failure


def load_now(platform: Platform, job: Job, gate: Gate, on_step: Callable[[str], None] = lambda name: None) -> Load:
    """Make one whole load, with no orchestrator. After a transient error it starts again, twice at most."""
    pauses = list(PAUSES_SECONDS)
    while True:
        publication = None
        try:
            on_step("fetch")
            document = fetch(job, inlets_of(platform))
            on_step("normalise")
            publication = normalise(document, platform.incoming_context())
            on_step("validate")
            validated = validate(publication, platform.incoming_context(), gate)
            on_step("store")
            return store(platform.warehouse, validated, terms_of(platform, job))
        except Exception as error:
            if not (isinstance(error, TransientError) and pauses):
                raise record_failure(platform, job, error, publication).at(job.origin)  # noqa: B904
            time.sleep(pauses.pop(0))
