"""Plans the loads of a run, and reports each in its summary. A load that fails does not stop the others."""

from collections.abc import Iterable, Iterator

from brp import sample
from brp.bootstrap import Platform
from brp.changes import loading
from brp.changes.loading import Attempt
from brp.changes.outcomes import ways_to_settle
from brp.core import process
from brp.sources.planning import Job, plan_configured, plan_loads
from brp.sources.request import LoadRequest
from flows.runtime import this_run
from flows.runtime.summary import Summary
from tasks.loading import follow_policy, plan_backfill
from tasks.prefect_events import wake_write_backs
from tasks.retries import quietly


def plan_fx(platform: Platform, summary: Summary, sources: list[LoadRequest] | None) -> tuple[Platform, list[Job]]:
    """List the FX loads: those asked for, or else those configured.

    With nothing configured, it gives the bundled sample and a platform on the sample's own warehouse.
    """
    if sources is None and sample.is_first_run(platform):
        platform, job = sample.replay(platform)
        summary.add(*sample.sample_notice(platform.now()))
        return platform, [job]
    platform = under_policy(platform, summary)
    if sources is not None:
        return platform, plan_loads(platform.settings, sources, this_run.sender())
    jobs = []
    for name in platform.settings.fx_sources:
        with summary.going_on():
            jobs.append(plan_configured(platform.settings, name, "BRP_FX_SOURCES"))
    return platform, jobs


def attempts(platform: Platform, summary: Summary, jobs: Iterable[Job]) -> Iterator[Attempt]:
    """Yield an attempt for each load that the jobs take, and report it once the caller has carried it out."""
    for job in jobs:
        for attempt in loading.attempts(platform.loader, job, summary.add, quietly(plan_backfill)):
            if not attempt.failure:
                yield attempt
            report(summary, attempt)


def report(summary: Summary, attempt: Attempt) -> None:
    """Add what became of a load to the summary. A failure makes the run fail at its end."""
    summary.add(*attempt.lines())
    if attempt.load:
        summary.warn(*ways_to_settle(attempt.load, process.command_prefix()))
    if attempt.failure:
        summary.fail(attempt.raised or attempt.failure).at(attempt.job.origin)


def wake_write_backs_of(summary: Summary, attempt: Attempt, but: str | None = None) -> None:
    """Wake the write-back of each dataset that a load has changed, except one that this run makes itself."""
    with summary.going_on():
        wake_write_backs(name for name in (attempt.load.changed if attempt.load else ()) if name != but)


def under_policy(platform: Platform, summary: Summary) -> Platform:
    """Give the platform under the policy in force, and say if its settings differ.

    If BRP_PROVIDER_ORDER was never the stored order, the run goes on, and fails at its end.
    """
    platform = quietly(follow_policy)(platform)
    summary.warn(*platform.policy_notice())
    with summary.going_on():
        platform.require_stored_order()
    return platform
