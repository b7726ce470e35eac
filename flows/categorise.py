"""Give each new posting its merchant and category, and announce it.

read -> enrich -> validate -> store with its event -> emit
"""

import time
from collections import Counter

from blocks.categorisation.privacy import with_customer_data
from domain.rows import counted
from flows.support import engine
from flows.support.stopping import until_stopped
from flows.support.summary import summarised
from tasks.alerting import raise_alerts
from tasks.setup import connect
from tasks.step import retried

_NEEDS = ["event_bus", "alert_topic_arn"]
POLL_SECONDS, SWEEP_SECONDS = 3, 600


@engine.platform_flow(timeout_minutes=None, needs=_NEEDS)
def categorise(seconds: float | None = 0) -> None:
    """Categorise new postings and corrections, and emit transactions_categorised for each.

    Args:
        seconds: Go on polling for this long. With 0, stop once nothing is waiting; with none, run until stopped.
    """
    with summarised() as summary, with_customer_data(connect(needs=_NEEDS)) as platform:
        from tasks.categorisation.announcing import announce, drift
        from tasks.categorisation.batches import categorise_batch
        from tasks.categorisation.champion import new_enricher

        enricher, counts, next_sweep = new_enricher(platform.settings), Counter[str](), 0.0
        if seconds != 0:
            summary.add(f"Watching {platform.settings.postings_table} for new postings")
        try:
            with until_stopped(seconds or None) as is_stopping:
                while not is_stopping():
                    is_sweep = time.monotonic() >= next_sweep
                    enricher, done = retried(categorise_batch, platform, enricher, is_sweep)
                    counts += done
                    counts["sent"] += (sent := retried(announce, platform))
                    if is_sweep and not done:
                        alerts = retried(drift, platform)
                        summary.add(*raise_alerts(platform, alerts) if alerts else ())
                        next_sweep = time.monotonic() + SWEEP_SECONDS
                    if not (done or sent):
                        if seconds == 0:
                            break
                        time.sleep(POLL_SECONDS)
        finally:
            stored = f"{counted(counts['categorised'], 'posting')} and {counted(counts['corrected'], 'correction')}"
            summary.add(
                f"Categorised {stored}; rejected {counts['rejected']:,}; sent {counted(counts['sent'], 'event')}"
            )


if __name__ == "__main__":
    engine.main(
        categorise,
        seconds="Go on polling for this long. By default it stops once nothing is waiting.",
        extra="categorisation",
    )
