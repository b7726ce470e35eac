"""Scoring the datasets, looking for breaks, and recording both."""

from collections.abc import Sequence
from datetime import datetime

from prefect import task

from brp.core.aws import Aws
from brp.core.settings import Settings
from brp.datasets.dataset import Context
from brp.delivery.mirror import R
from brp.delivery.write_back import Route
from brp.quality import data_docs, monitoring
from brp.quality.scoring import Score, Survey
from brp.warehouse.session import Warehouse
from tasks.prefect_events import wake_alert_sender
from tasks.retries import RETRIED


@task(**RETRIED)
def score(warehouse: Warehouse, settings: Settings, context: Context) -> list[Score]:
    """Run every dataset's suite on its view, and write the Data Docs."""
    from tasks.scoring import score_everything  # Slow to import.

    return score_everything(warehouse, settings, context)


@task(**RETRIED)
def publish_data_docs(settings: Settings, aws: Aws) -> str:
    """Copy the Data Docs to S3, and give their address."""
    return data_docs.publish(settings, aws)


@task(**RETRIED)
def reconcile(route: Route[R]) -> Survey | None:
    """Compare a consumer's table with the warehouse."""
    return monitoring.reconcile(route)


@task(**RETRIED)
def compare_providers(warehouse: Warehouse, now: datetime) -> Survey:
    """Find FX providers that disagree, and live feeds that have stopped moving."""
    return monitoring.compare_providers(warehouse, now)


@task(**RETRIED)
def record_findings(
    warehouse: Warehouse, scores: list[Score], surveys: list[Survey], alert_destinations: Sequence[str], now: datetime
) -> monitoring.Findings:
    """Record the scores, the breaks and their alerts."""
    findings = monitoring.record_findings(warehouse, scores, surveys, alert_destinations, now)
    if findings.alerts:
        wake_alert_sender()
    return findings
