"""Lets a run outlive one failed step, and fail at its end."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from brp.adapters.platform import Platform
from brp.domain.errors import PlatformError
from brp.domain.outcomes import Load
from brp.domain.sources.source import Publication
from brp.services.loading import record_failure
from brp.services.planning import Job
from brp.terminal import wording
from flows.runtime.summary import Summary
from tasks.loading import check_order


@dataclass
class Attempt:
    """How far one load has got."""

    publication: Publication | None = None
    """If a later step fails, these rows' rejects are still logged."""
    load: Load | None = None
    failure: PlatformError | None = None


@contextmanager
def attempting(platform: Platform, summary: Summary, job: Job) -> Iterator[Attempt]:
    """Report a load in the summary. If it fails, log that in the warehouse and go on."""
    attempt = Attempt()
    try:
        yield attempt
    except Exception as error:
        record_failure(platform, job, error, attempt.publication)
        attempt.failure = summary.fail(error, f"Loaded nothing from {job.origin}").at(job.origin)
    if attempt.load:
        summary.add(*wording.load(attempt.load))


def note_if_order_differs(platform: Platform, summary: Summary) -> None:
    """Check BRP_PROVIDER_ORDER against the stored order. If they differ the run goes on, and fails at its end."""
    if platform.settings.provider_order:
        with summary.going_on():
            check_order(platform.warehouse, platform.terms())
