"""Lets a run outlive one failed step, and fail at its end."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

from brp.adapters.platform import Platform
from brp.domain.errors import PlatformError
from brp.domain.outcomes import Load
from brp.domain.sources.source import Publication
from brp.services.courses import Course, is_failure
from brp.services.loading import record_failure
from brp.services.planning import Job
from brp.terminal import wording
from flows.runtime.summary import Summary
from tasks.loading import check_order, plan_course
from tasks.retries import quietly


@dataclass
class Attempt:
    """An attempt frames one load. It reports the load in the summary or, if the load fails, logs that and goes on."""

    platform: Platform
    summary: Summary
    job: Job
    publication: Publication | None = None
    """If a later step fails, these rows' rejects are still logged."""
    load: Load | None = None
    failure: PlatformError | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, Exception):
            origin = self.job.origin
            self.failure = record_failure(self.platform, self.job, error, self.publication)
            if is_failure(self.failure):
                self.summary.fail(error, f"Loaded nothing from {origin}").at(origin)
            else:
                self.summary.add(wording.no_rates(origin))
        if self.load:
            self.summary.add_load(self.load)
        return isinstance(error, Exception)


def attempts(platform: Platform, summary: Summary, jobs: Iterable[Job]) -> Iterator[Attempt]:
    """Yield an attempt for each load that the jobs take. A backfill, or a catch-up after an outage, takes several."""
    for job in jobs:
        course = Course(job, [])
        with Attempt(platform, summary, job):
            course = quietly(plan_course)(platform, job)
        for each in course:
            yield (attempt := Attempt(platform, summary, each))
            course.note(attempt.load or attempt.failure)
        summary.add(*course.notes)
        if failure := course.failure():
            summary.fail(record_failure(platform, job, failure, None))


def note_if_order_differs(platform: Platform, summary: Summary) -> None:
    """Check BRP_PROVIDER_ORDER against the stored order. If they differ the run goes on, and fails at its end."""
    if platform.settings.provider_order:
        with summary.going_on():
            check_order(platform.warehouse, platform.terms())
