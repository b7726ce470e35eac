"""Load any source into the warehouse.

fetch -> normalise -> validate -> store
"""

from collections.abc import Callable, Collection

from prefect import flow

from brp.adapters import inbox, locks
from brp.adapters.exits import exiting
from brp.adapters.platform import Platform
from brp.domain.delivery.catalogue import MIRRORS
from brp.domain.errors import PlatformError
from brp.domain.sources.request import LoadRequest
from brp.services.fetching import inlets_of
from brp.services.loading import terms_of
from brp.services.planning import plan_dropped, plan_loads
from flows.runtime import command, this_run
from flows.runtime.arguments import parse_loads
from flows.runtime.attempts import Attempt, attempts, note_if_order_differs
from flows.runtime.following import write_backs_following
from flows.runtime.guard import on_guarded_server
from flows.runtime.summary import Summary, summarised
from tasks.loading import fetch, normalise, store, validate

_OnChange = Callable[[Collection[str]], None]


@on_guarded_server
@flow(name="ingest", flow_run_name=this_run.run_name, timeout_seconds=60 * 60, persist_result=False)
def ingest(sources: list[LoadRequest] | None = None) -> None:
    """Load sources, or with none the inbox folder, into the warehouse.

    Args:
        sources: What to load. With none, the files in the inbox folder.
    """
    with summarised() as summary:
        platform = connect()
        note_if_order_differs(platform, summary)
        jobs = plan_loads(platform.settings, sources or [], this_run.sender())
        with write_backs_following(platform, summary) as on_change:
            for attempt in attempts(platform, summary, jobs):
                _load(platform, attempt, on_change)
            if not sources:
                with locks.turn(platform.settings.inbox):
                    _empty_inbox(platform, summary, on_change)


def connect() -> Platform:
    return this_run.connect("alert_topic_arn", databases={mirror.database for mirror in MIRRORS.values()})


def _load(platform: Platform, attempt: Attempt, on_change: _OnChange) -> PlatformError | None:
    """Make one load, and give its failure if it fails."""
    with attempt:
        document = fetch(attempt.job, inlets_of(platform))
        attempt.publication = normalise(document, platform.incoming_context())
        validated = validate(attempt.publication, platform.incoming_context())
        attempt.load = store(platform.warehouse, validated, terms_of(platform, attempt.job))
        on_change(attempt.load.changed)
    return attempt.failure


def _empty_inbox(platform: Platform, summary: Summary, on_change: _OnChange) -> None:
    files = inbox.waiting(platform.settings.inbox)
    for file in files:
        try:
            failure = _load(platform, Attempt(platform, summary, plan_dropped(platform.settings, file)), on_change)
        except PlatformError as error:
            failure = summary.fail(error, f"Loaded nothing from {file.path}")
        if not failure or failure.is_the_file_s_fault:  # Otherwise it stays for the next run.
            with summary.going_on():
                inbox.set_aside(file, failure, platform.now())
    if not files:
        summary.add(f"No file is waiting in {platform.settings.inbox}")


if __name__ == "__main__":
    with exiting():
        command.run(ingest, connect, sources=parse_loads(command.parser_for(ingest)) or None)
