"""Give each new posting its merchant and category, and announce it.

read -> enrich -> validate -> store with its event -> emit
"""

import time
from collections import Counter

from prefect import flow

import expectations
from brp.bootstrap import Platform
from brp.categorisation.postings import customer_warehouse, private_errors
from brp.core.imports import require_extra
from brp.core.text import counted
from brp.outbox.alerts import describe_alerts
from flows.runtime import command, this_run
from flows.runtime.command import sleep_unless, until_stopped
from flows.runtime.summary import summarised
from flows.runtime.this_run import on_guarded_server
from tasks.alerting import raise_alerts
from tasks.retries import quietly

POLL_SECONDS, SWEEP_SECONDS = 3, 600
LONGEST_POLL_SECONDS = 40
"""While nothing comes, each pause is longer than the last, up to this. A posting still gets its result in a minute."""


@on_guarded_server
@flow(name="categorise", flow_run_name=this_run.run_name, persist_result=False)
def categorise(seconds: float | None = 0) -> None:
    """Categorise new postings and corrections, and emit transactions_categorised for each.

    Args:
        seconds: Go on polling for this long. With 0, stop once nothing is waiting; with none, run until stopped.
    """
    with summarised() as summary, private_errors():
        platform = connect()
        from brp.categorisation.batches import Categoriser
        from brp.categorisation.champion import new_enricher
        from brp.categorisation.postings import BATCH
        from tasks.categorisation import announce, categorise_batch, find_drift

        warehouse, bus = customer_warehouse(platform.warehouse), platform.publisher("event_bus")
        categoriser = Categoriser(
            warehouse,
            platform.settings.postings_table,
            gate=expectations.check_categorised,
            event_destination=bus.destination,
            trace_id=platform.trace_id,
            clock=platform.now,
        )
        enricher, counts, next_sweep = new_enricher(platform.settings), Counter[str](), 0.0
        pause = POLL_SECONDS
        if seconds != 0:
            summary.add(f"Watching {platform.settings.postings_table} for new postings")
        try:
            with until_stopped(seconds or None) as is_stopping:
                while not is_stopping():
                    is_sweep = time.monotonic() >= next_sweep
                    enricher, done = quietly(categorise_batch)(categoriser, enricher, is_sweep)
                    counts += done
                    counts["sent"] += (sent := quietly(announce)(warehouse, bus, platform.now))
                    if is_sweep and done.total() < BATCH:  # A full batch may have left more behind.
                        if drift := find_drift(warehouse, platform.now()):
                            raised = raise_alerts(warehouse, drift, platform.alert_destinations, platform.now())
                            summary.add(*describe_alerts(raised))
                        next_sweep = time.monotonic() + SWEEP_SECONDS
                    if done or sent:
                        pause = POLL_SECONDS
                    elif seconds == 0:
                        break
                    else:
                        sleep_unless(is_stopping, pause)
                        pause = min(2 * pause, LONGEST_POLL_SECONDS)
        finally:
            stored = f"{counted(counts['categorised'], 'posting')} and {counted(counts['corrected'], 'correction')}"
            summary.add(
                f"Categorised {stored}; rejected {counts['rejected']:,}; sent {counted(counts['sent'], 'event')}"
            )


def connect() -> Platform:
    require_extra("categorisation")
    return this_run.connect("event_bus", "alert_topic_arn")


if __name__ == "__main__":
    command.main(
        categorise, connect, seconds="Go on polling for this long. By default it stops once nothing is waiting."
    )
