"""Load any source into the warehouse."""

from collections.abc import Callable, Collection

from prefect import flow

from brp.bootstrap import Platform
from brp.changes.loading import Attempt
from brp.core import locks
from brp.core.errors import PlatformError
from brp.delivery.declared import MIRRORS
from brp.sources import inbox
from brp.sources.planning import plan_dropped, plan_loads
from brp.sources.request import LoadRequest
from flows.fx_writeback import load
from flows.runtime import command, this_run
from flows.runtime.following import write_backs_following
from flows.runtime.loads import attempts, report, under_policy
from flows.runtime.summary import Summary, summarised
from flows.runtime.this_run import on_guarded_server

_OnChange = Callable[[Collection[str]], None]


@on_guarded_server
@flow(name="ingest", flow_run_name=this_run.run_name, timeout_seconds=60 * 60, persist_result=False)
def ingest(sources: list[LoadRequest] | None = None) -> None:
    """Load sources, or with none the inbox folder, into the warehouse.

    Args:
        sources: What to load. With none, the files in the inbox folder.
    """
    with summarised() as summary:
        platform = under_policy(connect(), summary)
        jobs = plan_loads(platform.settings, sources or [], this_run.sender())
        with write_backs_following(platform, summary) as on_change:
            for attempt in attempts(platform, summary, jobs):
                _load(summary, attempt, on_change)
            if not sources:
                with locks.exclusive(platform.settings.inbox):
                    _empty_inbox(platform, summary, on_change)


def connect() -> Platform:
    return this_run.connect("alert_topic_arn", databases={mirror.database for mirror in MIRRORS.values()})


def _load(summary: Summary, attempt: Attempt, on_change: _OnChange) -> None:
    load(attempt)
    if attempt.load:
        with summary.going_on():
            on_change(attempt.load.changed)


def _empty_inbox(platform: Platform, summary: Summary, on_change: _OnChange) -> None:
    for path in inbox.put_back_grown(platform.settings.inbox):
        summary.add(f"{path} has grown since it was loaded, so it will be loaded again.")
    files = inbox.waiting(platform.settings.inbox)
    for file in files:
        try:
            attempt = Attempt(platform.loader, plan_dropped(platform.settings, file))
        except PlatformError as error:
            summary.add(f"Loaded nothing from {file.path}: {error.code.name}")
            failure: PlatformError | None = summary.fail(error)
        else:
            _load(summary, attempt, on_change)
            report(summary, attempt)
            failure = attempt.failure
        if not failure or failure.is_the_file_s_fault:  # Otherwise it stays for the next run.
            with summary.going_on():
                inbox.set_aside(file, failure, platform.now())
    if not files:
        summary.add(f"No file is waiting in {platform.settings.inbox}")


if __name__ == "__main__":
    command.main_with_loads(ingest, connect)
