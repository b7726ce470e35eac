"""Categorising and retraining. Import this only once the extra `categorisation` is known to be there.

Prefect logs a failed task's error, so each of these keeps customers' data out of its own.
"""

from collections import Counter
from datetime import datetime

from prefect import task

from brp.categorisation import announcing, batches, champion
from brp.categorisation.champion import Contest
from brp.categorisation.enrichment import Enricher
from brp.categorisation.postings import private_errors
from brp.outbox.alerts import Alert
from brp.outbox.messages import Clock
from brp.outbox.publishers import Publisher
from brp.warehouse.session import Warehouse
from tasks.retries import RETRIED


@task(**RETRIED)
@private_errors()
def categorise_batch(
    categoriser: batches.Categoriser, enricher: Enricher, is_sweep: bool
) -> tuple[Enricher, Counter[str]]:
    """Enrich, validate and store the postings and corrections that are waiting, and queue their events."""
    return categoriser.categorise_batch(enricher, is_sweep)


@task(**RETRIED)
@private_errors()
def announce(warehouse: Warehouse, bus: Publisher, clock: Clock) -> int:
    """Send the events that are waiting, oldest first, and say how many."""
    return announcing.announce(warehouse, bus, clock)


@task(**RETRIED)
@private_errors()
def find_drift(warehouse: Warehouse, now: datetime) -> list[Alert]:
    """Give an alert if too few of yesterday's postings were categorised automatically."""
    return announcing.find_drift(warehouse, now)


@task(**RETRIED)
@private_errors()
def gather_labels(warehouse: Warehouse, starter: Enricher) -> champion.Challenge | None:
    """Read the labels and the champion, unless no label is new since the last contest."""
    return champion.gather_labels(warehouse, starter)


@task(**RETRIED)
@private_errors()
def train_challenger(challenge: champion.Challenge) -> Contest | None:
    """Train on the earlier labels and judge on the later ones, unless there are too few."""
    return champion.train_challenger(challenge)


@task(**RETRIED)
@private_errors()
def record_contest(warehouse: Warehouse, contest: Contest, now: datetime) -> str:
    """Record the outcome, which makes a winner the champion, and give the challenger's version."""
    return champion.record_contest(warehouse, contest, now)
