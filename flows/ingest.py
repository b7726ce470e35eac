"""Load any source into the warehouse.

fetch -> normalise -> validate -> store
"""

from blocks import inbox, locks
from blocks.exits import exiting
from blocks.platform import Platform
from domain.errors import PlatformError, TransientError
from domain.sources.author import Author
from domain.sources.registry import LoadRequest, dropped_in
from flows.support import engine
from flows.support.arguments import parse_loads
from flows.support.pipelines import load
from flows.support.summary import Summary, summarised
from tasks.ordering import check_order
from tasks.setup import connect, plan_loads

_NOT_THE_FILE_S_FAULT = ("WAREHOUSE_", "SNOWFLAKE_", "MAPPING_", "SETTING_", "CLOCK_", "MIGRATION_")


@engine.platform_flow(timeout_minutes=60, needs=["alert_topic_arn"])
def ingest(sources: list[LoadRequest] | None = None) -> None:
    """Load sources into the warehouse.

    Args:
        sources: What to load. With none, the files in the inbox folder.
    """
    with summarised() as summary:
        platform = connect(needs=["alert_topic_arn"])
        with summary.going_on():
            check_order(platform)
        for job in plan_loads(platform, sources or []):
            load(platform, summary, *job)
        if not sources:
            with locks.turn(platform.settings.inbox):
                _empty_inbox(platform, summary)


def _empty_inbox(platform: Platform, summary: Summary) -> None:
    files = inbox.waiting(platform.settings.inbox)
    for file in files:
        try:
            (job,) = plan_loads(platform, [dropped_in(file.folders, file.path)])
            failure = load(platform, summary, job.source, file.path, Author(inbox.owner(file)))
        except PlatformError as error:
            failure = summary.fail(error, f"Loaded nothing from {file.path}")
        if not (failure and _may_pass(failure)):
            with summary.going_on():
                inbox.set_aside(file, failure, platform.now())
    if not files:
        summary.add(f"No file is waiting in {platform.settings.inbox}")


def _may_pass(failure: PlatformError) -> bool:
    """Then the file stays for the next run."""
    return isinstance(failure, TransientError) or failure.code.name.startswith(_NOT_THE_FILE_S_FAULT)


if __name__ == "__main__":
    with exiting():
        requests = parse_loads("ingest", "Load sources, or with none the inbox folder, into the warehouse.")
        plan_loads(connect(), requests)
        engine.run(ingest, sources=requests or None)
